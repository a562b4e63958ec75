//! How a job spreads over its hosts.

use std::fmt;
use std::num::NonZeroUsize;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use serde::{Deserialize, Serialize};

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Rollout {
    pub batch: Option<Batch>,
    /// How long a finished host's place in the batch stays empty, or the time between stages.
    pub batch_wait: Duration,
    /// Start no more hosts once this many have not ended ok. `--failhard` is a count of 1.
    pub stop_after: Option<Share>,
    /// Asked before each stage but the first. With it, a batch of one size is stages too.
    #[serde(skip)]
    pub pause: Option<Pause>,
    /// From the job's start to when the controller stops waiting.
    pub deadline: Option<Duration>,
}

/// Says whether to go on.
pub type Pause = Arc<dyn Fn(Stage) -> BoxFuture<'static, bool> + Send + Sync>;

/// A stage of a rollout that is about to start.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stage {
    /// From 1.
    pub number: usize,
    /// How many stages the rollout has.
    pub total: usize,
    /// The ids of its hosts.
    pub hosts: Vec<String>,
    /// How many hosts of the earlier stages ended ok.
    pub ok: usize,
    /// How many did not.
    pub not_ok: usize,
}

/// How many hosts run at once, written `5` or `10%`, or the sizes of stages: `1,10%,100%`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Batch {
    first: Vec<Share>,
    /// It repeats until no host is left.
    last: Share,
}

/// A number of hosts, written `5` or `10%`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Share {
    Count(NonZeroUsize),
    Percent(f64),
}

#[derive(Debug, thiserror::Error)]
#[error("{0:?} is not a number of hosts: write a count such as 5, or a share such as 10%")]
pub struct InvalidShare(pub String);

impl Rollout {
    /// The size of each stage. `None` if a host starts as soon as a place is free.
    pub fn stages(&self, hosts: usize) -> Option<Vec<usize>> {
        let batch = self.batch.as_ref()?;
        if batch.first.is_empty() && self.pause.is_none() {
            return None;
        }
        let shares = batch.first.iter().chain(std::iter::repeat(&batch.last));
        let sizes = shares.scan(hosts, |left, share| {
            let size = share.of(hosts).min(*left);
            *left -= size;
            (size > 0).then_some(size)
        });
        Some(sizes.collect())
    }

    /// The most hosts that run at once.
    pub fn width(&self, hosts: usize) -> usize {
        let Some(batch) = &self.batch else {
            return hosts;
        };
        let shares = batch.first.iter().chain([&batch.last]);
        let widest = shares.map(|share| share.of(hosts)).max();
        widest.unwrap_or(hosts).min(hosts)
    }
}

impl From<Share> for Batch {
    fn from(last: Share) -> Self {
        let first = Vec::new();
        Self { first, last }
    }
}

impl fmt::Display for Batch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for share in &self.first {
            write!(f, "{share},")?;
        }
        write!(f, "{}", self.last)
    }
}

impl FromStr for Batch {
    type Err = InvalidShare;

    fn from_str(text: &str) -> Result<Self, InvalidShare> {
        let shares = text.split(',').map(|share| share.trim().parse::<Share>());
        let mut first = shares.collect::<Result<Vec<_>, _>>()?;
        let last = first.pop().ok_or_else(|| InvalidShare(text.to_owned()))?;
        Ok(Self { first, last })
    }
}

impl Share {
    pub fn count(hosts: usize) -> Result<Self, InvalidShare> {
        let count = NonZeroUsize::new(hosts).map(Self::Count);
        count.ok_or_else(|| InvalidShare(hosts.to_string()))
    }

    pub fn percent(percent: f64) -> Result<Self, InvalidShare> {
        let share = (percent > 0.0 && percent <= 100.0).then_some(Self::Percent(percent));
        share.ok_or_else(|| InvalidShare(format!("{percent}%")))
    }

    /// At least one host, and otherwise rounded down, as Salt does.
    pub fn of(self, hosts: usize) -> usize {
        match self {
            Self::Count(count) => count.get(),
            Self::Percent(percent) => ((percent * hosts as f64 / 100.0) as usize).max(1),
        }
    }
}

impl fmt::Display for Share {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Count(count) => write!(f, "{count}"),
            Self::Percent(percent) => write!(f, "{percent}%"),
        }
    }
}

impl FromStr for Share {
    type Err = InvalidShare;

    fn from_str(text: &str) -> Result<Self, InvalidShare> {
        let share = match text.strip_suffix('%') {
            Some(number) => (number.parse().ok()).and_then(|it| Self::percent(it).ok()),
            None => text.parse().ok().map(Self::Count),
        };
        share.ok_or_else(|| InvalidShare(text.to_owned()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shares_round_down_to_at_least_one_host() {
        for (text, hosts, expected) in [("3", 10, 3), ("25%", 10, 2), ("1%", 10, 1), ("100%", 7, 7)]
        {
            assert_eq!(text.parse::<Share>().unwrap().of(hosts), expected, "{text}");
        }
        for text in ["0", "0%", "101%", "-1", "nan%", "many", ""] {
            assert!(text.parse::<Share>().is_err(), "{text}");
        }
    }
}
