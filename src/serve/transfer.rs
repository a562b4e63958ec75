//! Files on their way to a host, a bounded piece at a time.

use std::io::{self, Read, Seek, SeekFrom};

use rsalt_tree::Digest;
use rsalt_wire::ToHost;

use super::files::Source;

const PIECE: usize = 256 << 10;

pub struct Transfer(Option<Queue>);

struct Queue {
    waiting: std::vec::IntoIter<(Digest, Source)>,
    /// A file that is partly sent, and how far. It is not kept open, as thousands of hosts may
    /// each be waiting for a piece.
    current: Option<(Digest, Source, u64)>,
}

impl Transfer {
    pub(super) fn new(files: Vec<(Digest, Source)>) -> Self {
        Self(Some(Queue {
            waiting: files.into_iter(),
            current: None,
        }))
    }

    /// The next frames to send. Small files share a write.
    pub async fn next_frames(&mut self) -> Option<Vec<u8>> {
        let mut queue = self.0.take()?;
        let read = crate::remarks::inherited_off_thread(move || (queue.read_frames(), queue));
        let read = tokio::task::spawn_blocking(read);
        let (frames, queue) = read.await.ok()?;
        self.0 = Some(queue);
        Some(frames).filter(|frames| !frames.is_empty())
    }
}

impl Queue {
    fn read_frames(&mut self) -> Vec<u8> {
        let mut frames = Vec::new();
        while frames.len() < PIECE {
            let next = || self.waiting.next().map(|(key, source)| (key, source, 0));
            let Some((key, source, offset)) = self.current.take().or_else(next) else {
                break;
            };
            // A file that fails never gets its last piece, so the host drops it, and fails only
            // the state that wants it.
            match self.read_piece(key, source, offset) {
                Ok(frame) => frames.extend(frame),
                Err(error) => log::warn!("a file in file_roots was not sent: {error}"),
            }
        }
        frames
    }

    fn read_piece(&mut self, key: Digest, source: Source, offset: u64) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        let read = source.place.read_with(|file| {
            file.seek(SeekFrom::Start(offset))?;
            file.take(PIECE as u64).read_to_end(&mut bytes)
        });
        let unread = |error| io::Error::other(format!("{}: {error}", source.name));
        let last = read.map_err(unread)? < PIECE;
        if !last {
            self.current = Some((key, source, offset + PIECE as u64));
        }
        rsalt_wire::encode(&ToHost::Data { key, bytes, last }).map_err(io::Error::other)
    }
}
