//! Runs compiled states on this host, as the executor and the observer of `rsalt-engine`.

mod aggregate;
mod bans;
mod bridged;
mod complaints;
mod conditions;
mod converge;
mod divergence;
mod execute;
pub mod functions;
mod marks;
mod owed;
mod plan;
mod prefetch;
mod report;
mod retry;
mod secrecy;
mod settle;
mod slots;
mod task;
#[cfg(test)]
mod tests;
pub mod undo;
pub mod verify;

use std::sync::Arc;
use std::sync::atomic::Ordering;

use parking_lot::Mutex;
use rsalt_engine::{Options, Step};
use rsalt_result::RunResult;
use rsalt_sls::compile::Chunk;

use crate::define::Arg;
use crate::define::Mode;
use crate::host::Host;
use execute::HostExecutor;
use owed::OwedReactions;
use report::Reporter;
use task::Tasks;

/// Runs the states, or with `only` that ID and what it depends on. An error says why none
/// could run.
pub fn run(
    host: &Host,
    chunks: &[Chunk],
    only: Option<&str>,
    mode: Mode,
) -> Result<RunResult, Vec<String>> {
    let mut tasks = Tasks::new(chunks, crate::states::find);
    let steps = rsalt_engine::steps(chunks, only);
    bridged::prepare(host, &mut tasks, &steps)?;
    prefetch::prefetch(host, &tasks, &steps, mode).map_err(|fault| vec![fault])?;
    secrecy::mask_arguments(host, &tasks);
    if mode == Mode::Real {
        undo::authors::expect_services(host, &tasks);
    }
    let report = take_steps(host, &tasks, &steps, mode);
    if mode == Mode::Real && host.job().state_runs.load(Ordering::Relaxed) <= 1 {
        host.job().journal.close(host);
    }
    if tasks.iter().any(|task| task.need.is_some()) {
        crate::bridge::state::forget_accumulated(host);
    }
    host.job().trial_package_lists.lock().take();
    if mode == Mode::Dry {
        host.job().promises.lock().clear();
    }
    Ok(report)
}

fn take_steps(host: &Host, tasks: &Tasks, steps: &[Step], mode: Mode) -> RunResult {
    let limit = host.option("state_max_parallel").map(usize::from_value);
    let options = Options {
        mode,
        failhard: host.option("failhard").is_some_and(|it| it.is_truthy()),
        max_parallel: limit.and_then(Result::ok).unwrap_or(0),
    };
    let owed = Arc::new(Mutex::new(OwedReactions::load(host, tasks, mode)));
    let executor = HostExecutor {
        host,
        tasks,
        note_start: &|state| owed.lock().note_start(Step::Run(state)),
    };
    let mut reporter = Reporter::new(host, tasks, mode, Arc::clone(&owed));
    let mut run = rsalt_engine::run(tasks.chunks, steps, options, &executor, &mut reporter);
    settle::look_again(host, reporter.starters, &mut run);
    run
}
