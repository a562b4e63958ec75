//! Takes a run's steps in order. A `parallel` state gets a thread; all else happens on this one.

use std::collections::VecDeque;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::thread::{Builder, Scope};

use rsalt_sls::compile::{Requisite, RequisiteKind};
use rsalt_value::Dict;
use rsalt_wire::{Progress, StateLabel};

use super::entry::Entry;
use super::execute::Execution;
use super::listen;
use super::owed::OwedReactions;
use super::requisites::{self, Verdict};
use super::secrecy;
use super::settle::{self, Starter};
use super::task::{Step, Tasks};
use crate::host::Host;
use crate::registry::{Arg, Mode, Report, guarded};

/// Room for a template at the nesting limit. Only what is used takes memory.
const THREAD_STACK: usize = 64 << 20;

enum Status {
    Unreached,
    /// In a thread, or waiting for one.
    Underway,
    Done(Entry),
}

/// A step that has been announced, and is yet to be reported.
struct Started {
    step: Step,
    label: StateLabel,
    /// The `__run_num__` of a parallel state, which is given at its start.
    number: Option<usize>,
}

type Finished = (Started, Entry);

struct Scheduler<'scope, 'run> {
    host: &'run Host,
    tasks: &'run Tasks<'run>,
    mode: Mode,
    statuses: Vec<Status>,
    rehearsals: Vec<Option<Entry>>,
    owed: OwedReactions<'run>,
    entries: Vec<(usize, String, Dict)>,
    starters: Vec<Starter<'run>>,
    next_number: usize,
    announced: usize,
    total: usize,
    /// A state with `failhard` has failed.
    stopped: bool,
    threads: &'scope Scope<'scope, 'run>,
    /// Parallel steps that wait for their requisites, or for a free thread.
    queued: VecDeque<Step>,
    in_flight: usize,
    thread_limit: usize,
    finished: (Sender<Finished>, Receiver<Finished>),
}

pub fn run<'run>(host: &'run Host, tasks: &'run Tasks<'run>, steps: &[Step], mode: Mode) -> Dict {
    let limit = host
        .option("state_max_parallel")
        .and_then(|limit| usize::from_value(limit).ok());
    let thread_limit = limit.filter(|limit| *limit > 0).unwrap_or(usize::MAX);
    let (mut entries, next_number) = std::thread::scope(|threads| {
        let mut scheduler = Scheduler {
            host,
            tasks,
            mode,
            statuses: tasks.iter().map(|_| Status::Unreached).collect(),
            rehearsals: vec![None; tasks.len()],
            owed: OwedReactions::load(host, tasks, mode),
            entries: Vec::new(),
            starters: Vec::new(),
            next_number: 0,
            announced: 0,
            total: 0,
            stopped: false,
            threads,
            queued: VecDeque::new(),
            in_flight: 0,
            thread_limit,
            finished: channel(),
        };
        scheduler.take_all(steps);
        // As in Salt, what has changed is heard even after `failhard`.
        let changed = |reaction, task| {
            let is_owed = |entry: &Entry| !entry.failed() && scheduler.owed.is_due(reaction, task);
            (scheduler.outcome(task)).is_some_and(|entry| entry.changed() || is_owed(entry))
        };
        scheduler.take_all(&listen::steps(tasks, steps, changed));
        for (number, amended) in settle::look_again(host, scheduler.starters) {
            if let Some((.., entry)) = scheduler.entries.iter_mut().find(|it| it.0 == number) {
                *entry = amended;
            }
        }
        (scheduler.entries, scheduler.next_number)
    });
    entries.sort_by_key(|(number, ..)| *number);
    let report: Dict = entries
        .into_iter()
        .map(|(_, tag, entry)| (tag, entry))
        .collect();
    for (number, (tag, entry)) in (next_number..).zip(listen::errors(tasks, steps)) {
        entry.insert("__run_num__", number);
        report.insert(tag, entry);
    }
    report
}

impl<'run> Scheduler<'_, 'run> {
    fn take_all(&mut self, steps: &[Step]) {
        self.stopped = false;
        self.total += steps
            .iter()
            .filter(|step| !matches!(step, Step::Rehearse(_)))
            .count();
        for step in steps {
            while let Ok((started, entry)) = self.finished.1.try_recv() {
                self.collect(started, entry);
            }
            if !self.stopped {
                self.take(*step);
            }
        }
        self.wait_until(|_| false);
        self.queued.clear();
    }

    fn take(&mut self, step: Step) {
        let task = &self.tasks[step.task()];
        if matches!(step, Step::Run(index) if self.outcome(index).is_some()) {
            return;
        }
        // A umask belongs to the whole process, so its state has the process to itself.
        let alone = task.process_umask().is_some();
        if task.flag("parallel") && !alone && !matches!(step, Step::Rehearse(_)) {
            if let Step::Run(index) = step {
                self.statuses[index] = Status::Underway;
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
            && let Ok((started, entry)) = self.finished.1.recv()
        {
            self.collect(started, entry);
        }
    }

    fn collect(&mut self, started: Started, entry: Entry) {
        self.in_flight -= 1;
        self.finish(started, entry);
        // The queue is in run order, so one pass also frees what waits for a state in it.
        for step in std::mem::take(&mut self.queued) {
            self.start_or_queue(step);
        }
    }

    fn start_or_queue(&mut self, step: Step) {
        if self.stopped || self.in_flight >= self.thread_limit || !self.is_ready(step) {
            self.queued.push_back(step);
        } else {
            self.start(step, true);
        }
    }

    fn outcome(&self, task: usize) -> Option<&Entry> {
        match &self.statuses[task] {
            Status::Done(entry) => Some(entry),
            Status::Unreached | Status::Underway => None,
        }
    }

    fn requisites(&self, step: Step) -> impl Iterator<Item = Requisite> + use<'run> {
        let all = self.tasks[step.task()].chunk.requisites.iter().copied();
        all.filter(move |requisite| {
            use RequisiteKind::{Listen, Prerequired};
            !matches!(
                (step, requisite.kind),
                (Step::Listen(_), _) | (_, Listen) | (Step::Rehearse(_), Prerequired)
            )
        })
    }

    fn is_ready(&self, step: Step) -> bool {
        self.requisites(step)
            .all(|it| !matches!(self.statuses[it.target], Status::Underway))
    }

    fn judge(&self, step: Step) -> Verdict {
        let outcome = |requisite: Requisite| match requisite.kind {
            RequisiteKind::Prereq => self.rehearsals[requisite.target].as_ref(),
            _ => self.outcome(requisite.target),
        };
        let outcomes: Vec<_> = self
            .requisites(step)
            .filter_map(|it| Some((it, outcome(it)?)))
            .collect();
        requisites::judge(self.tasks, &outcomes, |it| self.owed.is_due(step, it))
    }

    fn start(&mut self, step: Step, in_thread: bool) {
        let index = step.task();
        let triggers = match self.judge(step) {
            Verdict::Run { triggers } => triggers,
            Verdict::Idle(entry) => return self.skip(step, entry),
            Verdict::Blocked(entry) => {
                // If its own dry run failed, that is the cause that the operator needs.
                let own = self.rehearsals[index].clone().filter(Entry::failed);
                let own = own.map(|own| Entry {
                    changes: Dict::new(),
                    calls: 1,
                    ..own
                });
                return self.skip(step, own.unwrap_or(entry));
            }
        };
        let task = &self.tasks[index];
        let mut execution = Execution {
            host: task.scope(self.host),
            tasks: self.tasks,
            task,
            mode: self.mode,
            triggers,
        };
        if let Step::Rehearse(_) = step {
            execution.host = execution.host.with_option("test", true);
            execution.mode = Mode::Dry;
            self.rehearsals[index] = Some(execution.run());
            return;
        }
        self.owed.note_start(step);
        let mut started = self.announce(step);
        let work = move || {
            let work = || {
                Ok(if let Step::Listen(_) = step {
                    execution.react()
                } else {
                    execution.run()
                })
            };
            guarded(work).unwrap_or_else(|error| Report::from(error).into())
        };
        if !in_thread {
            return self.finish(started, work());
        }
        started.number = Some(self.take_numbers(1));
        let spare = Started {
            label: started.label.clone(),
            ..started
        };
        let finished = self.finished.0.clone();
        let thread =
            Builder::new()
                .stack_size(THREAD_STACK)
                .spawn_scoped(self.threads, move || {
                    let entry = work();
                    entry.extra.insert("__parallel__", true);
                    // The scheduler waits for every thread, so it is there to receive.
                    let _ = finished.send((started, entry));
                });
        match thread {
            Ok(_) => self.in_flight += 1,
            Err(error) => {
                let comment =
                    format!("Cannot run the state in parallel: {error}. Set state_max_parallel");
                self.finish(spare, Entry::not_run(false, comment));
            }
        }
    }

    /// What rules out a rehearsal rules out the real step too.
    fn skip(&mut self, step: Step, entry: Entry) {
        if let Step::Rehearse(index) = step {
            self.rehearsals[index] = Some(entry.clone());
        }
        let started = self.announce(Step::Run(step.task()));
        self.finish(started, entry);
    }

    fn announce(&mut self, step: Step) -> Started {
        let task = &self.tasks[step.task()];
        let chunk = task.chunk;
        let (id, function) = match step {
            Step::Listen(_) => (
                format!("listener_{}", chunk.id),
                format!("{}.mod_watch", chunk.state),
            ),
            _ => (chunk.id.clone(), chunk.function()),
        };
        let mut label = StateLabel {
            id,
            name: task.declared.name.clone(),
            function,
            sls: chunk.sls.clone(),
            number: self.announced,
            total: self.total,
        };
        secrecy::hide_in_label(task, &mut label);
        self.announced += 1;
        self.host
            .link()
            .progress(Progress::StateStarted(label.clone()));
        Started {
            step,
            label,
            number: None,
        }
    }

    /// Returns the last of them.
    fn take_numbers(&mut self, count: usize) -> usize {
        self.next_number += count;
        self.next_number - 1
    }

    fn finish(&mut self, started: Started, mut entry: Entry) {
        let Started {
            step,
            label,
            number,
        } = started;
        let task = &self.tasks[step.task()];
        let has_failed =
            |task: usize| matches!(&self.statuses[task], Status::Done(it) if it.failed());
        self.owed.note_end(step, &entry, has_failed);
        let number = number.unwrap_or_else(|| self.take_numbers(entry.calls));
        (self.starters).extend(Starter::of(self.host, task, &label, number, &entry));
        let reported = entry.to_dict(task, &label.id, number);
        let tag = match step {
            Step::Listen(_) => format!(
                "{}_|-{}_|-{}_|-mod_watch",
                task.chunk.state, label.id, task.chunk.name
            ),
            _ => task.chunk.tag(),
        };
        let tag = secrecy::hide_in_report(self.host, task, &label, &reported, tag);
        let report = secrecy::for_event(&reported, task).into();
        self.host.link().progress(Progress::StateFinished {
            state: label,
            report,
        });
        self.entries.push((number, tag, reported));

        let failhard = task
            .chunk
            .low
            .get("failhard")
            .or_else(|| self.host.option("failhard"));
        match self.mode {
            Mode::Dry => self
                .host
                .job()
                .promises
                .lock()
                .extend(std::mem::take(&mut entry.promises)),
            Mode::Real => {
                self.stopped |= entry.failed() && failhard.is_some_and(|it| it.is_truthy())
            }
        }
        let installed = entry.changed() && ["pkg", "pip"].contains(&task.chunk.state.as_str());
        let reloads = task.flag("reload_modules") || task.flag("force_reload_modules");
        if entry.ran && (installed || reloads) {
            crate::bridge::reload(self.host);
        }
        if entry.ran && task.flag("reload_grains") {
            self.host.forget_grains();
        }
        if entry.ran && task.flag("reload_pillar") {
            self.host.forget_pillar();
        }
        if let Step::Run(index) = step {
            self.statuses[index] = Status::Done(entry);
        }
    }
}
