//! Which of a run's zones have a worker, and how long one that has lost its last is waited for.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

use crate::jobs::cluster::{Fit, OfferedTurn, SeenWorker};
use crate::model::{Cause, Fault, Host};

pub(super) struct Zones {
    fit: Fit,
    /// `None` stands for the hosts with no zone.
    standing: Mutex<HashMap<Option<String>, Standing>>,
    capacity: usize,
}

enum Standing {
    Served,
    Awaited { since: Instant },
    Deserted { why: String },
}

impl Zones {
    /// `is_in_doubt` says that a worker which seems dead may only be about to be heard again.
    pub fn new(
        hosts: &[Host],
        fit: Fit,
        workers: &[SeenWorker],
        is_in_doubt: bool,
        adopted: &[OfferedTurn],
    ) -> Self {
        let due = hosts.iter().filter(|host| host.ruled_out.is_none());
        let zones = HashSet::<_>::from_iter(due.map(|host| host.zone.as_deref()));
        let offered = HashSet::<_>::from_iter(adopted.iter().map(|turn| turn.zone.as_deref()));
        let is_ours = |seen: &&SeenWorker| {
            seen.worker.fit == fit
                && (seen.is_alive || is_in_doubt)
                && zones.iter().any(|zone| names(seen, *zone))
        };
        let ours = Vec::from_iter(workers.iter().filter(is_ours));
        // One that is in doubt is found missing, and said to be, at the next look.
        let standing = |zone: &Option<&str>| {
            let standing = match offered.contains(zone) || ours.iter().any(|it| names(it, *zone)) {
                true => Standing::Served,
                false => deserted(*zone, &fit, workers),
            };
            (zone.map(str::to_owned), standing)
        };
        Self {
            standing: Mutex::new(zones.iter().map(standing).collect()),
            capacity: ours.iter().map(|it| it.worker.capacity as usize).sum(),
            fit,
        }
    }

    /// How many turns to have out: enough that no worker waits for the lead.
    pub fn capacity(&self) -> usize {
        const FEWEST: usize = 25;
        (self.capacity + self.capacity / 4).max(FEWEST)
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
            format!("start one with `rsalt-run cluster.worker{argument}`")
        }
    };
    let why = format!("{} has no worker\nhint: {hint}", named(zone));
    Standing::Deserted { why }
}
