//! The public builder of a job. `record.rs` makes the job's description from it.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use rsalt_value::{Args, Dict};
use rsalt_wire::{HostPlan, Jid, SecretValues};
use serde_json::Value;

use super::{Host, from_json};

use crate::model::{self, Caution, Feed, JobSpec, Pace, Pause, Provenance, Share, Work};
use crate::roster::{self, TargetKind};
use crate::serve::Snapshot;

/// Which hosts a job is for. A `&str` or a `String` converts to a glob.
#[derive(Clone, Debug)]
pub struct Target(pub(crate) roster::Target);

impl Target {
    /// The hosts whose id fits a glob, such as `web*`.
    pub fn glob(pattern: impl Into<String>) -> Self {
        Self(roster::Target::new(TargetKind::Glob, pattern))
    }

    /// The hosts with these ids.
    pub fn list(ids: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let ids = Vec::from_iter(ids.into_iter().map(|id| id.as_ref().to_owned()));
        Self(roster::Target::list(&ids))
    }

    /// The hosts of a group, or of one of the master config's `nodegroups`.
    pub fn group(name: impl Into<String>) -> Self {
        Self(roster::Target::new(TargetKind::Nodegroup, name))
    }

    /// Salt's compound expression, such as `N@web and not G@tier:canary`.
    pub fn compound(expression: impl Into<String>) -> Self {
        Self(roster::Target::new(TargetKind::Compound, expression))
    }
}

impl From<&str> for Target {
    fn from(pattern: &str) -> Self {
        Self::glob(pattern)
    }
}

impl From<String> for Target {
    fn from(pattern: String) -> Self {
        Self::glob(pattern)
    }
}

/// What to run, where, and how fast. [`Controller::start`](crate::Controller::start) checks it.
///
/// ```
/// use rsalt_ssh::{Job, Target};
/// use serde_json::json;
///
/// let deploy = Job::new(Target::group("web"), "state.apply")
///     .arg("app")
///     .pillar(json!({"app": {"version": "1.4.2"}}))
///     .batch_percent(25.0)
///     .max_failures(1);
/// let dry_run = deploy.clone().kwarg("test", true);
/// ```
#[derive(Clone)]
#[must_use]
pub struct Job {
    pub(crate) target: roster::Target,
    pub(crate) work: Work,
    pub(crate) feed: Feed,
    pub(crate) streams: bool,
    pub(crate) hosts: Hosts,
    /// These three are over the master config's.
    pub(crate) pace: Pace,
    pub(crate) caution: Caution,
    pub(crate) retries: Option<u32>,
    /// Whom a pause asks.
    pub(crate) ask: Option<Pause>,
    /// The jid that [`Job::undo`] was given, until it is looked up.
    pub(crate) undoes: Option<String>,
    /// `None` takes a new one.
    pub(crate) jid: Option<Jid>,
    /// `None` is whoever runs this process.
    pub(crate) user: Option<String>,
    pub(crate) provenance: Provenance,
    /// For each step of a login, over the hosts' own.
    pub(crate) login_timeout: Option<Duration>,
    /// As a program named it. Starting the job looks it up, and fills `reviewed`.
    pub(crate) plan_to_apply: Option<String>,
    pub(crate) reviewed: Arc<HashMap<String, HostPlan>>,
    /// The hosts that stand in for the roster, in its shape.
    pub(crate) inventory: Option<Dict>,
    /// The stored job that this one repeats or collects, and whose inputs it takes.
    pub(crate) earlier: Option<Arc<JobSpec>>,
    /// Its host is the controller, and its target is not looked for.
    pub(crate) orchestrates: bool,
    /// A retry of an orchestration also runs where a step's result is not known.
    pub(crate) repeats_unknown: bool,
    /// These two come from the orchestration that it is a step of.
    pub(crate) snapshot: Option<Arc<Snapshot>>,
    pub(crate) secrets: SecretValues,
}

#[derive(Clone)]
pub(crate) enum Hosts {
    Roster,
    Given(Vec<Host>),
    /// The target has been applied.
    Chosen(Vec<model::Host>),
}

impl Job {
    /// Runs a function, such as `state.apply` or `cmd.run`, on the roster's hosts that fit.
    pub fn new(target: impl Into<Target>, function: impl Into<String>) -> Self {
        let (function, args) = (function.into(), Args::new());
        Self::of(target.into().0, Work::Call { function, args })
    }

    /// Runs a command in the login shell, as `rsalt-ssh -r` does. It takes no arguments.
    pub fn shell(target: impl Into<Target>, command: impl Into<String>) -> Self {
        let command = command.into();
        Self::of(target.into().0, Work::Raw { command })
    }

    /// Adds a positional argument. Text stays text, whatever it holds.
    pub fn arg(self, value: impl Into<Value>) -> Self {
        self.with_args(|args| args.arg(from_json(value.into())))
    }

    /// Sets a named argument.
    pub fn kwarg(self, name: impl Into<String>, value: impl Into<Value>) -> Self {
        self.with_args(|args| args.kwarg(name, from_json(value.into())))
    }

    /// Merges an object over each host's pillar, as `pillar=` does. It is never stored.
    pub fn pillar(self, data: impl Into<Value>) -> Self {
        self.kwarg("pillar", data)
    }

    /// Applies the target to these hosts. The roster is not read.
    pub fn hosts(mut self, hosts: impl IntoIterator<Item = Host>) -> Self {
        self.hosts = Hosts::Given(hosts.into_iter().collect());
        self
    }

    /// Gives each line of the job's commands as it is printed, as an
    /// [`Event::Output`](crate::Event::Output).
    pub fn stream(mut self) -> Self {
        self.streams = true;
        self
    }

    /// Says why, as `--note` does. History keeps it with the job's changes.
    pub fn note(mut self, text: impl Into<String>) -> Self {
        self.provenance.note = Some(text.into());
        self
    }

    /// Runs on this many hosts at a time.
    pub fn batch(mut self, hosts: usize) -> Self {
        self.pace.set_batch(Share::count(hosts).map(Into::into));
        self
    }

    /// Runs on this share of the hosts at a time, and on one at least.
    pub fn batch_percent(mut self, percent: f64) -> Self {
        self.pace.set_batch(Share::percent(percent).map(Into::into));
        self
    }

    /// Waits this long before a finished host's place in the batch is filled.
    pub fn batch_wait(mut self, wait: Duration) -> Self {
        self.pace.set_batch_wait(wait);
        self
    }

    /// Starts no more hosts once this many have not ended ok.
    pub fn max_failures(mut self, hosts: usize) -> Self {
        self.pace.set_max_failures(Share::count(hosts));
        self
    }

    pub(crate) fn of(target: roster::Target, work: Work) -> Self {
        Self {
            target,
            work,
            feed: Feed::default(),
            streams: false,
            hosts: Hosts::Roster,
            pace: Pace::default(),
            caution: Caution::default(),
            retries: None,
            ask: None,
            undoes: None,
            jid: None,
            user: None,
            provenance: Provenance::default(),
            login_timeout: None,
            plan_to_apply: None,
            reviewed: Arc::default(),
            inventory: None,
            earlier: None,
            orchestrates: false,
            repeats_unknown: false,
            snapshot: None,
            secrets: SecretValues::default(),
        }
    }

    pub(crate) fn on(mut self, mut chosen: Vec<model::Host>) -> Self {
        for host in &mut chosen {
            host.timeout = self.login_timeout.or(host.timeout);
        }
        self.hosts = Hosts::Chosen(chosen);
        self
    }

    /// Empty until the target has been applied.
    pub(crate) fn chosen(&self) -> &[model::Host] {
        match &self.hosts {
            Hosts::Chosen(hosts) => hosts,
            Hosts::Roster | Hosts::Given(_) => &[],
        }
    }

    fn with_args(mut self, add: impl FnOnce(Args) -> Args) -> Self {
        // A shell command with arguments becomes a call that `start` refuses.
        let (function, args) = match self.work {
            Work::Call { function, args } => (function, args),
            other => (other.function().to_owned(), Args::new()),
        };
        let args = add(args);
        self.work = Work::Call { function, args };
        self
    }
}

/// Its arguments may be secret.
impl fmt::Debug for Job {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Job")
            .field("target", &self.target.expression)
            .field("function", &self.work.function())
            .finish_non_exhaustive()
    }
}
