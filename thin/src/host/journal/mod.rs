//! The journal: what each change of a state run replaced, written before the change.
//!
//! `record` and `writer` keep it while a job runs. `history` reads it back as steps, `movement`
//! tells what has changed since, and `restore` puts files back.

mod entry;
mod folder;
mod history;
mod log;
mod movement;
mod node;
mod record;
mod restore;
mod rewind;
mod survey;
mod writer;

pub use entry::{Label, Reaction, StateId};
pub use folder::CHANGE_LIMIT;
pub use history::{Action, History, Step};
pub use movement::Moved;
pub use record::Author;
pub use restore::Restored;
pub use writer::Journal;
