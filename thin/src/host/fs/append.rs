//! Adds to a file in place, so that programs which have it open lose nothing.

use std::fs::File;
use std::io::{self, ErrorKind, Seek, Write};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};

use rustix::fs::FallocateFlags;
use rustix::io::Errno;

use super::At;
use super::path::realpath;
use super::text::Format;
use crate::host::edit_lock;

/// Adds `lines` after the last line of a file that exists, and ends that line if it is open.
pub fn append(path: impl AsRef<Path>, lines: &str, format: Format) -> io::Result<()> {
    let path = path.as_ref();
    let write = || {
        let mut file = File::options().read(true).append(true).open(path)?;
        let length = file.metadata()?.len();
        let line_feed = format.line_feed()?;
        let mut last = line_feed.clone();
        if length > format.encode("")?.len() as u64 {
            // Files in /sys are shorter than they say, and then count as ended.
            file.read_at(&mut last, length.saturating_sub(line_feed.len() as u64))?;
        }
        let gap = if last == line_feed { "" } else { "\n" };
        let content = format.without_mark().encode(&format!("{gap}{lines}"))?;
        write_whole(&mut file, length, &content)?;
        match file.sync_data() {
            // A device, or a file of the kernel's.
            Err(error) if error.kind() == ErrorKind::InvalidInput => Ok(()),
            synced => synced,
        }
    };
    edit_lock::appending(path, write).at("write", path)
}

fn write_whole(file: &mut File, length: u64, content: &[u8]) -> io::Result<()> {
    let size = content.len() as u64;
    if let Err(full @ (Errno::NOSPC | Errno::DQUOT)) =
        rustix::fs::fallocate(&*file, FallocateFlags::KEEP_SIZE, length, size)
    {
        return Err(full.into());
    }
    // One call, so that no other writer's line lands in the middle.
    let written = file.write(content)? as u64;
    if written == size {
        return Ok(());
    }
    // Takes back the part that fitted, unless more has followed it.
    let end = file.stream_position()?;
    if file.metadata()?.len() == end {
        file.set_len(end.saturating_sub(written))?;
    }
    Err(io::Error::other(
        "No space left on device, or the file is at its largest size",
    ))
}

/// Whether any process has the file open, of those that this user may look into.
pub fn is_in_use(path: &Path) -> bool {
    let inode = |path: &Path| path.metadata().ok().map(|meta| (meta.dev(), meta.ino()));
    let entries = |folder: PathBuf| folder.read_dir().into_iter().flatten().flatten();
    let (wanted, name) = (inode(path), realpath(path));
    entries("/proc".into())
        .flat_map(|process| entries(process.path().join("fd")))
        .map(|descriptor| descriptor.path())
        // By name first, since to examine a file on a dead network mount would hang.
        .filter(|link| {
            link.read_link()
                .is_ok_and(|it| it.file_name() == name.file_name())
        })
        .any(|link| inode(&link) == wanted)
}
