//! Downloads over HTTP and HTTPS, trusting the host's own certificate authorities.

use std::io::{self, Read};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use base64::Engine;
use ureq::tls::{PemItem, RootCerts, TlsConfig};
use ureq::unversioned::resolver::DefaultResolver;
use ureq::unversioned::transport::{
    Buffers, ConnectionDetails, Connector, DefaultConnector, NextTimeout, Transport,
};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);
/// A download may take any time, but not stand still for longer than this.
const STALL_TIMEOUT: Duration = Duration::from_secs(120);
const CA_BUNDLES: [&str; 5] = [
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",
    "/etc/ssl/ca-bundle.pem",
    "/etc/ssl/cert.pem",
];

/// A URL to ask. It may hold `user:password@`, which no error shows.
pub struct Request<'a> {
    pub url: &'a str,
    pub verify_ssl: bool,
    /// The `ETag` of a copy that the caller has.
    pub etag: Option<&'a str>,
}

pub struct Download {
    pub body: Box<dyn Read>,
    pub etag: Option<String>,
}

impl<'a> Request<'a> {
    pub fn new(url: &'a str) -> Self {
        Self {
            url,
            verify_ssl: true,
            etag: None,
        }
    }

    /// The body, or `None` if the caller's copy is current.
    pub fn get(&self) -> io::Result<Option<Download>> {
        let response = self.send("GET")?;
        if response.status() == 304 {
            return Ok(None);
        }
        let etag = response
            .headers()
            .get("etag")
            .and_then(|tag| tag.to_str().ok());
        let etag = etag.map(str::to_owned);
        Ok(Some(Download {
            body: Box::new(response.into_body().into_reader()),
            etag,
        }))
    }

    pub fn exists(&self) -> bool {
        self.send("HEAD").is_ok()
    }

    fn send(&self, method: &str) -> io::Result<ureq::http::Response<ureq::Body>> {
        resolve_without_nss_modules();
        let (url, login) = split_login(self.url);
        let mut request = ureq::http::Request::builder()
            .method(method)
            .uri(url.replace(' ', "%20"));
        if let Some(login) = login {
            let login = base64::engine::general_purpose::STANDARD.encode(percent_decode(login));
            request = request.header("authorization", format!("Basic {login}"));
        }
        if let Some(etag) = self.etag {
            request = request.header("if-none-match", etag);
        }
        let sent = request
            .body(())
            .map_err(ureq::Error::from)
            .and_then(|request| self.agent().run(request));
        sent.map_err(|error| {
            let cause = match error {
                ureq::Error::StatusCode(code) => format!("HTTP {code}"),
                ureq::Error::BadUri(_) => "the URL is not valid".to_owned(),
                ureq::Error::Io(error) => error.to_string(),
                other => other.to_string(),
            };
            let hint = if cause.contains("UnknownIssuer") {
                ". Add the issuer to this host's trusted certificates (package ca-certificates)"
            } else {
                ""
            };
            io::Error::other(format!(
                "Failed to cache {}: {cause}{hint}",
                redact(self.url)
            ))
        })
    }

    #[expect(
        deprecated,
        reason = "the provider with post-quantum key exchange needs a large C library"
    )]
    fn agent(&self) -> ureq::Agent {
        let tls = TlsConfig::builder()
            .unversioned_rustls_crypto_provider(Arc::new(rustls::crypto::ring::default_provider()))
            .root_certs(trusted_roots())
            .disable_verification(!self.verify_ssl);
        let config = ureq::Agent::config_builder()
            .tls_config(tls.build())
            .timeout_connect(Some(CONNECT_TIMEOUT))
            .user_agent(concat!("rsalt-ssh/", env!("CARGO_PKG_VERSION")));
        let connector = DefaultConnector::new().chain(StallGuard);
        ureq::Agent::with_parts(config.build(), connector, DefaultResolver::default())
    }
}

/// Limits name lookups to `/etc/hosts` and DNS, which are built into the C library. A static
/// program that loaded the host's NSS modules would crash on another version of glibc.
pub fn resolve_without_nss_modules() {
    #[cfg(target_env = "gnu")]
    {
        use std::ffi::{c_char, c_int};
        unsafe extern "C" {
            fn __nss_configure_lookup(database: *const c_char, services: *const c_char) -> c_int;
        }
        static CONFIGURED: std::sync::Once = std::sync::Once::new();
        // SAFETY: both arguments are static C strings, and `Once` keeps out a second caller.
        CONFIGURED.call_once(|| unsafe {
            __nss_configure_lookup(c"hosts".as_ptr(), c"files dns".as_ptr());
        });
    }
}

fn trusted_roots() -> RootCerts {
    let chosen = std::env::var_os("SSL_CERT_FILE").map(PathBuf::from);
    let mut bundles = chosen.into_iter().chain(CA_BUNDLES.map(PathBuf::from));
    let pem = bundles
        .find_map(|path| std::fs::read(path).ok())
        .unwrap_or_default();
    let certificates = ureq::tls::parse_pem(&pem).filter_map(|item| match item {
        Ok(PemItem::Certificate(certificate)) => Some(certificate),
        _ => None,
    });
    RootCerts::Specific(Arc::new(certificates.collect()))
}

/// The URL without its `user:password@`, and that part.
pub fn split_login(url: &str) -> (String, Option<&str>) {
    let parts = url.split_once("://").and_then(|(scheme, rest)| {
        let at = rest[..rest.find('/').unwrap_or(rest.len())].rfind('@')?;
        Some((format!("{scheme}://{}", &rest[at + 1..]), Some(&rest[..at])))
    });
    parts.unwrap_or_else(|| (url.to_owned(), None))
}

/// The URL as a report may show it.
pub fn redact(url: &str) -> String {
    match split_login(url) {
        (bare, Some(_)) => bare.replacen("://", "://<redacted>@", 1),
        (bare, None) => bare,
    }
}

pub fn percent_decode(text: &str) -> Vec<u8> {
    let mut pieces = text.split('%');
    let mut bytes = pieces.next().unwrap_or_default().as_bytes().to_vec();
    for piece in pieces {
        match piece.get(..2).and_then(|digits| hex::decode(digits).ok()) {
            Some(byte) => bytes.extend(byte.into_iter().chain(piece[2..].bytes())),
            None => bytes.extend(format!("%{piece}").bytes()),
        }
    }
    bytes
}

/// Puts [`STALL_TIMEOUT`] on every wait, since ureq's own limits are for a whole transfer.
#[derive(Debug)]
struct StallGuard;

#[derive(Debug)]
struct Guarded(Box<dyn Transport>);

impl Connector<Box<dyn Transport>> for StallGuard {
    type Out = Guarded;

    fn connect(
        &self,
        _: &ConnectionDetails,
        chained: Option<Box<dyn Transport>>,
    ) -> Result<Option<Guarded>, ureq::Error> {
        Ok(chained.map(Guarded))
    }
}

fn capped(timeout: NextTimeout) -> NextTimeout {
    NextTimeout {
        after: timeout.after.min(STALL_TIMEOUT.into()),
        ..timeout
    }
}

impl Transport for Guarded {
    fn buffers(&mut self) -> &mut dyn Buffers {
        self.0.buffers()
    }

    fn transmit_output(&mut self, amount: usize, timeout: NextTimeout) -> Result<(), ureq::Error> {
        self.0.transmit_output(amount, capped(timeout))
    }

    fn await_input(&mut self, timeout: NextTimeout) -> Result<bool, ureq::Error> {
        self.0.await_input(capped(timeout))
    }

    fn is_open(&mut self) -> bool {
        self.0.is_open()
    }

    fn is_tls(&self) -> bool {
        self.0.is_tls()
    }
}
