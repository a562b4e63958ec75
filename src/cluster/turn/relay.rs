//! Turns one host's letters into its events. A worker that takes a turn over hears the host from
//! its start, and what it repeats is left out here.

use log::Level;
use rsalt_wire::Progress;

use super::OpenRun;
use super::messages::{End, TurnLetter};
use crate::jobs::cluster::Letter;
use crate::model::{Cause, Event, Fault};
use crate::secrets::JobSecrets;
use crate::session::Emit;

pub(super) struct Relay<'a> {
    run: &'a OpenRun,
    host: &'a str,
    secrets: &'a JobSecrets,
    emit: &'a dyn Emit,
    delivery: i32,
    has_started: bool,
    is_running: bool,
    /// How many messages of progress this delivery has brought, and the most that any has.
    progress: (usize, usize),
    next_line: u64,
}

impl<'a> Relay<'a> {
    pub fn new(
        run: &'a OpenRun,
        host: &'a str,
        secrets: &'a JobSecrets,
        emit: &'a dyn Emit,
    ) -> Self {
        Self {
            run,
            host,
            secrets,
            emit,
            delivery: 0,
            has_started: false,
            is_running: false,
            progress: (0, 0),
            next_line: 0,
        }
    }

    /// Gives the turn's end, if this letter is its last.
    pub async fn pass_on(&mut self, letter: &Letter) -> Option<End> {
        let (run, host) = (self.run, self.host);
        let opened = run.link.open(&[&run.id, host], &letter.sealed);
        let opened: TurnLetter = opened.unwrap_or_else(|error| {
            log::warn!("{host}: a letter from its worker is passed over, since {error}");
            TurnLetter::default()
        });
        if std::mem::replace(&mut self.delivery, letter.delivery) != letter.delivery {
            self.progress.0 = 0;
        }
        self.secrets.add_all(&opened.secrets.of_job);
        let own = opened.secrets.of_host;
        if !(own.everywhere.is_empty() && own.when_stored.is_empty()) {
            let (host, progress) = (host.to_owned(), Progress::Secrets(own));
            self.emit.emit(Event::Progress { host, progress }).await;
        }
        for remark in opened.remarks {
            let level = [Level::Warn, Level::Error][usize::from(remark.is_error)];
            log::log!(level, "{}", self.secrets.for_log(&remark.text));
        }
        for event in opened.events {
            if let Some(event) = self.if_new(event) {
                self.emit.emit(event).await;
            }
        }
        let unread = || {
            let message = "the last letter from its worker was altered in the database";
            End::unanswered(Fault::new(Cause::Protocol, message))
        };
        opened.end.or_else(|| letter.is_last.then(unread))
    }

    fn if_new(&mut self, event: Event) -> Option<Event> {
        let is_new = match event {
            Event::HostStarted { .. } => !std::mem::replace(&mut self.has_started, true),
            Event::HostRunning { .. } => !std::mem::replace(&mut self.is_running, true),
            Event::Progress {
                host,
                progress: Progress::Output(printed),
            } => {
                let progress = Progress::Output(printed.after(&mut self.next_line)?);
                return Some(Event::Progress { host, progress });
            }
            Event::Progress { .. } => {
                let (count, most) = self.progress;
                self.progress = (count + 1, most.max(count + 1));
                count >= most
            }
            _ => true,
        };
        is_new.then_some(event)
    }
}
