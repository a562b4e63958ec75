//! What the engine needs from those who use it.

use std::time::Duration;

use rsalt_result::{StateKey, StateResult};

use crate::{Retry, Step};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Dry,
    Real,
}

/// A state itself, or its reaction to `watch` and `listen`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pass {
    Main,
    Watch,
}

#[derive(Clone, Copy)]
pub struct Options {
    pub mode: Mode,
    /// For the states that do not say.
    pub failhard: bool,
    /// How many `parallel` states may run at once, or 0 for all.
    pub max_parallel: usize,
}

#[derive(Clone, Copy)]
pub struct Attempt<'a> {
    pub step: Step,
    pub pass: Pass,
    /// A rehearsal is dry in a real run too.
    pub mode: Mode,
    /// The watched states that changed.
    pub triggers: &'a [usize],
    pub is_retry: bool,
    /// The steps after this one, from 0. The run is sure to reach those before the first `None`.
    pub upcoming: &'a dyn Fn(usize) -> Option<Upcoming>,
}

#[derive(Clone, Copy)]
pub struct Upcoming {
    pub state: usize,
    pub outlook: Outlook,
}

/// What is known of a later step, whatever happens before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outlook {
    /// Its requisites have ended, and let it run on this thread.
    Due,
    /// Its requisites have ended, and keep it from running.
    HeldBack,
    Open,
}

/// Does the work of states. That of a `parallel` state is done on a thread of its own.
pub trait Executor: Sync {
    /// `None` if there is no such state, or it has no such pass.
    fn attempt(&self, attempt: Attempt) -> Option<StateResult>;

    /// Why the state cannot call a function, such as `user.mod_watch`.
    fn not_found(&self, state: usize, function: &str) -> String;

    /// The state's `retry` argument, or what is wrong with it.
    fn retry(&self, state: usize) -> Result<Option<Retry>, String>;

    /// Whether no other state may run beside it.
    fn runs_alone(&self, state: usize) -> bool;

    /// Waits between two attempts. With false, there are no more.
    fn pause(&self, time: Duration) -> bool {
        std::thread::sleep(time);
        true
    }
}

/// A step that gets a result in the run.
#[derive(Clone)]
pub struct Turn {
    pub step: Step,
    pub key: StateKey,
    /// Its place among those that have started, from 0.
    pub number: usize,
    /// How many there will be, as far as is known.
    pub total: usize,
    /// Its requisites keep it from running.
    pub is_held_back: bool,
}

/// Follows a run, on the thread that called [`crate::run`].
pub trait Observer {
    fn started(&mut self, turn: &Turn);

    /// Gives what the run's result is to hold, which may hide what is secret.
    fn finished(&mut self, turn: Turn, result: StateResult) -> (StateKey, StateResult);

    /// Whether `trigger` changed in an earlier try of this run, and `step` is yet to react.
    fn is_owed(&self, step: Step, trigger: usize) -> bool;
}
