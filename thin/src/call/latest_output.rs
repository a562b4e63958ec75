//! The latest lines of a job's commands. They stand beside the job's log, which keeps all that it
//! is given, so that a flood costs a fixed amount of memory and never waits for the link.

use std::collections::VecDeque;
use std::sync::Arc;

use rsalt_wire::{FromHost, Printed};

const MOST_BYTES: usize = 4 << 20;

#[derive(Default)]
pub struct LatestOutput {
    batches: VecDeque<Batch>,
    bytes: usize,
    next_line: u64,
}

pub struct Batch {
    first_line: u64,
    /// How long the log was. Secrets are told of there, and must arrive first.
    pub log_len: usize,
    pub frame: Arc<[u8]>,
}

impl LatestOutput {
    pub fn add(&mut self, printed: Printed, log_len: usize) {
        // Each command counts only its own lines.
        let printed = printed.renumbered(&mut self.next_line);
        let first_line = printed.first;
        if let Ok(frame) = rsalt_wire::encode(&FromHost::Printed(printed)) {
            self.bytes += frame.len();
            self.batches.push_back(Batch {
                first_line,
                log_len,
                frame: frame.into(),
            });
        }
        while self.bytes > MOST_BYTES
            && let Some(oldest) = self.batches.pop_front()
        {
            self.bytes -= oldest.frame.len();
        }
    }

    pub fn next_line(&self) -> u64 {
        self.next_line
    }

    pub fn since(&self, line: u64) -> impl Iterator<Item = &Batch> {
        let start = self.batches.partition_point(|it| it.first_line < line);
        self.batches.range(start..)
    }
}
