//! Pruning. Each site says how long its jobs and changes are kept, and whoever prunes goes by that.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use jiff::Timestamp;
use sqlx::{PgConnection, query, query_scalar};

use super::Postgres;
use super::pool::Patience;
use crate::jobs::store::{KEEP_UNDOABLE, KEEP_UNFINISHED, Result};
use crate::jobs::{history, recorder};
use crate::model::{Config, PLAN_LIFE};

/// So that one run never pays for a long backlog.
const FAMILIES_AT_ONCE: i32 = 50;
/// Longer than any store lives, and short enough for an interval.
const FOR_EVER: Duration = Duration::from_secs(1000 * 365 * 24 * 3600);

/// A row that is up to date is not locked, so the jobs of one site do not wait for each other.
const NOTE: &str = "
    WITH new AS (SELECT $1::text, make_interval(secs => $2), make_interval(secs => $3))
    INSERT INTO sites SELECT *, now() + interval '1 hour' FROM new
    WHERE NOT EXISTS (SELECT FROM sites WHERE (site, keep_jobs, keep_changes) = (TABLE new) AND active_until > now())
    ON CONFLICT (site) DO UPDATE SET (keep_jobs, keep_changes, active_until) =
        (excluded.keep_jobs, excluded.keep_changes, excluded.active_until)";
/// By the database's clock too, so that a controller whose clock is ahead drops nothing early.
const HISTORY_HORIZON: &str = "
    WITH longest (keep) AS (
        SELECT greatest(make_interval(secs => $2), max(keep_changes)) FROM sites
        WHERE site IS DISTINCT FROM $3 AND active_until + keep_changes > now())
    SELECT horizon FROM longest, least($1, (extract(epoch FROM now() - keep) * 1e6)::bigint) AS horizon
    WHERE horizon > least((SELECT min(id) FROM changes), (SELECT min(used_until) FROM change_jobs))";

/// One site's settings.
#[derive(Clone, Copy)]
pub struct Retention {
    jobs: Option<Duration>,
    changes: Option<Duration>,
}

impl Retention {
    pub fn of(config: &Config) -> Self {
        Self {
            jobs: recorder::keep_for(config),
            changes: history::keep_for(config),
        }
    }

    /// It goes before each job that is stored, and then holds for the site's earlier jobs too.
    pub async fn note(self, db: &mut PgConnection, site: &str) -> sqlx::Result<()> {
        let note = query(NOTE).bind(site).bind(seconds(self.jobs));
        (note.bind(seconds(self.changes)).execute(db).await).map(drop)
    }
}

fn seconds(keep: Option<Duration>) -> f64 {
    keep.map_or(FOR_EVER, |it| it.min(FOR_EVER)).as_secs_f64()
}

impl Postgres {
    /// The site that this process speaks for. A lead speaks for none: its job is another's.
    fn own_site(&self) -> Option<Arc<str>> {
        (self.fence.is_none()).then(|| Arc::clone(&self.witness.site))
    }

    /// Drops some families that are past their time, and gives how many. `keep` is this site's.
    pub(super) fn prune_jobs(&self, keep: Option<Duration>) -> BoxFuture<'static, Result<i32>> {
        let own = (self.own_site(), keep);
        self.run(Patience::ONCE, own, |db, (site, keep)| {
            let sql =
                "SELECT prune_jobs($1, $2, make_interval(secs => $3), make_interval(secs => $4),
                           make_interval(secs => $5), make_interval(secs => $6))";
            let prune = query_scalar(sql).bind(FAMILIES_AT_ONCE);
            let mut prune = prune.bind(site.as_deref()).bind(seconds(*keep));
            for span in [PLAN_LIFE, KEEP_UNDOABLE, KEEP_UNFINISHED] {
                prune = prune.bind(span.as_secs_f64());
            }
            Box::pin(prune.fetch_one(db))
        })
    }

    /// `before`, or earlier if a site that may have changes in the store keeps them for longer.
    /// `None` if nothing is that old.
    pub(super) fn history_horizon(
        &self,
        before: Timestamp,
    ) -> BoxFuture<'static, Result<Option<i64>>> {
        let own = (self.own_site(), self.retention.changes, before);
        self.run(Patience::ONCE, own, |db, (site, keep, before)| {
            let select = query_scalar(HISTORY_HORIZON).bind(before.as_microsecond());
            let select = select.bind(seconds(*keep)).bind(site.as_deref());
            Box::pin(select.fetch_optional(db))
        })
    }
}
