//! Seeded faults of workers, networks and the database, under a steady flow of batched jobs: no host
//! runs twice, no result is lost, and no batch is exceeded. `RSALT_CLUSTER_FAULTS` sets how many
//! there are, and `RSALT_FAULT_SEED` picks another series.

mod estate;
mod weather;
mod work;

use std::collections::BTreeMap;
use std::time::Instant;

use rsalt_testkit::{Host, Ran};
use serde_json::Value;

use self::estate::{Estate, LEASE, wait_for};
use self::weather::{Fault, Weather};
use self::work::{Closing, Desk, FLOWS, Kind, SECRET, Submitted};
use crate::faults::setting;
use crate::outcome::endings;

/// For each host, the times at which a job's work began and ended there.
type Notes<'a> = BTreeMap<&'a str, Vec<u128>>;

#[test]
fn no_host_runs_twice_no_result_is_lost_and_no_batch_is_exceeded() {
    let (estate, mut workers) = Estate::with_workers();
    // First contact takes long enough to use up many faults.
    Ran::of(
        estate
            .command("rsalt-ssh")
            .args(["--cluster", "*", "test.ping"]),
    )
    .ok();
    let desk = &Desk::new(&estate);
    let (struck, jobs) = std::thread::scope(|scope| {
        let flows = (0..FLOWS.len()).map(|flow| scope.spawn(move || desk.keep_submitting(flow)));
        let flows = Vec::from_iter(flows);
        let closing = Closing(desk);
        let weather = Weather::new(&estate, desk, &mut workers, setting("RSALT_FAULT_SEED", 1));
        let struck = weather.rage(setting("RSALT_CLUSTER_FAULTS", 200));
        drop(closing);
        let jobs = flows.into_iter().flat_map(|flow| flow.join().unwrap());
        (struck, Vec::from_iter(jobs))
    });
    wait_for("the jobs to end", || {
        let active = estate.runner(&["jobs.active", "--out", "json"]);
        active.ok().json() == serde_json::json!({})
    });

    let logs = Vec::from_iter(estate.hosts.iter().map(|host| host.read("/tmp/runs")));
    let mut seen = BTreeMap::new();
    for job in &jobs {
        let notes = notes_of(&job.jid, &estate.hosts, &logs);
        for outcome in check(&estate, job, &notes, &struck) {
            *seen.entry((job.kind, outcome)).or_insert(0) += 1;
        }
    }
    let took = jobs.iter().map(|job| (job.ended - job.began).as_secs());
    println!("Seconds for each job: {:?}\n{seen:?}", Vec::from_iter(took));
    for kind in FLOWS {
        assert!(seen.contains_key(&(kind, "ok".to_owned())), "{seen:#?}");
    }
    for worker in &mut workers {
        worker.assert_alive();
        let log = worker.log();
        assert!(!log.contains("panicked") && !log.contains(SECRET));
    }
    let dump = estate.database.dump();
    assert!(!dump.contains(SECRET) && !dump.contains(&hex::encode(SECRET)));
}

fn notes_of<'a>(jid: &str, hosts: &'a [Host], logs: &[String]) -> Notes<'a> {
    let times = |log: &String| {
        let lines = log.lines().filter_map(|line| line.split_once(' '));
        let own = lines.filter(|(noted, _)| *noted == jid);
        own.map(|(_, time)| time.parse().unwrap()).collect()
    };
    let names = hosts.iter().map(Host::name);
    names.zip(logs.iter().map(times)).collect()
}

/// Returns the outcomes that are stored, having checked them against the hosts and the submitter.
fn check(
    estate: &Estate,
    job: &Submitted,
    notes: &Notes,
    struck: &[(Instant, Fault)],
) -> Vec<String> {
    let report = estate.runner(&["jobs.report", &job.jid, "--out", "json"]);
    let story = format!(
        "{} in batches of {}, exit code {:?}\n{}\n{notes:#?}\n{report}",
        job.jid, job.batch, job.code, job.stderr
    );
    if report.stderr.contains("there is no job") {
        assert_ne!(job.code, Some(0), "{story}");
        assert!(notes.values().all(Vec::is_empty), "{story}");
        return vec!["not submitted".to_owned()];
    }
    assert!(most_at_once(notes) <= job.batch, "{story}");

    let outcomes = outcomes_in(&report.json());
    let results = estate.runner(&["jobs.lookup_jid", &job.jid, "--out", "json"]);
    let results = results.json();
    for (host, times) in notes {
        // The store masks what a command line gives as pillar.
        let jid = if job.kind == Kind::State {
            "**********"
        } else {
            &job.jid
        };
        let result = format!("result-{jid}-{host}");
        match outcomes.get(*host).map(String::as_str) {
            Some("ok") => {
                assert_eq!(times.len(), 2, "{host}: {story}");
                assert!(
                    results[host].to_string().contains(&result),
                    "{results}: {story}"
                );
            }
            Some("no-return") if may_lose_output(job, struck) => {
                assert!(times.len() <= 2, "{host}: {story}");
            }
            // Those that may be at work keep their places in the batch.
            Some("not-connected") if may_lose_output(job, struck) => {
                assert!(times.is_empty(), "{host}: {story}");
            }
            _ => panic!("{host}: {story}"),
        }
    }
    if job.code.is_some() {
        let told = endings(&job.stdout);
        let returns = job.stdout.lines().filter(|line| line.contains("/ret/"));
        assert_eq!([returns.count(), told.len()], [notes.len(); 2], "{story}");
        let is_ok = |host: &String| told[host].outcome() == "ok";
        assert_eq!(job.code == Some(0), told.keys().all(is_ok), "{story}");
        for (host, stored) in &outcomes {
            // A raw command's result may come after its job has given up on it.
            let is_late = job.kind == Kind::Raw && !is_ok(host);
            assert!(is_late || told[host].outcome() == *stored, "{story}");
        }
    }
    outcomes.into_values().collect()
}

/// A raw command's output exists only on its connection, and in the worker at the end of that.
fn may_lose_output(job: &Submitted, struck: &[(Instant, Fault)]) -> bool {
    // A job whose submitter was killed goes on for a time that is not known.
    let is_during = |time: Instant| {
        time + LEASE >= job.began && (job.code.is_none() || time <= job.ended + LEASE)
    };
    let breaks = |fault| matches!(fault, Fault::KillWorker | Fault::CutHostLinks);
    job.kind == Kind::Raw && (struck.iter()).any(|&(time, fault)| breaks(fault) && is_during(time))
}

fn most_at_once(notes: &Notes) -> usize {
    let spans = notes.values().filter_map(|it| it.first().zip(it.last()));
    let spans = Vec::from_iter(spans.map(|(&begin, &end)| begin..=end));
    let at_work = |time| spans.iter().filter(|span| span.contains(time)).count();
    let counts = spans.iter().map(|span| at_work(span.start()));
    counts.max().unwrap_or(0)
}

fn outcomes_in(report: &Value) -> BTreeMap<String, String> {
    let groups = report["Hosts"].as_object().unwrap().iter();
    let hosts = groups.flat_map(|(outcome, hosts)| {
        let ids = hosts.as_object().unwrap().keys();
        ids.map(|id| (id.clone(), outcome.clone()))
    });
    hosts.collect()
}
