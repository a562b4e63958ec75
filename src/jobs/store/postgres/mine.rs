//! The mine's last answers. Each change is one statement, so it holds no lock between two.

use futures_util::future::BoxFuture;
use futures_util::{FutureExt, TryFutureExt};
use jiff::Timestamp;
use sqlx::postgres::PgRow;
use sqlx::{Executor, PgConnection, Row, query};

use super::Postgres;
use super::columns::{damaged, text, unfit};
use super::progress::column;
use super::witness::{Statement, Witness};
use crate::fleet::{MineAnswer, MineStore};

/// An answer that a power cut loses is asked for again, so none waits for the disk.
const KEEP: &str = "
    WITH outdated AS (
        DELETE FROM mine WHERE (host, function) IN (SELECT host, function FROM mine
            WHERE time < $8 AND (host, function) != ($1, $2) FOR UPDATE SKIP LOCKED))
    INSERT INTO mine SELECT $1, $2, $3, $4, $5, $6, $7 FROM set_config('synchronous_commit', 'off', true)
    ON CONFLICT (host, function) DO UPDATE SET whereabouts = $3, definition = $4, time = $5, data = $6, mac = $7";
const ADD_NEWER: &str = "
    INSERT INTO mine
    SELECT * FROM unnest($1::text[], $2::text[], $3::text[], $4::text[], $5::bigint[], $6::bytea[], $7::bytea[])
    ON CONFLICT (host, function) DO UPDATE SET (whereabouts, definition, time, data, mac) =
        (excluded.whereabouts, excluded.definition, excluded.time, excluded.data, excluded.mac)
    WHERE excluded.time > mine.time";

struct AnswerRow {
    /// The host, the function, the whereabouts and the definition.
    names: [String; 4],
    time: i64,
    data: Vec<u8>,
    mac: Option<Vec<u8>>,
}

impl MineStore for Postgres {
    fn mine_answers(&self, function: &str) -> Result<Vec<MineAnswer>, String> {
        let sql = "SELECT * FROM mine WHERE function = $1";
        let read = |row: &PgRow| answer(&self.witness, row);
        let all = self.all(sql, |query| query.bind(text(function)), read);
        let all = all.map_err(|error| error.to_string())?;
        if let count @ 1.. = all.iter().filter(|it| it.is_none()).count() {
            log::warn!(
                "Of the mine's last answers to {function}, {count} cannot stand in: they were not written with this cluster key, or have been altered"
            );
        }
        Ok(all.into_iter().flatten().collect())
    }

    fn keep_mine_answer(
        &self,
        answer: MineAnswer,
        oldest: Timestamp,
    ) -> BoxFuture<'_, Result<(), String>> {
        let keep = async move {
            let row = AnswerRow::new(&self.witness, &answer).map_err(|error| self.failed(error))?;
            let kept = self.run(self.patience(), (row, oldest), |db, (row, oldest)| {
                let insert = (row.names.iter()).fold(query(KEEP), |it, name| it.bind(name));
                let insert = insert.bind(row.time).bind(&row.data).bind(&row.mac);
                db.execute(insert.bind(oldest.as_microsecond()))
            });
            kept.await.map(drop)
        };
        keep.map_err(|error| error.to_string()).boxed()
    }

    fn forget_mine_answers(
        &self,
        host: String,
        function: Option<String>,
    ) -> BoxFuture<'_, Result<(), String>> {
        let deleted = self.run(self.patience(), (host, function), |db, (host, function)| {
            let sql = "DELETE FROM mine WHERE host = $1 AND function = coalesce($2, function)";
            let delete = query(sql).bind(text(host));
            db.execute(delete.bind(function.as_deref().map(text)))
        });
        (deleted.map_ok(drop).map_err(|error| error.to_string())).boxed()
    }
}

/// It gives how many were newer than what the store had.
pub async fn add_newer(
    db: &mut PgConnection,
    witness: &Witness,
    answers: &[MineAnswer],
) -> sqlx::Result<usize> {
    let rows = answers.iter().map(|answer| AnswerRow::new(witness, answer));
    let rows = rows.collect::<sqlx::Result<Vec<_>>>()?;
    let names = (0..4).map(|place| column(&rows, |row| &*row.names[place]));
    let insert = (names.fold(query(ADD_NEWER), |it, names| it.bind(names)))
        .bind(column(&rows, |row| row.time))
        .bind(column(&rows, |row| &*row.data))
        .bind(column(&rows, |row| row.mac.as_deref()));
    Ok(db.execute(insert).await?.rows_affected() as usize)
}

impl AnswerRow {
    fn new(witness: &Witness, answer: &MineAnswer) -> sqlx::Result<Self> {
        let data = rsalt_wire::encode(&answer.data).map_err(unfit)?;
        let (names, time) = (names_of(answer), answer.time.as_microsecond());
        Ok(Self {
            mac: witness.sign(&Statement::mine_answer(&names, time, &data)),
            names,
            time,
            data,
        })
    }
}

fn names_of(it: &MineAnswer) -> [String; 4] {
    [&it.host, &it.function, &it.whereabouts, &it.definition].map(|name| text(name).into_owned())
}

/// `None` if it fails against the cluster key.
fn answer(witness: &Witness, row: &PgRow) -> sqlx::Result<Option<MineAnswer>> {
    let (data, time): (&[u8], _) = (row.try_get("data")?, row.try_get("time")?);
    let answer = MineAnswer {
        host: row.try_get("host")?,
        function: row.try_get("function")?,
        data: rsalt_wire::read_frame(&mut &*data).map_err(damaged)?,
        time: Timestamp::from_microsecond(time).map_err(damaged)?,
        whereabouts: row.try_get("whereabouts")?,
        definition: row.try_get("definition")?,
    };
    let said = Statement::mine_answer(&names_of(&answer), time, data);
    Ok(witness.believes(&said, row, "mac")?.then_some(answer))
}
