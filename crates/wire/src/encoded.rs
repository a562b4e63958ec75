//! Parts of a message that are encoded apart from it, so that many frames can hold the same bytes.

use std::ops::Range;
use std::sync::Arc;

use ciborium_ll::{Encoder, Header};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::frame::{MAX_VALUES, after_one_value, malformed};
use crate::{FrameError, HEADER_LEN, MAX_FRAME_LEN, encode};

/// A shorter piece is copied, which costs less than a write of its own.
const WORTH_SHARING: usize = 16 << 10;
/// An empty map and an empty array.
const STAND_INS: [u8; 2] = [0xa0, 0x80];

/// CBOR in pieces. It refuses to grow past what a frame may hold.
#[derive(Clone, Default)]
pub struct Encoded {
    pieces: Vec<Piece>,
    /// What follows the pieces.
    tail: Vec<u8>,
    bytes: usize,
    values: usize,
}

#[derive(Clone)]
pub struct Piece(Arc<Vec<u8>>, Range<usize>);

/// A place between two values.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Offset {
    bytes: usize,
    values: usize,
}

impl AsRef<[u8]> for Piece {
    fn as_ref(&self) -> &[u8] {
        &self.0[self.1.clone()]
    }
}

impl Encoded {
    pub fn end(&self) -> Offset {
        Offset {
            bytes: self.bytes,
            values: self.values,
        }
    }

    pub fn push(&mut self, value: &impl Serialize) -> Result<(), FrameError> {
        let start = self.tail.len();
        ciborium::into_writer(value, &mut self.tail).map_err(malformed)?;
        self.count_from(start)
    }

    /// That many keys and values must follow.
    pub fn start_map(&mut self, entries: usize) -> Result<(), FrameError> {
        let start = self.tail.len();
        Encoder::from(&mut self.tail).push(Header::Map(Some(entries)))?;
        self.count_from(start)
    }

    /// Adds a part of `other`, with no copy of its long pieces.
    pub fn share(&mut self, other: &Self, part: Range<Offset>) -> Result<(), FrameError> {
        let (Range { start, end }, mut passed) = (part, 0);
        let mut within = |len: usize| {
            let place = |at: usize| at.saturating_sub(passed).min(len);
            let within = place(start.bytes)..place(end.bytes);
            passed += len;
            within
        };
        for Piece(bytes, whole) in &other.pieces {
            let part = within(whole.len());
            let part = whole.start + part.start..whole.start + part.end;
            if part.len() < WORTH_SHARING {
                self.tail.extend_from_slice(&bytes[part]);
            } else {
                self.finish();
                self.pieces.push(Piece(Arc::clone(bytes), part));
            }
        }
        (self.tail).extend_from_slice(&other.tail[within(other.tail.len())]);
        self.grow(end.bytes - start.bytes, end.values - start.values)
    }

    /// Makes all that it holds ready to be shared.
    pub fn finish(&mut self) {
        if !self.tail.is_empty() {
            let (whole, mut bytes) = (0..self.tail.len(), std::mem::take(&mut self.tail));
            bytes.shrink_to_fit();
            self.pieces.push(Piece(Arc::new(bytes), whole));
        }
    }

    pub fn to_vec(&self) -> Vec<u8> {
        let pieces = self.pieces.iter().map(Piece::as_ref);
        Vec::from_iter(pieces.chain([self.tail.as_slice()])).concat()
    }

    pub fn decode<T: DeserializeOwned>(&self) -> Result<T, FrameError> {
        ciborium::from_reader(self.to_vec().as_slice()).map_err(malformed)
    }

    /// The frame of a message that ends with an empty dict and an empty list, with this dict and
    /// `list` in their places.
    pub fn frame(
        &self,
        message: &impl Serialize,
        list: &impl Serialize,
    ) -> Result<Vec<Piece>, FrameError> {
        let mut start = encode(message)?;
        if !start.ends_with(&STAND_INS) {
            return Err(malformed("it has no place for a dict and a list"));
        }
        start.truncate(start.len() - STAND_INS.len());
        let mut frame = Self {
            tail: start,
            ..Self::default()
        };
        frame.count_from(HEADER_LEN)?;
        frame.share(self, Self::default().end()..self.end())?;
        frame.push(list)?;
        frame.finish();
        let first = Arc::make_mut(&mut frame.pieces[0].0);
        first[..HEADER_LEN].copy_from_slice(&(frame.bytes as u32).to_be_bytes());
        Ok(frame.pieces)
    }

    fn count_from(&mut self, start: usize) -> Result<(), FrameError> {
        let (mut rest, mut values) = (&self.tail[start..], 0);
        while !rest.is_empty() {
            (rest, values) = (after_one_value(rest)?, values + 1);
        }
        self.grow(self.tail.len() - start, values)
    }

    fn grow(&mut self, bytes: usize, values: usize) -> Result<(), FrameError> {
        self.bytes += bytes;
        self.values += values;
        if self.bytes > MAX_FRAME_LEN {
            return Err(FrameError::TooLong(self.bytes));
        }
        if self.values >= MAX_VALUES {
            return Err(FrameError::TooManyValues);
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use rsalt_value::{Dict, Value, dict};

    use super::*;
    use crate::Answer;

    #[test]
    fn a_frame_in_pieces_is_that_of_the_whole_message() {
        let long = "x".repeat(WORTH_SHARING);
        let mut shared = Encoded::default();
        shared.push(&"left out").unwrap();
        let start = shared.end();
        shared.push(&"long").unwrap();
        shared.push(&long).unwrap();
        let part = start..shared.end();
        shared.push(&"left out too").unwrap();
        shared.finish();

        let mut pillar = Encoded::default();
        pillar.start_map(2).unwrap();
        pillar.share(&shared, part).unwrap();
        pillar.push(&"own").unwrap();
        pillar.push(&1).unwrap();
        let secrets = vec![Value::from("s")];
        let pieces = pillar.frame(&Answer::Pillar(Dict::new(), Vec::new()), &secrets);
        let pieces = pieces.unwrap();
        let whole = Answer::Pillar(dict! {"long" => long, "own" => 1}, secrets);
        let joined = Vec::from_iter(pieces.iter().map(Piece::as_ref)).concat();
        assert_eq!((joined, pieces.len()), (encode(&whole).unwrap(), 3));
        assert!(pillar.frame(&Answer::Done, &0).is_err());
    }

    #[test]
    fn shared_parts_count_against_the_limits() {
        let repeated = |value: Value| {
            let (mut part, mut whole) = (Encoded::default(), Encoded::default());
            let start = part.end();
            part.push(&value).unwrap();
            part.finish();
            (0..2000).try_for_each(|_| whole.share(&part, start..part.end()))
        };
        let many = repeated(vec![Value::None; 2000].into());
        assert!(matches!(many, Err(FrameError::TooManyValues)));
        let long = repeated("x".repeat(1 << 20).into());
        assert!(matches!(long, Err(FrameError::TooLong(_))));
    }
}
