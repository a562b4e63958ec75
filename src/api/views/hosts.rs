//! `GET /jobs/JID/hosts`: a page of a job's hosts, failures first.

use axum::extract::State;
use rsalt_value::{Dict, Value, dict};

use super::{Parameters, is_among, next_offset};
use crate::api::access::User;
use crate::api::exchange::{Data, Result};
use crate::api::routes::{Name, Shared, named};
use crate::jobs::{HostLine, status};
use crate::model::{Cause, HostCounts, HostStatus};

pub async fn show(State(server): Shared, user: User, jid: Name, given: Parameters) -> Result<Data> {
    let job = server.visible_job(&user, &named(jid)?).await?;
    given.only(&["match", "status", "offset", "limit", "order"])?;
    let (patterns, window) = (given.patterns("match")?, given.window(100, 1000)?);
    let wanted = given.choices("status", &HostStatus::NAMES)?;
    let is_by_status = given.choice("order", &[("status", true), ("roster", false)])?;
    let page = server.blocking(move |server| {
        let mut hosts = status::host_lines(&server.store, &job)?;
        hosts.retain(|host| patterns.fit(&host.id));
        let mut counts = HostCounts::new();
        for host in &hosts {
            *counts.entry(host.status).or_default() += 1;
        }
        hosts.retain(|host| is_among(&wanted, host.status));
        if is_by_status != Some(false) {
            hosts.sort_by_key(|host| host.status);
        }
        let shown = window.within(hosts.len());
        Ok(dict! {
            "counts" => counted(&counts),
            "matched" => hosts.len(),
            "next" => next_offset(shown.end, hosts.len()),
            "hosts" => Value::from_iter(hosts[shown].iter().map(entry)),
        })
    });
    Ok(Data(page.await?.into()))
}

pub fn counted(counts: &HostCounts) -> Dict {
    let all = dict! {"total" => counts.values().sum::<usize>()};
    let count = |status| counts.get(&status).copied().unwrap_or(0);
    all.extend(HostStatus::NAMES.map(|(name, status)| (name, count(status))));
    all
}

pub fn entry(host: &HostLine) -> Dict {
    let mut counts = host.states.as_dict().into_iter().flatten();
    let has_states = counts.any(|(_, count)| count.is_truthy());
    let started = host.started.filter(|_| host.status != HostStatus::Skipped);
    dict! {
        "id" => &host.id,
        "status" => host.status.as_str(),
        "cause" => host.cause.map(Cause::as_str),
        "why" => host.headline.as_ref(),
        "started" => started.map(|time| time.to_string()),
        "seconds" => started.and(host.seconds),
        "states" => has_states.then_some(&host.states),
    }
}
