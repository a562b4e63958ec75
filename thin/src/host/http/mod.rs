//! Downloads and queries over HTTP and HTTPS.

mod address;
mod connection;
mod proxy;
mod query;
mod trust;

use std::io::{self, ErrorKind, Read};
use std::time::Duration;

use base64::Engine;
use rsalt_value::Dict;
use ureq::http::{Response, Uri};
use ureq::unversioned::resolver::DefaultResolver;
use ureq::unversioned::transport::{ConnectProxyConnector, Connector, TcpConnector};

pub use address::{percent_decode, redact, split_login};
use connection::Finisher;
pub use query::{Answer, Message};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);
const MAX_REDIRECTS: usize = 10;

/// A URL to ask. It may hold `user:password@`, which no error shows.
pub struct HttpRequest<'a> {
    pub url: &'a str,
    /// The settings that may name a proxy.
    pub opts: &'a Dict,
    pub verify_ssl: bool,
    /// That of a copy which the caller has.
    pub version: Version,
}

/// What a server knows one content of an address by.
#[derive(Default)]
pub struct Version {
    pub etag: Option<String>,
    pub modified: Option<String>,
}

pub struct Download {
    pub body: Box<dyn Read>,
    pub version: Version,
}

/// Whether a request failed because its server is down, and not because it said no.
pub fn is_outage(error: &io::Error) -> bool {
    error.kind() == ErrorKind::HostUnreachable
}

fn basic(login: &[u8]) -> String {
    format!(
        "Basic {}",
        base64::engine::general_purpose::STANDARD.encode(login)
    )
}

fn cause(error: ureq::Error) -> String {
    use ureq::Error::{BadUri, Http, Io, StatusCode};
    let cause = match error {
        StatusCode(code) => format!("HTTP {code}"),
        BadUri(_) | Http(_) => "the URL is not valid".to_owned(),
        Io(error) => error.to_string(),
        other => other.to_string(),
    };
    if !cause.contains("invalid peer certificate") {
        return cause;
    }
    let hint = if cause.contains("UnknownIssuer") {
        ". Add the issuer to this host's trusted certificates (package ca-certificates)"
    } else {
        ""
    };
    // Scripts look for OpenSSL's name of it.
    format!("[SSL: CERTIFICATE_VERIFY_FAILED] {cause}{hint}")
}

impl HttpRequest<'_> {
    /// The body, or `None` if the caller's copy is current.
    pub fn get(&self) -> io::Result<Option<Download>> {
        let response = self.send("GET")?;
        if response.status() == 304 {
            let afresh = HttpRequest {
                version: Version::default(),
                ..*self
            };
            // By time, a server also says 304 for an older file, as after a rollback.
            let has_other_time = |head: Response<ureq::Body>| {
                let time = head.headers().get("last-modified");
                time.is_some_and(|time| time.to_str().ok() != self.version.modified.as_deref())
            };
            if self.version.etag.is_none() && afresh.send("HEAD").is_ok_and(has_other_time) {
                return afresh.get();
            }
            return Ok(None);
        }
        let header = |name: &str| Some(response.headers().get(name)?.to_str().ok()?.to_owned());
        let version = Version {
            etag: header("etag"),
            // A file of this very second may change again, and keep its time.
            modified: header("last-modified").filter(|time| Some(time) != header("date").as_ref()),
        };
        Ok(Some(Download {
            body: Box::new(response.into_body().into_reader()),
            version,
        }))
    }

    pub fn exists(&self) -> bool {
        self.send("HEAD").is_ok()
    }

    fn send(&self, method: &str) -> io::Result<Response<ureq::Body>> {
        use ureq::Error::{ConnectionFailed, HostNotFound, Io, StatusCode, Timeout};
        rsalt_net::avoid_nss_modules();
        let is_conditional = self.version.etag.is_some() || self.version.modified.is_some();
        let whole = |response: Response<ureq::Body>| match response.status().as_u16() {
            // The other 2xx answers have a part of the file, or none.
            200 | 203 => Ok(response),
            304 if is_conditional => Ok(response),
            code => Err(StatusCode(code)),
        };
        let message = Message {
            method,
            takes_proxy_variables: true,
            ..Message::default()
        };
        self.follow_redirects(message)
            .and_then(whole)
            .map_err(|error| {
                let is_down = match &error {
                    StatusCode(code) => *code >= 500,
                    // These two are a refused certificate and a wrong setting.
                    Io(error) => !matches!(
                        error.kind(),
                        ErrorKind::InvalidData | ErrorKind::InvalidInput
                    ),
                    other => matches!(other, ConnectionFailed | HostNotFound | Timeout(_)),
                };
                let kind = if is_down {
                    ErrorKind::HostUnreachable
                } else {
                    ErrorKind::Other
                };
                io::Error::new(
                    kind,
                    format!("Failed to cache {}: {}", redact(self.url), cause(error)),
                )
            })
    }

    fn follow_redirects(&self, mut message: Message) -> Result<Response<ureq::Body>, ureq::Error> {
        let mut url = self.url.to_owned();
        // Each goes only to the scheme, host and port that it was given for.
        let mut logins = std::collections::HashMap::new();
        for _ in 0..=MAX_REDIRECTS {
            let (bare, login) = split_login(&url);
            let uri: Uri = address::escaped(bare.as_bytes())
                .parse()
                .map_err(ureq::http::Error::from)?;
            let origin = address::origin(&uri);
            if let Some(login) = login {
                logins.insert(origin.clone(), basic(&percent_decode(login)));
            }
            let response = self.ask(message, &uri, logins.get(&origin))?;
            match (
                response.status().as_u16(),
                response.headers().get("location"),
            ) {
                (code @ (301..=303 | 307 | 308), Some(location)) => {
                    url = address::follow(&uri, &address::escaped(location.as_bytes()));
                    if (code == 303 && message.method != "HEAD")
                        || (code < 303 && message.method == "POST")
                    {
                        (message.method, message.body) = ("GET", None);
                    }
                    // They may hold a token.
                    if !url
                        .parse()
                        .is_ok_and(|next| address::origin(&next) == origin)
                    {
                        message.headers = &[];
                    }
                }
                _ => return Ok(response),
            }
        }
        Err(ureq::Error::TooManyRedirects)
    }

    fn ask(
        &self,
        message: Message,
        uri: &Uri,
        login: Option<&String>,
    ) -> Result<Response<ureq::Body>, ureq::Error> {
        if !matches!(uri.scheme_str(), Some("http" | "https")) {
            return Err(ureq::Error::BadUri(String::new()));
        }
        let variable = |name: &str| {
            std::env::var(name)
                .ok()
                .filter(|_| message.takes_proxy_variables)
        };
        let mut proxy = proxy::choose(uri, self.opts, variable)
            .map_err(|cause| io::Error::new(ErrorKind::InvalidInput, cause))?;
        let mut request = ureq::http::Request::builder()
            .method(message.method)
            .uri(uri);
        for (name, value) in message.headers {
            request = request.header(name, value);
        }
        let mut forward_to = None;
        // ureq would ask for a tunnel, which proxies commonly grant for HTTPS alone.
        if let Some(proxy) = proxy.take_if(|_| uri.scheme_str() == Some("http")) {
            let scheme = proxy.uri().scheme_str().unwrap_or("http");
            let path = uri.query().map_or_else(
                || uri.path().to_owned(),
                |query| format!("{}?{query}", uri.path()),
            );
            request = request
                .uri(format!(
                    "{scheme}://{}:{}{path}",
                    proxy.host(),
                    proxy.port()
                ))
                .header("host", address::authority(uri));
            if let Some(user) = proxy.username() {
                let login = format!("{user}:{}", proxy.password().unwrap_or_default());
                request = request.header("proxy-authorization", basic(login.as_bytes()));
            }
            forward_to = Some(format!("http://{}", address::authority(uri)));
        }
        if let Some(login) = login {
            request = request.header("authorization", login);
        }
        request = match &self.version {
            Version {
                etag: Some(tag), ..
            } => request.header("if-none-match", tag),
            Version {
                modified: Some(time),
                ..
            } => request.header("if-modified-since", time),
            _ => request,
        };
        let config = ureq::Agent::config_builder()
            .proxy(proxy)
            .max_redirects(0)
            .allow_non_standard_methods(true)
            .timeout_global(message.timeout)
            .http_status_as_error(false)
            .timeout_connect(Some(CONNECT_TIMEOUT))
            .user_agent(concat!("rsalt-ssh/", env!("CARGO_PKG_VERSION")));
        let connector =
            ().chain(ConnectProxyConnector::default())
                .chain(TcpConnector::default())
                .chain(Finisher {
                    verify_ssl: self.verify_ssl,
                    forward_to,
                });
        let agent = ureq::Agent::with_parts(config.build(), connector, DefaultResolver::default());
        match message.body {
            Some(body) => agent.run(request.body(body)?),
            None => agent.run(request.body(())?),
        }
    }
}
