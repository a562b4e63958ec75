//! Whether a text may read the pillar. It errs towards yes.

use rsalt_diagnostic::Diagnostic;

use crate::Context;

const WAYS: [&str; 10] = [
    "pillar",
    "config.get",
    "config.option",
    "config.items",
    "config.dot_vals",
    "config']",
    "config\"]",
    "show_full_context",
    "I@",
    "J@",
];

/// Ends a sentence that begins with what wanted the pillar.
pub const NO_FOLDER: &str = "may read the pillar, whose folder is missing on the controller";

pub fn is_named_in(text: &str) -> bool {
    WAYS.iter().any(|way| text.contains(way))
}

/// The controller searches the tree's files itself, but never sees a template from elsewhere.
pub(crate) fn check(context: &Context, name: &str, text: &str) -> Result<(), Diagnostic> {
    if context.functions.lacks_pillar() && is_named_in(text) {
        return Err(Diagnostic::error(format!("{name} {NO_FOLDER}")));
    }
    Ok(())
}
