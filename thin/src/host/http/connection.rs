//! What ureq's own connections lack: our check of certificates, a limit on standing still, and
//! the form of request that a proxy forwards.

use std::io::{self, Read, Write};
use std::time::Duration;

use rustls::pki_types::ServerName;
use rustls::{ClientConnection, StreamOwned};
use ureq::Error;
use ureq::unversioned::transport::{
    Buffers, ConnectionDetails, Connector, LazyBuffers, NextTimeout, Transport, TransportAdapter,
};

/// A download may take any time, but not stand still for longer than this.
const STALL_TIMEOUT: Duration = Duration::from_secs(120);

/// The last of a chain of connectors.
#[derive(Debug)]
pub(super) struct Finisher {
    pub verify_ssl: bool,
    /// The `http://host` that a proxy is to forward the request to.
    pub forward_to: Option<String>,
}

pub(super) struct Connection {
    stream: Stream,
    buffers: LazyBuffers,
    /// Until the request's first line is sent.
    forward_to: Option<String>,
}

enum Stream {
    Plain(TransportAdapter),
    Secure(Box<StreamOwned<ClientConnection, TransportAdapter>>),
}

impl<Inner: Transport> Connector<Inner> for Finisher {
    type Out = Connection;

    fn connect(
        &self,
        details: &ConnectionDetails,
        inner: Option<Inner>,
    ) -> Result<Option<Connection>, Error> {
        let Some(inner) = inner else { return Ok(None) };
        let inner: Box<dyn Transport> = Box::new(inner);
        let mut socket = TransportAdapter::new(inner, details.current_time.clone());
        let stream = if details.needs_tls() {
            let host = details
                .uri
                .host()
                .unwrap_or_default()
                .trim_matches(['[', ']']);
            let name = ServerName::try_from(host.to_owned()).map_err(io::Error::other)?;
            let mut client = super::trust::client_config(self.verify_ssl)
                .and_then(|config| ClientConnection::new(config, name))
                .map_err(io::Error::other)?;
            socket.set_timeout(details.timeout);
            client.complete_io(&mut socket)?;
            Stream::Secure(Box::new(StreamOwned::new(client, socket)))
        } else {
            Stream::Plain(socket)
        };
        let config = details.config;
        Ok(Some(Connection {
            stream,
            buffers: LazyBuffers::new(config.input_buffer_size(), config.output_buffer_size()),
            forward_to: self.forward_to.clone(),
        }))
    }
}

trait Duplex: Read + Write {}

impl<T: Read + Write> Duplex for T {}

impl Stream {
    fn socket(&mut self) -> &mut TransportAdapter {
        match self {
            Self::Plain(socket) => socket,
            Self::Secure(stream) => &mut stream.sock,
        }
    }

    /// ureq's own limits are for a whole transfer.
    fn within(&mut self, timeout: NextTimeout) -> &mut dyn Duplex {
        self.socket().set_timeout(NextTimeout {
            after: timeout.after.min(STALL_TIMEOUT.into()),
            ..timeout
        });
        match self {
            Self::Plain(socket) => socket,
            Self::Secure(stream) => &mut **stream,
        }
    }
}

impl Transport for Connection {
    fn buffers(&mut self) -> &mut dyn Buffers {
        &mut self.buffers
    }

    fn transmit_output(&mut self, amount: usize, timeout: NextTimeout) -> Result<(), Error> {
        let mut output = self.buffers.output()[..amount].to_vec();
        if let Some(path) = output.iter().position(|&byte| byte == b'/')
            && let Some(origin) = self.forward_to.take()
        {
            output.splice(path..path, origin.into_bytes());
        }
        Ok(self.stream.within(timeout).write_all(&output)?)
    }

    fn await_input(&mut self, timeout: NextTimeout) -> Result<bool, Error> {
        let amount = self
            .stream
            .within(timeout)
            .read(self.buffers.input_append_buf())?;
        self.buffers.input_appended(amount);
        Ok(amount > 0)
    }

    fn is_open(&mut self) -> bool {
        self.stream.socket().get_mut().is_open()
    }

    fn is_tls(&self) -> bool {
        matches!(self.stream, Stream::Secure(_))
    }
}

impl std::fmt::Debug for Connection {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Connection")
    }
}
