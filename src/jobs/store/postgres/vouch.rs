//! Marks a clan's rows with the cluster key, as they stand.

use std::time::Duration;

use rsalt_wire::Jid;
use sha2::{Digest, Sha256};
use sqlx::{Connection, PgConnection, Row, query, query_as};

use super::Postgres;
use super::columns;
use super::progress::column;
use super::witness::{Statement, Witness, host_digest};
use crate::jobs::store::shared::Vouching;
use crate::jobs::store::{Result, StoreError};

const LONGEST: Duration = Duration::from_secs(3600);
const EVENTS_AT_ONCE: i64 = 200;

/// What is signed goes into the digest too, so they cannot differ.
struct Signer<'a> {
    witness: &'a Witness,
    digest: Sha256,
}

impl Postgres {
    /// It always writes, and keeps that only if the digest proves to be the one that was given.
    pub(super) fn vouch_for(&self, jid: &Jid, given: Option<&str>) -> Result<Vouching> {
        let found = self.read_within(LONGEST, async |db| {
            let mut db = db.begin().await?;
            let mut signer = Signer {
                witness: &self.witness,
                digest: Sha256::new(),
            };
            let sql = "SELECT * FROM jobs WHERE clan = (SELECT clan FROM jobs WHERE jid = $1) ORDER BY serial";
            let mut jobs = Vec::new();
            for row in query(sql).bind(jid.as_str()).fetch_all(&mut *db).await? {
                let job = columns::job(&row)?;
                let hosts = signer.sign_hosts(&mut db, &job.jid).await?;
                signer.sign_events(&mut db, &job.jid).await?;
                let listed = host_digest(hosts.iter().map(String::as_str));
                let said = Statement::job(&job, row.try_get("spec")?, row.try_get("site")?, &listed);
                let sql = "UPDATE jobs SET host_digest = $2, mac = $3 WHERE jid = $1";
                let update = query(sql).bind(job.jid.as_str()).bind(&listed);
                update.bind(signer.sign(&said)).execute(&mut *db).await?;
                jobs.push((job, hosts));
            }
            // The letter keeps a command line from reading it as a number.
            let digest = format!("d{}", hex::encode(&signer.digest.finalize()[..16]));
            match given == Some(digest.as_str()) {
                true => db.commit().await?,
                false => db.rollback().await?,
            }
            Ok(Vouching { jobs, digest })
        })?;
        match found.jobs.is_empty() {
            true => Err(StoreError::Unknown(jid.clone())),
            false => Ok(found),
        }
    }
}

impl Signer<'_> {
    fn sign(&mut self, said: &Statement) -> Option<Vec<u8>> {
        said.add_to(&mut self.digest);
        self.witness.sign(said)
    }

    async fn sign_hosts(&mut self, db: &mut PgConnection, jid: &Jid) -> sqlx::Result<Vec<String>> {
        let select = query("SELECT * FROM hosts WHERE jid = $1 ORDER BY place").bind(jid.as_str());
        let (mut ids, mut macs, mut journal_macs) = (Vec::new(), Vec::new(), Vec::new());
        for row in select.fetch_all(&mut *db).await? {
            let host = columns::host(&row)?;
            macs.push(self.sign(&Statement::of_host(&host)));
            journal_macs.push(Statement::of_journal(&host).and_then(|said| self.sign(&said)));
            ids.push(host.id);
        }
        let sql = "UPDATE hosts SET mac = new.mac, journal_mac = new.journal_mac
                   FROM unnest($2::text[], $3::bytea[], $4::bytea[]) AS new (id, mac, journal_mac)
                   WHERE jid = $1 AND hosts.id = new.id";
        let update = query(sql).bind(jid.as_str()).bind(&ids).bind(macs);
        update.bind(journal_macs).execute(db).await?;
        Ok(ids)
    }

    async fn sign_events(&mut self, db: &mut PgConnection, jid: &Jid) -> sqlx::Result<()> {
        let mut after = i64::MIN;
        loop {
            let sql = "SELECT number, data FROM events WHERE jid = $1 AND number > $2 ORDER BY number LIMIT $3";
            let select = query_as(sql).bind(jid.as_str()).bind(after);
            let page: Vec<(i64, String)> = select.bind(EVENTS_AT_ONCE).fetch_all(&mut *db).await?;
            let Some((last, _)) = page.last() else {
                return Ok(());
            };
            after = *last;
            let said = page.iter().map(|it| Statement::event(jid.as_str(), &it.1));
            let macs = Vec::from_iter(said.map(|said| self.sign(&said)));
            let sql = "UPDATE events SET mac = new.mac FROM unnest($1::bigint[], $2::bytea[]) AS new (number, mac)
                       WHERE events.number = new.number";
            let update = query(sql).bind(column(&page, |it| it.0)).bind(macs);
            update.execute(&mut *db).await?;
        }
    }
}
