//! The faults, several at a time. Each zone is always left one sound worker.

use std::collections::BTreeMap;
use std::thread::sleep;
use std::time::{Duration, Instant};

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rustix::process::Signal;

use super::estate::{Estate, LEASE, Worker};
use super::work::Desk;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    KillWorker,
    StopWorker,
    FreezeWorker,
    CutWorkerFromDatabase,
    CutWorkerFromAll,
    RestartDatabase,
    CrashDatabase,
    FreezeDatabase,
    KillSubmitter,
    CutHostLinks,
}

/// With how often each comes. Little happens while the database is away, so that is rarer.
const FAULTS: [(Fault, u32); 10] = [
    (Fault::KillWorker, 8),
    (Fault::StopWorker, 3),
    (Fault::FreezeWorker, 5),
    (Fault::CutWorkerFromDatabase, 4),
    (Fault::CutWorkerFromAll, 4),
    (Fault::RestartDatabase, 1),
    (Fault::CrashDatabase, 1),
    (Fault::FreezeDatabase, 1),
    (Fault::KillSubmitter, 2),
    (Fault::CutHostLinks, 3),
];

#[derive(Clone, Copy, PartialEq)]
enum Victim {
    Worker(usize),
    Database,
}

struct Harm {
    fault: Fault,
    victim: Victim,
    until: Instant,
}

pub struct Weather<'a> {
    estate: &'a Estate,
    desk: &'a Desk<'a>,
    workers: &'a mut [Worker],
    random: StdRng,
    harms: Vec<Harm>,
    struck: Vec<(Instant, Fault)>,
}

impl<'a> Weather<'a> {
    pub fn new(estate: &'a Estate, desk: &'a Desk, workers: &'a mut [Worker], seed: u64) -> Self {
        Self {
            random: StdRng::seed_from_u64(seed),
            harms: Vec::new(),
            struck: Vec::new(),
            estate,
            desk,
            workers,
        }
    }

    /// All is mended when it returns. It gives each fault with its time.
    pub fn rage(mut self, faults: u64) -> Vec<(Instant, Fault)> {
        for _ in 0..faults {
            // Drawn before any waiting, so that a seed gives one series on a machine of any speed.
            let (fault, _) = *FAULTS.choose_weighted(&mut self.random, |it| it.1).unwrap();
            let (pick, share) = (self.random.random::<u16>().into(), self.random.random());
            let calm = Instant::now() + Duration::from_millis(self.random.random_range(0..600));
            while Instant::now() < calm || !self.strike(fault, pick, share) {
                self.mend_what_is_due();
            }
            self.struck.push((Instant::now(), fault));
        }
        while !self.harms.is_empty() {
            self.mend_what_is_due();
        }
        let mut counts = BTreeMap::new();
        for (_, fault) in &self.struck {
            *counts.entry(fault).or_insert(0) += 1;
        }
        println!("{counts:?}");
        self.struck
    }

    /// False if it has no victim just now.
    fn strike(&mut self, fault: Fault, pick: usize, share: f64) -> bool {
        let (victim, leases) = match fault {
            Fault::KillSubmitter => return self.desk.kill_submitter(pick),
            Fault::CutHostLinks => {
                self.estate.hosts[pick % self.estate.hosts.len()].cut_connections();
                return true;
            }
            Fault::RestartDatabase | Fault::CrashDatabase | Fault::FreezeDatabase => (
                Some(Victim::Database).filter(|it| self.is_sound(*it)),
                share * 1.5,
            ),
            Fault::KillWorker | Fault::StopWorker => (self.spare_worker(pick), share / 2.0),
            // Mostly for longer than a lease, so that the worker comes back to work that is another's.
            _ => (self.spare_worker(pick), 0.75 + share),
        };
        let Some(victim) = victim else { return false };
        self.set(fault, victim, false);
        let until = Instant::now() + LEASE.mul_f64(leases);
        self.harms.push(Harm {
            fault,
            victim,
            until,
        });
        true
    }

    fn mend_what_is_due(&mut self) {
        sleep(Duration::from_millis(10));
        let due = self.harms.extract_if(.., |it| it.until <= Instant::now());
        for harm in Vec::from_iter(due) {
            self.set(harm.fault, harm.victim, true);
        }
    }

    fn set(&mut self, fault: Fault, victim: Victim, is_mended: bool) {
        let Victim::Worker(place) = victim else {
            let database = &self.estate.database;
            return match (fault, is_mended) {
                (Fault::FreezeDatabase, false) => database.freeze(),
                (Fault::FreezeDatabase, true) => database.thaw(),
                (Fault::CrashDatabase, false) => database.crash(),
                (_, false) => database.stop(),
                (_, true) => database.start(),
            };
        };
        let worker = &mut self.workers[place];
        match (fault, is_mended) {
            (Fault::CutWorkerFromDatabase, _) => worker.machine.set_relays(is_mended),
            (Fault::CutWorkerFromAll, _) => worker.machine.set_network(is_mended),
            (Fault::FreezeWorker, false) => worker.signal(Signal::STOP),
            (Fault::FreezeWorker, true) => worker.signal(Signal::CONT),
            (Fault::KillWorker, false) => worker.signal(Signal::KILL),
            (_, false) => worker.signal(Signal::TERM),
            (_, true) => worker.start(),
        }
    }

    fn is_sound(&self, victim: Victim) -> bool {
        self.harms.iter().all(|harm| harm.victim != victim)
    }

    fn spare_worker(&self, pick: usize) -> Option<Victim> {
        let sound = (0..self.workers.len()).filter(|&it| self.is_sound(Victim::Worker(it)));
        let sound = Vec::from_iter(sound);
        let has_peer = |place: &&usize| {
            let zone = self.workers[**place].zone;
            (sound.iter()).any(|other| other != *place && self.workers[*other].zone == zone)
        };
        let spare = Vec::from_iter(sound.iter().filter(has_peer));
        Some(Victim::Worker(*spare[pick.checked_rem(spare.len())?]))
    }
}
