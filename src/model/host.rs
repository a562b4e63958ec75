//! One target: what the roster says of it, with defaults and flags folded in.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use rsalt_value::Dict;
use serde::{Deserialize, Serialize};

use super::Fault;

/// A password or passphrase. It has no `Display` or `Serialize`, and `Debug` hides it.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Secret(Arc<str>);

impl Secret {
    pub fn new(text: impl AsRef<str>) -> Self {
        Self(text.as_ref().into())
    }

    /// The text, for the place that must send it.
    pub fn expose(&self) -> &str {
        &self.0
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("<secret>")
    }
}

/// A host to run on. Where a field is `None`, `~/.ssh/config` may supply it.
#[derive(Clone, Debug)]
pub struct Host {
    /// The name in the roster, which is also the minion id.
    pub id: String,
    /// An address, a DNS name or an alias in `~/.ssh/config`.
    pub host: String,
    /// `root` if nothing names a user.
    pub user: Option<String>,
    /// 22 if nothing names a port.
    pub port: Option<u16>,
    pub passwd: Option<Secret>,
    /// The roster's `priv`.
    pub identity: Identity,
    pub priv_passwd: Option<Secret>,
    pub identities_only: bool,
    /// How long connecting and logging in may take. [`Host::DEFAULT_TIMEOUT`] if nothing says.
    pub timeout: Option<Duration>,
    pub keepalive: Keepalive,
    pub host_keys: HostKeyPolicy,
    /// Each as for `ssh -o`. The first value given for an option wins.
    pub ssh_options: Vec<String>,
    /// Each as for `ssh -R`.
    pub remote_port_forwards: Vec<String>,
    pub transport: Transport,
    pub tty: bool,

    /// How to become another user after the login, if at all: the roster's `sudo` and `become`.
    pub escalation: Option<Escalation>,
    /// Whom to become. `root` if unset.
    pub sudo_user: Option<String>,
    /// The password for sudo, su or doas, where it is not the login's.
    pub sudo_password: Option<Secret>,
    /// More flags for sudo, su or doas, such as `-i`.
    pub become_flags: Vec<String>,

    pub thin_dir: Option<String>,
    /// Replaces the host's persistent folder for job records and stored grains.
    pub state_dir: Option<String>,
    /// Keep the thin even under `--wipe`.
    pub disable_wipe: bool,
    /// The `PATH` to run with. It may mention `$PATH`.
    pub set_path: Option<String>,
    pub cmd_umask: Option<u32>,
    /// A command to run on the host before anything else, on every call.
    pub ssh_pre_hook: Option<String>,
    /// A script on the controller, to run on a host that has no thin yet.
    pub ssh_pre_flight: Option<PathBuf>,
    /// On a worker: that script as its submitter read it, or why it could not.
    pub pre_flight_script: Option<Result<Bytes, String>>,
    pub ssh_pre_flight_args: Vec<String>,

    /// Which workers may take it, in lower case. A roster may have the key for another tool, so
    /// only a job on the cluster holds it to [`zone_name`].
    pub zone: Option<String>,
    /// Names that `-N` selects this host by.
    pub groups: Vec<String>,
    /// These win over the grains that the host reports.
    pub grains: Dict,
    /// `ssh_minion_opts`, overlaid with the roster's `minion_opts`.
    pub minion_opts: Dict,
    pub mine_functions: Dict,
    /// What its `sdb://` values gave.
    pub looked_up: Vec<Secret>,
    /// What was decrypted or looked up to render its roster. The roster's hosts share it.
    pub decrypted: Arc<[Secret]>,

    /// Why it ends as not connected with no try, if the target only named it.
    pub ruled_out: Option<Fault>,
    /// Its work is done by a child of this process. No roster or request can set it.
    pub is_controller: bool,
}

impl Host {
    pub const DEFAULT_USER: &str = "root";
    pub const DEFAULT_PORT: u16 = 22;
    pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(65);

    /// Where the roster says that it is.
    pub fn address(&self) -> String {
        format!("{}:{}", self.host, self.port.unwrap_or(Self::DEFAULT_PORT))
    }

    /// Also whom jobs run as, and their folder if it is not that user's usual one.
    pub fn journal_place(&self) -> String {
        let user = match self.escalation {
            Some(_) => &self.sudo_user,
            None => &self.user,
        };
        let user = user.as_deref().unwrap_or(Self::DEFAULT_USER);
        let folder = self
            .state_dir
            .as_ref()
            .map(|it| format!(" (state_dir {it})"));
        format!("{user}@{}{}", self.address(), folder.unwrap_or_default())
    }

    /// A host whose address is its id, with nothing else set.
    pub fn new(id: impl Into<String>) -> Self {
        let id = id.into();
        Self {
            host: id.clone(),
            id,
            user: None,
            port: None,
            passwd: None,
            identity: Identity::Default,
            priv_passwd: None,
            identities_only: false,
            timeout: None,
            keepalive: Keepalive::default(),
            host_keys: HostKeyPolicy::Check,
            ssh_options: Vec::new(),
            remote_port_forwards: Vec::new(),
            transport: Transport::Embedded,
            tty: false,
            escalation: None,
            sudo_user: None,
            sudo_password: None,
            become_flags: Vec::new(),
            thin_dir: None,
            state_dir: None,
            disable_wipe: false,
            set_path: None,
            cmd_umask: None,
            ssh_pre_hook: None,
            ssh_pre_flight: None,
            pre_flight_script: None,
            ssh_pre_flight_args: Vec::new(),
            zone: None,
            groups: Vec::new(),
            grains: Dict::default(),
            minion_opts: Dict::default(),
            mine_functions: Dict::default(),
            looked_up: Vec::new(),
            decrypted: Arc::default(),
            ruled_out: None,
            is_controller: false,
        }
    }
}

/// A zone's name in its plain form, or what it should have been.
pub fn zone_name(text: &str) -> Result<String, &'static str> {
    let is_plain = |it: char| it.is_ascii_alphanumeric() || "_-.".contains(it);
    match (1..=32).contains(&text.len()) && text.chars().all(is_plain) {
        true => Ok(text.to_ascii_lowercase()),
        false => Err("a name of up to 32 letters, digits, `_`, `-` and `.`"),
    }
}

/// The key to log in with.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Identity {
    /// None was named: [`Config::default_key`](super::Config::default_key), made when missing.
    Default,
    File(PathBuf),
    /// `priv: agent-forwarding`: log in with the agent's keys, and forward the agent.
    AgentForwarding,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Keepalive {
    pub enabled: bool,
    /// 60 seconds if nothing says.
    pub interval: Option<Duration>,
    /// 3 if nothing says.
    pub count_max: Option<u32>,
}

impl Default for Keepalive {
    fn default() -> Self {
        Self {
            enabled: true,
            interval: None,
            count_max: None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum HostKeyPolicy {
    /// As the SSH options say. By default an unknown key is asked about.
    Check,
    /// `-i`: `StrictHostKeyChecking=no`.
    Ignore,
    /// `--no-host-keys`: as `Ignore`, and known_hosts is neither read nor written.
    Off,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Transport {
    Embedded,
    /// The system's `ssh` program.
    OpenSsh,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Escalation {
    Sudo,
    Su,
    Doas,
}
