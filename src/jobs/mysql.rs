//! The MySQL returner, in Salt's schema. It sends what the store marks as owed, and each insert
//! first looks for its own row. So a database that was down, or a controller that died between
//! the two commits, loses nothing and doubles nothing.

use std::path::PathBuf;
use std::time::Duration;

use mysql_async::prelude::Queryable;
use mysql_async::{ClientIdentity, Conn, Opts, OptsBuilder, SslOpts, Transaction, TxOpts, params};
use rsalt_value::{Value, json};
use tokio::time::timeout;

use super::store::{OWED_EVENT, OWED_RETURN};
use super::{Store, StoreError, StoredEvent};
use crate::config::{as_port, as_texts, resolve_secret};
use crate::model::Config;

const NAME: &str = "mysql";
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const PAGE_TIMEOUT: Duration = Duration::from_secs(30);
/// How long results gather before they are sent, while a job runs.
const GATHER: Duration = Duration::from_millis(500);
const AFTER_FAILURE: Duration = Duration::from_secs(15);
/// What a `MEDIUMTEXT` holds, halved since a result goes into two of them in one packet.
const MAX_JSON: usize = 7 << 20;

#[derive(Debug, thiserror::Error)]
pub enum ReturnerError {
    #[error("{0}")]
    Config(String),
    #[error("MySQL: {0}")]
    Database(#[from] mysql_async::Error),
    #[error("MySQL did not answer in time")]
    Timeout(#[from] tokio::time::error::Elapsed),
    #[error(transparent)]
    Store(#[from] StoreError),
}

pub struct Returner {
    options: Opts,
    master_id: String,
}

impl Returner {
    pub(super) fn takes_returns(config: &Config) -> bool {
        ["return", "master_job_cache", "ext_job_cache"]
            .into_iter()
            .any(|setting| names(config, setting).iter().any(|name| name == NAME))
    }

    pub(super) fn takes_events(config: &Config) -> bool {
        names(config, "event_return")
            .iter()
            .any(|name| name == NAME)
    }

    /// The returner, if the settings ask for one.
    pub fn wanted_by(config: &Config) -> Result<Option<Self>, ReturnerError> {
        for setting in [
            "return",
            "master_job_cache",
            "ext_job_cache",
            "event_return",
        ] {
            if let Some(other) = names(config, setting)
                .iter()
                .find(|name| ![NAME, "local_cache"].contains(&name.as_str()))
            {
                return Err(ReturnerError::Config(format!(
                    "{setting} names the returner `{other}`, and only `{NAME}` exists"
                )));
            }
        }
        (Self::takes_returns(config) || Self::takes_events(config))
            .then(|| Self::new(config))
            .transpose()
    }

    pub fn new(config: &Config) -> Result<Self, ReturnerError> {
        let value = |name: &str| {
            config
                .get(&format!("{NAME}.{name}"))
                .or_else(|| config.get(NAME)?.get(name))
        };
        let text = |name: &str| {
            value(name)
                .map(|value| value.to_string())
                .filter(|text| !text.is_empty() && text != "None")
        };
        let or_salt = |name| text(name).unwrap_or_else(|| "salt".to_owned());
        let port = value("port").map_or(Some(3306), |port| as_port(&port));
        let password = or_salt("pass");
        let password = resolve_secret(config, &password)
            .map_err(ReturnerError::Config)?
            .unwrap_or(password);

        let file = |name| text(name).map(|path| PathBuf::from(path).into());
        let identity = file("ssl_cert")
            .zip(file("ssl_key"))
            .map(|(cert, key)| ClientIdentity::new(cert, key));
        if identity.is_none() && (text("ssl_cert").is_some() || text("ssl_key").is_some()) {
            return Err(ReturnerError::Config(
                "mysql.ssl_cert and mysql.ssl_key go together".to_owned(),
            ));
        }
        let authority = file("ssl_ca");
        let tls = (authority.is_some()
            || identity.is_some()
            || value("ssl").is_some_and(|on| on.is_truthy()))
        .then(|| {
            let tls = SslOpts::default()
                .with_client_identity(identity)
                .with_disable_built_in_roots(authority.is_some());
            tls.with_root_certs(authority.into_iter().collect())
        });
        let options = OptsBuilder::default()
            .ip_or_hostname(text("host").unwrap_or_else(|| "localhost".to_owned()))
            .tcp_port(port.ok_or_else(|| {
                ReturnerError::Config("mysql.port must be a port number".to_owned())
            })?)
            .socket(text("unix_socket"))
            .prefer_socket(false)
            .user(Some(or_salt("user")))
            .pass(Some(password))
            .db_name(Some(or_salt("db")))
            .ssl_opts(tls);
        let machine = || {
            format!(
                "{}_master",
                rustix::system::uname().nodename().to_string_lossy()
            )
        };
        Ok(Self {
            options: options.into(),
            master_id: config.text("id").unwrap_or_else(machine),
        })
    }

    /// Sends results as they are stored. It never returns; failures show in the closing [`flush`].
    ///
    /// [`flush`]: Self::flush
    pub async fn follow(&self, store: &Store) -> std::convert::Infallible {
        let mut commits = store.commits();
        loop {
            tokio::time::sleep(GATHER).await;
            match self.flush(store).await {
                Ok(_) if commits.changed().await.is_ok() => {}
                _ => tokio::time::sleep(AFTER_FAILURE).await,
            }
        }
    }

    /// Sends all that is owed, and returns how many events that was.
    pub async fn flush(&self, store: &Store) -> Result<usize, ReturnerError> {
        if store.owed_events()?.is_empty() {
            return Ok(0);
        }
        let mut connection = timeout(CONNECT_TIMEOUT, Conn::new(self.options.clone())).await??;
        let mut sent = 0;
        loop {
            // Two controllers that looked for the same row at once would both insert it.
            let _turn = timeout(PAGE_TIMEOUT, store.wait_for_claim("mysql.sender")).await??;
            let page = store.owed_events()?;
            if page.is_empty() {
                let _ = timeout(CONNECT_TIMEOUT, connection.disconnect()).await;
                return Ok(sent);
            }
            timeout(PAGE_TIMEOUT, self.send(&mut connection, &page)).await??;
            store
                .mark_delivered(page.iter().map(|event| event.number).collect())
                .await?;
            sent += page.len();
        }
    }

    async fn send(&self, connection: &mut Conn, page: &[StoredEvent]) -> mysql_async::Result<()> {
        let mut transaction = connection.start_transaction(TxOpts::default()).await?;
        for event in page {
            let (data, text) = fitted(event);
            if event.owed & OWED_RETURN != 0 {
                send_return(&mut transaction, event.jid.as_str(), &data, &text).await?;
            }
            if event.owed & OWED_EVENT != 0 {
                let sql = "INSERT INTO salt_events (tag, data, master_id) SELECT :tag, :data, :master FROM DUAL
                           WHERE NOT EXISTS (SELECT 1 FROM salt_events WHERE tag = :tag AND MD5(data) = MD5(:data))";
                transaction.exec_drop(sql, params! {"tag" => short(&event.tag, 255), "data" => &text, "master" => &self.master_id}).await?;
            }
        }
        transaction.commit().await
    }
}

async fn send_return(
    transaction: &mut Transaction<'_>,
    jid: &str,
    data: &Value,
    text: &str,
) -> mysql_async::Result<()> {
    let Some(answer) = data.get("return") else {
        let sql = "INSERT INTO jids (jid, `load`) SELECT :jid, :load FROM DUAL WHERE NOT EXISTS (SELECT 1 FROM jids WHERE jid = :jid)";
        return transaction
            .exec_drop(sql, params! {"jid" => jid, "load" => text})
            .await;
    };
    let field = |name, width| short(&data.get(name).unwrap_or_default().to_string(), width);
    let sql = "INSERT INTO salt_returns (fun, jid, `return`, id, success, full_ret)
               SELECT :fun, :jid, :answer, :id, :success, :full FROM DUAL
               WHERE NOT EXISTS (SELECT 1 FROM salt_returns WHERE jid = :jid AND id = :id)";
    let values = params! {
        "fun" => field("fun", 50),
        "jid" => jid,
        "answer" => json::dump(&answer).unwrap_or_default(),
        "id" => field("id", 255),
        "success" => u8::from(data.get("success").is_some_and(|success| success.is_truthy())),
        "full" => text,
    };
    transaction.exec_drop(sql, values).await
}

/// An event that is too large would be refused for ever, and hold up all those behind it.
fn fitted(event: &StoredEvent) -> (Value, String) {
    let data = json::parse(&event.data).unwrap_or_default();
    let Some(fields) = data.as_dict().filter(|_| event.data.len() > MAX_JSON) else {
        return (data, event.data.clone());
    };
    let note = format!(
        "too large for MySQL; see rsalt-run jobs.lookup_jid {}",
        event.jid
    );
    for name in ["return", "data", "arg", "fun_args"]
        .into_iter()
        .filter(|name| fields.contains_key(name))
    {
        fields.insert(name, note.as_str());
    }
    let text = json::dump(&data).unwrap_or_default();
    (data, text)
}

fn short(text: &str, width: usize) -> String {
    text.chars().take(width).collect()
}

fn names(config: &Config, setting: &str) -> Vec<String> {
    let texts = config
        .get(setting)
        .and_then(|value| as_texts(&value))
        .unwrap_or_default();
    let names = texts.iter().flat_map(|text| text.split(',')).map(str::trim);
    names
        .filter(|name| !name.is_empty())
        .map(str::to_owned)
        .collect()
}
