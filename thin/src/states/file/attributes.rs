//! The flags of `chattr`, such as `i` for immutable.

use std::path::Path;

use rustix::fs::ioctl_getflags;

use crate::host::fs::{self, At};
use crate::prelude::*;

/// In the order of `lsattr`.
const LETTERS: [(char, u32); 13] = [
    ('s', 0x1),
    ('u', 0x2),
    ('S', 0x8),
    ('D', 0x1_0000),
    ('i', 0x10),
    ('a', 0x20),
    ('d', 0x40),
    ('A', 0x80),
    ('c', 0x4),
    ('j', 0x4000),
    ('t', 0x8000),
    ('T', 0x2_0000),
    ('C', 0x80_0000),
];

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Attributes(u32);

impl Arg for Attributes {
    fn from_value(value: Value) -> Result<Self> {
        let mut bits = 0;
        // `e` is the file system's to set.
        for letter in String::from_value(value)?
            .chars()
            .filter(|&letter| letter != 'e')
        {
            let Some((_, bit)) = LETTERS.iter().find(|entry| entry.0 == letter) else {
                return Err(Error::invalid(format!(
                    "'{letter}' is not an attribute of chattr"
                )));
            };
            bits |= bit;
        }
        Ok(Self(bits))
    }
}

impl From<Attributes> for Value {
    fn from(attributes: Attributes) -> Self {
        let set = LETTERS.iter().filter(|(_, bit)| attributes.0 & bit != 0);
        set.map(|(letter, _)| letter).collect::<String>().into()
    }
}

impl Attributes {
    const ALL: u32 = {
        let (mut all, mut index) = (0, 0);
        while index < LETTERS.len() {
            all |= LETTERS[index].1;
            index += 1;
        }
        all
    };

    pub fn of(path: &Path) -> Result<Self> {
        Ok(Self(
            ioctl_getflags(fs::open(path)?)
                .at("read the attributes of", path)?
                .bits()
                & Self::ALL,
        ))
    }

    pub fn set(self, host: &Changer, path: &Path) -> Result<()> {
        Ok(host.set_flags(path, self.0, Self::ALL)?)
    }
}
