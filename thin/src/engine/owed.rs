//! Reactions that a retry still owes. A config that the first try wrote does not change again, so
//! without this the check or restart that failed after it would be skipped, and count as done.
//!
//! For each state that others react to, `jobs/<family>@<host>.owed` has a line `begun STATE`, then
//! `changed STATE` or `same STATE`, and `answered STATE REACTION` once a reaction has succeeded.
//! States go by digest, since a name may be secret. The file is pruned with the job records.

#![allow(clippy::disallowed_methods, reason = "files of the state folder")]

use std::collections::{HashMap, HashSet};
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;

use rsalt_engine::Step;
use rsalt_result::StateResult;
use rsalt_sls::compile::{Requisite, RequisiteKind};
use rsalt_tree::Digest;

use super::task::Tasks;
use crate::define::Mode;
use crate::host::Host;

pub struct OwedReactions<'run> {
    host: &'run Host,
    tasks: &'run Tasks<'run>,
    /// `None` if nothing is to be written.
    path: Option<PathBuf>,
    file: Option<File>,
    /// The tasks whose changes some state reacts to.
    triggers: HashSet<usize>,
    /// The module and ID of each state that has several names.
    shared_ids: HashSet<(&'run str, &'run str)>,
    /// Each state that has changed, and the reactions that have succeeded since.
    answered: HashMap<String, HashSet<String>>,
    /// The states that have begun, and have not been seen to end.
    unended: HashSet<String>,
    /// The tasks that have failed in this try.
    failed: HashSet<usize>,
}

impl<'run> OwedReactions<'run> {
    pub fn load(host: &'run Host, tasks: &'run Tasks<'run>, mode: Mode) -> Self {
        let call = host.link().call();
        let path = call.family.as_ref().map(|family| {
            let id = Digest::of(call.id.as_bytes()).to_string();
            call.state_dir.join(format!("jobs/{family}@{id:.12}.owed"))
        });
        let is_retry = call.family.as_ref() != Some(&call.jid);
        let earlier = match path.as_ref().filter(|_| is_retry).map(fs::read_to_string) {
            Some(Ok(text)) => text,
            Some(Err(error)) if error.kind() != io::ErrorKind::NotFound => {
                host.warn(format!(
                    "Cannot read which reactions the last try left undone: {error}"
                ));
                String::new()
            }
            _ => String::new(),
        };
        let requisites = tasks.iter().flat_map(|task| &task.chunk.requisites);
        let reactive = requisites.filter(|it| is_reaction(it) || is_listen(it));
        let ids = tasks.iter().map(|it| (&*it.chunk.state, &*it.chunk.id));
        let mut seen = HashSet::new();
        let mut owed = Self {
            host,
            tasks,
            path: path.filter(|_| mode == Mode::Real),
            file: None,
            triggers: reactive.map(|it| it.target).collect(),
            shared_ids: ids.filter(|id| !seen.insert(*id)).collect(),
            answered: HashMap::new(),
            unended: HashSet::new(),
            failed: HashSet::new(),
        };
        earlier.lines().for_each(|line| owed.take_in(line));
        // A state that a kill cut short may have made its change, as a package tool that ran on.
        let cut_short = owed.unended.iter().map(|state| format!("changed {state}"));
        let cut_short = Vec::from_iter(cut_short);
        owed.write(&cut_short, true);
        owed
    }

    pub fn note_start(&mut self, step: Step) {
        if let Some(state) = self.trigger(step) {
            self.write(&[format!("begun {state}")], false);
        }
    }

    /// Whether `trigger` has changed in this try or an earlier one, and `step` is yet to react.
    pub fn is_due(&self, step: Step, trigger: usize) -> bool {
        let is_unanswered = |answers: &HashSet<String>| !answers.contains(&self.reaction(step));
        !self.answered.is_empty()
            && (self.answered.get(&self.key(trigger))).is_some_and(is_unanswered)
    }

    pub fn note_end(&mut self, step: Step, result: &StateResult) {
        if self.path.is_none() {
            return;
        }
        let mut lines = Vec::new();
        if !result.was_held_back && !result.failed() {
            for requisite in &self.tasks[step.state()].chunk.requisites {
                let was_heard = match step {
                    Step::Listen(_) => is_listen(requisite),
                    _ => is_reaction(requisite) && !self.failed.contains(&requisite.target),
                };
                if was_heard && self.is_due(step, requisite.target) {
                    let trigger = self.key(requisite.target);
                    lines.push(format!("answered {trigger} {}", self.reaction(step)));
                }
            }
        }
        if matches!(step, Step::Run(_)) && result.failed() {
            self.failed.insert(step.state());
        }
        let must_last = !lines.is_empty();
        match self.trigger(step) {
            Some(state) if result.changed() => lines.push(format!("changed {state}")),
            Some(state) => lines.push(format!("same {state}")),
            None => {}
        }
        self.write(&lines, must_last || result.changed());
    }

    /// The step's key, if it is to be noted as one that others react to.
    fn trigger(&self, step: Step) -> Option<String> {
        let is_trigger = matches!(step, Step::Run(task) if self.triggers.contains(&task));
        (is_trigger && self.path.is_some()).then(|| self.key(step.state()))
    }

    /// Only what `must_last` is synced, so that a run which changes nothing waits for no disk.
    fn write(&mut self, lines: &[String], must_last: bool) {
        lines.iter().for_each(|line| self.take_in(line));
        if let Err(error) = self.append(lines, must_last) {
            self.path = None;
            self.host.warn(format!(
                "Cannot record which reactions are due, so a retry may skip some: {error}"
            ));
        }
    }

    fn take_in(&mut self, line: &str) {
        match Vec::from_iter(line.split(' '))[..] {
            ["begun", state] => drop(self.unended.insert(state.to_owned())),
            ["same", state] => drop(self.unended.remove(state)),
            ["changed", state] => {
                self.unended.remove(state);
                self.answered.insert(state.to_owned(), HashSet::new());
            }
            ["answered", state, reaction] => {
                if let Some(answers) = self.answered.get_mut(state) {
                    answers.insert(reaction.to_owned());
                }
            }
            _ => {}
        }
    }

    fn append(&mut self, lines: &[String], must_last: bool) -> io::Result<()> {
        let Some(path) = self.path.as_ref().filter(|_| !lines.is_empty()) else {
            return Ok(());
        };
        let file = match &mut self.file {
            Some(file) => file,
            none => none.insert(
                File::options()
                    .append(true)
                    .create(true)
                    .mode(0o600)
                    .open(path)?,
            ),
        };
        // The first line end closes what a full disk may have cut short.
        file.write_all(format!("\n{}\n", lines.join("\n")).as_bytes())?;
        if must_last {
            file.sync_data()?;
            File::open(path.parent().unwrap_or(path))?.sync_all()?;
        }
        Ok(())
    }

    /// The name is left out where it can be, since mending a command changes it.
    fn key(&self, task: usize) -> String {
        let chunk = self.tasks[task].chunk;
        let mut text = format!("{}\n{}", chunk.state, chunk.id);
        if self.shared_ids.contains(&(&*chunk.state, &*chunk.id)) {
            text += &format!("\n{}", chunk.name);
        }
        format!("{:.32}", Digest::of(text.as_bytes()).to_string())
    }

    fn reaction(&self, step: Step) -> String {
        match step {
            Step::Listen(task) => format!("{}/listen", self.key(task)),
            Step::Run(task) | Step::Rehearse(task) => self.key(task),
        }
    }
}

fn is_reaction(requisite: &Requisite) -> bool {
    use RequisiteKind::{Onchanges, OnchangesAny, Watch, WatchAny};
    matches!(requisite.kind, Onchanges | OnchangesAny | Watch | WatchAny)
}

fn is_listen(requisite: &Requisite) -> bool {
    requisite.kind == RequisiteKind::Listen
}
