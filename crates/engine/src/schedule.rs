//! Takes a run's steps in order. A `parallel` state gets a thread; all else happens on this one.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::thread::{Builder, Scope};

use rsalt_result::{RunResult, StateResult};
use rsalt_sls::compile::{Chunk, Requisite, RequisiteKind};
use rsalt_value::Dict;

use crate::clock::Clock;
use crate::passes::{Counted, Passes};
use crate::record::Record;
use crate::requisites::{self, Verdict};
use crate::{Executor, Mode, Observer, Options, Outlook, Step, Turn, Upcoming, listen};

/// Room for a template at the nesting limit. Only what is used takes memory.
const THREAD_STACK: usize = 64 << 20;

#[derive(Clone)]
enum Status {
    Unreached,
    /// In a thread, or waiting for one.
    Underway,
    Done(Box<StateResult>),
}

/// With the number that the state got at its start.
type Finished = (Turn, Counted, i64);

struct Scheduler<'scope, 'run> {
    chunks: &'run [Chunk],
    options: Options,
    executor: &'run dyn Executor,
    record: Record<'run>,
    /// The steps that are yet to be taken.
    later: VecDeque<Step>,
    statuses: Vec<Status>,
    rehearsals: Vec<Option<StateResult>>,
    /// A state with `failhard` has failed.
    stopped: bool,
    threads: &'scope Scope<'scope, 'run>,
    /// Parallel steps that wait for their requisites, or for a free thread.
    queued: Vec<Step>,
    in_flight: usize,
    finished: (Sender<Finished>, Receiver<Finished>),
}

/// Takes the steps, and then the reactions to `listen`. Each state that was reached has a result.
pub fn run<'run>(
    chunks: &'run [Chunk],
    steps: &[Step],
    options: Options,
    executor: &'run dyn Executor,
    observer: &'run mut dyn Observer,
) -> RunResult {
    let clock = Clock::local();
    let record = Record::new(chunks, &clock, observer);
    std::thread::scope(|threads| {
        let mut scheduler = Scheduler {
            chunks,
            options,
            executor,
            record,
            later: VecDeque::new(),
            statuses: vec![Status::Unreached; chunks.len()],
            rehearsals: vec![None; chunks.len()],
            stopped: false,
            threads,
            queued: Vec::new(),
            in_flight: 0,
            finished: channel(),
        };
        scheduler.take_all(steps);
        // As in Salt, what has changed is heard even after `failhard`.
        let reactions = listen::steps(chunks, steps, |reaction, state| {
            let is_owed = || scheduler.record.observer.is_owed(reaction, state);
            (scheduler.result(state)).is_some_and(|it| it.changed() || (!it.failed() && is_owed()))
        });
        scheduler.take_all(&reactions);
        scheduler.record.close(steps)
    })
}

impl Scheduler<'_, '_> {
    fn take_all(&mut self, steps: &[Step]) {
        self.stopped = false;
        let reported = steps.iter().filter(|it| !matches!(it, Step::Rehearse(_)));
        self.record.total += reported.count();
        self.later.extend(steps);
        while let Some(step) = self.later.pop_front() {
            while let Ok(finished) = self.finished.1.try_recv() {
                self.collect(finished);
            }
            if !self.stopped {
                self.take(step);
            }
        }
        self.wait_until(|_| false);
        self.queued.clear();
    }

    fn take(&mut self, step: Step) {
        if matches!(step, Step::Run(state) if self.result(state).is_some()) {
            return;
        }
        let alone = self.executor.runs_alone(step.state());
        let is_parallel = self.flag(step, "parallel").unwrap_or(false);
        if is_parallel && !alone && !matches!(step, Step::Rehearse(_)) {
            if let Step::Run(state) = step {
                self.statuses[state] = Status::Underway;
            }
            return self.start_or_queue(step);
        }
        self.wait_until(|this| !alone && this.is_ready(step));
        if !self.stopped {
            self.start(step, false);
        }
    }

    /// Collects parallel states until the test passes, or none is left.
    fn wait_until(&mut self, test: impl Fn(&Self) -> bool) {
        while self.in_flight > 0
            && !test(self)
            && let Ok(finished) = self.finished.1.recv()
        {
            self.collect(finished);
        }
    }

    fn collect(&mut self, (turn, ended, number): Finished) {
        self.in_flight -= 1;
        self.finish(turn, ended, Some(number));
        // The queue is in run order, so one pass also frees what waits for a state in it.
        for step in std::mem::take(&mut self.queued) {
            self.start_or_queue(step);
        }
    }

    fn start_or_queue(&mut self, step: Step) {
        let is_full = (1..=self.in_flight).contains(&self.options.max_parallel);
        if self.stopped || is_full || !self.is_ready(step) {
            self.queued.push(step);
        } else {
            self.start(step, true);
        }
    }

    fn flag(&self, step: Step, name: &str) -> Option<bool> {
        Some(self.chunks[step.state()].low.get(name)?.is_truthy())
    }

    fn result(&self, state: usize) -> Option<&StateResult> {
        match &self.statuses[state] {
            Status::Done(result) => Some(result),
            Status::Unreached | Status::Underway => None,
        }
    }

    fn is_ready(&self, step: Step) -> bool {
        (step.requisites(self.chunks))
            .all(|it| !matches!(self.statuses[it.target], Status::Underway))
    }

    fn judge(&self, step: Step) -> Verdict {
        let result = |requisite: Requisite| match requisite.kind {
            RequisiteKind::Prereq => self.rehearsals[requisite.target].as_ref(),
            _ => self.result(requisite.target),
        };
        let all = step.requisites(self.chunks);
        let outcomes = Vec::from_iter(all.filter_map(|it| Some((it, result(it)?))));
        let is_owed = |trigger| self.record.observer.is_owed(step, trigger);
        requisites::judge(self.chunks, &outcomes, is_owed)
    }

    fn fails_hard(&self, step: Step) -> bool {
        (self.flag(step, "failhard")).unwrap_or(self.options.failhard)
    }

    /// `None` after a step that may end the run, or while a parallel state may.
    fn upcoming(&self, current: Step, place: usize) -> Option<Upcoming> {
        let step = *self.later.get(place)?;
        let previous = place.checked_sub(1).map_or(current, |it| self.later[it]);
        if self.fails_hard(previous) || self.in_flight > 0 {
            return None;
        }
        let has_ended = |it: Requisite| self.result(it.target).is_some();
        let is_decided =
            matches!(step, Step::Run(_)) && step.requisites(self.chunks).all(has_ended);
        let state = step.state();
        let outlook = match is_decided.then(|| self.judge(step)) {
            _ if self.result(state).is_some() => Outlook::HeldBack,
            Some(Verdict::Idle(_) | Verdict::Blocked(_)) => Outlook::HeldBack,
            Some(Verdict::Run { .. }) if self.flag(step, "parallel") != Some(true) => Outlook::Due,
            _ => Outlook::Open,
        };
        Some(Upcoming { state, outlook })
    }

    fn start(&mut self, step: Step, in_thread: bool) {
        let state = step.state();
        let triggers = match self.judge(step) {
            Verdict::Run { triggers } => triggers,
            Verdict::Idle(comment) => return self.skip(step, held_back(true, comment)),
            Verdict::Blocked(comment) => {
                // If its own dry run failed, that is the cause that the operator needs.
                let own = self.rehearsals[state].clone().filter(StateResult::failed);
                let changes = Dict::new().into();
                let own = own.map(|own| StateResult { changes, ..own });
                return self.skip(step, own.unwrap_or(held_back(false, &comment)));
            }
        };
        let mut passes = Passes {
            executor: self.executor,
            chunk: &self.chunks[state],
            clock: self.record.clock,
            step,
            mode: self.options.mode,
            triggers,
        };
        if let Step::Rehearse(_) = step {
            passes.mode = Mode::Dry;
            self.rehearsals[state] = Some(passes.run(&|_| None).0);
            return;
        }
        let turn = self.record.start(step, false);
        if !in_thread {
            let ended = passes.run(&|place| self.upcoming(step, place));
            return self.finish(turn, ended, None);
        }
        let number = self.record.take_numbers(1);
        let (finished, its_turn) = (self.finished.0.clone(), turn.clone());
        let work = move || {
            // The scheduler waits for word from every thread, and is there to receive it.
            let mut ended = catch_unwind(AssertUnwindSafe(|| passes.run(&|_| None)))
                .unwrap_or_else(|_| (StateResult::failure("A bug ended the state's thread"), 1));
            ended.0.mark_parallel();
            let _ = finished.send((its_turn, ended, number));
        };
        let thread = Builder::new().stack_size(THREAD_STACK);
        match thread.spawn_scoped(self.threads, work) {
            Ok(_) => self.in_flight += 1,
            Err(error) => {
                let comment =
                    format!("Cannot run the state in parallel: {error}. Set state_max_parallel");
                self.finish(turn, (held_back(false, &comment), 1), Some(number));
            }
        }
    }

    /// What rules out a rehearsal rules out the real step too.
    fn skip(&mut self, step: Step, result: StateResult) {
        if let Step::Rehearse(state) = step {
            self.rehearsals[state] = Some(result.clone());
        }
        let turn = self.record.start(Step::Run(step.state()), true);
        self.finish(turn, (result, 1), None);
    }

    fn finish(&mut self, turn: Turn, ended: Counted, number: Option<i64>) {
        let failhard = self.fails_hard(turn.step);
        self.stopped |= failhard && ended.0.failed() && self.options.mode == Mode::Real;
        if let Step::Run(state) = turn.step {
            self.statuses[state] = Status::Done(Box::new(ended.0.clone()));
        }
        self.record.finish(turn, ended, number);
    }
}

fn held_back(succeeded: bool, comment: &str) -> StateResult {
    StateResult {
        was_held_back: true,
        ..StateResult::new(Some(succeeded), comment)
    }
}
