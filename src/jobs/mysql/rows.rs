//! A stored event as rows of Salt's tables, made to fit the server that takes them.

use mysql_async::prelude::Queryable;
use mysql_async::{Error, Result, Transaction, params};
use rsalt_value::{Dict, Value, json};

use crate::jobs::store::StoredEvent;

/// What a `MEDIUMTEXT` holds, halved since a result goes into two of them in one packet.
const MAX_JSON: usize = 7 << 20;
/// For the rest of a packet: the jid, the id and their like.
const PACKET_MARGIN: usize = 4096;
/// In an event that is too large, a field over this length gives way to a pointer.
const LARGE_FIELD: usize = 256;

pub struct Tables<'a> {
    master_id: &'a str,
    max_json: usize,
}

/// What one try to insert an event sends.
struct Form {
    data: Dict,
    text: String,
    /// For a column whose character set lacks a letter of a name.
    escapes_names: bool,
}

impl<'a> Tables<'a> {
    /// A packet over the server's limit would end the connection, so none is sent.
    pub fn new(master_id: &'a str, max_packet: usize) -> Self {
        Self {
            master_id,
            max_json: MAX_JSON.min(max_packet.saturating_sub(PACKET_MARGIN) / 2),
        }
    }

    /// Inserts the rows that are not there yet, as whole as the tables allow.
    pub async fn insert(&self, db: &mut Transaction<'_>, event: &StoredEvent) -> Result<()> {
        let whole = event.json();
        let is_large = whole.len() > self.max_json;
        let mut ended = Ok(());
        for (is_cut, escapes_names) in [(false, false), (false, true), (true, false), (true, true)]
        {
            if is_large && !is_cut {
                continue;
            }
            let data = event.data();
            let text = if is_cut {
                cut(&data, event)
            } else {
                whole.clone()
            };
            let form = Form {
                data,
                text,
                escapes_names,
            };
            ended = self.insert_form(db, event, &form).await;
            if !ended.as_ref().is_err_and(is_fault_of_row) {
                break;
            }
        }
        ended
    }

    async fn insert_form(
        &self,
        db: &mut Transaction<'_>,
        event: &StoredEvent,
        form: &Form,
    ) -> Result<()> {
        if event.owed.to_jobs {
            match form.data.get("return") {
                Some(answer) => insert_return(db, event.job.jid.as_str(), form, &answer).await?,
                None => insert_load(db, event.job.jid.as_str(), form).await?,
            }
        }
        if event.owed.to_events {
            // One tag comes again when a host is collected, and the time tells the two apart.
            let sql = "INSERT INTO salt_events (tag, data, master_id) SELECT :tag, :data, :master FROM DUAL
                       WHERE NOT EXISTS (SELECT 1 FROM salt_events WHERE tag = :tag AND LOCATE(:stamp, data) > 0
                           AND CAST(CONVERT(tag USING utf8mb4) AS BINARY) = CAST(:tag AS BINARY))";
            let values = params! {
                "tag" => form.name(&event.tag(), 255),
                "data" => &form.text,
                "master" => self.master_id,
                "stamp" => form.field("_stamp", 64),
            };
            db.exec_drop(sql, values).await?;
        }
        Ok(())
    }
}

impl Form {
    fn field(&self, name: &str, width: usize) -> String {
        self.name(&self.data.get(name).unwrap_or_default().to_string(), width)
    }

    fn name(&self, text: &str, width: usize) -> String {
        match self.escapes_names {
            true => text.escape_default().take(width).collect(),
            false => text.chars().take(width).collect(),
        }
    }
}

/// Replaces each large field with a pointer to the store, and returns what is left as JSON.
fn cut(data: &Dict, event: &StoredEvent) -> String {
    let pointer = format!(
        "too large for MySQL; see rsalt-run jobs.lookup_jid {}",
        event.job.jid
    );
    for (name, value) in data.iter().filter(|(name, _)| name.as_str() != Some("id")) {
        if !json::dump(&value).is_ok_and(|text| text.len() <= LARGE_FIELD) {
            data.insert(name, pointer.as_str());
        }
    }
    json::dump(&data.clone().into()).unwrap_or_default()
}

async fn insert_load(db: &mut Transaction<'_>, jid: &str, form: &Form) -> Result<()> {
    let sql = "INSERT INTO jids (jid, `load`) SELECT :jid, :load FROM DUAL
               WHERE NOT EXISTS (SELECT 1 FROM jids WHERE jid = :jid)";
    db.exec_drop(sql, params! {"jid" => jid, "load" => &form.text})
        .await
}

async fn insert_return(
    db: &mut Transaction<'_>,
    jid: &str,
    form: &Form,
    answer: &Value,
) -> Result<()> {
    // The plain comparisons use the indexes, and take `WEB1` for `web1`.
    let sql = "INSERT INTO salt_returns (fun, jid, `return`, id, success, full_ret)
               SELECT :fun, :jid, :answer, :id, :success, :full FROM DUAL
               WHERE NOT EXISTS (SELECT 1 FROM salt_returns WHERE jid = :jid AND id = :id
                   AND CAST(CONVERT(jid USING utf8mb4) AS BINARY) = CAST(:jid AS BINARY)
                   AND CAST(CONVERT(id USING utf8mb4) AS BINARY) = CAST(:id AS BINARY))";
    let values = params! {
        "fun" => form.field("fun", 50),
        "jid" => jid,
        "answer" => json::dump(answer).unwrap_or_default(),
        "id" => form.field("id", 255),
        "success" => u8::from(form.data.get("success").is_some_and(|it| it.is_truthy())),
        "full" => &form.text,
    };
    db.exec_drop(sql, values).await
}

/// Whether the server refused what is in one row, and may well take the next.
pub fn is_fault_of_row(error: &Error) -> bool {
    /// Bad data, a broken constraint, and a trigger's own refusal.
    const STATES: [&str; 3] = ["22", "23", "45"];
    /// Those with no state of their own: text outside a character set, and a failed `CHECK`.
    const CODES: [u16; 6] = [1267, 1270, 1271, 1366, 3819, 3988];
    matches!(error, Error::Server(refusal) if CODES.contains(&refusal.code)
        || STATES.iter().any(|class| refusal.state.starts_with(class)))
}
