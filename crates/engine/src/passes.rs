//! Takes one step: the state, its reaction to `watch`, and the retries of each.

use std::time::Instant;

use rsalt_result::StateResult;
use rsalt_sls::compile::Chunk;
use rsalt_value::Value;

use crate::clock::Clock;
use crate::{Attempt, Executor, Mode, Pass, Step, Upcoming};

/// With how many calls it took. Salt numbers each attempt and reaction, and reports the last number.
pub type Counted = (StateResult, i64);

type Ahead<'a> = &'a dyn Fn(usize) -> Option<Upcoming>;

pub struct Passes<'run> {
    pub executor: &'run dyn Executor,
    pub chunk: &'run Chunk,
    pub clock: &'run Clock,
    pub step: Step,
    pub mode: Mode,
    pub triggers: Vec<usize>,
}

impl Passes<'_> {
    pub fn run(&self, upcoming: Ahead) -> Counted {
        let (started, stopwatch) = (jiff::Timestamp::now(), Instant::now());
        let (ended, function) = match self.step {
            Step::Listen(_) => (self.pass(Pass::Watch, upcoming), "mod_watch"),
            _ => (self.main_then_reaction(upcoming), &*self.chunk.fun),
        };
        let (mut result, calls) = ended.unwrap_or_else(|| {
            let function = format!("{}.{function}", self.chunk.state);
            let comment = self.executor.not_found(self.step.state(), &function);
            (StateResult::failure(comment), 1)
        });
        (self.clock).set_times(&mut result, started, stopwatch.elapsed());
        (result, calls)
    }

    /// It reacts if a watched state changed and it did not.
    fn main_then_reaction(&self, upcoming: Ahead) -> Option<Counted> {
        let (own, calls) = self.pass(Pass::Main, upcoming)?;
        let is_answered = own.changed() && !own.marks.still_reacts;
        let reacts = !self.triggers.is_empty() && !is_answered && !own.skips_watch;
        let mut reaction = reacts.then(|| self.pass(Pass::Watch, upcoming)).flatten();
        if let Some((result, _)) = reaction.as_mut().filter(|_| own.marks.still_reacts) {
            result.comment = format!("{}\n{}", own.comment, result.comment);
        }
        Some(reaction.map_or((own, calls), |(result, more)| (result, calls + more)))
    }

    fn pass(&self, pass: Pass, upcoming: Ahead) -> Option<Counted> {
        let attempt = |is_retry| {
            self.executor.attempt(Attempt {
                step: self.step,
                pass,
                mode: self.mode,
                triggers: &self.triggers,
                is_retry,
                upcoming,
            })
        };
        let retry = match self.executor.retry(self.step.state()) {
            Ok(Some(retry)) => retry,
            Ok(None) => return Some((attempt(false)?, 1)),
            Err(fault) => return Some((StateResult::failure(fault), 1)),
        };
        let mut last = attempt(false)?;
        if self.mode == Mode::Dry {
            last.comment = format!("{}  {}", last.comment, retry.describe());
            return Some((last, 1));
        }
        let (mut attempts, mut history) = (1, String::new());
        while let Some(pause) = retry.pause(last.result, attempts)
            && self.executor.pause(pause)
        {
            history += &format!(
                "Attempt {attempts}: Returned a result of \"{}\", with the following comment: \"{}\"\n",
                Value::from(last.result),
                last.comment,
            );
            last = attempt(true)?;
            attempts += 1;
        }
        last.comment.insert_str(0, &history);
        Some((last, attempts as i64))
    }
}
