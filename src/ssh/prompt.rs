//! Questions for the operator.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Write};
use std::sync::Arc;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::termios::{self, LocalModes, OptionalActions, SpecialCodeIndex};

use crate::model::Secret;

const LOOK_AGAIN: Timespec = Timespec {
    tv_sec: 0,
    tv_nsec: 100_000_000,
};

/// Someone to ask. All calls block until they are answered.
pub trait Prompter: Send + Sync {
    /// Reads a line without showing it. `None` if there is no answer.
    fn secret(&self, prompt: &str) -> Option<String>;
    fn confirm(&self, question: &str) -> bool;
    /// As `confirm`, but the question may be withdrawn, with a no, once `is_open` gives false.
    fn confirm_while(&self, question: &str, _is_open: &dyn Fn() -> bool) -> bool {
        self.confirm(question)
    }
}

/// The controlling terminal, which is there even when stdin and stdout are redirected.
pub struct Terminal(parking_lot::Mutex<File>);

impl Terminal {
    /// `None` if there is no terminal, or this process is in its background.
    pub fn open() -> Option<Self> {
        let tty = File::options()
            .read(true)
            .write(true)
            .open("/dev/tty")
            .ok()?;
        let in_front = termios::tcgetpgrp(&tty).ok()? == rustix::process::getpgrp();
        in_front.then(|| Self(tty.into()))
    }

    fn ask(
        &self,
        prompt: &str,
        echo: bool,
        is_open: &dyn Fn() -> bool,
    ) -> io::Result<Option<String>> {
        let tty = self.0.lock();
        let saved = termios::tcgetattr(&*tty)?;
        // Ctrl-C ends the line rather than the process, so that echo is always turned on again.
        let interrupt = saved.special_codes[SpecialCodeIndex::VINTR];
        let mut modes = saved.clone();
        modes.special_codes[SpecialCodeIndex::VEOL] = interrupt;
        modes.local_modes.remove(LocalModes::ISIG);
        modes.local_modes.set(LocalModes::ECHO, echo);
        termios::tcsetattr(&*tty, OptionalActions::Flush, &modes)?;
        let mut input = BufReader::new(&*tty);
        let typed = (&*tty).write_all(prompt.as_bytes()).and_then(|()| {
            while is_open() {
                match poll(&mut [PollFd::new(&*tty, PollFlags::IN)], Some(&LOOK_AGAIN)) {
                    Ok(0) | Err(rustix::io::Errno::INTR) => {}
                    _ => return input.fill_buf().map(<[u8]>::to_vec),
                }
            }
            Ok(Vec::new())
        });
        termios::tcsetattr(&*tty, OptionalActions::Now, &saved)?;
        let typed = typed?;
        let line = typed.strip_suffix(b"\n");
        if !echo || line.is_none() {
            writeln!(&*tty)?;
        }
        if typed.last() == Some(&interrupt) {
            rustix::process::kill_process(rustix::process::getpid(), rustix::process::Signal::INT)?;
        }
        Ok(line.map(|line| String::from_utf8_lossy(line).into_owned()))
    }
}

impl Prompter for Terminal {
    fn secret(&self, prompt: &str) -> Option<String> {
        self.ask(prompt, false, &|| true).ok().flatten()
    }

    fn confirm(&self, question: &str) -> bool {
        self.confirm_while(question, &|| true)
    }

    fn confirm_while(&self, question: &str, is_open: &dyn Fn() -> bool) -> bool {
        let answer = self.ask(&format!("{question} [y/N] "), true, is_open);
        let answer = answer.ok().flatten();
        answer.is_some_and(|answer| matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
    }
}

/// Asks from async code, one question at a time.
pub(super) struct Operator {
    prompter: Option<Arc<dyn Prompter>>,
    /// Held while a question is open.
    answers: tokio::sync::Mutex<HashMap<String, Option<Secret>>>,
}

impl Operator {
    pub fn new(prompter: Option<Arc<dyn Prompter>>) -> Self {
        Self {
            prompter,
            answers: Default::default(),
        }
    }

    pub fn is_present(&self) -> bool {
        self.prompter.is_some()
    }

    pub async fn confirm(&self, question: String) -> bool {
        let _turn = self.answers.lock().await;
        self.ask(move |prompter| prompter.confirm(&question))
            .await
            .unwrap_or(false)
    }

    pub async fn secret(&self, prompt: String) -> Option<Secret> {
        let _turn = self.answers.lock().await;
        self.read_secret(prompt).await
    }

    /// As `secret`, but the same prompt is shown only once in a job.
    pub async fn remembered_secret(&self, prompt: String) -> Option<Secret> {
        let mut answers = self.answers.lock().await;
        if let Some(answer) = answers.get(&prompt) {
            return answer.clone();
        }
        let answer = self.read_secret(prompt.clone()).await;
        answers.insert(prompt, answer.clone());
        answer
    }

    async fn read_secret(&self, prompt: String) -> Option<Secret> {
        let answer = self.ask(move |prompter| prompter.secret(&prompt)).await??;
        (!answer.is_empty()).then(|| Secret::new(answer))
    }

    async fn ask<T: Send + 'static>(
        &self,
        ask: impl FnOnce(&dyn Prompter) -> T + Send + 'static,
    ) -> Option<T> {
        let prompter = self.prompter.clone()?;
        tokio::task::spawn_blocking(move || ask(&*prompter))
            .await
            .ok()
    }
}
