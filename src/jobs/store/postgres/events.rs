//! Events: their numbers, pages of them that skip none, and word of others' commits.

use std::collections::HashMap;
use std::sync::{Arc, Once, Weak};
use std::time::Duration;

use rsalt_wire::Jid;
use sqlx::postgres::PgRow;
use sqlx::{Executor, PgConnection, Row};
use tokio::sync::watch;

use super::columns::{self, damaged};
use super::pool::{Patience, Pool};
use super::progress::column;
use super::witness::{Statement, Witness};
use super::{Postgres, Query, runtime};
use crate::jobs::store::packing::{PackedRow, records_of};
use crate::jobs::store::{EventPage, NewEvent, Owed, Result, StoreError, StoredEvent};
use crate::model::Record;

/// A page ends once it holds this many events, or this many bytes.
const PAGE: (i64, i64) = (500, 4 << 20);
/// A NOTIFY would make all the server's commits take turns, so readers look instead.
const LOOK_EVERY: Duration = Duration::from_millis(200);
/// For rows that may be very large.
const DOWNLOAD: Duration = Duration::from_secs(300);

/// `$1` is the last number that was read. The first event of each job brings the job with it.
macro_rules! page_where {
    ($condition:literal) => {
        concat!(
            "SELECT number, page.jid AS job, data, owed, time, bytes, page.mac AS event_mac, jobs.* FROM (
                SELECT *, sum(octet_length(data)) OVER (ORDER BY number) AS bytes,
                    number = min(number) OVER (PARTITION BY jid) AS is_first
                FROM (SELECT * FROM events WHERE number > $1 AND ",
            $condition,
            " ORDER BY number LIMIT $2) AS next
            ) AS page LEFT JOIN jobs ON is_first AND jobs.jid = page.jid
            WHERE bytes - octet_length(data) < $3 ORDER BY number"
        )
    };
}

pub struct EventRow {
    pub jid: Jid,
    pub tag: String,
    data: String,
    owed: i16,
    time: i64,
    mac: Option<Vec<u8>>,
}

impl EventRow {
    pub fn new(event: &NewEvent, witness: &Witness) -> sqlx::Result<Self> {
        let row = PackedRow::of(event).map_err(columns::unfit)?;
        Ok(Self::of_packed(row, witness))
    }

    pub fn of_packed(row: PackedRow, witness: &Witness) -> Self {
        Self {
            mac: witness.sign(&Statement::event(row.jid.as_str(), &row.data)),
            jid: row.jid,
            tag: columns::text(&row.tag).into_owned(),
            data: row.data,
            owed: row.owed.bits().into(),
            time: row.time.as_microsecond(),
        }
    }

    pub fn bytes(&self) -> usize {
        self.data.len()
    }

    pub async fn insert(&self, db: &mut PgConnection) -> sqlx::Result<()> {
        let sql = "INSERT INTO events (number, jid, tag, data, owed, time, mac)
                   VALUES ((draw_event_numbers(ARRAY[$1], 1))[1], $1, $2, $3, $4, $5, $6)";
        let insert = sqlx::query(sql).bind(self.jid.as_str()).bind(&self.tag);
        let insert = insert.bind(&self.data).bind(self.owed).bind(self.time);
        db.execute(insert.bind(&self.mac)).await.map(drop)
    }
}

/// It locks the jobs until the transaction ends.
pub async fn draw_numbers(
    db: &mut PgConnection,
    jids: &[&str],
    count: usize,
) -> sqlx::Result<Vec<i64>> {
    let draw = sqlx::query_scalar("SELECT draw_event_numbers($1, $2)").bind(jids);
    let count = i32::try_from(count).map_err(columns::unfit)?;
    draw.bind(count).fetch_one(db).await
}

pub async fn insert(
    db: &mut PgConnection,
    events: &[(i64, &EventRow)],
    outdated: &[i64],
) -> sqlx::Result<()> {
    if events.is_empty() {
        return Ok(());
    }
    let sql = "WITH dropped AS (DELETE FROM events WHERE number = ANY ($7) AND jid = ANY ($2))
               INSERT INTO events (number, jid, tag, data, owed, time, mac) SELECT * FROM
                   unnest($1::bigint[], $2::text[], $3::text[], $4::text[], $5::smallint[], $6::bigint[], $8::bytea[])";
    let insert = sqlx::query(sql)
        .bind(column(events, |it| it.0))
        .bind(column(events, |it| it.1.jid.as_str()))
        .bind(column(events, |it| &*it.1.tag))
        .bind(column(events, |it| &*it.1.data))
        .bind(column(events, |it| it.1.owed))
        .bind(column(events, |it| it.1.time))
        .bind(outdated)
        .bind(column(events, |it| it.1.mac.as_deref()));
    db.execute(insert).await.map(drop)
}

impl Postgres {
    /// A job's own numbers commit in order, so no other job's writer holds its readers up.
    pub(super) fn page_of_job(&self, after: i64, jid: &Jid) -> Result<EventPage> {
        let after = with_imported(after);
        let page = self.page(page_where!("jid = $4"), after, |it| it.bind(jid.as_str()))?;
        match page.events.iter().any(|event| event.is_unvouched) {
            true => Err(StoreError::Unvouched(jid.clone())),
            false => Ok(page),
        }
    }

    pub(super) fn page_of_all(&self, after: i64) -> Result<EventPage> {
        let ask =
            async |db: &mut PgConnection| db.fetch_one("SELECT event_horizon()").await?.try_get(0);
        let horizon: i64 = self.read(ask)?;
        self.page(page_where!("number <= $4"), after.max(0), |it| {
            it.bind(horizon)
        })
    }

    /// One that commits late stays owed, so the next search finds it.
    pub(super) fn page_of_owed(&self, after: i64) -> Result<EventPage> {
        self.page(page_where!("owed != 0"), with_imported(after), |it| it)
    }

    fn page(
        &self,
        sql: &'static str,
        after: i64,
        bind: impl Fn(Query) -> Query + Sync,
    ) -> Result<EventPage> {
        let rows =
            self.download(|| bind(sqlx::query(sql).bind(after).bind(PAGE.0).bind(PAGE.1)))?;
        page_of(&rows, after, self).map_err(|error| self.failed(error))
    }

    pub(super) fn records(
        &self,
        sql: &'static str,
        bind: impl Fn(Query) -> Query + Sync,
    ) -> Result<Vec<Record>> {
        let rows = self.download(|| bind(sqlx::query(sql)))?;
        let texts: sqlx::Result<Vec<String>> = rows.iter().map(|row| row.try_get("data")).collect();
        let records = texts.and_then(|texts| records_of(&texts).map_err(damaged));
        records.map_err(|error| self.failed(error))
    }

    /// What outlasts the usual limit gets a far longer one, if the server answers a small question.
    pub(super) fn download(&self, query: impl Fn() -> Query + Sync) -> Result<Vec<PgRow>> {
        let began = std::time::Instant::now();
        match self.read(async |db| db.fetch_all(query()).await) {
            Err(_) if began.elapsed() >= Patience::USUAL.answer && self.answers() => {
                self.read_within(DOWNLOAD, async |db| db.fetch_all(query()).await)
            }
            rows => rows,
        }
    }

    fn answers(&self) -> bool {
        runtime::block_on(async || self.pool.connect().await.is_ok())
    }
}

/// A reader that starts at 0 has seen nothing yet, and imported events are numbered below that.
fn with_imported(after: i64) -> i64 {
    if after == 0 { i64::MIN } else { after }
}

fn page_of(rows: &[PgRow], after: i64, store: &Postgres) -> sqlx::Result<EventPage> {
    let (mut events, mut bytes, mut jobs) = (Vec::new(), 0, HashMap::new());
    let mut is_full = false;
    for row in rows {
        let jid: &str = row.try_get("job")?;
        if !jobs.contains_key(jid) {
            jobs.insert(jid, Arc::new(store.witness.job(row)?));
        }
        let owed: i16 = row.try_get("owed")?;
        let is_unvouched = store.is_strict && {
            let said = Statement::event(jid, row.try_get("data")?);
            jobs[jid].is_unvouched || !store.witness.believes(&said, row, "event_mac")?
        };
        let (unpacked, owed) = (columns::unpacked(row)?, owed.try_into().map_err(damaged)?);
        bytes += unpacked.bytes as i64;
        let time = columns::time(row, "time")?.unwrap_or_default();
        let unseen = unpacked.after(after, row.try_get("number")?, time);
        events.extend(unseen.map(|(number, time, record)| StoredEvent {
            number,
            job: Arc::clone(&jobs[jid]),
            time,
            record,
            owed: Owed::of_bits(owed),
            is_unvouched,
        }));
        // The server has counted them as they are packed.
        let sent: i64 = row.try_get("bytes")?;
        is_full = events.len() as i64 >= PAGE.0 || bytes.max(sent) >= PAGE.1;
        if is_full {
            break;
        }
    }
    Ok(EventPage { events, is_full })
}

/// Changes after each commit of this process, and soon after another's that added an event.
pub struct Commits {
    sender: watch::Sender<()>,
    looking: Once,
}

impl Default for Commits {
    fn default() -> Self {
        Self {
            sender: watch::Sender::new(()),
            looking: Once::new(),
        }
    }
}

impl Commits {
    pub fn announce(&self) {
        self.sender.send_replace(());
    }

    pub fn subscribe(self: &Arc<Self>, pool: &Arc<Pool>) -> watch::Receiver<()> {
        let receiver = self.sender.subscribe();
        self.looking.call_once(|| {
            runtime::spawn(look_for_others(Arc::downgrade(self), Arc::clone(pool)));
        });
        receiver
    }
}

async fn look_for_others(commits: Weak<Commits>, pool: Arc<Pool>) {
    let mut known = None;
    while let Some(commits) = commits.upgrade() {
        if !commits.sender.is_closed() {
            let found = pool.run(Patience::ONCE, (), |db, ()| {
                let sql = "SELECT last_event_number(), max(number) FROM events";
                Box::pin(sqlx::query_as::<_, (i64, Option<i64>)>(sql).fetch_one(db))
            });
            if let Ok(found) = found.await
                && known.replace(found) != Some(found)
            {
                commits.announce();
            }
        }
        tokio::time::sleep(LOOK_EVERY).await;
    }
}
