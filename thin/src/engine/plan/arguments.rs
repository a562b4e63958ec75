//! The arguments that a reviewer needs where a dry run says no more than "set to be added".

use rsalt_result::{StateOutcome, StateResult};
use rsalt_secrets::is_secret_name;
use rsalt_sls::compile::Chunk;

/// Listed by name, so that no password, environment or content is among them.
const SHOWN: &str = "addusers comment cwd daymonth dayweek delusers dir_mode gid group groups home \
    hour members minute mode month optional_groups options runas shell special system uid user value";
const LONGEST_VALUE: usize = 2000;

pub fn untold(chunk: &Chunk, result: &StateResult) -> Vec<(String, String)> {
    let is_vague = !result.changes.is_truthy()
        || matches!(
            (chunk.state.as_str(), chunk.fun.as_str()),
            ("cmd" | "grains", _) | ("file", "directory")
        );
    let flag = |name: &str| chunk.low.get(name).map(|it| it.is_truthy());
    let is_hidden = flag("no_log") == Some(true) || flag("show_changes") == Some(false);
    if !is_vague || is_hidden || result.outcome() != StateOutcome::Changed {
        return Vec::new();
    }
    let is_secret = is_secret_name(&chunk.low.get_str("name").unwrap_or_default());
    let names = SHOWN.split(' ').filter(|it| *it != "value" || !is_secret);
    let given = names.filter_map(|name| Some((name, chunk.low.get(name)?)));
    let shown = given.filter(|(_, value)| !value.is_none());
    let shown = shown.map(|(name, value)| (name.to_owned(), value.to_string()));
    shown.filter(|it| it.1.len() <= LONGEST_VALUE).collect()
}
