//! Finds the newest changes that fit a filter.
//!
//! Globs become sets of subjects and jobs: `LIKE` narrows them down, and our own matcher has the
//! last word. The server then plans each search for the sets that it is given.

use rsalt_pattern::glob;
use sqlx::postgres::PgRow;
use sqlx::{PgConnection, Result, Row, query, query_as};

use super::{parsed, tree};
use crate::jobs::history::{ChangeFilter, ChangeResult, StoredChange, Subject};
use crate::jobs::store::postgres::columns::text;

const SUBJECTS: &str = "SELECT id, name, function, state, sls FROM change_subjects
    WHERE ($1::text IS NULL OR name LIKE $1 || '%')
      AND ($2::text IS NULL OR state LIKE $2 OR function LIKE $2 OR sls LIKE $2) AND used_until >= $3";
const JOBS: &str = "SELECT id, login, person FROM change_jobs
    WHERE ($1::text IS NULL OR login LIKE $1 OR person LIKE $1)
      AND ($2::text IS NULL OR jid = $2 OR orchestration = $2)
      AND ($3::text IS NULL OR owner = $3) AND used_until >= $4";
const CHANGES: &str = "
    SELECT found.id, host, result, name, function, state, sls, summary, git_commit, dirty,
           octet_length(content) AS bytes
    FROM (SELECT * FROM changes WHERE id BETWEEN $1 AND $2
              AND ($3::text[] IS NULL OR host = ANY($3)) AND ($4::bigint[] IS NULL OR subject = ANY($4))
              AND ($5::bigint[] IS NULL OR job = ANY($5)) ORDER BY id DESC LIMIT $6) AS found
        JOIN change_subjects ON change_subjects.id = subject
        JOIN change_jobs ON change_jobs.id = job
        JOIN change_diffs ON change_diffs.id = diff
    ORDER BY found.id DESC";

pub async fn changes(
    db: &mut PgConnection,
    filter: &ChangeFilter,
    limit: usize,
) -> Result<Vec<StoredChange>> {
    let oldest = filter.oldest.unwrap_or(i64::MIN);
    let subjects = subjects(db, filter, oldest).await?;
    let jobs = jobs(db, filter, oldest).await?;
    let hosts = (filter.hosts.as_ref()).map(|all| Vec::from_iter(all.iter().map(|it| text(it))));
    let select = query(CHANGES).persistent(false).bind(oldest);
    let select = select.bind(filter.newest.unwrap_or(i64::MAX)).bind(hosts);
    let select = select.bind(subjects).bind(jobs);
    let select = select.bind(i64::try_from(limit).unwrap_or(i64::MAX));
    select.fetch_all(db).await?.iter().map(change).collect()
}

/// `None` is all.
async fn subjects(
    db: &mut PgConnection,
    filter: &ChangeFilter,
    oldest: i64,
) -> Result<Option<Vec<i64>>> {
    let path = (filter.path.as_deref()).map(|path| path.trim_end_matches('/'));
    let state = filter.state.as_deref();
    if path.is_none() && state.is_none() {
        return Ok(None);
    }
    type Found = (i64, String, String, Option<String>, Option<String>);
    let select = query_as::<_, Found>(SUBJECTS).persistent(false);
    let select = select.bind(path.map(like)).bind(state.map(like));
    let mut found = select.bind(oldest).fetch_all(db).await?;
    if let Some(path) = path {
        let (inside, folder) = (format!("{path}/*"), format!("{path}/"));
        // A name may have brackets of its own.
        found.retain(|(_, name, ..)| {
            glob(path, name) || glob(&inside, name) || name == path || name.starts_with(&folder)
        });
    }
    if let Some(state) = state {
        found.retain(|(_, _, function, id, sls)| {
            let mut names = id.iter().chain(sls).chain([function]);
            id.as_deref() == Some(state) || names.any(|name| glob(state, name))
        });
    }
    Ok(Some(found.into_iter().map(|(id, ..)| id).collect()))
}

async fn jobs(
    db: &mut PgConnection,
    filter: &ChangeFilter,
    oldest: i64,
) -> Result<Option<Vec<i64>>> {
    let [user, jid, owner] = [&filter.user, &filter.jid, &filter.owner].map(Option::as_deref);
    if user.is_none() && jid.is_none() && owner.is_none() {
        return Ok(None);
    }
    let select = query_as::<_, (i64, String, String)>(JOBS).persistent(false);
    let select = select.bind(user.map(like)).bind(jid.map(text));
    let select = select.bind(owner.map(text)).bind(oldest);
    let mut found = select.fetch_all(db).await?;
    found.retain(|(_, login, person)| user.is_none_or(|it| glob(it, login) || glob(it, person)));
    Ok(Some(found.into_iter().map(|(id, ..)| id).collect()))
}

/// It matches all that the glob does, and the glob's own text.
fn like(pattern: &str) -> String {
    let (plain, rest) = (pattern.split_once('[')).map_or((pattern, ""), |(plain, _)| (plain, "%"));
    plain.replace(['*', '?', '\\', '\0'], "%") + rest
}

fn change(row: &PgRow) -> Result<StoredChange> {
    let result = usize::try_from(row.try_get::<i16, _>("result")?).ok();
    let result = result.and_then(|place| ChangeResult::ALL.get(place));
    Ok(StoredChange {
        id: row.try_get("id")?,
        host: row.try_get("host")?,
        subject: Subject {
            function: row.try_get("function")?,
            id: row.try_get("state")?,
            name: row.try_get("name")?,
            sls: row.try_get("sls")?,
        },
        result: result.copied().unwrap_or(ChangeResult::Unknown),
        diff_bytes: row.try_get::<i32, _>("bytes")?.into(),
        job: parsed(row.try_get("summary")?)?,
        tree: tree(row)?,
    })
}
