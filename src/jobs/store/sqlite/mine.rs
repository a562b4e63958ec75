//! The mine's last answers, in SQL.

use futures_util::future::BoxFuture;
use futures_util::{FutureExt, TryFutureExt};
use jiff::Timestamp;
use rusqlite::{Connection, Row, params};

use super::columns::damaged;
use super::{Care, Sqlite};
use crate::fleet::{MineAnswer, MineStore};

impl MineStore for Sqlite {
    fn mine_answers(&self, function: &str) -> Result<Vec<MineAnswer>, String> {
        let answers = self.all("SELECT * FROM mine WHERE function = ?", [function], answer);
        answers.map_err(|error| error.to_string())
    }

    fn keep_mine_answer(
        &self,
        answer: MineAnswer,
        oldest: Timestamp,
    ) -> BoxFuture<'_, Result<(), String>> {
        let change = move |db: &Connection| {
            db.prepare_cached("DELETE FROM mine WHERE time < ?")?
                .execute([oldest.as_microsecond()])?;
            let sql = "REPLACE INTO mine (function, host, data, time, whereabouts, definition)
                       VALUES (?, ?, ?, ?, ?, ?)";
            let replaced = db.prepare_cached(sql)?.execute(params![
                answer.function,
                answer.host,
                rsalt_wire::encode(&answer.data).map_err(damaged)?,
                answer.time.as_microsecond(),
                answer.whereabouts,
                answer.definition,
            ]);
            replaced.map(drop)
        };
        let written = self.write(Care::Usual, change);
        written.map_err(|error| error.to_string()).boxed()
    }

    fn forget_mine_answers(
        &self,
        host: String,
        function: Option<String>,
    ) -> BoxFuture<'_, Result<(), String>> {
        let change = move |db: &Connection| {
            let sql = "DELETE FROM mine WHERE host = ? AND function = coalesce(?, function)";
            let deleted = db.prepare_cached(sql)?.execute(params![host, function]);
            deleted.map(drop)
        };
        let written = self.write(Care::Usual, change);
        written.map_err(|error| error.to_string()).boxed()
    }
}

pub(super) fn answer(row: &Row) -> rusqlite::Result<MineAnswer> {
    let mut data = row.get_ref("data")?.as_blob().map_err(damaged)?;
    Ok(MineAnswer {
        host: row.get("host")?,
        function: row.get("function")?,
        data: rsalt_wire::read_frame(&mut data).map_err(damaged)?,
        time: Timestamp::from_microsecond(row.get("time")?).map_err(damaged)?,
        whereabouts: row.get("whereabouts")?,
        definition: row.get("definition")?,
    })
}
