//! Tells the journal of a run's states: whose each change is, and which states react to which.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use rsalt_engine::{Attempt, Step};
use rsalt_secrets::MASK;
use rsalt_sls::compile::{Chunk, Requisite, RequisiteKind};
use rsalt_tree::{Digest, Lookup};

use crate::define::{Mode, Pass};
use crate::engine::secrecy;
use crate::engine::task::{Task, Tasks};
use crate::host::journal::{Author, Label, Reaction, StateId};
use crate::prelude::*;

/// Their `onchanges` means what `watch` means for others: do it now that something has changed.
const COMMANDS: [&str; 2] = ["cmd", "module"];
/// They may report changes and have made none that outlast the job.
const MAY_ONLY_REPORT: [&str; 4] = ["environ", "file", "module", "test"];
const LARGEST_SCRIPT: u64 = 1 << 20;

fn id_of(chunk: &Chunk) -> StateId {
    hex::encode(&Digest::of(chunk.key().to_string().as_bytes()).0[..12])
}

/// Whether the state is to keep what it replaces.
fn keeps(task: &Task) -> Result<bool> {
    let takes_command = task.function.is_some_and(|it| it.signature.takes("undo"));
    match task.chunk.low.get("undo").filter(|it| !it.is_none()) {
        None => Ok(true),
        Some(Value::Str(_)) if takes_command => Ok(true),
        Some(value) => bool::from_value(value).map_err(|_| {
            Error::invalid(format!(
                "`undo` takes True or False in {}. Only a cmd state takes a command",
                task.chunk.function()
            ))
        }),
    }
}

/// `None` in a dry run. It also notes a state that is about to react.
pub fn begin(host: &Host, tasks: &Tasks, attempt: &Attempt) -> Result<Option<Arc<Author>>> {
    let index = attempt.step.state();
    let (task, keeps) = (&tasks[index], keeps(&tasks[index])? && host.may_keep());
    if attempt.mode == Mode::Dry {
        return Ok(None);
    }
    let chunk = task.chunk;
    let awaits_changes = COMMANDS.contains(&chunk.state.as_str())
        && chunk.requisites.iter().any(|it| is_onchanges(it.kind));
    let is_reaction = attempt.pass == Pass::Watch || awaits_changes;
    // A command that watches has no pass of its own for that, since it runs anyway.
    let is_watching_command =
        COMMANDS.contains(&chunk.state.as_str()) && !attempt.triggers.is_empty();
    if (is_reaction || is_watching_command) && !attempt.is_retry {
        let is_last = matches!(attempt.step, Step::Listen(_));
        note_reaction(host, tasks, index, is_last, true);
    }
    let hidden = |text: String, is_hidden: bool| if is_hidden { MASK.to_owned() } else { text };
    let no_log = task.flag("no_log");
    Ok(Some(Arc::new(Author {
        state: id_of(chunk),
        label: Label {
            module: chunk.state.clone(),
            function: chunk.fun.clone(),
            id: hidden(
                chunk.id.clone(),
                no_log && secrecy::has_command_for_id(task),
            ),
            name: hidden(chunk.name.to_string(), no_log),
            sls: chunk.sls.clone(),
        },
        keeps,
        is_reaction,
        has_acted: task.part.lock().has_share().into(),
    })))
}

/// Notes a state that has changed the host by some way other than the changer.
pub fn end(host: &Host, task: &Task, author: &Author, report: &Report) {
    let reason = if report.changes.is_empty() {
        return;
    } else if task.need.is_some() {
        "It ran in Python, which keeps no journal"
    } else if author.has_acted.load(Ordering::Relaxed)
        || MAY_ONLY_REPORT.contains(&task.chunk.state.as_str())
    {
        return;
    } else {
        "No journal is kept of what this kind of state changes"
    };
    host.clone().journaled().note_not_undoable(reason);
}

/// A service is noted before its turn: it may read a new file at any time, as after a reboot.
pub fn expect_services(host: &Host, tasks: &Tasks) {
    expect_services_with(host, tasks, |_| true);
}

/// Notes again those that react to these states, whose changes another state is about to make.
pub fn expect_services_of(host: &Host, tasks: &Tasks, states: &[usize]) {
    expect_services_with(host, tasks, |it| states.contains(&it.target));
}

fn expect_services_with(host: &Host, tasks: &Tasks, test: impl Fn(&Requisite) -> bool) {
    for (index, task) in tasks.iter().enumerate() {
        if task.chunk.function() == "service.running" && task.chunk.requisites.iter().any(&test) {
            note_reaction(host, tasks, index, true, false);
        }
    }
}

fn is_onchanges(kind: RequisiteKind) -> bool {
    matches!(kind, RequisiteKind::Onchanges | RequisiteKind::OnchangesAny)
}

fn note_reaction(host: &Host, tasks: &Tasks, index: usize, is_last: bool, has_fired: bool) {
    use RequisiteKind::{Listen, Watch, WatchAny};
    let chunk = tasks[index].chunk;
    let is_command = COMMANDS.contains(&chunk.state.as_str());
    let requisites = chunk.requisites.iter();
    let reactive = requisites.filter(|it| {
        matches!(it.kind, Watch | WatchAny | Listen) || (is_command && is_onchanges(it.kind))
    });
    let authors = reactive.flat_map(|it| [Some(it.target), tasks[it.target].part.lock().leader]);
    let triggers = Vec::from_iter(authors.flatten().map(|it| id_of(tasks[it].chunk)));
    // A state with a word of its own on undoing is undone by that, or not at all.
    let has_own_way = chunk
        .low
        .get("undo")
        .is_some_and(|it| !it.is_none() && it.as_bool() != Some(true));
    if triggers.is_empty() || has_own_way {
        return;
    }
    let reaction = Reaction {
        state: id_of(chunk),
        triggers,
        order: index + if is_last { tasks.len() } else { 0 },
        has_fired,
        module: chunk.state.clone(),
        function: chunk.fun.clone(),
        id: chunk.id.clone(),
        sls: chunk.sls.clone(),
        env: chunk.env.clone(),
        arguments: chunk.arguments(),
        script: script_of(host, chunk),
    };
    host.job().journal.expect(host, reaction);
}

/// A template is left out, since it may need the pillar and other files of the tree.
fn script_of(host: &Host, chunk: &Chunk) -> Option<String> {
    let is_script = chunk.state == "cmd" && chunk.fun.ends_with("script");
    if !is_script || chunk.low.get("template").is_some_and(|it| it.is_truthy()) {
        return None;
    }
    let name = chunk.name.to_string();
    let source =
        (chunk.low.get_str("source")).or_else(|| name.split(' ').next().map(str::to_owned))?;
    let file = Lookup::of_address(&source, host.saltenv())?;
    let copy = host.link().fetch(&file.env, &file.path).ok()??;
    copy.metadata()
        .ok()
        .filter(|it| it.len() <= LARGEST_SCRIPT)?;
    std::fs::read_to_string(copy).ok()
}
