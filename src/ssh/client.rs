//! One SSH connection from its handshake on, and our answers to what the server starts.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use parking_lot::Mutex;
use russh::client::{self, ChannelOpenHandle, DisconnectReason, Handle, Msg};
use russh::keys::PublicKeyOrCertificate;
use russh::keys::agent::AgentSessionBinding;
use russh::keys::ssh_key::public::KeyData;
use russh::{Channel, SshId};
use tokio::sync::Semaphore;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::error::{Cause, ConnectError, Result, printable};
use super::link::{Duplex, Severable, Stream};
use super::login::agent;
use super::options::Settings;
use super::trust::{Record, Verdict};

/// How much a host may send ahead. It waits in the kernel or on the host, not in our memory.
pub const WINDOW: u32 = 2 << 20;
/// Packets that have arrived and wait for the reader.
const QUEUED_PACKETS: usize = 8;
const MOST_NOTICE_BYTES: usize = 16 << 10;
const MOST_FORWARDED_CHANNELS: usize = 256;
/// How long a connection may take to send its last bytes.
pub const FLUSH_WAIT: Duration = Duration::from_secs(2);

/// Dropping it cuts the connection.
pub struct Session {
    pub handle: Handle<Client>,
    pub settings: Arc<Settings>,
    /// See [`Verdict::Suspect`].
    pub is_suspect: bool,
    /// The host's key, if it is not on file.
    pub unknown_key: Option<KeyData>,
    /// Cancelled when the connection has ended, for whatever reason.
    pub ended: CancellationToken,
    /// The bastion just before it, which must stay open for as long.
    pub through: Option<Arc<Session>>,
    heard: Arc<Heard>,
    _sever: DropGuard,
}

/// What the connection's task learns for us.
#[derive(Default)]
struct Heard {
    verdict: OnceLock<Verdict>,
    binding: OnceLock<AgentSessionBinding>,
    notices: Mutex<String>,
    farewell: OnceLock<String>,
}

impl Session {
    /// Exchanges keys. `ended` is cancelled when the connection ends, and ends it if cancelled.
    pub async fn start(
        stream: Stream,
        settings: Arc<Settings>,
        record: Record,
        ended: CancellationToken,
    ) -> Result<Self> {
        let config = client::Config {
            client_id: SshId::Standard(concat!("SSH-2.0-rsalt_", env!("CARGO_PKG_VERSION")).into()),
            preferred: settings.algorithms.offer(
                |algorithm| record.knows_type(algorithm),
                record.knows_authority(),
            ),
            limits: settings.rekey.clone(),
            window_size: WINDOW,
            channel_buffer_size: QUEUED_PACKETS,
            keepalive_interval: settings.keepalive_interval,
            keepalive_max: settings.keepalive_count.max(1) as usize,
            gex: client::GexParams::new(2048, 3072, 8192)?,
            ..Default::default()
        };
        let heard = Arc::<Heard>::default();
        let sever = ended.clone().drop_guard();
        let client = Client {
            settings: settings.clone(),
            record,
            heard: heard.clone(),
            forwarded: Arc::new(Semaphore::new(MOST_FORWARDED_CHANNELS)),
            ended: ended.clone(),
        };
        let handle = client::connect_stream(
            Arc::new(config),
            Severable::new(stream, ended.clone()),
            client,
        )
        .await?;
        if let Some(binding) = handle.agent_session_binding() {
            let _ = heard.binding.set(binding.clone());
        }
        let (is_suspect, unknown_key) = match heard.verdict.get() {
            Some(Verdict::Trusted) => (false, None),
            Some(Verdict::Suspect) => (true, None),
            Some(Verdict::Unknown(key)) => (false, Some(key.clone())),
            None => return Err(ConnectError::new(Cause::Protocol, "The host showed no key")),
        };
        Ok(Self {
            handle,
            settings,
            is_suspect,
            unknown_key,
            ended,
            through: None,
            heard,
            _sever: sever,
        })
    }

    /// The banners that the server showed during the login.
    pub fn notices(&self) -> String {
        self.heard.notices.lock().clone()
    }

    /// Why the server hung up, if it said.
    pub async fn farewell(&self) -> String {
        let _ = tokio::time::timeout(FLUSH_WAIT, self.ended.cancelled()).await;
        self.heard.farewell.get().cloned().unwrap_or_default()
    }

    /// Sends what is queued, then closes the stream. It sends no DISCONNECT: on reading one, sshd
    /// exits without passing the data before it on to the command.
    pub async fn close(self) {
        drop(self.handle);
        let _ = tokio::time::timeout(FLUSH_WAIT, self.ended.cancelled()).await;
    }
}

pub fn timed_out(settings: &Settings, when: &str) -> ConnectError {
    let message = format!(
        "Connection to {} timed out after {} s {when}",
        settings.address(),
        settings.timeout.as_secs()
    );
    ConnectError::new(Cause::Timeout, message)
        .hint("check that the host is up, or raise `timeout` in the roster")
}

pub struct Client {
    settings: Arc<Settings>,
    record: Record,
    heard: Arc<Heard>,
    forwarded: Arc<Semaphore>,
    ended: CancellationToken,
}

impl Drop for Client {
    fn drop(&mut self) {
        self.ended.cancel();
    }
}

impl Client {
    /// Joins a channel that the server opened to a local stream. Dropping `reply` refuses it.
    fn forward<S: Duplex>(
        &self,
        channel: Channel<Msg>,
        reply: ChannelOpenHandle,
        open: impl Future<Output = Option<S>> + Send + 'static,
    ) {
        let Some(Verdict::Trusted | Verdict::Unknown(_)) = self.heard.verdict.get() else {
            return;
        };
        let Ok(place) = self.forwarded.clone().try_acquire_owned() else {
            return;
        };
        tokio::spawn(self.ended.clone().run_until_cancelled_owned(async move {
            let Some(mut local) = open.await else { return };
            reply.accept().await;
            let _ = tokio::io::copy_bidirectional(&mut local, &mut channel.into_stream()).await;
            drop(place);
        }));
    }
}

impl client::Handler for Client {
    type Error = ConnectError;

    async fn check_server_key(&mut self, shown: &PublicKeyOrCertificate) -> Result<bool> {
        Ok(self
            .heard
            .verdict
            .set(self.record.judge(shown, &self.settings)?)
            .is_ok())
    }

    async fn kex_done(
        &mut self,
        _: Option<&[u8]>,
        names: &russh::Names,
        session: &mut client::Session,
    ) -> Result<()> {
        log::debug!(
            "{}: {} agreed on {}, {} and {}",
            self.settings.address(),
            printable(&String::from_utf8_lossy(session.remote_sshid())),
            names.kex.as_ref(),
            names.key,
            names.client_cipher.as_ref(),
        );
        Ok(())
    }

    async fn auth_banner(&mut self, banner: &str, _: &mut client::Session) -> Result<()> {
        log::debug!("{}: banner: {}", self.settings.address(), printable(banner));
        let mut notices = self.heard.notices.lock();
        if notices.len() < MOST_NOTICE_BYTES {
            notices.push_str(banner);
        }
        Ok(())
    }

    async fn disconnected(&mut self, reason: DisconnectReason<ConnectError>) -> Result<()> {
        if let DisconnectReason::ReceivedDisconnect(info) = reason {
            let farewell = self.heard.farewell.get_or_init(|| printable(&info.message));
            log::debug!("{}: the host hung up: {farewell}", self.settings.address());
        }
        Ok(())
    }

    async fn server_channel_open_agent_forward(
        &mut self,
        channel: Channel<Msg>,
        reply: ChannelOpenHandle,
        _: &mut client::Session,
    ) -> Result<()> {
        if let Some(socket) = self.settings.forwarded_agent.clone() {
            let binding = self.heard.binding.get().cloned();
            self.forward(channel, reply, async move {
                Some(
                    agent::connect(&socket, binding.as_ref(), true)
                        .await
                        .ok()?
                        .into_inner(),
                )
            });
        }
        Ok(())
    }

    async fn server_channel_open_forwarded_tcpip(
        &mut self,
        channel: Channel<Msg>,
        address: &str,
        port: u32,
        _: &str,
        _: u32,
        reply: ChannelOpenHandle,
        _: &mut client::Session,
    ) -> Result<()> {
        let on_port = self
            .settings
            .remote_forwards
            .iter()
            .filter(|forward| u32::from(forward.listen_port) == port);
        if let Some(forward) = on_port
            .min_by_key(|forward| forward.listen_address != address)
            .cloned()
        {
            self.forward(channel, reply, async move {
                let stream =
                    tokio::net::TcpStream::connect((forward.host.as_str(), forward.port)).await;
                let stream = stream
                    .inspect_err(|error| {
                        log::warn!(
                            "cannot forward to {} port {}: {error}",
                            forward.host,
                            forward.port
                        )
                    })
                    .ok()?;
                stream.set_nodelay(true).ok().map(|()| stream)
            });
        }
        Ok(())
    }

    // russh accepts the remaining kinds of channel unless told otherwise.

    async fn server_channel_open_session(
        &mut self,
        _: Channel<Msg>,
        _: ChannelOpenHandle,
        _: &mut client::Session,
    ) -> Result<()> {
        Ok(())
    }

    async fn server_channel_open_x11(
        &mut self,
        _: Channel<Msg>,
        _: &str,
        _: u32,
        _: ChannelOpenHandle,
        _: &mut client::Session,
    ) -> Result<()> {
        Ok(())
    }

    async fn server_channel_open_direct_tcpip(
        &mut self,
        _: Channel<Msg>,
        _: &str,
        _: u32,
        _: &str,
        _: u32,
        _: ChannelOpenHandle,
        _: &mut client::Session,
    ) -> Result<()> {
        Ok(())
    }

    async fn server_channel_open_direct_streamlocal(
        &mut self,
        _: Channel<Msg>,
        _: &str,
        _: ChannelOpenHandle,
        _: &mut client::Session,
    ) -> Result<()> {
        Ok(())
    }

    async fn server_channel_open_forwarded_streamlocal(
        &mut self,
        _: Channel<Msg>,
        _: &str,
        _: ChannelOpenHandle,
        _: &mut client::Session,
    ) -> Result<()> {
        Ok(())
    }
}
