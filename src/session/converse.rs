//! The exchange with `salt-call`, from the request to the reply.

use std::future::pending;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use rsalt_wire::{FromHost, Gone, MAX_FRAME_LEN, Printed, Progress, Question, Reply, ToHost};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc};
use tokio::time::{Instant, timeout};
use tokio_util::sync::CancellationToken;

use super::inbox::Inbox;
use super::{AttemptError, Wire};
use crate::model::{Cause, Event, Host};
use crate::serve::{HostServer, Response};
use crate::ssh::Writer;

/// The most messages that one connection may bring, beside the lines of its commands.
const MAX_MESSAGES: u64 = 1_000_000;
/// What a waiting question costs at the least, against a budget of one full frame.
const QUESTION_OVERHEAD: usize = 4096;
/// How long the host gets to act on an acknowledgement.
const ACKNOWLEDGE_TIMEOUT: Duration = Duration::from_secs(5);
/// The longest that a host is believed to wait for a confirmation.
const LONGEST_WINDOW: Duration = Duration::from_secs(7 * 24 * 3600);

/// How far a job has come on a host. It lasts across connections.
#[derive(Default)]
pub struct StageTracker {
    stage: Mutex<Stage>,
    next_progress: Mutex<u64>,
    next_line: Mutex<u64>,
    confirm_by: Mutex<Option<Instant>>,
    is_unconfirmed: CancellationToken,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Stage {
    /// Nothing can have run.
    #[default]
    Unsent,
    /// The request may have arrived.
    Sent,
    /// The job changes nothing, so it may be run again.
    Harmless,
    Running,
}

impl StageTracker {
    pub fn stage(&self) -> Stage {
        *self.stage.lock()
    }

    /// Returns the stage that was left.
    pub fn enter(&self, stage: Stage) -> Stage {
        std::mem::replace(&mut *self.stage.lock(), stage)
    }

    /// When the host undoes the job at the latest, if it has asked for a confirmation.
    pub fn confirm_by(&self) -> Option<Instant> {
        *self.confirm_by.lock()
    }

    pub async fn asked_to_confirm(&self) {
        self.is_unconfirmed.cancelled().await;
    }

    /// Whether no earlier connection brought this progress message.
    fn is_news(&self, number: u64) -> bool {
        let next = &mut *self.next_progress.lock();
        let is_news = number >= *next;
        *next = number.saturating_add(1).max(*next);
        is_news
    }
}

/// Where a host's events go.
pub trait Emit: Sync {
    fn emit(&self, event: Event) -> BoxFuture<'_, ()>;
}

type Asked = (u64, Question, OwnedSemaphorePermit);

/// Sends `opening` and serves the host until it replies, or says that it has no reply.
pub async fn converse(
    wire: &mut Wire,
    opening: ToHost,
    tracker: &StageTracker,
    server: &Arc<HostServer>,
    events: &dyn Emit,
) -> Result<Result<Reply, Gone>, AttemptError> {
    let opening = rsalt_wire::encode(&opening).map_err(|error| {
        AttemptError::permanent(
            Cause::Config,
            format!("the job's arguments cannot be sent: {error}"),
        )
    })?;
    let before = tracker.stage();
    if before == Stage::Unsent {
        tracker.enter(Stage::Sent);
    }
    let (questions, asked) = mpsc::unbounded_channel();
    let speak = async {
        // A failed write shows as the end of the reading side, which may still hold the reply.
        if wire.writer.write_all(opening.into()).await.is_ok() {
            let _ = answer_all(&mut wire.writer, asked, server).await;
        }
        pending().await
    };
    let listener = Listener {
        host: server.host(),
        tracker,
        before,
        events,
        questions,
    };
    tokio::select! {
        ended = listener.listen(&mut wire.inbox) => ended,
        never = speak => never,
    }
}

impl Wire {
    /// Lets the host forget the reply. sshd drops what is unread when a client leaves, so this
    /// waits for `salt-call` to end.
    pub async fn acknowledge(mut self) {
        let part = async {
            if send(&mut self.writer, &ToHost::Ack).await.is_ok() {
                while self.inbox.fill().await {
                    self.inbox.buffer.clear();
                }
            }
        };
        let _ = timeout(ACKNOWLEDGE_TIMEOUT, part).await;
    }
}

struct Listener<'a> {
    host: &'a Host,
    tracker: &'a StageTracker,
    /// The stage before this connection.
    before: Stage,
    events: &'a dyn Emit,
    questions: mpsc::UnboundedSender<Asked>,
}

impl Listener<'_> {
    async fn listen(self, inbox: &mut Inbox) -> Result<Result<Reply, Gone>, AttemptError> {
        let backlog = Arc::new(Semaphore::new(MAX_FRAME_LEN + QUESTION_OVERHEAD));
        let patience = self.host.timeout.unwrap_or(Host::DEFAULT_TIMEOUT);
        let silent = |_| {
            AttemptError::permanent(
                Cause::Timeout,
                "timed out: salt-call started, but did not answer the request",
            )
        };
        let mut frame = timeout(patience, next_frame(inbox))
            .await
            .map_err(silent)??;
        let host = || self.host.id.clone();
        // Progress is stored, so past a limit it is dropped. The reply holds all that matters.
        // Secrets have a limit of their own, since that reply is masked by them.
        let (mut progress_len, mut secrets_len) = (0, 0);
        let mut count = 0;
        while count < MAX_MESSAGES {
            let message = rsalt_wire::decode(&frame).map_err(garbage)?;
            count += u64::from(!matches!(message, FromHost::Printed(_)));
            match message {
                FromHost::Printed(printed) => self.pass_on(printed, frame.len()).await?,
                FromHost::Progress {
                    progress: Progress::Output(_),
                    ..
                } => return Err(garbage("its lines have no numbers")),
                FromHost::Started { pid, recorded } => {
                    log::debug!("{}: the job runs as PID {pid}", self.host.id);
                    let stage = if recorded {
                        Stage::Running
                    } else {
                        Stage::Harmless
                    };
                    if self.tracker.enter(stage) == Stage::Sent {
                        self.events.emit(Event::HostRunning { host: host() }).await;
                    }
                }
                FromHost::Refused(why) => {
                    self.tracker.enter(self.before);
                    return Err(AttemptError::permanent(Cause::Thin, why));
                }
                FromHost::Ask { id, question } => {
                    let cost = (frame.len() + QUESTION_OVERHEAD) as u32;
                    let permit = Arc::clone(&backlog).try_acquire_many_owned(cost);
                    let permit = permit.map_err(|_| garbage("it asks faster than it reads"))?;
                    let _ = self.questions.send((id, question, permit));
                }
                FromHost::Progress { number, progress } => {
                    let total = match progress {
                        Progress::Secrets(_) => &mut secrets_len,
                        _ => &mut progress_len,
                    };
                    *total += frame.len() + QUESTION_OVERHEAD / 8;
                    if *total <= MAX_FRAME_LEN && self.tracker.is_news(number) {
                        self.events
                            .emit(Event::Progress {
                                host: host(),
                                progress,
                            })
                            .await;
                    }
                }
                FromHost::Unconfirmed { within } => {
                    let deadline = Instant::now() + within.min(LONGEST_WINDOW);
                    *self.tracker.confirm_by.lock() = Some(deadline);
                    self.tracker.is_unconfirmed.cancel();
                }
                FromHost::Reply(reply) => return Ok(Ok(reply)),
                FromHost::Gone(gone) => return Ok(Err(gone)),
            }
            frame = next_frame(inbox).await?;
        }
        Err(garbage(format_args!(
            "over {MAX_MESSAGES} messages came with no reply"
        )))
    }

    async fn pass_on(&self, printed: Printed, frame_len: usize) -> Result<(), AttemptError> {
        // A line end would let it speak in another host's name.
        let is_broken = |line: &rsalt_wire::Line| line.text.contains(['\n', '\r']);
        if frame_len > Printed::MAX_FRAME_LEN || printed.lines.iter().any(is_broken) {
            return Err(garbage("its lines are not cut as they should be"));
        }
        let news = printed.after(&mut self.tracker.next_line.lock());
        if let Some(progress) = news.map(Progress::Output) {
            let host = self.host.id.clone();
            self.events.emit(Event::Progress { host, progress }).await;
        }
        Ok(())
    }
}

async fn next_frame(inbox: &mut Inbox) -> Result<bytes::Bytes, AttemptError> {
    loop {
        if let Some(frame) = inbox.take_frame().map_err(garbage)? {
            return Ok(frame);
        }
        if inbox.unframed > 2 * MAX_FRAME_LEN {
            return Err(garbage("its stderr does not end"));
        }
        if !inbox.fill().await {
            return Err(match inbox.exit {
                Some(_) => {
                    AttemptError::transient(Cause::LinkLost, "salt-call ended with no reply")
                }
                None => AttemptError::link_lost(),
            });
        }
    }
}

async fn answer_all(
    writer: &mut Writer,
    mut asked: mpsc::UnboundedReceiver<Asked>,
    server: &Arc<HostServer>,
) -> std::io::Result<()> {
    while let Some((id, question, _place_in_backlog)) = asked.recv().await {
        let answer = match server.respond(question).await {
            Ok(Response::Answer(answer)) => Ok(answer),
            Ok(Response::Files(mut files)) => {
                while let Some(frames) = files.next_frames().await {
                    writer.write_all(frames.into()).await?;
                }
                Ok(rsalt_wire::Answer::Done)
            }
            Ok(Response::Pillar(pillar)) => match pillar.frame(id) {
                Ok(pieces) => {
                    for piece in pieces {
                        writer.write_all(piece).await?;
                    }
                    continue;
                }
                Err(error) => Err(format!("the pillar cannot be sent: {error}")),
            },
            Err(error) => Err(error.to_string()),
        };
        let frame = rsalt_wire::encode(&ToHost::Answer {
            question: id,
            answer,
        })
        .or_else(|error| {
            let answer = Err(format!("the controller's answer cannot be sent: {error}"));
            rsalt_wire::encode(&ToHost::Answer {
                question: id,
                answer,
            })
        });
        writer
            .write_all(frame.map_err(std::io::Error::other)?.into())
            .await?;
    }
    Ok(())
}

async fn send(writer: &mut Writer, message: &ToHost) -> std::io::Result<()> {
    writer
        .write_all(
            rsalt_wire::encode(message)
                .map_err(std::io::Error::other)?
                .into(),
        )
        .await
}

fn garbage(cause: impl std::fmt::Display) -> AttemptError {
    AttemptError::permanent(Cause::Protocol, format!("the host sent garbage: {cause}"))
}
