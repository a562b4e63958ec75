//! The `retry` argument.

use std::time::Duration;

use rsalt_value::Value;

pub struct Retry {
    pub until: bool,
    pub attempts: usize,
    pub interval: Duration,
    /// Up to so many seconds are added to each interval.
    pub splay: u64,
}

impl Retry {
    /// How long to wait before trying again, if this result after so many attempts calls for it.
    pub(crate) fn pause(&self, result: Option<bool>, attempts: usize) -> Option<Duration> {
        let splay = || Duration::from_secs(rand::random_range(0..=self.splay));
        (result != Some(self.until) && attempts < self.attempts)
            .then(|| self.interval.saturating_add(splay()))
    }

    pub(crate) fn describe(&self) -> String {
        format!(
            "The state would be retried every {} seconds (with a splay of up to {} seconds) a \
             maximum of {} times or until a result of {} is returned",
            self.interval.as_secs_f64(),
            self.splay,
            self.attempts,
            Value::from(self.until),
        )
    }
}
