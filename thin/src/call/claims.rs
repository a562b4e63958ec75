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
    grains: Mutex<Dict>,
    answers: Mutex<Answers>,
}

#[derive(Default)]
struct Answers {
    all: Vec<HostAnswer>,
    bytes: usize,
    /// The functions that templates have tested for. Each call of one starts with that test.
    tested: HashSet<(CallId, bool)>,
}

impl ClaimLog {
    /// The dict is shared, so the grains that are read later show in it.
    pub fn note_grains(&self, grains: &Dict) {
        *self.grains.lock() = grains.clone();
    }

    pub fn note_answer(&self, call: CallId, result: Result<&Value, String>) {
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
        let grains = self.grains.lock().clone();
        Claims {
            deferred: grains.deferred_names(),
            grains: grains.loaded(),
            answers: self.answers.lock().all.clone(),
        }
    }
}
