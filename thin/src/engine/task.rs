//! The states of a run, each with what runs it on this host.

use std::sync::OnceLock;

use parking_lot::Mutex;
use rsalt_sls::compile::{Chunk, RequisiteKind};
use rsalt_sls::signatures::{COMMON_ARGUMENTS, CONDITION_ARGUMENTS};
use rsalt_value::{Args, Dict, List};

use super::aggregate::Part;
use crate::bridge::Need;
use crate::define::{self, Declared, Promise, Run, Signature, StateFunction};
use crate::host::Host;

pub struct Task<'a> {
    pub chunk: &'a Chunk,
    pub declared: Declared,
    /// `None` if we have no such state.
    pub function: Option<&'static StateFunction>,
    /// Why it runs in Python.
    pub need: Option<Need>,
    requires: Vec<usize>,
    pub dependents: Vec<usize>,
    /// Those of its last attempt, which count once it has ended.
    pub promises: Mutex<Vec<Promise>>,
    pub part: Mutex<Part>,
}

pub struct Tasks<'a> {
    pub chunks: &'a [Chunk],
    all: Vec<Task<'a>>,
    lowstate: OnceLock<List>,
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
            chunks,
            all: tasks,
            lowstate: OnceLock::new(),
        }
    }

    pub fn lowstate(&self) -> &List {
        self.lowstate
            .get_or_init(|| self.iter().map(|task| &task.chunk.low).collect())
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
            has_used_promise: Default::default(),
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
            promises: Mutex::default(),
            part: Mutex::default(),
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
    let mut args = define::named(all);
    args.named.retain(|key, _| {
        let is_engines = COMMON_ARGUMENTS.contains(&key.as_str())
            || (has_conditions
                && CONDITION_ARGUMENTS.contains(&key.as_str())
                && !signature.takes_extra());
        !is_engines || signature.takes(key)
    });
    args
}
