//! `mine.update`: has hosts answer all that they offer, so that the answers are kept.

use std::collections::BTreeMap;
use std::sync::Arc;

use rsalt_value::{Args, Dict, Value};

use super::MAX_QUERIES;
use super::inquiry::{Inquiry, Response};
use super::last_answers::{LastAnswers, forget};
use crate::fleet::Services;
use crate::model::{Config, Ending, Event, Host, Policy, operator};

pub struct MineUpdate {
    pub hosts: Vec<Host>,
    /// With none, all that each host offers.
    pub functions: Vec<String>,
    /// Whether a host that answers loses its other answers.
    pub clears: bool,
}

/// By host: true, false if a function gave no answer, or null if it offers none. Why is logged.
pub async fn update_mine(
    config: Arc<Config>,
    policy: Policy,
    services: Services,
    update: MineUpdate,
) -> Dict {
    let inquiry = Inquiry::new(config, operator(), policy, services);
    let outcomes = Dict::from_iter(update.hosts.iter().map(|it| (it.id.as_str(), Value::None)));
    let fail = |id: &str, why: &str| {
        log::error!("{id}: {}", inquiry.services.secrets.for_log(why));
        outcomes.insert(id, false);
    };
    let by_id = BTreeMap::from_iter(update.hosts.iter().map(|host| (&host.id, host)));
    let mut by_function = BTreeMap::<String, Vec<Host>>::new();
    let mut running = inquiry.start("mine.offered", Args::new(), update.hosts.clone());
    while let Some(event) = running.next().await {
        let Event::HostDone(result) = event else {
            continue;
        };
        let id = &result.host;
        let offered = match offered(&result.ending) {
            Ok(names) => names,
            Err(why) => {
                fail(id, &why);
                continue;
            }
        };
        if update.clears
            && let Some(store) = &inquiry.services.mine_store
        {
            forget(store.as_ref(), id, None).await;
        }
        let is_wanted = |name: &_| update.functions.is_empty() || update.functions.contains(name);
        for name in offered.into_iter().filter(is_wanted) {
            outcomes.insert(id.as_str(), true);
            let host = by_id.get(id).copied().cloned();
            by_function.entry(name).or_default().extend(host);
        }
    }
    for name in (update.functions.iter()).filter(|name| !by_function.contains_key(*name)) {
        log::warn!("no host that answered has {name} in its mine_functions");
    }
    for (function, hosts) in by_function {
        let last = LastAnswers::read(&inquiry, &function, &hosts).await;
        let mut responses = inquiry.ask(&function, hosts);
        while let Some((host, response)) = responses.next().await {
            match (last.note(&host, &response).await, response) {
                (_, Response::Failed(why) | Response::Unreachable(why)) => {
                    fail(&host.id, &format!("no {function}: {why}"));
                }
                (Err(why), _) => log::warn!("{}: {function} is not kept, since {why}", host.id),
                (Ok(()), _) => {}
            }
        }
    }
    outcomes
}

fn offered(ending: &Ending) -> Result<Vec<String>, String> {
    match ending {
        Ending::Replied(reply) => match reply.value.to_vec().filter(|_| reply.retcode == 0) {
            Some(names) if names.len() > MAX_QUERIES => {
                Err(format!("it has over {MAX_QUERIES} mine_functions"))
            }
            Some(names) => Ok(names.iter().map(Value::to_string).collect()),
            None => Err(reply.value.to_string()),
        },
        Ending::NoReturn(fault) | Ending::NotConnected(fault) => Err(fault.to_string()),
    }
}
