//! The `retry` argument.

use std::time::Duration;

use crate::modules::test::random_up_to;
use crate::prelude::*;
use crate::registry::named;

#[derive(Arguments)]
pub struct Retry {
    #[arg(default = true)]
    until: bool,
    #[arg(default = 2)]
    attempts: usize,
    #[arg(default = 30)]
    interval: Duration,
    #[arg(default = 0)]
    splay: u64,
}

impl Retry {
    pub fn of(low: &Dict) -> Result<Option<Self>> {
        let settings = match low.get("retry") {
            None | Some(Value::Bool(false)) => return Ok(None),
            Some(given @ (Value::Dict(_) | Value::List(_))) => Dict::from_value(given),
            Some(_) => Ok(Dict::new()),
        };
        let retry = settings.and_then(|settings| Self::bind(named(&settings)));
        retry.map(Some).explain(|| "Invalid retry")
    }

    /// How long to wait before trying again, if this result after so many attempts calls for it.
    pub fn pause(&self, result: Option<bool>, attempts: usize) -> Option<Duration> {
        (result != Some(self.until) && attempts < self.attempts).then(|| {
            self.interval
                .saturating_add(Duration::from_secs(random_up_to(self.splay)))
        })
    }

    pub fn describe(&self) -> String {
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
