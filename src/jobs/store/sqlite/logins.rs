//! The API's logins, in SQL.

use futures_util::future::BoxFuture;
use rusqlite::params;

use super::{Care, Sqlite};
use crate::jobs::store::logins::LOGINS_PER_USER;
use crate::jobs::store::{LoginStore, Result, StoredLogin};

impl LoginStore for Sqlite {
    fn add_login(&self, login: StoredLogin) -> BoxFuture<'_, Result<()>> {
        self.write(Care::Usual, move |db| {
            let StoredLogin { name, start, .. } = &login;
            let sql = "DELETE FROM logins WHERE expiry < ? OR digest IN
                       (SELECT digest FROM logins WHERE name = ? ORDER BY start DESC LIMIT -1 OFFSET ?)";
            db.execute(sql, params![start, name, LOGINS_PER_USER - 1])?;
            let row = params![login.digest, name, start, login.expiry, login.proof];
            (db.execute("INSERT INTO logins VALUES (?, ?, ?, ?, ?)", row)).map(drop)
        })
    }

    fn login(&self, digest: &str) -> Result<Option<StoredLogin>> {
        let mut found = self.all("SELECT * FROM logins WHERE digest = ?", [digest], |row| {
            Ok(StoredLogin {
                digest: row.get("digest")?,
                name: row.get("name")?,
                start: row.get("start")?,
                expiry: row.get("expiry")?,
                proof: row.get("proof")?,
            })
        })?;
        Ok(found.pop())
    }

    fn end_login(&self, digest: String) -> BoxFuture<'_, Result<()>> {
        self.write(Care::Durable, move |db| {
            (db.execute("DELETE FROM logins WHERE digest = ?", [digest])).map(drop)
        })
    }
}
