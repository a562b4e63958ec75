//! What a top file allows, and cannot have been meant.

use rsalt_diagnostic::{Diagnostic, Diagnostics};

use super::file::{self, Rule};
use crate::Context;
use crate::catalog::Catalog;

const OPTIONS: [&str; 3] = ["match", "order", "ignore_missing"];

/// Warnings about the top files of the state tree. Errors are for [`matches`](super::matches).
pub fn slips(context: &Context) -> Vec<Diagnostic> {
    let Ok(mut catalog) = Catalog::new(context.tree()) else {
        return Vec::new();
    };
    let mut found = Vec::new();
    for env in catalog.envs() {
        let files = file::read(context, &mut catalog, &env, &mut Diagnostics::default());
        for rules in files.iter().flat_map(|sections| sections.values()) {
            found.extend(rules.values().flat_map(unspaced_options));
        }
    }
    found
}

/// `- match:grain` is text to YAML, so the target is read as another kind and matches nothing.
pub(crate) fn unspaced_options(rule: &Rule) -> Vec<Diagnostic> {
    let mut found = Vec::new();
    for (item, place) in &rule.items {
        if let Some((name, value)) = item.as_str().and_then(|text| text.split_once(':'))
            && OPTIONS.contains(&name)
        {
            let message = format!("`{name}:{value}` is read as an SLS name, not as an option");
            found.push(
                Diagnostic::warning(message)
                    .at(place.location())
                    .hint(format!("put a space after the colon: `{name}: {value}`")),
            );
        }
    }
    found
}
