//! TLS that trusts only the authorities in `sslrootcert`. sqlx always trusts the public ones too, and
//! takes no stream of ours. So we make the connection, and lend it to sqlx through a private socket.

use std::io;
use std::sync::Arc;

use sqlx::postgres::{PgConnectOptions, PgSslMode};
use tokio::io::{AsyncReadExt, AsyncWriteExt, copy, split};
use tokio::net::{TcpStream, UnixListener};
use tokio::time::timeout;
use tokio_rustls::TlsConnector;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName};
use tokio_rustls::rustls::{ClientConfig, RootCertStore, crypto};

use super::pool::CONNECT_TIMEOUT;

/// PostgreSQL's SSLRequest: its length, and its code.
const ASK_FOR_TLS: [u8; 8] = [0, 0, 0, 8, 0x04, 0xd2, 0x16, 0x2f];

#[derive(Clone)]
pub struct Tunnel {
    connector: TlsConnector,
    name: ServerName<'static>,
    /// The host, or its `hostaddr`.
    dialled: String,
}

impl Tunnel {
    /// All three are PEM. `identity` is a client's certificate and its key.
    #[expect(
        deprecated,
        reason = "the provider with post-quantum key exchange needs a large C library"
    )]
    pub fn new(
        host: &str,
        hostaddr: Option<String>,
        authorities: &[u8],
        identity: Option<(Vec<u8>, Vec<u8>)>,
    ) -> Result<Self, String> {
        let mut roots = RootCertStore::empty();
        for authority in certificates("sslrootcert", authorities)? {
            (roots.add(authority)).map_err(|error| format!("its sslrootcert: {error}"))?;
        }
        let builder =
            ClientConfig::builder_with_provider(Arc::new(crypto::ring::default_provider()))
                .with_safe_default_protocol_versions()
                .map_err(|error| error.to_string())?
                .with_root_certificates(roots);
        let config = match identity {
            None => builder.with_no_client_auth(),
            Some((chain, key)) => {
                let key = PrivateKeyDer::from_pem_slice(&key)
                    .map_err(|_| "its sslkey holds no key as PEM with no passphrase")?;
                (builder.with_client_auth_cert(certificates("sslcert", &chain)?, key))
                    .map_err(|error| format!("its sslcert and sslkey: {error}"))?
            }
        };
        let host = host.trim_matches(['[', ']']).to_owned();
        Ok(Self {
            connector: Arc::new(config).into(),
            dialled: hostaddr.unwrap_or_else(|| host.clone()),
            name: ServerName::try_from(host).map_err(|_| "its host is not a valid name")?,
        })
    }

    /// The options that it gives are good for one connection, made at once.
    pub async fn open(&self, options: PgConnectOptions) -> sqlx::Result<PgConnectOptions> {
        let port = options.get_port();
        let mut plain = TcpStream::connect((&*self.dialled, port)).await?;
        plain.set_nodelay(true)?;
        plain.write_all(&ASK_FOR_TLS).await?;
        if plain.read_u8().await? != b'S' {
            return Err(sqlx::Error::Tls("server does not support TLS".into()));
        }
        let server = self.connector.connect(self.name.clone(), plain).await?;
        let (folder, listener) = private_socket(port).map_err(|error| {
            let cause = format!("cannot make a socket in the temporary folder: {error}");
            io::Error::new(error.kind(), cause)
        })?;
        let options = options.socket(folder.path()).ssl_mode(PgSslMode::Disable);
        tokio::spawn(async move {
            let accepted = timeout(CONNECT_TIMEOUT, listener.accept()).await;
            drop((listener, folder));
            let Ok(Ok((mut client, _))) = accepted else {
                return;
            };
            let (mut from_client, mut to_client) = client.split();
            let (mut from_server, mut to_server) = split(server);
            // Not until both have ended: a server that is cut off never does.
            let ended = tokio::select! {
                biased;
                ended = copy(&mut from_server, &mut to_client) => ended,
                ended = copy(&mut from_client, &mut to_server) => ended,
            };
            // A client's certificate is refused after the handshake, and sqlx sees only a closed socket.
            if let Err(error) = ended
                && error.kind() == io::ErrorKind::InvalidData
            {
                log::warn!("TLS with the job store has failed: {error}. Check sslcert and sslkey");
            }
        });
        Ok(options)
    }
}

fn private_socket(port: u16) -> io::Result<(tempfile::TempDir, UnixListener)> {
    let owner_only = std::os::unix::fs::PermissionsExt::from_mode(0o700);
    let folder = tempfile::Builder::new().permissions(owner_only).tempdir()?;
    let listener = UnixListener::bind(folder.path().join(format!(".s.PGSQL.{port}")))?;
    Ok((folder, listener))
}

fn certificates(parameter: &str, pem: &[u8]) -> Result<Vec<CertificateDer<'static>>, String> {
    let all: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(pem).collect();
    (all.ok().filter(|all| !all.is_empty()))
        .ok_or_else(|| format!("its {parameter} holds no certificates as PEM"))
}
