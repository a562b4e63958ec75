//! `jobs.follow`: shows a job from the store, whichever process runs it.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use rsalt_wire::{Progress, Streaming};

use super::Call;
use crate::cli::exit::{self, Failure};
use crate::cli::run::listed;
use crate::cli::screen::lost;
use crate::jobs::{Store, StoreError};
use crate::model::{Event, Feed, HostResult, Job, JobSpec, Policy, Record};
use crate::output::{Printer, Spool, StatusLine};

const POLL_EVERY: Duration = Duration::from_millis(100);

/// Exits as the job's own command does. To stop it does nothing to the job.
pub fn follow(mut call: Call) -> Result<u8, Failure> {
    let store = call.site.open_store()?;
    let spec = Arc::new(call.site.stored_job(&call.arguments.jid()?)?);
    let job = Job {
        work: spec.call.shown(),
        spec: Arc::clone(&spec),
        feed: Feed::default(),
        reviewed: Arc::default(),
        caption: None,
        policy: Policy {
            streaming: Streaming::Live,
            ..Policy::default()
        },
    };
    let spool = Spool::new(call.screen.sink()?, &call.site.controller.config.cachedir);
    let mut printer = call.screen.printer(&job, spool.map_err(lost)?);
    let shown = show(&store, &spec, &mut printer);
    printer.finish().map_err(lost)?;
    let code = shown?;

    let jid = &spec.jid;
    let unheard = store
        .hosts(jid)?
        .into_iter()
        .filter(|it| it.outcome.is_none());
    let unheard = Vec::from_iter(unheard.map(|host| host.id));
    if unheard.is_empty() {
        return Ok(code);
    }
    let advice = match spec.call.is_raw() {
        true => "A raw command's result cannot be collected later.".to_owned(),
        false => format!("The work may go on. To follow it: rsalt-run jobs.collect {jid} --stream"),
    };
    StatusLine::say(&format!(
        "The controller of job {jid} is gone, with no result from {}\n  {advice}",
        listed(&unheard)
    ));
    Ok(exit::HOST_TROUBLE)
}

fn show(store: &Store, job: &JobSpec, printer: &mut Printer) -> Result<u8, StoreError> {
    let hosts = store.hosts(&job.jid)?.into_iter();
    let latest = HashMap::<_, _>::from_iter(hosts.map(|host| (host.id, host.result)));
    let (mut seen, mut next_lines, mut codes) = (0, HashMap::new(), HashMap::new());
    loop {
        // Asked first: a job stores its last event before it gives up its claim.
        let has_ended = !store.is_claimed(&job.jid);
        let page = store.events_after(seen, Some(&job.jid))?;
        for stored in page.events {
            seen = stored.number;
            let event = match stored.record {
                Record::JobStarted { hosts } => Event::JobStarted { hosts },
                Record::Output { host, printed } => {
                    let next = next_lines.entry(host.clone()).or_default();
                    let Some(progress) = printed.after(next).map(Progress::Output) else {
                        continue;
                    };
                    Event::Progress { host, progress }
                }
                Record::StateFinished {
                    host,
                    state,
                    report,
                } => Event::Progress {
                    host,
                    progress: Progress::StateFinished { state, report },
                },
                // A collection or a rollback has replaced the others.
                Record::HostDone(done) if latest.get(&done.host) <= Some(&Some(seen)) => {
                    let result = HostResult::from(done);
                    codes.insert(result.host.clone(), exit::of_host(&result.ending));
                    Event::HostDone(Arc::new(result))
                }
                _ => continue,
            };
            printer.show(&event);
        }
        match (page.is_full, has_ended) {
            (true, _) => {}
            (false, true) => return Ok(codes.into_values().max().unwrap_or(exit::OK)),
            (false, false) => std::thread::sleep(POLL_EVERY),
        }
    }
}
