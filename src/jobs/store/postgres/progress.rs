//! What hosts do while a job runs, written with a few statements however many hosts there are.

use std::collections::{BTreeSet, HashMap, HashSet};

use rsalt_result::RunResult;
use rsalt_value::{Value, from_value};
use rsalt_wire::Jid;
use sqlx::{Executor, PgConnection, Result};

use super::columns::{self, damaged, to_json};
use super::events::{self, EventRow};
use super::history;
use super::witness::{Statement, Witness};
use crate::jobs::history::NewHistory;
use crate::jobs::store::{NewEvent, StoredHost};
use crate::model::{Cause, HostReturn, HostStatus, Outcome, Record};

/// Each host is named as [`columns::text`] gives it.
pub enum Step {
    Running { jid: Jid, host: String, time: i64 },
    Begun { jid: Jid, host: String },
    Event { event: EventRow, outdated: Vec<i64> },
    Ended(Box<Ended>),
}

/// A host's result, as columns.
pub struct Ended {
    event: EventRow,
    host: String,
    /// With no value, details or plan: only the event holds those.
    done: HostReturn,
    history: Option<NewHistory>,
    states: String,
    status: HostStatus,
    headline: Option<String>,
    is_open: bool,
    keeps_journal: bool,
    mac: Option<Vec<u8>>,
}

type HostKey<'a> = (&'a str, &'a str);

#[derive(Default)]
struct Mark {
    /// When the host's turn came, and the number drawn then.
    running: Option<(i64, i64)>,
    has_begun: bool,
}

/// A result that replaces what was known.
struct Accepted<'a> {
    ended: &'a Ended,
    number: i64,
    attempts: i32,
    fetched: String,
    had_outcome: bool,
}

const MARK_AND_READ: &str = "
    WITH marked AS (
        UPDATE hosts SET begun = hosts.begun OR mark.begun,
            status = CASE WHEN open AND mark.time IS NOT NULL THEN 'running' ELSE status END,
            started = coalesce(started, CASE WHEN open THEN mark.time END),
            events_after = coalesce(events_after, CASE WHEN open THEN mark.number END)
        FROM unnest($1::text[], $2::text[], $3::bigint[], $4::bigint[], $5::boolean[])
            AS mark (jid, id, time, number, begun)
        WHERE (hosts.jid, hosts.id) = (mark.jid, mark.id))
    SELECT hosts.* FROM unnest($6::text[], $7::text[]) WITH ORDINALITY AS wanted (jid, id, at)
        JOIN hosts USING (jid, id) ORDER BY wanted.at";

const SET_RESULTS: &str = "
    WITH updated AS (UPDATE hosts SET outcome = new.outcome, cause = new.cause, attempts = hosts.attempts + new.attempts,
        started = least(hosts.started, new.started),
        duration = new.started + new.duration - least(hosts.started, new.started),
        result = new.result, open = new.open, states = new.states, fetched = new.fetched,
        journal_at = CASE WHEN new.keeps_journal THEN journal_at END, status = new.status, headline = new.headline,
        mac = new.mac
    FROM unnest($1::text[], $2::text[], $3::text[], $4::text[], $5::int[], $6::bigint[], $7::bigint[], $8::bigint[],
                $9::boolean[], $10::text[], $11::text[], $12::boolean[], $13::text[], $14::bytea[], $15::bytea[])
        AS new (jid, id, outcome, cause, attempts, started, duration, result,
                open, states, fetched, keeps_journal, status, headline, mac)
    WHERE (hosts.jid, hosts.id) = (new.jid, new.id) RETURNING new.result, presumed)
    SELECT result FROM updated WHERE presumed";

impl Step {
    pub fn ended(
        event: NewEvent<HostReturn>,
        history: Option<NewHistory>,
        witness: &Witness,
    ) -> Result<Self> {
        let done = event.record;
        let counts = RunResult::counts_in(&done.value);
        let event = NewEvent {
            jid: event.jid,
            time: event.time,
            record: Record::HostDone(done.clone()),
            owed: event.owed,
        };
        let host = columns::text(&done.host).into_owned();
        let said = Statement::ending(
            &event.jid,
            &host,
            Some(done.outcome),
            done.cause,
            done.is_open(),
        );
        Ok(Self::Ended(Box::new(Ended {
            event: EventRow::new(&event, witness)?,
            mac: witness.sign(&said),
            host,
            history,
            states: to_json(&Value::from(counts))?,
            status: HostStatus::of(&done, counts),
            headline: (done.outcome != Outcome::Ok).then(|| done.headline()),
            is_open: done.is_open(),
            keeps_journal: done.may_have_changed(counts),
            done: HostReturn {
                value: Value::None,
                details: Vec::new(),
                plan: None,
                ..done
            },
        })))
    }

    pub fn bytes(&self) -> usize {
        match self {
            Self::Running { .. } | Self::Begun { .. } => 0,
            Self::Event { event, .. } => event.bytes(),
            Self::Ended(ended) => ended.event.bytes(),
        }
    }

    fn jid(&self) -> &str {
        match self {
            Self::Running { jid, .. } | Self::Begun { jid, .. } => jid.as_str(),
            Self::Event { event, .. } => event.jid.as_str(),
            Self::Ended(ended) => ended.event.jid.as_str(),
        }
    }

    fn host(&self) -> Option<HostKey<'_>> {
        match self {
            Self::Running { host, .. } | Self::Begun { host, .. } => Some((self.jid(), host)),
            Self::Event { .. } => None,
            Self::Ended(ended) => Some((self.jid(), &ended.host)),
        }
    }
}

impl Accepted<'_> {
    /// With its host, and whether it replaces what the job has said of that host before.
    fn history(&self, presumed: &HashSet<i64>) -> Option<(&str, &NewHistory, bool)> {
        let new = self.ended.history.as_ref()?;
        let replaces = self.had_outcome || new.is_late || presumed.contains(&self.number);
        Some((&self.ended.host, new, replaces))
    }
}

/// It gives the number that was drawn for each step.
pub async fn record(db: &mut PgConnection, mut steps: &[&Step]) -> Result<Vec<i64>> {
    let mut numbers = Vec::new();
    while !steps.is_empty() {
        let (group, rest) = steps.split_at(independent(steps));
        numbers.extend(record_group(db, group).await?);
        steps = rest;
    }
    Ok(numbers)
}

/// How many come before a step of a host that already has a result among them.
fn independent<'a>(steps: &[&'a Step]) -> usize {
    let mut ended = HashSet::new();
    let follows_its_result = |step: &&'a Step| match (step, step.host()) {
        (Step::Ended(_), Some(host)) => !ended.insert(host),
        (_, host) => host.is_some_and(|host| ended.contains(&host)),
    };
    (steps.iter().position(follows_its_result)).unwrap_or(steps.len())
}

async fn record_group(db: &mut PgConnection, steps: &[&Step]) -> Result<Vec<i64>> {
    let jids = Vec::from_iter(BTreeSet::from_iter(steps.iter().map(|step| step.jid())));
    let numbers = events::draw_numbers(db, &jids, steps.len()).await?;
    let mut marks = HashMap::<HostKey, Mark>::new();
    let (mut results, mut added, mut dropped) = (Vec::new(), Vec::new(), Vec::<i64>::new());
    for (step, &number) in steps.iter().zip(&numbers) {
        match step {
            Step::Running { jid, host, time } => {
                let mark = marks.entry((jid.as_str(), host)).or_default();
                mark.running.get_or_insert((*time, number));
            }
            Step::Begun { jid, host } => {
                marks.entry((jid.as_str(), host)).or_default().has_begun = true;
            }
            Step::Event { event, outdated } => {
                added.push((number, event));
                dropped.extend(outdated);
            }
            Step::Ended(ended) => results.push((number, &**ended)),
        }
    }
    let accepted = mark_and_judge(db, &marks, &results).await?;
    added.extend(accepted.iter().map(|it| (it.number, &it.ended.event)));
    events::insert(db, &added, &dropped).await?;
    if !accepted.is_empty() {
        let presumed = set_results(db, &accepted).await?;
        let entries = Vec::from_iter(accepted.iter().filter_map(|it| it.history(&presumed)));
        history::add(db, &entries).await?;
    }
    Ok(numbers)
}

/// One round trip writes the marks, and reads what is known of the hosts that have ended.
async fn mark_and_judge<'a>(
    db: &mut PgConnection,
    marks: &HashMap<HostKey<'_>, Mark>,
    results: &[(i64, &'a Ended)],
) -> Result<Vec<Accepted<'a>>> {
    if marks.is_empty() && results.is_empty() {
        return Ok(Vec::new());
    }
    let query = sqlx::query(MARK_AND_READ)
        .bind(Vec::from_iter(marks.keys().map(|it| it.0)))
        .bind(Vec::from_iter(marks.keys().map(|it| it.1)))
        .bind(Vec::from_iter(
            marks.values().map(|it| it.running.unzip().0),
        ))
        .bind(Vec::from_iter(
            marks.values().map(|it| it.running.unzip().1),
        ))
        .bind(Vec::from_iter(marks.values().map(|it| it.has_begun)))
        .bind(column(results, |it| it.1.event.jid.as_str()))
        .bind(column(results, |it| &*it.1.host));
    let rows = db.fetch_all(query).await?;
    // With no row for a host this fails, and so the host keeps its result.
    if rows.len() != results.len() {
        return Err(sqlx::Error::RowNotFound);
    }
    let mut accepted = Vec::new();
    for (row, &(number, ended)) in rows.iter().zip(results) {
        accepted.extend(judge(&columns::host(row)?, number, ended)?);
    }
    Ok(accepted)
}

fn judge<'a>(known: &StoredHost, number: i64, ended: &'a Ended) -> Result<Option<Accepted<'a>>> {
    let done = &ended.done;
    if !known.gives_way_to(done) {
        return Ok(None);
    }
    let earlier: Vec<String> = from_value(known.fetched.clone()).map_err(damaged)?;
    let fetched = if earlier.is_empty() {
        to_json(&done.fetched)?
    } else {
        to_json(&BTreeSet::from_iter(earlier.iter().chain(&done.fetched)))?
    };
    let attempts = if known.is_overturned_by(done) {
        0
    } else {
        i32::try_from(done.attempts).map_err(columns::unfit)?
    };
    Ok(Some(Accepted {
        ended,
        number,
        attempts,
        fetched,
        had_outcome: known.outcome.is_some(),
    }))
}

/// It gives the numbers of those whose hosts history had given up on.
async fn set_results(db: &mut PgConnection, all: &[Accepted<'_>]) -> Result<HashSet<i64>> {
    let update = sqlx::query_scalar(SET_RESULTS)
        .bind(column(all, |it| it.ended.event.jid.as_str()))
        .bind(column(all, |it| &*it.ended.host))
        .bind(column(all, |it| it.ended.done.outcome.as_str()))
        .bind(column(all, |it| it.ended.done.cause.map(Cause::as_str)))
        .bind(column(all, |it| it.attempts))
        .bind(column(all, |it| it.ended.done.started.as_microsecond()))
        .bind(column(all, |it| (it.ended.done.seconds * 1e6) as i64))
        .bind(column(all, |it| it.number))
        .bind(column(all, |it| it.ended.is_open))
        .bind(column(all, |it| &*it.ended.states))
        .bind(column(all, |it| &*it.fetched))
        .bind(column(all, |it| it.ended.keeps_journal))
        .bind(column(all, |it| it.ended.status.as_str()))
        .bind(column(all, |it| {
            it.ended.headline.as_deref().map(str::as_bytes)
        }))
        .bind(column(all, |it| it.ended.mac.as_deref()));
    update.fetch_all(db).await.map(HashSet::from_iter)
}

/// One field of each row, for `unnest`.
pub fn column<'a, R, T>(rows: &'a [R], field: impl Fn(&'a R) -> T) -> Vec<T> {
    rows.iter().map(field).collect()
}
