//! Copies in a site's own store. Each part is a short transaction that adds only what is missing, so
//! the others' jobs go on meanwhile, and an import that was cut short is simply run again.

mod jobs;

use std::collections::{BTreeMap, HashSet};
use std::path::Path;
use std::time::Duration;

use sqlx::{Connection, Executor, PgConnection, query_as, query_scalar};

use self::jobs::Moved;
use super::columns::text;
use super::history::{self, standings};
use super::progress::column;
use super::witness::Witness;
use super::{Postgres, mine};
use crate::jobs::history::NewHistory;
use crate::jobs::store::shared::Imported;
use crate::jobs::store::sqlite::Sqlite;
use crate::jobs::store::sqlite::export::StandingRow;
use crate::jobs::store::{JobStore, Result, StoreError, left_behind};

/// For one transaction.
const LONGEST: Duration = Duration::from_secs(3600);
/// The source is read between two statements.
const PATIENT: &str = "SET LOCAL idle_in_transaction_session_timeout = '60s'";
/// More than a store ever numbers.
const EVENT_RANGE: i64 = 1 << 36;

const RUNNING: &str = "it is running; import again when it has ended";
const CLASHING: &str = "the shared store has another job with its jid, or in its place in a family";

struct Import<'a> {
    store: &'a Postgres,
    source: Sqlite,
    /// Of the source's site.
    witness: Witness,
    /// Is added to the number of each event.
    shift: i64,
}

impl Postgres {
    pub(super) fn import_from(&self, cachedir: &Path) -> Result<Imported> {
        let refusal = |why| StoreError::NotImported(cachedir.to_owned(), why);
        if !left_behind::store_in(cachedir).is_file() {
            return Err(refusal("it has no jobs.sqlite"));
        }
        let source = Sqlite::open(cachedir)?;
        let _alone = (source.try_claim("jobs.import")?)
            .ok_or_else(|| refusal("another import of it is running"))?;
        let draw = "SELECT nextval('imports')";
        let range: i64 = self.read(async |db| query_scalar(draw).fetch_one(db).await)?;
        let import = Import {
            store: self,
            source,
            witness: self.witness.at(cachedir),
            shift: -range * EVENT_RANGE,
        };
        let site = &import.witness.site;
        self.read(async |db| self.retention.note(db, site).await)?;
        let mut done = Imported::default();
        import.all_jobs(&mut done)?;
        let running = done.left_out.iter().filter(|(_, why)| *why == RUNNING);
        let running = HashSet::from_iter(running.map(|(jid, _)| jid.clone()));
        done.changes = import.changes(&running)?;
        done.standings = import.standings()?;
        done.mine_answers = import.mine_answers()?;
        drop(import);
        if running.is_empty() {
            left_behind::note_import(cachedir, self.pool.place());
        }
        Ok(done)
    }
}

impl Import<'_> {
    fn all_jobs(&self, done: &mut Imported) -> Result<()> {
        for name in self.source.groups()? {
            let group = self.source.group(&name)?;
            let jids = group.iter().map(|row| &row.job.jid);
            match self.move_group(&group)? {
                Moved::Jobs(count) => {
                    done.jobs += count;
                    done.jobs_already_there += group.len() - count;
                    for jid in jids {
                        self.source.hand_over_owed(jid.as_str())?;
                    }
                }
                Moved::Nothing(why) => done.left_out.extend(jids.map(|it| (it.to_string(), why))),
            }
        }
        Ok(())
    }

    fn changes(&self, running: &HashSet<String>) -> Result<usize> {
        let (mut newest, mut added) = (i64::MAX, 0);
        loop {
            let mut page = self.source.change_rows(newest)?;
            let Some((_, oldest)) = page.last() else {
                return Ok(added);
            };
            newest = oldest.time.as_microsecond() - 1;
            page.retain(|(_, history)| !running.contains(&history.job.jid));
            for (host, _) in &mut page {
                *host = text(host).into_owned();
            }
            added += self.transaction(async |db| add_missing_changes(db, &page).await)?;
        }
    }

    fn standings(&self) -> Result<usize> {
        let (mut after, mut count) = (String::new(), 0);
        loop {
            let page = self.source.standing_rows(&after)?;
            let Some(last) = page.last() else {
                return Ok(count);
            };
            after.clone_from(&last.host);
            count += self.transaction(async |db| merge_standings(db, &page).await)?;
        }
    }

    fn mine_answers(&self) -> Result<usize> {
        let (mut last, mut count) = (None, 0);
        loop {
            let mut page = self.source.mine_rows(last.as_ref())?;
            if page.is_empty() {
                return Ok(count);
            }
            let witness = &self.witness;
            count += self.transaction(async |db| mine::add_newer(db, witness, &page).await)?;
            last = page.pop();
        }
    }

    fn transaction<T: Send>(
        &self,
        work: impl AsyncFn(&mut PgConnection) -> sqlx::Result<T> + Sync,
    ) -> Result<T> {
        self.store.read_within(LONGEST, async |db| {
            let mut db = db.begin().await?;
            db.execute(PATIENT).await?;
            let done = work(&mut db).await?;
            db.commit().await.map(|()| done)
        })
    }
}

/// What the store already says of a job on a host stands: it may have been collected since.
async fn add_missing_changes(
    db: &mut PgConnection,
    page: &[(String, NewHistory)],
) -> sqlx::Result<usize> {
    let sql = r#"SELECT EXISTS (SELECT FROM changes WHERE job = key AND host = name COLLATE "C")
                 FROM unnest($1::bigint[], $2::text[]) WITH ORDINALITY AS given (key, name, place) ORDER BY place"#;
    let select = query_as(sql).bind(column(page, |it| history::job_key(&it.1.job)));
    let select = select.bind(column(page, |it| &*it.0));
    let known: Vec<(bool,)> = select.fetch_all(&mut *db).await?;
    let missing = page.iter().zip(known).filter(|(_, (is_known,))| !is_known);
    let entries = Vec::from_iter(missing.map(|((host, history), _)| (&**host, history, false)));
    history::add_changes(db, &entries).await?;
    Ok(entries.iter().map(|it| it.1.changes.len()).sum())
}

/// It gives the number of hosts of which the page had news.
async fn merge_standings(db: &mut PgConnection, page: &[StandingRow]) -> sqlx::Result<usize> {
    let names = column(page, |row| text(&row.host));
    let hosts = BTreeMap::from_iter(names.iter().map(|name| (&**name, true)));
    let (mut all, mut count) = (standings::lock(db, hosts).await?, 0);
    for (name, row) in names.iter().zip(page) {
        let known = all.entry(name.to_string()).or_default();
        let checked = known.check.as_ref().map(|(check, _)| check.updated);
        let latest = checked.max(known.outage.as_ref().map(|it| it.seen.time));
        let its_checked = row.check.as_ref().map(|(check, _)| check.updated);
        let its_latest = its_checked.max(row.outage.as_ref().map(|it| it.seen.time));
        if its_checked > checked {
            known.check.clone_from(&row.check);
        }
        if its_latest > latest {
            known.outage.clone_from(&row.outage);
        }
        count += usize::from(its_checked > checked || its_latest > latest);
    }
    standings::write(db, &all).await.map(|()| count)
}
