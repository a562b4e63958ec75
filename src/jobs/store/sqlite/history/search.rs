//! Finds the newest changes that fit a filter.
//!
//! Each part of the filter becomes a set of hosts, subjects or jobs. The set with the fewest changes
//! is walked, newest member first, until no member is left that could beat what has been found.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashSet};

use rusqlite::{Connection, Params, Result, Row, named_params};

use super::id_set::IdSet;
use super::{parsed, tree};
use crate::jobs::history::{ChangeFilter, ChangeResult, StoredChange, Subject};
use crate::jobs::store::sqlite::columns::damaged;

/// In the order of the columns that follow `id` in a walk.
const WALKS: [&str; 3] = [
    "INDEXED BY changes_by_host WHERE host = ?1",
    "INDEXED BY changes_by_subject WHERE subject = ?1",
    "WHERE job = ?1",
];

const HOSTS: &str = "SELECT id, uses, 0, last FROM change_hosts
    WHERE name IN (SELECT value FROM json_each(:names)) AND last >= :oldest";
const SUBJECTS: &str = "SELECT id, uses, 0, last FROM change_subjects
    WHERE (:path IS NULL OR name GLOB :path OR name GLOB :path || '/*'
           OR name = :literal OR substr(name, 1, length(:literal) + 1) = :literal || '/')
      AND (:state IS NULL OR state = :id OR state GLOB :state OR function GLOB :state OR sls GLOB :state)
      AND last >= :oldest";
const JOBS: &str = "SELECT id, uses, first, last FROM change_jobs
    WHERE (:user IS NULL OR user GLOB :user OR person GLOB :user)
      AND (:jid IS NULL OR jid = :jid OR orchestration = :jid)
      AND (:owner IS NULL OR owner = :owner) AND last >= :oldest";
const REACH: &str = "SELECT hosts, subjects FROM user_reach
    WHERE (:user IS NULL OR user GLOB :user OR person GLOB :user)
      AND (:owner IS NULL OR owner = :owner)";
const WHOLE: &str = "
    SELECT summary, changes.id, result, hosts.name AS host, subjects.name, function, state, sls,
           git_commit, dirty, octet_length(text) AS bytes
    FROM changes JOIN change_hosts AS hosts ON hosts.id = host
        JOIN change_subjects AS subjects ON subjects.id = subject
        JOIN change_jobs AS jobs ON jobs.id = job
        JOIN change_diffs AS diffs ON diffs.id = diff
    WHERE changes.id = ?";

/// A host, a subject or a job.
struct Member {
    id: i64,
    uses: i64,
    first: i64,
    last: i64,
}

pub fn changes(db: &Connection, filter: &ChangeFilter, limit: usize) -> Result<Vec<StoredChange>> {
    let mut whole = db.prepare_cached(WHOLE)?;
    let ids = find(db, filter, limit)?.into_iter().rev();
    ids.map(|id| whole.query_row([id], change)).collect()
}

fn find(db: &Connection, filter: &ChangeFilter, limit: usize) -> Result<BTreeSet<i64>> {
    let mut oldest = filter.oldest.unwrap_or(i64::MIN);
    let newest = filter.newest.unwrap_or(i64::MAX);
    let mut sets = sets(db, filter, oldest)?;
    if filter.user.is_some() || filter.owner.is_some() {
        for (set, reach) in sets.iter_mut().zip(reach_of_users(db, filter)?) {
            (set.iter_mut()).for_each(|set| set.retain(|member| reach.contains(member.id)));
        }
    }
    if let [Some(hosts), Some(subjects), _] = &mut sets {
        keep_those_that_meet(db, hosts, subjects)?;
    }
    let size = |set: &[Member]| set.iter().map(|member| member.uses).sum::<i64>();
    let sizes = (sets.iter().enumerate()).filter_map(|(at, set)| Some((size(set.as_ref()?), at)));
    let Some((_, walked)) = sizes.min() else {
        let sql = "SELECT id FROM changes WHERE id BETWEEN ? AND ? ORDER BY id DESC";
        let mut all = db.prepare_cached(sql)?;
        let ids = all.query_map([oldest, newest], |row| row.get(0))?;
        return ids.take(limit).collect();
    };
    let mut members = sets[walked].take().unwrap_or_default();
    members.sort_by_key(|member| Reverse(member.last));
    let others = (1..).zip(sets).filter_map(|(column, set)| {
        Some((column, HashSet::from_iter(set?.iter().map(|it| it.id))))
    });
    let others: Vec<(usize, HashSet<i64>)> = others.collect();
    let mut walk = db.prepare_cached(&format!(
        "SELECT id, host, subject, job FROM changes {} AND id BETWEEN ?2 AND ?3 ORDER BY id DESC",
        WALKS[walked]
    ))?;
    let mut found = BTreeSet::new();
    for member in members {
        if member.last < oldest {
            break;
        }
        let mut rows =
            walk.query([member.id, oldest.max(member.first), newest.min(member.last)])?;
        'rows: while let Some(row) = rows.next()? {
            let id: i64 = row.get(0)?;
            if id < oldest {
                break;
            }
            for (column, set) in &others {
                if !set.contains(&row.get(*column)?) {
                    continue 'rows;
                }
            }
            found.insert(id);
            if found.len() > limit {
                found.pop_first();
            }
            if found.len() == limit {
                oldest = found.first().copied().unwrap_or(i64::MAX);
            }
        }
    }
    Ok(found)
}

/// The hosts and the subjects that the filter's users ever changed.
fn reach_of_users(db: &Connection, filter: &ChangeFilter) -> Result<[IdSet; 2]> {
    let (mut select, mut reach) = (db.prepare_cached(REACH)?, <[IdSet; 2]>::default());
    let user = filter.user.as_deref().map(glob);
    let mut rows = select.query(named_params! {":user": user, ":owner": filter.owner})?;
    while let Some(row) = rows.next()? {
        for (column, set) in reach.iter_mut().enumerate() {
            set.add_all(&IdSet(row.get(column)?));
        }
    }
    Ok(reach)
}

/// As SQLite spells it.
fn glob(pattern: &str) -> String {
    pattern.replace("[!", "[^")
}

fn keep_those_that_meet(
    db: &Connection,
    hosts: &mut Vec<Member>,
    subjects: &mut Vec<Member>,
) -> Result<()> {
    let (mut wanted, mut met) = (IdSet::default(), IdSet::default());
    for host in &*hosts {
        wanted.insert(host.id);
    }
    for subject in std::mem::take(subjects) {
        if met.add_common(&wanted, &IdSet::hosts_of(db, subject.id)?) {
            subjects.push(subject);
        }
    }
    hosts.retain(|host| met.contains(host.id));
    Ok(())
}

/// In the order of [`WALKS`]. `None` is all.
fn sets(db: &Connection, filter: &ChangeFilter, oldest: i64) -> Result<[Option<Vec<Member>>; 3]> {
    let path = (filter.path.as_deref()).map(|path| path.trim_end_matches('/'));
    // A name may have brackets of its own.
    let (literal, path) = (path.filter(|it| it.contains('[')), path.map(glob));
    let [state, user] = [&filter.state, &filter.user].map(|it| it.as_deref().map(glob));
    let hosts = filter.hosts.as_ref().map(|names| {
        let names = serde_json::to_string(names).map_err(damaged)?;
        members(
            db,
            HOSTS,
            named_params! {":names": names, ":oldest": oldest},
        )
    });
    let subjects = (path.is_some() || state.is_some()).then(|| {
        let given = named_params! {":path": path, ":literal": literal, ":state": state, ":id": filter.state, ":oldest": oldest};
        members(db, SUBJECTS, given)
    });
    let (jid, owner) = (&filter.jid, &filter.owner);
    let jobs = (user.is_some() || jid.is_some() || owner.is_some()).then(|| {
        let given = named_params! {":user": user, ":jid": jid, ":owner": owner, ":oldest": oldest};
        members(db, JOBS, given)
    });
    Ok([hosts.transpose()?, subjects.transpose()?, jobs.transpose()?])
}

fn members(db: &Connection, sql: &str, given: impl Params) -> Result<Vec<Member>> {
    let member = |row: &Row| {
        Ok(Member {
            id: row.get(0)?,
            uses: row.get(1)?,
            first: row.get(2)?,
            last: row.get(3)?,
        })
    };
    db.prepare_cached(sql)?.query_map(given, member)?.collect()
}

fn change(row: &Row) -> Result<StoredChange> {
    let filled = |column| (row.get::<_, String>(column)).map(|it| (!it.is_empty()).then_some(it));
    let result = ChangeResult::ALL.get(usize::from(row.get::<_, u8>("result")?));
    Ok(StoredChange {
        id: row.get("id")?,
        host: row.get("host")?,
        subject: Subject {
            function: row.get("function")?,
            id: filled("state")?,
            name: row.get("name")?,
            sls: filled("sls")?,
        },
        result: result.copied().unwrap_or(ChangeResult::Unknown),
        diff_bytes: row.get("bytes")?,
        job: parsed(row, 0)?,
        tree: tree(row)?,
    })
}
