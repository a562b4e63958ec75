//! A stream through a bastion.
//!
//! russh has no flow control per channel: one that is not read stalls the whole connection, and
//! with it every host behind the bastion. So a task drains each tunnel into a queue of its own.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use russh::{ChannelMsg, ChannelOpenFailure, ChannelReadHalf};
use tokio::sync::{Semaphore, mpsc};
use tokio_util::io::StreamReader;
use tokio_util::sync::CancellationToken;

use super::{Severable, Stream};
use crate::ssh::client::Session;
use crate::ssh::error::{Cause, ConnectError, Result};
use crate::ssh::options::Settings;

/// Twice what a host that respects our window can have in flight.
const MOST_QUEUED: usize = 2 * crate::ssh::client::WINDOW as usize;
/// How long a full queue may hold up the other hosts before its tunnel is cut.
const LONGEST_STALL: Duration = Duration::from_secs(10);

/// The tunnel is closed when the stream is dropped.
pub async fn open(bastion: &Session, to: &Settings) -> Result<Stream> {
    let opening =
        bastion
            .handle
            .channel_open_direct_tcpip(&to.hostname, to.port.into(), "127.0.0.1", 65535);
    let (incoming, outgoing) = opening.await.map_err(|error| refusal(error, to))?.split();
    let closed = CancellationToken::new();
    let writer = Severable::new(Box::pin(outgoing.make_writer()), closed.clone());

    let room = Arc::new(Semaphore::new(MOST_QUEUED));
    let (queue, mut queued) = mpsc::unbounded_channel::<Bytes>();
    let freed = room.clone();
    let chunks = futures_util::stream::poll_fn(move |cx| {
        let chunk = queued.poll_recv(cx);
        chunk.map(|chunk| {
            chunk
                .inspect(|chunk| freed.add_permits(chunk.len()))
                .map(io::Result::Ok)
        })
    });
    tokio::spawn(async move {
        tokio::select! {
            () = drain(incoming, &queue, &room) => {}
            () = queue.closed() => {}
        }
        drop(queue);
        closed.cancel();
        let _ = outgoing.close().await;
    });
    Ok(Box::new(tokio::io::join(StreamReader::new(chunks), writer)))
}

async fn drain(
    mut incoming: ChannelReadHalf,
    queue: &mpsc::UnboundedSender<Bytes>,
    room: &Semaphore,
) {
    loop {
        match incoming.wait().await {
            Some(ChannelMsg::Data { data }) if !data.is_empty() => {
                let size = u32::try_from(data.len()).unwrap_or(u32::MAX);
                let Ok(Ok(space)) =
                    tokio::time::timeout(LONGEST_STALL, room.acquire_many(size)).await
                else {
                    return;
                };
                space.forget();
                let _ = queue.send(data);
            }
            Some(ChannelMsg::Eof | ChannelMsg::Close) | None => return,
            Some(_) => {}
        }
    }
}

fn refusal(error: russh::Error, to: &Settings) -> ConnectError {
    match error {
        russh::Error::ChannelOpenFailure(ChannelOpenFailure::AdministrativelyProhibited) => {
            ConnectError::new(
                Cause::Refused,
                format!("The bastion does not allow connections to {}", to.address()),
            )
            .hint("see AllowTcpForwarding and PermitOpen in its sshd_config")
            .transient(false)
        }
        russh::Error::ChannelOpenFailure(_) => ConnectError::new(
            Cause::Unreachable,
            format!("The bastion could not connect to {}", to.address()),
        )
        .hint("check the name and the port as the bastion sees them"),
        other => {
            log::debug!("the bastion's connection ended: {other}");
            ConnectError::new(Cause::Unreachable, "The connection to the bastion was lost")
        }
    }
}
