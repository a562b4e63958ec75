//! `mine.get`: with no minions to keep a mine, the data comes from a job on the hosts asked about.

mod inquiry;
mod last_answers;
mod targets;
mod update;

use std::collections::HashMap;
use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use rsalt_wire::MineQuery;
use tokio::sync::OnceCell;

use self::inquiry::{Inquiry, Response};
use self::last_answers::LastAnswers;
pub(super) use self::last_answers::forget_if_key_changed;
pub use self::last_answers::{MineAnswer, MineStore};
pub use self::update::{MineUpdate, update_mine};
use super::Services;
use crate::model::{Config, Job, Policy};
use crate::serve::{Mine, Mined};

/// Each distinct query costs logins, so one host must not be able to ask without end.
const MAX_QUERIES: usize = 256;
/// More for each of the job's hosts, since under `mine.update` each asks about itself.
const QUERIES_PER_HOST: usize = 32;
/// The host's side: it runs a function only if its own `mine_functions` name it.
const ANSWER: &str = "mine.answer";
const NAMES_SHOWN: usize = 20;

type Gathered = Arc<OnceCell<Result<Mined, String>>>;

pub(super) struct Gatherer {
    inquiry: Inquiry,
    /// Whether the job is itself a host's answer.
    is_nested: bool,
    max_queries: usize,
    gathered: Mutex<HashMap<MineQuery, Gathered>>,
}

impl Gatherer {
    pub(super) fn new(config: Arc<Config>, job: &Job, hosts: usize, services: Services) -> Self {
        let policy = Policy {
            retries: job.policy.retries,
            ..Policy::default()
        };
        Self {
            inquiry: Inquiry::new(config, job.spec.user.clone(), policy, services),
            is_nested: job.work.function() == ANSWER,
            max_queries: match job.work.function() {
                "mine.update" => MAX_QUERIES + hosts * QUERIES_PER_HOST,
                _ => MAX_QUERIES,
            },
            gathered: Mutex::default(),
        }
    }

    async fn gather(&self, query: &MineQuery) -> Result<Mined, String> {
        if self.is_nested {
            return Err("a mine function cannot itself call mine.get".to_owned());
        }
        let (function, mut mined) = (&query.function, Mined::default());
        let hosts = targets::choose(&self.inquiry, query, &mut mined.warnings).await?;
        let last = LastAnswers::read(&self.inquiry, function, &hosts).await;
        if hosts.is_empty() && mined.warnings.is_empty() {
            mined
                .warnings
                .push(format!("mine.get: no host matches {:?}", query.target));
        }
        let (mut needed, mut dispensable) = (Vec::new(), Vec::new());
        for host in &hosts {
            match last.with_less_patience(host) {
                Some(host) => dispensable.push(host),
                None => needed.push(host.clone()),
            }
        }
        let mut needed = self.inquiry.ask(function, needed);
        let mut dispensable = self.inquiry.hurried().ask(function, dispensable);

        let (mut data, mut without) = (HashMap::new(), Vec::new());
        loop {
            let (host, response) = tokio::select! {
                Some(next) = needed.next() => next,
                Some(next) = dispensable.next() => next,
                else => break,
            };
            let _ = last.note(&host, &response).await;
            let answer = match response {
                Response::Data { value, secrets, .. } => {
                    mined.secrets.extend(secrets);
                    Ok(Some(value))
                }
                Response::NotOffered => Ok(None),
                Response::Unreachable(why) => last.stand_in(&host, &why).await.map(|found| {
                    mined.warnings.push(found.warning);
                    found.data
                }),
                Response::Failed(why) => Err(why),
            };
            match answer {
                Ok(Some(value)) => drop(data.insert(host.id, value)),
                Ok(None) => without.push(host.id),
                // Going on without a host would, say, drop it from a load balancer.
                Err(why) => {
                    needed.stop();
                    dispensable.stop();
                    let id = host.id;
                    return Err(format!("mine.get got no {function} from {id}: {why}"));
                }
            }
        }
        if data.is_empty() && !hosts.is_empty() {
            return Err(format!(
                "no host that matches {:?} has {function} in its mine_functions",
                query.target
            ));
        }
        if !without.is_empty() {
            mined.warnings.push(format!(
                "mine.get leaves out {}, with no {function} in mine_functions",
                listed(without)
            ));
        }
        let in_order = hosts.iter().filter_map(|host| data.remove_entry(&host.id));
        mined.data.extend(in_order);
        Ok(mined)
    }
}

impl Mine for Gatherer {
    fn get(&self, query: MineQuery) -> BoxFuture<'_, Result<Mined, String>> {
        let mut gathered = self.gathered.lock();
        if gathered.len() >= self.max_queries && !gathered.contains_key(&query) {
            return std::future::ready(Err(format!(
                "a job may make {} different mine.get calls",
                self.max_queries
            )))
            .boxed();
        }
        let cell = Arc::clone(gathered.entry(query.clone()).or_default());
        async move { cell.get_or_init(|| self.gather(&query)).await.clone() }.boxed()
    }
}

fn listed(mut ids: Vec<String>) -> String {
    ids.sort();
    match ids.len().saturating_sub(NAMES_SHOWN) {
        0 => ids.join(", "),
        more => format!("{} and {more} more", ids[..NAMES_SHOWN].join(", ")),
    }
}
