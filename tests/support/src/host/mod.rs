//! A disposable host: its own root, mounts, users, PIDs and network, and an SSH port on loopback.

mod builder;
mod layers;
mod namespaces;
mod server;

use std::net::{TcpListener, TcpStream};
use std::path::PathBuf;
use std::process::{Child, Command};
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

pub use builder::{HostBuilder, Kind};
pub(crate) use namespaces::Namespaces;
pub(crate) use server::Server;

use crate::ran::{Ran, piped};

/// The password of the user `fred`.
pub const PASSWORD: &str = "foobarbaz";

/// A running host. It ends when dropped, or when this process dies.
pub struct Host {
    name: String,
    kind: Kind,
    port: u16,
    init: i32,
    supervisor: Child,
    pub(crate) namespaces: Namespaces,
    pub(crate) server: Arc<Server>,
}

impl Host {
    pub fn builder(kind: Kind) -> HostBuilder {
        HostBuilder::new(kind)
    }

    /// A Debian host named `web1`.
    pub fn debian() -> Self {
        Self::builder(Kind::Debian).start()
    }

    /// A BusyBox host named `box1`.
    pub fn busybox() -> Self {
        Self::builder(Kind::BusyBox).name("box1").start()
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// The port on 127.0.0.1 where SSH answers.
    pub fn port(&self) -> u16 {
        self.port
    }

    /// The PID, on this machine, of the host's init: `nsenter -a -t PID` opens a shell there.
    pub fn init_pid(&self) -> i32 {
        self.init
    }

    /// The default host key, as `ssh-ed25519 AAAA…`.
    pub fn public_key(&self) -> String {
        let line = self.read(self.kind.public_key_file());
        line.split_whitespace()
            .take(2)
            .collect::<Vec<_>>()
            .join(" ")
    }

    /// The host's line in a `known_hosts` file, newline included.
    pub fn known_hosts_line(&self) -> String {
        format!("[127.0.0.1]:{} {}\n", self.port, self.public_key())
    }

    /// Where this machine sees a path of the host. An absolute symbolic link on the way leads out
    /// to this machine's files, so change the host through [`Self::write`] and [`Self::sh`].
    pub fn path(&self, path: &str) -> PathBuf {
        format!("/proc/{}/root/{}", self.init, path.trim_start_matches('/')).into()
    }

    /// Starts a command as root in the host, with a clean environment.
    #[track_caller]
    pub fn spawn(&self, command: Command) -> Child {
        self.namespaces
            .spawn(command)
            .expect("start a command in the host")
    }

    /// Runs a script with `sh` as root in the host, whatever its exit code.
    #[track_caller]
    pub fn run(&self, script: &str) -> Ran {
        self.shell(&["-c", script], b"")
    }

    /// Runs a script with `sh -e` as root in the host, asserts that it succeeds, and returns its
    /// stdout. A process that it leaves running must not hold stdout or stderr open.
    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        let ran = self.shell(&["-ec", script], b"");
        assert_eq!(
            ran.code, 0,
            "on {}, this failed:\n{script}\n{ran}",
            self.name
        );
        ran.stdout
    }

    /// Waits until a script succeeds, and panics after a minute.
    #[track_caller]
    pub fn wait_until(&self, script: &str) {
        let deadline = Instant::now() + Duration::from_secs(60);
        while self.run(script).code != 0 {
            assert!(
                Instant::now() < deadline,
                "on {}, this never held: {script}",
                self.name
            );
            thread::sleep(Duration::from_millis(20));
        }
    }

    #[track_caller]
    pub fn read(&self, path: &str) -> String {
        self.shell(&["-c", r#"exec cat "$0""#, path], b"")
            .ok()
            .stdout
    }

    /// Writes a file at an absolute path, and makes the folders above it.
    #[track_caller]
    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        let script = r#"[ -d "${0%/*}/" ] || mkdir -p "${0%/*}"; exec cat > "$0""#;
        self.shell(&["-ec", script, path], content.as_ref()).ok();
    }

    #[track_caller]
    fn shell(&self, args: &[&str], input: &[u8]) -> Ran {
        let mut command = Command::new("/bin/sh");
        piped(&mut command).args(args);
        Ran::finish(self.spawn(command), input)
    }

    /// Listens on the host's own 127.0.0.1, for a mock that the host is to call.
    #[track_caller]
    pub fn listen(&self, port: u16) -> TcpListener {
        let bind = || TcpListener::bind(("127.0.0.1", port));
        self.namespaces
            .on_network(bind)
            .expect("listen in the host")
    }

    /// Connects to a service on the host's own 127.0.0.1.
    pub fn connect(&self, port: u16) -> std::io::Result<TcpStream> {
        self.namespaces
            .on_network(|| TcpStream::connect(("127.0.0.1", port)))
    }

    /// Makes a command of this machine run on the host's network, behind its firewall.
    pub fn lend_network(&self, command: &mut Command) {
        self.namespaces.lend_network(command);
    }

    /// Makes `other`'s SSH server answer at this host's own 127.0.0.1:`port`, as behind a bastion.
    pub fn route_to(&self, other: &Self, port: u16) {
        other.server.serve(self.listen(port));
    }

    /// How many connections the SSH port has taken so far.
    pub fn connections(&self) -> usize {
        self.server.accepted()
    }

    /// Closes every open SSH connection under both of its ends. New ones still work.
    pub fn cut_connections(&self) {
        self.server.cut_connections();
    }

    /// While the link is down, open connections are cut and new ones are closed at once.
    pub fn set_link(&self, up: bool) {
        self.server.set_link(up);
    }

    /// Kills the SSH server's processes, and spares what they started. New connections still work.
    pub fn kill_sshd(&self) {
        self.signal_sshd("KILL");
    }

    /// Stops the SSH server's processes, so that open connections fall silent without closing.
    pub fn freeze_sshd(&self) {
        self.signal_sshd("STOP");
    }

    fn signal_sshd(&self, signal: &str) {
        // The host's /proc lists its own processes alone.
        self.run(&format!(
            r#"for process in /proc/[0-9]*; do
                read -r name < "$process/comm" || continue
                case $name in sshd*|dropbear|tinysshd) kill -{signal} "${{process#/proc/}}" ;; esac
            done"#
        ));
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        self.server.stop();
        // The supervisor ends the host when its stdin closes. It then waits for every process in
        // the host to be reaped, which a test that still holds one from `spawn` could block.
        drop(self.supervisor.stdin.take());
        let supervisor = rustix::process::Pid::from_child(&self.supervisor);
        thread::spawn(move || {
            rustix::process::waitpid(Some(supervisor), rustix::process::WaitOptions::empty()).ok()
        });
    }
}
