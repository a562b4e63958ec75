//! The mine's last answers. Each change is one statement, so it holds no lock between two.

use futures_util::future::BoxFuture;
use futures_util::{FutureExt, TryFutureExt};
use jiff::Timestamp;
use sqlx::postgres::PgRow;
use sqlx::{Row, query};

use super::columns::{damaged, text};
use super::{Patience, Postgres};
use crate::fleet::{MineAnswer, MineStore};

/// An answer that a power cut loses is asked for again, so none waits for the disk.
const KEEP: &str = "
    WITH outdated AS (
        DELETE FROM mine WHERE (host, function) IN (SELECT host, function FROM mine
            WHERE time < $7 AND (host, function) != ($1, $2) FOR UPDATE SKIP LOCKED))
    INSERT INTO mine SELECT $1, $2, $3, $4, $5, $6 FROM set_config('synchronous_commit', 'off', true)
    ON CONFLICT (host, function) DO UPDATE SET time = $3, whereabouts = $4, definition = $5, data = $6";

impl MineStore for Postgres {
    fn mine_answers(&self, function: &str) -> Result<Vec<MineAnswer>, String> {
        let sql = "SELECT * FROM mine WHERE function = $1";
        let answers = self.all(sql, |query| query.bind(text(function)), answer);
        answers.map_err(|error| error.to_string())
    }

    fn keep_mine_answer(
        &self,
        answer: MineAnswer,
        oldest: Timestamp,
    ) -> BoxFuture<'_, Result<(), String>> {
        let given = (answer, oldest);
        let written = self.run(
            Patience::USUAL,
            given,
            |db, given: &(MineAnswer, Timestamp)| {
                Box::pin(async move {
                    let (answer, oldest) = given;
                    (query(KEEP).bind(text(&answer.host)))
                        .bind(text(&answer.function))
                        .bind(answer.time.as_microsecond())
                        .bind(text(&answer.whereabouts))
                        .bind(text(&answer.definition))
                        .bind(rsalt_wire::encode(&answer.data).map_err(damaged)?)
                        .bind(oldest.as_microsecond())
                        .execute(db)
                        .await
                        .map(drop)
                })
            },
        );
        written.map_err(|error| error.to_string()).boxed()
    }

    fn forget_mine_answers(
        &self,
        host: String,
        function: Option<String>,
    ) -> BoxFuture<'_, Result<(), String>> {
        let given = (host, function);
        let written = self.run(
            Patience::USUAL,
            given,
            |db, given: &(String, Option<String>)| {
                Box::pin(async move {
                    let sql =
                        "DELETE FROM mine WHERE host = $1 AND function = coalesce($2, function)";
                    let delete = query(sql).bind(text(&given.0));
                    let delete = delete.bind(given.1.as_deref().map(text));
                    delete.execute(db).await.map(drop)
                })
            },
        );
        written.map_err(|error| error.to_string()).boxed()
    }
}

fn answer(row: &PgRow) -> sqlx::Result<MineAnswer> {
    let mut data: &[u8] = row.try_get("data")?;
    Ok(MineAnswer {
        host: row.try_get("host")?,
        function: row.try_get("function")?,
        data: rsalt_wire::read_frame(&mut data).map_err(damaged)?,
        time: Timestamp::from_microsecond(row.try_get("time")?).map_err(damaged)?,
        whereabouts: row.try_get("whereabouts")?,
        definition: row.try_get("definition")?,
    })
}
