//! Seals all that decides what a run will do: its states, their sources and contents, and what a
//! dry run predicts.

use std::collections::{BTreeMap, HashMap};

use rsalt_result::{RunResult, StateOutcome, StateResult, Unpredictable};
use rsalt_secrets::MASK;
use rsalt_sls::compile::Chunk;
use rsalt_tree::{FileEntry, imports, modules};
use rsalt_wire::{PartKind, PlanPart};

use super::seal::Sealer;
use crate::host::review::state_identity;
use crate::prelude::*;

/// No larger file is searched for imports.
const MAX_TEMPLATE_SIZE: u64 = 256 << 10;

pub fn of(
    host: &Host,
    sealer: &Sealer,
    chunks: &[Chunk],
    run: &RunResult,
) -> Result<Vec<PlanPart>> {
    let mut parts = states(sealer, chunks);
    for (address, entry) in sources(host)? {
        let digest = format!("{:?}", entry.content.key());
        parts.push(sealer.part(PartKind::Source, address.clone(), &address, &digest));
    }
    let pillar = sealer.seal(&Value::from(host.pillar()?).repr());
    for chunk in chunks {
        let content = content(host, chunk, run.states.get(&chunk.key()), &pillar)?;
        if !content.is_empty() {
            let id = state_identity(&chunk.low);
            parts.push(sealer.part(PartKind::Content, label(chunk), &id, &content));
        }
    }
    let noted = host.job().review.replaced.lock().clone();
    let replaced = chunks
        .iter()
        .map(|it| (it.key(), noted.get(&state_identity(&it.low))));
    let replaced = HashMap::<_, _>::from_iter(replaced);
    for (key, state) in run.states.iter().filter(|(_, state)| is_pending(state)) {
        let name = format!("{}.{} {}", key.module, key.function, key.id);
        let said = list![state.result, &state.comment, &state.changes];
        let said = format!("{} {:?}", Value::from(said).repr(), replaced.get(key));
        parts.push(sealer.part(PartKind::Prediction, name, &key.to_string(), &said));
    }
    Ok(parts)
}

pub fn states(sealer: &Sealer, chunks: &[Chunk]) -> Vec<PlanPart> {
    let part = |chunk: &Chunk| {
        // One new state renumbers all that follow it. The order of the parts says the same.
        let low = chunk.low.shallow_copy();
        low.remove("order");
        let (id, low) = (state_identity(&low), Value::from(low).repr());
        sealer.part(PartKind::State, label(chunk), &id, &low)
    };
    chunks.iter().map(part).collect()
}

impl Sealer {
    fn part(&self, kind: PartKind, name: String, id: &str, value: &str) -> PlanPart {
        // With the id in it, two parts that hold the same secret do not show it.
        let id = self.seal(&format!("{kind:?} {id}"));
        let seal = self.seal(&format!("{id} {value}"));
        PlanPart {
            kind,
            name,
            id,
            seal,
        }
    }
}

fn is_pending(state: &StateResult) -> bool {
    matches!(
        state.outcome(),
        StateOutcome::Changed | StateOutcome::Failed
    )
}

fn label(chunk: &Chunk) -> String {
    let is_hidden = chunk.low.get("no_log").is_some_and(|it| it.is_truthy());
    match is_hidden && chunk.id.contains(char::is_whitespace) {
        true => format!("{} {MASK}", chunk.function()),
        false => format!("{} {}", chunk.function(), chunk.id),
    }
}

/// What a state takes in beside its arguments and the tree's files.
fn content(
    host: &Host,
    chunk: &Chunk,
    result: Option<&StateResult>,
    pillar: &str,
) -> Result<String> {
    let id = state_identity(&chunk.low);
    let noted = host.job().review.contents.lock().get(&id).cloned();
    let mut content = String::from_iter(noted.iter().flatten().map(ToString::to_string));
    content += &named_data(host, chunk)?;
    // Nobody saw which keys these read, so any change of the pillar may be one to them.
    let is_template = chunk.low.get("template").is_some_and(|it| it.is_truthy());
    let is_bridged =
        result.is_some_and(|it| it.marks.unpredictable == Some(Unpredictable::Bridged));
    if result.is_none_or(is_pending) && (is_bridged || (is_template && noted.is_none())) {
        content += pillar;
    }
    Ok(content)
}

/// The values of the pillar and the grains that arguments such as `contents_pillar` name.
pub fn named_data(host: &Host, chunk: &Chunk) -> Result<String> {
    let mut content = String::new();
    for (name, keys) in chunk.arguments().iter().filter(|(_, it)| it.is_truthy()) {
        let function = match name.as_str().and_then(|name| name.rsplit_once('_')) {
            Some((_, "pillar")) => "pillar.get",
            Some((_, "grains")) => "grains.get",
            _ => continue,
        };
        let keys = keys.to_vec().unwrap_or_else(|| vec![keys.clone()]);
        for key in keys.into_iter().filter(|key| key.as_str().is_some()) {
            let mut args = Args::new().arg(key);
            let delimiter = chunk.low.get("contents_delimiter");
            (args.named).extend(delimiter.map(|it| ("delimiter".to_owned(), it)));
            content += &host.call(function, args)?.repr();
        }
    }
    Ok(content)
}

/// The files that states name, with all that they seem to import, and the site's modules.
fn sources(host: &Host) -> Result<BTreeMap<String, FileEntry>> {
    let manifest = host.link().manifest()?;
    let named = host.job().review.sources.lock().clone();
    let mut due = Vec::new();
    for (name, path) in &named {
        if let Some(env) = manifest.environment(name) {
            let below = env.files_under(path).map(|(path, _)| path);
            due.extend([path].into_iter().chain(below).map(|it| (name, it.clone())));
        }
    }
    let mut sources = BTreeMap::new();
    while let Some((env, path)) = due.pop() {
        let Some(entry) = manifest.entry(env, &path) else {
            continue;
        };
        let is_new = sources.insert(address(env, &path), entry.clone()).is_none();
        if is_new && entry.size <= MAX_TEMPLATE_SIZE && entry.content.key().is_some() {
            let text = host.link().fetch(env, &path)?.map(std::fs::read);
            let text = text.transpose()?.unwrap_or_default();
            let imported = imports::guess(&path, &String::from_utf8_lossy(&text));
            due.extend(imported.into_iter().map(|path| (env, path)));
        }
    }
    for env in &manifest.environments {
        for (path, entry) in &env.files {
            if modules::name_in_tree(path).is_some() {
                sources.insert(address(&env.name, path), entry.clone());
            }
        }
    }
    Ok(sources)
}

fn address(env: &str, path: &str) -> String {
    match env {
        "base" => format!("salt://{path}"),
        _ => format!("salt://{path}?saltenv={env}"),
    }
}
