//! Finds and stops the jobs that run on this host.

use std::time::{Duration, Instant};

use rustix::process::Signal;

use crate::host::job_record::{self, JobInfo, JobRecord};
use crate::host::procfs::Process;
use crate::host::{leftovers, state_dir};
use crate::prelude::*;

/// How long a signalled job gets to end before its leftovers are cleared away.
const DYING_TIME: Duration = Duration::from_secs(2);

pub static FUNCTIONS: Family<Function> = Family::new(
    "saltutil",
    &[
        FIND_JOB,
        IS_RUNNING,
        KILL_JOB,
        REFRESH_GRAINS,
        REFRESH_PILLAR,
        REFRESH_PILLAR.named("pillar_refresh"),
        RUNNING,
        SIGNAL_JOB,
        TERM_JOB,
    ],
);

/// Lists the jobs at work on the host. Jobs that change nothing are not recorded, so not listed.
#[function(read_only)]
pub fn running(host: &Host) -> Result<List> {
    Ok(others(host)
        .map(|(job, _)| Value::from(describe(&job)))
        .collect())
}

/// Lists the running jobs whose function fits a glob.
#[function(read_only)]
pub fn is_running(host: &Host, fun: String) -> Result<List> {
    let fitting = others(host).filter(|(job, _)| rsalt_pattern::glob(&fun, &job.function));
    Ok(fitting
        .map(|(job, _)| Value::from(describe(&job)))
        .collect())
}

/// Describes a running job, or gives an empty dict.
#[function(read_only)]
pub fn find_job(host: &Host, jid: Value) -> Result<Dict> {
    Ok(find(host, &jid)
        .map(|(job, _)| describe(&job))
        .unwrap_or_default())
}

/// Sends a signal, by number, to a job and to all that it started.
#[function(changing)]
pub fn signal_job(host: &Host, jid: Value, sig: i64) -> Result<String> {
    let signal = i32::try_from(sig).ok().and_then(Signal::from_named_raw);
    send(
        host,
        &jid,
        signal.ok_or_else(|| Error::invalid(format!("{sig} is not the number of a signal")))?,
    )
}

/// Sends SIGTERM to a job and to all that it started.
#[function(changing)]
pub fn term_job(host: &Host, jid: Value) -> Result<String> {
    send(host, &jid, Signal::TERM)
}

/// Sends SIGKILL to a job and to all that it started.
#[function(changing)]
pub fn kill_job(host: &Host, jid: Value) -> Result<String> {
    send(host, &jid, Signal::KILL)
}

/// Makes the next use of the pillar render it afresh. Each job does so in any case.
#[function(read_only, ignores(wait, timeout, clean_cache))]
pub fn refresh_pillar(host: &Host) -> Result<bool> {
    host.forget_pillar();
    Ok(true)
}

/// Makes the next use of the grains read them afresh. Each job does so in any case.
#[function(read_only, ignores(clean_pillar_cache))]
pub fn refresh_grains(host: &Host, #[arg(default = true)] refresh_pillar: bool) -> Result<bool> {
    host.forget_grains();
    if refresh_pillar {
        host.forget_pillar();
    }
    Ok(true)
}

pub fn others(host: &Host) -> impl Iterator<Item = (JobInfo, JobRecord)> {
    let dir = &host.link().call().state_dir;
    let jobs = state_dir::is_private(dir).then(|| job_record::running(&dir.join("jobs")));
    jobs.into_iter()
        .flatten()
        .filter(|(job, _)| job.process.pid != std::process::id())
}

/// Where one machine stands in the roster twice, each entry finds its own job first.
fn find(host: &Host, jid: &Value) -> Option<(JobInfo, JobRecord)> {
    let jid = jid.to_string();
    others(host)
        .filter(|(job, _)| job.jid.as_str() == jid)
        .max_by_key(|(job, _)| job.id == host.id())
}

fn describe(job: &JobInfo) -> Dict {
    dict! {
        "arg" => List::new(),
        "fun" => job.function.as_str(),
        "jid" => job.jid.as_str(),
        "pid" => job.process.pid,
        "ret" => "",
        "tgt" => job.id.as_str(),
        "tgt_type" => "glob",
        "user" => job.started_by.as_str(),
    }
}

fn send(host: &Host, jid: &Value, signal: Signal) -> Result<String> {
    let state_dir = &host.link().call().state_dir;
    let leaders = match find(host, jid) {
        Some((job, record)) => {
            if ![Signal::STOP, Signal::TSTP, Signal::CONT].contains(&signal) {
                // Only the later report needs this, so a full disk does not stop the signal.
                let _ = record.mark_signalled(signal.as_raw());
            }
            vec![job.process]
        }
        None => {
            let orphans = leftovers::sweep(state_dir).into_iter();
            let own = orphans.filter(|orphan| orphan.jid.as_str() == jid.to_string());
            own.map(|orphan| orphan.process).collect()
        }
    };
    let Some(first) = leaders.first() else {
        return Ok(String::new());
    };
    let mut signalled = Vec::new();
    for leader in &leaders {
        signalled.extend(signal_family(host, *leader, signal)?);
    }
    if [Signal::TERM, Signal::KILL, Signal::INT, Signal::HUP].contains(&signal) {
        // No controller may come back for this job, so its temporary files go now.
        let deadline = Instant::now() + DYING_TIME;
        let lingers = || {
            signalled.iter().any(|process| process.is_alive())
                || leftovers::is_held(state_dir, &jid.to_string(), *first)
        };
        while lingers() && Instant::now() < deadline {
            std::thread::sleep(Duration::from_millis(10));
        }
        leftovers::sweep(state_dir);
    }
    Ok(format!(
        "Signal {} sent to job {jid} at pid {}",
        signal.as_raw(),
        first.pid
    ))
}

/// Returns the leader and all that it started.
fn signal_family(host: &Host, leader: Process, signal: Signal) -> Result<Vec<Process>> {
    // Held still, it cannot start a command between the listing and the signal.
    leader.signal(Signal::STOP)?;
    let mut family = leader.offspring();
    for process in &family {
        // One that runs as another user is out of reach, and the rest must still get it.
        if let Err(error) = process.signal(signal) {
            host.warn(format!(
                "PID {} did not get the signal: {error}",
                process.pid
            ));
        }
    }
    leader.signal(signal)?;
    if ![Signal::STOP, Signal::TSTP].contains(&signal) {
        leader.signal(Signal::CONT)?;
    }
    family.push(leader);
    Ok(family)
}
