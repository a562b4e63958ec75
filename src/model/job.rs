//! What to run, and how carefully.

use std::num::NonZeroUsize;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use rsalt_value::Args;
use rsalt_wire::Jid;

use super::{CallSpec, JobSpec};

/// A job as it runs: its description, with what must not be stored and what may differ next time.
#[derive(Clone)]
pub struct Job {
    pub spec: Arc<JobSpec>,
    /// With its secrets.
    pub work: Work,
    pub policy: Policy,
}

/// How patiently and how fast a job is run.
#[derive(Clone)]
pub struct Policy {
    /// How often to try a host again after a transient fault, before the job starts there.
    pub retries: u32,
    /// How long to keep trying to reach a host again once its link was lost mid-job.
    pub reattach_timeout: Duration,
    pub rollout: Rollout,
    pub thin: ThinPolicy,
    /// Run the roster's `ssh_pre_flight` script even where a thin is in place.
    pub pre_flight: bool,
}

#[derive(Clone)]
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

/// How a job spreads over its hosts.
#[derive(Clone, Default)]
pub struct Rollout {
    /// How many hosts run at once.
    pub batch: Option<Share>,
    /// How long a finished host's place in the batch stays empty.
    pub batch_wait: Duration,
    /// Start no more hosts once this many have not ended ok. `--failhard` is a count of 1.
    pub stop_after: Option<Share>,
}

/// A number of hosts, written `5` or `10%`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Share {
    Count(NonZeroUsize),
    Percent(f64),
}

#[derive(Debug, thiserror::Error)]
#[error("{0:?} is not a number of hosts: write a count such as 5, or a share such as 10%")]
pub struct InvalidShare(pub String);

#[derive(Clone, Copy, Default)]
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
        Self { spec, work, policy }
    }
}

impl Default for Policy {
    fn default() -> Self {
        Self {
            retries: 2,
            reattach_timeout: Duration::from_secs(60),
            rollout: Rollout::default(),
            thin: ThinPolicy::default(),
            pre_flight: false,
        }
    }
}

impl Share {
    pub fn count(hosts: usize) -> Result<Self, InvalidShare> {
        let count = NonZeroUsize::new(hosts).map(Self::Count);
        count.ok_or_else(|| InvalidShare(hosts.to_string()))
    }

    pub fn percent(percent: f64) -> Result<Self, InvalidShare> {
        let share = (percent > 0.0 && percent <= 100.0).then_some(Self::Percent(percent));
        share.ok_or_else(|| InvalidShare(format!("{percent}%")))
    }

    /// At least one host, and otherwise rounded down, as Salt does.
    pub fn of(self, hosts: usize) -> usize {
        match self {
            Self::Count(count) => count.get(),
            Self::Percent(percent) => ((percent * hosts as f64 / 100.0) as usize).max(1),
        }
    }
}

impl std::fmt::Display for Share {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Count(count) => write!(f, "{count}"),
            Self::Percent(percent) => write!(f, "{percent}%"),
        }
    }
}

impl FromStr for Share {
    type Err = InvalidShare;

    fn from_str(text: &str) -> Result<Self, InvalidShare> {
        let share = match text.strip_suffix('%') {
            Some(number) => (number.parse().ok()).and_then(|it| Self::percent(it).ok()),
            None => text.parse().ok().map(Self::Count),
        };
        share.ok_or_else(|| InvalidShare(text.to_owned()))
    }
}

/// Two threads can read the same microsecond, and a host would take the second job for the first.
pub(super) fn fresh_jid() -> Jid {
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shares_round_down_to_at_least_one_host() {
        for (text, hosts, expected) in [("3", 10, 3), ("25%", 10, 2), ("1%", 10, 1), ("100%", 7, 7)]
        {
            assert_eq!(text.parse::<Share>().unwrap().of(hosts), expected, "{text}");
        }
        for text in ["0", "0%", "101%", "-1", "nan%", "many", ""] {
            assert!(text.parse::<Share>().is_err(), "{text}");
        }
    }
}
