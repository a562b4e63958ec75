//! What every kind of store must do with history.

use jiff::Timestamp;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use rsalt_pattern::glob;

use super::*;
use crate::jobs::history::{ChangeFilter, Historian, Status, StoredChange, note_interrupted};

const SECOND: i64 = 1_000_000;

/// A job of one host, which is stored with its result.
pub struct Visit {
    pub job: JobSpec,
    pub done: HostReturn,
    is_late: bool,
}

/// Each state is `SLS:PATH:RESULT`, where `+` changed, `=` did not, `?` would and `!` failed.
pub fn visit(name: &str, line: &str, states: &str, second: i64) -> Visit {
    let words = Vec::from_iter(line.split(' ').map(str::to_owned));
    let (function, args) = (words[0].clone(), rsalt_arguments::words::parse(&words[1..]));
    let run = rsalt_value::Dict::new();
    for (number, state) in states.split_whitespace().enumerate() {
        let [sls, path, sign] = <[&str; 3]>::try_from(Vec::from_iter(state.split(':'))).unwrap();
        let changes = rsalt_value::Dict::new();
        changes.extend("+?".contains(sign).then(|| ("diff", format!("+{path}"))));
        let result = (sign != "?").then_some(sign != "!");
        let entry = dict! {"result" => result, "changes" => changes, "__sls__" => sls, "__run_num__" => number};
        run.insert(format!("file_|-{path}_|-{path}_|-managed"), entry);
    }
    let job = JobSpec {
        call: CallSpec::of(&Work::Call { function, args }, &[]),
        started: Timestamp::from_second(second).unwrap(),
        ..job(name, 0)
    };
    let done = HostReturn {
        started: job.started,
        seconds: 0.0,
        ..answer(name, None, run).record
    };
    Visit {
        job,
        done,
        is_late: false,
    }
}

impl Visit {
    pub async fn store(self, store: &Store) {
        let (name, hosts) = (self.job.jid.to_string(), vec![self.done.host.clone()]);
        let historian = Historian::new(&self.job, self.is_late);
        let history = historian.read(&self.done, &[]);
        if store.job(&self.job.jid).is_err() {
            let started = event(&name, Record::JobStarted { hosts: Vec::new() });
            store
                .add_job(&self.job.into(), hosts, started)
                .await
                .unwrap();
        }
        let result = event(&name, self.done);
        store
            .add_result(result, Some(history), false)
            .await
            .unwrap();
    }
}

fn all(store: &Store) -> Vec<StoredChange> {
    store.changes(&ChangeFilter::default(), 10_000).unwrap()
}

pub async fn a_search_finds_what_a_plain_scan_does(store: &Store) {
    let mut random = StdRng::seed_from_u64(1);
    let mut pick = |from: &[&'static str]| from[random.random_range(0..from.len())];
    let hosts = ["web1", "web2", "db1", "db2"];
    for number in 0..120 {
        let host = pick(&hosts);
        let states = [
            "a:/etc/a",
            "a:/etc/a/b",
            "b:/etc/ab",
            if host == "db2" {
                "c:/srv/c"
            } else {
                "c:/etc/c"
            },
        ];
        let states = states.map(|state| format!("{state}:{}", pick(&["+", "="])));
        // Times come out of order, and many are the same.
        let mut visit = visit(
            &format!("j{number}"),
            "state.apply",
            &states.join(" "),
            number * 7 % 40,
        );
        visit.done.host = host.to_owned();
        // Ada is never on db2.
        let users = ["root", "sudo_ada", "ada"];
        visit.job.user = pick(&users[..if host == "db2" { 1 } else { 3 }]).to_owned();
        visit.job.provenance.owner = (visit.job.user == "ada").then(|| "file:ada".to_owned());
        visit.store(store).await;
    }
    let (all, mut matches) = (all(store), 0);
    for round in 0..400_i64 {
        let mut maybe = |from| Some(pick(from).to_owned()).filter(|it| !it.is_empty());
        let filter = ChangeFilter {
            hosts: maybe(&["", "", "web1", "db1 db2 gone"])
                .map(|it| it.split(' ').map(str::to_owned).collect()),
            path: maybe(&["", "", "/etc/a", "/etc/a/", "/[!e]*"]),
            state: maybe(&["", "", "a", "file.*", "/srv/c"]),
            user: maybe(&["", "", "ada", "root"]),
            owner: maybe(&["", "", "", "file:ada"]),
            jid: None,
            oldest: Some(round % 13 * SECOND),
            newest: Some((40 - round % 17) * SECOND),
        };
        let fits = |change: &&StoredChange| {
            let (subject, job) = (&change.subject, &change.job);
            let names = [
                Some(&subject.function),
                subject.id.as_ref(),
                subject.sls.as_ref(),
            ];
            let is_under =
                |path: &str| glob(path, &subject.name) || glob(&format!("{path}/*"), &subject.name);
            (filter.oldest..=filter.newest).contains(&Some(change.id))
                && filter.hosts.iter().all(|it| it.contains(&change.host))
                && (filter.path.iter()).all(|it| is_under(it.trim_end_matches('/')))
                && (filter.state.iter()).all(|it| names.iter().flatten().any(|name| glob(it, name)))
                && filter.user.iter().all(|it| it == job.person())
                && (filter.owner.is_none() || filter.owner == job.owner)
        };
        let limit = [1, 5, 1000][usize::try_from(round % 3).unwrap()];
        let expected = Vec::from_iter(all.iter().filter(fits).take(limit).map(|it| it.id));
        let found = store.changes(&filter, limit).unwrap();
        assert_eq!(
            Vec::from_iter(found.iter().map(|it| it.id)),
            expected,
            "{round}"
        );
        matches += found.len();
    }
    assert!(matches > 1000, "{matches}");
}

pub async fn history_outlives_jobs_until_its_own_time(store: &Store) {
    let mut lost = visit("old", "state.apply", "", 10);
    (lost.done.outcome, lost.done.cause) = (Outcome::NoReturn, Some(Cause::LinkLost));
    lost.store(store).await;
    assert_eq!(all(store)[0].result.as_str(), "unknown");
    let found = visit("old", "state.apply", "a:/a:+ a:/b:+", 10);
    Visit {
        is_late: true,
        ..found
    }
    .store(store)
    .await;
    visit("new", "state.apply", "a:/b:+", 20).store(store).await;
    for name in ["old", "new"] {
        store.end_job(jid(name), None, None).await.unwrap();
    }
    store.make_room(Some(Duration::from_nanos(1)), None);
    assert_eq!(listed(store), "");
    let diffs = || {
        let diff = |it: &StoredChange| store.diff(it.id).unwrap().unwrap();
        Vec::from_iter(
            all(store)
                .iter()
                .map(|it| format!("{} {}", it.job.jid, diff(it))),
        )
    };
    assert_eq!(diffs(), ["new +/b", "old +/b", "old +/a"]);
    let before = Timestamp::from_second(15).unwrap();
    store.prune_history(before, 1).await.unwrap();
    assert_eq!(diffs(), ["new +/b", "old +/b"]);
    store.prune_history(before, 100).await.unwrap();
    assert_eq!(diffs(), ["new +/b"]);
    store.make_room(None, Timestamp::from_second(25).ok());
    assert_eq!(diffs().len() + store.changed_hosts().unwrap().len(), 0);
}

pub async fn a_job_with_no_controller_is_unknown_until_it_is_collected(store: &Store) {
    let cut = visit("cut", "state.apply", "a:/a[1]/b:+", 10);
    let (job, hosts) = (cut.job.clone().into(), vec!["web1".into(), "idle".into()]);
    let started = event("cut", Record::JobStarted { hosts: Vec::new() });
    store.add_job(&job, hosts, started).await.unwrap();
    store.mark_begun(jid("cut"), "web1".into()).await;
    // A write that is waited for comes after those that were only queued.
    store.mark_delivered(Vec::new()).await.unwrap();
    let known = async || {
        note_interrupted(store).await;
        let all = all(store).into_iter();
        let all = Vec::from_iter(all.map(|it| format!("{} {}", it.host, it.result.as_str())));
        let standing = store.standings().unwrap().remove("web1");
        (all.join(", "), standing.unwrap_or_default().status())
    };
    let claim = store.claim(&jid("cut")).unwrap();
    assert_eq!(known().await, (String::new(), Status::NeverChecked));
    drop(claim);
    for _ in 0..2 {
        assert_eq!(known().await, ("web1 unknown".into(), Status::Failed));
    }
    Visit {
        is_late: true,
        ..cut
    }
    .store(store)
    .await;
    assert_eq!(known().await, ("web1 changed".into(), Status::InStep));
    for path in ["/a[1]", "/a[1]/b"] {
        let filter = ChangeFilter {
            path: Some(path.into()),
            ..ChangeFilter::default()
        };
        assert_eq!(store.changes(&filter, 9).unwrap().len(), 1, "{path}");
    }
}

pub async fn a_narrow_run_settles_only_its_own_states(store: &Store) {
    use Status::{Drifted, Failed, InStep};
    for (second, line, states, status, as_of) in [
        (1, "state.apply test=True", "a:/a:? b:/b:?", Drifted, 1),
        (2, "state.apply a", "a:/a:+", Drifted, 1),
        (3, "state.single test.nop x", "a:/x:!", Drifted, 1),
        (4, "state.apply misspelt", "", Drifted, 1),
        (5, "state.apply b", "b:/renamed:!", Failed, 5),
        (6, "state.apply b", "b:/renamed:+", InStep, 1),
        (7, "state.apply", "", Failed, 7),
        (8, "state.apply a", "a:/a:=", Failed, 7),
        (9, "state.highstate", "a:/a:=", InStep, 9),
        (10, "state.apply test=True pillar={}", "a:/a:?", InStep, 9),
        (11, "state.apply saltenv=misspelt", "", InStep, 9),
        // It is collected last.
        (0, "state.apply", "a:/a:!", InStep, 9),
    ] {
        let visit = visit(&format!("j{second}"), line, states, second);
        Visit {
            is_late: second == 0,
            ..visit
        }
        .store(store)
        .await;
        let standing = &store.standings().unwrap()["web1"];
        let found = (standing.status(), standing.as_of().unwrap().time / SECOND);
        assert_eq!(found, (status, as_of), "{second}");
    }
}

pub async fn a_narrow_run_with_no_answer_counts_as_failed(store: &Store) {
    let status = || store.standings().unwrap()["web1"].status();
    visit("all", "state.apply", "a:/a:=", 1).store(store).await;
    for (second, line) in [(10, "state.apply a"), (20, "state.sls_id x a")] {
        let name = format!("j{second}");
        let mut lost = visit(&name, line, "", second);
        (lost.done.outcome, lost.done.cause) = (Outcome::NoReturn, Some(Cause::LinkLost));
        lost.done.seconds = 5.0;
        lost.store(store).await;
        assert_eq!(status(), Status::Failed);
        let mut found = visit(&name, line, "a:/a:+", second);
        found.is_late = true;
        found.store(store).await;
        assert_eq!(status(), Status::InStep);
    }
}
