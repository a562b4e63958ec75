//! The result of a state and of a run. Only this crate makes and reads Salt's dicts of them.

mod key;
mod marks;
mod run;
mod state;

pub use key::StateKey;
pub use marks::{Marks, NoUndo, Unpredictable};
pub use run::{RunResult, StateCounts, without_times};
pub use state::{StateOutcome, StateResult};
