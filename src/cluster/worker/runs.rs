//! The runs that a worker has turns of. Each is thawed once, and dropped when it ends.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use parking_lot::Mutex;
use rsalt_secrets::PillarRules;
use tokio::sync::OnceCell;

use crate::cluster::link::{Link, persist};
use crate::cluster::parcel::{PackedHost, Parcels, Thawed};
use crate::cluster::turn::Dispatcher;
use crate::cluster::turn::messages::{RunTerms, Signal};
use crate::fleet::{Control, Services, Station};
use crate::jobs::Store;
use crate::model::{Cause, Fault, Host, Work};
use crate::secrets::JobSecrets;
use crate::ssh::{Connector, Priority};

pub(super) struct Runs {
    link: Link,
    store: Store,
    parcels: Parcels,
    open: Mutex<HashMap<String, Arc<HostedRun>>>,
}

#[derive(Default)]
pub(super) struct HostedRun {
    pub control: Control,
    pub signal: Mutex<Option<Signal>>,
    /// The hosts that this worker has sent a raw command, whatever the store says later.
    pub commanded: Mutex<HashSet<String>>,
    thawed: OnceCell<Result<ThawedRun, Fault>>,
}

pub(super) struct ThawedRun {
    pub station: Station,
    pub secrets: Arc<JobSecrets>,
    rules: PillarRules,
    connector: Arc<Connector>,
    parcel: Thawed,
}

impl Runs {
    pub fn new(link: Link, store: Store, parcels: Parcels) -> Self {
        Self {
            link,
            store,
            parcels,
            open: Mutex::default(),
        }
    }

    pub fn get(&self, id: &str) -> Arc<HostedRun> {
        Arc::clone(self.open.lock().entry(id.to_owned()).or_default())
    }

    pub async fn thaw<'a>(
        &self,
        run: &'a HostedRun,
        terms: RunTerms,
        priority: Priority,
    ) -> Result<&'a ThawedRun, Fault> {
        let thaw = || async {
            let parcel = self.parcels.thaw(terms.parcel).await.map_err(|error| {
                Fault::new(
                    Cause::Config,
                    format!("its worker cannot run the job: {error}"),
                )
            })?;
            Ok(self.furnish(parcel, terms, run.control.clone(), priority))
        };
        let thawed = run.thawed.get_or_init(thaw).await;
        thawed.as_ref().map_err(Fault::clone)
    }

    fn furnish(
        &self,
        parcel: Thawed,
        terms: RunTerms,
        control: Control,
        priority: Priority,
    ) -> ThawedRun {
        let config = Arc::clone(&parcel.config);
        let connector = Arc::new(Connector::new(Arc::clone(&config), None));
        let secrets = Arc::new(parcel.secrets(&[]));
        let turns = Dispatcher::of_worker(self.link.clone(), self.parcels.clone());
        let services = Services {
            connector: Arc::clone(&connector),
            recorder: None,
            snapshot: Arc::clone(&parcel.snapshot),
            secrets: Arc::clone(&secrets),
            holders: None,
            take_back: None,
            mine_hosts: Arc::clone(&parcel.mine_hosts),
            mine_store: terms.keeps_mine.then(|| self.store.clone() as _),
            turns: Some(turns),
        };
        let job = parcel.job.clone();
        ThawedRun {
            rules: config.pillar_rules(),
            station: Station::new(config, job, terms.hosts, services, control, priority),
            secrets,
            connector,
            parcel,
        }
    }

    /// Reads each run's signal and heeds it. It returns only once the store has answered.
    pub async fn heed_signals(&self) {
        let runs = self.open.lock().clone();
        if runs.is_empty() {
            return;
        }
        let ids = Vec::from_iter(runs.keys().cloned());
        let Ok(signals) = persist(|| self.link.store.signals(&ids)).await else {
            return;
        };
        let signals = HashMap::<_, _>::from_iter(signals.iter().map(|it| (&it.run, it)));
        for (id, run) in runs {
            let Some(told) = signals.get(&id) else {
                run.control.abandon();
                self.open.lock().remove(&id);
                continue;
            };
            if told.is_cancelled && run.starts_work() {
                run.control.stop_starting();
            }
            let signal = self.link.open::<Signal>(&[&id], &told.sealed).ok();
            signal.inspect(|signal| signal.course.impose(&run.control));
            *run.signal.lock() = signal;
        }
    }
}

impl HostedRun {
    /// A cancelled job is still collected in full.
    fn starts_work(&self) -> bool {
        matches!(self.thawed.get(), Some(Ok(run)) if !matches!(run.parcel.job.work, Work::Collect))
    }
}

impl ThawedRun {
    pub fn host(&self, packed: PackedHost) -> Host {
        let host = self.parcel.host(packed);
        (self.secrets).add_hosts(&self.rules, std::slice::from_ref(&host));
        host
    }
}

impl Drop for ThawedRun {
    fn drop(&mut self) {
        if let Ok(runtime) = tokio::runtime::Handle::try_current() {
            let connector = Arc::clone(&self.connector);
            runtime.spawn(async move { connector.close().await });
        }
    }
}
