//! A host that we are logged in to.

use super::channel::{Channel, Reader, Via, Writer};
use super::error::Result;
use super::{embedded, openssh};

/// Dropping it cuts the link, and with it each of its channels.
pub struct Connection(pub(super) Via<embedded::Connection, openssh::Connection>);

impl Connection {
    /// Hands a command to the user's login shell. After an error, nothing has run.
    /// Some servers, such as TinySSH, run only one command per connection.
    pub async fn exec(&self, command: &str, pty: bool) -> Result<Channel> {
        Ok(match &self.0 {
            Via::Embedded(connection) => {
                let (writer, reader) = connection.exec(command, pty).await?;
                Channel(Writer(Via::Embedded(writer)), Reader(Via::Embedded(reader)))
            }
            Via::OpenSsh(connection) => {
                let (writer, reader) = connection.exec(command, pty)?;
                Channel(Writer(Via::OpenSsh(writer)), Reader(Via::OpenSsh(reader)))
            }
        })
    }

    /// Sends what was written and hangs up, without waiting for the host.
    pub async fn close(self) {
        match self.0 {
            Via::Embedded(connection) => connection.close().await,
            Via::OpenSsh(connection) => connection.close().await,
        }
    }
}
