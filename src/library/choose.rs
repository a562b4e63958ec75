//! Applies a job's target, and first asks the hosts whose grains it needs. All of this blocks.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use rsalt_value::{Args, Dict};
use tokio::runtime::{Builder, Handle};

use super::{Controller, Job, Refusal, settings};
use crate::fleet::{self, Services};
use crate::model::{self, Cause, Ending, Event, Fault, Host, Policy, Work};
use crate::roster::{Facts, Selector, Target, with_unknown};
use crate::secrets::JobSecrets;
use crate::serve::{Records, grains_cache};
use crate::ssh::Connector;

/// Each host's grains, or why it gave none.
const GRAINS: &str = "grains.items";

type Answers = HashMap<String, Result<Dict, String>>;

/// The cache, under what hosts have just said. It may not have been writable.
struct Informed {
    records: Records,
    answers: Answers,
}

impl Controller {
    /// The hosts of the roster that a target means, or the address that it is.
    pub(crate) fn choose_for_operator(&self, target: &Target) -> Result<Vec<Host>, Refusal> {
        if !target.goes_by_id() {
            return self.choose(target, self.hosts_in(None)?, &|_| true);
        }
        let records = self.records();
        let roster = records.roster();
        let found = roster.select(target, &records).map_err(Refusal::Config)?;
        if roster.is_scan() {
            return Ok(found);
        }
        Ok(with_unknown(&target.unlisted(&found), found))
    }

    /// Those of these hosts that a target means. Those that it may mean, and that could not be
    /// asked, come last and are ruled out.
    pub(crate) fn choose(
        &self,
        target: &Target,
        mut hosts: Vec<Host>,
        may_ask: &dyn Fn(&Host) -> bool,
    ) -> Result<Vec<Host>, Refusal> {
        let records = self.records();
        if target.goes_by_id() {
            let found = target
                .among(&self.config, hosts, &records)
                .map_err(Refusal::Job)?;
            return Ok(with_unknown(&target.unlisted(&found), found));
        }
        let selector = Selector::new(target, &self.config, &hosts).map_err(Refusal::Job)?;
        let unknown = selector.unknown_names(&hosts).map_err(Refusal::Job)?;
        let mut undecided = selector.undecided(&hosts, &records).map_err(Refusal::Job)?;
        undecided.retain(may_ask);
        let answers = self.ask_for_grains(undecided)?;
        let mut silent = Vec::new();
        hosts.retain(|host| {
            let Some(Err(cause)) = answers.get(&host.id) else {
                return true;
            };
            let message =
                format!("The target needs this host's grains, which it did not give: {cause}");
            silent.push(Host {
                ruled_out: Some(Fault::new(Cause::UnknownGrains, message)),
                ..host.clone()
            });
            false
        });
        let found = selector.matching(hosts, &Informed { records, answers });
        let mut found = with_unknown(&unknown, found.map_err(Refusal::Job)?);
        found.extend(silent);
        Ok(found)
    }

    /// A retry may hold hosts of which it was never known whether the target means them.
    pub(super) fn decide_for_retry(&self, job: Job) -> Result<Job, Refusal> {
        let Some(retry) = &job.provenance.retry else {
            return Ok(job);
        };
        let stored = self.store()?.strict().hosts(&retry.of)?.into_iter();
        let stored = stored.filter(|it| it.cause == Some(Cause::UnknownGrains));
        let ids = HashSet::<_>::from_iter(stored.map(|host| host.id));
        let hosts = job.chosen().iter().cloned();
        let (undecided, mut hosts): (Vec<_>, Vec<_>) = hosts.partition(|it| ids.contains(&it.id));
        if undecided.is_empty() {
            return Ok(job);
        }
        // A group that the target names must exist, so the whole roster is looked at.
        let is_retried = HashSet::<_>::from_iter(undecided.iter().map(|host| host.id.clone()));
        let mut all = self.hosts_in(job.inventory.as_ref())?;
        all.retain(|host| !is_retried.contains(&host.id));
        all.extend(undecided);
        let found = self.choose(&job.target, all, &|host| is_retried.contains(&host.id))?;
        hosts.extend(
            found
                .into_iter()
                .filter(|host| is_retried.contains(&host.id)),
        );
        match hosts.is_empty() {
            true => Err(Refusal::NoHosts),
            false => Ok(job.on(hosts)),
        }
    }

    /// It changes nothing, so it is not recorded and not held to the job's pace.
    fn ask_for_grains(&self, hosts: Vec<Host>) -> Result<Answers, Refusal> {
        if hosts.is_empty() {
            return Ok(Answers::new());
        }
        let policy = Policy {
            pre_flight: false,
            ..settings::patience(&self.config, None)?
        };
        let job = model::Job::internal(GRAINS, Args::new(), model::operator(), policy);
        self.block_on(self.gather_grains(job, hosts))?
    }

    pub(super) fn block_on<T>(&self, asking: impl Future<Output = T>) -> Result<T, Refusal> {
        match self.runtime.clone().or_else(|| Handle::try_current().ok()) {
            Some(runtime) => Ok(runtime.block_on(asking)),
            // Its threads end with it, so the command may still fork.
            None => match Builder::new_multi_thread().enable_all().build() {
                Ok(runtime) => Ok(runtime.block_on(asking)),
                Err(error) => Err(Refusal::job(format!("cannot start: {error}"))),
            },
        }
    }

    /// The caller closes their connector.
    pub(super) async fn unrecorded_services(
        &self,
        work: &Work,
        hosts: &[Host],
    ) -> Result<Services, Refusal> {
        let targets = Vec::from_iter(hosts.iter().cloned().map(Arc::new));
        let secrets = Arc::new(JobSecrets::new(&self.config, work, hosts));
        let prompter = self.prompter.clone().map(|it| secrets.listening_to(it));
        let connector = Connector::new(Arc::clone(&self.config), prompter);
        Ok(Services {
            connector: Arc::new(connector.with_targets(targets)),
            recorder: None,
            secrets,
            holders: self.holders.clone(),
            take_back: None,
            snapshot: self.snapshot(),
            mine_hosts: Arc::new(|| Ok(Vec::new())),
            mine_store: None,
            turns: self.turns().await?,
        })
    }

    async fn gather_grains(&self, job: model::Job, hosts: Vec<Host>) -> Result<Answers, Refusal> {
        let services = self.unrecorded_services(&job.work, &hosts).await?;
        let connector = Arc::clone(&services.connector);
        let mut running = fleet::run(Arc::clone(&self.config), job, hosts, services);
        let mut answers = Answers::new();
        while let Some(event) = running.next().await {
            let Event::HostDone(result) = event else {
                continue;
            };
            let answer = match &result.ending {
                Ending::Replied(reply) => {
                    let grains = reply.value.as_dict().cloned();
                    grains.ok_or_else(|| reply.value.to_string())
                }
                Ending::NoReturn(fault) | Ending::NotConnected(fault) => Err(fault.to_string()),
            };
            answers.insert(result.host.clone(), answer);
        }
        connector.close().await;
        Ok(answers)
    }
}

impl Facts for Informed {
    fn grains(&self, host: &Host) -> Option<Dict> {
        match self.answers.get(&host.id) {
            Some(Ok(sent)) => Some(grains_cache::under_roster(host, sent)),
            _ => self.records.grains(host),
        }
    }

    fn pillar(&self, host: &Host, grains: &Dict) -> Result<Dict, String> {
        self.records.pillar(host, grains)
    }
}
