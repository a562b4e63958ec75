//! What follows a guarded run: the health check, the wait for a confirmation, and the rollback.
//!
//! Whoever owns the job's record decides, and nobody else: the worker, or after its death the
//! timer. The controller only ever learns the decision from the reply, so the two cannot disagree.

mod health;
mod rollback;
pub mod timer;
mod unit;

use std::env;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use rsalt_result::{RunResult, StateResult};
use rsalt_wire::{FromHost, JobRequest, Progress, Reply, Setback, SetbackKind};

use super::channel::ControllerChannel;
use super::local::Local;
use super::secrets::HostSecrets;
use super::shorten;
use crate::catalog::Catalog;
use crate::host::guard_record::{GuardRecord, Terms};
use crate::host::link::{Call, LinkError};
use crate::host::{Host, logind};
use unit::Unit;

/// What a timer that systemd starts would lack.
const KEPT_VARIABLES: [&str; 5] = ["HOME", "LOGNAME", "PATH", "SHELL", "USER"];
/// A busy controller may take this long over a pillar.
const LEAST_SILENCE: Duration = Duration::from_secs(120);
/// Salt's exit code for a run in which a state failed.
const STATE_FAILURE: i32 = 2;

pub struct GuardedJob {
    terms: Terms,
    state_dir: PathBuf,
    record: GuardRecord,
    channel: Arc<ControllerChannel>,
    secrets: Arc<HostSecrets>,
    /// The timer knows only those that the journal names.
    knows_all_secrets: bool,
    is_armed: AtomicBool,
}

impl GuardedJob {
    pub fn of(
        request: &JobRequest,
        state_dir: &Path,
        thin: Option<&Path>,
        channel: &Arc<ControllerChannel>,
        secrets: &Arc<HostSecrets>,
    ) -> Option<Arc<Self>> {
        let variable = |name: &&str| Some(((*name).to_owned(), env::var(name).ok()?));
        let terms = Terms {
            guard: request.guard.clone()?,
            jid: request.jid.clone(),
            id: request.place.id.clone(),
            function: request.function.clone(),
            opts: request.opts.clone(),
            grains: request.grains.clone(),
            bundle: request.bundle,
            environment: KEPT_VARIABLES.iter().filter_map(variable).collect(),
            umask: request.umask,
            wipe: request.wipe,
            thin: thin.and_then(Path::to_str).map(str::to_owned),
        };
        Some(Arc::new(Self {
            terms,
            state_dir: state_dir.to_owned(),
            record: GuardRecord::in_folder(state_dir),
            channel: Arc::clone(channel),
            secrets: Arc::clone(secrets),
            knows_all_secrets: true,
            is_armed: AtomicBool::new(false),
        }))
    }

    /// Starts the timer. Call it under the state lock, before the first change. It may give a
    /// warning.
    pub fn arm(&self) -> Result<Option<String>, LinkError> {
        let Some(patience) = self.terms.guard.confirm_timeout else {
            return Ok(None);
        };
        if self.is_armed.swap(true, Ordering::Relaxed) {
            return Ok(None);
        }
        // A run that has cut itself off must come to an end, or it would never be undone.
        self.channel.limit_silence(patience.max(LEAST_SILENCE));
        self.start_timer().map_err(|cause| {
            self.disarm();
            LinkError::failed(format_args!(
                "Nothing was changed, since the timer of --rollback cannot be started: {cause}"
            ))
        })
    }

    fn start_timer(&self) -> crate::error::Result<Option<String>> {
        self.record.begin(&self.terms)?;
        let unit = Unit::of(&self.terms);
        let warning = match unit.map(|unit| unit.start(&self.host(), self.record.dir())) {
            Some(Ok(())) => return Ok(None),
            Some(Err(cause)) => Some(format!(
                "The timer of --rollback will not survive a reboot: {cause}"
            )),
            None => None,
        };
        if logind::ends_this_process_at_logout() {
            return Err(crate::error::Error::new(
                "logind would kill it at logout (KillUserProcesses=yes). Set sudo: True in the \
                 roster, or add the login user to KillExcludeUsers in logind.conf",
            ));
        }
        timer::spawn(&self.record)?;
        Ok(warning)
    }

    pub fn may_roll_back(&self) -> bool {
        self.terms.guard.confirm_timeout.is_some()
    }

    pub fn is_armed(&self) -> bool {
        self.is_armed.load(Ordering::Relaxed)
    }

    /// Call this once the decision is stored. The timer then finds nothing to do, and ends.
    pub fn disarm(&self) {
        if self.is_armed.swap(false, Ordering::Relaxed) {
            if let Some(unit) = Unit::of(&self.terms) {
                unit.remove();
            }
            self.record.end();
        }
    }

    /// From the run's reply to the job's.
    pub fn see_through(&self, reply: Reply) -> Reply {
        let has_changed = || {
            let states = RunResult::read(&reply.value).states;
            states.values().any(StateResult::changed) || self.has_journal()
        };
        let patience = self.terms.guard.confirm_timeout;
        let Some(patience) = patience.filter(|_| self.is_armed() && has_changed()) else {
            return match (reply.retcode == 0).then(|| self.check_health()) {
                Some(Err(sickness)) => with_setback(reply, SetbackKind::Unhealthy, sickness),
                _ => reply,
            };
        };
        if reply.retcode != 0 {
            return self.roll_back(reply, "The run failed.".to_owned());
        }
        self.keep(&reply);
        if let Err(sickness) = self.check_health() {
            return self.roll_back(reply, sickness);
        }
        let _ = self
            .channel
            .say(&FromHost::Unconfirmed { within: patience });
        self.tell("waiting for a new login to confirm the job");
        match self.channel.wait_confirmed(patience) {
            true => reply,
            false => {
                let seconds = patience.as_secs_f64();
                let why = format!("No new login confirmed the job within {seconds} s.");
                self.roll_back(reply, why)
            }
        }
    }

    /// For a timer that takes over. Where it finds none it rolls back, so a failure is safe.
    fn keep(&self, reply: &Reply) {
        let masked = self.secrets.masked(&self.terms.function, reply);
        let _ = self.record.keep_reply(&masked);
    }

    fn tell(&self, what: &str) {
        self.channel.progress(Progress::Waiting(what.to_owned()));
    }

    /// A view that needs no controller.
    fn host(&self) -> Host {
        let Terms {
            id, opts, grains, ..
        } = &self.terms;
        let (opts, grains) = (opts.shallow_copy(), grains.shallow_copy());
        // Those are the controller's folders.
        opts.remove("file_roots");
        opts.remove("pillar_roots");
        let call = Call {
            jid: self.terms.jid.clone(),
            bundle: self.terms.bundle,
            ..Call::local(id.clone(), opts, grains, self.state_dir.clone())
        };
        let link = Local::new(call, &self.terms.function).with_secrets(&self.secrets);
        Host::new(Arc::new(link), &Catalog)
    }
}

fn with_setback(mut reply: Reply, kind: SetbackKind, account: String) -> Reply {
    let setback = Setback { kind, account };
    if reply.outputter.as_deref() == Some("highstate") {
        setback.add_to(&mut reply.value);
    }
    if reply.retcode == 0 {
        reply.retcode = STATE_FAILURE;
    }
    reply.setback = Some(Box::new(setback));
    shorten::to_fit(reply)
}
