//! Files on their way to a host, a bounded piece at a time.

use std::collections::VecDeque;
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;

use rsalt_tree::Digest;
use rsalt_wire::ToHost;

use super::files::Source;

const PIECE: usize = 256 << 10;

pub struct Transfer(Option<Queue>);

struct Queue {
    waiting: std::vec::IntoIter<(Digest, Source)>,
    /// A file that is partly sent. It is not kept open, as thousands of hosts may each be waiting
    /// for a piece.
    current: Option<Sending>,
}

struct Sending {
    key: Digest,
    source: Source,
    /// It also ends with the file.
    left: VecDeque<Range<u64>>,
}

impl Sending {
    fn whole((key, source): (Digest, Source)) -> Self {
        let all = 0..u64::MAX;
        let left = VecDeque::from([all]);
        Self { key, source, left }
    }
}

impl Transfer {
    pub(super) fn new(files: Vec<(Digest, Source)>) -> Self {
        Self(Some(Queue {
            waiting: files.into_iter(),
            current: None,
        }))
    }

    /// No range may end before it starts.
    pub(super) fn of_ranges(key: Digest, source: Source, ranges: Vec<Range<u64>>) -> Self {
        let left = ranges.into();
        Self(Some(Queue {
            waiting: Vec::new().into_iter(),
            current: Some(Sending { key, source, left }),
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
            let next = || self.waiting.next().map(Sending::whole);
            let Some(file) = self.current.take().or_else(next) else {
                break;
            };
            // A file that fails never gets its last piece, so the host drops it, and fails only
            // the state that wants it.
            match self.read_piece(file) {
                Ok(frame) => frames.extend(frame),
                Err(error) => log::warn!("a file in file_roots was not sent: {error}"),
            }
        }
        frames
    }

    fn read_piece(&mut self, mut sending: Sending) -> io::Result<Vec<u8>> {
        let (key, range) = (sending.key, sending.left.pop_front().unwrap_or_default());
        let (mut bytes, len) = (Vec::new(), (range.end - range.start).min(PIECE as u64));
        let read = sending.source.place.read_with(|file| {
            file.seek(SeekFrom::Start(range.start))?;
            file.take(len).read_to_end(&mut bytes)
        });
        read.map_err(|error| io::Error::other(format!("{}: {error}", sending.source.name)))?;
        if range.start + len < range.end {
            sending.left.push_front(range.start + len..range.end);
        }
        let last = (bytes.len() as u64) < len || sending.left.is_empty();
        self.current = (!last).then_some(sending);
        rsalt_wire::encode(&ToHost::Data { key, bytes, last }).map_err(io::Error::other)
    }
}
