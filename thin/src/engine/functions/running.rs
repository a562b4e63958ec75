//! Tells which state runs are going on.

use crate::modules::saltutil;
use crate::prelude::*;

/// Returns a sentence for each other job on the host that is a state run.
#[function(read_only)]
pub fn running(
    host: &Host,
    /// Return none, as a concurrent run waits for none.
    concurrent: bool,
) -> Result<Vec<String>> {
    let jobs = saltutil::others(host).map(|(job, _)| job);
    let runs = jobs.filter(|job| !concurrent && job.function.starts_with("state."));
    Ok(runs.map(|job| job.describe()).collect())
}
