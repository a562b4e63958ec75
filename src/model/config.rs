//! The controller's folders and settings. `config::load` reads them from files.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use indexmap::IndexMap;
use rsalt_secrets::PillarRules;
use rsalt_value::{Dict, Value};

use super::{Settings, Submitted, mirrored};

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
    /// The key for hosts that name none: `pki_dir/ssh/salt-ssh.rsa`.
    pub default_key: PathBuf,
    /// `ssh_config_file`, where it replaces `~/.ssh/config`.
    pub ssh_config_file: Option<PathBuf>,
    pub settings: Settings,
    /// On a worker: what stands for the roster and the roots, which are paths on another machine.
    pub submitted: Option<Arc<dyn Submitted>>,
    /// What `settings` was read from.
    written: Dict,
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
            ssh_config_file: None,
            settings: Settings::of(&Dict::new()),
            submitted: None,
            written: Dict::new(),
        }
    }

    /// With `changes` in place of these settings. The folders stay as they are.
    pub fn replacing(&self, names: &[&str], changes: &Dict) -> Self {
        let written = self.written.shallow_copy();
        for name in names {
            written.remove(name);
        }
        written.update(changes);
        Self {
            settings: Settings::of(&written),
            written,
            ..self.clone()
        }
    }

    /// A worker's config, with a submitter's settings in place of all but its own.
    pub fn for_submitter(&self, settings: &Dict) -> Self {
        let written = Settings::by_owner(settings).0;
        written.update(&Settings::by_owner(&self.written).1);
        Self {
            settings: Settings::of(&written),
            written,
            ..self.clone()
        }
    }

    /// Where this machine has the pillar's folders: on a worker, in its mirror.
    pub fn roots_here(&self, roots: &Roots) -> Roots {
        let mut roots = roots.clone();
        if let Some(submitted) = &self.submitted {
            for folder in roots.values_mut().flatten() {
                *folder = mirrored(submitted.mirror(), folder);
            }
        }
        roots
    }

    pub fn gpg_keydir(&self) -> PathBuf {
        (self.settings.gpg_keydir.clone()).unwrap_or_else(|| self.config_dir.join("gpgkeys"))
    }

    pub fn with(&self, name: &str, value: impl Into<Value>) -> Self {
        self.replacing(&[], &Dict::from_iter([(name, value.into())]))
    }

    /// Salt's `opts`, for templates and outputters on the controller. It may hold secrets, but not
    /// the job store's password, which `pillar_opts` would hand to every host.
    pub fn opts(&self) -> Dict {
        if self.settings.job_store.is_none() {
            return self.written.clone();
        }
        let opts = self.written.shallow_copy();
        opts.remove("job_store");
        opts
    }

    /// Those of these settings that are set, for a host's `opts` or a job's record.
    pub fn export(&self, names: &[&str]) -> Dict {
        let set = names
            .iter()
            .filter_map(|&name| Some((name, self.written.get(name)?)));
        set.filter(|(_, value)| !value.is_none()).collect()
    }

    pub fn pillar_rules(&self) -> PillarRules {
        PillarRules::of(&self.written)
    }
}
