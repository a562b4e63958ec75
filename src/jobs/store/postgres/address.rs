//! The setting `job_store`, as the options of a connection. No message quotes it: it may hold a
//! password.

use sqlx::ConnectOptions;
use sqlx::postgres::{PgConnectOptions, PgSslMode};
use url::Url;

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

pub struct Address {
    pub options: PgConnectOptions,
    /// For messages.
    pub place: String,
}

pub fn parse(config: &Config, setting: &str) -> Result<Address> {
    let resolved = resolve_secret(config, setting).map_err(StoreError::Setting)?;
    let options = options(resolved.as_deref().unwrap_or(setting)).map_err(StoreError::Setting)?;
    let host = (options.get_socket()).map_or(options.get_host().into(), |it| it.to_string_lossy());
    let (user, port) = (options.get_username(), options.get_port());
    let database = options.get_database().unwrap_or(user);
    let place = format!("postgres://{user}@{host}:{port}/{database}");
    Ok(Address { options, place })
}

fn options(text: &str) -> Result<PgConnectOptions, String> {
    let url = url(text.trim())?;
    let options = PgConnectOptions::from_url(&url).map_err(|_| {
        "its port, hostaddr or sslmode is not valid, or a name in it is not UTF-8".to_owned()
    })?;
    let mode = tls_mode(&url, options.get_ssl_mode())?;
    let name = options.get_application_name().unwrap_or("rsalt").to_owned();
    let options = options.ssl_mode(mode).application_name(&name);
    Ok(options.options(SESSION).disable_statement_logging())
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
fn tls_mode(url: &Url, asked: PgSslMode) -> Result<PgSslMode, String> {
    let parameter = |name| url.query_pairs().find(|it| it.0 == name).map(|it| it.1);
    match asked {
        PgSslMode::Disable => return Ok(asked),
        PgSslMode::Allow | PgSslMode::Prefer if parameter("sslmode").is_some() => {
            return Err("this sslmode checks nothing; use verify-full or disable".to_owned());
        }
        _ => {}
    }
    let files = TLS_FILES.map(|(name, variable)| {
        let named = parameter(name).map(String::from);
        named.or_else(|| std::env::var(variable).ok())
    });
    for ((name, _), file) in TLS_FILES.iter().zip(&files) {
        if let Some(path) = file.as_ref().filter(|it| !it.contains("-----BEGIN")) {
            std::fs::File::open(path)
                .map_err(|error| format!("cannot read its {name}, {path}: {error}"))?;
        }
    }
    match (asked, files) {
        (_, [_, cert, key]) if cert.is_some() != key.is_some() => {
            Err("sslcert and sslkey go together".to_owned())
        }
        (PgSslMode::Allow | PgSslMode::Prefer, [None, None, None]) => Ok(PgSslMode::Disable),
        _ => Ok(PgSslMode::VerifyFull),
    }
}
