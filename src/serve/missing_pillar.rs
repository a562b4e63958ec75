//! A pillar whose folders are not there would be empty, and states would act on that.

use std::path::{Path, PathBuf};

use rsalt_diagnostic::Diagnostic;
use rsalt_sls::pillar_use::is_named_in;
use rsalt_tree::expand_roots;
use rsalt_value::Args;

use super::files::View;
use crate::model::{Config, Roots};

const ANY_ENV: &str = "__env__";

/// The environments of `pillar_roots` of whose folders none exists. The default may be missing.
#[derive(Default)]
pub struct MissingPillar(Roots);

impl MissingPillar {
    pub fn of(config: &Config) -> Self {
        let mut missing = config.pillar_roots.clone();
        let is_configured = config.settings.pillar_roots.is_some();
        let here = config.roots_here(&missing);
        missing.retain(|env, folders| {
            is_configured && !folders.is_empty() && !any_exists(env, &here[env])
        });
        Self(missing)
    }

    /// Fails if a job that names these environments would read one that is missing.
    pub fn check(
        &self,
        config: &Config,
        saltenv: Option<&str>,
        pillarenv: Option<&str>,
    ) -> Result<(), Diagnostic> {
        let roots = &config.pillar_roots;
        let has_other_sources = config.settings.ext_pillar || roots.contains_key(ANY_ENV);
        if let Some(env) = pillarenv.filter(|env| !roots.contains_key(*env) && !has_other_sources) {
            let fault = Diagnostic::error(format!("pillar_roots has no environment `{env}`"));
            return Err(fault.suggest(env, roots.keys()));
        }
        let configured = &config.settings.pillarenv;
        let only = pillarenv
            .or(saltenv.filter(|_| config.settings.pillarenv_from_saltenv))
            .or(configured.as_deref());
        let is_read = |env: &str| {
            only.is_none_or(|only| only == env || (env == ANY_ENV && !roots.contains_key(only)))
        };
        let Some((env, folders)) = self.0.iter().find(|(env, _)| is_read(env)) else {
            return Ok(());
        };
        let names = Vec::from_iter(folders.iter().map(|folder| folder.display().to_string()));
        let fault = Diagnostic::error(format!(
            "no folder of the pillar environment `{env}` exists: {}",
            names.join(", ")
        ));
        Err(fault.hint(
            "a relative path in pillar_roots starts at the working directory; \
             for an empty pillar, make the folder",
        ))
    }
}

/// Every state run fetches its pillar, but one whose arguments and files never name a way into it
/// is not expected to read it, and the host refuses what else would. Any other function that
/// fetches it does.
pub fn may_be_read(function: &str, args: &Args, view: &View) -> bool {
    /// A larger file is not searched, and is taken to name one.
    const MAX_BYTES: u64 = 16 << 20;
    let file_does = |path: PathBuf| {
        let is_small = path.metadata().is_ok_and(|it| it.len() <= MAX_BYTES);
        let bytes = is_small.then(|| std::fs::read(path).ok()).flatten();
        // Without its zeros, UTF-16 reads as ASCII.
        bytes.is_none_or(|bytes| is_named_in(&String::from_utf8_lossy(&bytes).replace('\0', "")))
    };
    !function.starts_with("state.")
        || args
            .positional
            .iter()
            .any(|value| is_named_in(&value.repr()))
        || (args.named.iter()).any(|(name, value)| is_named_in(name) || is_named_in(&value.repr()))
        || view
            .sources
            .values()
            .any(|it| it.place.path().ok().is_none_or(file_does))
}

fn any_exists(env: &str, folders: &[PathBuf]) -> bool {
    // Environments come and go below the part of such a path that is fixed.
    let fixed_part = |folder: &PathBuf| -> PathBuf {
        let is_fixed = |part: &&Path| env != ANY_ENV || !part.to_string_lossy().contains(ANY_ENV);
        folder.ancestors().find(is_fixed).unwrap_or(folder).into()
    };
    let (env, folders) = (env.to_owned(), folders.iter().map(fixed_part).collect());
    let expanded = expand_roots([(&env, &folders)]);
    let mut found = expanded.iter().flat_map(|(_, folders)| folders);
    found.any(|folder| folder.is_dir())
}
