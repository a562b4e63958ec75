//! `salt-call --guard`: the process that stands by while a guarded job is undecided. It waits for
//! the lock on the job's record, which it gets when the worker has ended or died, or after a boot.
//! If the job is still undecided then, it takes the worker's place.

#![allow(clippy::disallowed_methods, reason = "it starts this program again")]

use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant};
use std::{env, io, thread};

use rsalt_value::Dict;
use rsalt_wire::{FromHost, Gone, Jid, Reply, SetbackKind};

use super::{GuardedJob, STATE_FAILURE, with_setback};
use crate::call::cache::FileCache;
use crate::call::channel::ControllerChannel;
use crate::call::secrets::HostSecrets;
use crate::call::worker::{self, ForkSide};
use crate::call::{stdio, wipe};
use crate::error::Result;
use crate::host::guard_record::GuardRecord;
use crate::host::job_record::{JobInfo, JobRecord, PastRun};

/// Each takeover waits anew for a confirmation, so a host that keeps rebooting needs a limit.
const MOST_WAITS: u64 = 3;
/// And so does a rollback that is itself the cause.
const MOST_TAKEOVERS: u64 = 6;
const LOOK_AGAIN: Duration = Duration::from_millis(100);

/// Returns once a timer runs that no job's process has for a child.
pub(super) fn spawn(record: &GuardRecord) -> io::Result<()> {
    // The file may have been wiped by now.
    let mut timer = Command::new("/proc/self/exe");
    timer.arg0("salt-call").arg("--guard");
    timer.current_dir(record.dir());
    timer.stdin(Stdio::null()).stdout(Stdio::null());
    let ended = timer.output()?;
    match ended.status.success() {
        true => Ok(()),
        false => Err(io::Error::other(
            String::from_utf8_lossy(&ended.stderr).trim().to_owned(),
        )),
    }
}

/// Starts the timer of an undecided job again, if it was killed or did not survive a reboot.
pub fn revive(state_dir: &Path) -> io::Result<()> {
    let record = GuardRecord::in_folder(state_dir);
    let Some(terms) = record.terms() else {
        return Ok(());
    };
    // A worker that lives is about to start its timer, or to decide without one.
    let job = JobRecord::open(&state_dir.join("jobs"), &terms.jid, &terms.id)?;
    let is_forsaken = job.try_own()?;
    drop(job);
    match is_forsaken && record.lock_timer()?.is_some() {
        true => spawn(&record),
        false => Ok(()),
    }
}

/// Whether a job that has no worker is the timer's to end.
pub fn takes_over(state_dir: &Path, jid: &Jid, id: &str, past: &PastRun) -> bool {
    let terms = || GuardRecord::in_folder(state_dir).terms();
    has_died(past) && terms().is_some_and(|terms| terms.are_of(jid, id))
}

fn has_died(past: &PastRun) -> bool {
    matches!(past, PastRun::Gone(gone) if ![Gone::Collected, Gone::NeverStarted].contains(gone))
}

/// It is started in the guard's folder. The first process exits once the second stands by.
pub fn stand_by() -> Result<()> {
    let mut state_dir = env::current_dir()?;
    state_dir.pop();
    env::set_current_dir("/")?;
    let guard = GuardRecord::in_folder(&state_dir);
    let Some(terms) = guard.terms() else {
        return Ok(());
    };
    let Some(_only_timer) = guard.lock_timer()? else {
        return Ok(());
    };
    let record = JobRecord::open(&state_dir.join("jobs"), &terms.jid, &terms.id)?;
    // Before the fork, so that a signal to the worker's family never finds the timer in it. Under
    // systemd this process leads a session already.
    let _ = rustix::process::setsid();
    if let ForkSide::Relay = worker::fork()? {
        return Ok(());
    }
    drop(stdio::take()?);
    record.wait_to_own()?;
    if !(guard.terms()).is_some_and(|now| now.are_of(&terms.jid, &terms.id)) {
        return Ok(());
    }

    for (name, value) in &terms.environment {
        // SAFETY: no other thread exists yet to read the environment.
        unsafe { env::set_var(name, value) };
    }
    if let Some(mask) = terms.umask {
        rustix::process::umask(rustix::fs::Mode::from_raw_mode(mask & 0o777));
    }
    let channel = ControllerChannel::new(FileCache::new(&state_dir));
    let job = GuardedJob {
        secrets: HostSecrets::new(&terms.id, &terms.opts, &channel),
        knows_all_secrets: false,
        channel,
        record: guard,
        is_armed: AtomicBool::new(true),
        terms,
        state_dir,
    };
    job.take_over(&record)
}

impl GuardedJob {
    fn take_over(&self, record: &JobRecord) -> Result<()> {
        let (past, kept) = (record.past()?, self.record.reply());
        if !has_died(&past) || (kept.is_none() && !self.has_journal()) {
            self.disarm();
            return Ok(());
        }
        // With no way for a controller to come, the job must be undone all the more.
        let _ = worker::accept_controllers(record, &self.channel);
        self.channel.say(&FromHost::Started {
            pid: std::process::id(),
            recorded: true,
        })?;
        // A controller that saw the worker's progress takes ours for a repeat, and so would not
        // learn of a secret from it.
        let reply = (self.secrets).masked(&self.terms.function, &self.decide(kept, &past));
        let terms = &self.terms;
        let info =
            JobInfo::of_this_process(&terms.jid, &terms.id, &terms.function, "the rollback timer");
        crate::call::history::note(&self.state_dir, &info, &Default::default(), &reply);
        if worker::hand_over(&self.channel, record, Some(self), reply.clone(), reply)? {
            let _ = record.mark_collected();
            if self.terms.wipe {
                wipe::wipe(self.terms.thin.as_deref().map(Path::new), &self.state_dir);
            }
        }
        Ok(record.remove_socket()?)
    }

    fn decide(&self, kept: Option<Reply>, past: &PastRun) -> Reply {
        let takeovers = self.record.count_takeover();
        let Some(reply) = kept else {
            // Half a run cannot be confirmed, so the wait ends when a controller comes.
            self.wait_until(|| self.channel.is_attached() && self.orphans().is_empty());
            let why = match past {
                PastRun::Gone(Gone::Rebooted) => "The host rebooted during the run.".to_owned(),
                PastRun::Gone(Gone::Signalled(signal)) => {
                    format!("The run was stopped with signal {signal}.")
                }
                _ => "The run's process was killed, or ran out of memory.".to_owned(),
            };
            let lost = Reply {
                value: Dict::new().into(),
                retcode: STATE_FAILURE,
                outputter: Some("highstate".to_owned()),
                ..crate::call::failure(String::new())
            };
            return self.roll_back(lost, why);
        };
        // Whoever stops a job during its health check does not want it confirmed.
        let stopped = match past {
            PastRun::Gone(Gone::Signalled(signal)) => Some(format!(
                "The job was stopped with signal {signal} before it was confirmed."
            )),
            _ => None,
        };
        let verdict = reply.setback.as_ref().map(|it| it.account.clone());
        if verdict.is_some() {
            self.wait_until(|| self.orphans().is_empty());
        }
        match verdict.or(stopped) {
            Some(why) if takeovers > MOST_TAKEOVERS => {
                let account = format!(
                    "{why}\nThe rollback failed: time after time, a kill or a reboot cut it short."
                );
                with_setback(reply, SetbackKind::RollbackFailed, account)
            }
            Some(why) => self.roll_back(reply, why),
            None if takeovers > MOST_WAITS => {
                let why = "The host kept rebooting, or killing the job, before it was confirmed.";
                self.roll_back(reply, why.to_owned())
            }
            None => self.see_through(reply),
        }
    }

    /// A command that has outlived the worker, such as a package tool, gets the confirm timeout to end.
    fn wait_until(&self, is_ready: impl Fn() -> bool) {
        let patience = self.terms.guard.confirm_timeout.unwrap_or_default();
        let began = Instant::now();
        while began.elapsed() < patience && !is_ready() {
            thread::sleep(LOOK_AGAIN);
        }
    }
}
