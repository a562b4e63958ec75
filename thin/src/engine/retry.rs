//! Binds the `retry` argument.

use std::time::Duration;

use rsalt_engine::Retry;

use crate::define::named;
use crate::prelude::*;

#[derive(Arguments)]
struct Settings {
    #[arg(default = true)]
    until: bool,
    #[arg(default = 2)]
    attempts: usize,
    #[arg(default = 30)]
    interval: Duration,
    #[arg(default = 0)]
    splay: u64,
}

pub fn of(low: &Dict) -> Result<Option<Retry>> {
    let settings = match low.get("retry") {
        None | Some(Value::Bool(false)) => return Ok(None),
        Some(given @ (Value::Dict(_) | Value::List(_))) => Dict::from_value(given),
        Some(_) => Ok(Dict::new()),
    };
    let given = settings.and_then(|settings| Settings::bind(named(&settings)));
    let given = given.explain(|| "Invalid retry")?;
    Ok(Some(Retry {
        until: given.until,
        attempts: given.attempts,
        interval: given.interval,
        splay: given.splay,
    }))
}
