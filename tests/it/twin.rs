//! Every case in `tests/cases`, or those whose name contains a word of `$RSALT_TWIN`.

use std::env;

use rsalt_testkit::twin::{CaseName, for_each};

#[test]
fn cases_agree_with_salt() {
    let filters = env::var("RSALT_TWIN").unwrap_or_default();
    let cases = CaseName::matching(&filters.split_whitespace().collect::<Vec<_>>());
    assert!(!cases.is_empty(), "no case matches {filters:?}");
    let failed = for_each(&cases, 4, CaseName::run);
    assert!(failed.is_empty(), "these cases failed: {failed:#?}");
}
