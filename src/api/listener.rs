//! Accepts connections, with TLS if it is set up.

use std::io;
use std::net::SocketAddr;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use axum::{Extension, Router};
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use rsalt_diagnostic::Diagnostic;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::Semaphore;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::rustls::{ServerConfig, crypto};

use super::exchange::Peer;
use super::settings::TlsFiles;
use super::{MAX_CONNECTIONS, Server, ServerSettings, routes};

/// For the TLS handshake, and for each request's head.
const PATIENCE: Duration = Duration::from_secs(15);
const MAX_HEAD: usize = 64 << 10;
const AFTER_A_FAILED_ACCEPT: Duration = Duration::from_millis(100);

pub struct Listener {
    socket: TcpListener,
    address: SocketAddr,
    tls: Option<TlsAcceptor>,
}

impl Listener {
    pub async fn bind(settings: &ServerSettings) -> Result<Self, Diagnostic> {
        let tls = settings.tls.as_ref().map(acceptor).transpose()?;
        let refused =
            |error| Diagnostic::error(format!("cannot listen on {}: {error}", settings.address));
        let socket = TcpListener::bind(settings.address).await.map_err(refused)?;
        Ok(Self {
            address: socket.local_addr().map_err(refused)?,
            socket,
            tls,
        })
    }

    pub fn url(&self) -> String {
        let scheme = if self.tls.is_some() { "https" } else { "http" };
        format!("{scheme}://{}", self.address)
    }

    /// Until SIGINT or SIGTERM.
    pub async fn serve(self, server: Arc<Server>) -> io::Result<()> {
        let mut interrupt = signal(SignalKind::interrupt())?;
        let mut terminate = signal(SignalKind::terminate())?;
        tokio::select! {
            () = self.accept(routes::all(server)) => {}
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
        Ok(())
    }

    async fn accept(&self, routes: Router) {
        let places = Arc::new(Semaphore::new(MAX_CONNECTIONS));
        while let Ok(place) = Arc::clone(&places).acquire_owned().await {
            let Ok((stream, address)) = self.socket.accept().await else {
                tokio::time::sleep(AFTER_A_FAILED_ACCEPT).await;
                continue;
            };
            let (routes, tls) = (routes.clone(), self.tls.clone());
            tokio::spawn(async move {
                if let Err(error) = connect(stream, address, tls, routes).await {
                    log::debug!("the connection from {address}: {error}");
                }
                drop(place);
            });
        }
    }
}

async fn connect(
    stream: TcpStream,
    address: SocketAddr,
    tls: Option<TlsAcceptor>,
    routes: Router,
) -> io::Result<()> {
    stream.set_nodelay(true)?;
    let peer = Peer {
        address: address.ip(),
        has_tls: tls.is_some(),
    };
    match tls {
        Some(tls) => {
            let stream = tokio::time::timeout(PATIENCE, tls.accept(stream)).await??;
            converse(stream, peer, routes).await
        }
        None => converse(stream, peer, routes).await,
    }
}

async fn converse(
    stream: impl AsyncRead + AsyncWrite + Unpin,
    peer: Peer,
    routes: Router,
) -> io::Result<()> {
    let service = Router::new()
        .fallback_service(routes)
        .layer(Extension(peer));
    http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(PATIENCE)
        .max_buf_size(MAX_HEAD)
        .serve_connection(TokioIo::new(stream), TowerToHyperService::new(service))
        .await
        .map_err(io::Error::other)
}

#[expect(
    deprecated,
    reason = "the provider with post-quantum key exchange needs a large C library"
)]
fn acceptor(files: &TlsFiles) -> Result<TlsAcceptor, Diagnostic> {
    let unreadable = |path: &Path, error| {
        Diagnostic::error(format!("cannot read {} as PEM: {error}", path.display()))
    };
    let mut chain = Vec::new();
    for path in &files.certificates {
        let read = CertificateDer::pem_file_iter(path).and_then(Iterator::collect);
        chain.extend::<Vec<_>>(read.map_err(|error| unreadable(path, error))?);
    }
    let key =
        PrivateKeyDer::from_pem_file(&files.key).map_err(|error| unreadable(&files.key, error))?;
    let config = ServerConfig::builder_with_provider(Arc::new(crypto::ring::default_provider()))
        .with_safe_default_protocol_versions()
        .and_then(|builder| builder.with_no_client_auth().with_single_cert(chain, key))
        .map_err(|error| Diagnostic::error(format!("`ssl_crt` and `ssl_key`: {error}")))?;
    Ok(Arc::new(config).into())
}
