//! What goes into a job's description from the settings, and what can be told from it.

mod effect;
mod settings;

pub use effect::{changes_nothing, effect_of, is_dry_run, is_state_run, stored_effect};
pub use settings::{ROSTER_PATHS, TREE_PATHS, is_local_path, kept_overrides, own_paths};
