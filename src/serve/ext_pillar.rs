//! The external pillars that `rsalt_sls` leaves to the controller.

use std::sync::Arc;

use rsalt_sls::pillar::External;
use rsalt_sls::{Context, Diagnostic, Diagnostics};
use rsalt_value::Dict;

use super::git::{self, Git};

pub struct ExternalPillars {
    git: Arc<Git>,
}

impl ExternalPillars {
    pub fn new(git: Arc<Git>) -> Self {
        Self { git }
    }

    /// The context's pillar is the pillar so far. The caller merges the result into it.
    pub fn compute(&self, context: &Context, entry: &External) -> Result<Dict, Diagnostics> {
        match entry.name.as_str() {
            "git" => git::pillar(&self.git, context, &entry.args),
            _ => Ok(self.foreign(context, entry)?),
        }
    }

    /// An external pillar that is a Python module, of Salt's or of the site's.
    fn foreign(&self, _context: &Context, _entry: &External) -> Result<Dict, Diagnostic> {
        Err(Diagnostic::error("it is not supported")
            .hint("the external pillars are cmd_json, cmd_yaml, file_tree, git and stack"))
    }
}
