//! What the host remembers of its jobs.

use crate::host::change_log;
use crate::prelude::*;

pub static FUNCTIONS: Family<Function> = Family::new("jobs", &[HISTORY]);

/// Returns the last jobs that changed this host, oldest first, whichever controller ran them.
#[function(read_only)]
pub fn history(
    host: &Host,
    /// How many; 20 unless given.
    limit: Option<usize>,
) -> Result<Value> {
    let all = change_log::read(&host.link().call().state_dir)?;
    let newest = &all[all.len().saturating_sub(limit.unwrap_or(20))..];
    Ok(rsalt_value::to_value(newest)?)
}
