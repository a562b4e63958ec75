//! A TCP connection that never waits on a delayed ACK.

use std::io::{self, ErrorKind};
use std::net::SocketAddr;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use futures_util::stream::{FuturesUnordered, StreamExt};
use rustix::io::Errno;
use tokio::io::{AsyncRead, AsyncWrite, BufReader, ReadBuf};
use tokio::net::{TcpSocket, TcpStream};

use super::Stream;
use crate::ssh::error::{Cause, ConnectError, Result};
use crate::ssh::options::{Family, Settings};

/// How long one address may stay silent before the next is tried beside it (RFC 8305).
const HEAD_START: Duration = Duration::from_millis(250);
const DESCRIPTOR_WAIT: Duration = Duration::from_millis(50);
/// russh reads a packet's length and body apart; this makes one system call of a small packet.
const READ_BUFFER: usize = 2048;

pub async fn dial(settings: &Settings) -> Result<Stream> {
    let found = tokio::net::lookup_host((settings.hostname.as_str(), settings.port)).await;
    let found = found.map_err(|error| resolution_error(&settings.hostname, &error.to_string()))?;
    let mut addresses = found.filter(|address| match settings.family {
        None => true,
        Some(Family::V4) => address.is_ipv4(),
        Some(Family::V6) => address.is_ipv6(),
    });
    let mut failure =
        resolution_error(&settings.hostname, "it has no address in the AddressFamily");
    let mut attempts = FuturesUnordered::new();
    loop {
        attempts.extend(addresses.next().map(|address| connect(address, settings)));
        match tokio::time::timeout(HEAD_START, attempts.next()).await {
            Ok(Some(Ok(stream))) => {
                return Ok(Box::new(BufReader::with_capacity(
                    READ_BUFFER,
                    QuickAck(stream),
                )));
            }
            Ok(Some(Err(error))) => failure = connection_error(settings, &error),
            Ok(None) => return Err(failure),
            Err(_) => {}
        }
    }
}

async fn connect(address: SocketAddr, settings: &Settings) -> io::Result<TcpStream> {
    log::debug!("{}: connecting to {address}", settings.address());
    let socket = new_socket(address).await?;
    socket.set_nodelay(true)?;
    socket.set_keepalive(true)?;
    if let Some(source) = settings.bind_address {
        socket.bind((source, 0).into())?;
    }
    let stream = socket.connect(address).await?;
    // SSH keepalives queue behind a stalled upload, so the kernel must notice that one.
    #[cfg(target_os = "linux")]
    if let Some(interval) = settings.keepalive_interval {
        let patience = interval.saturating_mul(settings.keepalive_count.saturating_add(1));
        let _ = socket2::SockRef::from(&stream).set_tcp_user_timeout(Some(patience));
    }
    Ok(stream)
}

/// Hosts queue for descriptors before they dial, but that count cannot see all that use one.
async fn new_socket(address: SocketAddr) -> io::Result<TcpSocket> {
    loop {
        let socket = match address {
            SocketAddr::V4(_) => TcpSocket::new_v4(),
            SocketAddr::V6(_) => TcpSocket::new_v6(),
        };
        match socket.as_ref().err().and_then(Errno::from_io_error) {
            Some(Errno::MFILE | Errno::NFILE) => tokio::time::sleep(DESCRIPTOR_WAIT).await,
            _ => return socket,
        }
    }
}

pub fn resolution_error(hostname: &str, reason: &str) -> ConnectError {
    let reason = reason.trim_start_matches("failed to lookup address information: ");
    ConnectError::new(
        Cause::Dns,
        format!("ssh: Could not resolve hostname {hostname}: {reason}"),
    )
    .hint("check `host` in the roster")
    .transient(reason.contains("Temporary") || reason.contains("Try again"))
}

fn connection_error(settings: &Settings, error: &io::Error) -> ConnectError {
    let (cause, hint) = match error.kind() {
        ErrorKind::ConnectionRefused => {
            (Cause::Refused, "check the port, and that sshd is running")
        }
        ErrorKind::TimedOut => (
            Cause::Timeout,
            "check that the host is up, and any firewall on the way",
        ),
        _ => (
            Cause::Unreachable,
            "check the address, and that the host is up",
        ),
    };
    let reason = error.to_string();
    let reason = reason.split(" (os error").next().unwrap_or_default();
    ConnectError::new(
        cause,
        // OpenSSH's words, which scripts match.
        format!("ssh: connect to host {}: {reason}", settings.address()),
    )
    .hint(hint)
}

/// sshd leaves Nagle's algorithm on, so its second small packet waits for our ACK of the first,
/// which Linux delays by 40 ms. `TCP_QUICKACK` prevents that, but the kernel keeps resetting it.
struct QuickAck(TcpStream);

impl QuickAck {
    fn rearm(&self) {
        #[cfg(target_os = "linux")]
        let _ = socket2::SockRef::from(&self.0).set_tcp_quickack(true);
    }
}

impl AsyncRead for QuickAck {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let read = ready!(Pin::new(&mut self.0).poll_read(cx, buf));
        self.rearm();
        Poll::Ready(read)
    }
}

impl AsyncWrite for QuickAck {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &[u8],
    ) -> Poll<io::Result<usize>> {
        let written = ready!(Pin::new(&mut self.0).poll_write(cx, buf));
        self.rearm();
        Poll::Ready(written)
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_shutdown(cx)
    }
}
