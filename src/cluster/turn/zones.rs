//! Which of a run's zones have a worker, and how long one that has lost its last is waited for.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

use crate::jobs::cluster::{Fit, SeenWorker};
use crate::model::{Cause, Fault, Host};

const FEWEST_TURNS: usize = 25;
/// What a worker that has yet to come back is taken to bear.
const EXPECTED_CAPACITY: usize = 256;

pub(super) struct Zones {
    fit: Fit,
    /// `None` stands for the hosts with no zone.
    standing: Mutex<HashMap<Option<String>, Standing>>,
    capacity: usize,
    sightings: Arc<Sightings>,
}

enum Standing {
    Served,
    Awaited { since: Instant },
    Deserted { why: String },
}

/// What the runs of one job know of its zones, so that a worker's restart between two of them
/// is waited out too.
pub(super) struct Sightings {
    /// An earlier lead may have seen any zone served until then.
    taken_over: Option<Instant>,
    served: Mutex<HashMap<String, Instant>>,
}

impl Sightings {
    pub fn new(is_taken_over: bool) -> Arc<Self> {
        Arc::new(Self {
            taken_over: is_taken_over.then(Instant::now),
            served: Mutex::default(),
        })
    }

    fn note(&self, workers: &[SeenWorker], fit: &Fit) {
        let living = workers.iter().filter(|it| it.serves(None, fit));
        let zones = living.flat_map(|it| &it.worker.zones);
        (self.served.lock()).extend(zones.map(|zone| (zone.clone(), Instant::now())));
    }

    fn has_within(&self, zone: Option<&str>, time: Duration) -> bool {
        let served = zone.and_then(|zone| self.served.lock().get(zone).copied());
        (served.max(self.taken_over)).is_some_and(|then| then.elapsed() < time)
    }
}

impl Zones {
    /// After an outage, a worker that seems dead may only be about to be heard again.
    pub fn new(
        hosts: &[Host],
        fit: Fit,
        workers: &[SeenWorker],
        is_after_outage: bool,
        sightings: Arc<Sightings>,
        patience: Duration,
    ) -> Self {
        sightings.note(workers, &fit);
        let due = hosts.iter().filter(|host| host.ruled_out.is_none());
        let zones = HashSet::<_>::from_iter(due.map(|host| host.zone.as_deref()));
        let is_ours = |seen: &&SeenWorker| {
            seen.worker.fit == fit
                && (seen.is_alive || is_after_outage)
                && zones.iter().any(|zone| names(seen, *zone))
        };
        let ours = Vec::from_iter(workers.iter().filter(is_ours));
        let mut capacity: usize = ours.iter().map(|it| it.worker.capacity as usize).sum();
        let mut standing = HashMap::new();
        for zone in zones {
            let is_served = ours.iter().any(|it| names(it, zone));
            let is_expected = !is_served && sightings.has_within(zone, patience);
            if is_expected {
                capacity += EXPECTED_CAPACITY;
            }
            // One that is only expected is found missing, and said to be, at the next look.
            let own = match is_served || is_expected {
                true => Standing::Served,
                false => deserted(zone, &fit, workers),
            };
            standing.insert(zone.map(str::to_owned), own);
        }
        Self {
            standing: Mutex::new(standing),
            capacity,
            sightings,
            fit,
        }
    }

    /// How many turns to have out: enough that no worker waits for the lead.
    pub fn capacity(&self) -> usize {
        (self.capacity + self.capacity / 4).max(FEWEST_TURNS)
    }

    /// Why no turn of this zone can be taken, if that is so.
    pub fn lack(&self, zone: Option<&str>) -> Option<Fault> {
        match self.standing.lock().get(&zone.map(str::to_owned))? {
            Standing::Deserted { why } => Some(Fault::new(Cause::NoWorker, why)),
            Standing::Served | Standing::Awaited { .. } => None,
        }
    }

    /// Returns whether any zone is deserted. No wait runs out unless `may_give_up`.
    pub fn update(&self, workers: &[SeenWorker], patience: Duration, may_give_up: bool) -> bool {
        self.sightings.note(workers, &self.fit);
        let mut all = self.standing.lock();
        for (zone, standing) in all.iter_mut() {
            let zone = zone.as_deref();
            let is_served = workers.iter().any(|it| it.serves(zone, &self.fit));
            match standing {
                _ if is_served => *standing = Standing::Served,
                Standing::Served => {
                    log::warn!(
                        "{} has lost its last worker. Its hosts wait {} seconds for another",
                        named(zone),
                        patience.as_secs()
                    );
                    let since = Instant::now();
                    *standing = Standing::Awaited { since };
                }
                Standing::Awaited { since } if may_give_up && since.elapsed() > patience => {
                    *standing = deserted(zone, &self.fit, workers);
                }
                Standing::Awaited { .. } | Standing::Deserted { .. } => {}
            }
        }
        (all.values()).any(|standing| matches!(standing, Standing::Deserted { .. }))
    }
}

fn names(seen: &SeenWorker, zone: Option<&str>) -> bool {
    zone.is_none_or(|zone| seen.worker.zones.iter().any(|own| own == zone))
}

fn named(zone: Option<&str>) -> String {
    zone.map_or("the cluster".to_owned(), |zone| format!("the zone {zone}"))
}

fn deserted(zone: Option<&str>, fit: &Fit, workers: &[SeenWorker]) -> Standing {
    let unfit = workers.iter().find(|it| it.is_alive && names(it, zone));
    let hint = match unfit.map(|seen| &seen.worker) {
        Some(worker) if worker.fit.key != fit.key => {
            format!("{} serves it, but has another cluster key", worker.name)
        }
        Some(worker) => format!(
            "{} serves it, but has version {} and not {}",
            worker.name, worker.fit.version, fit.version
        ),
        None => {
            let argument = zone.map(|zone| format!(" zone={zone}")).unwrap_or_default();
            let living = workers.iter().filter(|it| it.is_alive);
            let served = BTreeSet::from_iter(living.flat_map(|it| &it.worker.zones).cloned());
            let others = match Vec::from_iter(served).join(", ") {
                none if none.is_empty() => none,
                zones => format!(". The workers serve: {zones}"),
            };
            format!("start one with `rsalt-run cluster.worker{argument}`{others}")
        }
    };
    let why = format!("{} has no worker\nhint: {hint}", named(zone));
    Standing::Deserted { why }
}
