//! What is still open once a host has answered.

use rsalt_tree::Digest;

use super::Shared;
use crate::model::{Host, Work};
use crate::session::Wire;
use crate::ssh::{Connection, DescriptorPermit};

pub(super) struct OpenLink {
    pub line: Line,
    /// Present if the host keeps the reply until it hears from us.
    pub wire: Option<Wire>,
}

pub(super) enum Line {
    /// With the digest of its login's terms, if it is to be held.
    Own(Connection, Option<Digest>),
    Borrowed {
        _permit: DescriptorPermit,
    },
    /// To the controller itself.
    Local,
}

impl OpenLink {
    pub(super) async fn finish(self, acknowledge: bool, shared: &Shared, host: &Host) {
        if let Some(wire) = self.wire.filter(|_| acknowledge) {
            wire.acknowledge().await;
        }
        match (self.line, &shared.persist) {
            (Line::Own(connection, Some(login)), Some(persist)) => {
                let for_call = !matches!(shared.job.work, Work::Raw { .. });
                persist.hold(connection, host, login, for_call).await;
            }
            (Line::Own(connection, _), _) => connection.close().await,
            (Line::Borrowed { .. } | Line::Local, _) => {}
        }
    }
}
