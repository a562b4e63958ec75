//! A set of hosts or subjects as one bit for each id, lowest bit first.

use rusqlite::{Connection, OptionalExtension, Result};

#[derive(Default)]
pub struct IdSet(pub Vec<u8>);

impl IdSet {
    /// The hosts that a subject has changed.
    pub fn hosts_of(db: &Connection, subject: i64) -> Result<Self> {
        let mut select = db.prepare_cached("SELECT bits FROM subject_hosts WHERE subject = ?")?;
        let bits = select.query_row([subject], |row| row.get(0)).optional()?;
        Ok(Self(bits.unwrap_or_default()))
    }

    pub fn contains(&self, id: i64) -> bool {
        let (byte, bit) = place(id);
        self.0.get(byte).is_some_and(|bits| bits & bit != 0)
    }

    /// Returns whether it is new.
    pub fn insert(&mut self, id: i64) -> bool {
        let (is_new, (byte, bit)) = (!self.contains(id), place(id));
        self.0.resize(self.0.len().max(byte + 1), 0);
        self.0[byte] |= bit;
        is_new
    }

    pub fn add_all(&mut self, other: &Self) {
        self.add_common(other, other);
    }

    /// Adds the ids that both others have, and returns whether there were any.
    pub fn add_common(&mut self, one: &Self, other: &Self) -> bool {
        let length = one.0.len().min(other.0.len());
        self.0.resize(self.0.len().max(length), 0);
        let mut any = 0;
        for (own, (one, other)) in self.0.iter_mut().zip(one.0.iter().zip(&other.0)) {
            *own |= one & other;
            any |= one & other;
        }
        any != 0
    }
}

fn place(id: i64) -> (usize, u8) {
    let id = usize::try_from(id).unwrap_or_default();
    (id / 8, 1 << (id % 8))
}
