//! Tells drift from a pending change. The host remembers a digest of what each state asked for when
//! it was last satisfied: a state that asks the same and is not satisfied now shows that the host moved.

use std::collections::{BTreeMap, HashSet};
use std::path::PathBuf;

use rsalt_result::{RunResult, StateOutcome, StateResult, Unpredictable};
use rsalt_sls::compile::{Chunk, RequisiteKind};
use rsalt_tree::{Digest, Lookup};
use rsalt_wire::{Divergence, Reason};
use serde::{Deserialize, Serialize};

use super::{plan, prefetch};
use crate::define::Mode;
use crate::host::fs::Perms;
use crate::host::review::state_identity;
use crate::host::scratch;
use crate::prelude::*;

/// So many real runs in a row, with nothing new to do, are a habit.
const HABIT: u8 = 3;
/// Past this, the states that a run lacks are forgotten.
const MOST_REMEMBERED: usize = 20_000;
const ALWAYS_ACT: [&str; 3] = ["cmd.run", "cmd.script", "module.run"];
const CONDITIONS: [&str; 4] = ["creates", "onlyif", "stateful", "unless"];

/// The names are part of the stored format.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
struct Satisfied {
    /// Of the arguments, and of the files and pillar keys that they name.
    asked: u64,
    /// Of the state's templates, if it rendered any.
    rendered: Option<u64>,
    /// How many real runs in a row changed it, and the digest of the last one's tree and pillar.
    repeats: Option<(u8, u64)>,
}

type Memory = BTreeMap<u64, Satisfied>;

/// Leaves the reasons with the job, for its reply, and remembers the states that are satisfied.
pub fn explain(host: &Host, chunks: &[Chunk], run: &RunResult, mode: Mode) {
    if chunks.iter().all(|chunk| chunk.sls.is_empty()) {
        return;
    }
    let file = memory_file(host);
    // One that is missing or damaged knows no state.
    let text = std::fs::read(&file).unwrap_or_default();
    let known: Memory = serde_json::from_slice(&text).unwrap_or_default();
    let (mut memory, mut seen, mut reasons) = (known.clone(), HashSet::new(), Vec::new());
    let hidden = std::mem::take(&mut *host.job().hidden_keys.lock());
    let keys = chunks.iter().map(Chunk::key);
    let results = Vec::from_iter(keys.map(|key| run.states.get(hidden.get(&key).unwrap_or(&key))));
    let inputs = std::cell::LazyCell::new(|| tree_and_pillar(host));
    for (chunk, result) in chunks.iter().zip(&results) {
        let Some(result) = result.filter(|it| !it.failed()) else {
            continue;
        };
        let identity = state_identity(&chunk.low);
        let (key, mut now) = (short(&identity), wanted(host, chunk, &identity));
        seen.insert(key);
        if result.outcome() != StateOutcome::Changed {
            memory.insert(key, now);
            continue;
        }
        let before = known.get(&key).filter(|it| it.asked == now.asked);
        let renders = before.and_then(|it| it.rendered).zip(now.rendered);
        let reason = match before.is_some() && renders.is_none_or(|(old, new)| old == new) {
            false if mode == Mode::Dry => Reason::TreeMoved,
            _ if is_reaction(chunk, result, &results) => Reason::Reaction,
            _ if is_unconditional(chunk) => Reason::Unconditional,
            true => Reason::HostMoved,
            false => Reason::TreeMoved,
        };
        // Three releases in a row are no habit, but a time in a file's content is one.
        let is_plainly_the_same = before.is_some() && now.rendered.is_none();
        let repeats = known.get(&key).and_then(|it| it.repeats);
        let repeats = repeats.filter(|it| is_plainly_the_same || it.1 == *inputs);
        let mut repeats = repeats.map_or(0, |it| it.0);
        if mode == Mode::Real {
            repeats = match reason {
                Reason::Reaction | Reason::Unconditional => 0,
                Reason::HostMoved | Reason::TreeMoved => repeats.min(HABIT - 1) + 1,
            };
            now.repeats = (repeats > 0).then(|| (repeats, *inputs));
            memory.insert(key, now);
        }
        reasons.push(Divergence {
            run_number: result.run_number,
            reason,
            changes_on_every_run: repeats == HABIT || reason == Reason::Unconditional,
        });
    }
    let listeners = (run.states.iter()).filter(|(key, _)| key.id.starts_with("listener_"));
    reasons.extend(listeners.map(|(_, state)| Divergence {
        run_number: state.run_number,
        reason: Reason::Reaction,
        changes_on_every_run: false,
    }));
    *host.job().divergences.lock() = reasons;
    if memory.len() > MOST_REMEMBERED {
        memory.retain(|key, _| seen.contains(key));
    }
    if memory != known
        && let Ok(text) = serde_json::to_vec(&memory)
    {
        // On a full disk, later drift is taken for a pending change. That must not fail the run.
        let _ = scratch::write(&file, &text, Perms::KEEP);
    }
}

fn memory_file(host: &Host) -> PathBuf {
    let call = host.link().call();
    let id = Digest::of(call.id.as_bytes()).to_string();
    call.state_dir.join(format!("satisfied-1@{id:.12}.json"))
}

fn wanted(host: &Host, chunk: &Chunk, identity: &str) -> Satisfied {
    let (arguments, mut addresses) = (chunk.arguments(), Vec::new());
    for value in arguments.values() {
        prefetch::collect(&value, prefetch::DEPTH, &mut addresses);
    }
    let mut asked = Value::from(arguments).repr();
    asked += &plan::named_data(host, chunk).unwrap_or_default();
    let manifest = (!addresses.is_empty()).then(|| host.link().manifest().ok());
    for Lookup { env, path, .. } in
        (addresses.iter()).filter_map(|it| Lookup::of_address(it, &chunk.env))
    {
        let manifest = manifest.as_ref().and_then(Option::as_ref);
        if let Some(env) = manifest.and_then(|it| it.environment(&env)) {
            let file = env.files.get_key_value(&path).into_iter();
            for (path, entry) in file.chain(env.files_under(&path)) {
                asked += &format!("{path} {:?}\n", entry.content.key());
            }
        }
    }
    let renderings = host.job().renderings.lock();
    Satisfied {
        asked: short(&asked),
        rendered: (renderings.get(identity)).map(|digests| short(&format!("{digests:?}"))),
        repeats: None,
    }
}

fn tree_and_pillar(host: &Host) -> u64 {
    let mut all = host.pillar().map(Value::from).unwrap_or_default().repr();
    let manifest = host.link().manifest().ok();
    for env in manifest.iter().flat_map(|it| &it.environments) {
        all.extend(
            env.files
                .values()
                .filter_map(|it| Some(it.content.key()?.to_string())),
        );
    }
    short(&all)
}

fn is_reaction(chunk: &Chunk, result: &StateResult, all: &[Option<&StateResult>]) -> bool {
    use RequisiteKind::{Onchanges, OnchangesAny, Prereq, Watch, WatchAny};
    let has_changed = |at: usize| {
        let target = all.get(at).copied().flatten();
        target.is_some_and(|it| it.outcome() == StateOutcome::Changed)
    };
    result.marks.unpredictable == Some(Unpredictable::DependsOnEarlier)
        || chunk.requisites.iter().any(|it| {
            matches!(
                it.kind,
                Onchanges | OnchangesAny | Prereq | Watch | WatchAny
            ) && has_changed(it.target)
        })
}

fn is_unconditional(chunk: &Chunk) -> bool {
    use RequisiteKind::{Onfail, OnfailAll, OnfailAny};
    ALWAYS_ACT.contains(&chunk.function().as_str())
        && !CONDITIONS.iter().any(|it| chunk.low.contains_key(it))
        && !(chunk.requisites.iter()).any(|it| matches!(it.kind, Onfail | OnfailAll | OnfailAny))
}

fn short(text: &str) -> u64 {
    let digest = ring::digest::digest(&ring::digest::SHA256, text.as_bytes());
    (digest.as_ref().first_chunk()).map_or(0, |start| u64::from_le_bytes(*start))
}
