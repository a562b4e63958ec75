//! Errors that point at a line of a file, and hints at what was meant.

mod diagnostic;
mod location;
mod snippet;
mod suggest;

pub use diagnostic::{Diagnostic, Diagnostics, Severity};
pub use location::Location;
pub use snippet::Hide;
pub use suggest::{closest, closest_name};
