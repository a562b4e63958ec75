//! The package versions that a dry run showed, which the real run is to install.

use std::collections::BTreeMap;

use rsalt_result::{RunResult, StateKey, StateOutcome};
use rsalt_secrets::MASK;

/// Where the package managers keep their repositories and preferences.
const REPOSITORY_FILES: [&str; 6] = [
    "/etc/apk/repositories",
    "/etc/apt/preferences",
    "/etc/apt/sources.list",
    "/etc/pacman.",
    "/etc/yum.repos.d",
    "/etc/zypp/repos.d",
];

/// Also gives a warning, if some cannot be fixed. After a change of repositories the versions
/// shown are those of the old ones, and to install them would defeat the tree.
pub fn reviewed(run: &RunResult) -> (BTreeMap<String, String>, Option<String>) {
    let mut pending = Vec::from_iter(&run.states);
    pending.retain(|(_, state)| state.outcome() == StateOutcome::Changed);
    pending.sort_by_key(|(_, state)| state.run_number);
    let (mut versions, mut open) = (BTreeMap::new(), Vec::new());
    let mut have_repositories_changed = false;
    for (key, state) in pending {
        have_repositories_changed |= changes_repositories(key);
        if key.module != "pkg" || !matches!(&*key.function, "installed" | "latest" | "uptodate") {
            continue;
        }
        for (name, change) in state.changes.as_dict().into_iter().flatten() {
            let version = change.get("new").map(|it| it.to_string());
            match version.filter(|it| it != "installed" && it != MASK) {
                _ if have_repositories_changed => open.push(name.to_string()),
                Some(version) => drop(versions.insert(name.to_string(), version)),
                None => {}
            }
        }
    }
    let warning = (!open.is_empty()).then(|| {
        format!(
            "The run changes the repositories first, so it installs the versions that they then have of: {}",
            open.join(", ")
        )
    });
    (versions, warning)
}

fn changes_repositories(key: &StateKey) -> bool {
    key.module == "pkgrepo" || REPOSITORY_FILES.iter().any(|it| key.name.starts_with(it))
}
