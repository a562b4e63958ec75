//! The functions of Salt's `jobs` runner that only read the store, for `rsalt-run` and the API.
//! They block.

use rsalt_output::Format;
use rsalt_value::{Dict, List, Value, dict};

use super::arguments::{Arguments, BadArgument};
use super::{Filter, Store, StoreError, listing, report, with_results};
use crate::model::{JobSpec, Outcome};

#[derive(Debug, thiserror::Error)]
pub enum QueryError {
    #[error(transparent)]
    Argument(#[from] BadArgument),
    #[error(transparent)]
    Store(#[from] StoreError),
}

type Result<T, E = QueryError> = std::result::Result<T, E>;

pub type Query = fn(&Question) -> Result<Answer>;

pub struct Question<'a> {
    pub store: &'a Store,
    pub arguments: &'a Arguments,
    /// To the asker, a job that fails this does not exist.
    pub may_see: &'a dyn Fn(&JobSpec) -> bool,
    /// The newest such job is the asker's `last`.
    pub is_own: &'a dyn Fn(&JobSpec) -> bool,
}

pub struct Answer {
    pub value: Value,
    /// The outputter that suits it.
    pub format: Option<Format>,
}

impl Question<'_> {
    fn job(&self) -> Result<JobSpec> {
        let jid = self.arguments.jid()?;
        let job = Some(self.store.named(&jid, self.is_own)?).filter(self.may_see);
        Ok(job.ok_or(StoreError::Unknown(jid))?)
    }

    fn jobs(&self, filter: Filter) -> Result<Vec<JobSpec>> {
        Ok(self.store.jobs(&filter, self.may_see)?)
    }

    fn under_its_jid(&self, job: &JobSpec) -> Result<Answer> {
        let entry = with_results(self.store, job)?;
        entry.remove("jid");
        plain(dict! {job.jid.as_str() => entry})
    }
}

pub fn plan(question: &Question) -> Result<Answer> {
    let plan = super::plan::read(question.store, &question.job()?)?;
    plain(rsalt_value::to_value(&plan).map_err(|error| BadArgument(error.to_string()))?)
}

fn plain(value: impl Into<Value>) -> Result<Answer> {
    Ok(Answer {
        value: value.into(),
        format: None,
    })
}

pub fn by_outcome(asked: &Question) -> Result<Answer> {
    plain(report(asked.store, &asked.job()?)?)
}

pub fn steps(asked: &Question) -> Result<Answer> {
    let job = asked.job()?;
    if !job.is_orchestration() {
        return Err(BadArgument(format!(
            "job {} is no orchestration, so it has no steps",
            job.jid
        ))
        .into());
    }
    plain(super::steps::report(asked.store, &job)?)
}

pub fn active(Question { store, may_see, .. }: &Question) -> Result<Answer> {
    let active = Dict::new();
    for job in store.unended_jobs()? {
        if !store.is_claimed(&job.jid) || !may_see(&job) {
            continue;
        }
        let (running, returned) = (List::new(), List::new());
        for host in store.hosts(&job.jid)? {
            match host.outcome {
                Some(_) => returned.push(host.id),
                None => running.push(dict! {host.id => Value::None}),
            }
        }
        let entry = listing(&job);
        entry.extend([("Running", running), ("Returned", returned)]);
        active.insert(job.jid.as_str(), entry);
    }
    plain(active)
}

pub fn list_jobs(asked @ Question { arguments, .. }: &Question) -> Result<Answer> {
    let jobs = asked.jobs(Filter {
        functions: arguments.texts("search_function"),
        targets: arguments.texts("search_target"),
        since: arguments.time("start_time")?,
        until: arguments.time("end_time")?,
        newest: None,
    })?;
    let entries = jobs.iter().map(|job| (job.jid.as_str(), listing(job)));
    plain(Dict::from_iter(entries))
}

pub fn list_jobs_filter(asked: &Question) -> Result<Answer> {
    let count = asked.arguments.number("count")?;
    let count = count.and_then(|count| usize::try_from(count).ok());
    let count = count.ok_or_else(|| BadArgument("give the number of jobs to list".into()))?;
    let jobs = asked.jobs(Filter {
        newest: Some(count),
        ..Filter::default()
    })?;
    let entry = |job: &JobSpec| {
        let entry = listing(job);
        entry.insert("JID", job.jid.as_str());
        entry
    };
    plain(Value::from_iter(jobs.iter().map(entry)))
}

pub fn lookup_jid(asked: &Question) -> Result<Answer> {
    let job = asked.job()?;
    let returned = asked.arguments.flag("returned", true)?;
    let missing = asked.arguments.flag("missing", false)?;
    let (answers, mut format) = (Dict::new(), None);
    for host in asked.store.hosts(&job.jid)? {
        if !host.has_answered() {
            answers.extend(missing.then_some((host.id, "Minion did not return")));
        } else if let Some(result) = asked.store.result(&host)?.filter(|_| returned) {
            format = format.or_else(|| result.outputter?.parse::<Format>().ok());
            answers.insert(host.id, result.value);
        }
    }
    let value = answers.into();
    Ok(Answer { value, format })
}

pub fn list_job(asked: &Question) -> Result<Answer> {
    plain(with_results(asked.store, &asked.job()?)?)
}

pub fn print_job(asked: &Question) -> Result<Answer> {
    asked.under_its_jid(&asked.job()?)
}

pub fn last_run(asked: &Question) -> Result<Answer> {
    let mut last = asked.jobs(Filter {
        functions: asked.arguments.texts("function"),
        targets: asked.arguments.texts("target"),
        newest: Some(1),
        ..Filter::default()
    })?;
    last.pop()
        .map_or_else(|| plain(false), |job| asked.under_its_jid(&job))
}

pub fn exit_success(asked: &Question) -> Result<Answer> {
    let hosts = asked.store.hosts(&asked.job()?.jid)?.into_iter();
    let verdicts = hosts.map(|host| (host.id, host.outcome == Some(Outcome::Ok)));
    plain(Dict::from_iter(verdicts))
}
