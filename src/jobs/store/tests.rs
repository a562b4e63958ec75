//! What every kind of store must do. A new kind adds its line to `suite!`.

mod history;
mod logins;
#[cfg(feature = "postgres")]
mod opening;
mod packing;
#[cfg(feature = "postgres")]
mod sharing;
#[cfg(feature = "postgres")]
mod team;

use rsalt_value::{Args, Value, dict, json};

use self::history::*;
use self::logins::*;
use self::packing::*;
use super::*;
use crate::model::{CallSpec, Cancellation, Cause, HostStatus, Outcome, Receipt, Record, Work};

macro_rules! suite {
    ($kind:ident, $open:expr) => {
        suite!($kind, $open, one_of_two_rivals_is_stored only_an_unknown_result_is_replaced
            only_a_hosts_latest_output_is_kept
            events_come_back_in_pages only_settled_families_are_pruned
            a_cancellation_only_grows hosts_have_a_status
            children_are_kept_with_their_parent a_refused_change_fails_alone
            nul_and_a_large_result_survive
            a_search_finds_what_a_plain_scan_does history_outlives_jobs_until_its_own_time
            a_job_with_no_controller_is_unknown_until_it_is_collected
            a_narrow_run_with_no_answer_counts_as_failed
            a_narrow_run_settles_only_its_own_states
            old_logins_make_way packed_states_read_as_they_were_given
            the_mine_keeps_one_answer_for_each_host_and_function);
    };
    ($kind:ident, $open:expr, $($test:ident)*) => {
        mod $kind {$(
            #[tokio::test]
            async fn $test() {
                let (store, _place) = $open();
                super::$test(&store).await;
            }
        )*}
    };
}

suite!(in_sqlite, super::sqlite);
#[cfg(feature = "postgres")]
suite!(in_postgres, super::postgres);

fn sqlite() -> (Store, tempfile::TempDir) {
    let folder = tempfile::tempdir().unwrap();
    (open_store(&Config::under(folder.path())).unwrap(), folder)
}

#[cfg(feature = "postgres")]
fn postgres() -> (Store, rsalt_testkit::Postgres) {
    let db = rsalt_testkit::Postgres::shared();
    (open_at(&db.url()).unwrap(), db)
}

#[cfg(feature = "postgres")]
fn open_at(url: &str) -> Result<Store> {
    open_store(&Config::under("/nowhere".as_ref()).with("job_store", url))
}

fn jid(text: &str) -> Jid {
    text.parse().unwrap()
}

fn job(name: &str, turn: i64) -> JobSpec {
    let (function, args) = ("test.echo".into(), Args::new().arg("hi"));
    let mut job = JobSpec::new(
        CallSpec::of(&Work::Call { function, args }, &[]),
        "ada".into(),
    );
    let (of, family) = (jid("first"), jid("first"));
    job.provenance.retry = (turn > 0).then_some(Retry { of, family, turn });
    JobSpec {
        jid: jid(name),
        ..job
    }
}

fn event<R>(name: &str, record: R) -> NewEvent<R> {
    let (time, owed) = Default::default();
    NewEvent {
        jid: jid(name),
        time,
        record,
        owed,
    }
}

async fn add(store: &Store, job: JobSpec) -> Result<()> {
    let hosts = vec!["web1".to_owned()];
    let started = event(
        job.jid.as_str(),
        Record::JobStarted {
            hosts: hosts.clone(),
        },
    );
    store.add_job(&job.into(), hosts, started).await
}

async fn only_a_hosts_latest_output_is_kept(store: &Store) {
    add(store, job("first", 0)).await.unwrap();
    let say = async |host: &str, first, outdated| {
        let printed = rsalt_wire::Printed {
            first,
            ..Default::default()
        };
        let host = host.to_owned();
        let lines = event("first", Record::Output { host, printed });
        store.add_output(lines, outdated).await.unwrap()
    };
    let old = say("web1", 0, Vec::new()).await;
    let other = say("web10", 0, Vec::new()).await;
    let new = say("web1", 1, vec![old]).await;
    for (host, expected) in [(Some("web1"), vec![new]), (None, vec![other, new])] {
        let kept = store.output(&jid("first"), host).unwrap();
        assert_eq!(Vec::from_iter(kept.iter().map(|it| it.0)), expected);
    }
}

fn answer(name: &str, cause: Option<Cause>, value: impl Into<Value>) -> NewEvent<HostReturn> {
    let done = HostReturn {
        host: "web1".into(),
        outcome: cause.map_or(Outcome::Ok, |_| Outcome::NoReturn),
        cause,
        value: value.into(),
        retcode: 0,
        plan: None,
        details: Vec::new(),
        outputter: None,
        attempts: 1,
        started: Default::default(),
        seconds: 0.5,
        fetched: Vec::new(),
        account: None,
    };
    event(name, done)
}

fn listed(store: &Store) -> String {
    let jobs = store.jobs(&Filter::default(), &|_| true).unwrap();
    Vec::from_iter(jobs.iter().map(|job| job.jid.as_str())).join(" ")
}

async fn one_of_two_rivals_is_stored(store: &Store) {
    add(store, job("first", 0)).await.unwrap();
    assert!(matches!(
        add(store, job("first", 0)).await,
        Err(StoreError::Taken(_))
    ));
    add(store, job("second", 1)).await.unwrap();
    assert!(matches!(
        add(store, job("late", 1)).await,
        Err(StoreError::Overtaken(_))
    ));
    for (name, is_stored) in [("asked", true), ("repeated", false)] {
        let (mut job, key, mac) = (job(name, 0), "key".into(), "mac".into());
        job.provenance.owner = Some("file:ada".into());
        job.provenance.receipt = Some(Receipt { key, mac });
        assert_eq!(add(store, job).await.is_ok(), is_stored);
    }
    let found = store.job_by_request("file:ada", "key").unwrap();
    assert_eq!(found.unwrap().jid, jid("asked"));
    assert_eq!(listed(store), "first second asked");

    let claim = store.claim(&jid("first")).unwrap();
    assert!(store.is_claimed(&jid("first")) && store.try_claim("first").unwrap().is_none());
    drop(claim);
    assert!(!store.is_claimed(&jid("first")));
}

async fn only_an_unknown_result_is_replaced(store: &Store) {
    assert!(
        store
            .add_result(answer("first", None, 0), None, true)
            .await
            .is_err()
    );
    add(store, job("first", 0)).await.unwrap();
    let (open, lost) = (Some(Cause::LinkLost), Some(Cause::RecordLost));
    for (cause, value, kept) in [
        (open, 1, 1),
        (lost, 2, 2),
        (open, 3, 2),
        (None, 4, 4),
        (None, 5, 4),
    ] {
        store
            .add_result(answer("first", cause, value), None, true)
            .await
            .unwrap();
        let host = store.hosts(&jid("first")).unwrap().remove(0);
        assert_eq!(
            store.result(&host).unwrap().unwrap().value,
            Value::from(kept)
        );
        assert_eq!(host.is_open, kept == 1);
    }
}

async fn events_come_back_in_pages(store: &Store) {
    add(store, job("first", 0)).await.unwrap();
    for _ in 0..1000 {
        store.add_event(event("first", Record::JobDone)).await;
    }
    let odd = json::parse("[NaN, 1.0, 100000000000000000000000]").unwrap();
    store
        .add_result(answer("first", None, dict! {1 => odd}), None, false)
        .await
        .unwrap();
    let (mut events, mut is_full) = (Vec::<StoredEvent>::new(), true);
    while is_full {
        let page = store
            .events_after(events.last().map_or(0, |it| it.number), None)
            .unwrap();
        is_full = page.is_full;
        events.extend(page.events);
    }
    assert_eq!(events.len(), 1002);
    assert_eq!(events[1001].number, store.last_event_number().unwrap());
    assert_eq!(events[1001].tag(), "salt/job/first/ret/web1");
    let start = r#"{"id": "web1", "fun": "test.echo", "fun_args": ["hi"], "return": {"1": [NaN, 1.0, 100000000000000000000000]}, "success": true, "#;
    assert_eq!(events[1001].json()[..start.len()], *start);
}

async fn only_settled_families_are_pruned(store: &Store) {
    for (name, turn) in [
        ("first", 0),
        ("open", 1),
        ("claimed", 0),
        ("owed", 0),
        ("done", 0),
    ] {
        add(store, job(name, turn)).await.unwrap();
        let mut done = answer(name, (name == "open").then_some(Cause::LinkLost), 0);
        done.owed.to_jobs = name == "owed";
        store.add_result(done, None, false).await.unwrap();
        store.end_job(jid(name), None, None).await.unwrap();
    }
    let prune = || store.end_job(jid("none"), None, Some(Duration::ZERO));
    let claim = store.claim(&jid("claimed")).unwrap();
    prune().await.unwrap();
    assert_eq!(listed(store), "first open claimed owed");

    drop(claim);
    let owed = store.owed_events(0).unwrap().events;
    store.mark_delivered(vec![owed[0].number]).await.unwrap();
    store
        .add_result(answer("open", None, 0), None, false)
        .await
        .unwrap();
    prune().await.unwrap();
    assert_eq!(listed(store), "");
}

async fn children_are_kept_with_their_parent(store: &Store) {
    for (name, parent) in [
        ("top", None),
        ("son", Some("top")),
        ("grandson", Some("son")),
    ] {
        let mut job = job(name, 0);
        job.provenance.parent = parent.map(|parent| crate::model::Parent {
            jid: jid(parent),
            step: "key".into(),
            id: "id".into(),
            part: None,
        });
        add(store, job).await.unwrap();
        let done = answer(name, None, 0);
        store.add_result(done, None, false).await.unwrap();
        store.end_job(jid(name), None, None).await.unwrap();
    }
    let children = store.children(&jid("top")).unwrap();
    assert_eq!(
        Vec::from_iter(children.iter().map(|it| it.jid.as_str())),
        ["son"]
    );
    assert_eq!(store.newest(&|_| true).unwrap().unwrap().jid, jid("top"));

    let prune = || store.end_job(jid("none"), None, Some(Duration::ZERO));
    for member in ["top", "grandson"] {
        let _claim = store.claim(&jid(member)).unwrap();
        prune().await.unwrap();
        assert_eq!(listed(store), "top son grandson");
    }
    prune().await.unwrap();
    assert_eq!(listed(store), "");
}

async fn the_mine_keeps_one_answer_for_each_host_and_function(store: &Store) {
    let at = |second| jiff::Timestamp::from_second(second).unwrap();
    let answer = |host: &str, function: &str, second| crate::fleet::MineAnswer {
        host: host.into(),
        function: function.into(),
        data: dict! {80 => second, "z" => 1.0, "a" => Value::None}.into(),
        time: at(second),
        whereabouts: "here".into(),
        definition: "so".into(),
    };
    let keep = |answer, oldest| store.keep_mine_answer(answer, at(oldest));
    let held = |function| store.mine_answers(function).unwrap();
    keep(answer("db1", "ip", 1), 0).await.unwrap();
    keep(answer("web1", "ip", 5), 0).await.unwrap();
    keep(answer("web1", "os", 5), 0).await.unwrap();
    keep(answer("web2", "up", 5), 0).await.unwrap();
    keep(answer("web1", "ip", 6), 2).await.unwrap();
    assert_eq!(held("ip"), [answer("web1", "ip", 6)]);

    let forget = |function| store.forget_mine_answers("web1".into(), function);
    forget(Some("ip".into())).await.unwrap();
    assert_eq!([held("ip").len(), held("os").len()], [0, 1]);
    forget(None).await.unwrap();
    assert_eq!([held("os").len(), held("up").len()], [0, 1]);
}

async fn a_cancellation_only_grows(store: &Store) {
    add(store, job("first", 0)).await.unwrap();
    assert_eq!(store.cancellation(&jid("first")).unwrap(), None);
    for (by, terminates, stands) in [
        ("ada", false, ("ada", false)),
        ("bob", false, ("ada", false)),
        ("cy", true, ("cy", true)),
        ("di", false, ("cy", true)),
    ] {
        let asked = Cancellation::now(by, terminates);
        store.request_cancel(jid("first"), asked).await.unwrap();
        let found = store.cancellation(&jid("first")).unwrap().unwrap();
        assert_eq!((&*found.by, found.terminates), stands);
    }
}

async fn hosts_have_a_status(store: &Store) {
    let first = jid("first");
    add(store, job("first", 0)).await.unwrap();
    let status = async || {
        // A change that is waited for comes after those that were only queued.
        store.mark_delivered(Vec::new()).await.unwrap();
        let line = store.host_lines(&first).unwrap().remove(0);
        assert_eq!(
            store.host_counts(&first).unwrap(),
            [(line.status, 1)].into()
        );
        let alone = store.host_line(&first, "web1").unwrap().unwrap();
        (alone.status, line.headline)
    };
    assert_eq!(status().await, (HostStatus::Waiting, None));
    store.mark_running(first.clone(), "web1".into()).await;
    assert_eq!(status().await, (HostStatus::Running, None));
    let lost = answer("first", Some(Cause::LinkLost), "gone\nfor now");
    store.add_result(lost, None, false).await.unwrap();
    assert_eq!(status().await, (HostStatus::NoReturn, Some("gone".into())));
    store
        .add_result(answer("first", None, "hi"), None, false)
        .await
        .unwrap();
    store.mark_running(first.clone(), "web1".into()).await;
    assert_eq!(status().await, (HostStatus::Ok, None));
    let done = store.result_of(&first, "web1").unwrap().unwrap();
    assert_eq!(done.value, "hi".into());
}

async fn a_refused_change_fails_alone(store: &Store) {
    add(store, job("first", 0)).await.unwrap();
    let results = [
        ("first", Some(Cause::LinkLost)),
        ("none", None),
        ("first", None),
    ];
    let results = results.map(|(name, cause)| {
        let mut result = answer(name, cause, 1);
        result.record.fetched = vec![format!("{cause:?}")];
        store.add_result(result, None, false)
    });
    let results = futures_util::future::join_all(results).await;
    assert_eq!(
        Vec::from_iter(results.iter().map(Result::is_ok)),
        [true, false, true]
    );
    let host = store.hosts(&jid("first")).unwrap().remove(0);
    assert_eq!((host.outcome, host.attempts), (Some(Outcome::Ok), 2));
    assert_eq!(host.fetched.to_string(), "['None', 'Some(LinkLost)']");
}

async fn nul_and_a_large_result_survive(store: &Store) {
    add(store, job("first", 0)).await.unwrap();
    let text = format!("a\0b\n{}", "é".repeat(2 << 20));
    let large = answer("first", Some(Cause::Killed), text.as_str());
    store.add_result(large, None, true).await.unwrap();
    store
        .end_job(jid("first"), Some(event("first", Record::JobDone)), None)
        .await
        .unwrap();
    let line = store.host_line(&jid("first"), "web1").unwrap().unwrap();
    assert_eq!(line.headline.unwrap(), "a\0b");
    assert!(store.host_line(&jid("first"), "web\0").unwrap().is_none());
    let page = store.events_after(0, Some(&jid("first"))).unwrap();
    assert!(page.is_full && page.events.len() == 2);
    assert!(matches!(&page.events[1].record, Record::HostDone(done) if done.value == text.into()));
}

#[test]
fn a_result_that_is_read_back_keeps_its_cause() {
    use Cause::{RollbackFailed, RolledBack, RolledBackPartly, Unhealthy};
    for cause in [Unhealthy, RolledBack, RolledBackPartly, RollbackFailed] {
        let result = crate::model::HostResult::from(HostReturn {
            outcome: Outcome::Failed,
            retcode: 2,
            account: Some("the check failed".into()),
            ..answer("first", Some(cause), dict! {}).record
        });
        assert_eq!(result.ending.cause(), Some(cause));
        assert_eq!(result.ending.account(), Some("the check failed"));
    }
}

#[cfg(feature = "postgres")]
#[tokio::test]
async fn a_store_with_no_job_has_nothing_to_import() {
    use super::sqlite::export::is_empty;
    let (store, folder) = sqlite();
    let [blank, own] =
        ["blank", "var/cache/salt/master/jobs.sqlite"].map(|name| folder.path().join(name));
    std::fs::write(&blank, "").unwrap();
    assert!(is_empty(&blank) && is_empty(&own));
    add(&store, job("first", 0)).await.unwrap();
    assert!(!is_empty(&own));
}
