//! The settings that say how fast a job spreads.

use std::num::NonZeroUsize;
use std::time::Duration;

use rsalt_value::{Dict, Value};

use super::read::{BadSetting, Deferred, Written, switch, within_limits};
use crate::model::{Batch, InvalidShare, Pause, Rollback, Rollout, Share};

const BATCH: &str = "ssh_batch";
const BATCH_WAIT: &str = "ssh_batch_wait";
const MAX_FAILURES: &str = "ssh_max_failures";
const FAILHARD: &str = "ssh_failhard";
const PAUSE: &str = "ssh_pause";
const SUBSET: &str = "ssh_subset";
const DEADLINE: &str = "ssh_deadline";

#[derive(Clone, Default)]
pub struct Pace {
    batch: Deferred<Batch>,
    batch_wait: Deferred<Duration>,
    max_failures: Deferred<Share>,
    failhard: Option<bool>,
    pub pause: Option<bool>,
    subset: Deferred<Share>,
    deadline: Deferred<Duration>,
}

impl Pace {
    pub const NAMES: [&str; 7] = [
        BATCH,
        BATCH_WAIT,
        MAX_FAILURES,
        FAILHARD,
        PAUSE,
        SUBSET,
        DEADLINE,
    ];

    pub fn of(all: &Dict) -> Self {
        let written = |name| Written { all, name };
        Self {
            batch: written(BATCH).parsed_list(),
            batch_wait: written(BATCH_WAIT).seconds(),
            max_failures: written(MAX_FAILURES).parsed(),
            failhard: written(FAILHARD).checked(switch),
            pause: written(PAUSE).checked(switch),
            subset: written(SUBSET).parsed(),
            deadline: written(DEADLINE).time(),
        }
    }

    /// What [`Self::of`] reads back, less the subset: the job's hosts are what came of that.
    pub fn to_dict(&self) -> Dict {
        fn text(setting: &Deferred<impl ToString + Clone>) -> Option<Value> {
            Some(setting.clone()?.ok()?.to_string().into())
        }
        fn seconds(time: &Deferred<Duration>) -> Option<Value> {
            Some(time.clone()?.ok()?.as_secs_f64().into())
        }
        let values = [
            (BATCH, text(&self.batch)),
            (BATCH_WAIT, seconds(&self.batch_wait)),
            (MAX_FAILURES, text(&self.max_failures)),
            (FAILHARD, self.failhard.map(Value::from)),
            (PAUSE, self.pause.map(Value::from)),
            (DEADLINE, seconds(&self.deadline)),
        ];
        let named = values.into_iter();
        named.filter_map(|(name, it)| Some((name, it?))).collect()
    }

    pub(super) fn check_share(name: &str, value: &Value) -> Result<(), &'static str> {
        if ![BATCH, MAX_FAILURES, SUBSET].contains(&name) {
            return Ok(());
        }
        let alone = Self::of(&Dict::from_iter([(name, value.clone())]));
        match (alone.batch, alone.max_failures.or(alone.subset)) {
            (Some(Err(_)), _) => {
                Err("a count such as 5, a share such as 10%, or stages such as 1,10%,100%")
            }
            (_, Some(Err(_))) => Err("a count such as 5, or a share such as 10%"),
            _ => Ok(()),
        }
    }

    pub fn set_batch(&mut self, batch: Result<Batch, InvalidShare>) {
        self.batch = Some(batch.map_err(|it| BadSetting::new(BATCH, &it.0, &it)));
    }

    pub fn set_max_failures(&mut self, share: Result<Share, InvalidShare>) {
        self.max_failures = Some(share.map_err(|it| BadSetting::new(MAX_FAILURES, &it.0, &it)));
    }

    pub fn set_subset(&mut self, share: Result<Share, InvalidShare>) {
        self.subset = Some(share.map_err(|it| BadSetting::new(SUBSET, &it.0, &it)));
    }

    pub fn set_batch_wait(&mut self, wait: Duration) {
        self.batch_wait = Some(within_limits(BATCH_WAIT, wait));
    }

    pub fn set_deadline(&mut self, time: Duration) {
        self.deadline = Some(within_limits(DEADLINE, time));
    }

    /// A pause and a subset are never inherited, as they make sense only for one job.
    pub fn over(&self, weaker: &Self) -> Self {
        let (own, weaker) = (self.clone(), weaker.clone());
        Self {
            batch: own.batch.or(weaker.batch),
            batch_wait: own.batch_wait.or(weaker.batch_wait),
            max_failures: own.max_failures.or(weaker.max_failures),
            failhard: own.failhard.or(weaker.failhard),
            pause: own.pause,
            subset: own.subset,
            deadline: own.deadline.or(weaker.deadline),
        }
    }

    pub fn take_subset(&mut self) -> Result<Option<Share>, BadSetting> {
        self.subset.take().transpose()
    }

    /// Once nothing more can provide someone to ask.
    pub fn check_pause(&self, ask: Option<&Pause>) -> Result<(), BadSetting> {
        let cause = "there is no terminal to ask on. To wait between stages, use --batch-wait";
        match (self.pause, ask) {
            (Some(true), None) => Err(BadSetting::new(PAUSE, "", cause)),
            _ => Ok(()),
        }
    }

    /// So many hosts at once, whatever the settings say of waiting or stopping.
    pub fn unstoppable(hosts: usize) -> Self {
        Self {
            batch: Share::count(hosts).ok().map(|share| Ok(share.into())),
            batch_wait: Some(Ok(Duration::ZERO)),
            max_failures: Some(Ok(Share::Count(NonZeroUsize::MAX))),
            failhard: Some(false),
            deadline: Some(Ok(Duration::ZERO)),
            ..Self::default()
        }
    }

    /// `ask` is whom a pause would ask.
    pub fn rollout(self, rollback: Rollback, ask: Option<Pause>) -> Result<Rollout, BadSetting> {
        self.subset.transpose()?;
        let (batch, pauses) = (self.batch.transpose()?, self.pause == Some(true));
        if pauses && batch.is_none() {
            let cause = "it asks between stages, so give a batch, such as 1,10%,100%";
            return Err(BadSetting::new(PAUSE, "", cause));
        }
        let one = |is_so: bool| is_so.then_some(Share::Count(NonZeroUsize::MIN));
        let stop_after = one(self.failhard == Some(true)).or(self.max_failures.transpose()?);
        Ok(Rollout {
            batch,
            batch_wait: self.batch_wait.transpose()?.unwrap_or_default(),
            stop_after: stop_after.or(one(rollback == Rollback::All)),
            pause: ask.filter(|_| pauses),
            deadline: self.deadline.transpose()?.filter(|time| !time.is_zero()),
        })
    }
}
