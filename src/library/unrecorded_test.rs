//! Whether a state run from format 1 was a dry run. That format did not record the `test` setting.

use rsalt_result::RunResult;
use rsalt_value::Args;

use super::Refusal;
use crate::config::as_flag;
use crate::jobs::{Store, StoreError, is_state_run};
use crate::model::{Config, JobSpec, Work};

/// The `test` argument that a retry must add, if any. It is taken out of `given` if it is there.
pub fn for_retry(
    store: &Store,
    job: &JobSpec,
    config: &Config,
    given: &mut Args,
) -> Result<Option<bool>, Refusal> {
    let call = &job.call;
    let has_own = (call.named.iter())
        .any(|(name, it)| name.eq_ignore_ascii_case("test") && !it.shown().is_none());
    if job.inputs.is_some() || !is_state_run(&call.function) || has_own {
        return Ok(None);
    }
    let is_set = config.settings.test;
    let said = given.named.get("test").and_then(as_flag);
    if said.is_some() {
        given.named.shift_remove("test");
    }
    match (was_dry(store, job)?, said) {
        (Some(true), Some(false)) => Err(Refusal::job(format!(
            "job {} was a dry run, and its retry stays one. For a real run, start a new job",
            job.jid
        ))),
        (Some(true), _) => Ok(Some(true)),
        (None, None) if !is_set => Err(Refusal::job(format!(
            "0.1.0 did not record whether job {} was a dry run, and its results do not show it. \
             Give the retry test=True or test=False",
            job.jid
        ))),
        _ => Ok(said),
    }
}

pub fn add(mut work: Work, test: Option<bool>) -> Work {
    if let (Work::Call { args, .. }, Some(test)) = (&mut work, test) {
        args.named.insert("test".to_owned(), test.into());
    }
    work
}

/// A state with no result shows a dry run. Failing that, a change that succeeded shows a real one.
fn was_dry(store: &Store, job: &JobSpec) -> Result<Option<bool>, StoreError> {
    let mut has_changed = false;
    let store = store.to_act_on(job)?;
    let family = store.family(job.family())?;
    for member in family.iter().filter(|member| member.inputs.is_none()) {
        for host in store.hosts(&member.jid)? {
            let answer = store.result(&host)?.map(|it| it.value);
            for state in RunResult::read(&answer.unwrap_or_default()).states.values() {
                match state.result {
                    None => return Ok(Some(true)),
                    Some(succeeded) => has_changed |= succeeded && state.changed(),
                }
            }
        }
    }
    Ok(has_changed.then_some(false))
}
