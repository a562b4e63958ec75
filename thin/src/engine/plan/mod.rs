//! Makes this host's share of a plan from a dry run, and holds a real run to it.

mod arguments;
mod fingerprint;
mod moved;
mod packages;
mod seal;

use std::collections::HashMap;
use std::path::PathBuf;

use rsalt_result::RunResult;
use rsalt_sls::compile::Chunk;
use rsalt_tree::Digest;
use rsalt_wire::{HostPlan, NewFile, StateMarks};

pub use self::fingerprint::named_data;
use self::moved::Strictness;
use self::seal::Sealer;
use crate::define::Mode;
use crate::host::fs::Perms;
use crate::host::review::state_identity;
use crate::host::scratch;
use crate::prelude::*;

/// How many things that moved are named.
const MOST_NAMED: usize = 20;
const UNTOUCHED: &str = "Nothing was changed here, since this differs from the plan:";

/// Leaves the plan with the job, for its reply.
pub fn make(host: &Host, chunks: &[Chunk], run: &RunResult) -> Result<()> {
    let nonce = hex::encode(rand::random::<[u8; 16]>());
    let sealer = Sealer::for_new_plan(host, &nonce)?;
    let review = &host.job().review;
    let (packages, doubt) = packages::reviewed(run);
    let by_key = HashMap::<_, _>::from_iter(chunks.iter().map(|it| (it.key(), it)));
    let marks = run.states.iter().map(|(key, state)| StateMarks {
        arguments: (by_key.get(key)).map_or_else(Vec::new, |it| arguments::untold(it, state)),
        run_number: state.run_number,
        no_undo: state.marks.no_undo.map(|it| it.as_str().to_owned()),
        unpredictable: state.marks.unpredictable.map(|it| it.as_str().to_owned()),
    });
    let marks = marks.filter(|it| {
        it.no_undo.is_some() || it.unpredictable.is_some() || !it.arguments.is_empty()
    });
    let parts = fingerprint::of(host, &sealer, chunks, run)?;
    let warnings = Vec::from_iter(review.warnings.lock().iter().cloned().chain(doubt));
    *review.made.lock() = Some(HostPlan {
        nonce,
        key_seal: sealer.key_seal(),
        parts,
        packages,
        marks: marks.collect(),
        new_files: new_files(host, chunks, run),
        warnings,
        follows_steps: false,
    });
    Ok(())
}

fn new_files(host: &Host, chunks: &[Chunk], run: &RunResult) -> Vec<NewFile> {
    let numbers = chunks.iter().filter_map(|chunk| {
        let number = run.states.get(&chunk.key())?.run_number;
        Some((state_identity(&chunk.low), number))
    });
    let numbers = HashMap::<_, _>::from_iter(numbers);
    let noted = std::mem::take(&mut *host.job().review.new_files.lock());
    let numbered = noted.into_iter().filter_map(|((state, _), file)| {
        let run_number = *numbers.get(&state)?;
        Some(NewFile { run_number, ..file })
    });
    numbered.collect()
}

/// Repeats the dry run, and gives the states for the real one if nothing has moved. The caller
/// holds the state lock.
pub fn confirm<E: From<Vec<String>>>(
    host: &Host,
    reviewed: &HostPlan,
    only: Option<&str>,
    compile: &dyn Fn(&Host) -> Result<Vec<Chunk>, E>,
) -> Result<Vec<Chunk>, E> {
    let failed = |error: Error| vec![format!("The plan cannot be checked: {}", error.message)];
    let Some(sealer) = Sealer::for_plan(host, reviewed).map_err(failed)? else {
        let why = "this is not the machine, or not the state folder, that the plan was made on";
        return Err(refusal(vec![why.to_owned()]).into());
    };
    let (dry, begun) = (host.for_checking_a_plan(), begun_file(host));
    let strictness = match begun.exists() {
        _ if reviewed.follows_steps => Strictness::AfterSteps,
        true => Strictness::Resuming,
        false => Strictness::Exact,
    };
    let chunks = compile(&dry)?;
    let run = super::run(&dry, &chunks, only, Mode::Dry)?;
    let found = fingerprint::of(&dry, &sealer, &chunks, &run).map_err(failed)?;
    let moved = moved::between(&reviewed.parts, &found, strictness);
    if !moved.is_empty() {
        return Err(refusal(moved).into());
    }
    // A template may look at `opts.test`, and what it then adds was never reviewed.
    let real = compile(host)?;
    let [dry_states, real_states] = [&chunks, &real].map(|it| fingerprint::states(&sealer, it));
    let moved = moved::between(&dry_states, &real_states, Strictness::Exact);
    if !moved.is_empty() {
        let moved = moved.iter().map(|it| format!("outside a dry run, {it}"));
        return Err(refusal(moved.collect()).into());
    }
    let noted = scratch::write(&begun, b"", Perms::KEEP);
    noted.map_err(|error| failed(error.into()))?;
    Ok(real)
}

/// Tells a retry that this host passed the check, and may have made some of the changes. It is
/// pruned with the job records.
fn begun_file(host: &Host) -> PathBuf {
    let call = host.link().call();
    let family = call.family.as_ref().unwrap_or(&call.jid);
    let id = Digest::of(call.id.as_bytes()).to_string();
    (call.state_dir).join(format!("jobs/{family}@{id:.12}.reviewed"))
}

fn refusal(mut moved: Vec<String>) -> Vec<String> {
    let more = moved.len().saturating_sub(MOST_NAMED);
    moved.truncate(MOST_NAMED);
    moved.insert(0, UNTOUCHED.to_owned());
    moved.extend((more > 0).then(|| format!("and {more} more")));
    moved.push("Make a new plan to see what would change now".to_owned());
    moved
}
