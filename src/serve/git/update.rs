//! Fetches remotes ahead of a job, for `fileserver.update` and `git_pillar.update`.

use std::collections::HashMap;

use rsalt_value::{Dict, Value};

use super::remote::{Remote, Role};
use super::repository::Repository;
use crate::model::Config;
use crate::serve::ServeError;

/// Of `gitfs_remotes`, all or those with these names or URLs. Returns whether each was fetched,
/// and logs why not.
pub fn update_gitfs(config: &Config, names: &[String]) -> Result<bool, ServeError> {
    let remotes = super::gitfs::remotes(config)?;
    let is_unknown = |name: &&String| !remotes.iter().any(|remote| is_called(remote, name));
    if let Some(name) = names.iter().find(is_unknown) {
        return Err(ServeError::Config(format!(
            "no remote of gitfs_remotes has the name or URL `{name}`"
        )));
    }
    let is_wanted =
        |remote: &&Remote| names.is_empty() || names.iter().any(|name| is_called(remote, name));
    let wanted = remotes.iter().filter(is_wanted);
    let failures = wanted.filter(|remote| refresh(config, remote).is_none());
    Ok(failures.count() == 0)
}

/// Salt's answer for each remote: true for new commits, null for none, and false for a failure.
pub fn update_pillar(
    config: &Config,
    branch: Option<&str>,
    repo: Option<&str>,
) -> Result<Dict, ServeError> {
    let entries = config.opts().get_list("ext_pillar").into_iter().flatten();
    let items = entries.filter_map(|entry| entry.get("git")?.to_vec());
    let (outcomes, mut by_copy) = (Dict::new(), HashMap::new());
    for item in items.flatten() {
        let remote = Remote::parse(config, Role::Pillar, &item)?;
        if branch.is_some_and(|it| it != super::pillar::branch_of(config, &remote))
            || repo.is_some_and(|it| !is_called(&remote, it))
        {
            continue;
        }
        let fetch = || refresh(config, &remote);
        let outcome = match by_copy.entry(remote.key()).or_insert_with(fetch) {
            Some(true) => true.into(),
            Some(false) => Value::None,
            None => false.into(),
        };
        let words = Vec::from_iter(remote.branch.as_deref().into_iter().chain([&*remote.url]));
        outcomes.insert(words.join(" "), outcome);
    }
    let missing = match branch.or(repo) {
        _ if !outcomes.is_empty() => return Ok(outcomes),
        Some(_) => "Specified git branch/repo not found in ext_pillar config",
        None => "No git_pillar remotes are configured",
    };
    Err(ServeError::Config(missing.to_owned()))
}

fn is_called(remote: &Remote, name: &str) -> bool {
    remote.url == name || remote.text("name").is_some_and(|own| own == name)
}

/// Whether a branch or a tag moved.
fn refresh(config: &Config, remote: &Remote) -> Option<bool> {
    let moved = Repository::refresh(config, remote);
    moved.inspect_err(|error| log::error!("{error}")).ok()
}
