//! Fills a step's slots, just before it runs. Two functions give what earlier steps found:
//! `orchestrate.hosts(STEP, WHICH)` and `orchestrate.result(STEP, HOST)`.

use rsalt_diagnostic::closest_name;
use rsalt_engine::Step;
use rsalt_result::RunResult;
use rsalt_secrets::{MASK, answers_with_secrets, texts_of};
use rsalt_sls::Chunk;
use rsalt_sls::slots::{PREFIX, Slot, is_slot};
use rsalt_value::{Dict, Value};
use rsalt_wire::SecretValues;

use super::call::{Call, Ended, HostEnd, View, Views};
use super::executor::Steps;
use super::host_arguments::{AFTER, BEFORE};

const HOSTS: &str = "orchestrate.hosts";
const RESULT: &str = "orchestrate.result";
type Picks = fn(&HostEnd) -> bool;
const WHICH: [(&str, Picks); 4] = [
    ("ok", HostEnd::is_ok),
    ("failed", |end| !end.is_ok() && !end.is_untouched()),
    ("changed", |end| end.is_ok() && end.has_changed()),
    ("all", |_| true),
];

pub(super) enum Unfilled {
    /// In a dry run.
    NotYetKnown(String),
    Failed(String),
}

impl From<String> for Unfilled {
    fn from(why: String) -> Self {
        Self::Failed(why)
    }
}

/// What can be known to be wrong with the slots in a value before any step has run.
pub(super) fn check(value: &Value, chunks: &[Chunk]) -> Result<(), String> {
    for text in texts_of(value).iter().filter(|it| is_slot(it)) {
        let malformed = || format!("write a slot as {PREFIX}salt:module.function(argument)");
        let slot = Slot::of(text).ok_or_else(malformed)?;
        if slot.function.starts_with("orchestrate.") {
            step_named(&slot, chunks)?;
        }
        match slot.function {
            HOSTS => drop(which(&slot)?),
            RESULT => {}
            other if other.starts_with("orchestrate.") => {
                return Err(format!("there is no {other}, only {HOSTS} and {RESULT}"));
            }
            _ => {}
        }
    }
    Ok(())
}

fn step_named(slot: &Slot, chunks: &[Chunk]) -> Result<usize, String> {
    let id = Value::from(slot.args.get(0, "step")).to_string();
    let mut found = (0..chunks.len()).filter(|index| chunks[*index].id == id);
    match (found.next(), found.next()) {
        (Some(index), None) => Ok(index),
        (Some(_), Some(_)) => Err(format!("a slot names `{id}`, which is more than one step")),
        (None, _) => {
            let meant = closest_name(&id, chunks.iter().map(|it| &it.id));
            let hint = meant.map(|it| format!(". Did you mean `{it}`?"));
            Err(format!(
                "a slot names `{id}`, which is no step{}",
                hint.unwrap_or_default()
            ))
        }
    }
}

fn which(slot: &Slot) -> Result<fn(&HostEnd) -> bool, String> {
    let name = slot
        .args
        .get(1, "which")
        .map_or("ok".to_owned(), Value::to_string);
    let found = WHICH.iter().find(|it| it.0 == name).map(|it| it.1);
    found.ok_or(format!(
        "{HOSTS} takes ok, failed, changed or all, not `{name}`"
    ))
}

impl Steps<'_> {
    /// The states around a rolling step's hosts are filled in their turn.
    pub fn fill_slots(&self, call: &Call) -> Result<Dict, Unfilled> {
        let filled = call.args.iter().map(|(name, value)| match name.as_str() {
            Some(BEFORE | AFTER) => Ok((name, value)),
            _ => Ok((name, self.fill(call, &value)?)),
        });
        filled.collect()
    }

    fn fill(&self, call: &Call, value: &Value) -> Result<Value, Unfilled> {
        let slot = match value {
            Value::List(items) => return items.iter().map(|it| self.fill(call, &it)).collect(),
            Value::Dict(all) => {
                let filled = all.iter().map(|(key, it)| Ok((key, self.fill(call, &it)?)));
                return filled.collect::<Result<Dict, _>>().map(Value::from);
            }
            _ => Slot::of(value),
        };
        match (slot, self.own) {
            (Some(slot), _) if [HOSTS, RESULT].contains(&slot.function) => {
                self.of_earlier_step(call, &slot)
            }
            (Some(slot), Some(own)) if call.function.starts_with("salt.") => {
                let memory = &self.conductor.memory;
                let (result, secrets) = memory.once(&memory.next(call, "slot"), || {
                    let result = own.call(slot.function, slot.args.clone());
                    let why = |error| format!("The slot {} failed: {error}", slot.function);
                    (result.map_err(why), own.take_secrets())
                });
                self.conductor.add_secrets(secrets.into());
                Ok(slot.value(result?))
            }
            _ => Ok(value.clone()),
        }
    }

    fn of_earlier_step(&self, call: &Call, slot: &Slot) -> Result<Value, Unfilled> {
        let index = step_named(slot, self.chunks)?;
        let (id, is_state) = (
            &self.chunks[index].id,
            self.chunks[index].function() == "salt.state",
        );
        let ended = self.trail.lock().ended.get(&Step::Run(index)).cloned();
        let is_foreseen = slot.function == HOSTS
            && is_state
            && ended.as_ref().is_some_and(|it| !it.hosts.is_empty());
        if call.is_dry && !is_foreseen {
            return Err(Unfilled::NotYetKnown(format!(
                "What it would do depends on the step '{id}'"
            )));
        }
        let not_run = || {
            format!(
                "A slot needs the step '{id}', which has not run. Name it in `require` or `onfail`"
            )
        };
        let ended = ended.ok_or_else(not_run)?;
        if slot.function == HOSTS {
            let is_meant = which(slot)?;
            let meant = ended.hosts.iter().filter(|(_, end)| is_meant(end));
            return Ok(meant.map(|(id, _)| Value::from(id)).collect());
        }
        let host = slot.args.get(1, "host").map(Value::to_string);
        if let Some(host) = host.as_ref().filter(|it| !ended.hosts.contains_key(*it)) {
            return Err(
                format!("A slot needs a result of {host}, and the step '{id}' has none").into(),
            );
        }
        let value =
            Views::of(|view| slot.value(result_of(&ended, host.as_deref(), is_state, view)));
        // Whoever asked for a secret by name has seen it, but not what the next step makes of it.
        let was_unmasked = self.conductor.controller.config.settings.show_secrets
            || answers_with_secrets(&self.chunks[index].name.to_string());
        let shown = if was_unmasked {
            &value.stored
        } else {
            &value.shown
        }
        .clone();
        Ok(self.checked(Views { shown, ..value }, id)?)
    }

    /// What a secret stood in stays a secret in the next step.
    fn checked(
        &self,
        Views {
            real,
            shown,
            stored,
        }: Views,
        id: &str,
    ) -> Result<Value, String> {
        let texts = texts_of(&real);
        if real.is_none() {
            return Err(format!(
                "A slot asks for something that the result of '{id}' does not have"
            ));
        }
        if real.repr().contains(MASK) {
            return Err(format!(
                "A slot needs a result of '{id}' that holds a secret, and only its masked copy is left. Run the orchestration anew"
            ));
        }
        // The next step would call it.
        if texts.iter().any(is_slot) {
            return Err(format!(
                "The result of '{id}' is itself a slot, so it is not passed on"
            ));
        }
        let lost_in = |masked: &Value| {
            let kept = texts_of(masked);
            Vec::from_iter(texts.iter().filter(|it| !kept.contains(it)).cloned())
        };
        self.conductor.add_secrets(SecretValues {
            everywhere: lost_in(&shown),
            when_stored: lost_in(&stored),
        });
        Ok(real)
    }
}

/// One host's answer, or the answers by host. A state run has its states by ID, and a step with no
/// hosts has its changes.
fn result_of(ended: &Ended, host: Option<&str>, is_state: bool, view: View) -> Value {
    let answer = |end: &HostEnd| match view(&end.value) {
        _ if !end.is_ok() && !matches!(end.outcome, crate::model::Outcome::Failed) => Value::None,
        run if is_state => {
            let states = RunResult::read(&run).states.into_iter();
            Dict::from_iter(states.map(|(key, state)| (key.id, state.to_dict()))).into()
        }
        other => other,
    };
    match host {
        Some(host) => ended.hosts.get(host).map(answer).into(),
        None if ended.hosts.is_empty() => view(&ended.changes),
        None => Dict::from_iter(ended.hosts.iter().map(|(id, end)| (id, answer(end)))).into(),
    }
}
