//! The controller's settings, typed. `roster::load_config` reads them from files.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use rsalt_value::{Dict, Value};

/// Environments and their folders, in the order written. A folder may hold a glob or `__env__`.
pub type Roots = IndexMap<String, Vec<PathBuf>>;

#[derive(Clone)]
pub struct Config {
    pub config_dir: PathBuf,
    pub root_dir: PathBuf,
    /// Already under `root_dir`. It may not exist yet.
    pub cachedir: PathBuf,
    /// Already under `root_dir`. It may not exist yet.
    pub pki_dir: PathBuf,
    pub file_roots: Roots,
    pub pillar_roots: Roots,
    pub file_ignore_regex: Vec<String>,
    pub file_ignore_glob: Vec<String>,
    /// Compound expressions by name, each a string or a list of words.
    pub nodegroups: Dict,
    /// `ssh_max_procs`: how many hosts to work on at once.
    pub max_procs: Option<NonZeroUsize>,
    /// The key for hosts that name none: `pki_dir/ssh/salt-ssh.rsa`.
    pub default_key: PathBuf,
    /// `ssh_config_file`, where it replaces `~/.ssh/config`.
    pub ssh_config_file: Option<PathBuf>,
    /// Every setting as written, with flags laid over it. It may hold secrets.
    pub master: Dict,
}

impl Config {
    /// Salt's default layout, moved under one folder.
    pub fn under(root_dir: &Path) -> Self {
        let roots = |name: &str| {
            let folders = [format!("srv/{name}"), format!("srv/spm/{name}")];
            Roots::from([("base".into(), folders.map(|f| root_dir.join(f)).into())])
        };
        let pki_dir = root_dir.join("etc/salt/pki/master");
        Self {
            config_dir: root_dir.join("etc/salt"),
            root_dir: root_dir.into(),
            cachedir: root_dir.join("var/cache/salt/master"),
            default_key: pki_dir.join("ssh/salt-ssh.rsa"),
            pki_dir,
            file_roots: roots("salt"),
            pillar_roots: roots("pillar"),
            file_ignore_regex: Vec::new(),
            file_ignore_glob: Vec::new(),
            nodegroups: Dict::default(),
            max_procs: None,
            ssh_config_file: None,
            master: Dict::default(),
        }
    }

    /// A setting that has no field. One that is null counts as not set.
    pub fn get(&self, key: &str) -> Option<Value> {
        self.master
            .get(key)
            .filter(|value| !matches!(value, Value::None))
    }

    pub fn text(&self, key: &str) -> Option<String> {
        self.get(key).map(|value| value.to_string())
    }

    pub fn is_on(&self, key: &str) -> bool {
        self.get(key).is_some_and(|value| value.is_truthy())
    }
}
