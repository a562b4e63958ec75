//! `gitfs_remotes`: branches and tags as environments of the state tree.

use std::collections::BTreeSet;
use std::sync::Arc;

use rsalt_tree::{ANY_ENV, Listing};
use rsalt_value::{Dict, Value};

use super::Git;
use super::remote::{Remote, Role, flatten};
use super::repository::Repository;
use super::tree::{self, Mount};
use crate::model::Config;
use crate::serve::ServeError;

pub struct Gitfs(Vec<Served>);

struct Served {
    remote: Remote,
    repository: Arc<Repository>,
    /// The `ref`, `root` and `mountpoint` of single environments.
    by_env: Dict,
}

pub(super) fn remotes(config: &Config) -> Result<Vec<Remote>, ServeError> {
    let items = config.settings.gitfs.get("remotes");
    let items = items.unwrap_or(Vec::<Value>::new().into());
    let items = items
        .to_vec()
        .ok_or_else(|| ServeError::Config("gitfs_remotes must be a list of URLs".to_owned()))?;
    let parse = |item| Remote::parse(config, Role::Files, item);
    items.iter().map(parse).collect()
}

impl Gitfs {
    pub fn fetch(git: &Git) -> Result<Self, ServeError> {
        let config = &git.config;
        let remotes = remotes(config)?;
        let repositories = git.fetch_all(&remotes)?;
        let serve = |(remote, repository): (Remote, _)| {
            let by_env = by_env([config.settings.gitfs.get("saltenv"), remote.get("saltenv")]);
            let by_env = by_env.ok_or_else(|| {
                remote.fault(
                    "`saltenv` must list environments, each with a `ref`, `root` or `mountpoint` as text",
                )
            })?;
            Ok(Served {
                remote,
                repository,
                by_env,
            })
        };
        let served = remotes.into_iter().zip(repositories).map(serve);
        served.collect::<Result<_, _>>().map(Self)
    }

    /// With `__env__`, if a remote has a `fallback` for every other name.
    pub fn envs(&self) -> BTreeSet<String> {
        self.0.iter().flat_map(Served::envs).collect()
    }

    /// The files of an environment, in which the first remote wins.
    pub fn listing(&self, env: &str, git: &Git) -> Result<Listing, ServeError> {
        let mut listing = Listing::default();
        for served in self.0.iter().filter(|served| served.exposes(env)) {
            listing.underlay(served.listing(env, git)?);
        }
        Ok(listing)
    }
}

impl Served {
    fn envs(&self) -> Vec<String> {
        let Self {
            remote, repository, ..
        } = self;
        let mapped = self.by_env.keys().into_iter().map(|env| env.to_string());
        let mut envs = Vec::from_iter(mapped.filter(|env| self.own("ref", env).is_some()));
        let mut taken = Vec::from_iter(envs.iter().filter_map(|env| self.own("ref", env)));
        taken.push(self.own("ref", "base").unwrap_or_else(|| remote.base()));
        envs.push("base".to_owned());
        if !remote.flag("disable_saltenv_mapping", false) {
            let kinds = remote.ref_types();
            for (kind, refs) in [("branch", &repository.branches), ("tag", &repository.tags)] {
                if kinds.iter().any(|wanted| wanted == kind) {
                    envs.extend(refs.keys().filter(|name| !taken.contains(name)).cloned());
                }
            }
            envs.extend(remote.text("fallback").map(|_| ANY_ENV.to_owned()));
        }
        envs.retain(|env| self.exposes(env));
        envs
    }

    fn exposes(&self, env: &str) -> bool {
        let fits = |text: &String| {
            let whole = rsalt_pattern::regex(&format!(r"(?:{text})\Z"));
            rsalt_pattern::glob(text, env) || whole.and_then(|it| it.matches_start(env)) == Ok(true)
        };
        let list = |name| self.remote.list(name).unwrap_or_default();
        let allowed = list("saltenv_whitelist");
        (allowed.is_empty() || allowed.iter().any(fits))
            && !list("saltenv_blacklist").iter().any(fits)
    }

    /// An option that is set for this one environment.
    fn own(&self, option: &str, env: &str) -> Option<String> {
        Some(self.by_env.get_dict(env)?.get(option)?.to_string())
    }

    fn listing(&self, env: &str, git: &Git) -> Result<Listing, ServeError> {
        let Self {
            remote, repository, ..
        } = self;
        let pinned = (remote.text("all_saltenvs")).or_else(|| self.own("ref", env));
        let name = match (&pinned, env) {
            (Some(name), _) => name.clone(),
            (None, "base") => remote.base(),
            _ if remote.flag("disable_saltenv_mapping", false) => return Ok(Listing::default()),
            _ => env.to_owned(),
        };
        let resolve = |name: &str| repository.resolve(name, &remote.ref_types());
        let Some(commit) = resolve(&name).or_else(|| resolve(&remote.text("fallback")?)) else {
            if pinned.is_some() || env == "base" {
                log::warn!("{remote} has no `{name}`, so it adds nothing to the environment {env}");
            }
            return Ok(Listing::default());
        };
        (git.served.lock().entry(env.to_owned())).or_insert_with(|| commit.to_string());
        let option = |name| self.own(name, env).or_else(|| remote.text(name));
        let mount = Mount::new(option("root"), option("mountpoint"));
        let listing =
            tree::list(repository, &commit, &mount).map_err(|error| repository.broken(error))?;
        if listing.files.is_empty() && env == "base" {
            log::warn!("{remote} has no files in `{name}:{}`", mount.root);
        }
        Ok(listing)
    }
}

/// `gitfs_saltenv`, with a remote's own `saltenv` laid over it.
fn by_env(settings: [Option<Value>; 2]) -> Option<Dict> {
    let merged = Dict::new();
    for setting in settings.into_iter().flatten() {
        for (env, options) in flatten(&setting)? {
            let all = merged.get_dict(&env.to_string()).unwrap_or_default();
            all.update(&flatten(&options)?);
            let is_valid = |(name, value): (Value, Value)| {
                matches!(name.as_str(), Some("ref" | "root" | "mountpoint"))
                    && matches!(value, Value::Str(_) | Value::Int(_))
            };
            all.iter().all(is_valid).then_some(())?;
            merged.insert(env, all);
        }
    }
    Some(merged)
}
