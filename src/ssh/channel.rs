//! A running command, whichever transport carries it.

use std::io;

use bytes::Bytes;

use super::{embedded, openssh};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Output {
    Stdout(Bytes),
    Stderr(Bytes),
    /// Always the last.
    Exit(Exit),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Exit {
    Code(u32),
    /// A name without `SIG`, such as `KILL`.
    Signal(String),
}

pub struct Channel(pub(super) Writer, pub(super) Reader);

impl Channel {
    /// Keep reading while you write: a command whose output is not read stops taking input.
    pub fn split(self) -> (Writer, Reader) {
        (self.0, self.1)
    }
}

/// Which transport a connection, or a part of one, belongs to.
pub(super) enum Via<E, O> {
    Embedded(E),
    OpenSsh(O),
}

/// The command's stdin.
pub struct Writer(pub(super) Via<embedded::Writer, openssh::Writer>);

impl Writer {
    /// Waits until the host has room. Fails once the command or the link has ended.
    pub async fn write_all(&mut self, data: Bytes) -> io::Result<()> {
        match &mut self.0 {
            Via::Embedded(writer) => writer.write_all(data).await,
            Via::OpenSsh(writer) => writer.write_all(&data).await,
        }
    }

    pub async fn eof(&mut self) -> io::Result<()> {
        match &mut self.0 {
            Via::Embedded(writer) => writer.eof().await,
            Via::OpenSsh(writer) => writer.eof().await,
        }
    }
}

/// The command's output.
pub struct Reader(pub(super) Via<embedded::Reader, openssh::Reader>);

impl Reader {
    /// `None` with no [`Output::Exit`] before it means that the link was lost. Cancel-safe.
    pub async fn next(&mut self) -> Option<Output> {
        match &mut self.0 {
            Via::Embedded(reader) => reader.next().await,
            Via::OpenSsh(reader) => reader.next().await,
        }
    }
}
