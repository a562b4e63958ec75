//! Roster entries on their way to a worker, which logs in with its own keys.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use rsalt_value::Dict;
use serde::{Deserialize, Serialize};

use super::Result;
use super::blobs::{Name, Packer};
use crate::config::{as_texts, paths};
use crate::model::{
    Config, Escalation, Fault, Host, HostKeyPolicy, Identity, Keepalive, Secret, Transport,
};

const HOSTS_IN_A_BLOB: usize = 1000;

/// A host with its passwords, so it must be sealed.
#[derive(Clone, Serialize, Deserialize)]
pub struct PackedHost(#[serde(with = "Fields")] pub(super) Host);

#[derive(Serialize, Deserialize)]
#[serde(remote = "Host")]
struct Fields {
    id: String,
    host: String,
    user: Option<String>,
    port: Option<u16>,
    #[serde(with = "secret")]
    passwd: Option<Secret>,
    identity: Identity,
    #[serde(with = "secret")]
    priv_passwd: Option<Secret>,
    identities_only: bool,
    timeout: Option<Duration>,
    keepalive: Keepalive,
    host_keys: HostKeyPolicy,
    ssh_options: Vec<String>,
    remote_port_forwards: Vec<String>,
    transport: Transport,
    tty: bool,
    escalation: Option<Escalation>,
    sudo_user: Option<String>,
    #[serde(with = "secret")]
    sudo_password: Option<Secret>,
    become_flags: Vec<String>,
    thin_dir: Option<String>,
    state_dir: Option<String>,
    disable_wipe: bool,
    set_path: Option<String>,
    cmd_umask: Option<u32>,
    ssh_pre_hook: Option<String>,
    ssh_pre_flight: Option<PathBuf>,
    ssh_pre_flight_args: Vec<String>,
    zone: Option<String>,
    groups: Vec<String>,
    grains: Dict,
    minion_opts: Dict,
    mine_functions: Dict,
    #[serde(with = "secret")]
    looked_up: Vec<Secret>,
    ruled_out: Option<Fault>,
    is_controller: bool,
    /// Hosts share these two, so the site has them once.
    #[serde(skip)]
    decrypted: Arc<[Secret]>,
    #[serde(skip)]
    pre_flight_script: Option<Result<Bytes, String>>,
}

/// A [`Secret`] has no serialization of its own, so that none is written by mistake.
mod secret {
    use serde::{Deserialize, Deserializer, Serializer};

    use crate::model::Secret;

    pub trait Secrets: Sized {
        fn all(&self) -> &[Secret];
        fn of(all: Vec<Secret>) -> Self;
    }

    impl Secrets for Option<Secret> {
        fn all(&self) -> &[Secret] {
            self.as_slice()
        }

        fn of(mut all: Vec<Secret>) -> Self {
            all.pop()
        }
    }

    impl Secrets for Vec<Secret> {
        fn all(&self) -> &[Secret] {
            self
        }

        fn of(all: Vec<Secret>) -> Self {
            all
        }
    }

    pub fn serialize<S: Serializer>(secrets: &impl Secrets, out: S) -> Result<S::Ok, S::Error> {
        out.collect_seq(secrets.all().iter().map(Secret::expose))
    }

    pub fn deserialize<'de, D: Deserializer<'de>, T: Secrets>(from: D) -> Result<T, D::Error> {
        let texts = Vec::<String>::deserialize(from)?;
        Ok(T::of(texts.iter().map(Secret::new).collect()))
    }
}

impl PackedHost {
    pub fn of(host: &Host) -> Self {
        Self(host.clone())
    }
}

/// It blocks.
pub(super) fn freeze(packer: &mut Packer, config: &Config, hosts: &[Host]) -> Result<Vec<Name>> {
    let own = Logins::with_passphrase(config).passphrase;
    let pack = |host: &Host| {
        let mut packed = PackedHost::of(host);
        packed
            .0
            .priv_passwd
            .take_if(|it| Some(&*it) == own.as_ref());
        packed
    };
    let parts = hosts.chunks(HOSTS_IN_A_BLOB);
    parts
        .map(|part| packer.add(&Vec::from_iter(part.iter().map(pack))))
        .collect()
}

pub(super) fn decrypted<'a>(hosts: impl Iterator<Item = &'a Host>) -> BTreeSet<String> {
    let mut rosters = HashSet::new();
    let firsts = hosts.filter(|host| rosters.insert(host.decrypted.as_ptr()));
    let secrets = firsts.flat_map(|host| host.decrypted.iter());
    secrets.map(|it| it.expose().to_owned()).collect()
}

/// What one machine's own settings add to every login.
#[derive(Serialize, Deserialize)]
pub(super) struct Logins {
    /// Where it keeps keys, the most particular first.
    folders: [PathBuf; 3],
    /// `ssh_priv`.
    identity: Identity,
    #[serde(skip)]
    passphrase: Option<Secret>,
    options: Vec<String>,
}

impl Logins {
    pub fn of(config: &Config) -> Self {
        let given = &config.settings.host_defaults;
        let options = given.get("ssh_options").and_then(|it| as_texts(&it));
        Self {
            folders: [
                config.pki_dir.clone(),
                config.config_dir.clone(),
                paths::home(),
            ],
            identity: crate::roster::identity(given.get_str("priv").filter(|it| !it.is_empty())),
            passphrase: None,
            options: options.unwrap_or_default(),
        }
    }

    pub fn with_passphrase(config: &Config) -> Self {
        let passphrase = config.settings.host_defaults.get("priv_passwd");
        Self {
            passphrase: passphrase.map(|it| Secret::new(it.to_string())),
            ..Self::of(config)
        }
    }

    /// Puts this machine's in place of those that the submitter gave the host.
    pub fn replace(&self, submitters: &Self, host: &mut Host) {
        let is_usual = [&Identity::Default, &submitters.identity].contains(&&host.identity);
        if is_usual && self.identity != Identity::Default {
            host.identity = self.identity.clone();
        } else if let Identity::File(path) = &host.identity {
            host.identity = match self.find(submitters, path) {
                Some(path) => Identity::File(path),
                None if is_usual => Identity::Default,
                None => Identity::File(path.clone()),
            };
        }
        host.priv_passwd = host.priv_passwd.take().or_else(|| self.passphrase.clone());
        // The first value of an option wins: the roster's, then the worker's, then the submitter's.
        let (usual, particular): (Vec<_>, Vec<_>) = std::mem::take(&mut host.ssh_options)
            .into_iter()
            .partition(|it| submitters.options.contains(it));
        host.ssh_options = [particular, self.options.clone(), usual].concat();
    }

    /// The file that is to this machine's folders what `path` is to the submitter's, or else `path`.
    fn find(&self, submitters: &Self, path: &Path) -> Option<PathBuf> {
        let pairs = submitters.folders.iter().zip(&self.folders);
        let moved =
            pairs.filter_map(|(theirs, ours)| Some(ours.join(path.strip_prefix(theirs).ok()?)));
        moved.chain([path.to_owned()]).find(|it| it.exists())
    }
}
