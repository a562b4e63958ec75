//! Sees that a database can be the store, and makes the store's schema on first use.

use sqlx::{Executor, PgConnection, Row};

use super::fault::{self, Trouble};
use super::pool::{Patience, Pool};
use crate::jobs::store::{Result, StoreError};

const FORMAT_VERSION: i64 = 1;
const SCHEMA: &[&str] = &[
    include_str!("schema.sql"),
    super::cluster::SCHEMA,
    include_str!("functions.sql"),
    include_str!("history/schema.sql"),
    include_str!("mine.sql"),
    include_str!("logins.sql"),
    include_str!("shared.sql"),
];
/// The first with `idle_session_timeout`.
const OLDEST_SERVER: i32 = 14;
/// The SQLSTATE for a table that is not there.
const NO_TABLE: &str = "42P01";

const SERVER: &str = "current_setting('transaction_read_only')::boolean AS is_read_only,
    current_setting('server_version_num')::int / 10000 AS release,
    current_setting('server_encoding') AS encoding";

pub async fn check(pool: &Pool) -> Result<()> {
    let attempt = |mut db| async move { look(pool, &mut db).await.map(|found| (db, found)) };
    let found = pool.persist(Patience::ONCE, attempt).await;
    match found.map_err(|error| pool.failed(error))?? {
        FORMAT_VERSION => Ok(()),
        found => {
            let place = pool.place().to_owned();
            Err(StoreError::Newer { place, found })
        }
    }
}

/// The store's format, in one round trip if it is there.
async fn look(pool: &Pool, db: &mut PgConnection) -> sqlx::Result<Result<i64>> {
    let ask = |rest| sqlx::raw_sql(sqlx::AssertSqlSafe(format!("SELECT {SERVER}, {rest}")));
    let row = match db.fetch_one(ask("version FROM rsalt.format")).await {
        Err(error) if fault::code(&error).as_deref() == Some(NO_TABLE) => {
            db.fetch_one(ask("NULL::bigint AS version")).await?
        }
        row => row?,
    };
    let unfit = |cause, advice| StoreError::Failed {
        place: pool.place().to_owned(),
        cause,
        advice,
        may_lack_room: false,
        is_away: false,
    };
    let (release, encoding): (i32, &str) = (row.try_get("release")?, row.try_get("encoding")?);
    Ok(if row.try_get("is_read_only")? {
        Err(Trouble::ReadOnly.error(pool.place(), "it is read-only, as a standby is".to_owned()))
    } else if release < OLDEST_SERVER {
        let cause = format!("its server is PostgreSQL {release}");
        Err(unfit(cause, "Use PostgreSQL 14 or newer"))
    } else if !["UTF8", "SQL_ASCII"].contains(&encoding) {
        let advice = "Make the database with `createdb --encoding UTF8 --template template0`";
        Err(unfit(format!("its encoding is {encoding}"), advice))
    } else {
        match row.try_get("version")? {
            Some(version) => Ok(version),
            None => Ok(create(db).await?),
        }
    })
}

/// It gives the format, since another process may have been quicker.
async fn create(db: &mut PgConnection) -> sqlx::Result<i64> {
    let begin = "BEGIN; SELECT pg_advisory_xact_lock(x'7273000000000000'::bigint)";
    db.execute(begin).await?;
    let sql = "SELECT EXISTS (SELECT FROM pg_namespace WHERE nspname = 'rsalt'),
                   EXISTS (SELECT FROM pg_tables WHERE schemaname = 'rsalt' AND tablename = 'format')";
    let (has_schema, has_tables): (bool, bool) = sqlx::query_as(sql).fetch_one(&mut *db).await?;
    if !has_schema {
        db.execute("CREATE SCHEMA rsalt").await?;
    }
    if !has_tables {
        db.execute("CREATE TABLE rsalt.format (version BIGINT NOT NULL)")
            .await?;
        for part in SCHEMA {
            db.execute(*part).await?;
        }
        let insert = sqlx::query("INSERT INTO format VALUES ($1)");
        db.execute(insert.bind(FORMAT_VERSION)).await?;
    }
    db.execute("COMMIT").await?;
    let found = db.fetch_one("SELECT version FROM rsalt.format").await?;
    found.try_get(0)
}
