//! A real PostgreSQL server, which ends with the test or with its process, and databases on it.

use std::fs::{self, File, Permissions};
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

use crate::{Ran, paths};

/// Runs when its input closes, as it also does if the test's process is killed.
const WATCHDOG: &str = r#"cat
    if pid=$(head -n 1 "$0/data/postmaster.pid"); then
        kill -QUIT "$pid"; kill -CONT "$pid" $(pgrep -P "$pid")
        for _ in $(seq 500); do [ -e "$0/data/postmaster.pid" ] && sleep 0.02 || break; done
    fi
    rm -rf "$0""#;

const CERTIFICATES: &str = "set -e; umask 077
    new='openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2'
    $new -subj /CN=authority -keyout ca.key -out ca.pem
    $new -subj /CN=server -keyout server.key -out server.pem -CA ca.pem -CAkey ca.key \
        -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE
    [ $(id -u) != 0 ] || chown 65534 server.key server.pem";

/// An empty database that the ordinary role `rsalt` owns.
pub struct Postgres {
    server: Arc<Server>,
    name: String,
}

#[derive(Default)]
pub struct PostgresBuilder {
    has_tls: bool,
    address: Option<String>,
    launcher: Vec<String>,
    settings: Vec<String>,
}

struct Server {
    plan: PostgresBuilder,
    folder: PathBuf,
    port: u16,
    process: Mutex<Option<Child>>,
    watchdog: Child,
}

impl PostgresBuilder {
    /// With a certificate for 127.0.0.1, from [`Postgres::authority`].
    pub fn tls(mut self) -> Self {
        self.has_tls = true;
        self
    }

    /// Instead of 127.0.0.1, in a namespace of the test's.
    pub fn listen(mut self, address: &str) -> Self {
        self.address = Some(address.to_owned());
        self
    }

    /// The words before the server and each client, such as `nsenter`'s. It must `exec` them.
    pub fn launcher(mut self, words: &[impl AsRef<str>]) -> Self {
        self.launcher = words.iter().map(|it| it.as_ref().to_owned()).collect();
        self
    }

    /// As in `fsync=on`.
    pub fn setting(mut self, setting: &str) -> Self {
        self.settings.push(setting.to_owned());
        self
    }

    pub fn start(self) -> Postgres {
        let folder = TempDir::with_prefix("rsalt-postgres-").expect("make a temporary folder");
        let folder = folder.keep();
        fs::set_permissions(&folder, Permissions::from_mode(0o755)).expect("open the folder");
        let watchdog = Command::new("sh")
            .args(["-c", WATCHDOG])
            .arg(&folder)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .process_group(0)
            .spawn()
            .expect("start the server's watchdog");
        if self.has_tls {
            let mut shell = Command::new("sh");
            Ran::of(shell.args(["-c", CERTIFICATES]).current_dir(&folder)).ok();
        }
        let server = Arc::new(Server {
            plan: self,
            folder,
            port: free_port(),
            process: Mutex::default(),
            watchdog,
        });
        server.start();
        let name = "rsalt".to_owned();
        Postgres { server, name }
    }
}

impl Postgres {
    /// On the one server that all tests of this process share, so never stop it.
    pub fn shared() -> Self {
        static FIRST: LazyLock<Postgres> = LazyLock::new(Postgres::own);
        FIRST.another()
    }

    /// On a server of its own.
    pub fn own() -> Self {
        Self::builder().start()
    }

    pub fn builder() -> PostgresBuilder {
        PostgresBuilder::default()
    }

    /// On the same server.
    pub fn another(&self) -> Self {
        static COUNT: AtomicU32 = AtomicU32::new(1);
        let name = format!("rsalt{}", COUNT.fetch_add(1, Ordering::Relaxed));
        self.admin_sql(&format!(
            "CREATE DATABASE {name} OWNER rsalt STRATEGY file_copy"
        ));
        let server = Arc::clone(&self.server);
        Self { server, name }
    }

    pub fn url(&self) -> String {
        let (address, port) = (self.server.address(), self.port());
        format!("postgres://rsalt@{address}:{port}/{}", self.name)
    }

    pub fn port(&self) -> u16 {
        self.server.port
    }

    pub fn authority(&self) -> PathBuf {
        self.server.folder.join("ca.pem")
    }

    /// `psql` as the owner, with the store's schema in its path. It prints bare rows.
    pub fn psql(&self) -> Command {
        let mut psql = self.server.client("psql", "rsalt", &self.name);
        psql.args(["-XAtq", "-v", "ON_ERROR_STOP=1"]);
        psql
    }

    /// The rows, with no last newline.
    #[track_caller]
    pub fn sql(&self, sql: &str) -> String {
        let ran = Ran::of(self.psql().args(["-c", sql])).ok();
        ran.stdout.trim_end().to_owned()
    }

    /// As the superuser.
    #[track_caller]
    pub fn admin_sql(&self, sql: &str) -> String {
        let ran = Ran::of(self.psql().args(["-U", "postgres", "-c", sql])).ok();
        ran.stdout.trim_end().to_owned()
    }

    /// As `pg_dump` writes it, so with each BYTEA in hex.
    pub fn dump(&self) -> String {
        let mut dump = self.server.client("pg_dump", "rsalt", &self.name);
        Ran::of(&mut dump).ok().stdout
    }

    pub fn log(&self) -> String {
        self.server.log()
    }

    /// A fast shutdown.
    pub fn stop(&self) {
        self.server.end(Signal::INT);
    }

    /// An immediate shutdown, after which it recovers from its log.
    pub fn crash(&self) {
        self.server.end(Signal::QUIT);
    }

    /// Again, on the same port. It returns once the server takes connections.
    pub fn start(&self) {
        self.server.start();
    }

    /// Connections stay open, and get no answer.
    pub fn freeze(&self) {
        self.server.signal_all(Signal::STOP);
    }

    pub fn thaw(&self) {
        self.server.signal_all(Signal::CONT);
    }
}

impl Server {
    fn address(&self) -> &str {
        self.plan.address.as_deref().unwrap_or("127.0.0.1")
    }

    fn command(&self, program: PathBuf) -> Command {
        let mut words = (self.plan.launcher.iter().map(PathBuf::from)).chain([program]);
        let mut command = Command::new(words.next().expect("there is a program"));
        command.args(words).env_clear();
        command.env("PATH", paths::SYSTEM_PATH);
        command.env("RSALT_TEST_HOME", paths::test_home());
        command
    }

    fn client(&self, name: &str, role: &str, database: &str) -> Command {
        let mut client = self.command(paths::test_home().join("postgresql/bin").join(name));
        client.args(["-h", self.address(), "-p", &self.port.to_string()]);
        client.args(["-U", role, "-d", database]);
        client.env("PGOPTIONS", "-c search_path=rsalt");
        client
    }

    fn log(&self) -> String {
        let bytes = fs::read(self.folder.join("log")).unwrap_or_default();
        String::from_utf8_lossy(&bytes).into_owned()
    }

    fn start(&self) {
        let mut process = self.process.lock();
        assert!(process.is_none(), "PostgreSQL is running already");
        let (data, top) = (self.folder.join("data"), self.folder.display());
        let mut command = self.command(paths::script("postgres"));
        command.arg(&data).arg(self.port.to_string());
        // What it wrote survives a crash of the server all the same.
        command.args(["-h", self.address(), "-F", "-N", "300", "-B", "32MB"]);
        if self.plan.has_tls {
            command.arg("-l");
            command.arg(format!("--ssl_cert_file={top}/server.pem"));
            command.arg(format!("--ssl_key_file={top}/server.key"));
        }
        command.args(self.plan.settings.iter().map(|it| format!("--{it}")));
        let mut options = File::options();
        let log = options.append(true).create(true);
        command.stderr(log.open(self.folder.join("log")).expect("open the log"));
        command.stdin(Stdio::null()).stdout(Stdio::null());
        let child = process.insert(command.spawn().expect("start PostgreSQL"));
        let is_ready = || {
            let status = fs::read_to_string(data.join("postmaster.pid")).unwrap_or_default();
            (status.lines().map(str::trim)).any(|line| ["ready", "standby"].contains(&line))
        };
        let began = Instant::now();
        while !is_ready() {
            assert!(
                matches!(child.try_wait(), Ok(None)) && began.elapsed().as_secs() < 120,
                "PostgreSQL did not start; has scripts/setup run?\n{}",
                self.log()
            );
            std::thread::sleep(Duration::from_millis(5));
        }
    }

    fn end(&self, signal: Signal) {
        let mut child = self.process.lock().take().expect("PostgreSQL is running");
        kill_process(Pid::from_child(&child), signal).expect("signal PostgreSQL");
        child.wait().expect("wait for PostgreSQL");
    }

    fn signal_all(&self, signal: Signal) {
        let process = self.process.lock();
        let child = process.as_ref().expect("PostgreSQL is running");
        kill_process(Pid::from_child(child), signal).expect("signal PostgreSQL");
        let children = Ran::of(Command::new("pgrep").args(["-P", &child.id().to_string()]));
        for pid in (children.stdout.lines()).filter_map(|it| Pid::from_raw(it.parse().ok()?)) {
            // It may have ended since.
            let _ = kill_process(pid, signal);
        }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // Waiting closes its input.
        let _ = self.watchdog.wait();
        if let Some(child) = self.process.get_mut() {
            let _ = child.kill();
            let _ = child.wait();
        }
    }
}

/// Below those that the kernel gives out, so that it is still free at a restart.
fn free_port() -> u16 {
    static COUNT: AtomicU32 = AtomicU32::new(0);
    let first = std::process::id().wrapping_mul(64);
    let next = || 20_000 + first.wrapping_add(COUNT.fetch_add(1, Ordering::Relaxed)) % 12_000;
    let mut ports = std::iter::repeat_with(next).filter_map(|port| u16::try_from(port).ok());
    (ports.find(|&port| TcpListener::bind(("127.0.0.1", port)).is_ok())).expect("a free port")
}
