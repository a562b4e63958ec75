//! The API's logins.

use futures_util::future::BoxFuture;
use sqlx::postgres::PgRow;
use sqlx::{Row, query};

use super::{Patience, Postgres};
use crate::jobs::store::logins::LOGINS_PER_USER;
use crate::jobs::store::{LoginStore, Result, StoredLogin};

const ADD: &str = "
    WITH ended AS (
        DELETE FROM logins WHERE digest IN (SELECT digest FROM logins WHERE expiry < $3 OR digest IN
            (SELECT digest FROM logins WHERE name = $2 ORDER BY start DESC OFFSET $6) FOR UPDATE SKIP LOCKED))
    INSERT INTO logins VALUES ($1, $2, $3, $4, $5) ON CONFLICT DO NOTHING";

impl LoginStore for Postgres {
    fn add_login(&self, login: StoredLogin) -> BoxFuture<'_, Result<()>> {
        self.run(Patience::USUAL, login, |db, login: &StoredLogin| {
            Box::pin(async move {
                let insert = query(ADD).bind(&login.digest).bind(&login.name);
                let insert = insert.bind(login.start).bind(login.expiry);
                let insert = insert.bind(&login.proof).bind(LOGINS_PER_USER - 1);
                insert.execute(db).await.map(drop)
            })
        })
    }

    fn login(&self, digest: &str) -> Result<Option<StoredLogin>> {
        let sql = "SELECT * FROM logins WHERE digest = $1";
        Ok(self.all(sql, |query| query.bind(digest), login)?.pop())
    }

    fn end_login(&self, digest: String) -> BoxFuture<'_, Result<()>> {
        self.run(Patience::USUAL, digest, |db, digest: &String| {
            let delete = query("DELETE FROM logins WHERE digest = $1").bind(digest);
            Box::pin(async move { delete.execute(db).await.map(drop) })
        })
    }
}

fn login(row: &PgRow) -> sqlx::Result<StoredLogin> {
    Ok(StoredLogin {
        digest: row.try_get("digest")?,
        name: row.try_get("name")?,
        start: row.try_get("start")?,
        expiry: row.try_get("expiry")?,
        proof: row.try_get("proof")?,
    })
}
