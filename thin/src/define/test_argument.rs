//! Slips of the pen for `test`.

use rsalt_diagnostic::closest_name;

use crate::error::Error;

/// One letter from `test`, and arguments in their own right.
const OTHER_WORDS: [&str; 3] = ["dest", "rest", "text"];
/// What other tools call a dry run.
pub const TEST_SYNONYMS: [&str; 4] = ["dry_run", "dry-run", "dryrun", "check_mode"];

/// Whether an argument that nothing takes was meant as `test`.
pub fn resembles_test(name: &str) -> bool {
    let name = name.to_lowercase();
    TEST_SYNONYMS.contains(&name.as_str())
        || (!OTHER_WORDS.contains(&name.as_str()) && closest_name(&name, ["test"]).is_some())
}

pub fn misspelt_test(name: &str) -> Error {
    Error::invalid(format!(
        "There is no argument '{name}'. Did you mean 'test'?"
    ))
}
