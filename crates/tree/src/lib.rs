//! The listing of a state tree: which files exist in each environment, and what identifies
//! their content. The controller sends it to hosts; `salt-call --local` makes its own.

mod address;
mod chunks;
mod digest;
pub mod imports;
mod lookup;
mod manifest;
pub mod modules;
mod roots;
mod scan;
pub mod secrets;

pub use address::Address;
pub use chunks::{Chunk, LARGE_FILE};
pub use digest::Digest;
pub use lookup::{Lookup, LookupKind};
pub use manifest::{Content, Environment, FileEntry, Manifest};
pub use roots::{ANY_ENV, expand_roots};
pub use scan::{Found, Listing, MAX_FILES, ScanError, Symlinks, scan, stamp};
