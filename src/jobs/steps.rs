//! The steps of a stored orchestration, from its events. All of this blocks.

use rsalt_result::StateResult;
use rsalt_value::{Dict, Value, dict};
use rsalt_wire::{Jid, StateLabel};

use super::Store;
use super::store::Result;
use crate::model::{JobSpec, ListedStep, Milestone, Record};

#[derive(Default)]
pub struct StoredSteps {
    /// In the order of the run, and then the reactions to `listen`.
    pub steps: Vec<StoredStep>,
    compiled: usize,
}

pub struct StoredStep {
    pub listed: ListedStep,
    pub has_started: bool,
    pub result: Option<StateResult>,
    /// Known only in a plan.
    pub hosts: Option<Vec<String>>,
    /// These three are as in [`Milestone::Checked`] and [`Milestone::Rolling`].
    pub checked: Vec<String>,
    pub rolled: Vec<String>,
    pub wraps: Option<Dict>,
}

impl StoredSteps {
    pub fn of(store: &Store, jid: &Jid) -> Result<Self> {
        let (mut all, mut number) = (Self::default(), 0);
        loop {
            let page = store.events_after(number, Some(jid))?;
            for event in page.events {
                number = event.number;
                all.take(event.record);
            }
            if !page.is_full {
                return Ok(all);
            }
        }
    }

    fn take(&mut self, record: Record) -> Option<()> {
        match record {
            Record::Orchestrated(Milestone::Compiled(listed)) => {
                self.compiled = listed.len();
                self.steps = listed.into_iter().map(StoredStep::new).collect();
            }
            Record::Orchestrated(Milestone::Targeted { step, hosts }) => {
                self.keyed(&step)?.hosts = Some(hosts);
            }
            Record::Orchestrated(Milestone::Checked { step, hosts }) => {
                self.keyed(&step)?.checked = hosts;
            }
            Record::Orchestrated(Milestone::Rolling { step, hosts, wraps }) => {
                let step = self.keyed(&step)?;
                (step.rolled, step.wraps) = (hosts, wraps);
            }
            Record::StateStarted { state, .. } => self.labelled(state)?.has_started = true,
            Record::StateFinished { state, report, .. } => {
                self.labelled(state)?.result = Some(StateResult::read(&report));
            }
            _ => {}
        }
        Some(())
    }

    fn labelled(&mut self, label: StateLabel) -> Option<&mut StoredStep> {
        let Some(listener) = label.number.checked_sub(self.compiled) else {
            return self.steps.get_mut(label.number);
        };
        let key = ListedStep::key_of_listener(&self.steps.get(listener)?.listed.key);
        if self.steps.iter().all(|it| it.listed.key != key) {
            let (key, planned) = (key.clone(), None);
            self.steps.push(StoredStep::new(ListedStep {
                key,
                label,
                planned,
            }));
        }
        self.keyed(&key)
    }

    fn keyed(&mut self, key: &str) -> Option<&mut StoredStep> {
        self.steps.iter_mut().find(|it| it.listed.key == key)
    }
}

impl StoredStep {
    fn new(listed: ListedStep) -> Self {
        Self {
            listed,
            has_started: false,
            result: None,
            hosts: None,
            checked: Vec::new(),
            rolled: Vec::new(),
            wraps: None,
        }
    }

    fn state(&self, is_running: bool) -> &'static str {
        match (&self.result, self.has_started, is_running) {
            (Some(result), ..) if result.was_held_back || result.skips_watch => "skipped",
            (Some(result), ..) => match result.result {
                Some(true) => "ok",
                Some(false) => "failed",
                None => "would-change",
            },
            (None, true, true) => "running",
            (None, true, false) => "unknown",
            (None, false, true) => "pending",
            (None, false, false) => "skipped",
        }
    }
}

/// What `jobs.steps` gives.
pub fn report(store: &Store, job: &JobSpec) -> Result<Dict> {
    // Asked first, or a step that ends meanwhile would seem to have lost its controller.
    let is_running = store.is_claimed(&job.jid);
    let (stored, children) = (StoredSteps::of(store, &job.jid)?, store.children(&job.jid)?);
    let entry = |step: &StoredStep| {
        let child = |child: &JobSpec| {
            let parent = child
                .provenance
                .parent
                .as_ref()
                .filter(|it| it.step == step.listed.key)?;
            Some(dict! {
                "jid" => child.jid.as_str(),
                "function" => &child.call.function,
                "target" => &child.target,
                "part" => parent.part.as_ref(),
            })
        };
        let (label, result) = (&step.listed.label, step.result.as_ref());
        dict! {
            "id" => &label.id,
            "name" => &label.name,
            "function" => &label.function,
            "sls" => &label.sls,
            "state" => step.state(is_running),
            "changed" => result.is_some_and(StateResult::changed),
            "comment" => result.map(|it| &it.comment),
            "seconds" => result.map(|it| it.milliseconds().round() / 1000.0),
            "children" => Value::from_iter(children.iter().filter_map(child)),
        }
    };
    Ok(
        dict! {"jid" => job.jid.as_str(), "steps" => Value::from_iter(stored.steps.iter().map(entry))},
    )
}
