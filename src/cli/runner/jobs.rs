//! `jobs.*`: what the job store knows.

use rsalt_output::{Format, harmless};
use rsalt_value::{Dict, List, Value, dict};

use super::Call;
use crate::cli::exit::{self, Failure};
use crate::cli::screen::print_text;
use crate::cli::{again, run};
use crate::jobs::{self, Filter, Returner, Store, StoredJob};
use crate::model::{Outcome, Work};
use crate::output::StatusLine;

type Ended = Result<u8, Failure>;

impl Call {
    fn stored_job(&mut self) -> Result<(Store, StoredJob), Failure> {
        let jid = self.arguments.jid()?;
        let store = self.site.open_store()?;
        let job = store.job(&jid)?;
        Ok((store, job))
    }
}

pub fn report(mut call: Call) -> Ended {
    let (store, job) = call.stored_job()?;
    let report = jobs::report(&store, &job)?;
    match call.screen.has_format() {
        true => call.screen.print(report.into()),
        false => print_text(harmless(&jobs::report_as_text(&report)).to_string()),
    }
}

/// Exits with 20 unless every host of the job has now ended ok.
pub fn collect(mut call: Call) -> Ended {
    let (store, job) = call.stored_job()?;
    let mut site = call.site.as_for(&job)?;
    match again::collection(&site, &store, &job)? {
        Some(order) => {
            site.meet_the_operator()?;
            if let code @ exit::INTERRUPTED = run::run(site.dispatcher, order, call.screen)? {
                return Ok(code);
            }
        }
        None if matches!(job.job().work, Work::Raw { .. }) => {
            StatusLine::say("A raw command leaves no result on its hosts.")
        }
        None => StatusLine::say(&format!(
            "The store has every result; see: rsalt-run jobs.report {}",
            job.jid
        )),
    }
    let all_ok = store
        .hosts(&job.jid)?
        .iter()
        .all(|host| host.outcome == Some(Outcome::Ok));
    Ok(if all_ok { exit::OK } else { exit::HOST_TROUBLE })
}

pub fn active(mut call: Call) -> Ended {
    let store = call.site.open_store()?;
    let active = Dict::new();
    for job in store
        .unended_jobs()?
        .iter()
        .filter(|job| store.is_claimed(&job.jid))
    {
        let (returned, running): (Vec<_>, Vec<_>) = store
            .hosts(&job.jid)?
            .into_iter()
            .partition(|host| host.outcome.is_some());
        let entry = jobs::listing(job);
        entry.insert(
            "Running",
            List::from_iter(
                running
                    .into_iter()
                    .map(|host| Value::from(dict! {host.id => Value::None})),
            ),
        );
        entry.insert(
            "Returned",
            List::from_iter(returned.into_iter().map(|host| Value::from(host.id))),
        );
        active.insert(job.jid.as_str(), entry);
    }
    call.screen.print(active.into())
}

pub fn list_jobs(mut call: Call) -> Ended {
    let filter = Filter {
        functions: call.arguments.texts("search_function"),
        targets: call.arguments.texts("search_target"),
        since: call.arguments.time("start_time")?,
        until: call.arguments.time("end_time")?,
        newest: None,
    };
    let jobs = call.site.open_store()?.jobs(&filter)?;
    call.screen.print(
        Dict::from_iter(
            jobs.iter()
                .map(|job| (job.jid.as_str(), jobs::listing(job))),
        )
        .into(),
    )
}

pub fn list_jobs_filter(mut call: Call) -> Ended {
    let count = call
        .arguments
        .number("count")?
        .and_then(|count| usize::try_from(count).ok());
    let newest =
        Some(count.ok_or_else(|| Failure::Usage("give the number of jobs to list".into()))?);
    let jobs = call.site.open_store()?.jobs(&Filter {
        newest,
        ..Filter::default()
    })?;
    let entry = |job: &StoredJob| {
        let entry = jobs::listing(job);
        entry.insert("JID", job.jid.as_str());
        Value::from(entry)
    };
    call.screen.print(jobs.iter().map(entry).collect())
}

pub fn lookup_jid(mut call: Call) -> Ended {
    let (store, job) = call.stored_job()?;
    let (returned, missing) = (
        call.arguments.flag("returned", true)?,
        call.arguments.flag("missing", false)?,
    );
    let answers = Dict::new();
    let mut suited = None;
    for host in store.hosts(&job.jid)? {
        if !host.has_answered() {
            answers.extend(missing.then_some((host.id, "Minion did not return")));
        } else if let Some(result) = store.result(&host)?.filter(|_| returned) {
            suited = suited.or_else(|| result.get_str("out")?.parse::<Format>().ok());
            answers.insert(host.id, result.get("return"));
        }
    }
    call.screen.print_as(suited, answers.into())
}

pub fn list_job(mut call: Call) -> Ended {
    let (store, job) = call.stored_job()?;
    call.screen.print(jobs::with_results(&store, &job)?.into())
}

pub fn print_job(mut call: Call) -> Ended {
    let (store, job) = call.stored_job()?;
    call.screen.print(under_its_jid(&store, &job)?)
}

pub fn last_run(mut call: Call) -> Ended {
    let store = call.site.open_store()?;
    let (functions, targets) = (
        call.arguments.texts("function"),
        call.arguments.texts("target"),
    );
    let last = store
        .jobs(&Filter {
            functions,
            targets,
            newest: Some(1),
            ..Filter::default()
        })?
        .pop();
    call.screen
        .print(last.map_or(Ok(false.into()), |job| under_its_jid(&store, &job))?)
}

pub fn exit_success(mut call: Call) -> Ended {
    let (store, job) = call.stored_job()?;
    let verdicts = store
        .hosts(&job.jid)?
        .into_iter()
        .map(|host| (host.id, host.outcome == Some(Outcome::Ok)));
    call.screen.print(Dict::from_iter(verdicts).into())
}

pub fn flush(mut call: Call) -> Ended {
    let store = call.site.open_store()?;
    let returner = Returner::new(&call.site.dispatcher.config)?;
    let sent = run::runtime(1)?.block_on(returner.flush(&store))?;
    call.screen.print(dict! {"sent" => sent}.into())
}

fn under_its_jid(store: &Store, job: &StoredJob) -> Result<Value, Failure> {
    let entry = jobs::with_results(store, job)?;
    entry.remove("jid");
    Ok(dict! {job.jid.as_str() => entry}.into())
}
