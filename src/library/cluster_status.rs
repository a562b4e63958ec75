//! `cluster.status`: a cluster's workers, its work, and what is wrong with it.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use rsalt_diagnostic::Diagnostic;
use rsalt_value::{Dict, dict};

use super::upkeep::Done;
use super::{Controller, Refusal};
use crate::jobs::StoreError;
use crate::jobs::cluster::{Fit, OpenLead, QueueDepth, SeenWorker};
use crate::seal::ClusterKey;

struct Status {
    now: Timestamp,
    /// `None` on a machine that has no cluster key, such as a monitor's.
    own_key: Option<String>,
    /// Those that the roster names, if this machine has one.
    roster_zones: BTreeSet<String>,
    workers: Vec<SeenWorker>,
    depths: Vec<QueueDepth>,
    leads: Vec<OpenLead>,
}

/// It is ok if there is no problem. The store must be open. It blocks.
pub fn status(controller: &Controller) -> Result<Done, Refusal> {
    let cluster = controller.store()?.cluster().ok_or_else(|| {
        Refusal::job(
            "there is no cluster: set job_store to a postgres:// address in the master config",
        )
    })?;
    let key = ClusterKey::of(&controller.config);
    let key = key.map_err(|error| Refusal::Config(Diagnostic::error(error)))?;
    let roster = controller.hosts_in(None);
    let roster =
        roster.inspect_err(|refusal| log::info!("no zones are known from a roster: {refusal}"));
    let status = controller.block_on(async {
        Ok::<_, StoreError>(Status {
            own_key: key.map(|key| key.fingerprint()),
            roster_zones: roster
                .into_iter()
                .flatten()
                .filter_map(|it| it.zone)
                .collect(),
            workers: cluster.workers().await?,
            depths: cluster.depths().await?,
            leads: cluster.open_leads().await?,
            now: cluster.now().await?,
        })
    })??;
    let problems = status.problems();
    let is_ok = problems.is_empty();
    let value = dict! {
        "ok" => is_ok,
        "problems" => problems,
        "workers" => Vec::from_iter(status.workers.iter().map(|it| status.worker_entry(it))),
        "zones" => status.zone_entries(),
        "jobs" => Vec::from_iter(status.leads.iter().map(|it| status.job_entry(it))),
    };
    Ok(Done {
        value: value.into(),
        is_ok,
    })
}

impl Status {
    fn age(&self, time: Timestamp) -> i64 {
        self.now.duration_since(time).as_secs().max(0)
    }

    fn living(&self) -> impl Iterator<Item = &SeenWorker> {
        self.workers.iter().filter(|it| it.is_alive)
    }

    /// How it differs from this machine, in a word and in a phrase.
    fn misfit(&self, fit: &Fit) -> Option<(&'static str, String)> {
        let version = env!("CARGO_PKG_VERSION");
        match &self.own_key {
            Some(own) if *own != fit.key => Some((
                "other-key",
                format!("the cluster key {}, and this machine has {own}", fit.key),
            )),
            _ if fit.version != version => Some((
                "other-version",
                format!("version {}, and this machine has {version}", fit.version),
            )),
            _ => None,
        }
    }

    fn worker_entry(&self, seen: &SeenWorker) -> Dict {
        let worker = &seen.worker;
        let state = match seen.is_alive {
            true => self.misfit(&worker.fit).map_or("alive", |(word, _)| word),
            false => "silent",
        };
        dict! {
            "name" => &worker.name,
            "state" => state,
            "zones" => worker.zones.clone(),
            "running" => i64::from(worker.turns),
            "capacity" => i64::from(worker.capacity),
            "leads" => i64::from(worker.leads),
            "version" => &worker.fit.version,
            "key" => &worker.fit.key,
            "uptime_seconds" => seen.last_seen.duration_since(seen.started).as_secs(),
            "silent_seconds" => self.age(seen.last_seen),
        }
    }

    fn job_entry(&self, lead: &OpenLead) -> Dict {
        dict! {
            "jid" => job_name(lead),
            "lead" => lead.worker.as_ref(),
            "age_seconds" => self.age(lead.started),
            "was_handed_over" => lead.deliveries > 1,
        }
    }

    /// Those that have hosts, work or a worker, even a silent one.
    fn zones(&self) -> BTreeMap<Option<&str>, Vec<&QueueDepth>> {
        let named = self.workers.iter().flat_map(|it| &it.worker.zones);
        let named = named.chain(&self.roster_zones);
        let mut zones = BTreeMap::from_iter(named.map(|zone| (Some(zone.as_str()), Vec::new())));
        for depth in &self.depths {
            zones.entry(depth.zone.as_deref()).or_default().push(depth);
        }
        zones
    }

    fn living_in(&self, zone: Option<&str>) -> usize {
        (self.workers.iter())
            .filter(|it| it.serves(zone, &it.worker.fit))
            .count()
    }

    fn zone_entries(&self) -> Vec<Dict> {
        let entry = |(zone, depths): (Option<&str>, Vec<&QueueDepth>)| {
            let longest = depths.iter().filter_map(|it| it.longest_wait).max();
            dict! {
                "zone" => zone,
                "workers" => self.living_in(zone),
                "waiting" => depths.iter().map(|it| it.waiting as usize).sum::<usize>(),
                "running" => depths.iter().map(|it| it.running as usize).sum::<usize>(),
                "longest_wait_seconds" => longest.map(|it| it.as_secs() as usize),
            }
        };
        self.zones().into_iter().map(entry).collect()
    }

    fn is_served(&self, zone: Option<&str>, fit: &Fit) -> bool {
        self.workers.iter().any(|it| it.serves(zone, fit))
    }

    fn problems(&self) -> Vec<String> {
        let mut problems = Vec::new();
        if self.living().next().is_none() {
            problems.push("no worker is alive; start one with `rsalt-run cluster.worker`".into());
        }
        for SeenWorker { worker, .. } in self.living() {
            if let Some((_, phrase)) = self.misfit(&worker.fit) {
                let name = &worker.name;
                problems.push(format!(
                    "worker {name} takes no job from here: it has {phrase}"
                ));
            }
        }
        for (zone, depths) in self.zones() {
            problems.extend(self.zone_problems(zone, &depths));
        }
        for lead in self
            .leads
            .iter()
            .filter(|it| !self.is_served(None, &it.fit))
        {
            let (job, fit) = (job_name(lead), wanted(&lead.fit));
            problems.push(format!("job {job} waits for a worker with {fit}"));
        }
        problems
    }

    fn zone_problems(&self, zone: Option<&str>, depths: &[&QueueDepth]) -> Vec<String> {
        let hosts = |count: u64| crate::output::hosts(count as usize);
        if let Some(name) = zone.filter(|_| self.living_in(zone) == 0) {
            let work = match depths.iter().map(|it| it.waiting + it.running).sum() {
                0 => "no worker".to_owned(),
                count => format!("work for {}, and no worker", hosts(count)),
            };
            return vec![format!(
                "zone {name} has {work}; start one with `rsalt-run cluster.worker zone={name}`"
            )];
        }
        let place = zone
            .map(|name| format!(" of zone {name}"))
            .unwrap_or_default();
        (depths.iter())
            .filter(|it| it.waiting > 0 && !self.is_served(zone, &it.fit))
            .map(|it| {
                let (hosts, fit) = (hosts(it.waiting), wanted(&it.fit));
                format!("the work for {hosts}{place} waits for a worker with {fit}")
            })
            .collect()
    }
}

fn job_name(lead: &OpenLead) -> &str {
    lead.jid.as_ref().map_or(&lead.run, |jid| jid.as_str())
}

fn wanted(fit: &Fit) -> String {
    format!("version {} and the cluster key {}", fit.version, fit.key)
}
