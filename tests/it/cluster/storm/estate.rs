//! Two zones that only their own workers reach, and an operator who reaches only the database.

use std::fs::{self, File};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use rsalt_testkit::{Host, Kind, Machine, Postgres, Ran, Site, client_key, program};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use crate::cluster::fixtures::{give_key, join};

pub const LEASE: Duration = Duration::from_secs(2);
const ZONES: [&str; 2] = ["eu", "us"];
const HOSTS_IN_ZONE: usize = 3;
const WORKERS_IN_ZONE: usize = 3;

pub struct Estate {
    pub hosts: Vec<Host>,
    pub site: Site,
    pub database: Postgres,
    desk: Machine,
}

pub struct Worker {
    pub zone: &'static str,
    pub machine: Machine,
    site: Site,
    /// The last one is at work. Those before it were told to end.
    processes: Vec<Child>,
}

impl Estate {
    pub fn with_workers() -> (Self, Vec<Worker>) {
        let database = Postgres::own();
        let zone_of = |place: usize| ZONES[place % ZONES.len()];
        let hosts = Vec::from_iter((0..ZONES.len() * HOSTS_IN_ZONE).map(|place| {
            let name = format!("host{place}{}", zone_of(place));
            let builder = Host::builder(Kind::Debian).name(&name);
            builder.setup("touch /tmp/runs").start()
        }));
        let mut site = member(&database);
        for (place, host) in hosts.iter().enumerate() {
            let entry = json!({
                "host": "127.0.0.1", "port": host.port(), "user": "root", "zone": zone_of(place),
            });
            site.add_entry(host.name(), entry);
        }
        let workers = (0..ZONES.len() * WORKERS_IN_ZONE).map(|place| {
            let zone = zone_of(place);
            let own = Vec::from_iter(hosts.iter().filter(|host| host.name().ends_with(zone)));
            Worker::beside(zone, &own, &database)
        });
        let workers = workers.collect::<Vec<_>>();
        let estate = Self {
            desk: Machine::beside(&[]).reaching(database.port()),
            hosts,
            site,
            database,
        };
        let is_ready = |worker: &Worker| worker.log().contains(" is ready");
        wait_for("the workers", || workers.iter().all(is_ready));
        (estate, workers)
    }

    pub fn command(&self, name: &str) -> Command {
        let mut command = self.site.command_for(program(name));
        self.desk.adopt(&mut command);
        command
    }

    pub fn runner(&self, args: &[&str]) -> Ran {
        Ran::of(self.command("rsalt-run").args(args))
    }
}

impl Worker {
    fn beside(zone: &'static str, hosts: &[&Host], database: &Postgres) -> Self {
        let site = member(database);
        let known = String::from_iter(hosts.iter().map(|host| host.known_hosts_line()));
        site.write(".ssh/known_hosts", known);
        fs::create_dir(site.path("pki/ssh")).unwrap();
        fs::copy(client_key(), site.path("pki/ssh/salt-ssh.rsa")).unwrap();
        let mut worker = Self {
            machine: Machine::beside(hosts).reaching(database.port()),
            processes: Vec::new(),
            zone,
            site,
        };
        worker.start();
        worker
    }

    pub fn start(&mut self) {
        self.processes
            .retain_mut(|it| it.try_wait().unwrap().is_none());
        let mut options = File::options();
        let log = options.append(true).create(true);
        let log = log.open(self.site.path("worker.log")).unwrap();
        let mut command = self.site.command_for(program("rsalt-run"));
        command.args(["cluster.worker", &format!("zone={}", self.zone)]);
        command.stdin(Stdio::null()).stdout(Stdio::null());
        self.machine.adopt(command.stderr(log));
        self.processes.push(command.spawn().unwrap());
    }

    pub fn signal(&mut self, signal: Signal) {
        self.assert_alive();
        kill_process(Pid::from_child(self.processes.last().unwrap()), signal).unwrap();
    }

    pub fn assert_alive(&mut self) {
        let ended = self.processes.last_mut().unwrap().try_wait().unwrap();
        assert_eq!(ended, None, "a worker ended by itself");
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.site.path("worker.log")).unwrap()
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        if std::thread::panicking() {
            println!("--- a worker of {}\n{}", self.zone, self.log());
        }
        for process in &mut self.processes {
            let _ = process.kill();
            let _ = process.wait();
        }
    }
}

/// A site with the store and the cluster key, and no roster or SSH key.
fn member(database: &Postgres) -> Site {
    let site = Site::new(&[]);
    join(&site, database);
    give_key(&site);
    site.append(
        "master",
        &format!("cluster_lease: {}\n", LEASE.as_secs_f64()),
    );
    site
}

#[track_caller]
pub fn wait_for(what: &str, mut holds: impl FnMut() -> bool) {
    let began = Instant::now();
    while !holds() {
        assert!(began.elapsed().as_secs() < 180, "waited in vain for {what}");
        std::thread::sleep(Duration::from_millis(200));
    }
}
