//! Brings a run's `salt://` files to the host in one round trip, before anything changes. A run
//! that then loses its connection can still finish.

use std::collections::BTreeSet;

use rsalt_engine::Step;
use rsalt_tree::{Address, Lookup};
use rsalt_value::Value;

use super::task::{Task, Tasks};
use crate::define::{Given, Mode, guarded};
use crate::host::Host;
use crate::host::link::{Destination, SourceUses};

/// How deep a source can sit in an argument: `sources` is a list of dictionaries.
pub const DEPTH: usize = 2;

pub fn prefetch(host: &Host, tasks: &Tasks, steps: &[Step], mode: Mode) -> Result<(), String> {
    let (mut sources, mut named) = (BTreeSet::new(), Vec::new());
    for step in steps {
        let task = &tasks[step.state()];
        let mut urls = Vec::new();
        for value in task.chunk.arguments().values() {
            collect(&value, DEPTH, &mut urls);
        }
        if urls.is_empty() {
            continue;
        }
        let host = task.scope(host);
        for url in urls.iter().filter(|url| is_wanted(&host, tasks, task, url)) {
            sources.extend(sources_of(&host, url));
            named.push((task, url.clone()));
        }
    }
    if sources.is_empty() {
        return Ok(());
    }
    if host.is_under_review() {
        host.job().review.sources.lock().extend(sources.clone());
    }
    // A source that does not exist, or is refused, fails only its own state.
    let uses = || uses(host, tasks, &named, mode);
    let fetched = host.link().prefetch_for(&Vec::from_iter(sources), &uses);
    fetched.map_err(|error| format!("No state ran, since a file could not be fetched: {error}"))
}

fn sources_of(host: &Host, url: &str) -> impl Iterator<Item = (String, String)> {
    // The name of a script may go on with its arguments.
    let first_word = url.split(' ').next().unwrap_or(url);
    let files = [url, first_word].map(|url| Lookup::of_address(url, host.saltenv()));
    (files.into_iter().flatten()).map(|file| (file.env, file.path))
}

fn uses(host: &Host, tasks: &Tasks, named: &[(&Task, String)], mode: Mode) -> SourceUses {
    let mut uses = SourceUses {
        is_dry: mode == Mode::Dry,
        ..SourceUses::default()
    };
    for (task, url) in named {
        let host = task.scope(host);
        let Some(destinations) = destinations(&host, tasks, task, url) else {
            uses.read.extend(sources_of(&host, url));
            continue;
        };
        for (source, place) in destinations {
            uses.destinations.entry(source).or_default().push(place);
        }
    }
    uses
}

fn destinations(host: &Host, tasks: &Tasks, task: &Task, url: &str) -> Option<Vec<Destination>> {
    let function = task.function?;
    let ask = || {
        let args = task.arguments(function.signature);
        let mut given = Given::bind(function.name, function.signature, args)?;
        Ok((function.bind)(&mut given)?.will_copy(url, &tasks.view(host, task, &[])))
    };
    guarded(ask).ok()?
}

pub fn collect(value: &Value, depth: usize, urls: &mut Vec<String>) {
    let inner = match value {
        Value::Dict(dict) if depth > 0 => dict.values(),
        Value::List(list) if depth > 0 => list.to_vec(),
        _ => {
            urls.extend(
                value
                    .as_str()
                    .filter(|text| Address::parse(text).is_some())
                    .map(str::to_owned),
            );
            return;
        }
    };
    for value in &inner {
        collect(value, depth - 1, urls);
    }
}

fn is_wanted(host: &Host, tasks: &Tasks, task: &Task, url: &str) -> bool {
    let Some(function) = task.function else {
        return false;
    };
    if !(function.may_spare_sources)(&task.chunk.low) {
        return true;
    }
    let ask = || {
        let args = task.arguments(function.signature);
        let mut given = Given::bind(function.name, function.signature, args)?;
        Ok((function.bind)(&mut given)?.will_read(url, &tasks.view(host, task, &[])))
    };
    guarded(ask).unwrap_or(true)
}
