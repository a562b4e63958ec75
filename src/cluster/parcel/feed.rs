//! A job's script and stdin. A worker fetches each piece once, however many hosts take it.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytes::Bytes;
use futures_util::future::BoxFuture;
use rsalt_wire::INPUT_PIECE;
use serde::{Deserialize, Serialize};
use tokio::sync::OnceCell;

use super::blobs::{Blobs, Name, Packer, wait_for};
use super::{ParcelError, Result};
use crate::model::Input;
use crate::serve::make_private_dir;

/// Each piece but the last is full.
#[derive(Serialize, Deserialize)]
pub(super) struct SentInput {
    pieces: Vec<Name>,
    len: u64,
    short_text: Option<String>,
}

struct ReceivedInput {
    blobs: Blobs,
    sent: SentInput,
    /// Input of one piece, as a password is, never reaches a disk.
    short: OnceCell<Bytes>,
    folder: PathBuf,
    /// It has no name.
    spool: OnceCell<Arc<File>>,
    spooled: Vec<OnceCell<()>>,
}

pub(super) fn freeze(packer: &mut Packer, input: &Arc<dyn Input>) -> Result<SentInput> {
    let (mut pieces, mut len) = (Vec::new(), 0);
    loop {
        let next = Arc::clone(input).piece(len);
        let unread = |error| ParcelError::Unfit(format!("cannot send the job's input: {error}"));
        let piece = wait_for(&packer.runtime, async move { next.await.map_err(unread) })?;
        if piece.is_empty() {
            let short_text = input.short_text();
            return Ok(SentInput {
                pieces,
                len,
                short_text,
            });
        }
        len += piece.len() as u64;
        pieces.push(packer.add_bytes(piece.into())?);
    }
}

pub(super) fn thaw(blobs: &Blobs, sent: SentInput, cachedir: &Path) -> Arc<dyn Input> {
    Arc::new(ReceivedInput {
        blobs: blobs.clone(),
        short: OnceCell::new(),
        folder: cachedir.to_owned(),
        spool: OnceCell::new(),
        spooled: sent.pieces.iter().map(|_| OnceCell::new()).collect(),
        sent,
    })
}

impl ReceivedInput {
    async fn fetch(&self, number: usize) -> io::Result<Bytes> {
        let piece = self.blobs.get(&self.sent.pieces[number..=number]).await;
        Ok(piece.map_err(io::Error::other)?.concat().into())
    }

    async fn between(&self, start: usize, end: usize) -> io::Result<Bytes> {
        if self.sent.pieces.len() == 1 {
            let whole = self.short.get_or_try_init(|| self.fetch(0)).await?;
            return Ok(whole.slice(start..end));
        }
        let create = || async {
            make_private_dir(&self.folder)?;
            tempfile::tempfile_in(&self.folder).map(Arc::new)
        };
        let spool = self.spool.get_or_try_init(create).await?;
        for number in start / INPUT_PIECE..end.div_ceil(INPUT_PIECE) {
            let keep = || async move {
                let (piece, spool) = (self.fetch(number).await?, Arc::clone(spool));
                let write = move || spool.write_all_at(&piece, (number * INPUT_PIECE) as u64);
                tokio::task::spawn_blocking(write).await?
            };
            self.spooled[number].get_or_try_init(keep).await?;
        }
        let (spool, mut piece) = (Arc::clone(spool), vec![0; end - start]);
        let read = move || {
            spool
                .read_exact_at(&mut piece, start as u64)
                .map(|()| piece.into())
        };
        tokio::task::spawn_blocking(read).await?
    }
}

impl Input for ReceivedInput {
    fn piece(self: Arc<Self>, offset: u64) -> BoxFuture<'static, io::Result<Bytes>> {
        Box::pin(async move {
            let end = offset.saturating_add(INPUT_PIECE as u64).min(self.sent.len);
            match offset < end {
                true => self.between(offset as usize, end as usize).await,
                false => Ok(Bytes::new()),
            }
        })
    }

    fn has_ended(&self) -> bool {
        true
    }

    fn short_text(&self) -> Option<String> {
        self.sent.short_text.clone()
    }
}
