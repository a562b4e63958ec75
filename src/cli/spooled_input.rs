//! Input that is read once and kept for every host: its start in memory, the rest in a file with
//! no name.

use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytes::Bytes;
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use parking_lot::RwLock;
use rsalt_wire::INPUT_PIECE;

use crate::library::off_thread;
use crate::model::Input;
use crate::serve::make_private_dir;

const READ_LEN: usize = 64 << 10;

pub struct SpooledInput {
    source: Arc<tokio::sync::Mutex<Source>>,
    kept: RwLock<Kept>,
    limit: Limit,
    folder: PathBuf,
}

#[derive(Clone, Copy)]
pub struct Limit {
    pub bytes: u64,
    pub complaint: &'static str,
}

enum Source {
    Open(Box<dyn Read + Send>),
    Ended,
    /// A later host must not take what came until then for the whole.
    Failed(String),
}

#[derive(Default)]
struct Kept {
    start: Vec<u8>,
    rest: Option<File>,
    len: u64,
    has_ended: bool,
}

impl SpooledInput {
    pub fn new(source: impl Read + Send + 'static, limit: Limit, folder: &Path) -> Arc<Self> {
        Arc::new(Self {
            source: Arc::new(Source::Open(Box::new(source)).into()),
            kept: RwLock::default(),
            limit,
            folder: folder.to_owned(),
        })
    }

    /// It blocks, and says whether there may be more.
    pub fn read_once(&self) -> io::Result<bool> {
        self.read_from(&mut self.source.blocking_lock())
    }

    pub fn read_to_end(&self) -> io::Result<()> {
        while self.read_once()? {}
        Ok(())
    }

    pub fn len(&self) -> u64 {
        self.kept.read().len
    }

    fn read_from(&self, source: &mut Source) -> io::Result<bool> {
        if let Source::Open(reader) = source {
            let mut buffer = vec![0; READ_LEN];
            let read = reader.read(&mut buffer);
            match read.and_then(|len| self.keep(&buffer[..len]).map(|()| len)) {
                Ok(0) => (*source, self.kept.write().has_ended) = (Source::Ended, true),
                Err(error) if error.kind() != io::ErrorKind::Interrupted => {
                    *source = Source::Failed(error.to_string());
                }
                _ => {}
            }
        }
        match source {
            Source::Open(_) => Ok(true),
            Source::Ended => Ok(false),
            Source::Failed(why) => Err(io::Error::other(why.clone())),
        }
    }

    fn keep(&self, bytes: &[u8]) -> io::Result<()> {
        let kept = &mut *self.kept.write();
        let len = kept.len + bytes.len() as u64;
        if len > self.limit.bytes {
            return Err(io::Error::other(self.limit.complaint));
        } else if len <= INPUT_PIECE as u64 {
            kept.start.extend_from_slice(bytes);
        } else {
            self.keep_on_disk(kept, bytes).map_err(|error| {
                let folder = self.folder.display();
                io::Error::other(format!("it cannot be kept in {folder}: {error}"))
            })?;
        }
        kept.len = len;
        Ok(())
    }

    fn keep_on_disk(&self, kept: &mut Kept, bytes: &[u8]) -> io::Result<()> {
        let file = match &mut kept.rest {
            Some(file) => file,
            none => {
                make_private_dir(&self.folder)?;
                let file = tempfile::tempfile_in(&self.folder)?;
                file.write_all_at(&kept.start, 0)?;
                none.insert(file)
            }
        };
        file.write_all_at(bytes, kept.len)
    }

    fn kept_from(&self, offset: u64) -> io::Result<Bytes> {
        let kept = self.kept.read();
        let len = kept.len.saturating_sub(offset).min(INPUT_PIECE as u64) as usize;
        let Some(file) = &kept.rest else {
            return Ok(Bytes::copy_from_slice(
                &kept.start[kept.start.len() - len..],
            ));
        };
        let mut piece = vec![0; len];
        file.read_exact_at(&mut piece, offset)?;
        Ok(piece.into())
    }
}

impl Input for SpooledInput {
    fn piece(self: Arc<Self>, offset: u64) -> BoxFuture<'static, io::Result<Bytes>> {
        async move {
            // Only what some host has room for is read, so an endless pipe does no harm.
            while self.len() <= offset {
                let mut source = Arc::clone(&self.source).lock_owned().await;
                let this = Arc::clone(&self);
                let has_come = this.len() > offset;
                if has_come || !off_thread(move || this.read_from(&mut source)).await? {
                    break;
                }
            }
            off_thread(move || self.kept_from(offset)).await
        }
        .boxed()
    }

    fn has_ended(&self) -> bool {
        self.kept.read().has_ended
    }

    fn short_text(&self) -> Option<String> {
        let kept = self.kept.read();
        let short = (kept.len < READ_LEN as u64).then(|| kept.start.clone())?;
        String::from_utf8(short).ok()
    }
}
