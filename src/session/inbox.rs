//! A channel's output, read as lines and then as frames, in bounded memory.

use bytes::{Buf, Bytes, BytesMut};
use rsalt_wire::{FrameError, HEADER_LEN, body_len};

use crate::ssh::{ConnectError, Exit, Output, Reader};

/// How much of a host's stray output is kept to explain a failure.
const TAIL_LEN: usize = 2048;

pub struct Inbox {
    reader: Reader,
    /// Stdout that has not been used yet.
    pub buffer: BytesMut,
    /// The end of stderr, and of the lines of stdout that were not ours.
    pub stray: Vec<u8>,
    /// Bytes that came, other than those of whole frames.
    pub unframed: usize,
    /// Set once the command has ended. If the channel ends without it, the link was lost.
    pub exit: Option<Exit>,
}

impl Inbox {
    pub fn new(reader: Reader) -> Self {
        Self {
            reader,
            buffer: BytesMut::new(),
            stray: Vec::new(),
            unframed: 0,
            exit: None,
        }
    }

    pub fn into_reader(self) -> Reader {
        self.reader
    }

    /// Waits for more output, and returns false at the channel's end. It is safe to cancel.
    pub async fn fill(&mut self) -> bool {
        match self.reader.next().await {
            Some(Output::Stdout(bytes)) => {
                self.unframed += bytes.len();
                self.buffer.extend_from_slice(&bytes);
            }
            Some(Output::Stderr(bytes)) => {
                self.unframed += bytes.len();
                self.keep_stray(&bytes);
            }
            Some(Output::Exit(exit)) => {
                self.exit = Some(exit);
                return false;
            }
            None => return false,
        }
        true
    }

    pub fn take_line(&mut self) -> Option<String> {
        let end = self.buffer.iter().position(|byte| *byte == b'\n')?;
        let line = self.buffer.split_to(end + 1);
        Some(
            String::from_utf8_lossy(&line)
                .trim_end_matches(['\r', '\n'])
                .to_owned(),
        )
    }

    /// The body of the next frame, if all of it is here.
    pub fn take_frame(&mut self) -> Result<Option<Bytes>, FrameError> {
        let Some(header) = self.buffer.first_chunk() else {
            return Ok(None);
        };
        let len = body_len(*header)?;
        if self.buffer.len() < HEADER_LEN + len {
            return Ok(None);
        }
        self.buffer.advance(HEADER_LEN);
        self.unframed = self.unframed.saturating_sub(HEADER_LEN + len);
        Ok(Some(self.buffer.split_to(len).freeze()))
    }

    pub fn keep_stray(&mut self, bytes: &[u8]) {
        self.stray
            .extend_from_slice(&bytes[bytes.len().saturating_sub(TAIL_LEN)..]);
        self.stray
            .drain(..self.stray.len().saturating_sub(TAIL_LEN));
    }

    /// The error to give if the host has said that the account or its password has expired.
    pub fn expiry(&self) -> Option<ConnectError> {
        ConnectError::from_login_output(&self.tail())
    }

    /// Whether the output stops at a question about a password.
    pub fn asks_for_password(&self) -> bool {
        let tail = String::from_utf8_lossy(&self.tail()).to_lowercase();
        let unfinished = tail.rsplit('\n').next().unwrap_or_default().trim_end();
        unfinished.contains("password") && unfinished.ends_with(':')
    }

    fn tail(&self) -> Vec<u8> {
        let unfinished = &self.buffer[self.buffer.len().saturating_sub(TAIL_LEN)..];
        [&self.stray, unfinished].concat()
    }

    /// The host's last words, to follow a sentence of ours.
    pub fn last_words(&self) -> String {
        let bytes = self.tail();
        let text = String::from_utf8_lossy(&bytes);
        let lines = Vec::from_iter(text.lines().map(str::trim).filter(|line| !line.is_empty()));
        let last = lines[lines.len().saturating_sub(4)..].join(" / ");
        let printable = last
            .chars()
            .map(|c| if c.is_control() { '\u{fffd}' } else { c });
        match String::from_iter(printable.take(400)) {
            words if words.is_empty() => words,
            words => format!("; the host said: {words}"),
        }
    }
}
