//! The submitter's keys. They stay behind even where a root or a pillar's folder holds them.

use std::collections::HashSet;
use std::os::unix::fs::MetadataExt;

use rsalt_tree::Symlinks;

use crate::config::paths;
use crate::model::{Config, Host, Identity};
use crate::seal::ClusterKey;

/// By device and inode, since a file has many names.
pub(super) struct OwnKeys(HashSet<(u64, u64)>);

impl OwnKeys {
    pub fn of<'a>(config: &Config, hosts: impl Iterator<Item = &'a Host>) -> Self {
        let settings = &config.settings;
        let mut files = HashSet::from([config.default_key.clone()]);
        files.extend(hosts.filter_map(|host| match &host.identity {
            Identity::File(path) => Some(path.clone()),
            Identity::Default | Identity::AgentForwarding => None,
        }));
        files.extend(ClusterKey::file(config));
        files.extend(settings.sops_age_key_file.iter().map(paths::absolute));
        let named = ["ssh_priv", "gitfs_privkey", "git_pillar_privkey"];
        let named = named.map(|name| config.opts().get_str(name));
        files.extend(named.into_iter().flatten().map(paths::absolute));
        for folder in [config.pki_dir.join("ssh"), config.gpg_keydir()] {
            let listing = rsalt_tree::scan(&[folder], Symlinks::FilesOnly, &|_| false);
            let found = listing.unwrap_or_default().files.into_values();
            files.extend(found.map(|it| it.location));
        }
        // States hand out public keys.
        files.retain(|path| path.extension().is_none_or(|it| it != "pub"));
        let found = files.iter().filter_map(|path| path.metadata().ok());
        Self(found.map(|it| (it.dev(), it.ino())).collect())
    }

    pub fn has(&self, identity: (u64, u64)) -> bool {
        self.0.contains(&identity)
    }
}
