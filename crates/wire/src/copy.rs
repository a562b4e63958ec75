//! The files of `rsalt-cp`, on their way in either direction. Paths are bytes, as file systems
//! have them.

use rsalt_tree::{Chunk, Digest};
use serde::{Deserialize, Serialize};

/// The most files, folders and links in one copy, so that its list and its answer fit in a frame.
pub const MAX_COPIED: usize = 100_000;
/// The most bytes, and the most spans, that one [`CopyQuestion::Read`] may ask for.
pub const MAX_READ: (u64, usize) = (256 << 10, 256);

#[derive(Clone, Serialize, Deserialize)]
pub enum CopyQuestion {
    /// What the operator sends, each folder before what it holds.
    List,
    Read(Vec<Span>),
    /// How a large file is cut.
    Chunks(Digest),
    /// What the operator fetches. A file's pieces come in order, and before any other's.
    Store(Vec<Fetched>),
}

#[derive(Serialize, Deserialize)]
pub enum CopyAnswer {
    List(Vec<SentEntry>),
    /// One for each span.
    Read(Vec<Result<Content, String>>),
    Chunks(Vec<Chunk>),
    /// Why, for each piece that could not be stored.
    Stored(Vec<Option<String>>),
}

#[derive(Serialize, Deserialize)]
pub struct Content(#[serde(with = "serde_bytes")] pub Vec<u8>);

#[derive(Clone, Serialize, Deserialize)]
pub struct SentEntry {
    /// From the folder that holds the source, or from `./` for the contents of one.
    #[serde(with = "serde_bytes")]
    pub path: Vec<u8>,
    pub mode: u32,
    pub kind: SentKind,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum SentKind {
    Folder,
    /// With its size.
    File(u64, Digest),
    /// With its target.
    Link(#[serde(with = "serde_bytes")] Vec<u8>),
}

/// Part of the file with this digest.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Span {
    pub file: Digest,
    pub offset: u64,
    pub len: u64,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Fetched {
    /// On the host.
    #[serde(with = "serde_bytes")]
    pub path: Vec<u8>,
    pub piece: FetchedPiece,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum FetchedPiece {
    Folder,
    Begin {
        mode: u32,
    },
    Bytes(#[serde(with = "serde_bytes")] Vec<u8>),
    /// With the digest of the whole file.
    End(Digest),
}
