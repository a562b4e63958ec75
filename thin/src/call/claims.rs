//! Keeps, in memory alone, what the controller needs to compile the job as this host does.

use std::collections::HashSet;

use parking_lot::Mutex;
use rsalt_value::{Dict, Value};
use rsalt_wire::{CallId, Claims, HostAnswer};

/// They must fit in one message. An answer that is left out stops the controller's compile.
const MAX_ANSWER_BYTES: usize = 16 << 20;
/// What an answer takes beside its value.
const ANSWER_OVERHEAD: usize = 200;

#[derive(Default)]
pub struct ClaimLog {
    grains: Mutex<Grains>,
    answers: Mutex<Answers>,
}

#[derive(Default)]
struct Grains {
    /// Shared with the job, so what it reads or sets later shows here.
    now: Dict,
    /// A copy from before the first template or state could set any.
    first: Dict,
    first_deferred: Vec<String>,
    has_begun: bool,
}

#[derive(Default)]
struct Answers {
    all: Vec<HostAnswer>,
    bytes: usize,
    /// The functions that templates have tested for. Each call of one starts with that test.
    tested: HashSet<(CallId, bool)>,
}

impl ClaimLog {
    pub fn note_grains(&self, now: &Dict) {
        let mut grains = self.grains.lock();
        grains.now = now.clone();
        if !grains.has_begun {
            (grains.first, grains.first_deferred) =
                (now.loaded().deep_copy(), now.deferred_names());
        }
    }

    pub fn note_progress(&self) {
        self.grains.lock().has_begun = true;
    }

    pub fn note_answer(&self, call: CallId, result: Result<&Value, String>) {
        self.note_progress();
        let Ok(size) = rsalt_wire::encode(&result).map(|frame| frame.len() + ANSWER_OVERHEAD)
        else {
            return;
        };
        // The template may go on to change the value.
        let result = result.map(Value::deep_copy);
        let mut answers = self.answers.lock();
        let is_repeat = call.is_test()
            && !answers
                .tested
                .insert((call.clone(), result.as_ref().is_ok_and(Value::is_truthy)));
        if !is_repeat && answers.bytes + size <= MAX_ANSWER_BYTES {
            answers.bytes += size;
            answers.all.push(HostAnswer { call, result });
        }
    }

    pub fn so_far(&self) -> Claims {
        let grains = self.grains.lock();
        let (first, now) = (grains.first.shallow_copy(), grains.now.loaded());
        let read_since = grains.first_deferred.iter();
        first.extend(read_since.filter_map(|name| Some((name.as_str(), now.get(name)?))));
        let has_changed = Value::from(first.clone()) != Value::from(now.clone());
        Claims {
            deferred: grains.now.deferred_names(),
            grains: first,
            changed_grains: has_changed.then_some(now),
            answers: self.answers.lock().all.clone(),
        }
    }
}
