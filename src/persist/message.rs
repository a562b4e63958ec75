//! What is said on a holder's socket, before it turns to relaying a channel.

use std::io;
use std::time::Duration;

use rsalt_tree::Digest;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::UnixStream;

#[derive(Serialize, Deserialize)]
pub enum Call {
    /// Answered by a [`LoanAnswer`]. A borrower that is not `for_call` then sends a command line,
    /// and gets a second verdict on starting it.
    Borrow(LoanRequest),
    /// Answered by the roster ids of the held connections.
    List { stop: bool },
}

#[derive(Serialize, Deserialize)]
pub struct LoanRequest {
    pub name: String,
    pub fingerprint: Digest,
    /// Whether it wants `salt-call`, rather than to run a raw command.
    pub for_call: bool,
    pub idle: Duration,
    pub max_age: Duration,
}

#[derive(Serialize, Deserialize)]
pub enum LoanAnswer {
    Granted,
    Busy,
    /// Nothing has run, and the connection is closed.
    Declined(String),
}

pub async fn send(stream: &mut UnixStream, message: &impl Serialize) -> io::Result<()> {
    let frame = rsalt_wire::encode(message).map_err(io::Error::other)?;
    stream.write_all(&frame).await
}

pub async fn receive<T: DeserializeOwned>(stream: &mut UnixStream) -> io::Result<T> {
    let header = stream.read_u32().await?.to_be_bytes();
    let mut body = vec![0; rsalt_wire::body_len(header).map_err(io::Error::other)?];
    stream.read_exact(&mut body).await?;
    rsalt_wire::decode(&body).map_err(io::Error::other)
}
