//! salt-api's settings in the master config.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::time::Duration;

use rsalt_diagnostic::Diagnostic;
use rsalt_value::{Dict, Value};

use super::access::Authenticator;
use super::lowstate::CLIENTS;
use crate::config::{as_flag, as_texts, paths};
use crate::model::Config;

const DEFAULT_PORT: u16 = 8000;
const DEFAULT_TOKEN_LIFE: Duration = Duration::from_secs(12 * 3600);
const KNOWN: [&str; 7] = [
    "host",
    "port",
    "ssl_crt",
    "ssl_key",
    "ssl_chain",
    "disable_ssl",
    "behind_proxy",
];

pub struct ServerSettings {
    pub(super) address: SocketAddr,
    pub(super) tls: Option<TlsFiles>,
    pub(super) clients: Vec<String>,
    pub(super) authenticator: Authenticator,
}

pub(super) struct TlsFiles {
    /// The server's own comes first.
    pub certificates: Vec<PathBuf>,
    pub key: PathBuf,
}

impl ServerSettings {
    pub fn of(config: &Config) -> Result<Self, Diagnostic> {
        let section = config.settings.rest_cherrypy.clone().ok_or_else(|| {
            Diagnostic::error("the master config has no `rest_cherrypy` section")
                .hint("add `rest_cherrypy: {port: 8000}`; see docs/api.md")
        })?;
        for key in section.keys() {
            if !KNOWN.contains(&key.to_string().as_str()) {
                log::warn!("`rest_cherrypy: {key}` has no effect in rsalt-api");
            }
        }
        let host = typed(&section, "host", "an IP address", |value| {
            match value.as_str()? {
                "localhost" => Some(Ipv4Addr::LOCALHOST.into()),
                text => text.parse::<IpAddr>().ok(),
            }
        })?;
        let host = host.unwrap_or(Ipv4Addr::LOCALHOST.into());
        let port = typed(&section, "port", "a port", |it| it.to_string().parse().ok())?;
        let tls = tls_files(&section)?;
        let is_behind_proxy = is_on(&section, "behind_proxy")?;
        if !host.is_loopback() && tls.is_none() && !is_behind_proxy {
            let fault = format!("rsalt-api does not listen on {host} without TLS");
            return Err(Diagnostic::error(fault).hint(
                "set `ssl_crt` and `ssl_key` in `rest_cherrypy`, or `behind_proxy: True` if a \
                 proxy on a network that you trust does the TLS",
            ));
        }
        let token_life = config.settings.token_expire.clone().transpose();
        let token_life = token_life
            .map_err(|_| Diagnostic::error("`token_expire` must be a number of seconds"))?
            .unwrap_or(DEFAULT_TOKEN_LIFE);
        Ok(Self {
            address: SocketAddr::new(host, port.unwrap_or(DEFAULT_PORT)),
            tls,
            clients: clients(config)?,
            authenticator: Authenticator::new(config, token_life, is_behind_proxy)?,
        })
    }
}

fn tls_files(section: &Dict) -> Result<Option<TlsFiles>, Diagnostic> {
    let path = |name| {
        typed(section, name, "a path", |it| {
            it.as_str().map(paths::absolute)
        })
    };
    match (path("ssl_crt")?, path("ssl_key")?) {
        _ if is_on(section, "disable_ssl")? => Ok(None),
        (None, None) => Ok(None),
        (Some(own), Some(key)) => Ok(Some(TlsFiles {
            certificates: [own].into_iter().chain(path("ssl_chain")?).collect(),
            key,
        })),
        _ => Err(Diagnostic::error(
            "`rest_cherrypy` needs both `ssl_crt` and `ssl_key`",
        )),
    }
}

fn clients(config: &Config) -> Result<Vec<String>, Diagnostic> {
    let written = config.settings.netapi_enable_clients.clone();
    let listed = as_texts(&written.unwrap_or_default())
        .ok_or_else(|| Diagnostic::error("`netapi_enable_clients` must be a list"))?;
    let (known, unknown): (Vec<_>, Vec<_>) = listed
        .into_iter()
        .partition(|name| CLIENTS.contains(&name.as_str()));
    for name in unknown {
        log::warn!("`netapi_enable_clients`: rsalt-api has no `{name}` client");
    }
    if known.is_empty() {
        log::warn!("`netapi_enable_clients` names no client, so no job can be started");
    }
    Ok(known)
}

fn is_on(section: &Dict, name: &str) -> Result<bool, Diagnostic> {
    Ok(typed(section, name, "True or False", as_flag)? == Some(true))
}

fn typed<T>(
    section: &Dict,
    name: &str,
    kind: &str,
    read: impl Fn(&Value) -> Option<T>,
) -> Result<Option<T>, Diagnostic> {
    let wrong = || Diagnostic::error(format!("`rest_cherrypy: {name}` must be {kind}"));
    let given = section.get(name).filter(|value| !value.is_none());
    given
        .map(|value| read(&value).ok_or_else(wrong))
        .transpose()
}
