//! `state.undo`.

use std::sync::atomic::Ordering;

use indexmap::IndexSet;
use rsalt_wire::Jid;

use super::options::{Refusal, is_set};
use crate::define::Mode;
use crate::engine::undo::{IfMoved, Outcome};
use crate::host::leftovers;
use crate::host::link::LockRequest;
use crate::prelude::*;

const NOT_WHOLLY_UNDONE: i32 = 2;
const HAS_MOVED: i32 = 20;
/// The length of a jid that is a time.
const TIME_DIGITS: usize = 20;
/// A refusal names no more.
const NAMED: usize = 50;

/// Takes back what the states of a job changed on this host, and fires again what watched them.
/// Give a job and its retries together, newest first. If any of those things has changed since,
/// it touches nothing, and names them.
#[function(changing, outputter = "highstate")]
pub fn undo(
    host: &Host,
    #[arg(rest)] jids: Vec<String>,
    #[arg(flatten)] options: UndoOptions,
) -> Result<Return> {
    let jids = jids.iter().rev().map(|it| it.parse());
    let mut jids = Vec::from_iter(jids.collect::<Result<IndexSet<Jid>, _>>()?);
    // One that was chosen with `--jid` says nothing of when its job ran.
    if jids.iter().all(|jid| jid.as_str().len() == TIME_DIGITS) {
        jids.sort();
    }
    if jids.is_empty() {
        return Err(Error::invalid("Name the job to undo: state.undo JID"));
    }
    let if_moved = match (options.force, options.partial) {
        (true, true) => return Err(Error::invalid("Give either force or partial")),
        (true, false) => IfMoved::Overwrite,
        (false, true) => IfMoved::Spare,
        (false, false) => IfMoved::Refuse,
    };
    if host.job().state_runs.load(Ordering::Relaxed) > 0 {
        bail!("A job cannot be undone from within a state run");
    }
    let is_dry = options.test.unwrap_or_else(|| is_set(host, "test"));
    let host = host.clone().with_option("test", is_dry);
    // The pillar's secrets are masked once it is rendered. A broken pillar must not stop an undo.
    let _ = host.pillar();
    let queue = options
        .queue
        .unwrap_or_else(|| is_set(&host, "state_queue"));
    let _lock = match host.link().lock_states(LockRequest { queue, is_dry }) {
        Ok(lock) => lock,
        Err(error) => return Ok(Refusal::from(error).into()),
    };
    if let Some(why) = unfinished_work(&host, &jids).filter(|_| !options.force) {
        return Ok(Return::new(why, 1));
    }
    let mode = if is_dry { Mode::Dry } else { Mode::Real };
    // A reaction that runs states must not ask for the lock again.
    host.job().state_runs.fetch_add(1, Ordering::Relaxed);
    let outcome = crate::engine::undo::undo(&host, &jids, if_moved, mode);
    host.job().state_runs.fetch_sub(1, Ordering::Relaxed);
    Ok(match outcome {
        Ok(Outcome::Done(undone)) => {
            let is_whole = undone.failed.is_empty() && undone.not_undone.is_empty();
            Return::new(
                undone.run.to_dict(),
                if is_whole { 0 } else { NOT_WHOLLY_UNDONE },
            )
        }
        Ok(Outcome::Refused(names)) => Return::new(refusal(&names), HAS_MOVED),
        Err(error) => Return::new(error.message, 1),
    })
}

#[derive(Arguments)]
#[args(strict)]
pub struct UndoOptions {
    /// Restore also what has changed since.
    force: bool,
    /// Restore what has not changed since, and name the rest.
    partial: bool,
    /// Report what would be restored, and change nothing.
    #[arg(alias = "Test", alias = "TEST")]
    test: Option<bool>,
    /// Wait for another state run to end, instead of failing.
    queue: Option<bool>,
}

/// A command that has outlived its job would go on with the change after the undo.
fn unfinished_work(host: &Host, jids: &[Jid]) -> Option<String> {
    let call = host.link().call();
    let mut orphans = leftovers::sweep(&call.state_dir).into_iter();
    let orphan = orphans.find(|it| jids.contains(&it.jid))?;
    let (jid, pid, id) = (orphan.jid, orphan.process.pid, &call.id);
    Some(format!(
        "Nothing was undone: job {jid} was killed, but its command still runs as PID {pid}. \
         Try again when that has ended, or stop it with: rsalt-ssh {id} saltutil.term_job {jid}"
    ))
}

fn refusal(names: &[String]) -> String {
    let mut lines = vec!["Nothing was undone, since these have changed after the job:".to_owned()];
    lines.extend(names.iter().take(NAMED).map(|name| format!("  {name}")));
    lines.extend((names.len() > NAMED).then(|| format!("  and {} more", names.len() - NAMED)));
    lines.push(
        "Undo the later job first, or overwrite them with --force-undo (force=True)".to_owned(),
    );
    lines.join("\n")
}
