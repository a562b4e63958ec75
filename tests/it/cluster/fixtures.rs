//! Sites on a shared store, and workers on loopback.

use std::fs::{self, File, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use rsalt_testkit::{Host, Postgres, Site, program};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

const SHORT_LEASE: &str = "cluster_lease: 2\n";
const BY_DEFAULT: &str = "ssh_cluster: true\n";

/// Six hosts on one machine. Only the workers' site trusts its key, so nobody else can log in.
pub struct Cluster {
    pub host: Host,
    pub site: Site,
    pub of_workers: Site,
    pub database: Postgres,
}

impl Cluster {
    pub fn on(database: Postgres) -> Self {
        let host = Host::debian();
        let (site, of_workers) = (six_entries(&host), Site::new(&[]));
        site.write(".ssh/known_hosts", "");
        of_workers.write(".ssh/known_hosts", host.known_hosts_line());
        for site in [&site, &of_workers] {
            join(site, &database);
            give_key(site);
        }
        Self {
            host,
            site,
            of_workers,
            database,
        }
    }

    pub fn with_a_short_lease(self) -> Self {
        self.setting(SHORT_LEASE)
    }

    /// With no need of `--cluster`.
    pub fn by_default(self) -> Self {
        self.setting(BY_DEFAULT)
    }

    fn setting(self, line: &str) -> Self {
        self.site.append("master", line);
        self.of_workers.append("master", line);
        self
    }

    pub fn worker(&self, name: &str) -> Worker {
        Worker::start(&self.of_workers, name, &[])
    }

    pub fn sql(&self, sql: &str) -> String {
        self.database.sql(sql)
    }
}

pub struct Worker {
    process: Child,
    log: PathBuf,
}

impl Worker {
    pub fn start(site: &Site, name: &str, arguments: &[&str]) -> Self {
        let log = site.path(&format!("{name}.log"));
        let process = runner(site)
            .args(["-l", "debug", "cluster.worker", &format!("name={name}")])
            .args(arguments)
            .stdin(Stdio::null())
            .stderr(File::create(&log).unwrap())
            .spawn();
        let worker = Self {
            process: process.unwrap(),
            log,
        };
        worker.wait_for("is ready");
        worker
    }

    pub fn log(&self) -> String {
        fs::read_to_string(&self.log).unwrap()
    }

    #[track_caller]
    pub fn wait_for(&self, text: &str) {
        until(|| self.log().contains(text), || self.log());
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.process), signal).unwrap();
    }

    pub fn exit_code(&mut self) -> Option<i32> {
        self.process.wait().unwrap().code()
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

pub fn runner(site: &Site) -> Command {
    site.command_for(program("rsalt-run"))
}

#[track_caller]
pub fn until(holds: impl Fn() -> bool, shown: impl Fn() -> String) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !holds() {
        assert!(Instant::now() < deadline, "in vain: {}", shown());
        std::thread::sleep(Duration::from_millis(20));
    }
}

#[track_caller]
pub fn until_sql(database: &Postgres, sql: &str, expected: &str) {
    until(|| database.sql(sql) == expected, || database.sql(sql));
}

pub fn six_entries(host: &Host) -> Site {
    let mut site = Site::new(&[]);
    for id in (1..=6).map(|number| format!("h{number}")) {
        site.add(&id, host, json!({"state_dir": format!("/var/lib/{id}")}));
    }
    site
}

pub fn join(site: &Site, db: &Postgres) {
    site.append("master", &format!("job_store: {}\n", db.url()));
}

pub fn give_key(site: &Site) {
    site.write("cluster.key", "5a".repeat(32));
    fs::set_permissions(site.path("cluster.key"), Permissions::from_mode(0o600)).unwrap();
    site.append("master", "cluster_key_file: cluster.key\n");
}

/// Every job of it goes to the cluster.
pub fn site_on(database: &Postgres) -> Site {
    let site = Site::new(&[]);
    join(&site, database);
    give_key(&site);
    site.append("master", SHORT_LEASE)
        .append("master", BY_DEFAULT);
    site
}
