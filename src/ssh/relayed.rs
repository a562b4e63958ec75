//! A command whose connection another process holds. Both ways, a piece is a byte for its kind, a
//! big-endian `u32` length, and that many bytes.

use std::future::pending;
use std::io;

use bytes::{Buf, Bytes, BytesMut};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::UnixStream;
use tokio::net::unix::{OwnedReadHalf, OwnedWriteHalf};

use super::channel::{self, Channel, Exit, Output, Stream};

const HEADER_LEN: usize = 5;
const LONGEST_PIECE: usize = 256 << 10;

const DATA: u8 = 0;
const STDERR: u8 = 1;
const EOF: u8 = 2;
const CODE: u8 = 3;
const SIGNAL: u8 = 4;

pub struct Writer(OwnedWriteHalf);

pub struct Reader {
    half: OwnedReadHalf,
    buffer: BytesMut,
}

impl Channel {
    /// The other end of [`Channel::relay`]. If that goes away, this reads as a lost link.
    pub fn relayed(stream: UnixStream) -> Self {
        let (writer, reader) = split(stream);
        Self(
            channel::Writer(Stream::Relayed(writer)),
            channel::Reader(Stream::Relayed(reader)),
        )
    }

    /// Returns when the command has ended, the link is lost or the borrower has left.
    pub async fn relay(self, borrower: UnixStream) {
        let (mut stdin, mut output) = self.split();
        let (mut writer, mut reader) = split(borrower);
        let inward = async {
            // A write fails when the command has ended, and its last output must still pass.
            while let Some((kind, bytes)) = reader.piece().await {
                let _ = match kind {
                    DATA => stdin.write_all(bytes).await,
                    _ => stdin.eof().await,
                };
            }
        };
        let outward = async {
            while let Some(output) = output.next().await {
                if writer.output(output).await.is_err() {
                    // What the borrower wrote before it left is still to be passed on.
                    pending::<()>().await;
                }
            }
        };
        tokio::select! {
            () = inward => {}
            () = outward => {}
        }
    }
}

fn split(stream: UnixStream) -> (Writer, Reader) {
    let (half, writer) = stream.into_split();
    let buffer = BytesMut::new();
    (Writer(writer), Reader { half, buffer })
}

impl Writer {
    pub async fn write_all(&mut self, data: &[u8]) -> io::Result<()> {
        for piece in data.chunks(LONGEST_PIECE) {
            self.piece(DATA, piece).await?;
        }
        Ok(())
    }

    pub async fn eof(&mut self) -> io::Result<()> {
        self.piece(EOF, &[]).await
    }

    async fn output(&mut self, output: Output) -> io::Result<()> {
        match output {
            Output::Stdout(bytes) => self.piece(DATA, &bytes).await,
            Output::Stderr(bytes) => self.piece(STDERR, &bytes).await,
            Output::Exit(Exit::Code(code)) => self.piece(CODE, &code.to_be_bytes()).await,
            Output::Exit(Exit::Signal(name)) => self.piece(SIGNAL, name.as_bytes()).await,
        }
    }

    async fn piece(&mut self, kind: u8, bytes: &[u8]) -> io::Result<()> {
        let len = u32::try_from(bytes.len()).map_err(io::Error::other)?;
        let piece = [&[kind][..], &len.to_be_bytes(), bytes].concat();
        self.0.write_all(&piece).await
    }
}

impl Reader {
    pub async fn next(&mut self) -> Option<Output> {
        let (kind, mut bytes) = self.piece().await?;
        Some(match kind {
            DATA => Output::Stdout(bytes),
            STDERR => Output::Stderr(bytes),
            CODE => Output::Exit(Exit::Code(bytes.try_get_u32().ok()?)),
            _ => Output::Exit(Exit::Signal(String::from_utf8_lossy(&bytes).into_owned())),
        })
    }

    /// It is safe to cancel.
    async fn piece(&mut self) -> Option<(u8, Bytes)> {
        loop {
            if let Some(&[kind, len @ ..]) = self.buffer.first_chunk::<HEADER_LEN>() {
                let len = u32::from_be_bytes(len) as usize;
                if self.buffer.len() >= HEADER_LEN + len {
                    self.buffer.advance(HEADER_LEN);
                    return Some((kind, self.buffer.split_to(len).freeze()));
                }
                self.buffer.reserve(len.min(LONGEST_PIECE));
            }
            if self.half.read_buf(&mut self.buffer).await.ok()? == 0 {
                return None;
            }
        }
    }
}
