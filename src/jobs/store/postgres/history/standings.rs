//! How each host stands: locked, worked out here, and written back, a batch at a time.

use std::collections::BTreeMap;

use sqlx::{PgConnection, Result, query, query_as};

use super::json;
use super::write::Entry;
use crate::jobs::history::{Check, Contact, Finding, Outage};

#[derive(Default)]
pub struct Known {
    pub check: Option<(Check, Vec<Finding>)>,
    pub outage: Option<Outage>,
}

pub async fn update(db: &mut PgConnection, entries: &[Entry<'_>]) -> Result<()> {
    let mut hosts = BTreeMap::<&str, bool>::new();
    for &(host, history, _) in entries {
        let has_news =
            history.observation.is_some() || matches!(history.contact, Contact::Failed(_));
        if has_news || matches!(history.contact, Contact::Answered) {
            hosts.insert(host, has_news);
        }
    }
    let mut all = lock(db, hosts).await?;
    for &(host, history, _) in entries {
        let Some(known) = all.get_mut(host) else {
            continue;
        };
        match &history.contact {
            Contact::Answered => known.outage = None,
            Contact::Failed(outage) => known.outage = Some(outage.clone()),
            Contact::Unknown => {}
        }
        if let Some(seen) = history.observation.clone()
            && let Some(next) = seen.over(known.check.clone())
        {
            known.check = Some(next);
        }
    }
    write(db, &all).await
}

/// Each host is given with whether it needs a row. Of the rest, only those with an outage are locked.
pub async fn lock(
    db: &mut PgConnection,
    hosts: BTreeMap<&str, bool>,
) -> Result<BTreeMap<String, Known>> {
    if hosts.is_empty() {
        return Ok(BTreeMap::new());
    }
    let sql = "INSERT INTO standings (host)
               SELECT name FROM unnest($1::text[], $2::boolean[]) AS given (name, needs_row)
               WHERE needs_row OR (SELECT failed FROM standings WHERE host = name) IS NOT NULL
               ON CONFLICT (host) DO UPDATE SET checked = standings.checked
               RETURNING host, summary, findings, outage";
    let (names, needs): (Vec<&str>, Vec<bool>) = hosts.into_iter().unzip();
    type Json = Option<String>;
    let select = query_as::<_, (String, Json, Json, Json)>(sql).persistent(false);
    let rows = select.bind(names).bind(needs).fetch_all(db).await?;
    // The next run mends a damaged row, which must not cost it its result.
    fn if_sound<T: serde::de::DeserializeOwned>(text: Json) -> Option<T> {
        serde_json::from_str(&text?).ok()
    }
    let known = rows.into_iter().map(|(host, summary, findings, outage)| {
        let (check, outage) = (if_sound(summary).zip(if_sound(findings)), if_sound(outage));
        (host, Known { check, outage })
    });
    Ok(known.collect())
}

pub async fn write(db: &mut PgConnection, all: &BTreeMap<String, Known>) -> Result<()> {
    if all.is_empty() {
        return Ok(());
    }
    let (mut checked, mut summaries, mut findings) = (Vec::new(), Vec::new(), Vec::new());
    let (mut failed, mut outages) = (Vec::new(), Vec::new());
    for Known { check, outage } in all.values() {
        checked.push(check.as_ref().map(|(check, _)| check.updated));
        summaries.push(check.as_ref().map(|(check, _)| json(check)).transpose()?);
        findings.push(check.as_ref().map(|(_, found)| json(found)).transpose()?);
        failed.push(outage.as_ref().map(|outage| outage.seen.time));
        outages.push(outage.as_ref().map(json).transpose()?);
    }
    // An upsert goes by the index, where a join might read the whole table for each batch.
    let sql = "INSERT INTO standings
               SELECT * FROM unnest($1::text[], $2::bigint[], $3::text[], $4::text[], $5::bigint[], $6::text[])
               ON CONFLICT (host) DO UPDATE SET (checked, summary, findings, failed, outage) =
                   (excluded.checked, excluded.summary, excluded.findings, excluded.failed, excluded.outage)";
    let update = query(sql).bind(Vec::from_iter(all.keys().map(String::as_str)));
    let update = update.bind(checked).bind(summaries).bind(findings);
    (update.bind(failed).bind(outages).execute(db).await).map(drop)
}

pub async fn prune(db: &mut PgConnection, before: i64) -> Result<()> {
    let sql = "DELETE FROM standings WHERE host IN (SELECT host FROM standings
                   WHERE coalesce(greatest(checked, failed), 0) < $1 FOR UPDATE SKIP LOCKED)";
    query(sql).bind(before).execute(db).await.map(drop)
}
