//! What a job store does, whichever database it is. Only [`open_store`] names one.

pub mod cluster;
mod error;
mod history;
#[cfg(feature = "postgres")]
mod left_behind;
mod logins;
mod packing;
#[cfg(feature = "postgres")]
mod postgres;
mod rows;
mod shared;
mod sqlite;
mod status;
#[cfg(test)]
mod tests;

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use jiff::Timestamp;
use rsalt_wire::Jid;
use tokio::sync::watch;

pub use error::StoreError;
pub use history::HistoryStore;
pub use logins::{LoginStore, StoredLogin};
pub use packing::MOST_PACKED;
pub use rows::{EventPage, Filter, NewEvent, Owed, StoredEvent, StoredHost};
pub use shared::{PausedStage, SharedStore, check_vouched};
pub use status::{HostLine, StatusStore};

use super::history::NewHistory;
use super::plan::PlanError;
use crate::fleet::MineStore;
use crate::model::{Config, HostReturn, JobSpec, PlanRole, Record, Retry};

pub type Result<T, E = StoreError> = std::result::Result<T, E>;
pub type Store = Arc<dyn JobStore>;
/// Lasts until it is dropped or its process dies.
pub type Claim = Box<dyn Send + Sync>;

/// As long as hosts keep a result that was not collected.
const KEEP_UNFINISHED: Duration = Duration::from_secs(30 * 24 * 3600);
/// As long as hosts keep a journal.
const KEEP_UNDOABLE: Duration = Duration::from_secs(14 * 24 * 3600);

/// Makes the store if it is missing. It blocks.
pub fn open_store(config: &Config) -> Result<Store> {
    let store = open_store_to_import(config)?;
    store
        .shared()
        .inspect(|it| it.warn_of_own_store(&config.cachedir));
    Ok(store)
}

/// With no word of the jobs that a shared store lacks.
pub fn open_store_to_import(config: &Config) -> Result<Store> {
    match &config.settings.job_store {
        None => Ok(Arc::new(sqlite::Sqlite::open(&config.cachedir)?)),
        #[cfg(feature = "postgres")]
        Some(url) => Ok(Arc::new(postgres::Postgres::open(config, url)?)),
        #[cfg(not(feature = "postgres"))]
        Some(_) => Err(StoreError::Setting(
            "this build has no PostgreSQL; build it with the feature `postgres`".to_owned(),
        )),
    }
}

/// Several processes use one store at once. A process's changes are made in the order in which it
/// asks for them, each whole or not at all. The methods that give no future block.
pub trait JobStore: HistoryStore + LoginStore + MineStore + StatusStore + Send + Sync {
    /// It fails if the jid or the owner's request key is taken, for a retry that does not follow
    /// the last turn of its family, or if another job has applied the same plan.
    fn insert_job(
        &self,
        job: Arc<JobSpec>,
        hosts: Vec<String>,
        event: NewEvent,
    ) -> BoxFuture<'_, Result<()>>;
    /// Notes that these hosts, each with its address, are to keep a journal of the job. A result
    /// that shows no change takes the note away.
    fn expect_journals(&self, jid: Jid, hosts: Vec<(String, String)>) -> BoxFuture<'_, Result<()>>;
    /// This and [`Self::add_event`] may return once the change is queued.
    fn mark_begun(&self, jid: Jid, host: String) -> BoxFuture<'_, ()>;
    fn add_event(&self, event: NewEvent) -> BoxFuture<'_, ()>;
    /// As [`Self::add_event`], for events of one host's states that are owed to nobody.
    fn add_progress(&self, events: Vec<NewEvent>) -> BoxFuture<'_, ()>;
    /// Adds a host's lines, and drops the events with these numbers. It gives the new one's number.
    fn add_output(&self, event: NewEvent, outdated: Vec<i64>) -> BoxFuture<'_, Result<i64>>;
    /// Replaces a result that was not known, as a collection does, or a success that was rolled
    /// back, and no other. Its history is stored with it. With `durable` it survives a power cut.
    fn add_result(
        &self,
        event: NewEvent<HostReturn>,
        history: Option<NewHistory>,
        durable: bool,
    ) -> BoxFuture<'_, Result<()>>;
    /// Also drops some families that ended longer ago than `keep`, unless a member is claimed, has
    /// an event that is owed, belongs to a living plan, or has a host that may still hold a result or
    /// a journal. In a shared store, other sites' jobs go by those sites' settings.
    fn end_job(
        &self,
        jid: Jid,
        event: Option<NewEvent>,
        keep: Option<Duration>,
    ) -> BoxFuture<'_, Result<()>>;
    fn mark_delivered(&self, numbers: Vec<i64>) -> BoxFuture<'_, Result<()>>;
    /// For a store that is full: drops all jobs that are older than `keep`, and all history from
    /// before `horizon`.
    fn make_room(&self, keep: Option<Duration>, horizon: Option<Timestamp>);
    /// Changes after each commit of this process. Others' commits may show late, or only to a poll.
    fn commits(&self) -> watch::Receiver<()>;

    /// `None` for a store that only one machine reaches.
    fn cluster(&self) -> Option<Arc<dyn cluster::ClusterStore>> {
        None
    }

    /// `None` if someone has it. The name is a jid, or else holds a dot, which no jid does.
    fn try_claim(&self, name: &str) -> Result<Option<Claim>>;
    /// It fails if another process has taken the job for dead, and gone on with it. With
    /// `needs_answer` it waits for a store that is away, and fails if that stays away.
    fn confirm_claim<'a>(
        &'a self,
        _jid: &'a Jid,
        _needs_answer: bool,
    ) -> BoxFuture<'a, Result<()>> {
        Box::pin(std::future::ready(Ok(())))
    }
    /// Whether the job has a living controller.
    fn is_claimed(&self, jid: &Jid) -> bool;

    fn job(&self, jid: &Jid) -> Result<JobSpec>;
    /// Some jobs that started within the filter's times, newest first, from the one after `last`.
    fn newest_jobs(&self, filter: &Filter, last: Option<&JobSpec>) -> Result<Vec<JobSpec>>;
    /// The jobs that no controller has ended: they run now, or their controller died.
    fn unended_jobs(&self) -> Result<Vec<JobSpec>>;
    /// Those of them that have no living controller.
    fn interrupted_jobs(&self) -> Result<Vec<JobSpec>> {
        let mut jobs = self.unended_jobs()?;
        jobs.retain(|job| !self.is_claimed(&job.jid));
        Ok(jobs)
    }
    /// The HTTP API's jobs that were not seen to their end.
    fn unsettled_api_jobs(&self) -> Result<Vec<JobSpec>>;
    fn job_by_request(&self, owner: &str, key: &str) -> Result<Option<JobSpec>>;
    /// A first job and all its retries, in the order in which they ran.
    fn family(&self, first: &Jid) -> Result<Vec<JobSpec>>;
    /// The jobs that an orchestration started, oldest first. They are kept for as long as it is,
    /// and it for as long as any of them.
    fn children(&self, parent: &Jid) -> Result<Vec<JobSpec>>;
    /// The job that applied a plan. It is kept for as long as the plan lives.
    fn application(&self, plan: &Jid) -> Result<Option<JobSpec>>;
    /// In the roster's order.
    fn hosts(&self, jid: &Jid) -> Result<Vec<StoredHost>>;
    fn result(&self, host: &StoredHost) -> Result<Option<HostReturn>>;

    /// The lines that are kept of one host or of all, each batch with its event's number.
    fn output(&self, jid: &Jid, host: Option<&str>) -> Result<Vec<(i64, Record)>>;
    /// The tags of the job's events so far.
    fn tags(&self, jid: &Jid) -> Result<Vec<String>>;
    /// Neither this nor a page goes past a number that may yet be committed.
    fn last_event_number(&self) -> Result<i64>;
    /// Of one job, or of all.
    fn events_after(&self, number: i64, jid: Option<&Jid>) -> Result<EventPage>;
    fn owed_events(&self, after: i64) -> Result<EventPage>;

    /// `None` for a store that is one site's own.
    fn shared(&self) -> Option<&dyn SharedStore> {
        None
    }
}

impl dyn JobStore {
    /// As [`JobStore::insert_job`], with an error that says who came first.
    pub async fn add_job(
        &self,
        job: &Arc<JobSpec>,
        hosts: Vec<String>,
        event: NewEvent,
    ) -> Result<()> {
        let added = self.insert_job(Arc::clone(job), hosts, event).await;
        added.map_err(|error| self.why_refused(job, error))
    }

    fn why_refused(&self, job: &JobSpec, error: StoreError) -> StoreError {
        let is_overtaken = |retry: &Retry| {
            let family = self.family(&retry.family);
            family.is_ok_and(|all| all.last().map(JobSpec::turn) != Some(retry.turn - 1))
        };
        match &job.provenance.retry {
            _ if self.job(&job.jid).is_ok() => StoreError::Taken(job.jid.clone()),
            Some(retry) if is_overtaken(retry) => StoreError::Overtaken(retry.of.clone()),
            None => (self.used_plan(job).map(StoreError::from))
                .or_else(|| self.retried_parent(job))
                .unwrap_or(error),
            _ => error,
        }
    }

    fn retried_parent(&self, job: &JobSpec) -> Option<StoreError> {
        let parent = self.job(&job.provenance.parent.as_ref()?.jid).ok()?;
        let last = self.family(parent.family()).ok()?.pop()?;
        (last.jid != parent.jid).then_some(StoreError::TakenOver(parent.jid))
    }

    fn used_plan(&self, job: &JobSpec) -> Option<PlanError> {
        let Some(PlanRole::Applies(plan)) = job.provenance.plan.clone() else {
            return None;
        };
        let by = self.application(&plan).ok()??.jid;
        Some(PlanError::Used { plan, by })
    }

    /// For as long as this process runs or collects the job.
    pub fn claim(&self, jid: &Jid) -> Result<Claim> {
        // `is_claimed` may hold it for a moment, and must not be taken for an owner.
        for _ in 0..20 {
            match self.try_claim(jid.as_str())? {
                Some(claim) => return Ok(claim),
                None => std::thread::sleep(Duration::from_millis(5)),
            }
        }
        Err(StoreError::Claimed(jid.clone()))
    }

    /// `last` is the newest job that `is_own`, unless a job has that jid.
    pub fn named(&self, jid: &Jid, is_own: &dyn Fn(&JobSpec) -> bool) -> Result<JobSpec> {
        match self.job(jid) {
            Err(unknown @ StoreError::Unknown(_)) if jid.as_str() == "last" => {
                self.newest(is_own)?.ok_or(unknown)
            }
            found => found,
        }
    }

    /// Of those that somebody asked for.
    pub fn newest(&self, is_wanted: &dyn Fn(&JobSpec) -> bool) -> Result<Option<JobSpec>> {
        let filter = Filter {
            newest: Some(1),
            ..Filter::default()
        };
        let is_wanted = |job: &JobSpec| {
            !job.provenance.is_automatic && job.provenance.parent.is_none() && is_wanted(job)
        };
        Ok(self.jobs(&filter, &is_wanted)?.pop())
    }

    /// Oldest first. `is_wanted` may ask the store.
    pub fn jobs(
        &self,
        filter: &Filter,
        is_wanted: &dyn Fn(&JobSpec) -> bool,
    ) -> Result<Vec<JobSpec>> {
        let (most, mut jobs, mut last) = (filter.newest.unwrap_or(usize::MAX), Vec::new(), None);
        // In pages, so that a long list keeps nobody else from reading.
        while jobs.len() < most {
            let page = self.newest_jobs(filter, last.as_ref())?;
            let Some(oldest) = page.last() else { break };
            last = Some(oldest.clone());
            let picked = page
                .into_iter()
                .filter(|job| filter.fits(job) && is_wanted(job));
            jobs.extend(picked.take(most - jobs.len()));
        }
        jobs.reverse();
        Ok(jobs)
    }
}
