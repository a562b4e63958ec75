//! Who wrote a row: at which site, and whether with the cluster key.
//!
//! Each MAC is checked against the very row that is handed on, so no later edit can slip between.

use std::path::Path;
use std::sync::Arc;

use rsalt_wire::Jid;
use sha2::{Digest, Sha256};
use sqlx::postgres::PgRow;
use sqlx::{Result, Row};

use super::columns;
use crate::jobs::store::StoredHost;
use crate::model::{Cause, JobSpec, Outcome};
use crate::seal::ClusterKey;

#[derive(Clone)]
pub struct Witness {
    key: Option<ClusterKey>,
    pub site: Arc<str>,
}

/// What one MAC covers. The words and their order are part of the store's format.
pub struct Statement<'a> {
    purpose: &'static str,
    context: Vec<String>,
    bytes: &'a [u8],
}

impl Witness {
    pub fn new(key: Option<ClusterKey>, cachedir: &Path) -> Self {
        let machine = rustix::system::uname();
        let machine = machine.nodename().to_string_lossy();
        let site = format!("{machine}:{}", cachedir.display()).into();
        Self { key, site }
    }

    /// The same key, for another site of this machine.
    pub fn at(&self, cachedir: &Path) -> Self {
        Self::new(self.key.clone(), cachedir)
    }

    pub fn has_key(&self) -> bool {
        self.key.is_some()
    }

    pub fn sign(&self, said: &Statement) -> Option<Vec<u8>> {
        let mac = (self.key.as_ref()?).mac(said.purpose, &said.words(), said.bytes);
        Some(mac.to_vec())
    }

    /// Whether this column of the row vouches for it. With no key, all is believed.
    pub fn believes(&self, said: &Statement, row: &PgRow, column: &str) -> Result<bool> {
        let Some(key) = &self.key else {
            return Ok(true);
        };
        let mac: Option<&[u8]> = row.try_get(column)?;
        Ok(mac.is_some_and(|mac| key.verify(said.purpose, &said.words(), said.bytes, mac)))
    }

    pub fn job(&self, row: &PgRow) -> Result<JobSpec> {
        let (job, site) = (columns::job(row)?, row.try_get::<&str, _>("site")?);
        let (spec, hosts) = (row.try_get("spec")?, row.try_get("host_digest")?);
        // An edit of these would bring a true job into another's family or orchestration.
        let is_in_place = row.try_get::<&str, _>("family")? == job.family().as_str()
            && i64::from(row.try_get::<i32, _>("turn")?) == job.turn()
            && row.try_get::<Option<&str>, _>("parent")?
                == job.provenance.parent.as_ref().map(|it| it.jid.as_str());
        let is_true = self.believes(&Statement::job(&job, spec, site, hosts), row, "mac")?;
        Ok(JobSpec {
            elsewhere: (*site != *self.site).then(|| rsalt_output::harmless(site).to_string()),
            is_unvouched: self.has_key() && !(is_true && is_in_place),
            ..job
        })
    }

    /// `None` if it fails.
    pub fn host(&self, row: &PgRow) -> Result<Option<StoredHost>> {
        let host = columns::host(row)?;
        let is_as_it_began =
            host.outcome.is_none() && host.cause.is_none() && host.is_open && host.result.is_none();
        let mut is_true =
            is_as_it_began || self.believes(&Statement::of_host(&host), row, "mac")?;
        if let Some(said) = Statement::of_journal(&host) {
            is_true &= self.believes(&said, row, "journal_mac")?;
        }
        Ok(is_true.then_some(host))
    }
}

impl<'a> Statement<'a> {
    fn new(purpose: &'static str, context: &[&str], bytes: &'a [u8]) -> Self {
        let context = context.iter().map(|word| (*word).to_owned()).collect();
        Self {
            purpose,
            context,
            bytes,
        }
    }

    fn words(&self) -> Vec<&str> {
        self.context.iter().map(String::as_str).collect()
    }

    pub fn add_to(&self, digest: &mut Sha256) {
        let words = self.context.iter().map(String::as_bytes);
        add_all(digest, words.chain([self.purpose.as_bytes(), self.bytes]));
    }

    pub fn job(job: &JobSpec, spec: &'a [u8], site: &str, host_digest: &str) -> Self {
        let started = job.started.as_microsecond().to_string();
        Self::new(
            "job",
            &[job.jid.as_str(), &started, site, host_digest],
            spec,
        )
    }

    pub fn ending(
        jid: &Jid,
        host: &str,
        outcome: Option<Outcome>,
        cause: Option<Cause>,
        is_open: bool,
    ) -> Self {
        let (outcome, cause) = (outcome.map(Outcome::as_str), cause.map(Cause::as_str));
        let [outcome, cause] = [outcome, cause].map(Option::unwrap_or_default);
        let open = if is_open { "open" } else { "closed" };
        Self::new("ending", &[jid.as_str(), host, outcome, cause, open], &[])
    }

    pub fn of_host(host: &StoredHost) -> Self {
        Self::ending(&host.jid, &host.id, host.outcome, host.cause, host.is_open)
    }

    pub fn journal(jid: &Jid, host: &str, address: &str) -> Self {
        Self::new("journal", &[jid.as_str(), host, address], &[])
    }

    pub fn of_journal(host: &StoredHost) -> Option<Self> {
        Some(Self::journal(
            &host.jid,
            &host.id,
            host.journal_at.as_ref()?,
        ))
    }

    pub fn event(jid: &str, data: &'a str) -> Self {
        Self::new("event", &[jid], data.as_bytes())
    }

    pub fn mine_answer(names: &[String; 4], time: i64, data: &'a [u8]) -> Self {
        let mut said = Self::new("mine answer", &[&time.to_string()], data);
        said.context.extend_from_slice(names);
        said
    }

    pub fn end_of_pause(jid: &Jid, pause: i64) -> Self {
        Self::new("end of pause", &[jid.as_str(), &pause.to_string()], &[])
    }
}

/// Of a job's hosts, in their order.
pub fn host_digest<'a>(ids: impl Iterator<Item = &'a str>) -> String {
    let mut digest = Sha256::new();
    add_all(&mut digest, ids.map(str::as_bytes));
    hex::encode(digest.finalize())
}

fn add_all<'a>(digest: &mut Sha256, parts: impl Iterator<Item = &'a [u8]>) {
    for part in parts {
        digest.update((part.len() as u64).to_be_bytes());
        digest.update(part);
    }
}
