//! A host that we are logged in to.

use super::channel::{Channel, Reader, Stream, Writer};
use super::descriptors::DescriptorPermit;
use super::error::Result;
use super::{embedded, openssh};

/// Dropping it cuts the link, and with it each of its channels.
pub struct Connection {
    pub(super) via: Via,
    pub(super) permit: DescriptorPermit,
}

pub(super) enum Via {
    Embedded(embedded::Connection),
    OpenSsh(openssh::Connection),
}

impl Connection {
    /// Hands a command to the user's login shell. After an error, nothing has run.
    /// Some servers, such as TinySSH, run only one command per connection.
    pub async fn exec(&self, command: &str, pty: bool) -> Result<Channel> {
        Ok(match &self.via {
            Via::Embedded(connection) => {
                let (writer, reader) = connection.exec(command, pty).await?;
                Channel(
                    Writer(Stream::Embedded(writer)),
                    Reader(Stream::Embedded(reader)),
                )
            }
            Via::OpenSsh(connection) => {
                let (writer, reader) = connection.exec(command, pty)?;
                Channel(
                    Writer(Stream::OpenSsh(writer)),
                    Reader(Stream::OpenSsh(reader)),
                )
            }
        })
    }

    /// Keep what it returns while the connection outlasts its job. `None` if it must not.
    pub fn leave_to_linger(&self) -> Option<DescriptorPermit> {
        self.embedded()
            .filter(|connection| connection.is_trusted())?;
        self.permit.linger()
    }

    /// Whether `-i` let a changed host key pass.
    pub fn is_suspect(&self) -> bool {
        self.embedded().is_some_and(|it| !it.is_trusted())
    }

    /// To each command, this is as if the link were lost.
    pub async fn close_channels(&self) {
        if let Some(connection) = self.embedded() {
            connection.close_channels().await;
        }
    }

    /// Whether the host answers. Only a connection that may linger can tell.
    pub async fn ping(&self) -> bool {
        match self.embedded() {
            Some(connection) => connection.ping().await,
            None => false,
        }
    }

    /// Returns once a connection that may linger has ended.
    pub async fn lost(&self) {
        if let Some(connection) = self.embedded() {
            connection.lost().await;
        }
    }

    fn embedded(&self) -> Option<&embedded::Connection> {
        match &self.via {
            Via::Embedded(connection) => Some(connection),
            Via::OpenSsh(_) => None,
        }
    }

    /// Sends what was written and hangs up, without waiting for the host.
    pub async fn close(self) {
        match self.via {
            Via::Embedded(connection) => connection.close().await,
            Via::OpenSsh(connection) => connection.close().await,
        }
    }
}
