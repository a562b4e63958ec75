//! Cuts a large file where its content says, so that two versions share all chunks but those
//! around a change, even one that moves the rest.

use std::io::{self, Read};

use fastcdc::v2020::StreamCDC;
use serde::{Deserialize, Serialize};

use crate::Digest;

/// A file over this size travels as its changes, and is too large for a report to show.
pub const LARGE_FILE: u64 = 2 << 20;
/// Chunks grow with the file, so that its list stays about this long.
const CHUNKS_IN_A_FILE: u64 = 8192;
const AVERAGE_LEN: (u64, u64) = (16 << 10, 1 << 20);

/// Half of its digest, and its length. That only finds it: a file is trusted by its whole digest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Chunk(#[serde(with = "serde_bytes")] [u8; 16], u32);

impl Chunk {
    /// The chunks of `content`, cut as for a file of `size` bytes.
    pub fn list(content: &mut dyn Read, size: u64) -> io::Result<Vec<Self>> {
        let average = (size / CHUNKS_IN_A_FILE).clamp(AVERAGE_LEN.0, AVERAGE_LEN.1);
        let average = average.next_power_of_two() as usize;
        StreamCDC::new(content, average / 2, average, average * 4)
            .map(|chunk| Ok(Self::of(&chunk?.data)))
            .collect()
    }

    pub fn size(self) -> u64 {
        self.1.into()
    }

    fn of(bytes: &[u8]) -> Self {
        let digest = Digest::of(bytes).0;
        Self(std::array::from_fn(|at| digest[at]), bytes.len() as u32)
    }
}
