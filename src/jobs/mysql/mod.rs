//! The MySQL returner, in Salt's schema. It sends what the store marks as owed, and each insert
//! first looks for its own row. So a database that was down, or a controller that died between
//! the two commits, loses nothing and doubles nothing.

mod rows;

use std::path::PathBuf;
use std::time::Duration;

use mysql_async::prelude::Queryable;
use mysql_async::{ClientIdentity, Conn, Opts, OptsBuilder, SslOpts, TxOpts};
use tokio::time::timeout;

use self::rows::Tables;
use super::store::Claim;
use super::{ReturnerError, Store, StoreError};
use crate::config::{as_port, resolve_secret};
use crate::model::Config;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// For one statement, and for another controller to finish its page.
const PATIENCE: Duration = Duration::from_secs(30);
/// How long results gather before they are sent, while a job runs.
const GATHER: Duration = Duration::from_millis(500);
const AFTER_FAILURE: Duration = Duration::from_secs(15);

pub struct Returner {
    options: Opts,
    master_id: String,
}

impl Returner {
    pub fn new(config: &Config) -> Result<Self, ReturnerError> {
        let value = |name: &str| config.settings.mysql.get(name);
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
            master_id: config.settings.id.clone().unwrap_or_else(machine),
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
                Ok(_) | Err(ReturnerError::Refused { .. }) if commits.changed().await.is_ok() => {}
                _ => tokio::time::sleep(AFTER_FAILURE).await,
            }
        }
    }

    /// Sends all that is owed, and returns how many events that was. One that MySQL refuses stays
    /// owed, and holds up no other.
    pub async fn flush(&self, store: &Store) -> Result<usize, ReturnerError> {
        if store.owed_events(0)?.events.is_empty() {
            return Ok(0);
        }
        let mut connection = timeout(CONNECT_TIMEOUT, Conn::new(self.options.clone())).await??;
        let packet = connection.query_first("SELECT @@max_allowed_packet");
        let packet = timeout(CONNECT_TIMEOUT, packet).await??;
        let tables = Tables::new(&self.master_id, packet.unwrap_or(usize::MAX));
        let (mut sent, mut after, mut refusal) = (0, 0, None);
        loop {
            // Two controllers that looked for the same row at once would both insert it.
            let _turn = timeout(PATIENCE, turn_to_send(store)).await??;
            let page = store.owed_events(after)?.events;
            if page.is_empty() {
                let _ = timeout(CONNECT_TIMEOUT, connection.disconnect()).await;
                return refusal.map_or(Ok(sent), Err);
            }
            let begin = connection.start_transaction(TxOpts::default());
            let mut transaction = timeout(PATIENCE, begin).await??;
            let mut delivered = Vec::new();
            for event in page {
                after = event.number;
                match timeout(PATIENCE, tables.insert(&mut transaction, &event)).await? {
                    Ok(()) => delivered.push(event.number),
                    Err(cause) if rows::is_fault_of_row(&cause) => {
                        let tag = event.tag();
                        refusal.get_or_insert(ReturnerError::Refused { tag, cause });
                    }
                    Err(error) => return Err(error.into()),
                }
            }
            timeout(PATIENCE, transaction.commit()).await??;
            sent += delivered.len();
            store.mark_delivered(delivered).await?;
        }
    }
}

async fn turn_to_send(store: &Store) -> Result<Claim, StoreError> {
    loop {
        match store.try_claim("mysql.sender")? {
            Some(claim) => return Ok(claim),
            None => tokio::time::sleep(Duration::from_millis(20)).await,
        }
    }
}
