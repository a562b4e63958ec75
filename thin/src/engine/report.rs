//! Follows a run on this host: tells the controller of each state, and notes what it leaves behind.

use std::sync::Arc;

use parking_lot::Mutex;
use rsalt_engine::{Mode, Observer, Step, Turn};
use rsalt_result::{StateKey, StateResult};
use rsalt_wire::{Progress, StateLabel};

use super::marks::Pending;
use super::owed::OwedReactions;
use super::settle::ServiceStarter;
use super::task::{Task, Tasks};
use super::{bridged, secrecy};
use crate::host::Host;

pub struct Reporter<'run> {
    host: &'run Host,
    tasks: &'run Tasks<'run>,
    mode: Mode,
    owed: Arc<Mutex<OwedReactions<'run>>>,
    pending: Pending,
    pub starters: Vec<ServiceStarter<'run>>,
}

impl<'run> Reporter<'run> {
    pub fn new(
        host: &'run Host,
        tasks: &'run Tasks<'run>,
        mode: Mode,
        owed: Arc<Mutex<OwedReactions<'run>>>,
    ) -> Self {
        Self {
            host,
            tasks,
            mode,
            owed,
            pending: Pending::default(),
            starters: Vec::new(),
        }
    }

    fn after_running(&self, task: &Task, result: &StateResult) {
        let (host, promises) = (self.host, std::mem::take(&mut *task.promises.lock()));
        if self.mode == Mode::Dry {
            host.job().promises.lock().extend(promises);
        }
        bridged::reload_after(host, task, result.changed());
        if task.flag("reload_grains") {
            host.forget_grains();
        }
        if task.flag("reload_pillar") {
            host.forget_pillar();
        }
    }
}

impl Observer for Reporter<'_> {
    fn started(&mut self, turn: &Turn) {
        if !turn.is_held_back {
            self.owed.lock().note_start(turn.step);
        }
        let label = label(&self.tasks[turn.step.state()], turn);
        tell(self.host, Progress::StateStarted(label));
    }

    fn finished(&mut self, turn: Turn, mut result: StateResult) -> (StateKey, StateResult) {
        let (host, task) = (self.host, &self.tasks[turn.step.state()]);
        let label = label(task, &turn);
        self.owed.lock().note_end(turn.step, &result);
        if self.mode == Mode::Dry {
            self.pending.mark(turn.step.state(), task, &mut result);
        }
        secrecy::hide_in_result(task, &label, &mut result);
        secrecy::mask_quoted(host, task, &result);
        (self.starters).extend(ServiceStarter::of(host, task, &label, &result));
        let key = secrecy::hide_in_key(task, &label, turn.key.clone());
        if key != turn.key {
            host.job().hidden_keys.lock().insert(turn.key, key.clone());
        }
        send(host, task, label, &result);
        if !result.was_held_back {
            self.after_running(task, &result);
        }
        (key, result)
    }

    fn is_owed(&self, step: Step, trigger: usize) -> bool {
        self.owed.lock().is_due(step, trigger)
    }
}

fn label(task: &Task, turn: &Turn) -> StateLabel {
    let mut label = StateLabel {
        id: turn.key.id.clone(),
        name: turn.key.name.clone(),
        function: format!("{}.{}", turn.key.module, turn.key.function),
        sls: task.chunk.sls.clone(),
        number: turn.number,
        total: turn.total,
    };
    secrecy::hide_in_label(task, &mut label);
    label
}

pub fn send(host: &Host, task: &Task, state: StateLabel, result: &StateResult) {
    let report = secrecy::for_event(task, result).into();
    tell(host, Progress::StateFinished { state, report });
}

fn tell(host: &Host, progress: Progress) {
    if !host.job().review.is_silent() {
        host.link().progress(progress);
    }
}
