//! Makes one attempt at a state on this host: its bans, its conditions, and then its function.

use rsalt_engine::{Attempt, Executor, Retry, Step, Upcoming};
use rsalt_result::StateResult;

use super::task::{Task, Tasks};
use super::undo::authors;
use super::{bans, complaints, conditions, retry, slots};
use crate::bridge::Outcome;
use crate::define::{self, Given, Mode, Pass, Umask};
use crate::prelude::*;

pub struct HostExecutor<'a> {
    pub host: &'a Host,
    pub tasks: &'a Tasks<'a>,
    /// Tells a retry that work for a state has begun ahead of its turn.
    pub note_start: &'a (dyn Fn(usize) + Sync),
}

impl Executor for HostExecutor<'_> {
    fn attempt(&self, attempt: Attempt) -> Option<StateResult> {
        let task = Some(&self.tasks[attempt.step.state()]).filter(|task| task.exists())?;
        let mut host = task.scope(self.host);
        if let Step::Rehearse(_) = attempt.step {
            host = host.with_option("test", true);
        }
        if attempt.is_retry {
            host.forget_facts();
        }
        let author = match authors::begin(&host, self.tasks, &attempt) {
            Ok(author) => author,
            Err(error) => return Some(StateResult::failure(error.message)),
        };
        let execution = Execution {
            host: host.with_author(author.clone()),
            tasks: self.tasks,
            task,
            mode: attempt.mode,
            triggers: attempt.triggers,
            index: attempt.step.state(),
            upcoming: attempt.upcoming,
            note_start: self.note_start,
        };
        let report = define::guarded(|| execution.run(attempt.pass));
        let report = report.unwrap_or_else(|error| Some(error.into()))?;
        if let Some(author) = author {
            authors::end(&execution.host, task, &author, &report);
        }
        *task.promises.lock() = report.promises;
        let mut result = StateResult {
            changes: report.changes.into(),
            skips_watch: report.skip_watch,
            name: (report.name.map(Value::from)).or(report.extra.remove("name")),
            extra: report.extra,
            marks: report.marks,
            ..StateResult::new(report.result, report.comment)
        };
        report.warnings.into_iter().for_each(|it| result.warn(it));
        Some(result)
    }

    fn not_found(&self, state: usize, function: &str) -> String {
        let reason = format!("'{function}' is not available.");
        complaints::missing(self.tasks[state].chunk, function, &reason).message
    }

    fn retry(&self, state: usize) -> Result<Option<Retry>, String> {
        match &self.tasks[state] {
            task if task.exists() => retry::of(&task.chunk.low).map_err(|error| error.message),
            _ => Ok(None),
        }
    }

    /// A umask belongs to the whole process.
    fn runs_alone(&self, state: usize) -> bool {
        self.tasks[state].process_umask().is_some()
    }
}

pub struct Execution<'a> {
    pub host: Host,
    pub tasks: &'a Tasks<'a>,
    pub task: &'a Task<'a>,
    pub mode: Mode,
    /// The watched states that changed.
    pub triggers: &'a [usize],
    pub index: usize,
    pub upcoming: &'a dyn Fn(usize) -> Option<Upcoming>,
    pub note_start: &'a dyn Fn(usize),
}

impl Execution<'_> {
    /// `None` if the state has no such pass.
    fn run(&self, pass: Pass) -> Result<Option<Report>> {
        let (host, low) = (&self.host, &self.task.chunk.low);
        if let Some(report) = bans::ruled_out(host, self.task.chunk)? {
            return Ok(Some(report));
        }
        // After a main pass that changed nothing, the conditions are known to hold.
        let is_first = pass == Pass::Main || self.triggers.is_empty();
        let objections = if is_first {
            conditions::objections(host, low)?
        } else {
            None
        };
        let mut report = match objections {
            Some(comments) => {
                let mut report = Report::new(comments.join("\n"), Dict::new());
                report.skip_watch = true;
                report.extra.insert("skip_watch", true);
                report
            }
            None => match self.converge(pass) {
                Ok(Some(report)) => report,
                Ok(None) => return Ok(None),
                Err(error) => error.into(),
            },
        };
        report = self.with_share(report);
        let own = self.task.function.map(|function| function.signature);
        if !own.is_some_and(|signature| signature.takes("check_cmd")) {
            let verdict = conditions::check_cmd(host, low);
            if let Some(passed) =
                verdict.map_err(|error| error.with_changes(report.changes.clone()))?
            {
                let word = if passed { "succeeded" } else { "failed" };
                report.result = Some(passed);
                report.comment = format!("check_cmd determined the state {word}");
            }
        }
        Ok(Some(report))
    }

    fn converge(&self, pass: Pass) -> Result<Option<Report>> {
        if let Some(need) = &self.task.need {
            match (self.converge_in_python(need, pass)?, self.task.function) {
                (Outcome::Done(report), _) => return Ok(Some(report)),
                // A site's module that does not load leaves the name to us, as it would to Salt.
                (Outcome::Missing(_), Some(_)) => {}
                (Outcome::Missing(_), None) if pass == Pass::Watch => return Ok(None),
                (Outcome::Missing(reason), None) => {
                    return Err(complaints::missing(self.task.chunk, &need.subject, &reason));
                }
            }
        }
        match self.task.function {
            Some(function) => self.converge_natively(function, pass),
            None => Ok(None),
        }
    }

    fn converge_natively(&self, function: &StateFunction, pass: Pass) -> Result<Option<Report>> {
        let (task, callee) = (self.task, self.task.chunk.function());
        let args = task.arguments(function.signature);
        let is_missing = |param: &define::Param| {
            let is_given = |name: &str| args.named.contains_key(name);
            param.default.is_none()
                && !is_given(param.name)
                && !param.aliases.iter().any(|it| is_given(it))
        };
        if let Some(missing) = function.signature.find_param(&is_missing) {
            bail!("Missing parameter {} for state {callee}\n", missing.name);
        }
        let args = slots::fill(&self.host, args)?;
        let name_is_slot = task.declared.name.starts_with(slots::PREFIX);
        let name = args
            .named
            .get("name")
            .filter(|_| name_is_slot)
            .map(Value::to_string);
        let slips = complaints::misspelt_keywords(&callee, function.signature, &args);
        let mut given = Given::bind(&callee, function.signature, args)?;
        given
            .warnings
            .retain(|(key, _)| slips.iter().all(|(slip, _)| slip != key));
        let strays = [slips, std::mem::take(&mut given.warnings)].concat();
        complaints::warn_of_strays(&self.host, task.chunk, strays);

        let _umask = task.process_umask().map(ProcessUmask::set).transpose()?;
        if (pass, self.mode) == (Pass::Main, Mode::Real)
            && let Some(report) = self.aggregate()?
        {
            return Ok(Some(report));
        }
        let run = self.tasks.view(&self.host, task, self.triggers);
        let report = super::converge::converge(function, &mut given, &run, pass, self.mode)?;
        Ok(report.map(|report| Report {
            name: report.name.or(name),
            ..report
        }))
    }
}

impl Task<'_> {
    fn exists(&self) -> bool {
        self.function.is_some() || self.need.is_some()
    }

    /// The `umask` to set for the whole process, because the state does not take it itself.
    fn process_umask(&self) -> Option<Value> {
        let umask = self
            .chunk
            .low
            .get("umask")
            .filter(|umask| !umask.is_none())?;
        (self.need.is_none() && !self.function?.signature.takes("umask")).then_some(umask)
    }
}

/// Puts the old mask back when it is dropped.
struct ProcessUmask(rustix::fs::Mode);

impl ProcessUmask {
    fn set(umask: Value) -> Result<Self> {
        let bits = rustix::fs::Mode::from_raw_mode(Umask::from_value(umask)?.0);
        Ok(Self(rustix::process::umask(bits)))
    }
}

impl Drop for ProcessUmask {
    fn drop(&mut self) {
        rustix::process::umask(self.0);
    }
}
