//! Before a run ends, a second look at the services that its states started. One that has died
//! fails its state.

use std::thread::sleep;
use std::time::{Duration, Instant};

use rsalt_wire::{Progress, StateLabel};

use super::entry::Entry;
use super::secrecy;
use super::task::Task;
use crate::host::services::starts::Health;
use crate::prelude::*;

const SETTING: &str = "service_settle_time";
const DEFAULT_SETTLE_TIME: Duration = Duration::from_secs(1);

/// A finished state that started a service.
pub struct Starter<'run> {
    task: &'run Task<'run>,
    label: StateLabel,
    number: usize,
    entry: Entry,
}

impl<'run> Starter<'run> {
    pub fn of(
        host: &Host,
        task: &'run Task<'run>,
        label: &StateLabel,
        number: usize,
        entry: &Entry,
    ) -> Option<Self> {
        let has_started = host.job().starts.any_by(&task.chunk.low);
        has_started.then(|| Self {
            task,
            label: label.clone(),
            number,
            entry: entry.clone(),
        })
    }

    /// Says whether the entry has changed.
    fn amend(&mut self, health: Result<Health>) -> bool {
        let entry = &mut self.entry;
        match health {
            Ok(Health::Fine | Health::OnProbation(_)) => return false,
            Ok(Health::Odd(warning)) => {
                let warnings = entry.extra.get_list("warnings").unwrap_or_default();
                warnings.push(warning);
                entry.extra.insert("warnings", warnings);
            }
            Ok(Health::Dead(error)) | Err(error) => {
                entry.result = Some(false);
                entry.comment = format!("{}\n\n{error}", entry.comment);
            }
        }
        true
    }
}

/// The new entry, by its `__run_num__`, of each state whose service has not fared well.
pub fn look_again(host: &Host, mut starters: Vec<Starter>) -> Vec<(usize, Dict)> {
    let mut watched = Vec::new();
    // Of a state and its reaction to `listen`, the later one made the start that counts.
    for (index, starter) in starters.iter().enumerate().rev() {
        let starts = host.job().starts.take_by(&starter.task.chunk.low);
        if !starter.entry.failed() {
            watched.extend(starts.into_iter().map(|start| (index, start)));
        }
    }
    let Some(latest) = watched.iter().map(|(_, start)| start.since).max() else {
        return Vec::new();
    };
    let settle = settle_time(host);
    if settle.is_zero() {
        return Vec::new();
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
    let starters = starters.into_iter().zip(amended);
    starters
        .filter_map(|(starter, amended)| amended.then(|| report_again(host, starter)))
        .collect()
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

fn report_again(host: &Host, starter: Starter) -> (usize, Dict) {
    let Starter {
        task,
        label,
        number,
        entry,
    } = starter;
    let reported = entry.to_dict(task, &label.id, number);
    host.link().progress(Progress::StateFinished {
        state: label,
        report: secrecy::for_event(&reported, task).into(),
    });
    (number, reported)
}
