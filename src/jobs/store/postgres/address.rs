//! The setting `job_store`, as the options of a connection. No message quotes it: it may hold a
//! password.

use sqlx::ConnectOptions;
use sqlx::postgres::{PgConnectOptions, PgSslMode};
use url::Url;

use super::pool::{CONNECT_TIMEOUT, within};
use super::tunnel::Tunnel;
use crate::config::resolve_secret;
use crate::jobs::store::{Result, StoreError};
use crate::model::Config;

/// Each parameter that names a file for TLS, with its variable.
const TLS_FILES: [(&str, &str); 3] = [
    ("sslrootcert", "PGSSLROOTCERT"),
    ("sslcert", "PGSSLCERT"),
    ("sslkey", "PGSSLKEY"),
];
#[rustfmt::skip]
const PARAMETERS: [&str; 12] = [
    "host", "hostaddr", "port", "dbname", "user", "password", "application_name", "options",
    "sslmode", "sslrootcert", "sslcert", "sslkey",
];
const SESSION: [(&str, &str); 11] = [
    ("search_path", "rsalt"),
    ("default_transaction_isolation", "read committed"),
    // A client that is frozen or cut off soon loses its locks.
    ("idle_in_transaction_session_timeout", "5s"),
    ("lock_timeout", "10s"),
    ("tcp_keepalives_idle", "10"),
    ("tcp_keepalives_interval", "5"),
    ("tcp_keepalives_count", "2"),
    ("tcp_user_timeout", "20s"),
    // A plan that was made for an empty table would be kept for a job of 100,000 hosts.
    ("plan_cache_mode", "force_custom_plan"),
    ("jit", "off"),
    ("client_min_messages", "error"),
];
/// As `sslrootcert`, libpq's word for the public authorities.
const PUBLIC: &str = "system";

#[derive(Clone)]
pub struct Address {
    options: PgConnectOptions,
    tunnel: Option<Tunnel>,
    /// For messages.
    pub place: String,
}

impl Address {
    /// The options for one connection, which must be made at once.
    pub async fn route(&self) -> sqlx::Result<PgConnectOptions> {
        match &self.tunnel {
            Some(tunnel) => within(CONNECT_TIMEOUT, tunnel.open(self.options.clone())).await,
            None => Ok(self.options.clone()),
        }
    }
}

pub fn parse(config: &Config, setting: &str) -> Result<Address> {
    let resolved = resolve_secret(config, setting).map_err(StoreError::Setting)?;
    address(resolved.as_deref().unwrap_or(setting)).map_err(StoreError::Setting)
}

fn address(text: &str) -> Result<Address, String> {
    let url = url(text.trim())?;
    let options = PgConnectOptions::from_url(&url).map_err(|_| {
        "its port, hostaddr or sslmode is not valid, or a name in it is not UTF-8".to_owned()
    })?;
    let host = (options.get_socket()).map_or(options.get_host().into(), |it| it.to_string_lossy());
    let (user, port) = (options.get_username(), options.get_port());
    let database = options.get_database().unwrap_or(user);
    let place = format!("postgres://{user}@{host}:{port}/{database}");
    let name = options.get_application_name().unwrap_or("rsalt").to_owned();
    let (options, tunnel) = with_tls(&url, options.application_name(&name))?;
    Ok(Address {
        options: options.options(SESSION).disable_statement_logging(),
        tunnel,
        place,
    })
}

fn url(text: &str) -> Result<Url, String> {
    const ESCAPE: &str = "in a password, write / ? # @ and % as %2F %3F %23 %40 and %25";
    let schemes = ["postgres://", "postgresql://"];
    if !schemes.iter().any(|scheme| text.starts_with(scheme)) {
        return Err("it is not a URL such as postgres://USER@HOST/DATABASE".to_owned());
    }
    let url = Url::parse(text).map_err(|fault| format!("{fault}; {ESCAPE}"))?;
    // What follows such a character in a password would be taken for a name, and shown.
    if url.path().contains('@') || url.fragment().is_some() {
        return Err(ESCAPE.to_owned());
    }
    if (url.query_pairs()).any(|(name, _)| !PARAMETERS.contains(&&*name)) {
        let known = PARAMETERS.join(", ");
        return Err(format!("it has a parameter that is not one of {known}"));
    }
    Ok(url)
}

/// TLS is on if anything asks for it, and then the certificate and the name are always checked.
fn with_tls(
    url: &Url,
    options: PgConnectOptions,
) -> Result<(PgConnectOptions, Option<Tunnel>), String> {
    let parameter = |name| url.query_pairs().find(|it| it.0 == name).map(|it| it.1);
    let setting = |(name, variable)| {
        let named = parameter(name).map(String::from);
        named.or_else(|| std::env::var(variable).ok())
    };
    let is_wanted = match options.get_ssl_mode() {
        PgSslMode::Disable => return Ok((options, None)),
        PgSslMode::Allow | PgSslMode::Prefer if parameter("sslmode").is_some() => {
            return Err("this sslmode checks nothing; use verify-full or disable".to_owned());
        }
        PgSslMode::Allow | PgSslMode::Prefer => {
            TLS_FILES.into_iter().any(|it| setting(it).is_some())
        }
        _ => true,
    };
    if !is_wanted {
        return Ok((options.ssl_mode(PgSslMode::Disable), None));
    }
    let [authorities, cert, key] = TLS_FILES.map(|file| {
        let named = setting(file).filter(|it| (file.0, it.as_str()) != ("sslrootcert", PUBLIC));
        named.map(|it| pem(file.0, it)).transpose()
    });
    let (authorities, cert, key) = (authorities?, cert?, key?);
    if cert.is_some() != key.is_some() {
        return Err("sslcert and sslkey go together".to_owned());
    }
    let (host, hostaddr) = (options.get_host(), setting(("hostaddr", "PGHOSTADDR")));
    let is_remote = options.get_socket().is_none() && !host.starts_with('/');
    let tunnel = (authorities.filter(|_| is_remote))
        .map(|authorities| Tunnel::new(host, hostaddr, &authorities, cert.zip(key)))
        .transpose()?;
    let options = options.ssl_root_cert_from_pem(Vec::new());
    Ok((options.ssl_mode(PgSslMode::VerifyFull), tunnel))
}

/// The setting is a path, or the text itself.
fn pem(name: &str, setting: String) -> Result<Vec<u8>, String> {
    if setting.contains("-----BEGIN") {
        return Ok(setting.into_bytes());
    }
    std::fs::read(&setting).map_err(|error| format!("cannot read its {name}, {setting}: {error}"))
}
