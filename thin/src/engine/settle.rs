//! Before a run ends, a second look at the services that its states started. One that has died
//! fails its state.

use std::thread::sleep;
use std::time::{Duration, Instant};

use rsalt_result::{RunResult, StateResult};
use rsalt_wire::StateLabel;

use super::task::Task;
use super::{report, secrecy};
use crate::modules::init::starts::Health;
use crate::prelude::*;

const SETTING: &str = "service_settle_time";
const DEFAULT_SETTLE_TIME: Duration = Duration::from_secs(1);

/// A finished state that started a service.
pub struct ServiceStarter<'run> {
    task: &'run Task<'run>,
    label: StateLabel,
    result: StateResult,
}

impl<'run> ServiceStarter<'run> {
    pub fn of(
        host: &Host,
        task: &'run Task<'run>,
        label: &StateLabel,
        result: &StateResult,
    ) -> Option<Self> {
        let has_started = host.job().starts.any_by(&task.chunk.low);
        has_started.then(|| Self {
            task,
            label: label.clone(),
            result: result.clone(),
        })
    }

    /// Says whether the result has changed.
    fn amend(&mut self, health: Result<Health>) -> bool {
        let result = &mut self.result;
        match health {
            Ok(Health::Fine | Health::OnProbation(_)) => return false,
            Ok(Health::Odd(warning)) => result.warn(warning),
            Ok(Health::Dead(error)) | Err(error) => {
                result.result = Some(false);
                result.comment = format!("{}\n\n{error}", result.comment);
            }
        }
        true
    }
}

/// Amends the result of each state whose service has not fared well.
pub fn look_again(host: &Host, mut starters: Vec<ServiceStarter>, run: &mut RunResult) {
    let mut watched = Vec::new();
    // Of a state and its reaction to `listen`, the later one made the start that counts.
    for (index, starter) in starters.iter().enumerate().rev() {
        let starts = host.job().starts.take_by(&starter.task.chunk.low);
        if !starter.result.failed() {
            watched.extend(starts.into_iter().map(|start| (index, start)));
        }
    }
    let Some(latest) = watched.iter().map(|(_, start)| start.since).max() else {
        return;
    };
    let settle = settle_time(host);
    if settle.is_zero() {
        return;
    }
    sleep(settle.saturating_sub(latest.elapsed()));

    let (mut amended, mut on_probation) = (vec![false; starters.len()], Vec::new());
    for (index, mut start) in watched {
        match start.health(host, settle) {
            Ok(Health::OnProbation(until)) => on_probation.push((index, start, until)),
            health => amended[index] |= starters[index].amend(health),
        }
    }
    for (index, start, until) in on_probation {
        sleep(until.saturating_duration_since(Instant::now()));
        amended[index] |= starters[index].amend(start.recovery(host));
    }
    for (mut starter, _) in starters.into_iter().zip(amended).filter(|it| it.1) {
        let (task, result) = (starter.task, &mut starter.result);
        secrecy::hide_in_result(task, &starter.label, result);
        report::send(host, task, starter.label, result);
        let mut all = run.states.values_mut();
        if let Some(old) = all.find(|it| it.run_number == result.run_number) {
            *old = starter.result;
        }
    }
}

fn settle_time(host: &Host) -> Duration {
    match host.option(SETTING).map(Duration::from_value) {
        Some(Ok(time)) => time,
        Some(Err(error)) => {
            host.warn(format!("{SETTING} was ignored: {error}"));
            DEFAULT_SETTLE_TIME
        }
        None => DEFAULT_SETTLE_TIME,
    }
}
