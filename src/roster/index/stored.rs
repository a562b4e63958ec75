//! An index on disk: a checksum, and then two little-endian numbers for each host.

use std::cmp::Reverse;
use std::fs::{self, DirBuilder};
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use rsalt_tree::Digest;

use super::Piece;

/// The number in the name is the format's version.
pub const FOLDER: &str = "rosters-1";
pub const INDEXES_KEPT: usize = 8;

pub struct IndexFile {
    folder: PathBuf,
    roster: Digest,
}

impl IndexFile {
    pub fn of(text: &str, cachedir: &Path) -> Self {
        Self {
            folder: cachedir.join(FOLDER),
            roster: Digest::of(text.as_bytes()),
        }
    }

    /// `None` if it is missing, damaged, or made for another text or by another version.
    pub fn load(&self) -> Option<Vec<Piece>> {
        let path = self.path();
        let meta = path.metadata().ok();
        meta.filter(|it| it.is_file() && it.len() <= rsalt_yaml::MAX_BYTES as u64)?;
        let bytes = fs::read(path).ok()?;
        let (checksum, body) = bytes.split_first_chunk()?;
        let piece = |[start, length]: &[[u8; 4]; 2]| Piece {
            start: u32::from_le_bytes(*start),
            id_length: u32::from_le_bytes(*length).checked_sub(1),
        };
        let pairs = body.as_chunks().0.as_chunks().0;
        (self.checksum(body).0 == *checksum).then(|| pairs.iter().map(piece).collect())
    }

    pub fn save(&self, pieces: &[Piece]) -> io::Result<()> {
        let mut body = Vec::new();
        for piece in pieces {
            body.extend(piece.start.to_le_bytes());
            body.extend(piece.id_length.map_or(0, |it| it + 1).to_le_bytes());
        }
        (DirBuilder::new().recursive(true).mode(0o700)).create(&self.folder)?;
        let mut file = tempfile::NamedTempFile::new_in(&self.folder)?;
        file.write_all(&self.checksum(&body).0)?;
        file.write_all(&body)?;
        file.persist(self.path())?;
        self.prune()
    }

    fn path(&self) -> PathBuf {
        self.folder.join(self.roster.to_string())
    }

    /// An index vouches for the whole roster, which another version may read otherwise.
    fn checksum(&self, body: &[u8]) -> Digest {
        let version = env!("CARGO_PKG_VERSION").as_bytes();
        Digest::of(&[&self.roster.0, &Digest::of(body).0, version].concat())
    }

    fn prune(&self) -> io::Result<()> {
        let mut all = Vec::from_iter(fs::read_dir(&self.folder)?.flatten());
        all.sort_by_cached_key(|file| Reverse(file.metadata().and_then(|it| it.modified()).ok()));
        let mut old = all.iter().skip(INDEXES_KEPT);
        old.try_for_each(|file| fs::remove_file(file.path()))
    }
}
