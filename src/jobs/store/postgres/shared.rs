//! The strict view, which reads only what was written with the cluster key, and pauses.

use std::path::Path;
use std::sync::Arc;

use rsalt_wire::Jid;
use sqlx::postgres::PgRow;
use sqlx::{Row, query, query_scalar};

use super::columns::{self, damaged, text};
use super::status::by_job;
use super::witness::{Statement, host_digest};
use super::{Postgres, Query};
use crate::jobs::store::shared::{Imported, Vouching};
use crate::jobs::store::{
    PausedStage, Result, SharedStore, Store, StoreError, StoredHost, check_vouched, left_behind,
};
use crate::model::{HostReturn, JobSpec, Record};

impl SharedStore for Postgres {
    fn view(&self, is_strict: bool) -> Store {
        Arc::new(Self {
            is_strict: is_strict && self.witness.has_key(),
            ..self.clone()
        })
    }

    fn vouch(&self, jid: &Jid, digest: Option<&str>) -> Result<Vouching> {
        self.vouch_for(jid, digest)
    }

    fn import(&self, cachedir: &Path) -> Result<Imported> {
        self.import_from(cachedir)
    }

    fn warn_of_own_store(&self, cachedir: &Path) {
        left_behind::warn_unless_imported(cachedir, self.pool.place());
    }

    fn set_pause(&self, jid: &Jid, stage: Option<&PausedStage>) -> Result<()> {
        let Some(stage) = stage else {
            let sql = "DELETE FROM pauses WHERE jid = $1";
            return self.all(sql, by_job(jid), |_| Ok(())).map(drop);
        };
        let sql = "INSERT INTO pauses VALUES ($1, $2, $3, $4) ON CONFLICT (jid)
                   DO UPDATE SET stage = $2, stages = $3, hosts = $4, has_ended = false, mac = NULL";
        let hosts = Vec::from_iter(stage.hosts.iter().map(|id| text(id)));
        self.read(async |db| {
            let insert = query(sql).bind(jid.as_str()).bind(stage.number as i64);
            let insert = insert.bind(stage.total as i64).bind(&hosts);
            insert.execute(db).await.map(drop)
        })
    }

    fn pause(&self, jid: &Jid) -> Result<Option<(PausedStage, bool)>> {
        let found = self.all("SELECT * FROM pauses WHERE jid = $1", by_job(jid), |row| {
            let count = |column| usize::try_from(row.try_get::<i64, _>(column)?).map_err(damaged);
            let said = Statement::end_of_pause(jid, row.try_get("stage")?);
            let may_start =
                row.try_get("has_ended")? && self.witness.believes(&said, row, "mac")?;
            let stage = PausedStage {
                number: count("stage")?,
                total: count("stages")?,
                hosts: row.try_get("hosts")?,
            };
            Ok((stage, may_start))
        });
        Ok(found?.pop())
    }

    fn end_pause(&self, jid: &Jid, stage: usize) -> Result<bool> {
        let sql = "UPDATE pauses SET has_ended = true, mac = $3 WHERE jid = $1 AND stage = $2
                       AND (NOT has_ended OR mac IS DISTINCT FROM $3) RETURNING true";
        let stage = stage as i64;
        let mac = self.witness.sign(&Statement::end_of_pause(jid, stage));
        self.read(async |db| {
            let update = query_scalar(sql).bind(jid.as_str()).bind(stage).bind(&mac);
            Ok(update.fetch_optional(db).await?.unwrap_or(false))
        })
    }
}

impl Postgres {
    /// For jobs that were asked for by name, and not found in a list.
    pub(super) fn vouched(&self, jobs: Vec<JobSpec>) -> Result<Vec<JobSpec>> {
        if self.is_strict {
            jobs.iter().try_for_each(check_vouched)?;
        }
        Ok(jobs)
    }

    pub(super) fn vouched_hosts(&self, jid: &Jid, sql: &'static str) -> Result<Vec<StoredHost>> {
        let hosts = self.all(sql, by_job(jid), |row| self.witness.host(row))?;
        let of_job = |row: &PgRow| Ok((self.witness.job(row)?, row.try_get("host_digest")?));
        let mut job = self.all("SELECT * FROM jobs WHERE jid = $1", by_job(jid), of_job)?;
        match (job.pop(), Option::<Vec<_>>::from_iter(hosts)) {
            // It has been pruned.
            (None, _) => Ok(Vec::new()),
            (Some::<(_, String)>((job, digest)), Some(hosts))
                if !job.is_unvouched && digest == host_digest(hosts.iter().map(|it| &*it.id)) =>
            {
                Ok(hosts)
            }
            _ => Err(StoreError::Unvouched(jid.clone())),
        }
    }

    /// `sql` gives the `data` and `mac` of the event that is said to hold it.
    pub(super) fn vouched_result(
        &self,
        jid: &Jid,
        host: &str,
        sql: &'static str,
        bind: impl Fn(Query) -> Query + Sync,
    ) -> Result<Option<HostReturn>> {
        let Some(row) = self.download(|| bind(query(sql)))?.pop() else {
            return Ok(None);
        };
        let read = || {
            let said = Statement::event(jid.as_str(), row.try_get("data")?);
            let is_believed = !self.is_strict || self.witness.believes(&said, &row, "mac")?;
            is_believed.then(|| columns::record(&row)).transpose()
        };
        match read().map_err(|error| self.failed(error))? {
            Some(Record::HostDone(done)) if text(&done.host) == text(host) => Ok(Some(done)),
            _ if self.is_strict => Err(StoreError::Unvouched(jid.clone())),
            _ => Ok(None),
        }
    }
}
