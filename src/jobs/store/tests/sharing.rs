//! Several processes on one PostgreSQL, some of them stuck, and a server that goes away.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::process::{Child, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Instant;

use rsalt_testkit::Postgres;

use super::*;
use crate::jobs::cluster::{Fit, NewRun, Worker};

/// The numbers of all events after this one.
fn numbers(store: &Store, after: i64, of: Option<&Jid>) -> Vec<i64> {
    let page = store.events_after(after, of).unwrap();
    page.events.iter().map(|event| event.number).collect()
}

async fn say(store: &Store, name: &str) -> i64 {
    let said = store.add_output(event(name, Record::JobDone), Vec::new());
    said.await.unwrap()
}

#[track_caller]
fn wait_until(is_so: impl Fn() -> bool) {
    let began = Instant::now();
    while !is_so() {
        assert!(began.elapsed().as_secs() < 60, "it never came about");
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// A session that has added an event to this job, and has not committed. It gives the number too.
fn hold_open(db: &Postgres, name: &str) -> (Child, i64) {
    let mut psql = db.psql();
    let mut psql = (psql.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()).unwrap();
    let sql = format!(
        "BEGIN; INSERT INTO events (number, jid, tag, data, owed, time)
         SELECT (draw_event_numbers(ARRAY[jid], 1))[1], jid, tag, data, owed, time FROM events
         WHERE jid = '{name}' LIMIT 1 RETURNING number;\n"
    );
    psql.stdin
        .as_ref()
        .unwrap()
        .write_all(sql.as_bytes())
        .unwrap();
    let mut lines = BufReader::new(psql.stdout.as_mut().unwrap()).lines();
    let number = lines.next().unwrap().unwrap().parse().unwrap();
    (psql, number)
}

#[tokio::test]
async fn a_reader_waits_for_a_number_that_commits_late() {
    let (store, db) = postgres();
    for name in ["slow", "quick"] {
        add(&store, job(name, 0)).await.unwrap();
    }
    let start = store.last_event_number().unwrap();
    for ending in ["COMMIT;", "ROLLBACK;"] {
        let seen = store.last_event_number().unwrap();
        let (mut psql, late) = hold_open(&db, "slow");
        let early = say(&store, "quick").await;
        assert!(late < early);
        assert_eq!(numbers(&store, seen, None), [0; 0]);
        assert_eq!(store.last_event_number().unwrap(), seen);
        assert_eq!(numbers(&store, seen, Some(&jid("quick"))), [early]);

        writeln!(psql.stdin.take().unwrap(), "{ending}").unwrap();
        psql.wait().unwrap();
        let expected = [late, early];
        let expected = &expected[usize::from(seen != start)..];
        assert_eq!(numbers(&store, seen, None), expected);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_reader_gets_all_that_rival_writers_commit() {
    let (reader, db) = postgres();
    let mut commits = reader.commits();
    let writers = (0..6).map(|writer| {
        let store = open_at(&db.url()).unwrap();
        tokio::spawn(async move {
            let name = format!("job{writer}");
            add(&store, job(&name, 0)).await.unwrap();
            for _ in 0..40 {
                say(&store, &name).await;
            }
        })
    });
    let (writers, mut seen) = (Vec::from_iter(writers), Vec::new());
    let mut catch_up = || seen.extend(numbers(&reader, seen.last().copied().unwrap_or(0), None));
    while !writers.iter().all(|writer| writer.is_finished()) {
        catch_up();
    }
    catch_up();
    assert_eq!((seen.len(), &seen), (6 * 41, &numbers(&reader, 0, None)));

    // The first look wakes it in any case.
    commits.changed().await.unwrap();
    let quiet = Duration::from_millis(300);
    while tokio::time::timeout(quiet, commits.changed()).await.is_ok() {}
    say(&open_at(&db.url()).unwrap(), "job0").await;
    let woken = tokio::time::timeout(Duration::from_secs(60), commits.changed());
    woken.await.unwrap().unwrap();
}

/// What a relay does at the next COMMIT that it is sent.
#[derive(Default)]
struct Mishaps {
    lose_answer: AtomicUsize,
    /// It passes nothing more on, and keeps both connections open.
    hang: AtomicUsize,
}

/// The URL of a relay to the database.
fn relay(db: &Postgres, mishaps: &Arc<Mishaps>) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (own, port) = (listener.local_addr().unwrap().port(), db.port());
    let mishaps = Arc::clone(mishaps);
    let pass_on = move |mut client: TcpStream, mishaps: Arc<Mishaps>| {
        let mut server = TcpStream::connect(("127.0.0.1", port)).unwrap();
        let (mut from, mut to) = (server.try_clone().unwrap(), client.try_clone().unwrap());
        let answers = std::thread::spawn(move || std::io::copy(&mut from, &mut to));
        let mut buffer = [0; 4096];
        while let Ok(count @ 1..) = client.read(&mut buffer) {
            let is_commit = buffer[..count].ends_with(b"COMMIT\0");
            if is_commit && mishaps.hang.swap(0, Ordering::SeqCst) > 0 {
                let _ = answers.join();
                return;
            }
            if is_commit && mishaps.lose_answer.swap(0, Ordering::SeqCst) > 0 {
                client.shutdown(Shutdown::Both).unwrap();
            }
            server.write_all(&buffer[..count]).unwrap();
        }
        let _ = server.shutdown(Shutdown::Write);
    };
    std::thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let mishaps = Arc::clone(&mishaps);
            std::thread::spawn(move || pass_on(client, mishaps));
        }
    });
    db.url().replace(&format!(":{port}/"), &format!(":{own}/"))
}

#[tokio::test]
async fn a_commit_whose_answer_is_lost_is_not_made_twice() {
    let (db, mishaps) = (Postgres::shared(), Arc::default());
    let store = open_at(&relay(&db, &mishaps)).unwrap();
    mishaps.lose_answer.store(1, Ordering::SeqCst);
    add(&store, job("first", 0)).await.unwrap();
    assert_eq!(mishaps.lose_answer.swap(1, Ordering::SeqCst), 0);
    let number = say(&store, "first").await;
    assert_eq!(mishaps.lose_answer.load(Ordering::SeqCst), 0);
    assert_eq!(numbers(&store, 0, None)[1..], [number]);
}

#[tokio::test]
async fn a_writer_that_hangs_holds_nobody_up_for_long() {
    let ((other, db), mishaps) = (postgres(), Arc::default());
    let store = open_at(&relay(&db, &mishaps)).unwrap();
    add(&store, job("first", 0)).await.unwrap();
    mishaps.hang.store(1, Ordering::SeqCst);
    store.add_event(event("first", Record::JobDone)).await;
    wait_until(|| mishaps.hang.load(Ordering::SeqCst) == 0);
    let number = say(&other, "first").await;
    wait_until(|| numbers(&other, 0, None).contains(&number));
}

#[tokio::test(flavor = "multi_thread")]
async fn writes_and_claims_ride_out_a_crash_of_the_server() {
    let db = Postgres::own();
    let [store, other] = [(); 2].map(|()| open_at(&db.url()).unwrap());
    let claim = store.claim(&jid("first")).unwrap();
    add(&store, job("first", 0)).await.unwrap();
    let before = say(&store, "first").await;
    db.crash();
    store.add_event(event("first", Record::JobDone)).await;
    db.start();
    assert!(other.is_claimed(&jid("first")) && other.try_claim("first").unwrap().is_none());
    let after = say(&store, "first").await;
    let stored = numbers(&other, 0, None);
    assert_eq!((stored.len(), stored[1], stored[3]), (4, before, after));

    let is_renewed = "SELECT server = pg_postmaster_start_time() FROM claims";
    wait_until(|| db.sql(is_renewed) == "t");
    assert!(other.is_claimed(&jid("first")));
    drop(claim);
    assert!(other.try_claim("first").unwrap().is_some());
}

#[tokio::test]
async fn pruning_goes_by_the_databases_clock() {
    let (store, db) = postgres();
    for (name, days) in [("early", -900), ("late", 900)] {
        let started = Timestamp::now() + jiff::SignedDuration::from_hours(24 * days);
        add(
            &store,
            JobSpec {
                started,
                ..job(name, 0)
            },
        )
        .await
        .unwrap();
    }
    for (name, left) in [("none", "early late"), ("late", "early")] {
        db.sql(&format!(
            "UPDATE jobs SET touched = now() - interval '31 days' WHERE jid = '{name}'"
        ));
        let prune = store.end_job(jid("none"), None, Some(Duration::from_secs(3600)));
        prune.await.unwrap();
        assert_eq!(listed(&store), left);
    }
}

#[tokio::test]
async fn each_site_says_how_long_its_jobs_and_changes_are_kept() {
    let (hasty, db) = postgres();
    let careful = |days: i64| {
        let config = Config::under("/elsewhere".as_ref()).with("job_store", db.url());
        let config = config.with("keep_jobs_seconds", days * 86_400);
        open_store(&config.with("keep_changes_days", days * 100)).unwrap()
    };
    let days_ago = |days: i64| Timestamp::now() - jiff::SignedDuration::from_hours(24 * days);
    for (store, name) in [(&careful(7), "careful"), (&hasty, "hasty")] {
        let visit = visit(name, "state.apply", "web:/a:+", days_ago(500).as_second());
        visit.store(store).await;
        store.end_job(jid(name), None, None).await.unwrap();
    }
    db.sql("UPDATE jobs SET touched = now() - interval '3 days'");
    let left = || {
        hasty.make_room(Some(Duration::from_secs(86_400)), Some(days_ago(400)));
        let changes = hasty.changes(&Default::default(), 9).unwrap();
        (
            Vec::from_iter(["careful", "hasty"].map(|it| hasty.job(&jid(it)).is_ok())),
            changes.len(),
        )
    };
    assert_eq!(left(), (vec![true, false], 2));
    add(&careful(2), job("later", 0)).await.unwrap();
    assert_eq!(left(), (vec![false, false], 0));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_controller_that_wakes_learns_what_another_has_gone_on_with() {
    let (store, db) = postgres();
    let other = open_at(&db.url()).unwrap();
    let names = ["first", "collected", "spared"];
    let _claims = names.map(|name| store.claim(&jid(name)).unwrap());
    for name in names {
        add(&store, job(name, 0)).await.unwrap();
    }
    add(&other, job("again", 1)).await.unwrap();
    wait_until(|| {
        db.sql("DELETE FROM claims");
        other.try_claim("collected").unwrap().is_some()
    });
    // Giving one up renews the rest.
    drop(store.claim(&jid("passing")));
    for (name, is_ours) in names.into_iter().zip([false, false, true]) {
        let confirmed = store.confirm_claim(&jid(name), true).await;
        assert_eq!(confirmed.is_ok(), is_ours, "{name}");
    }
    let mut step = job("step", 0);
    step.provenance.parent = Some(crate::model::Parent {
        jid: jid("first"),
        step: "key".into(),
        id: "id".into(),
        part: None,
    });
    let refused = add(&store, step).await;
    assert!(
        matches!(refused, Err(StoreError::TakenOver(_))),
        "{refused:?}"
    );
}

#[tokio::test]
async fn a_controller_that_seemed_dead_replaces_what_history_presumed() {
    let (store, _db) = postgres();
    let visit = visit("first", "state.apply", "web:/a:+", 1);
    add(&store, visit.job.clone()).await.unwrap();
    store.mark_begun(jid("first"), "web1".into()).await;
    say(&store, "first").await;
    crate::jobs::history::note_interrupted(&store).await;
    let count = || store.changes(&Default::default(), 9).unwrap().len();
    assert_eq!(count(), 1);
    visit.store(&store).await;
    assert_eq!(count(), 1);
}

#[tokio::test]
async fn a_lead_has_its_job_and_its_children_until_it_is_fenced() {
    let (store, _db) = postgres();
    let (cluster, top, son) = (store.cluster().unwrap(), jid("top"), jid("son"));
    let (key, version) = ("key".to_owned(), "1".to_owned());
    let worker = Worker {
        id: "1".into(),
        name: "one".into(),
        zones: Vec::new(),
        fit: Fit { key, version },
        lease: Duration::from_secs(60),
        turns: 0,
        capacity: 1,
        leads: 0,
    };
    let run = NewRun {
        id: "run".into(),
        jid: Some(top.clone()),
        fit: worker.fit.clone(),
        sealed: Vec::new(),
    };
    add(&store, job("top", 0)).await.unwrap();
    cluster.submit(&run, None).await.unwrap();
    let take = async || {
        cluster
            .take_leads(&worker, 1)
            .await
            .unwrap()
            .remove(0)
            .fence
    };
    let fence = take().await;
    let old = cluster.fenced(fence.clone(), top.clone());
    let mut child = job("son", 0);
    child.provenance.parent = Some(crate::model::Parent {
        jid: top.clone(),
        step: "key".into(),
        id: "id".into(),
        part: None,
    });
    add(&old, child).await.unwrap();
    for jid in [&top, &son] {
        assert!(store.is_claimed(jid) && store.try_claim(jid.as_str()).unwrap().is_none());
    }

    let _stale = old.claim(&top).unwrap();
    cluster.give_back(&[fence]).await.unwrap();
    let new = cluster.fenced(take().await, top.clone());
    let _claim = new.claim(&top).unwrap();
    let late = old.add_result(answer("top", None, "old"), None, true).await;
    assert!(matches!(late, Err(StoreError::Fenced)));
    assert!(matches!(old.claim(&son), Err(StoreError::Fenced)));
    for _ in 0..2 {
        new.add_result(answer("top", None, "new"), None, true)
            .await
            .unwrap();
    }
    for _ in 0..2 {
        let end = Some(event("top", Record::JobDone));
        new.end_job(top.clone(), end, None).await.unwrap();
    }
    assert_eq!(
        store.result_of(&top, "web1").unwrap().unwrap().value,
        "new".into()
    );
    assert_eq!(store.tags(&top).unwrap().len(), 3);
}
