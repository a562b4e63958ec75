//! Numbers the results of a run, and passes them by the observer.

use std::time::Duration;

use rsalt_result::{RunResult, StateKey, StateResult};
use rsalt_sls::compile::Chunk;

use crate::clock::Clock;
use crate::passes::Counted;
use crate::{Observer, Step, Turn, listen};

pub struct Record<'run> {
    chunks: &'run [Chunk],
    pub clock: &'run Clock,
    pub observer: &'run mut dyn Observer,
    pub total: usize,
    started: usize,
    last_run_number: i64,
    results: Vec<(StateKey, StateResult)>,
}

impl<'run> Record<'run> {
    pub fn new(
        chunks: &'run [Chunk],
        clock: &'run Clock,
        observer: &'run mut dyn Observer,
    ) -> Self {
        Self {
            chunks,
            clock,
            observer,
            total: 0,
            started: 0,
            last_run_number: -1,
            results: Vec::with_capacity(chunks.len()),
        }
    }

    pub fn start(&mut self, step: Step, is_held_back: bool) -> Turn {
        let mut key = self.chunks[step.state()].key();
        if let Step::Listen(_) = step {
            key.id.insert_str(0, "listener_");
            key.function = "mod_watch".to_owned();
        }
        let turn = Turn {
            step,
            key,
            number: self.started,
            total: self.total,
            is_held_back,
        };
        self.started += 1;
        self.observer.started(&turn);
        turn
    }

    /// Returns the last of them.
    pub fn take_numbers(&mut self, count: i64) -> i64 {
        self.last_run_number += count;
        self.last_run_number
    }

    /// A parallel state has its `number` from its start.
    pub fn finish(&mut self, turn: Turn, (mut result, calls): Counted, number: Option<i64>) {
        let chunk = &self.chunks[turn.step.state()];
        result.name.get_or_insert_with(|| chunk.name.clone());
        result.id = Some(turn.key.id.clone());
        result.sls = Some(chunk.sls.clone()).filter(|sls| !sls.is_empty());
        result.run_number = number.unwrap_or_else(|| self.take_numbers(calls));
        if result.start_time.is_none() {
            (self.clock).set_times(&mut result, jiff::Timestamp::now(), Duration::ZERO);
        }
        self.results.push(self.observer.finished(turn, result));
    }

    pub fn close(mut self, steps: &[Step]) -> RunResult {
        self.results.sort_by_key(|(_, result)| result.run_number);
        let chunks = self.chunks;
        let missing = (steps.iter()).flat_map(|step| &chunks[step.state()].missing_listens);
        for (key, mut result) in missing.map(listen::error) {
            result.run_number = self.take_numbers(1);
            self.results.push((key, result));
        }
        let states = self.results.into_iter().collect();
        RunResult { states }
    }
}
