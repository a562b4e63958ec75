//! A submitter's site on a worker. Each part is fetched when it is first wanted.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use rsalt_value::Value;
use serde::de::DeserializeOwned;
use tokio::runtime::Handle;

use super::blobs::{AT_ONCE, Blobs, Name, wait_for};
use super::file_cache::FileCache;
use super::hosts::{Logins, PackedHost};
use super::mirror::{self, Mirror};
use super::pillar::Node;
use super::site::Site;
use super::{Parcels, Result, tree};
use crate::model::{Config, Host, Secret, SentContent, SentEnvironment, SiteSummary, Submitted};

pub(super) struct Received {
    name: Name,
    site: Site,
    blobs: Blobs,
    runtime: Handle,
    files: Arc<FileCache>,
    own: Arc<Config>,
    own_logins: Logins,
    decrypted: Arc<[Secret]>,
    roster: OnceLock<Result<Vec<Host>, String>>,
    mirror_path: PathBuf,
    mirror: OnceLock<Result<Mirror, String>>,
}

impl Received {
    pub fn new(parcels: &Parcels, name: Name, site: Site) -> Self {
        Self {
            name,
            blobs: parcels.blobs.clone(),
            runtime: Handle::current(),
            files: Arc::clone(&parcels.files),
            own: Arc::clone(&parcels.own),
            own_logins: Logins::with_passphrase(&parcels.own),
            decrypted: site.decrypted.iter().map(Secret::new).collect(),
            roster: OnceLock::new(),
            mirror_path: mirror::fresh_path(),
            mirror: OnceLock::new(),
            site,
        }
    }

    /// It blocks.
    pub fn hosts(&self, parts: &[Name]) -> Result<Vec<Host>> {
        let mut hosts = Vec::new();
        for part in parts {
            let packed: Vec<PackedHost> = self.value(*part)?;
            hosts.extend(packed.into_iter().map(|PackedHost(host)| Host {
                decrypted: Arc::clone(&self.decrypted),
                ..host
            }));
        }
        Ok(hosts)
    }

    pub fn for_login(&self, PackedHost(mut host): PackedHost) -> Host {
        if host.is_controller {
            host.state_dir = Host::controller(&self.own).state_dir;
        }
        self.own_logins.replace(&self.site.logins, &mut host);
        host.pre_flight_script = host.ssh_pre_flight.as_ref().map(|path| {
            let script = self.site.pre_flight.get(path).cloned();
            let script =
                script.unwrap_or_else(|| Err("it is not in the job's parcel".to_owned()))?;
            match script {
                Value::Bytes(shared) => Ok(Bytes::from_owner(shared)),
                _ => Err("it is damaged in the job's parcel".to_owned()),
            }
        });
        host
    }

    fn value<T: DeserializeOwned + Send + 'static>(&self, name: Name) -> Result<T> {
        let blobs = self.blobs.clone();
        wait_for(&self.runtime, async move { blobs.value(name).await })
    }

    fn make_mirror(&self) -> Result<Mirror, String> {
        let pillar = self.site.pillar.as_ref()?;
        let unwritable = |error: io::Error| {
            let memory = self.mirror_path.parent().unwrap_or(&self.mirror_path);
            format!(
                "the worker cannot hold the pillar in {}: {error}",
                memory.display()
            )
        };
        let mirror = Mirror::create(&self.mirror_path).map_err(unwritable)?;
        for part in &pillar.parts {
            let nodes: Vec<(PathBuf, Node)> = self.value(*part).map_err(|it| it.to_string())?;
            for (path, node) in &nodes {
                mirror.add(path, node).map_err(unwritable)?;
            }
        }
        Ok(mirror)
    }
}

impl Submitted for Received {
    fn name(&self) -> Name {
        self.name
    }

    fn summary(&self) -> &SiteSummary {
        &self.site.summary
    }

    fn roster(&self) -> Result<Vec<Host>, String> {
        let read = || {
            self.hosts(self.site.roster.as_ref()?)
                .map_err(|it| it.to_string())
        };
        self.roster.get_or_init(read).clone()
    }

    fn tree(&self) -> Result<Vec<SentEnvironment>, String> {
        (self.value(self.site.tree.clone()?)).map_err(|it| it.to_string())
    }

    fn fetch(&self, content: SentContent) -> io::Result<PathBuf> {
        self.files.get(content.digest, |write| {
            for names in tree::pieces(&self.blobs.key, content).chunks(AT_ONCE) {
                let (blobs, names) = (self.blobs.clone(), names.to_vec());
                let pieces = wait_for(&self.runtime, async move { blobs.get(&names).await });
                write(&pieces.map_err(io::Error::other)?.concat())?;
            }
            Ok(())
        })
    }

    fn mirror(&self) -> &Path {
        &self.mirror_path
    }

    fn fill_mirror(&self) -> Result<(), String> {
        let mirror = self.mirror.get_or_init(|| self.make_mirror());
        mirror.as_ref().map(drop).map_err(Clone::clone)
    }

    fn ext_pillar(&self) -> Option<Value> {
        self.site
            .pillar
            .as_ref()
            .ok()?
            .ext_pillar(&self.mirror_path)
    }
}
