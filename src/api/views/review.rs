//! `GET /jobs/JID/review`: a page of a plan, failures first.

use axum::extract::State;
use rsalt_value::{Dict, Value, dict};
use serde::Serialize;

use super::{Parameters, Window, hosts, next_offset};
use crate::api::access::User;
use crate::api::exchange::{Data, Problem, Result};
use crate::api::routes::{Name, Shared, named};
use crate::jobs::plan;
use crate::jobs::status::Overview;
use crate::model::{Plan, PlanNotice};

const HOSTS_NAMED: usize = 100;
const NOTICES_GIVEN: usize = 10;

pub async fn show(State(server): Shared, user: User, jid: Name, given: Parameters) -> Result<Data> {
    given.only(&["offset", "limit"])?;
    let window = given.window(25, 500)?;
    let job = server.visible_job(&user, &named(jid)?).await?;
    let page = server.blocking(move |server| {
        let Overview {
            job, state, counts, ..
        } = Overview::of(&server.store, job)?;
        let counts = Value::from(hosts::counted(&counts));
        let is_settled = !state.has_controller() && job.ended.is_some();
        let version = is_settled.then(|| format!("{} {:?} {counts}", job.jid, job.ended));
        let plan = (server.recent.plans).get_or(version, || plan::read(&server.store, &job))?;
        page(&plan, &window)
    });
    Ok(Data(page.await?.into()))
}

fn page(plan: &Plan, window: &Window) -> Result<Dict> {
    let all = Vec::from_iter(plan.failures.iter().chain(&plan.changes));
    let places = window.within(all.len());
    let entries = all[places.clone()].iter().map(|it| brief(it, &it.hosts));
    Ok(dict! {
        "counts" => dict! {
            "failures" => plan.failures.len(),
            "changes" => plan.changes.len(),
            "changed" => plan.changed.len(),
            "unchanged" => plan.unchanged.len(),
            "errors" => plan.errors.len(),
            "unreachable" => plan.unreachable.len(),
            "warnings" => plan.warnings.len(),
        },
        "entries" => entries.collect::<Result<Vec<_>>>()?,
        "next" => next_offset(places.end, all.len()),
        "errors" => notices(&plan.errors)?,
        "unreachable" => notices(&plan.unreachable)?,
        "warnings" => notices(&plan.warnings)?,
    })
}

fn notices(all: &[PlanNotice]) -> Result<Vec<Value>> {
    let first = all.iter().take(NOTICES_GIVEN);
    first.map(|it| brief(it, &it.hosts)).collect()
}

/// With only the first of its hosts, and their count.
fn brief(entry: &impl Serialize, hosts: &[String]) -> Result<Value> {
    let entry = rsalt_value::to_value(entry).map_err(Problem::ours)?;
    if let Some(fields) = entry.as_dict() {
        let first = hosts.iter().take(HOSTS_NAMED).cloned();
        fields.update(&dict! {"hosts" => Value::from_iter(first), "host_count" => hosts.len()});
    }
    Ok(entry)
}
