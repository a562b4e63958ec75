//! What a team needs of its store: many writers of one history, imports, and the cluster key.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use futures_util::future::{join_all, try_join_all};
use rsalt_testkit::Postgres;

use super::*;
use crate::fleet::MineAnswer;
use crate::jobs::history::{ChangeFilter, FindingKind, Historian};

fn open_with_key(db: &Postgres, folder: &Path) -> Store {
    let key = folder.join("key");
    std::fs::write(&key, "5a".repeat(32)).unwrap();
    std::fs::set_permissions(&key, PermissionsExt::from_mode(0o600)).unwrap();
    let config = Config::under(folder).with("job_store", db.url());
    open_store(&config.with("cluster_key_file", key.display().to_string())).unwrap()
}

/// Each writer fails a state of its own on every host, all in the same microsecond.
#[tokio::test]
async fn many_writers_lose_no_change_and_no_finding() {
    const WRITERS: usize = 6;
    let (store, db) = postgres();
    let hosts = Vec::from_iter((0..150).map(|number| format!("web{number}")));
    let write = async |number: usize| {
        let (store, name) = (open_at(&db.url()).unwrap(), format!("j{number}"));
        let states = format!("s{number}:/own{number}:! s{number}:/a:+ s{number}:/b:+");
        let visit = visit(&name, &format!("state.apply s{number}"), &states, 10);
        let started = event(&name, Record::JobStarted { hosts: Vec::new() });
        let job = Arc::new(visit.job);
        store.add_job(&job, hosts.clone(), started).await.unwrap();
        let mut hosts = hosts.clone();
        hosts.rotate_left(number * 7);
        if number % 2 == 1 {
            hosts.reverse();
        }
        for some in hosts.chunks(30) {
            let results = some.iter().map(|host| {
                let mut done = visit.done.clone();
                done.host.clone_from(host);
                let history = Historian::new(&job, false).read(&done, &[]);
                store.add_result(event(&name, done), Some(history), false)
            });
            try_join_all(results).await.unwrap();
        }
    };
    join_all((0..WRITERS).map(write)).await;
    let filter = ChangeFilter {
        path: Some("/[ab]".into()),
        ..ChangeFilter::default()
    };
    let changes = store.changes(&filter, 10_000).unwrap();
    assert_eq!(changes.len(), 2 * WRITERS * hosts.len());
    // The store would try again after one, and so hide it.
    let sql = "SELECT deadlocks FROM pg_stat_database WHERE datname = current_database()";
    assert_eq!(db.sql(sql).trim(), "0");
    let standings = store.standings().unwrap();
    for host in &hosts {
        assert_eq!(
            standings[host].count(FindingKind::Failed),
            WRITERS,
            "{host}"
        );
    }
}

#[tokio::test]
async fn an_import_hands_over_what_is_owed_and_marks_the_mine() {
    let ((own, folder), db) = (sqlite(), Postgres::shared());
    let cachedir = Config::under(folder.path()).cachedir;
    visit("old", "state.apply", "a:/a\0b:+ a:/c:+", 10)
        .store(&own)
        .await;
    let mut owed = event("old", Record::JobStarted { hosts: Vec::new() });
    owed.owed.to_events = true;
    own.end_job(jid("old"), Some(owed), None).await.unwrap();
    let answer = MineAnswer {
        host: "web1".into(),
        function: "address".into(),
        data: "10.0.0.1".into(),
        time: Timestamp::from_second(10).unwrap(),
        whereabouts: "here".into(),
        definition: "this".into(),
    };
    let oldest = Timestamp::UNIX_EPOCH;
    own.keep_mine_answer(answer.clone(), oldest).await.unwrap();

    let store = open_with_key(&db, folder.path());
    let done = store.shared().unwrap().import(&cachedir).unwrap();
    assert_eq!(
        [done.jobs, done.changes, done.standings, done.mine_answers],
        [1, 2, 1, 1]
    );
    let owed_by = |store: &Store| store.owed_events(0).unwrap().events.len();
    assert_eq!([owed_by(&own), owed_by(&store)], [0, 1]);
    assert!(store.events_after(0, None).unwrap().events.is_empty());
    let of_job = store.strict().events_after(0, Some(&jid("old"))).unwrap();
    assert_eq!(of_job.events.len(), 3);
    assert_eq!(store.standings().unwrap(), own.standings().unwrap());

    assert_eq!(
        store.mine_answers("address").unwrap(),
        std::slice::from_ref(&answer)
    );
    db.sql("UPDATE rsalt.mine SET host = 'web2'");
    assert_eq!(store.mine_answers("address").unwrap(), []);
    store
        .keep_mine_answer(answer.clone(), oldest)
        .await
        .unwrap();
    assert_eq!(store.mine_answers("address").unwrap(), [answer]);
}
