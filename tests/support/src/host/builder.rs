//! Choosing and starting a host.

use std::io::{BufRead, BufReader};
use std::net::TcpListener;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command};

use serde::Deserialize;

use super::namespaces::Namespaces;
use super::server::Server;
use super::{Host, layers};
use crate::paths;
use crate::ran::{Ran, piped};

/// What a host runs.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    /// Debian and OpenSSH, with no init system running. Users: `root` and `deploy` (key; sudo and
    /// doas without a password), and `fred` ([`PASSWORD`](super::PASSWORD), for sudo and doas too).
    #[default]
    Debian,
    /// The same, booted by systemd.
    Systemd,
    /// The same, with TinySSH in place of OpenSSH.
    TinySsh,
    /// BusyBox and Dropbear alone. User: `root`.
    BusyBox,
}

impl Kind {
    fn server(self) -> &'static [&'static str] {
        match self {
            Self::Debian | Self::Systemd => &[
                "/usr/sbin/sshd",
                "-i",
                "-f",
                SSHD_CONFIG,
                "-E",
                "/run/sshd.log",
            ],
            Self::TinySsh => &["/usr/sbin/tinysshd", "/etc/fleet/tinyssh"],
            Self::BusyBox => &[
                "/usr/sbin/dropbear",
                "-i",
                "-s",
                "-r",
                "/etc/fleet/dropbear_key",
            ],
        }
    }

    pub(super) fn public_key_file(self) -> &'static str {
        match self {
            Self::TinySsh => "/etc/fleet/tinyssh.pub",
            _ => "/etc/fleet/ssh_host_ed25519_key.pub",
        }
    }
}

const SSHD_CONFIG: &str = "/etc/fleet/sshd_config";

const SSHD_DEFAULTS: &str = "\
PermitRootLogin prohibit-password
PasswordAuthentication yes
KbdInteractiveAuthentication no
UsePAM no
PrintMotd no
Subsystem sftp internal-sftp
";

const AWAIT_SYSTEMD: &str = "\
for _ in $(seq 3000); do [ -S /run/systemd/private ] && break; sleep 0.02; done
systemctl is-system-running --wait || { systemctl --failed; exit 1; }";

/// A host that is not started yet.
#[derive(Debug, Clone)]
#[must_use]
pub struct HostBuilder {
    kind: Kind,
    name: String,
    layers: Vec<String>,
    top_folder: Option<String>,
    sshd_config: String,
    setup: Vec<String>,
}

impl HostBuilder {
    pub(super) fn new(kind: Kind) -> Self {
        Self {
            kind,
            name: "web1".to_owned(),
            layers: Vec::new(),
            top_folder: None,
            sshd_config: String::new(),
            setup: Vec::new(),
        }
    }

    /// The host name, and its ID in a [`Site`](crate::Site)'s roster. The default is `web1`.
    pub fn name(mut self, name: &str) -> Self {
        name.clone_into(&mut self.name);
        self
    }

    /// Adds `tests/support/layers/NAME.sh`, which is built on first use and then cached.
    pub fn layer(mut self, name: &str) -> Self {
        self.layers.push(name.to_owned());
        self
    }

    /// Lays a folder of this machine over the host's root.
    pub(crate) fn top_folder(mut self, folder: &Path) -> Self {
        self.top_folder = Some(folder.display().to_string());
        self
    }

    /// Adds lines to OpenSSH's configuration. They win over the defaults, and a `HostKey` line
    /// replaces the default one (`/etc/fleet/ssh_host_{ed25519,ecdsa,rsa}_key` exist).
    pub fn sshd_config(mut self, lines: &str) -> Self {
        self.sshd_config += lines;
        self.sshd_config.push('\n');
        self
    }

    /// Adds a script that `sh -e` runs in the host before its port opens.
    pub fn setup(mut self, script: &str) -> Self {
        self.setup.push(script.to_owned());
        self
    }

    #[track_caller]
    pub fn start(self) -> Host {
        let (supervisor, init) = self.boot();
        let namespaces = Namespaces::of(init).expect("open the host's namespaces");
        let listener = TcpListener::bind("127.0.0.1:0").expect("listen on loopback");
        let host = Host {
            name: self.name.clone(),
            kind: self.kind,
            port: listener
                .local_addr()
                .expect("the listener's address")
                .port(),
            init,
            server: Server::new(namespaces.clone(), self.kind.server()),
            namespaces,
            supervisor,
        };
        host.write(SSHD_CONFIG, self.whole_sshd_config());
        if self.kind == Kind::Systemd {
            host.sh(AWAIT_SYSTEMD);
        }
        for script in &self.setup {
            host.sh(script);
        }
        host.server.serve(listener);
        host
    }

    fn boot(&self) -> (Child, i32) {
        let mut lower = match self.kind {
            Kind::BusyBox => layers::busybox(),
            _ => layers::debian_with(&self.layers),
        };
        if let Some(top) = &self.top_folder {
            lower = format!("{top}:{lower}");
        }
        let mut command = Command::new(paths::script("boot"));
        command
            .args([&self.name, &lower])
            .arg(paths::test_home().join("layers/mnt"))
            .arg(if self.kind == Kind::Systemd {
                "systemd"
            } else {
                "idle"
            })
            .env_clear()
            .env("PATH", paths::SYSTEM_PATH)
            // Out of Ctrl-C's reach, so that it lives to end the host.
            .process_group(0);
        let mut supervisor = piped(&mut command)
            .spawn()
            .expect("run tests/support/shell/boot");
        let mut line = String::new();
        if let Some(stdout) = &mut supervisor.stdout {
            BufReader::new(stdout)
                .read_line(&mut line)
                .expect("read the host's PID");
        }
        match line.trim().parse() {
            Ok(init) => (supervisor, init),
            Err(_) => panic!("the host did not start: {}", Ran::finish(supervisor, b"")),
        }
    }

    /// The first value of a keyword wins, but `Match` blocks must come last.
    fn whole_sshd_config(&self) -> String {
        let lines = format!("\n{}", self.sshd_config);
        let (global, blocks) = lines.split_at(lines.find("\nMatch ").unwrap_or(lines.len()));
        let host_key = if global.contains("\nHostKey ") {
            ""
        } else {
            "HostKey /etc/fleet/ssh_host_ed25519_key\n"
        };
        format!("{global}\n{host_key}{SSHD_DEFAULTS}{blocks}")
    }
}
