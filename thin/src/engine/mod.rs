//! Runs compiled states: decides from the requisites which of them run, and is the only code that
//! knows whether a run is dry.

mod bridged;
mod conditions;
mod entry;
mod execute;
pub mod functions;
mod listen;
mod owed;
mod prefetch;
mod requisites;
mod retry;
mod schedule;
mod secrecy;
mod settle;
mod slots;
mod task;
#[cfg(test)]
mod tests;
pub mod verify;

use rsalt_sls::compile::Chunk;
use rsalt_value::Dict;

use crate::host::Host;
use crate::registry::Mode;
use task::Tasks;

/// Runs the states, or with `only` that ID and what it depends on. Returns Salt's report: an
/// entry for each state that was reached, in order. An error says why none could run.
pub fn run(
    host: &Host,
    chunks: &[Chunk],
    only: Option<&str>,
    mode: Mode,
) -> Result<Dict, Vec<String>> {
    let mut tasks = Tasks::new(chunks, crate::states::find);
    let steps = tasks.steps(only);
    bridged::prepare(host, &mut tasks, &steps)?;
    prefetch::prefetch(host, &tasks, &steps).map_err(|fault| vec![fault])?;
    secrecy::mask_arguments(host, &tasks);
    let report = schedule::run(host, &tasks, &steps, mode);
    if tasks.iter().any(|task| task.need.is_some()) {
        crate::bridge::state::forget_accumulated(host);
    }
    if mode == Mode::Dry {
        host.job().promises.lock().clear();
    }
    Ok(report)
}
