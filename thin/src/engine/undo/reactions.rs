//! Fires again what watched the states that an undo has restored, from the journal alone.

use std::collections::HashSet;

use rsalt_engine::Step;
use rsalt_secrets::texts_of;
use rsalt_sls::compile::{Chunk, High};
use rsalt_tree::Address;
use tempfile::NamedTempFile;

use super::report::Tally;
use crate::define::Mode;
use crate::engine::task::Tasks;
use crate::engine::{bridged, secrecy, take_steps};
use crate::host::fs::path;
use crate::host::journal::{History, Reaction, StateId};
use crate::modules::init::undo::must_stay_down;
use crate::modules::init::{Activity, Handling, Service};
use crate::prelude::*;

/// Tells whether all have succeeded. `with_resources` are the states whose own work was undone.
pub fn fire(
    host: &Host,
    history: &History,
    mut changed: HashSet<StateId>,
    with_resources: &HashSet<StateId>,
    mode: Mode,
    tally: &mut Tally,
) -> bool {
    let mut scripts = Vec::new();
    let mut all = Vec::from_iter(history.reactions.values());
    all.sort_by_key(|it| it.order);
    let (mut chunks, mut is_answered) = (Vec::new(), true);
    for reaction in all {
        let is_triggered = reaction.triggers.iter().any(|it| changed.contains(it));
        if !is_triggered || !is_due(host, reaction, with_resources.contains(&reaction.state)) {
            continue;
        }
        if reaction.script.is_none() && needs_the_tree(reaction) {
            tally.leave(
                &reaction.state,
                "It was not fired again, since it needs a file of the state tree".to_owned(),
            );
            continue;
        }
        match compile(host, reaction, &mut scripts) {
            Ok(compiled) => chunks.extend(compiled),
            Err(error) => {
                is_answered = false;
                tally.fail(
                    &reaction.state,
                    format!("It could not be fired again: {error}"),
                );
            }
        }
        changed.insert(reaction.state.clone());
        tally.fired.insert(reaction.state.clone());
    }
    if chunks.is_empty() {
        return is_answered;
    }
    let steps = Vec::from_iter((0..chunks.len()).map(Step::Listen));
    let mut tasks = Tasks::new(&chunks, crate::states::find);
    if let Err(faults) = bridged::prepare(host, &mut tasks, &steps) {
        tally.fail(&StateId::new(), faults.join("\n"));
        return false;
    }
    secrecy::mask_arguments(host, &tasks);
    let host = host.clone().with_option("failhard", false);
    tally.reactions = take_steps(&host, &tasks, &steps, mode);
    is_answered && tally.reactions.counts().failed == 0
}

/// A service restarts if it runs. One that is down starts only if the job's own restart may have
/// brought it down. Anything else fires only if it did in the job.
fn is_due(host: &Host, reaction: &Reaction, was_undone: bool) -> bool {
    if (&*reaction.module, &*reaction.function) != ("service", "running") {
        return reaction.has_fired && !was_undone;
    }
    let name = reaction.arguments.get_str("name").unwrap_or_default();
    let handling = Handling {
        sig: reaction.arguments.get_str("sig"),
        ..Handling::default()
    };
    match Service::new(host, &name, &handling).and_then(|it| it.status()) {
        Ok(status) if status.activity == Activity::Running => true,
        Ok(status) => status.exists && reaction.has_fired && !must_stay_down(host, &name),
        Err(_) => reaction.has_fired,
    }
}

fn needs_the_tree(reaction: &Reaction) -> bool {
    let texts = texts_of(&reaction.arguments.clone().into());
    texts
        .iter()
        .filter_map(Value::as_str)
        .any(|it| Address::parse(it).is_some())
}

/// `scripts` holds the files that the chunks run.
fn compile(
    host: &Host,
    reaction: &Reaction,
    scripts: &mut Vec<NamedTempFile>,
) -> Result<Vec<Chunk>> {
    let arguments = reaction.arguments.shallow_copy();
    if let Some(text) = &reaction.script {
        let file = host.private_file(text.as_bytes(), None)?;
        arguments.insert("source", path::show(file.path()));
        scripts.push(file);
    }
    let body: List = arguments
        .iter()
        .map(|(key, value)| dict! {key => value})
        .collect();
    body.push(reaction.function.as_str());
    let data = dict! {reaction.id.as_str() => dict! {reaction.module.as_str() => body}};
    let context = host.dispatch().template_context(host, Dict::new());
    let lowered =
        High::from_value(&context, &data.into()).and_then(|it| it.lower(&context, &|_| true));
    let mut chunks = lowered.map_err(|errors| Error::new(errors.messages().join("\n")))?;
    for chunk in &mut chunks {
        chunk.sls.clone_from(&reaction.sls);
        chunk.env.clone_from(&reaction.env);
    }
    Ok(chunks)
}
