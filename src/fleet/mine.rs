//! `mine.get`: with no minions to keep a mine, the data comes from a job on the hosts asked about.

use std::collections::HashMap;
use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use rsalt_sls::Context;
use rsalt_sls::functions::matching;
use rsalt_value::{Args, Dict, Value};
use rsalt_wire::{MineQuery, Progress};
use tokio::sync::OnceCell;

use super::Services;
use crate::model::{Config, Ending, Event, Host, Job, Policy};
use crate::serve::{Mine, grains_cache, opts};

/// Each distinct query costs logins, so one host must not be able to ask without end.
const MAX_QUERIES: usize = 256;
/// The host's side: it runs a function only if its own `mine_functions` name it.
pub(super) const ANSWER: &str = "mine.answer";

/// Each host's data, and the secrets in it.
type Mined = Result<(Value, Vec<Value>), String>;
type Gathered = Arc<OnceCell<Mined>>;

pub(super) struct Gatherer {
    config: Arc<Config>,
    template: Job,
    services: Services,
    gathered: Mutex<HashMap<MineQuery, Gathered>>,
}

impl Gatherer {
    pub(super) fn new(config: Arc<Config>, job: &Job, services: Services) -> Self {
        let services = Services {
            recorder: None,
            ..services
        };
        Self {
            config,
            template: job.clone(),
            services,
            gathered: Mutex::default(),
        }
    }

    async fn gather(&self, query: &MineQuery) -> Mined {
        if self.template.work.function() == ANSWER {
            return Err("a mine function cannot itself call mine.get".to_owned());
        }
        let hosts = self.targets(query)?;
        let order = Vec::from_iter(hosts.iter().map(|host| host.id.clone()));
        let policy = Policy {
            retries: self.template.policy.retries,
            ..Policy::default()
        };
        let args = Args::new().arg(query.function.as_str());
        let job = Job::internal(ANSWER, args, self.template.spec.user.clone(), policy);
        let mut running = super::run(Arc::clone(&self.config), job, hosts, self.services.clone());

        let mut data = HashMap::<String, Value>::new();
        let mut told = HashMap::<String, Vec<Value>>::new();
        while let Some(event) = running.next().await {
            let result = match event {
                Event::HostDone(result) => result,
                Event::Progress {
                    host,
                    progress: Progress::Secrets(secrets),
                } => {
                    told.entry(host.to_string())
                        .or_default()
                        .extend(secrets.everywhere);
                    continue;
                }
                _ => continue,
            };
            // Going on without a host would, say, drop it from a load balancer in silence.
            let why = match &result.ending {
                Ending::Replied(reply) if reply.retcode == 0 => {
                    data.extend(
                        reply
                            .value
                            .get("data")
                            .map(|value| (result.host.clone(), value)),
                    );
                    continue;
                }
                Ending::Replied(reply) => reply.value.to_string(),
                Ending::NoReturn(fault) | Ending::NotConnected(fault) => fault.to_string(),
            };
            running.control().stop_starting();
            return Err(format!(
                "mine.get got no {} from {}: {why}",
                query.function, result.host
            ));
        }
        if data.is_empty() && !order.is_empty() {
            return Err(format!(
                "no host that matches {:?} has {} in its mine_functions",
                query.target, query.function
            ));
        }
        // The asking host is told only of what the data holds. Each answer is searched for its own
        // host's secrets alone, so that no host can have guesses at another's confirmed.
        let rules = self.config.pillar_rules();
        let secrets = told
            .iter()
            .filter_map(|(id, own)| Some(rules.secrets(data.get(id)?, own)));
        let secrets = Vec::from_iter(secrets.flatten());
        let data = Dict::from_iter(order.into_iter().filter_map(|id| data.remove_entry(&id)));
        Ok((data.into(), secrets))
    }

    fn targets(&self, query: &MineQuery) -> Result<Vec<Host>, String> {
        let mut targets = Vec::new();
        for host in (self.services.mine_hosts)()? {
            let grains = grains_cache::under_roster(
                &host,
                &grains_cache::load(&self.config, &host.id).unwrap_or_default(),
            );
            let context = Context {
                id: host.id.clone(),
                grains,
                opts: opts::for_host(&self.config, &host),
                ..Context::default()
            };
            if matching::matches(&context, &query.target_type, &query.target)
                .map_err(|error| error.to_string())?
            {
                targets.push(host);
            }
        }
        Ok(targets)
    }
}

impl Mine for Gatherer {
    fn get(&self, query: MineQuery) -> BoxFuture<'_, Mined> {
        let mut gathered = self.gathered.lock();
        if gathered.len() >= MAX_QUERIES && !gathered.contains_key(&query) {
            return std::future::ready(Err(format!(
                "a job may make {MAX_QUERIES} different mine.get calls"
            )))
            .boxed();
        }
        let cell = Arc::clone(gathered.entry(query.clone()).or_default());
        async move { cell.get_or_init(|| self.gather(&query)).await.clone() }.boxed()
    }
}
