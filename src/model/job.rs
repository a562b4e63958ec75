//! What to run, and how carefully.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use rsalt_value::Args;
use rsalt_wire::{HostPlan, Jid, JobCaption, PlanStep, SENT_SCRIPT, Streaming};
use serde::{Deserialize, Serialize};

use super::{CallSpec, Feed, JobSpec, PlanRole, Rollout, Safeguards};

/// A job as it runs: its description, with what must not be stored and what may differ next time.
#[derive(Clone)]
pub struct Job {
    pub spec: Arc<JobSpec>,
    /// With its secrets.
    pub work: Work,
    pub feed: Feed,
    pub policy: Policy,
    /// By host, for a job that applies a plan.
    pub reviewed: Arc<HashMap<String, HostPlan>>,
    /// For each host's own history, if the job has a place there.
    pub caption: Option<JobCaption>,
}

/// How patiently and how fast a job is run.
#[derive(Clone, Serialize, Deserialize)]
pub struct Policy {
    /// How often to try a host again after a transient fault, before the job starts there.
    pub retries: u32,
    /// How long to keep trying to reach a host again once its link was lost mid-job.
    pub reattach_timeout: Duration,
    pub rollout: Rollout,
    pub safeguards: Safeguards,
    pub thin: ThinPolicy,
    /// Run the roster's `ssh_pre_flight` script even where a thin is in place.
    pub pre_flight: bool,
    pub streaming: Streaming,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum Work {
    Call {
        function: String,
        args: Args,
    },
    /// A command for the login shell, run with no shim.
    Raw {
        command: String,
    },
    /// Gather the results of an earlier job of this jid. It starts nothing, and makes sure that
    /// the job can no longer start on a host that never got it.
    Collect,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct ThinPolicy {
    /// `-w`: remove the thin and the file cache afterwards.
    pub wipe: bool,
    /// `-W`: use a folder with a random name, and remove it afterwards.
    pub random_dir: bool,
    /// `-t`: upload the thin even where it is in place.
    pub reinstall: bool,
}

impl Job {
    /// A call that the controller makes for its own ends, and does not record.
    pub fn internal(function: &str, args: Args, user: String, policy: Policy) -> Self {
        let function = function.to_owned();
        let work = Work::Call { function, args };
        let spec = Arc::new(JobSpec::new(CallSpec::of(&work, &[]), user));
        Self {
            spec,
            work,
            feed: Feed::default(),
            policy,
            reviewed: Arc::default(),
            caption: None,
        }
    }

    /// A host that the plan lacks gets an empty one, which it refuses.
    pub fn plan_step(&self, host: &str) -> Option<PlanStep> {
        Some(match self.spec.provenance.plan.as_ref()? {
            PlanRole::Makes => PlanStep::Make,
            PlanRole::Applies(_) => PlanStep::Apply(Box::new(
                self.reviewed.get(host).cloned().unwrap_or_default(),
            )),
        })
    }
}

impl Work {
    /// The path on the controller of the script that it runs.
    pub fn sent_script(&self) -> Option<String> {
        let Self::Call { function, args } = self else {
            return None;
        };
        let source = args
            .positional
            .first()
            .filter(|_| function == "cmd.script")?;
        Some(source.as_str()?.strip_prefix(SENT_SCRIPT)?.to_owned())
    }
}

impl Default for Policy {
    fn default() -> Self {
        Self {
            retries: 2,
            reattach_timeout: Duration::from_secs(60),
            rollout: Rollout::default(),
            safeguards: Safeguards::default(),
            thin: ThinPolicy::default(),
            pre_flight: false,
            streaming: Streaming::Off,
        }
    }
}

/// Two threads can read the same microsecond, and a host would take the second job for the first.
pub fn fresh_jid() -> Jid {
    static LAST: Mutex<Option<Jid>> = Mutex::new(None);
    let mut last = LAST.lock();
    loop {
        let jid = Jid::now();
        if last.as_ref() != Some(&jid) {
            return last.insert(jid).clone();
        }
    }
}

/// Salt's name for whoever runs this process: `sudo_ada` for root by way of sudo.
pub fn operator() -> String {
    let variable = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
    let uid = rustix::process::geteuid();
    let own = || match variable("USER").or_else(|| variable("LOGNAME")) {
        _ if uid.is_root() => "root".to_owned(),
        Some(name) => name,
        None => uid.as_raw().to_string(),
    };
    variable("SUDO_USER").map_or_else(own, |name| format!("sudo_{name}"))
}
