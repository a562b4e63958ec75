use std::fmt;
use std::path::Path;

use rsalt_value::Dict;
use serde_json::{Map, Value};

use super::{Refusal, from_json};

/// A host that is in no roster file, for [`Job::hosts`](crate::Job::hosts).
///
/// It takes the controller's defaults, such as `ssh_user` and `ssh_priv`, but none of its
/// passwords, port forwards or agent forwarding. Its values are used as they are, with no Jinja
/// and no `sdb://`.
///
/// ```
/// use rsalt_ssh::Host;
///
/// let web1 = Host::new("web1")
///     .address("127.0.0.1")
///     .port(2222)
///     .user("deploy")
///     .sudo(true)
///     .group("web")
///     .var("tier", "canary");
/// ```
#[derive(Clone)]
#[must_use]
pub struct Host {
    id: String,
    groups: Vec<String>,
    vars: Map<String, Value>,
    keys: Map<String, Value>,
}

impl Host {
    /// A host with this id, which targets, top files and events know it by.
    pub fn new(id: impl Into<String>) -> Self {
        let (groups, vars, keys) = Default::default();
        Self {
            id: id.into(),
            groups,
            vars,
            keys,
        }
    }

    /// An IP address, a DNS name or an alias in `~/.ssh/config`. The default is the id.
    pub fn address(self, address: impl Into<String>) -> Self {
        self.roster_key("host", address.into())
    }

    /// The SSH port.
    pub fn port(self, port: u16) -> Self {
        self.roster_key("port", port)
    }

    /// The user to log in as.
    pub fn user(self, user: impl Into<String>) -> Self {
        self.roster_key("user", user.into())
    }

    /// The password to log in with. It is never stored.
    pub fn password(self, password: impl Into<String>) -> Self {
        self.roster_key("passwd", password.into())
    }

    /// The file of the private key to log in with.
    pub fn key_file(self, path: impl AsRef<Path>) -> Self {
        self.roster_key("priv", path.as_ref().to_string_lossy())
    }

    /// Whether to become root by sudo after the login.
    pub fn sudo(self, sudo: bool) -> Self {
        self.roster_key("sudo", sudo)
    }

    /// Which workers may take the host in a job on the cluster. With no zone, any may.
    pub fn zone(self, zone: impl Into<String>) -> Self {
        self.roster_key("zone", zone.into())
    }

    /// Adds the host to a group, for [`Target::group`](crate::Target::group).
    pub fn group(mut self, name: impl Into<String>) -> Self {
        self.groups.push(name.into());
        self
    }

    /// Sets a variable. Templates and targets see it as a grain, which wins over the host's own.
    pub fn var(mut self, name: impl Into<String>, value: impl Into<Value>) -> Self {
        self.vars.insert(name.into(), value.into());
        self
    }

    /// Sets any key of a roster entry, such as `thin_dir` or `ssh_options`. Some of them run
    /// commands or read files on the controller, so never let an untrusted party choose the name.
    pub fn roster_key(mut self, name: impl Into<String>, value: impl Into<Value>) -> Self {
        self.keys.insert(name.into(), value.into());
        self
    }
}

/// Its keys may be secret.
impl fmt::Debug for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Host")
            .field("id", &self.id)
            .finish_non_exhaustive()
    }
}

/// The hosts as a flat roster would give them.
pub(crate) fn inventory(hosts: Vec<Host>) -> Result<Dict, Refusal> {
    let roster = Dict::new();
    for mut host in hosts {
        if !host.groups.is_empty() {
            host.keys.insert("groups".into(), host.groups.into());
        }
        if !host.vars.is_empty() {
            host.keys.insert("grains".into(), host.vars.into());
        }
        let keys = from_json(host.keys.into());
        if roster.insert(host.id.as_str(), keys).is_some() {
            return Err(Refusal::job(format!("two hosts have the id `{}`", host.id)));
        }
    }
    Ok(roster)
}
