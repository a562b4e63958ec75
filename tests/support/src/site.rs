//! A temporary configuration folder, as `-c` takes it, and the programs that run on it.

use std::ffi::OsStr;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, OnceLock};

use serde_json::{Map, Value, json};
use tempfile::TempDir;

use crate::host::Server;
use crate::{Host, Ran, Salt, paths};

/// Holds `master`, `roster`, `.ssh/known_hosts`, the state tree `salt/` and the pillar tree
/// `pillar/`. It is also the `HOME` of what it runs.
pub struct Site {
    folder: TempDir,
    roster: Map<String, Value>,
    servers: Vec<(u16, Arc<Server>)>,
    salt_network: OnceLock<Host>,
}

impl Site {
    /// A site whose roster logs in to each host as root, under the host's name.
    pub fn new(hosts: &[&Host]) -> Self {
        let folder = TempDir::with_prefix("rsalt-site-").expect("make a temporary folder");
        let mut site = Self {
            folder,
            roster: Map::new(),
            servers: Vec::new(),
            salt_network: OnceLock::new(),
        };
        for name in ["salt", "pillar", "cache", "pki"] {
            fs::create_dir(site.path(name)).expect("make the site's folders");
        }
        let top = site.folder().display();
        site.write(
            "master",
            format!(
                "root_dir: {top}\ncachedir: {top}/cache\npki_dir: {top}/pki\n\
                 known_hosts_file: {top}/.ssh/known_hosts\n\
                 file_roots: {{base: [{top}/salt]}}\npillar_roots: {{base: [{top}/pillar]}}\n"
            ),
        );
        site.write("roster", "");
        site.write(".ssh/known_hosts", "");
        for host in hosts {
            site.add(host.name(), host, json!({}));
        }
        site
    }

    /// Adds or replaces a roster entry for `host`, and trusts its key. The keys of `settings` go
    /// over the defaults, and a null removes one:
    /// `json!({"user": "fred", "passwd": PASSWORD, "priv": null})`.
    pub fn add(&mut self, id: &str, host: &Host, settings: Value) -> &mut Self {
        let mut entry = json!({
            "host": "127.0.0.1", "port": host.port(), "user": "root", "priv": paths::client_key(),
        });
        for (key, value) in settings.as_object().expect("roster settings are a mapping") {
            entry[key] = value.clone();
        }
        if let Some(entry) = entry.as_object_mut() {
            entry.retain(|_, value| !value.is_null());
        }
        if self.servers.iter().all(|(port, _)| *port != host.port()) {
            self.servers.push((host.port(), Arc::clone(&host.server)));
            self.append(".ssh/known_hosts", &host.known_hosts_line());
        }
        self.add_entry(id, entry)
    }

    /// Adds or replaces a roster entry as it is given, such as one for a closed loopback port.
    pub fn add_entry(&mut self, id: &str, entry: Value) -> &mut Self {
        self.roster.insert(id.to_owned(), entry);
        self.write("roster", format!("{:#}\n", json!(self.roster)));
        self
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    pub fn path(&self, relative: &str) -> PathBuf {
        self.folder().join(relative)
    }

    /// Writes a file such as `salt/web/init.sls`, `pillar/top.sls` or `roster`.
    pub fn write(&self, relative: &str, content: impl AsRef<[u8]>) -> &Self {
        let path = self.path(relative);
        fs::create_dir_all(path.parent().unwrap_or(&path)).expect("make the site's folders");
        fs::write(path, content).expect("write a file of the site");
        self
    }

    /// Adds to a file, such as settings to `master`.
    pub fn append(&self, relative: &str, text: &str) -> &Self {
        fs::File::options()
            .append(true)
            .open(self.path(relative))
            .and_then(|mut file| file.write_all(text.as_bytes()))
            .expect("add to a file of the site");
        self
    }

    /// Gives every host this pillar.
    pub fn pillar(&self, sls: &str) -> &Self {
        self.write("pillar/top.sls", "base:\n  '*': [data]\n")
            .write("pillar/data.sls", sls)
    }

    /// Gives the site what `rsalt-run bridge.bundle` makes. That is run once, and kept.
    pub fn with_bundle(&self) -> &Self {
        let shared = paths::test_home().join("bundle");
        let lock = fs::File::create(shared.with_extension("lock")).expect("make a lock file");
        lock.lock().expect("lock the bundle");
        if !shared.join("made").exists() {
            fs::create_dir_all(&shared).expect("make the bundle's folder");
            fs::write(
                shared.join("master"),
                format!("root_dir: {0}\ncachedir: {0}\n", shared.display()),
            )
            .expect("write a config");
            // pip gets this process's environment, which may name its index.
            let mut command = Command::new(paths::program("rsalt-run"));
            let made = Ran::of(command.arg("-c").arg(&shared).arg("bridge.bundle")).ok();
            fs::write(shared.join("made"), made.stdout).expect("note the bundle");
        }
        std::os::unix::fs::symlink(shared.join("bundle-1"), self.path("cache/bundle-1"))
            .expect("link the bundle");
        self
    }

    /// Copies in a folder of the repository that holds `salt/` and `pillar/`.
    pub fn copy_trees(&self, folder: &str) -> &Self {
        let source = paths::repository().join(folder).join(".");
        Ran::of(Command::new("cp").arg("-R").arg(source).arg(self.folder())).ok();
        self
    }

    /// `rsalt-ssh -c SITE`, for a test that adds to it or does not wait for it.
    pub fn command(&self) -> Command {
        self.command_for(paths::program("rsalt-ssh"))
    }

    /// `PROGRAM -c SITE`, cut off from the user's own SSH agent, configuration and Saltfile.
    pub fn command_for(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command
            .arg("-c")
            .arg(self.folder())
            .current_dir(self.folder())
            .env_clear()
            .env("PATH", paths::SYSTEM_PATH)
            .env("LANG", "C.UTF-8")
            .env("HOME", self.folder());
        command
    }

    /// Runs `rsalt-ssh -c SITE ARGS`.
    #[track_caller]
    pub fn rsalt(&self, args: &[&str]) -> Ran {
        Ran::of(self.command().args(args))
    }

    /// `salt-ssh -c SITE`. Salt looks up names as it starts, so it runs on a network where
    /// nothing answers but the hosts that the site has by now.
    pub fn salt_command(&self, salt: Salt) -> Command {
        self.salt_program(salt, "salt-ssh")
    }

    /// As [`Self::salt_command`], for any of Salt's programs.
    pub fn salt_program(&self, salt: Salt, name: &str) -> Command {
        let network = self.salt_network.get_or_init(|| {
            let network = Host::busybox();
            for (port, server) in &self.servers {
                server.serve(network.listen(*port));
            }
            network
        });
        salt.share_thin_archive(&self.path("cache"));
        let mut command = self.command_for(salt.program(name));
        network.namespaces.lend_network(&mut command);
        command
    }

    /// Runs `salt-ssh -c SITE ARGS`.
    #[track_caller]
    pub fn salt(&self, salt: Salt, args: &[&str]) -> Ran {
        Ran::of(self.salt_command(salt).args(args))
    }
}
