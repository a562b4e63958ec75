//! The content of the files that `rsalt-cp` sends. Several reads are under way at once, and small
//! files share one, so neither distance nor their number costs round trips.

use std::collections::VecDeque;
use std::io::{self, Cursor, Read};
use std::path::Path;
use std::thread::{self, Scope, ScopedJoinHandle};

use rsalt_wire::{CopyAnswer, CopyQuestion, MAX_READ, Span};

use super::meter::{Meter, ask, wrong_answer};
use crate::host::link::Link;

const READS_AT_ONCE: usize = 8;

type Piece = Result<Vec<u8>, String>;
/// A span of the file that has this place in the download.
type Part = (usize, Span);

pub struct Download<'scope, 'env> {
    scope: &'scope Scope<'scope, 'env>,
    link: &'env dyn Link,
    meter: Meter<'env>,
    /// What is left of each file.
    unasked: VecDeque<Part>,
    asked: VecDeque<ScopedJoinHandle<'scope, Vec<(usize, Piece)>>>,
    arrived: VecDeque<(usize, Piece)>,
}

impl<'scope, 'env> Download<'scope, 'env> {
    /// The files must be read in the order of their places.
    pub fn new(
        scope: &'scope Scope<'scope, 'env>,
        link: &'env dyn Link,
        parts: impl Iterator<Item = Part>,
    ) -> Self {
        let unasked = VecDeque::from_iter(parts.filter(|(_, span)| span.len > 0));
        Self {
            scope,
            link,
            meter: Meter::new(link, unasked.iter().map(|(_, span)| span.len).sum()),
            unasked,
            asked: VecDeque::new(),
            arrived: VecDeque::new(),
        }
    }

    /// The spans of one file end to end, which are `len` bytes together.
    pub fn file<'a>(
        &'a mut self,
        place: usize,
        len: u64,
        name: &'a Path,
    ) -> Spans<'a, 'scope, 'env> {
        Spans {
            download: self,
            name,
            place,
            left: len,
            piece: Cursor::default(),
        }
    }

    /// Passes over what is left of earlier files.
    fn next_piece(&mut self, place: usize) -> io::Result<Vec<u8>> {
        while self.unasked.front().is_some_and(|part| part.0 < place) {
            self.unasked.pop_front();
        }
        loop {
            match self.arrived.pop_front() {
                Some((of, piece)) if of == place => return piece.map_err(io::Error::other),
                Some(_) => continue,
                None => {}
            }
            while self.asked.len() < READS_AT_ONCE && !self.unasked.is_empty() {
                let (parts, link) = (self.next_parts(), self.link);
                let work = move || read(link, parts);
                (self.asked).push_back(thread::Builder::new().spawn_scoped(self.scope, work)?);
            }
            let pieces = self.asked.pop_front().and_then(|it| it.join().ok());
            self.arrived = pieces.ok_or(io::ErrorKind::UnexpectedEof)?.into();
        }
    }

    fn next_parts(&mut self) -> Vec<Part> {
        let (mut parts, (mut room, most)) = (Vec::new(), MAX_READ);
        while room > 0
            && parts.len() < most
            && let Some((place, rest)) = self.unasked.front_mut()
        {
            let len = rest.len.min(room);
            parts.push((*place, Span { len, ..*rest }));
            (rest.offset, rest.len, room) = (rest.offset + len, rest.len - len, room - len);
            if rest.len == 0 {
                self.unasked.pop_front();
            }
        }
        parts
    }
}

fn read(link: &dyn Link, parts: Vec<Part>) -> Vec<(usize, Piece)> {
    let (places, spans): (Vec<_>, Vec<_>) = parts.into_iter().unzip();
    let error = match ask(link, CopyQuestion::Read(spans)) {
        Ok(CopyAnswer::Read(pieces)) if pieces.len() == places.len() => {
            let pieces = pieces.into_iter().map(|piece| piece.map(|it| it.0));
            return places.into_iter().zip(pieces).collect();
        }
        Ok(_) => wrong_answer(),
        Err(error) => error,
    };
    let failed = |place| (place, Err(error.to_string()));
    places.into_iter().map(failed).collect()
}

pub struct Spans<'a, 'scope, 'env> {
    download: &'a mut Download<'scope, 'env>,
    name: &'a Path,
    place: usize,
    left: u64,
    piece: Cursor<Vec<u8>>,
}

impl Read for Spans<'_, '_, '_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            match self.piece.read(buffer)? {
                0 if self.left > 0 && !buffer.is_empty() => {}
                count => return Ok(count),
            }
            let piece = self.download.next_piece(self.place)?;
            self.download.meter.add(piece.len(), self.name);
            self.left = self.left.saturating_sub(piece.len() as u64);
            self.piece = Cursor::new(piece);
        }
    }
}
