//! Salt's `manage` runner: which hosts answer a ping.

use std::time::Duration;

use rsalt_arguments::words;
use rsalt_value::{Value, dict};

use super::Job;
use crate::config::as_texts;
use crate::jobs::arguments::{Arguments, BadArgument};
use crate::roster::{Target, TargetKind};

/// Which hosts the answer lists.
#[derive(Clone, Copy)]
pub enum Listed {
    Up,
    Down,
    Both,
}

/// What `tgt` and `tgt_type` say.
pub fn target(arguments: &Arguments) -> Result<Target, BadArgument> {
    let kind = arguments.text("tgt_type").unwrap_or_else(|| "glob".into());
    let kind = TargetKind::named(&kind)
        .ok_or_else(|| BadArgument(format!("`{kind}` is not a tgt_type")))?;
    let expression = arguments.text("tgt").unwrap_or_else(|| "*".into());
    Ok(
        match (kind == TargetKind::List).then(|| words::value(&expression)) {
            Some(ids @ Value::List(_)) => Target::list(&as_texts(&ids).unwrap_or_default()),
            _ => Target::new(kind, expression),
        },
    )
}

/// Its hosts are not chosen yet.
pub fn ping(arguments: &Arguments) -> Result<Job, BadArgument> {
    let target = target(arguments)?;
    let seconds = arguments.number("timeout")?;
    Ok(Job {
        retries: Some(0),
        login_timeout: seconds.map(|it| Duration::from_secs(it.clamp(1, 86_400).unsigned_abs())),
        ..Job::new(super::Target(target), "test.ping")
    })
}

/// What `manage.up`, `manage.down` or `manage.status` gives, from whether each id answered.
pub fn answer(listed: Listed, hosts: impl IntoIterator<Item = (String, bool)>) -> Value {
    let (mut up, mut down) = (Vec::new(), Vec::new());
    for (id, is_up) in hosts {
        if is_up { &mut up } else { &mut down }.push(id);
    }
    up.sort();
    down.sort();
    match listed {
        Listed::Up => up.into(),
        Listed::Down => down.into(),
        Listed::Both => dict! {"up" => up, "down" => down}.into(),
    }
}
