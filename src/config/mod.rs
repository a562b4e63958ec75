//! Reads the master config, and what it includes, into a [`Config`].

mod check;
pub mod file;
mod layers;
pub mod paths;
mod sdb;
pub mod ssh_include;

use std::path::{Path, PathBuf};

use rsalt_diagnostic::Diagnostic;
use rsalt_value::{Dict, Value};

pub use self::check::{checked_settings, flag_meant_by, is_verbatim_in_roster, meant_by};
pub use self::layers::lay_over;
use self::paths::{absolute, home, under};
pub use self::sdb::resolve_secret;
pub use crate::model::read::{
    as_flag, as_names, as_port, as_seconds, as_texts, checked_minion_opts,
};
pub use crate::model::units::{parse_duration, scaled};
use crate::model::{Config, Roots};

const DEFAULT_DIR: &str = "/etc/salt";
const MAX_INCLUDE_DEPTH: usize = 16;

/// Reads `master` and `master.d` in a folder, by default `$SALT_CONFIG_DIR` or `/etc/salt`.
/// `overrides` are settings from flags, under the names that the master config gives them.
pub fn load(dir: Option<&Path>, overrides: &Dict) -> Result<Config, Diagnostic> {
    let variable = |name| {
        std::env::var_os(name)
            .filter(|it| !it.is_empty())
            .map(PathBuf::from)
    };
    let chosen = dir
        .map(Path::to_owned)
        .or_else(|| variable("SALT_CONFIG_DIR"));
    let config_dir = absolute(chosen.as_deref().unwrap_or(DEFAULT_DIR.as_ref()));
    if chosen.is_some() && !config_dir.is_dir() {
        let fault = format!("the config folder {} does not exist", config_dir.display());
        return Err(
            Diagnostic::error(fault).hint("-c names the folder that holds `master` and `roster`")
        );
    }
    let named = variable("SALT_MASTER_CONFIG").filter(|_| config_dir == Path::new(DEFAULT_DIR));
    let path = named.clone().unwrap_or_else(|| config_dir.join("master"));
    let master = if named.is_some() || path.exists() {
        read(&path)?
    } else {
        Dict::new()
    };

    let drop_ins = master
        .get("default_include")
        .unwrap_or("master.d/*.conf".into());
    for patterns in [Some(drop_ins), master.get("include")]
        .into_iter()
        .flatten()
    {
        master.update(&included(
            &patterns,
            path.parent().unwrap_or(&config_dir),
            0,
        )?);
    }
    lay_over(&master, overrides);
    master.insert("config_dir", config_dir.to_string_lossy().as_ref());
    Ok(with_folders(config_dir, &master))
}

fn read(path: &Path) -> Result<Dict, Diagnostic> {
    let document = file::yaml(path)?;
    check::refuse_dry_run_flag(&document)?;
    checked_settings(&document, &document.node)
}

/// The files that some patterns match, merged as Salt merges them: lists join.
fn included(patterns: &Value, folder: &Path, depth: usize) -> Result<Dict, Diagnostic> {
    let merged = Dict::new();
    for pattern in as_texts(patterns).unwrap_or_default() {
        for path in rsalt_pattern::files(&folder.join(paths::expand_home(pattern))) {
            if depth == MAX_INCLUDE_DEPTH {
                return Err(Diagnostic::error(format!(
                    "{} includes itself",
                    path.display()
                )));
            }
            let settings = read(&path)?;
            if let Some(patterns) = settings.remove("include") {
                settings.update(&included(
                    &patterns,
                    path.parent().unwrap_or(folder),
                    depth + 1,
                )?);
            }
            merge(&merged, &settings);
        }
    }
    Ok(merged)
}

fn merge(into: &Dict, from: &Dict) {
    for (key, value) in from {
        match (into.get_value(&key), value) {
            (Some(Value::Dict(old)), Value::Dict(new)) => merge(&old, &new),
            (Some(Value::List(old)), Value::List(new)) => {
                old.extend(
                    new.iter()
                        .filter(|item| !old.contains(item))
                        .collect::<Vec<_>>(),
                );
            }
            (_, value) => drop(into.insert(key, value)),
        }
    }
}

fn with_folders(config_dir: PathBuf, master: &Dict) -> Config {
    let usual = Config::under("/".as_ref());
    let mut config = usual.replacing(&[], master);
    // Templates and hosts get one mapping, however the groups were written.
    if let Some(groups) = config.settings.nodegroups.clone() {
        config = config.with("nodegroups", groups);
    }
    let settings = &config.settings;
    let root_dir = settings.root_dir.as_ref().map_or(usual.root_dir, absolute);
    // Where Salt's default is closed to this user, a folder in their home.
    let own_folder = |chosen: &Option<PathBuf>, usual: &Path, variable: &str, in_home: &str| {
        let chosen = chosen.as_ref().map(paths::expand_home);
        let folder = under(&root_dir, chosen.as_deref().unwrap_or(usual));
        let has_key = || std::fs::File::open(folder.join("ssh/salt-ssh.rsa")).is_ok();
        let is_chosen = chosen.is_some() || settings.root_dir.is_some();
        if is_chosen || paths::can_write(&folder) || has_key() {
            return folder;
        }
        let base = std::env::var_os(variable).map(PathBuf::from);
        let base = base.filter(|base| base.is_absolute());
        base.unwrap_or_else(|| home().join(in_home)).join("rsalt")
    };
    config.cachedir = own_folder(
        &settings.cachedir,
        &usual.cachedir,
        "XDG_CACHE_HOME",
        ".cache",
    );
    config.pki_dir = own_folder(
        &settings.pki_dir,
        &usual.pki_dir,
        "XDG_DATA_HOME",
        ".local/share",
    );
    let home_key = home().join(".ssh/id_rsa");
    config.default_key = match settings.ssh_use_home_key && home_key.is_file() {
        true => home_key,
        false => config.pki_dir.join("ssh/salt-ssh.rsa"),
    };
    config.file_roots = (settings.file_roots.clone()).map_or(usual.file_roots, absolute_roots);
    config.pillar_roots =
        (settings.pillar_roots.clone()).map_or(usual.pillar_roots, absolute_roots);
    config.ssh_config_file = settings.ssh_config_file.as_ref().map(absolute);
    (config.config_dir, config.root_dir) = (config_dir, root_dir);
    config
}

fn absolute_roots(mut roots: Roots) -> Roots {
    for folder in roots.values_mut().flatten() {
        *folder = absolute(&folder);
    }
    roots
}
