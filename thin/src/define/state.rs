//! What a state is. It checks, which changes nothing, and applies what the check planned. It
//! cannot tell a dry run from a real one: only the engine knows.

use std::cell::Cell;

pub use rsalt_engine::{Mode, Pass};
use rsalt_result::{Marks, NoUndo, Unpredictable};
use rsalt_value::Dict;

use super::{Arguments, Given, Signature};
use crate::error::{Error, Result};
use crate::host::link::Destination;
use crate::host::{Changer, Host, Promise};

/// The engine handles requisites, `unless`, `retry` and the other common arguments. A state that
/// declares one of them, such as `check_cmd`, gets its value too, and `check_cmd` is then the
/// state's to run.
pub trait State: Arguments + 'static {
    type Plan;

    /// Compares the host with what is wanted. Its view cannot change the host.
    fn check(&self, run: &Run) -> Result<Check<Self::Plan>>;

    /// Carries the plan out. After a partial change, fail with [`Error::with_changes`].
    fn apply(&self, plan: Self::Plan, host: &Changer) -> Result<Report>;

    /// The check that runs when a watched state changed and this one did not, and for `listen`.
    /// `None` if the state has no reaction.
    fn on_watch(&self, _run: &Run) -> Result<Option<Check<Self::Plan>>> {
        Ok(None)
    }

    /// Whether [`State::prefetches`] is worth asking, which takes converting the arguments.
    fn may_spare_sources(_low: &Dict) -> bool {
        true
    }

    /// Every `salt://` address among the arguments is fetched before the run's first change,
    /// unless this says that the state will not read it.
    fn prefetches(&self, _url: &str, _run: &Run) -> bool {
        true
    }

    /// Where the files of an address are copied, if the state needs them for nothing else. A large
    /// one is then fetched only as far as its destinations lack it.
    fn destinations(&self, _url: &str, _run: &Run) -> Option<Vec<Destination>> {
        None
    }

    /// What a dry run reports for a plan. For states whose author gives a command to ask.
    fn rehearse(&self, _plan: Self::Plan, preview: Report, _run: &Run) -> Result<Report> {
        Ok(preview)
    }
}

pub enum Check<Plan> {
    /// There is nothing to apply, and both kinds of run report this.
    Done(Report),
    /// A real run applies the plan, and a dry run reports the preview.
    Needs { plan: Plan, preview: Report },
    /// Something is missing that an earlier state may provide, such as a package's service. A
    /// real run fails, and a dry run reports the preview.
    Blocked { error: Error, preview: Report },
}

impl<Plan> Check<Plan> {
    pub fn satisfied(comment: impl Into<String>) -> Self {
        Self::Done(Report::new(comment, Dict::new()))
    }

    /// For a satisfied state that Salt words differently in a dry run.
    pub fn or_in_a_dry_run(mut self, comment: impl Into<String>) -> Self {
        if let Self::Done(report) = &mut self {
            report.dry_comment = Some(comment.into());
        }
        self
    }

    pub fn needs(plan: Plan, comment: impl Into<String>, changes: Dict) -> Self {
        let preview = Report::pending(comment, changes);
        Self::Needs { plan, preview }
    }

    pub fn blocked(error: Error, comment: impl Into<String>, changes: Dict) -> Self {
        let preview = Report::pending(comment, changes);
        Self::Blocked { error, preview }
    }

    /// A server or tool could not be asked. An earlier state may install or start it, so a dry
    /// run goes on, with the reason as a warning.
    pub fn unreachable(error: Error, comment: impl Into<String>) -> Self {
        let preview = Report::pending(comment, Dict::new()).warning(error.message.clone());
        Self::Blocked { error, preview }
    }

    /// Lets the later states of a dry run count on what this plan would create.
    pub fn promising(mut self, promise: Promise) -> Self {
        if let Self::Needs { preview, .. } | Self::Blocked { preview, .. } = &mut self {
            preview.promises.push(promise);
        }
        self
    }

    /// Tells a plan that this change cannot be undone, if there is a reason.
    pub fn without_undo(mut self, reason: impl Into<Option<NoUndo>>) -> Self {
        if let Self::Needs { preview, .. } | Self::Blocked { preview, .. } = &mut self {
            preview.marks.no_undo = reason.into();
        }
        self
    }

    /// Tells a plan that the preview does not say what will change.
    pub fn unpredictable(mut self, reason: Unpredictable) -> Self {
        if let Self::Needs { preview, .. } | Self::Blocked { preview, .. } = &mut self {
            preview.marks.unpredictable = Some(reason);
        }
        self
    }

    /// For a state that is built from another.
    pub fn map<Other>(self, wrap: impl FnOnce(Plan) -> Other) -> Check<Other> {
        match self {
            Self::Done(report) => Check::Done(report),
            Self::Blocked { error, preview } => Check::Blocked { error, preview },
            Self::Needs { plan, preview } => Check::Needs {
                plan: wrap(plan),
                preview,
            },
        }
    }
}

/// What a state says for itself.
#[derive(Clone, Debug)]
pub struct Report {
    /// `None` means that it would change something.
    pub result: Option<bool>,
    pub comment: String,
    /// Replaces `comment` in a dry run of a state that has nothing to apply.
    pub dry_comment: Option<String>,
    pub changes: Dict,
    pub warnings: Vec<String>,
    /// Replaces the `name` argument in the result.
    pub name: Option<String>,
    /// Further keys of the result.
    pub extra: Dict,
    /// Do not call [`State::on_watch`], although nothing changed.
    pub skip_watch: bool,
    pub promises: Vec<Promise>,
    pub marks: Marks,
}

impl Report {
    /// A success.
    pub fn new(comment: impl Into<String>, changes: Dict) -> Self {
        Self {
            result: Some(true),
            comment: comment.into(),
            dry_comment: None,
            changes,
            warnings: Vec::new(),
            name: None,
            extra: Dict::new(),
            skip_watch: false,
            promises: Vec::new(),
            marks: Marks::default(),
        }
    }

    pub fn pending(comment: impl Into<String>, changes: Dict) -> Self {
        Self {
            result: None,
            ..Self::new(comment, changes)
        }
    }

    pub fn succeeded(mut self, succeeded: bool) -> Self {
        self.result = Some(succeeded);
        self
    }

    pub fn warning(mut self, warning: impl Into<String>) -> Self {
        self.warnings.push(warning.into());
        self
    }
}

impl From<Error> for Report {
    fn from(error: Error) -> Self {
        Self::new(error.message, error.changes.unwrap_or_default()).succeeded(false)
    }
}

/// A state as its SLS file declares it.
#[derive(Clone, Debug, Default)]
pub struct Declared {
    /// Such as `file`.
    pub family: String,
    /// Such as `managed`.
    pub function: String,
    pub id: String,
    pub name: String,
    pub sls: String,
    /// Every key of Salt's low chunk.
    pub low: Dict,
}

/// The host, and a state's place in the run. Data that states pass to each other lives in
/// [`Host::job`].
pub struct Run<'a> {
    pub host: &'a Host,
    pub this: &'a Declared,
    /// The states that this one requires or watches.
    pub requires: Vec<&'a Declared>,
    /// The states that require or watch this one.
    pub dependents: Vec<&'a Declared>,
    /// The watched states that reported changes.
    pub triggers: Vec<&'a Declared>,
    /// The check has counted on what an earlier state would have created.
    pub has_used_promise: Cell<bool>,
}

impl<'a> Run<'a> {
    /// For a state that has no requisites.
    pub fn alone(host: &'a Host, this: &'a Declared) -> Self {
        Self {
            host,
            this,
            requires: Vec::new(),
            dependents: Vec::new(),
            triggers: Vec::new(),
            has_used_promise: Cell::default(),
        }
    }

    /// Whether an earlier state would have created this. Never so in a real run, where it has.
    pub fn promised(&self, promise: &Promise) -> bool {
        let is_promised = self.job().promises.lock().contains(promise);
        self.note_promise(is_promised)
    }

    /// As [`Run::promised`], for any promise that passes the test.
    pub fn promised_any(&self, test: impl Fn(&Promise) -> bool) -> bool {
        let is_promised = self.job().promises.lock().iter().any(test);
        self.note_promise(is_promised)
    }

    fn note_promise(&self, is_promised: bool) -> bool {
        (self.has_used_promise).set(self.has_used_promise.get() || is_promised);
        is_promised
    }
}

impl std::ops::Deref for Run<'_> {
    type Target = Host;

    fn deref(&self) -> &Host {
        self.host
    }
}

/// A row of a family's table.
#[derive(Clone, Copy)]
pub struct StateFunction {
    pub name: &'static str,
    pub signature: &'static Signature,
    /// Converts the arguments, and does nothing with them.
    pub bind: fn(&mut Given) -> Result<Box<dyn BoundState>>,
    pub may_spare_sources: fn(&Dict) -> bool,
}

pub const fn state<S: State>(name: &'static str) -> StateFunction {
    StateFunction {
        name,
        signature: S::SIGNATURE,
        bind: |given| Ok(Box::new(S::take(given)?)),
        may_spare_sources: S::may_spare_sources,
    }
}

/// A state with its arguments, as the engine holds it.
pub trait BoundState {
    /// `None` if the state has no check for this pass.
    fn plan(&self, run: &Run, pass: Pass) -> Result<Option<Check<PlannedStep<'_>>>>;

    fn will_read(&self, url: &str, run: &Run) -> bool;

    fn will_copy(&self, url: &str, run: &Run) -> Option<Vec<Destination>>;
}

impl<S: State> BoundState for S {
    fn plan(&self, run: &Run, pass: Pass) -> Result<Option<Check<PlannedStep<'_>>>> {
        let check = match pass {
            Pass::Main => Some(self.check(run)?),
            Pass::Watch => self.on_watch(run)?,
        };
        Ok(check.map(|check| check.map(|plan| Box::new((self, plan)) as PlannedStep)))
    }

    fn will_read(&self, url: &str, run: &Run) -> bool {
        self.prefetches(url, run)
    }

    fn will_copy(&self, url: &str, run: &Run) -> Option<Vec<Destination>> {
        self.destinations(url, run)
    }
}

/// A plan of any state. What it predicts is the preview beside it, in [`Check::Needs`].
pub type PlannedStep<'a> = Box<dyn Planned + 'a>;

pub trait Planned {
    fn apply(self: Box<Self>, host: &Changer) -> Result<Report>;

    fn rehearse(self: Box<Self>, preview: Report, run: &Run) -> Result<Report>;
}

impl<S: State> Planned for (&S, S::Plan) {
    fn apply(self: Box<Self>, host: &Changer) -> Result<Report> {
        self.0.apply(self.1, host)
    }

    fn rehearse(self: Box<Self>, preview: Report, run: &Run) -> Result<Report> {
        self.0.rehearse(self.1, preview, run)
    }
}
