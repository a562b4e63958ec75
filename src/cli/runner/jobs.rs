//! `jobs.*`: what the job store knows.

use rsalt_output::harmless;
use rsalt_value::dict;

use super::{Call, job_table};
use crate::cli::exit::{self, Failure};
use crate::cli::run;
use crate::cli::screen::print_text;
use crate::cli::site::Site;
use crate::jobs::arguments::Arguments;
use crate::jobs::queries::{Query, Question};
use crate::jobs::status;
use crate::jobs::{self, Returner};
use crate::library::again::{self, Lookup};
use crate::model::{Outcome, operator};
use crate::output::StatusLine;
use crate::output::junit::{self, Suite};

type Ended = Result<u8, Failure>;

const OF_ONE_JOB: [&str; 4] = [
    "jobs.report",
    "jobs.lookup_jid",
    "jobs.list_job",
    "jobs.print_job",
];
const LISTS: [&str; 3] = ["jobs.list_jobs", "jobs.list_jobs_filter", "jobs.active"];

pub fn ask(mut call: Call, name: &str, query: Query) -> Ended {
    if call.screen.wants_junit() && OF_ONE_JOB.contains(&name) {
        return as_junit(call);
    }
    let store = call.site.open_store()?;
    let answer = query(&Question {
        store: &store,
        arguments: &call.arguments,
        may_see: &|_| true,
        is_own: &|job| job.is_by(&operator()),
    })?;
    match answer.value.as_dict() {
        _ if call.screen.wants_table() && LISTS.contains(&name) => {
            let table = job_table::render(&store, &answer.value)?;
            call.screen.print_own(|_| table)
        }
        Some(report) if name == "jobs.report" && !call.screen.has_format() => {
            print_text(harmless(&jobs::report_as_text(report)).to_string())
        }
        _ => call.screen.print_as(answer.format, answer.value),
    }
}

fn as_junit(mut call: Call) -> Ended {
    let store = call.site.open_store()?;
    let job = call.site.stored_job(&call.arguments.jid()?)?;
    let (function, mut suites) = (&job.call.function, Vec::new());
    for host in status::host_lines(&store, &job)? {
        let why = host.headline.as_deref();
        suites.push(match store.result_of(&job.jid, &host.id)? {
            Some(done) => Suite::of(&job, &done),
            None => Suite::unanswered(function, &host.id, why.unwrap_or("it has not ended yet")),
        });
    }
    call.screen.print_own(|_| junit::document(&job, suites))
}

/// It does not wait for the job's end.
pub fn cancel(mut call: Call) -> Ended {
    let terminates = call.arguments.flag("terminate", false)?;
    let job = call.site.stored_job(&call.arguments.jid()?)?;
    let message = call.site.controller.cancel_stored(job, terminates)?;
    call.screen.print(message.into())
}

pub fn plan(mut site: Site, arguments: &Arguments) -> Ended {
    let store = site.open_store()?;
    let plan = jobs::plan::read(&store, &site.stored_job(&arguments.jid()?)?)?;
    crate::cli::plan::show(&site.controller.config, &plan)
}

/// Exits with 20 unless every host of the job has now ended ok.
pub fn collect(mut call: Call) -> Ended {
    let jid = call.arguments.jid()?;
    let store = call.site.open_store()?;
    let job = call.site.stored_job(&jid)?;
    let jid = job.jid.clone();
    let mut site = call.site.as_for(&job)?;
    let uncollected = again::worth_asking(&store, &job)?;
    if !uncollected.is_empty() {
        site.meet_the_operator_for(&job, &uncollected)?;
    }
    let collection = site
        .controller
        .collection_from(&job, &uncollected, Lookup::Anywhere)?;
    if !collection.chosen().is_empty() {
        if let code @ exit::INTERRUPTED = run::run(site.controller, collection, call.screen)? {
            return Ok(code);
        }
    } else if job.call.is_raw() {
        StatusLine::say("A raw command leaves no result on its hosts.");
    } else if store.hosts(&jid)?.iter().all(|host| !host.is_open) {
        StatusLine::say(&format!(
            "The store has every result; see: rsalt-run jobs.report {jid}"
        ));
    }
    let hosts = store.hosts(&jid)?;
    let all_ok = hosts.iter().all(|host| host.outcome == Some(Outcome::Ok));
    Ok(if all_ok { exit::OK } else { exit::HOST_TROUBLE })
}

pub fn flush(mut call: Call) -> Ended {
    let store = call.site.open_store()?;
    let returner = Returner::new(&call.site.controller.config)?;
    let sent = run::runtime(1)?.block_on(returner.flush(&store))?;
    call.screen.print(dict! {"sent" => sent}.into())
}
