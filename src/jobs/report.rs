//! Stored jobs in the shapes that Salt's `jobs` runner gives, and as a report by outcome.

use jiff::Timestamp;
use rsalt_value::{Dict, List, Value, dict};

use super::status::{Overview, left_by_its_controller};
use super::store::Result;
use super::{Store, StoredHost, is_dry_run};
use crate::model::{Cause, JobSpec, Outcome, PlanRole};

const DRIFTED: &str = "Drifted";
/// The keys of a report that list the hosts which a rollback did not bring back.
const ALARMS: [(&str, Cause); 2] = [
    ("RollbackFailed", Cause::RollbackFailed),
    ("RolledBackPartly", Cause::RolledBackPartly),
];

/// A job's entry in `jobs.list_jobs`.
pub fn listing(job: &JobSpec) -> Dict {
    let entry = dict! {
        "Function" => job.call.function.as_str(),
        "Arguments" => job.call.shown().public_arguments(),
        "Target" => job.target.as_str(),
        "Target-type" => job.target_type.as_str(),
        "User" => job.user.as_str(),
        "StartTime" => salt_time(job.started),
    };
    let retry = job.provenance.retry.as_ref();
    entry.extend(retry.map(|retry| ("RetryOf", retry.of.as_str())));
    entry.extend(job.provenance.note.as_ref().map(|note| ("Note", note)));
    let undone = job.provenance.undo_of.as_ref();
    entry.extend(undone.map(|jid| ("UndoOf", jid.as_str())));
    entry.extend(job.is_orchestration().then_some(("Orchestration", true)));
    if let Some(parent) = &job.provenance.parent {
        entry.extend([("Parent", parent.jid.as_str()), ("Step", &parent.id)]);
    }
    match &job.provenance.plan {
        Some(PlanRole::Makes) => entry.extend([("Plan", true)]),
        Some(PlanRole::Applies(plan)) => entry.extend([("AppliesPlan", plan.as_str())]),
        None => {}
    }
    entry
}

/// A job as `jobs.list_job` gives it. `Result` holds the hosts that answered.
pub fn with_results(store: &Store, job: &JobSpec) -> Result<Dict> {
    let hosts = store.hosts(&job.jid)?;
    let results = Dict::new();
    for host in hosts.iter().filter(|host| host.has_answered()) {
        let entry = store.result(host)?.map(|done| {
            let entry = dict! {"return" => done.value, "retcode" => done.retcode, "success" => done.outcome == Outcome::Ok};
            entry.extend(done.outputter.map(|name| ("out", name)));
            entry
        });
        results.insert(host.id.as_str(), entry.unwrap_or_default());
    }
    let entry = dict! {"jid" => job.jid.as_str()};
    entry.update(&listing(job));
    entry.insert(
        "Minions",
        List::from_iter(hosts.iter().map(|host| Value::from(host.id.as_str()))),
    );
    entry.insert("Result", results);
    Ok(entry)
}

/// The job's header, then its hosts under `ok`, `failed`, `no-return`, `not-connected` and, while
/// a controller runs it, `running`.
pub fn report(store: &Store, job: &JobSpec) -> Result<Dict> {
    let report = dict! {"jid" => job.jid.as_str()};
    report.update(&listing(job));
    let overview = Overview::of(store, job.clone())?;
    report.extend((overview.job.ended).map(|ended| ("EndTime", salt_time(ended))));
    report.insert("State", overview.state.as_str());
    report.extend(is_dry_run(job).then_some(("DryRun", true)));
    report.extend(overview.cancellation.map(|it| ("CancelledBy", it.by)));
    let retries = store.family(job.family())?.into_iter();
    let retries =
        retries.filter(|it| (it.provenance.retry.as_ref()).is_some_and(|it| it.of == job.jid));
    let retries = Vec::from_iter(retries.map(|it| it.jid.to_string()));
    report.extend((!retries.is_empty()).then_some(("RetriedBy", retries)));
    let drifted = super::history::drifted_hosts(store, job)?;
    report.extend((!drifted.is_empty()).then_some((DRIFTED, drifted)));
    let groups = Dict::from_iter(
        Outcome::ALL
            .map(|outcome| outcome.as_str())
            .into_iter()
            .chain(["running"])
            .map(|name| (name, Dict::new())),
    );
    let is_running = overview.state.has_controller();
    let hosts = store.hosts(&job.jid)?;
    for (name, cause) in ALARMS {
        let struck = hosts.iter().filter(|host| host.cause == Some(cause));
        let struck = Vec::from_iter(struck.map(|host| host.id.clone()));
        report.extend((!struck.is_empty()).then_some((name, struck)));
    }
    for host in hosts {
        let (group, why) = match host.outcome {
            Some(Outcome::Ok) => ("ok", None),
            Some(outcome) => (outcome.as_str(), store.result(&host)?.map(|it| it.why())),
            None if is_running => ("running", None),
            None => ("no-return", Some(left_by_its_controller(job))),
        };
        groups
            .get_dict(group)
            .unwrap_or_default()
            .insert(host.id.as_str(), describe(&host, why));
    }
    report.insert("Hosts", groups);
    Ok(report)
}

fn describe(host: &StoredHost, why: Option<String>) -> Dict {
    dict! {
        "cause" => host.cause.map(Cause::as_str),
        "why" => why,
        "attempts" => host.attempts,
        "started" => host.started.map(|time| time.to_string()),
        "seconds" => host.seconds,
        "fetched" => host.fetched.clone(),
    }
}

fn salt_time(time: Timestamp) -> String {
    time.strftime("%Y, %b %d %H:%M:%S%.6f").to_string()
}

/// To a person, a host that a rollout never reached is not one that could not be connected.
fn untouched_apart(groups: &Dict) -> Dict {
    let (name, untouched) = (Outcome::NotConnected.as_str(), Cause::Untouched.as_str());
    let is_untouched = |host: &Value| host.get("cause") == Some(untouched.into());
    let hosts = groups.get_dict(name).unwrap_or_default().entries();
    let (spared, others): (Vec<_>, Vec<_>) = hosts.into_iter().partition(|it| is_untouched(&it.1));
    let groups = groups.shallow_copy();
    groups.insert(name, Dict::from_iter(others));
    let spared = spared.into_iter().map(|(id, _)| (id, Dict::new()));
    groups.insert(untouched, Dict::from_iter(spared));
    groups
}

/// To a person, a host that has drifted is not ok.
fn drifted_apart(groups: &Dict, report: &Dict) {
    let name = Outcome::Ok.as_str();
    let drifted = report.get_list(DRIFTED).into_iter().flatten();
    let drifted = Dict::from_iter(drifted.map(|id| (id, Dict::new())));
    let hosts = groups.get_dict(name).unwrap_or_default().entries();
    let (drifted, ok): (Vec<_>, Vec<_>) =
        (hosts.into_iter()).partition(|it| drifted.get_value(&it.0).is_some());
    groups.insert(name, Dict::from_iter(ok));
    groups.insert("drifted", Dict::from_iter(drifted));
}

/// A [`report`] for a person.
pub fn report_as_text(report: &Dict) -> String {
    let mut lines = Vec::new();
    for (name, value) in report
        .iter()
        .filter(|(name, value)| {
            !matches!(name.as_str(), Some("Hosts" | DRIFTED)) && value.is_truthy()
        })
        .filter(|(name, _)| ALARMS.iter().all(|(key, _)| name.as_str() != Some(*key)))
    {
        lines.push(format!("{:<12} {value}", format!("{name}:")));
    }
    let groups = untouched_apart(&report.get_dict("Hosts").unwrap_or_default());
    drifted_apart(&groups, report);
    for (outcome, hosts) in groups.iter().filter(|(_, hosts)| hosts.is_truthy()) {
        let hosts = hosts.as_dict().cloned().unwrap_or_default();
        lines.push(format!("\n{outcome} ({})", hosts.len()));
        for (id, host) in hosts {
            let known = |name| host.get(name).filter(Value::is_truthy);
            let cause = known("cause")
                .map(|cause| format!(" [{cause}]"))
                .unwrap_or_default();
            lines.push(format!("  {id}{cause}"));
            let why = known("why").map(|why| why.to_string()).unwrap_or_default();
            lines.extend(why.lines().map(|line| format!("      {line}")));
        }
    }
    for (key, cause) in ALARMS.into_iter().rev() {
        if let (Some(headline), Some(hosts)) = (cause.alarm(), report.get(key)) {
            let hosts = hosts.to_vec().unwrap_or_default();
            let names = Vec::from_iter(hosts.iter().map(Value::to_string));
            lines.push(format!("\n{headline} on {}", names.join(", ")));
        }
    }
    lines.join("\n")
}
