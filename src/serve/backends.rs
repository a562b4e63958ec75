//! The state tree, put together from the backends that `fileserver_backend` names.

use std::path::PathBuf;
use std::sync::Arc;

use rsalt_tree::{ANY_ENV, Listing, Symlinks, expand_roots};

use super::ServeError;
use super::git::{Git, Gitfs};
use crate::model::Config;

enum Backend {
    Roots(Vec<(String, Vec<PathBuf>)>),
    Git(Gitfs),
}

pub fn is_roots_alone(config: &Config) -> bool {
    config.settings.fileserver_backend == ["roots"] && config.submitted.is_none()
}

fn backends(config: &Config, git: &Git) -> Result<Vec<Backend>, ServeError> {
    let mut backends = Vec::new();
    for name in &config.settings.fileserver_backend {
        match name.as_str() {
            "roots" => backends.push(Backend::Roots(expand_roots(&config.file_roots))),
            "git" | "gitfs" => backends.push(Backend::Git(Gitfs::fetch(git)?)),
            // A master that also serves minions may list it, and states rarely use it.
            "minion" | "minionfs" => {
                log::warn!("fileserver_backend: `{name}` serves no files here")
            }
            _ => {
                return Err(ServeError::Config(format!(
                    "fileserver_backend: `{name}` is not supported; there are roots and gitfs"
                )));
            }
        }
    }
    Ok(backends)
}

impl Backend {
    fn envs(&self) -> Vec<String> {
        match self {
            Self::Roots(roots) => roots.iter().map(|(env, _)| env.clone()).collect(),
            Self::Git(gitfs) => gitfs.envs().into_iter().collect(),
        }
    }

    fn listing(
        &self,
        env: &str,
        git: &Git,
        symlinks: Symlinks,
        ignored: &dyn Fn(&str) -> bool,
    ) -> Result<Listing, ServeError> {
        match self {
            Self::Roots(roots) => {
                let named = |env| roots.iter().find(|(name, _)| name == env);
                let folders = named(env).or_else(|| named(ANY_ENV));
                let folders = folders.map_or(&[][..], |(_, folders)| folders);
                rsalt_tree::scan(folders, symlinks, ignored)
                    .map_err(|error| ServeError::Unreadable(error.to_string()))
            }
            Self::Git(gitfs) => gitfs.listing(env, git).map(|all| all.without(ignored)),
        }
    }
}

/// As [`list`], with no remote reached.
pub fn tree_as_last_fetched(config: &Arc<Config>) -> Result<Vec<(String, Listing)>, ServeError> {
    list(config, &Git::as_last_fetched(config))
}

/// Each environment, less what the configuration hides. The first backend with a file wins.
pub(super) fn list(config: &Config, git: &Git) -> Result<Vec<(String, Listing)>, ServeError> {
    let regexes = config.settings.file_ignore_regex.iter().map(|text| {
        rsalt_pattern::regex(text)
            .map_err(|error| ServeError::Config(format!("file_ignore_regex {text:?}: {error}")))
    });
    let regexes = regexes.collect::<Result<Vec<_>, _>>()?;
    let ignored = |path: &str| {
        // A pattern that cannot give an answer hides the file.
        regexes
            .iter()
            .any(|regex| regex.is_match(path).unwrap_or(true))
            || config
                .settings
                .file_ignore_glob
                .iter()
                .any(|glob| rsalt_pattern::glob(glob, path))
    };
    let symlinks = match config.settings.fileserver_followsymlinks {
        _ if config.settings.fileserver_ignoresymlinks => Symlinks::Ignore,
        false => Symlinks::FilesOnly,
        true => Symlinks::Follow,
    };
    let backends = backends(config, git)?;
    let envs = indexmap::IndexSet::<_>::from_iter(backends.iter().flat_map(Backend::envs));
    let merge = |env: String| {
        let mut listing = Listing::default();
        for backend in &backends {
            listing.underlay(backend.listing(&env, git, symlinks, &ignored)?);
        }
        Ok((env, listing))
    };
    envs.into_iter().map(merge).collect()
}
