//! A running command, whichever transport carries it.

use std::io;

use bytes::Bytes;

use super::{embedded, openssh, relayed};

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
    /// To a program on the controller itself.
    pub fn local(program: &mut tokio::process::Command) -> io::Result<Self> {
        let (writer, reader) = openssh::start_here(program)?;
        Ok(Self(
            Writer(Stream::OpenSsh(writer)),
            Reader(Stream::OpenSsh(reader)),
        ))
    }

    pub fn join(writer: Writer, reader: Reader) -> Self {
        Self(writer, reader)
    }

    /// Keep reading while you write: a command whose output is not read stops taking input.
    pub fn split(self) -> (Writer, Reader) {
        (self.0, self.1)
    }
}

/// What carries one direction of a channel.
pub(super) enum Stream<E, O, R> {
    Embedded(E),
    OpenSsh(O),
    Relayed(R),
}

/// The command's stdin.
pub struct Writer(pub(super) Stream<embedded::Writer, openssh::Writer, relayed::Writer>);

impl Writer {
    /// Waits until the host has room. Fails once the command or the link has ended.
    pub async fn write_all(&mut self, data: Bytes) -> io::Result<()> {
        match &mut self.0 {
            Stream::Embedded(writer) => writer.write_all(data).await,
            Stream::OpenSsh(writer) => writer.write_all(&data).await,
            Stream::Relayed(writer) => writer.write_all(&data).await,
        }
    }

    pub async fn eof(&mut self) -> io::Result<()> {
        match &mut self.0 {
            Stream::Embedded(writer) => writer.eof().await,
            Stream::OpenSsh(writer) => writer.eof().await,
            Stream::Relayed(writer) => writer.eof().await,
        }
    }
}

/// The command's output.
pub struct Reader(pub(super) Stream<embedded::Reader, openssh::Reader, relayed::Reader>);

impl Reader {
    /// `None` with no [`Output::Exit`] before it means that the link was lost. Cancel-safe.
    pub async fn next(&mut self) -> Option<Output> {
        match &mut self.0 {
            Stream::Embedded(reader) => reader.next().await,
            Stream::OpenSsh(reader) => reader.next().await,
            Stream::Relayed(reader) => reader.next().await,
        }
    }
}
