//! Binds the arguments of a call to a signature, as Salt does.

mod bind;
mod signature;
pub mod versions;
pub mod words;

pub use bind::Bound;
pub use signature::{Param, Signature, SignaturePart};
