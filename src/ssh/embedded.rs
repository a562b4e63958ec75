//! Commands on a connection of the built-in client.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};
use std::time::Duration;

use bytes::Bytes;
use futures_util::future::BoxFuture;
use russh::client::Msg;
use russh::{ChannelMsg, ChannelReadHalf, ChannelWriteHalf, Sig};
use tokio_util::sync::CancellationToken;

use super::channel::{Exit, Output};
use super::client::{Session, timed_out};
use super::error::{Cause, ConnectError, Result, printable};

/// What `ssh` exits with when the fault is not the command's.
const SSH_FAILED: u32 = 255;
/// How long after a command's exit a child that it left behind may keep us listening in silence.
const LINGER: Duration = Duration::from_millis(250);
/// With pauses that double, these tries last five seconds.
const REOPEN_TRIES: u32 = 9;
const FIRST_REOPEN_PAUSE: Duration = Duration::from_millis(10);

/// russh ends a connection gently once nothing can write to it. So the connection owns all that
/// can, and readers and writers only borrow.
pub struct Connection {
    session: Arc<Session>,
    inputs: parking_lot::Mutex<Vec<Arc<ChannelWriteHalf<Msg>>>>,
    has_run: AtomicBool,
}

impl Connection {
    pub async fn new(session: Session) -> Result<Self> {
        let settings = &session.settings;
        for forward in settings
            .remote_forwards
            .iter()
            .filter(|_| !session.is_suspect)
        {
            let request = session
                .handle
                .tcpip_forward(&forward.listen_address, forward.listen_port.into());
            let reply = tokio::time::timeout(settings.timeout, request).await;
            if reply
                .map_err(|_| timed_out(settings, "while forwarding a port"))?
                .is_err()
            {
                let message = format!(
                    "{} refused to forward its port {}",
                    settings.hostname, forward.listen_port
                );
                if settings.require_forwards {
                    return Err(ConnectError::new(Cause::Refused, message)
                        .hint("the port may be in use, or AllowTcpForwarding off"));
                }
                log::warn!("{message}");
            }
        }
        Ok(Self {
            session: Arc::new(session),
            inputs: Default::default(),
            has_run: AtomicBool::new(false),
        })
    }

    /// The requests go out together, and input may follow before any is answered.
    pub async fn exec(&self, command: &str, pty: bool) -> Result<(Writer, Reader)> {
        let settings = &self.session.settings;
        let opening = tokio::time::timeout(settings.timeout, self.open_session());
        let (output, input) = opening
            .await
            .map_err(|_| timed_out(settings, "while opening a session"))??
            .split();
        if settings.forwarded_agent.is_some() && !self.session.is_suspect {
            input.agent_forward(false).await?;
        }
        if pty {
            input.request_pty(false, "dumb", 0, 0, 0, 0, &[]).await?;
        }
        for (name, value) in &settings.environment {
            input.set_env(false, name, value).await?;
        }
        input.exec(true, command).await?;

        let input = Arc::new(input);
        let closed = self.session.ended.child_token();
        let writer = Writer {
            input: Arc::downgrade(&input),
            closed: closed.clone(),
        };
        self.inputs.lock().push(input);
        let session = Arc::downgrade(&self.session);
        Ok((
            writer,
            Reader {
                output,
                session,
                closed,
                exit: None,
                at_eof: false,
                is_done: false,
                drained: None,
            },
        ))
    }

    /// Under `MaxSessions 1` the host refuses a session until it has cleared the last one away.
    async fn open_session(&self) -> Result<russh::Channel<Msg>, russh::Error> {
        let is_first = !self.has_run.swap(true, Ordering::Relaxed);
        let mut pauses = (0..REOPEN_TRIES).map(|tries| FIRST_REOPEN_PAUSE * (1 << tries));
        loop {
            match (
                self.session.handle.channel_open_session().await,
                pauses.next(),
            ) {
                (Err(russh::Error::ChannelOpenFailure(_)), Some(pause)) if !is_first => {
                    let has_no_writer = |input: &mut Arc<_>| Arc::weak_count(input) == 0;
                    let unused = Vec::from_iter(self.inputs.lock().extract_if(.., has_no_writer));
                    for input in unused {
                        let _ = input.close().await;
                    }
                    tokio::time::sleep(pause).await;
                }
                (opened, _) => return opened,
            }
        }
    }

    pub fn is_trusted(&self) -> bool {
        let mut way =
            std::iter::successors(Some(&self.session), |session| session.through.as_ref());
        !way.any(|session| session.is_suspect)
    }

    pub async fn close_channels(&self) {
        let inputs = std::mem::take(&mut *self.inputs.lock());
        for input in inputs {
            let _ = input.close().await;
        }
    }

    pub async fn ping(&self) -> bool {
        let handle = &self.session.handle;
        handle.send_ping().await.is_ok()
            && !handle.is_closed()
            && !self.session.ended.is_cancelled()
    }

    pub async fn lost(&self) {
        self.session.ended.cancelled().await;
    }

    pub async fn close(self) {
        drop(self.inputs);
        if let Some(session) = Arc::into_inner(self.session) {
            session.close().await;
        }
    }
}

pub struct Writer {
    input: Weak<ChannelWriteHalf<Msg>>,
    closed: CancellationToken,
}

impl Writer {
    pub async fn write_all(&self, data: Bytes) -> io::Result<()> {
        let input = self.input.upgrade().ok_or(io::ErrorKind::BrokenPipe)?;
        self.while_open(input.data_bytes(data)).await
    }

    pub async fn eof(&self) -> io::Result<()> {
        let input = self.input.upgrade().ok_or(io::ErrorKind::BrokenPipe)?;
        self.while_open(input.eof()).await
    }

    /// russh would wait for ever for room in a channel that has closed.
    async fn while_open(
        &self,
        sending: impl Future<Output = Result<(), russh::Error>>,
    ) -> io::Result<()> {
        let sent = self.closed.run_until_cancelled(sending).await;
        sent.and_then(Result::ok)
            .ok_or_else(|| io::ErrorKind::BrokenPipe.into())
    }
}

pub struct Reader {
    output: ChannelReadHalf,
    session: Weak<Session>,
    closed: CancellationToken,
    /// Held back, as sshd may report it before the last of the output.
    exit: Option<Exit>,
    at_eof: bool,
    is_done: bool,
    /// In a mutex only so that the reader is `Sync`.
    drained: Option<parking_lot::Mutex<BoxFuture<'static, ()>>>,
}

impl Reader {
    pub async fn next(&mut self) -> Option<Output> {
        while !(self.is_done || self.at_eof && self.exit.is_some()) {
            let message = if self.exit.is_some() {
                self.after_exit().await
            } else {
                self.output.wait().await
            };
            match message {
                Some(ChannelMsg::Data { data }) => return Some(Output::Stdout(data)),
                Some(ChannelMsg::ExtendedData { data, .. }) => return Some(Output::Stderr(data)),
                Some(ChannelMsg::ExitStatus { exit_status }) => {
                    self.exit = Some(Exit::Code(exit_status))
                }
                Some(ChannelMsg::ExitSignal { signal_name, .. }) => {
                    self.exit = Some(Exit::Signal(name(&signal_name)))
                }
                Some(ChannelMsg::Eof) => self.at_eof = true,
                Some(ChannelMsg::Failure) => {
                    (self.exit, self.is_done) = (Some(Exit::Code(SSH_FAILED)), true);
                    return Some(Output::Stderr("The host refused to run a command\n".into()));
                }
                Some(ChannelMsg::Close) => self.is_done = true,
                // The link is lost, and perhaps the end of the output with it.
                None => (self.exit, self.is_done) = (None, true),
                Some(_) => {}
            }
        }
        self.is_done = true;
        self.closed.cancel();
        self.exit.take().map(Output::Exit)
    }

    /// A background child can hold the output open for ever. The command's own output is complete
    /// once the host has answered us twice with nothing in between.
    async fn after_exit(&mut self) -> Option<ChannelMsg> {
        let session = self.session.clone();
        let drained = self.drained.get_or_insert_with(|| {
            parking_lot::Mutex::new(Box::pin(async move {
                tokio::time::sleep(LINGER).await;
                let Some(session) = session.upgrade() else {
                    return;
                };
                for _ in 0..2 {
                    let _ = session.handle.send_ping().await;
                }
                if session.handle.is_closed() {
                    std::future::pending().await
                }
            }))
        });
        let message = tokio::select! {
            biased;
            message = self.output.wait() => message,
            () = drained.get_mut() => Some(ChannelMsg::Close),
        };
        self.drained = None;
        message
    }
}

fn name(signal: &Sig) -> String {
    match signal {
        Sig::Custom(name) => printable(name),
        known => format!("{known:?}"),
    }
}
