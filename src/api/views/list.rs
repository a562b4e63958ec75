//! `GET /job-list`: the jobs that a user may see, newest first, with how each stands.

use std::time::{Duration, Instant};

use axum::extract::State;
use jiff::Timestamp;
use rsalt_pattern::glob;
use rsalt_value::{Dict, dict};
use rsalt_wire::Jid;

use super::{Parameters, Patterns, is_among, job};
use crate::api::access::User;
use crate::api::exchange::{Data, Result};
use crate::api::routes::Shared;
use crate::jobs::status::Overview;
use crate::jobs::{Filter, Store, StoreError, is_dry_run};
use crate::model::{JobSpec, JobState, PlanRole};

#[rustfmt::skip]
const PARAMETERS: [&str; 12] = [
    "limit", "cursor", "state", "function", "target", "host", "user", "dry_run", "plan", "since",
    "until", "parent",
];
/// After this, a search for rare jobs gives what it has, and a cursor.
const SEARCH_TIME: Duration = Duration::from_millis(500);

struct Search {
    limit: usize,
    times: Filter,
    parent: Option<Jid>,
    states: Option<Vec<JobState>>,
    functions: Patterns,
    targets: Patterns,
    host: Option<String>,
    user: Option<String>,
    is_dry_run: Option<bool>,
    is_plan: Option<bool>,
}

pub async fn show(State(server): Shared, user: User, given: Parameters) -> Result<Data> {
    let search = Search::of(&given)?;
    let page = server.blocking(move |server| Ok(search.page(&server.store, &user)?));
    Ok(Data(page.await?.into()))
}

impl Search {
    fn of(given: &Parameters) -> Result<Self> {
        given.only(&PARAMETERS)?;
        let cursor = given.read("cursor", "the `next` of a page", |text| {
            Timestamp::from_microsecond(text.parse().ok()?).ok()
        })?;
        Ok(Self {
            limit: given.limit(50, 500)?,
            times: Filter {
                since: given.time("since")?,
                until: cursor.into_iter().chain(given.time("until")?).min(),
                ..Filter::default()
            },
            parent: given.read("parent", "a job id", |text| text.parse().ok())?,
            states: given.choices("state", &JobState::NAMES)?,
            functions: given.patterns("function")?,
            targets: given.patterns("target")?,
            host: given.text("host")?,
            user: given.text("user")?,
            is_dry_run: given.flag("dry_run")?,
            is_plan: given.flag("plan")?,
        })
    }

    /// The cursor is the start of the next job, so it holds while jobs come and go.
    fn page(&self, store: &Store, user: &User) -> Result<Dict, StoreError> {
        let (began, mut found, mut last) = (Instant::now(), Vec::new(), None::<JobSpec>);
        loop {
            let some = store.newest_jobs(&self.times, last.as_ref())?;
            if some.is_empty() {
                return Ok(dict! {"jobs" => found, "next" => ()});
            }
            for job in some {
                let entry = self.entry(store, user, &job)?;
                let is_over = entry.is_some() && found.len() >= self.limit;
                if (is_over || began.elapsed() > SEARCH_TIME)
                    && last.is_some_and(|last| last.started != job.started)
                {
                    let next = job.started.as_microsecond().to_string();
                    return Ok(dict! {"jobs" => found, "next" => next});
                }
                found.extend(entry);
                last = Some(job);
            }
        }
    }

    fn entry(&self, store: &Store, user: &User, job: &JobSpec) -> Result<Option<Dict>, StoreError> {
        if !user.may_see(job) || !self.fits(job) {
            return Ok(None);
        }
        let overview = match Overview::of(store, job.clone()) {
            // It has just been pruned.
            Err(StoreError::Unknown(_)) => return Ok(None),
            overview => overview?,
        };
        match is_among(&self.states, overview.state) && self.has_host(store, job)? {
            true => job::entry(store, &overview).map(Some),
            false => Ok(None),
        }
    }

    fn fits(&self, job: &JobSpec) -> bool {
        let is_plan = job.provenance.plan == Some(PlanRole::Makes);
        job.provenance.parent.as_ref().map(|it| &it.jid) == self.parent.as_ref()
            && self.functions.fit(&job.call.function)
            && self.targets.fit(&job.target)
            && self.user.as_ref().is_none_or(|user| *user == job.user)
            && self.is_dry_run.is_none_or(|it| it == is_dry_run(job))
            && self.is_plan.is_none_or(|it| it == is_plan)
    }

    /// An orchestration has the hosts of its children.
    fn has_host(&self, store: &Store, job: &JobSpec) -> Result<bool, StoreError> {
        let Some(pattern) = &self.host else {
            return Ok(true);
        };
        for child in store.children(&job.jid)? {
            if self.has_host(store, &child)? {
                return Ok(true);
            }
        }
        let hosts = store.host_lines(&job.jid)?;
        Ok(hosts
            .iter()
            .any(|host| host.id == *pattern || glob(pattern, &host.id)))
    }
}
