//! The settings that say how fast a job spreads.

use std::num::NonZeroUsize;
use std::time::Duration;

use rsalt_value::Dict;

use super::read::{BadSetting, Deferred, LONGEST, NOT_SECONDS, Written, switch};
use crate::model::{InvalidShare, Rollout, Share};

const BATCH: &str = "ssh_batch";
const BATCH_WAIT: &str = "ssh_batch_wait";
const MAX_FAILURES: &str = "ssh_max_failures";
const FAILHARD: &str = "ssh_failhard";

#[derive(Clone, Default)]
pub struct Pace {
    batch: Deferred<Share>,
    batch_wait: Deferred<Duration>,
    max_failures: Deferred<Share>,
    failhard: Option<bool>,
}

impl Pace {
    pub const NAMES: [&str; 4] = [BATCH, BATCH_WAIT, MAX_FAILURES, FAILHARD];

    pub fn of(all: &Dict) -> Self {
        let written = |name| Written { all, name };
        Self {
            batch: written(BATCH).parsed(),
            batch_wait: written(BATCH_WAIT).seconds(),
            max_failures: written(MAX_FAILURES).parsed(),
            failhard: written(FAILHARD).checked(switch),
        }
    }

    /// What [`Self::of`] reads back.
    pub fn to_dict(&self) -> Dict {
        let share = |share: &Deferred<Share>| Some(share.clone()?.ok()?.to_string().into());
        let wait = self.batch_wait.clone().and_then(Result::ok);
        let values: [Option<rsalt_value::Value>; 4] = [
            share(&self.batch),
            wait.map(|wait| wait.as_secs_f64().into()),
            share(&self.max_failures),
            self.failhard.map(Into::into),
        ];
        let named = Self::NAMES.into_iter().zip(values);
        named.filter_map(|(name, it)| Some((name, it?))).collect()
    }

    pub fn set_batch(&mut self, share: Result<Share, InvalidShare>) {
        self.batch = Some(share.map_err(|it| BadSetting::new(BATCH, &it.0, &it)));
    }

    pub fn set_max_failures(&mut self, share: Result<Share, InvalidShare>) {
        self.max_failures = Some(share.map_err(|it| BadSetting::new(MAX_FAILURES, &it.0, &it)));
    }

    pub fn set_batch_wait(&mut self, wait: Duration) {
        let too_long = || BadSetting::new(BATCH_WAIT, wait.as_secs(), NOT_SECONDS);
        self.batch_wait = Some((wait <= LONGEST).then_some(wait).ok_or_else(too_long));
    }

    pub fn over(&self, weaker: &Self) -> Self {
        let (own, weaker) = (self.clone(), weaker.clone());
        Self {
            batch: own.batch.or(weaker.batch),
            batch_wait: own.batch_wait.or(weaker.batch_wait),
            max_failures: own.max_failures.or(weaker.max_failures),
            failhard: own.failhard.or(weaker.failhard),
        }
    }

    pub fn rollout(self) -> Result<Rollout, BadSetting> {
        let failhard = (self.failhard == Some(true)).then_some(Share::Count(NonZeroUsize::MIN));
        Ok(Rollout {
            batch: self.batch.transpose()?,
            batch_wait: self.batch_wait.transpose()?.unwrap_or_default(),
            stop_after: failhard.or(self.max_failures.transpose()?),
        })
    }
}
