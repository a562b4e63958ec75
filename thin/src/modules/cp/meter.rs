//! Tells the controller how far a copy has come.

use std::path::Path;
use std::time::{Duration, Instant};

use rsalt_wire::{Answer, CopyAnswer, CopyQuestion, Progress, Question};

use crate::host::link::Link;
use crate::prelude::*;

const EVERY: Duration = Duration::from_secs(1);

pub struct Meter<'a> {
    link: &'a dyn Link,
    total: u64,
    done: u64,
    told: Instant,
}

impl<'a> Meter<'a> {
    pub fn new(link: &'a dyn Link, total: u64) -> Self {
        Self {
            link,
            total,
            done: 0,
            told: Instant::now(),
        }
    }

    pub fn add(&mut self, bytes: usize, file: &Path) {
        self.done += bytes as u64;
        if self.told.elapsed() >= EVERY {
            self.told = Instant::now();
            let total = self.total.max(self.done).max(1);
            self.link.progress(Progress::Waiting(format!(
                "{}% of {} MiB, {}",
                self.done * 100 / total,
                total.div_ceil(1 << 20),
                file.file_name().unwrap_or_default().display()
            )));
        }
    }
}

pub fn ask(link: &dyn Link, question: CopyQuestion) -> Result<CopyAnswer> {
    let Some(controller) = link.controller() else {
        bail!("This function serves rsalt-cp, and needs a controller");
    };
    match controller.ask(Question::Copy(question))? {
        Answer::Copy(answer) => Ok(answer),
        _ => Err(wrong_answer()),
    }
}

pub fn wrong_answer() -> Error {
    std::io::Error::other("the controller's answer does not fit the question").into()
}
