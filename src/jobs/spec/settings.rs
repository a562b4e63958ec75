//! The settings that a job carries with it. Each is listed by name, since any other may be secret.

use std::path::{Path, PathBuf};

use rsalt_value::Dict;

use crate::config::paths;
use crate::model::{Config, Inputs, Roots};

/// What a job does. A retry has the job's values, and lacks those that the job lacked.
const FROZEN: [&str; 36] = [
    "allow_undefined",
    "default_top",
    "disabled_requisites",
    "env_order",
    "failhard",
    "file_ignore_glob",
    "file_ignore_regex",
    "fileserver_backend",
    "git_pillar_base",
    "git_pillar_branch",
    "git_pillar_env",
    "git_pillar_root",
    "gitfs_base",
    "gitfs_mountpoint",
    "gitfs_root",
    "gitfs_saltenv",
    "hash_type",
    "jinja_env",
    "jinja_lstrip_blocks",
    "jinja_sls_env",
    "jinja_trim_blocks",
    "pillar_merge_lists",
    "pillar_raise_on_missing",
    "pillar_source_merging_strategy",
    "pillarenv",
    "pillarenv_from_saltenv",
    "renderer",
    "saltenv",
    "state_aggregate",
    "state_auto_order",
    "state_queue",
    "state_top",
    "state_top_saltenv",
    "test",
    "top_file_merging_strategy",
    "use_superseded",
];

/// How hosts are found and reached. These are kept only where the job overrode the master config,
/// so that mending that file, like mending the roster, helps a retry.
const KEPT: [&str; 34] = [
    "bridge",
    "delimiter",
    "drift",
    "extra_filerefs",
    "ignore_host_keys",
    "known_hosts_file",
    "no_host_keys",
    "rand_thin_dir",
    "return",
    "roster",
    "roster_dir",
    "roster_file",
    "ssh_ask_sudo_pass",
    "ssh_askpass",
    "ssh_become",
    "ssh_config_file",
    "ssh_identities_only",
    "ssh_keepalive",
    "ssh_keepalive_count_max",
    "ssh_keepalive_interval",
    "ssh_max_procs",
    "ssh_options",
    "ssh_port",
    "ssh_priv",
    "ssh_remote_port_forwards",
    "ssh_run_pre_flight",
    "ssh_scan_ports",
    "ssh_scan_timeout",
    "ssh_sudo",
    "ssh_sudo_user",
    "ssh_timeout",
    "ssh_transport",
    "ssh_user",
    "ssh_wipe",
];

/// A relative one would mean another file to a command in another folder.
const PATHS: [&str; 6] = [
    "gpg_keydir",
    "root_dir",
    "roster_dir",
    "roster_file",
    "ssh_config_file",
    "ssh_priv",
];

/// These say which machine a host's id stands for.
pub const ROSTER_PATHS: [&str; 3] = ["roster_dir", "roster_file", "ssh_config_file"];
pub const TREE_PATHS: [&str; 2] = ["file_roots", "pillar_roots"];

/// Those of both lists that were laid over the master config.
pub fn own_paths(overrides: &Dict) -> Vec<String> {
    let names = ROSTER_PATHS.into_iter().chain(TREE_PATHS);
    let own = names.filter(|name| overrides.contains_key(name));
    own.map(str::to_owned).collect()
}

/// Whether a setting that a job keeps names a file of the controller.
pub fn is_local_path(name: &str) -> bool {
    PATHS.contains(&name) || name == "known_hosts_file"
}

impl Inputs {
    pub fn of(config: &Config) -> Self {
        let roots = |roots: &Roots| {
            let all = |folders: &Vec<PathBuf>| folders.iter().map(|it| storable(it)).collect();
            let roots = roots.iter();
            roots.map(|(env, it)| (env.clone(), all(it))).collect()
        };
        Self {
            config_dir: storable(&config.config_dir),
            saltfile: (config.settings.saltfile.as_ref())
                .map(|path| storable(&paths::absolute(path))),
            working_dir: std::env::current_dir().ok().map(|it| storable(&it)),
            file_roots: roots(&config.file_roots),
            pillar_roots: roots(&config.pillar_roots),
            options: config.export(&FROZEN),
            own_paths: Vec::new(),
        }
    }

    /// Today's settings, with these in place of their own.
    pub fn over(&self, today: &Config) -> Config {
        let mut config = today.replacing(&FROZEN, &self.options);
        config.file_roots.clone_from(&self.file_roots);
        config.pillar_roots.clone_from(&self.pillar_roots);
        config
    }
}

/// What a job keeps of the settings that were laid over the master config, with paths made absolute.
pub fn kept_overrides(config: &Config, overrides: &Dict) -> Dict {
    let kept = KEPT.map(|name| Some((name, overrides.get(name)?)));
    let kept = Dict::from_iter(kept.into_iter().flatten());
    let written = config.export(&PATHS);
    for name in PATHS {
        let is_own =
            |path: &String| overrides.contains_key(name) || paths::expand_home(path).is_relative();
        let path = written
            .get_str(name)
            .filter(|path| path != "agent-forwarding");
        let path = path.filter(is_own).map(paths::absolute);
        kept.extend(path.map(|path| (name, path.display().to_string())));
    }
    kept
}

/// Only text can be stored.
fn storable(path: &Path) -> PathBuf {
    path.to_string_lossy().into_owned().into()
}
