//! The cluster's store against a real server. Time passes by a lease of nothing, not by sleeping.

mod runs;
mod turns;

use std::sync::Arc;
use std::time::Duration;

use crate::jobs::cluster::*;
use crate::jobs::{Store, StoreError, open_store};
use crate::model::Config;

const LEASE: Duration = Duration::from_secs(60);

struct Bench {
    db: rsalt_testkit::Postgres,
    store: Store,
    cluster: Arc<dyn ClusterStore>,
}

fn open(db: &rsalt_testkit::Postgres) -> Store {
    let mut config = Config::under("/nonexistent".as_ref());
    config.settings.job_store = Some(db.url());
    open_store(&config).unwrap()
}

impl Bench {
    fn new() -> Self {
        let db = rsalt_testkit::Postgres::shared();
        let store = open(&db);
        Self {
            cluster: store.cluster().unwrap(),
            store,
            db,
        }
    }

    /// Submits a run, and takes its lead.
    async fn lead(&self, id: &str) -> Fence {
        self.cluster.submit(&run(id), None).await.unwrap();
        self.take_lead().await
    }

    async fn take_lead(&self) -> Fence {
        let mut leads = self.cluster.take_leads(&worker("a", &[]), 1).await.unwrap();
        leads.remove(0).fence
    }

    async fn offer(&self, lead: &Fence, run: &str, hosts: &[&str]) {
        let turns = Vec::from_iter(hosts.iter().map(|host| turn(host, None)));
        self.cluster
            .offer_turns(Some(lead), run, &turns)
            .await
            .unwrap();
    }

    async fn take(&self, most: usize) -> Vec<Delivery> {
        self.cluster
            .take_turns(&worker("a", &[]), most, 0)
            .await
            .unwrap()
    }

    async fn let_lapse(&self, fence: &Fence) {
        let lost = self
            .cluster
            .renew(std::slice::from_ref(fence), Duration::ZERO)
            .await;
        assert_eq!(lost.unwrap(), []);
    }

    async fn post(&self, fence: &Fence, serial: i64, is_last: bool) -> bool {
        self.cluster
            .post(&[post(fence, serial, is_last)])
            .await
            .unwrap()[0]
    }

    async fn states(&self, run: &str, which: Which) -> Vec<(String, TurnState)> {
        let mut turns = self.cluster.turns(run, which).await.unwrap();
        turns.sort_by(|a, b| a.host.cmp(&b.host));
        turns.into_iter().map(|it| (it.host, it.state)).collect()
    }

    /// The serial of each, and whether it is a last one.
    async fn letters(&self, run: &str, mailbox: Mailbox) -> Vec<(i64, bool)> {
        let letters = self.cluster.letters(run, mailbox, 0, 100).await.unwrap();
        letters.iter().map(|it| (it.serial, it.is_last)).collect()
    }
}

fn fit() -> Fit {
    Fit {
        key: "key".into(),
        version: "1".into(),
    }
}

fn run(id: &str) -> NewRun {
    NewRun {
        id: id.into(),
        jid: None,
        fit: fit(),
        sealed: id.into(),
    }
}

fn turn(host: &str, zone: Option<&str>) -> NewTurn {
    NewTurn {
        host: host.into(),
        zone: zone.map(Into::into),
        is_urgent: false,
        sealed: host.into(),
    }
}

fn post(fence: &Fence, serial: i64, is_last: bool) -> Post {
    Post {
        fence: fence.clone(),
        serial,
        sealed: vec![0, 255],
        is_last,
    }
}

fn worker(name: &str, zones: &[&str]) -> Worker {
    Worker {
        id: name.into(),
        name: name.into(),
        zones: zones.iter().map(|&it| it.into()).collect(),
        fit: fit(),
        lease: LEASE,
        turns: 0,
        capacity: 10,
        leads: 0,
    }
}

fn hosts(taken: &[Delivery]) -> Vec<&str> {
    let mut hosts = Vec::from_iter(taken.iter().filter_map(|it| it.host.as_deref()));
    hosts.sort_unstable();
    hosts
}

fn is_fenced<T>(result: Result<T, StoreError>) -> bool {
    matches!(result, Err(StoreError::Fenced))
}
