//! Reads the master config, and what it includes, into a [`Config`].

pub mod file;
mod kind;
mod layers;
pub mod paths;
mod sdb;
mod settings;
pub mod ssh_include;
mod units;

use std::path::{Path, PathBuf};

use rsalt_sls::Diagnostic;
use rsalt_value::{Dict, Value};

pub use self::kind::{
    as_flag, as_port, as_seconds, as_texts, check, checked_minion_opts, checked_settings,
    is_verbatim,
};
pub use self::layers::lay_over;
use self::paths::{absolute, home, under};
pub use self::sdb::resolve_secret;
pub use self::settings::{is_typed, meant_by};
pub use self::units::{parse_duration, scaled};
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
    Ok(typed(config_dir, master))
}

fn read(path: &Path) -> Result<Dict, Diagnostic> {
    let document = file::yaml(path)?;
    checked_settings(&document, &document.node)
}

/// The files that some patterns match, merged as Salt merges them: lists join.
fn included(patterns: &Value, folder: &Path, depth: usize) -> Result<Dict, Diagnostic> {
    let merged = Dict::new();
    for pattern in as_texts(patterns).unwrap_or_default() {
        for path in paths::glob(&folder.join(paths::expand_home(pattern))) {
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

fn typed(config_dir: PathBuf, master: Dict) -> Config {
    let mut config = Config {
        config_dir,
        master,
        ..Config::under("/".as_ref())
    };
    config.root_dir = config
        .text("root_dir")
        .map_or(config.root_dir.clone(), absolute);
    config.cachedir = own_folder(
        &config,
        "cachedir",
        &config.cachedir,
        "XDG_CACHE_HOME",
        ".cache",
    );
    config.pki_dir = own_folder(
        &config,
        "pki_dir",
        &config.pki_dir,
        "XDG_DATA_HOME",
        ".local/share",
    );
    let home_key = home().join(".ssh/id_rsa");
    config.default_key = match config.is_on("ssh_use_home_key") && home_key.is_file() {
        true => home_key,
        false => config.pki_dir.join("ssh/salt-ssh.rsa"),
    };
    config.file_roots = roots(&config, "file_roots").unwrap_or(config.file_roots);
    config.pillar_roots = roots(&config, "pillar_roots").unwrap_or(config.pillar_roots);
    let texts = |config: &Config, name| {
        config
            .get(name)
            .and_then(|it| as_texts(&it))
            .unwrap_or_default()
    };
    config.file_ignore_regex = texts(&config, "file_ignore_regex");
    config.file_ignore_glob = texts(&config, "file_ignore_glob");
    config.ssh_config_file = config.text("ssh_config_file").map(absolute);
    config.max_procs = config
        .text("ssh_max_procs")
        .and_then(|text| text.parse().ok());
    // A mapping, or a list of mappings with one key each.
    if let Some(groups) = config.get("nodegroups") {
        let parts = groups.to_vec().unwrap_or(vec![groups]);
        config.nodegroups = parts.iter().filter_map(Value::as_dict).flatten().collect();
        config
            .master
            .insert("nodegroups", config.nodegroups.clone());
    }
    config
}

/// A folder that we write to. Where Salt's default is closed to this user, one in their home.
fn own_folder(
    config: &Config,
    setting: &str,
    usual: &Path,
    variable: &str,
    in_home: &str,
) -> PathBuf {
    let chosen = config.text(setting).map(paths::expand_home);
    let folder = under(&config.root_dir, chosen.as_deref().unwrap_or(usual));
    let has_key = || std::fs::File::open(folder.join("ssh/salt-ssh.rsa")).is_ok();
    if chosen.is_some()
        || config.get("root_dir").is_some()
        || paths::can_write(&folder)
        || has_key()
    {
        return folder;
    }
    let base = std::env::var_os(variable)
        .map(PathBuf::from)
        .filter(|base| base.is_absolute());
    base.unwrap_or_else(|| home().join(in_home)).join("rsalt")
}

fn roots(config: &Config, setting: &str) -> Option<Roots> {
    let environment = |(name, folders): (Value, Value)| {
        (
            name.to_string(),
            as_texts(&folders)
                .into_iter()
                .flatten()
                .map(absolute)
                .collect(),
        )
    };
    Some(
        config
            .get(setting)?
            .as_dict()?
            .iter()
            .map(environment)
            .collect(),
    )
}
