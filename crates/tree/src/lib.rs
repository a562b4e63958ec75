//! The listing of a state tree: which files exist in each environment, and what identifies
//! their content. The controller sends it to hosts; `salt-call --local` makes its own.

mod digest;
mod manifest;
mod scan;

pub use digest::Digest;
pub use manifest::{Content, Entry, Environment, Manifest};
pub use scan::{Found, Listing, ScanError, Symlinks, scan};
