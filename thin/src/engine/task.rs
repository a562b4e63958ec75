//! The states of a run, and the steps that it takes through them.

use std::sync::OnceLock;

use rsalt_sls::compile::{Chunk, RequisiteKind};
use rsalt_sls::signatures::{COMMON_ARGUMENTS, CONDITION_ARGUMENTS};
use rsalt_value::{Args, Dict, List};

use crate::bridge::Need;
use crate::host::Host;
use crate::registry::{self, Declared, Run, Signature, StateFunction};

pub struct Task<'a> {
    pub chunk: &'a Chunk,
    pub declared: Declared,
    /// `None` if we have no such state.
    pub function: Option<&'static StateFunction>,
    /// Why it runs in Python.
    pub need: Option<Need>,
    requires: Vec<usize>,
    pub dependents: Vec<usize>,
}

pub struct Tasks<'a> {
    all: Vec<Task<'a>>,
    lowstate: OnceLock<List>,
}

/// Each holds the index of a task.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    /// A dry run of the target of a `prereq`.
    Rehearse(usize),
    Run(usize),
    /// The reaction to `listen`, after all other steps.
    Listen(usize),
}

impl Step {
    pub fn task(self) -> usize {
        let (Self::Rehearse(task) | Self::Run(task) | Self::Listen(task)) = self;
        task
    }
}

impl<'a> Tasks<'a> {
    pub fn new(
        chunks: &'a [Chunk],
        find: fn(&str, &str) -> Option<&'static StateFunction>,
    ) -> Self {
        let mut tasks: Vec<_> = chunks
            .iter()
            .map(|chunk| Task::new(chunk, find(&chunk.state, &chunk.fun)))
            .collect();
        for index in 0..tasks.len() {
            for target in tasks[index].requires.clone() {
                tasks[target].dependents.push(index);
            }
        }
        Self {
            all: tasks,
            lowstate: OnceLock::new(),
        }
    }

    pub fn lowstate(&self) -> &List {
        self.lowstate
            .get_or_init(|| self.iter().map(|task| &task.chunk.low).collect())
    }

    pub fn steps(&self, only: Option<&str>) -> Vec<Step> {
        let mut placed = Vec::new();
        for (index, task) in self.iter().enumerate() {
            placed.push(((index, usize::MAX), Step::Run(index)));
            if let Some(before) = task.chunk.dry_run_before {
                placed.push(((before, task.chunk.dry_run_rank), Step::Rehearse(index)));
            }
        }
        placed.sort_by_key(|(place, _)| *place);
        let mut steps: Vec<_> = placed.into_iter().map(|(_, step)| step).collect();
        if let Some(id) = only {
            let (runs, rehearsals) = self.needed_by(id);
            steps.retain(|step| match step {
                Step::Rehearse(task) => rehearsals[*task],
                step => runs[step.task()],
            });
        }
        steps
    }

    /// Which tasks must run, and which must be rehearsed, for the states of one ID.
    fn needed_by(&self, id: &str) -> (Vec<bool>, Vec<bool>) {
        let (mut runs, mut rehearsals) = (vec![false; self.len()], vec![false; self.len()]);
        let chosen = (0..self.len()).filter(|index| self[*index].chunk.id == id);
        let mut queue: Vec<_> = chosen.map(Step::Run).collect();
        while let Some(step) = queue.pop() {
            let is_rehearsal = matches!(step, Step::Rehearse(_));
            let seen = if is_rehearsal {
                &mut rehearsals
            } else {
                &mut runs
            };
            if std::mem::replace(&mut seen[step.task()], true) {
                continue;
            }
            for requisite in &self[step.task()].chunk.requisites {
                match requisite.kind {
                    RequisiteKind::Listen => {}
                    RequisiteKind::Prerequired if is_rehearsal => {}
                    RequisiteKind::Prereq => queue.push(Step::Rehearse(requisite.target)),
                    _ => queue.push(Step::Run(requisite.target)),
                }
            }
        }
        (runs, rehearsals)
    }

    /// What a state gets to see of the run.
    pub fn view<'r>(&'r self, host: &'r Host, task: &'r Task, triggers: &[usize]) -> Run<'r> {
        let declared = |tasks: &[usize]| tasks.iter().map(|task| &self[*task].declared).collect();
        Run {
            host,
            this: &task.declared,
            requires: declared(&task.requires),
            dependents: declared(&task.dependents),
            triggers: declared(triggers),
        }
    }
}

impl<'a> std::ops::Deref for Tasks<'a> {
    type Target = [Task<'a>];

    fn deref(&self) -> &Self::Target {
        &self.all
    }
}

impl std::ops::DerefMut for Tasks<'_> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.all
    }
}

impl<'a> Task<'a> {
    fn new(chunk: &'a Chunk, function: Option<&'static StateFunction>) -> Self {
        use RequisiteKind::{Require, RequireAny, Watch, WatchAny};
        let requisites = chunk.requisites.iter();
        let requires =
            requisites.filter(|it| matches!(it.kind, Require | RequireAny | Watch | WatchAny));
        Self {
            chunk,
            declared: Declared {
                family: chunk.state.clone(),
                function: chunk.fun.clone(),
                id: chunk.id.clone(),
                name: chunk.name.to_string(),
                sls: chunk.sls.clone(),
                low: chunk.low.clone(),
            },
            function,
            need: None,
            requires: requires.map(|requisite| requisite.target).collect(),
            dependents: Vec::new(),
        }
    }

    /// Whether an argument is given, and true.
    pub fn flag(&self, name: &str) -> bool {
        self.chunk
            .low
            .get(name)
            .is_some_and(|value| value.is_truthy())
    }

    /// The host as this state sees it: in its environment, and with its `runas`.
    pub fn scope(&self, host: &Host) -> Host {
        let locked = host
            .option("lock_saltenv")
            .is_some_and(|lock| lock.is_truthy());
        let text = |name| {
            self.chunk
                .low
                .get(name)
                .filter(|it| it.is_truthy())
                .map(|it| it.to_string())
        };
        let saltenv = text("saltenv").filter(|_| !locked);
        host.clone()
            .with_saltenv(Some(saltenv.as_deref().unwrap_or(&self.chunk.env)))
            .with_runas(text("runas"))
            .with_state(self.chunk.low.clone())
            .with_shell_by_default(false)
    }

    pub fn arguments(&self, signature: &'static Signature) -> Args {
        own_arguments(&self.chunk.arguments(), signature)
    }
}

/// The arguments that are the state's own, and not the engine's.
pub fn own_arguments(all: &Dict, signature: &'static Signature) -> Args {
    let has_conditions = ["unless", "onlyif"].iter().any(|key| all.contains_key(key));
    let mut args = registry::named(all);
    args.named.retain(|key, _| {
        let is_engines = COMMON_ARGUMENTS.contains(&key.as_str())
            || (has_conditions
                && CONDITION_ARGUMENTS.contains(&key.as_str())
                && !signature.takes_extra());
        !is_engines || signature.takes(key)
    });
    args
}
