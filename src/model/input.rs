//! What a job's commands are fed. It is read once, and each host is sent it from its start.

use std::io;
use std::sync::Arc;

use bytes::Bytes;
use futures_util::future::BoxFuture;

/// Neither is ever stored.
#[derive(Clone, Default)]
pub struct Feed {
    pub stdin: Option<Arc<dyn Input>>,
    pub script: Option<Arc<dyn Input>>,
}

pub trait Input: Send + Sync {
    /// What there is from `offset` on, up to [`rsalt_wire::INPUT_PIECE`]. It is empty at the end,
    /// and short only there or while more is yet to be read.
    fn piece(self: Arc<Self>, offset: u64) -> BoxFuture<'static, io::Result<Bytes>>;

    /// Whether all of it has been read.
    fn has_ended(&self) -> bool;

    /// What has been read, if that is a short text, as a password is.
    fn short_text(&self) -> Option<String>;
}
