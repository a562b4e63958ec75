//! A set of secrets that can be searched for, and that grows while a job runs.
//!
//! An automaton would have to be built anew for each host's pillar. Here adding a secret costs its
//! own length, and a search costs one bit test for most bytes of the text.

use std::borrow::Cow;
use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::ops::{Bound, Range};
use std::sync::Arc;

use rsalt_value::Value;

use super::diff::is_switch;
use super::forms::{Reach, SHORTEST, forms, is_constant};

/// A longer form is kept in pieces. That bounds each comparison, and finds a secret that was cut
/// short.
const PIECE: usize = 48;
const FILTER_BITS: u32 = 20;

type Whole = Arc<[u8]>;

#[derive(Default)]
pub struct Secrets {
    whole: HashSet<Whole>,
    /// Each with a secret that it is a piece of.
    pieces: BTreeMap<Box<[u8]>, (Reach, Whole)>,
    /// A bit for the hash of each piece's first bytes.
    starts: Vec<u64>,
    /// Those too short to be masked in a text.
    short: HashMap<Box<[u8]>, Whole>,
    bytes: usize,
}

/// The secrets that searches have come upon. They alone would give the same finds.
#[derive(Default)]
pub struct Found(RefCell<HashSet<Whole>>);

/// A set as a mask searches it.
pub(super) struct Searched<'a> {
    pub set: &'a Secrets,
    pub found: Option<&'a Found>,
}

impl Found {
    /// Those that are in this set.
    pub fn among(&self, set: &Secrets) -> Vec<Value> {
        let value = |secret: &Whole| match str::from_utf8(secret) {
            Ok(text) => Value::from(text),
            Err(_) => Value::bytes(secret.to_vec()),
        };
        let found = self.0.borrow();
        let found = found.iter().filter(|secret| set.whole.contains(*secret));
        found.map(value).collect()
    }
}

impl Secrets {
    /// Takes a text, bytes or a whole number. Any other value is no secret.
    pub fn add(&mut self, secret: &Value) {
        let Some(secret) = bytes_of(secret) else {
            return;
        };
        let is_void = secret.trim_ascii().is_empty() || is_constant(&secret);
        if is_void || self.whole.contains(&*secret) {
            return;
        }
        let whole = Whole::from(&*secret);
        self.whole.insert(Arc::clone(&whole));
        self.bytes += secret.len();
        let trimmed = secret.trim_ascii();
        if trimmed.len() < SHORTEST && !is_switch(trimmed) {
            self.short.insert(trimmed.into(), Arc::clone(&whole));
        }
        self.starts.resize(1 << (FILTER_BITS - 6), 0);
        for (form, reach) in forms(&secret) {
            // The last piece overlaps the one before, so that none is too short to be distinct.
            let last = form.len().saturating_sub(PIECE);
            for start in (0..last).step_by(PIECE).chain([last]) {
                let piece = &form[start..form.len().min(start + PIECE)];
                let (word, bit) = filter_place(piece);
                self.starts[word] |= bit;
                let own = || (reach, Arc::clone(&whole));
                let known = self.pieces.entry(piece.into()).or_insert_with(own);
                if reach > known.0 {
                    *known = own();
                }
            }
        }
    }

    pub fn has(&self, secret: &Value) -> bool {
        !self.is_empty() && bytes_of(secret).is_some_and(|it| self.whole.contains(&*it))
    }

    pub fn is_empty(&self) -> bool {
        self.whole.is_empty()
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &[u8]> {
        self.whole.iter().map(|it| &**it)
    }

    /// The length of all secrets together.
    pub fn bytes(&self) -> usize {
        self.bytes
    }
}

impl Searched<'_> {
    pub(super) fn has(&self, secret: &Value) -> bool {
        self.note(bytes_of(secret).and_then(|it| self.set.whole.get(&*it)))
    }

    pub(super) fn has_short(&self, text: &[u8]) -> bool {
        self.note(self.set.short.get(text))
    }

    /// Whether there is one.
    fn note(&self, secret: Option<&Whole>) -> bool {
        if let (Some(found), Some(secret)) = (self.found, secret) {
            found.0.borrow_mut().insert(Arc::clone(secret));
        }
        secret.is_some()
    }

    /// Adds the places where a secret that is too short to be masked is a whole word.
    pub(super) fn find_short(&self, text: &[u8], found: &mut Vec<Range<usize>>) {
        if self.set.short.is_empty() {
            return;
        }
        for length in 1..SHORTEST {
            for (start, window) in text.windows(length).enumerate() {
                if stands_alone(text, start..start + length) && self.has_short(window) {
                    found.push(start..start + length);
                }
            }
        }
    }

    /// The longest end of `text` with which a secret, or a piece of one, begins and then goes on.
    pub(super) fn begun_at_the_end(&self, text: &[u8]) -> Option<Range<usize>> {
        let begins_one = |start: &usize| {
            let end = &text[*start..];
            let above =
                (self.set.pieces).range::<[u8], _>((Bound::Excluded(end), Bound::Unbounded));
            let mut longer = above.take_while(|(piece, _)| piece.starts_with(end));
            let begun = longer.find(|(_, (reach, _))| *reach == Reach::Anywhere);
            self.note(begun.map(|(_, (_, whole))| whole))
        };
        let mut starts = text.len().saturating_sub(PIECE)..=text.len().checked_sub(SHORTEST)?;
        starts.find(begins_one).map(|start| start..text.len())
    }

    /// Adds the places where a secret stands. They may overlap.
    pub(super) fn find(&self, text: &[u8], found: &mut Vec<Range<usize>>) {
        if self.set.pieces.is_empty() {
            return;
        }
        for (start, window) in text.windows(SHORTEST).enumerate() {
            let (word, bit) = filter_place(window);
            if self.set.starts[word] & bit == 0 {
                continue;
            }
            let rest = &text[start..text.len().min(start + PIECE)];
            let fits = |(length, (reach, _)): &(usize, &(Reach, Whole))| {
                *reach == Reach::Anywhere || stands_alone(text, start..start + length)
            };
            if let Some((length, (_, whole))) = prefixes(&self.set.pieces, rest).find(fits) {
                self.note(Some(whole));
                match found.last_mut() {
                    Some(last) if last.contains(&start) => last.end = last.end.max(start + length),
                    _ => found.push(start..start + length),
                }
            }
        }
    }
}

impl<'a> Extend<&'a Value> for Secrets {
    fn extend<T: IntoIterator<Item = &'a Value>>(&mut self, secrets: T) {
        secrets.into_iter().for_each(|secret| self.add(secret));
    }
}

/// The keys that `text` starts with, longest first: the length of each, and its value.
pub(super) fn prefixes<'a, T>(
    map: &'a BTreeMap<Box<[u8]>, T>,
    mut text: &'a [u8],
) -> impl Iterator<Item = (usize, &'a T)> {
    std::iter::from_fn(move || {
        while !text.is_empty() {
            let mut below = map.range::<[u8], _>((Bound::Unbounded, Bound::Included(text)));
            let (key, value) = below.next_back()?;
            let shared = key.iter().zip(text).take_while(|(a, b)| a == b).count();
            if shared == key.len() && shared > 0 {
                text = &text[..shared - 1];
                return Some((shared, value));
            }
            text = &text[..shared];
        }
        None
    })
}

pub(super) fn bytes_of(value: &Value) -> Option<Cow<'_, [u8]>> {
    match value {
        Value::Int(number) => Some(number.to_string().into_bytes().into()),
        _ => value.as_bytes().map(Cow::from),
    }
}

fn filter_place(text: &[u8]) -> (usize, u64) {
    let start = text.first_chunk().map_or(0, |it| u32::from_le_bytes(*it));
    let hash = start.wrapping_mul(0x9E37_79B1) >> (32 - FILTER_BITS);
    ((hash >> 6) as usize, 1 << (hash & 63))
}

/// An option such as mysql's `-p`, or an escape such as `\n` or `%3A`, is not part of the word.
fn stands_alone(text: &[u8], place: Range<usize>) -> bool {
    let starts = match &text[..place.start] {
        [.., b' ', b'-', _] | [b'-', _] | [.., b'\\', _] | [.., b'%', _, _] | [] => true,
        [.., before] => !before.is_ascii_alphanumeric(),
    };
    starts && !text.get(place.end).is_some_and(u8::is_ascii_alphanumeric)
}
