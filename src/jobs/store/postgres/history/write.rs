//! Adds to history, and drops its oldest part.
//!
//! Every writer takes its locks table by table in one order, and within a table by rising key, so
//! writers never deadlock. The pruner waits for no row.

use std::collections::BTreeMap;

use sha2::{Digest, Sha256};
use sqlx::{AssertSqlSafe, PgConnection, Result, query, query_as};

use super::{json, standings};
use crate::jobs::history::{JobSummary, NewHistory, Subject};
use crate::jobs::store::postgres::columns::text;

/// How far ahead of its newest change a text is marked as used, in microseconds.
const USE_AHEAD: i64 = 3_600_000_000;

/// A host, what it adds, and whether that stands for what the same job has said of it before.
pub type Entry<'a> = (&'a str, &'a NewHistory, bool);

/// One entry's changes, which get ids in a row from `first`.
struct Stretch<'a> {
    host: &'a str,
    history: &'a NewHistory,
    job: i64,
    first: i64,
    /// The keys of each change's subject and diff.
    keys: Vec<(i64, i64)>,
}

/// Each text by its key, with the time of its newest change.
type Texts<T> = BTreeMap<i64, (i64, T)>;

/// No host may come twice.
pub async fn add(db: &mut PgConnection, entries: &[Entry<'_>]) -> Result<()> {
    standings::update(db, entries).await?;
    let replacing = entries.iter().filter(|(.., replaces)| *replaces);
    let replaced = replacing.map(|(host, history, _)| (job_key(&history.job), *host));
    let (jobs, hosts): (Vec<i64>, Vec<&str>) = replaced.unzip();
    if !jobs.is_empty() {
        let sql = "DELETE FROM changes WHERE (job, host) IN (SELECT * FROM unnest($1::bigint[], $2::text[]))";
        let delete = query(sql).persistent(false).bind(jobs).bind(hosts);
        delete.execute(&mut *db).await?;
    }
    add_changes(db, entries).await
}

pub async fn add_changes(db: &mut PgConnection, entries: &[Entry<'_>]) -> Result<()> {
    let mut stretches = Vec::new();
    for (host, history, _) in entries {
        if !history.changes.is_empty() {
            stretches.push(Stretch::of(host, history));
        }
    }
    if stretches.is_empty() {
        return Ok(());
    }
    add_texts(db, &stretches).await?;
    // To go back gives up the ids that were got, or the next try would take its locks out of order.
    query("SAVEPOINT ids").execute(&mut *db).await?;
    while !insert(db, &mut stretches).await? {
        query("ROLLBACK TO ids").execute(&mut *db).await?;
        step_over_taken(db, &mut stretches).await?;
    }
    Ok(())
}

impl<'a> Stretch<'a> {
    fn of(host: &'a str, history: &'a NewHistory) -> Self {
        let changes = history.changes.iter();
        Self {
            host,
            history,
            job: job_key(&history.job),
            first: history.time.as_microsecond(),
            keys: Vec::from_iter(changes.map(|it| (subject_key(&it.subject), key(&[&it.diff])))),
        }
    }

    fn end(&self) -> i64 {
        self.first + self.keys.len() as i64
    }
}

/// Returns whether all the ids were free.
async fn insert(db: &mut PgConnection, stretches: &mut [Stretch<'_>]) -> Result<bool> {
    stretches.sort_by_key(|stretch| stretch.first);
    let (mut ids, mut subjects, mut jobs) = (Vec::new(), Vec::new(), Vec::new());
    let (mut diffs, mut results, mut hosts) = (Vec::new(), Vec::new(), Vec::new());
    let mut free = i64::MIN;
    for stretch in stretches {
        stretch.first = stretch.first.max(free);
        free = stretch.end();
        ids.extend(stretch.first..free);
        for ((subject, diff), change) in stretch.keys.iter().zip(&stretch.history.changes) {
            subjects.push(*subject);
            jobs.push(stretch.job);
            diffs.push(*diff);
            results.push(change.result as i16);
            hosts.push(stretch.host);
        }
    }
    let sql = "INSERT INTO changes
               SELECT * FROM unnest($1::bigint[], $2::bigint[], $3::bigint[], $4::bigint[], $5::smallint[], $6::text[])
               ON CONFLICT DO NOTHING";
    let insert = query(sql).bind(&ids).bind(subjects).bind(jobs).bind(diffs);
    let done = insert.bind(results).bind(hosts).execute(db).await?;
    Ok(done.rows_affected() == ids.len() as u64)
}

async fn step_over_taken(db: &mut PgConnection, stretches: &mut [Stretch<'_>]) -> Result<()> {
    // Hosts that are collected share one time, and a second's reach steps over them all at once.
    let sql = "SELECT CASE WHEN EXISTS (SELECT FROM changes WHERE id >= first AND id < beyond)
                   THEN (SELECT max(id) + 1 FROM changes WHERE id >= first AND id < beyond + 1000000)
                   ELSE first END
               FROM unnest($1::bigint[], $2::bigint[]) WITH ORDINALITY AS wanted (first, beyond, place)
               ORDER BY place";
    let (firsts, ends): (Vec<_>, Vec<_>) = stretches.iter().map(|it| (it.first, it.end())).unzip();
    let select = query_as::<_, (i64,)>(sql).persistent(false);
    let free = select.bind(firsts).bind(ends).fetch_all(db).await?;
    for (stretch, (first,)) in stretches.iter_mut().zip(free) {
        stretch.first = first;
    }
    Ok(())
}

async fn add_texts(db: &mut PgConnection, stretches: &[Stretch<'_>]) -> Result<()> {
    fn note<T>(texts: &mut Texts<T>, key: i64, time: i64, new: T) {
        let (newest, _) = texts.entry(key).or_insert((time, new));
        *newest = time.max(*newest);
    }
    let (mut jobs, mut subjects, mut diffs) = (Texts::new(), Texts::new(), Texts::new());
    for stretch in stretches {
        let (history, time) = (stretch.history, stretch.end());
        note(&mut jobs, stretch.job, time, history);
        for ((subject, diff), change) in stretch.keys.iter().zip(&history.changes) {
            note(&mut subjects, *subject, time, &change.subject);
            note(&mut diffs, *diff, time, change.diff.as_bytes());
        }
    }
    keep_unknown(db, "change_jobs", &mut jobs).await?;
    for (id, (time, NewHistory { job, tree, .. })) in jobs {
        let sql = "INSERT INTO change_jobs VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10) ON CONFLICT (id)
                   DO UPDATE SET used_until = greatest(change_jobs.used_until, excluded.used_until)";
        (query(sql).bind(id).bind(time + USE_AHEAD).bind(&job.jid))
            .bind(text(&job.user))
            .bind(text(job.person()))
            .bind(job.owner.as_deref().map(text))
            .bind(&job.orchestration)
            .bind(tree.as_ref().map(|tree| &tree.commit))
            .bind(tree.as_ref().map(|tree| tree.is_dirty))
            .bind(json(&**job)?)
            .execute(&mut *db)
            .await?;
    }
    keep_unknown(db, "change_subjects", &mut subjects).await?;
    if !subjects.is_empty() {
        let sql = "INSERT INTO change_subjects
                   SELECT * FROM unnest($1::bigint[], $2::bigint[], $3::text[], $4::text[], $5::text[], $6::text[])
                   ON CONFLICT (id) DO UPDATE SET used_until = greatest(change_subjects.used_until, excluded.used_until)";
        let column = |part: fn(&Subject) -> Option<&str>| {
            Vec::from_iter(subjects.values().map(|(_, it)| part(it).map(text)))
        };
        let (ids, until) = keys_and_times(&subjects, USE_AHEAD);
        (query(sql).bind(ids).bind(until))
            .bind(column(|it| Some(&it.name)))
            .bind(column(|it| Some(&it.function)))
            .bind(column(|it| it.id.as_deref()))
            .bind(column(|it| it.sls.as_deref()))
            .execute(&mut *db)
            .await?;
    }
    keep_unknown(db, "change_diffs", &mut diffs).await?;
    if !diffs.is_empty() {
        let sql = "INSERT INTO change_diffs SELECT * FROM unnest($1::bigint[], $2::bigint[], $3::bytea[])
                   ON CONFLICT (id) DO UPDATE SET used_until = greatest(change_diffs.used_until, excluded.used_until)";
        let (ids, until) = keys_and_times(&diffs, USE_AHEAD);
        let contents = Vec::from_iter(diffs.values().map(|(_, content)| *content));
        (query(sql).bind(ids).bind(until).bind(contents).execute(db)).await?;
    }
    Ok(())
}

/// Leaves out the texts that are stored for long enough, so that they are neither sent nor locked.
async fn keep_unknown<T>(db: &mut PgConnection, table: &str, texts: &mut Texts<T>) -> Result<()> {
    let sql = format!(
        "SELECT key FROM unnest($1::bigint[], $2::bigint[]) AS wanted (key, time)
         WHERE (SELECT used_until FROM {table} WHERE id = key) >= time"
    );
    let (keys, times) = keys_and_times(texts, 0);
    let select = query_as::<_, (i64,)>(AssertSqlSafe(sql)).persistent(false);
    for (known,) in select.bind(keys).bind(times).fetch_all(db).await? {
        texts.remove(&known);
    }
    Ok(())
}

fn keys_and_times<T>(texts: &Texts<T>, ahead: i64) -> (Vec<i64>, Vec<i64>) {
    (texts.iter().map(|(key, (time, _))| (*key, time + ahead))).unzip()
}

/// Drops up to `most` changes from before a time, and as many of each kind of row that only dropped
/// changes used. It returns how many went of the kind that lost most, and needs no transaction.
pub async fn prune(db: &mut PgConnection, before: i64, most: i64) -> Result<u64> {
    let sql = "DELETE FROM changes WHERE id IN
               (SELECT id FROM changes WHERE id < $1 ORDER BY id LIMIT $2 FOR UPDATE SKIP LOCKED)";
    let delete = query(sql).persistent(false).bind(before).bind(most);
    let mut dropped = delete.execute(&mut *db).await?.rows_affected();
    for table in ["change_diffs", "change_subjects", "change_jobs"] {
        let sql = format!(
            "DELETE FROM {table} WHERE id IN (SELECT id FROM {table}
                 WHERE used_until < least($1, (SELECT min(id) FROM changes)) LIMIT $2 FOR UPDATE SKIP LOCKED)"
        );
        let delete = query(AssertSqlSafe(sql)).persistent(false);
        let done = delete.bind(before).bind(most).execute(&mut *db).await?;
        dropped = dropped.max(done.rows_affected());
    }
    standings::prune(db, before).await?;
    Ok(dropped)
}

pub fn job_key(job: &JobSummary) -> i64 {
    key(&[&job.jid, &job.started.to_string()])
}

fn subject_key(subject: &Subject) -> i64 {
    let [state, sls] = [&subject.id, &subject.sls].map(|it| it.as_deref().unwrap_or_default());
    key(&[&subject.name, &subject.function, state, sls])
}

/// It is part of the store's format.
fn key(parts: &[&str]) -> i64 {
    let mut digest = Sha256::new();
    for part in parts {
        digest.update((part.len() as u64).to_be_bytes());
        digest.update(part);
    }
    let digest = digest.finalize();
    i64::from_be_bytes(std::array::from_fn(|place| digest[place]))
}
