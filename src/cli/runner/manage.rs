//! `manage.*`: which hosts answer a ping.

use std::time::Duration;

use rsalt_value::{Args, dict};

use super::Call;
use crate::cli::exit::Failure;
use crate::cli::{found, request, run};
use crate::dispatch::{Entry, Order};
use crate::model::{Job, Outcome, Work};
use crate::roster::{Target, TargetKind};

pub fn status(mut call: Call) -> Result<u8, Failure> {
    let (up, down) = ping(&mut call)?;
    call.screen.print(dict! {"up" => up, "down" => down}.into())
}

pub fn up(mut call: Call) -> Result<u8, Failure> {
    let (up, _) = ping(&mut call)?;
    call.screen.print(up.into())
}

pub fn down(mut call: Call) -> Result<u8, Failure> {
    let (_, down) = ping(&mut call)?;
    call.screen.print(down.into())
}

/// The ids that are up and those that are down, each sorted.
fn ping(
    Call {
        site, arguments, ..
    }: &mut Call,
) -> Result<(Vec<String>, Vec<String>), Failure> {
    let target_type = arguments
        .text("tgt_type")
        .unwrap_or_else(|| "glob".to_owned());
    let kind = TargetKind::named(&target_type)
        .ok_or_else(|| Failure::Usage(format!("`{target_type}` is not a tgt_type")))?;
    let target = arguments.text("tgt").unwrap_or_else(|| "*".to_owned());
    let timeout = arguments
        .number("timeout")?
        .map(|seconds| Duration::from_secs(seconds.clamp(1, 86_400).unsigned_abs()));
    site.meet_the_operator()?;

    let records = &site.dispatcher.records;
    let mut hosts = found(
        records
            .roster()
            .select(&Target::new(kind, &target), &**records)?,
    )?;
    for host in &mut hosts {
        host.timeout = timeout.or(host.timeout);
    }
    let ping = Job::new(Work::Call {
        function: "test.ping".to_owned(),
        args: Args::new(),
    });
    let job = request::with_settings(
        &site.dispatcher.config,
        Job {
            target,
            target_type,
            retries: 0,
            ..ping
        },
    )?;
    let mut results = run::quietly(
        &site.dispatcher,
        Order {
            job,
            hosts,
            entry: Entry::New {
                origin: site.origin(),
                retry_of: None,
            },
        },
    )?;
    results.sort_by(|a, b| a.0.cmp(&b.0));
    let ids = |is_up| {
        Vec::from_iter(
            results
                .iter()
                .filter(|(_, outcome)| (*outcome == Outcome::Ok) == is_up)
                .map(|(id, _)| id.clone()),
        )
    };
    Ok((ids(true), ids(false)))
}
