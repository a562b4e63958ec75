//! The runners of a shared store: `jobs.import` and `jobs.vouch`.

use rsalt_value::{Dict, Value, dict, to_value};

use super::upkeep::{Done, UpkeepError};
use super::{Controller, Refusal};
use crate::config::paths;
use crate::jobs::arguments::Arguments;
use crate::jobs::{self, SharedStore, Store, StoreError};
use crate::model::JobSpec;
use crate::seal::ClusterKey;

pub fn import(controller: &Controller, arguments: &Arguments) -> Result<Done, UpkeepError> {
    let store = jobs::open_store_to_import(&controller.config).map_err(Refusal::from)?;
    let cachedir = arguments.text("cachedir").map(paths::absolute);
    let cachedir = cachedir.as_ref().unwrap_or(&controller.config.cachedir);
    let done = shared(&store)?.import(cachedir).map_err(Refusal::from)?;
    let value = dict! {
        "jobs" => done.jobs,
        "jobs_already_there" => done.jobs_already_there,
        "changes" => done.changes,
        "standings" => done.standings,
        "mine_answers" => done.mine_answers,
    };
    let is_ok = done.left_out.is_empty();
    value.extend((!is_ok).then(|| ("left_out", Dict::from_iter(done.left_out))));
    let value = value.into();
    Ok(Done { value, is_ok })
}

/// In two steps, so that what is vouched for is what was reviewed.
pub fn vouch(controller: &Controller, arguments: &Arguments) -> Result<Done, UpkeepError> {
    ClusterKey::required(&controller.config).map_err(Refusal::job)?;
    let store = jobs::open_store(&controller.config).map_err(Refusal::from)?;
    let (jid, given) = (arguments.jid()?, arguments.text("digest"));
    if store.is_claimed(&jid) {
        return Err(Refusal::from(StoreError::Claimed(jid)).into());
    }
    let found = shared(&store)?.vouch(&jid, given.as_deref());
    let found = found.map_err(Refusal::from)?;
    let value = match given {
        Some(given) if given == found.digest => {
            dict! {"vouched_for" => Value::from_iter(found.jobs.iter().map(|(job, _)| job.jid.as_str()))}
        }
        Some(_) => {
            return Err(Refusal::job(format!(
                "that is not the digest of job {jid} as it is now; review it again with: rsalt-run jobs.vouch {jid}"
            ))
            .into());
        }
        None => {
            let jobs = found.jobs.iter();
            let jobs = jobs.map(|(job, hosts)| Ok((job.jid.as_str(), for_review(job, hosts)?)));
            dict! {
                "jobs" => jobs.collect::<Result<Dict, Refusal>>()?,
                "to_vouch" => format!("rsalt-run jobs.vouch {jid} digest={}", found.digest),
            }
        }
    };
    let value = value.into();
    Ok(Done { value, is_ok: true })
}

/// All of the description that is set, since any part of it may decide what runs.
fn for_review(job: &JobSpec, hosts: &[String]) -> Result<Dict, Refusal> {
    let whole = to_value(job).map_err(Refusal::job)?;
    let parts = whole.as_dict().into_iter().flatten();
    let shown = Dict::from_iter(parts.filter(|(_, value)| value.is_truthy()));
    shown.insert("hosts", hosts.to_vec());
    Ok(shown)
}

fn shared(store: &Store) -> Result<&dyn SharedStore, Refusal> {
    let lack = || Refusal::job("this needs a shared store: set `job_store` to a postgres:// URL");
    store.shared().ok_or_else(lack)
}
