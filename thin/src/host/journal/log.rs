//! A journal's file: lines of JSON, with old content between them, so that one sync covers both.

#![allow(clippy::disallowed_methods, reason = "files of the state folder")]

use std::cell::Cell;
use std::fs::File;
use std::io::{self, BufRead, BufReader, ErrorKind, Read, Seek, SeekFrom, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use super::entry::Entry;
use crate::host::fs::{self, At};

pub struct Log {
    pub path: PathBuf,
    pub file: File,
    /// Where the last whole entry ends.
    length: Cell<u64>,
    is_name_synced: bool,
}

impl Log {
    pub fn create(path: PathBuf) -> io::Result<Self> {
        let mut options = File::options();
        options.read(true).write(true).create_new(true).mode(0o600);
        Ok(Self {
            file: options.open(&path).at("create", &path)?,
            path,
            length: Cell::new(0),
            is_name_synced: false,
        })
    }

    pub fn open(path: PathBuf) -> io::Result<Self> {
        let file = File::options().read(true).write(true).open(&path);
        Ok(Self {
            file: file.at("read", &path)?,
            path,
            length: Cell::new(0),
            is_name_synced: true,
        })
    }

    /// Each entry with its place, but for a last one that a kill or a power cut has torn.
    /// Damage before the end is an error.
    pub fn read(&self) -> io::Result<Vec<(u64, Entry)>> {
        let end = self.file.metadata()?.len();
        let mut reader = BufReader::new(&self.file);
        reader.rewind()?;
        let (mut entries, mut line, mut place) = (Vec::new(), Vec::new(), 0);
        loop {
            line.clear();
            let mut next = place + reader.read_until(b'\n', &mut line)? as u64;
            // After a power cut, what was not synced may read as zeros.
            if !line.ends_with(b"\n") || line.contains(&0) {
                break;
            }
            let damaged = |_| io::Error::other(format!("it is damaged at byte {place}"));
            let entry = serde_json::from_slice::<Entry>(&line).map_err(damaged);
            match entry.at("read", &self.path)? {
                Entry::Content(size) if size > end.saturating_sub(next) => break,
                Entry::Content(size) => {
                    reader.seek_relative(size as i64)?;
                    next += size;
                }
                entry => entries.push((place, entry)),
            }
            place = next;
        }
        self.length.set(place);
        Ok(entries)
    }

    pub fn length(&self) -> u64 {
        self.length.get()
    }

    /// Returns its place.
    pub fn append(&self, entry: &Entry) -> io::Result<u64> {
        self.write(entry, &mut io::empty(), 0)
            .map(|(place, _)| place)
    }

    /// Returns the place of the first byte.
    pub fn keep(&self, content: &mut File, size: u64) -> io::Result<u64> {
        self.write(&Entry::Content(size), content, size)
            .map(|(_, place)| place)
    }

    fn write(&self, entry: &Entry, content: &mut impl Read, size: u64) -> io::Result<(u64, u64)> {
        let mut line = serde_json::to_vec(entry)?;
        line.push(b'\n');
        let (start, mut file) = (self.length(), &self.file);
        let mut write = || -> io::Result<()> {
            file.seek(SeekFrom::Start(start))?;
            file.write_all(&line)?;
            match size == 0 || io::copy(&mut content.by_ref().take(size), &mut file)? == size {
                true => Ok(()),
                false => Err(io::Error::new(
                    ErrorKind::UnexpectedEof,
                    "a file shrank as it was read",
                )),
            }
        };
        let written = write().at("write", &self.path);
        written.inspect_err(|_| self.cut(start))?;
        self.length.set(start + line.len() as u64 + size);
        Ok((start, self.length() - size))
    }

    /// Drops all from `length` on.
    pub fn cut(&self, length: u64) {
        // If it fails, the next entry writes over what is there.
        let _ = self.file.set_len(length);
        self.length.set(length);
    }

    pub fn sync(&mut self) -> io::Result<()> {
        self.file.sync_data().at("write", &self.path)?;
        if !self.is_name_synced {
            fs::open(self.path.parent().unwrap_or(Path::new("/")))?.sync_all()?;
            self.is_name_synced = true;
        }
        Ok(())
    }

    pub fn content(&self, place: u64, size: u64) -> io::Result<impl Read + '_> {
        (&self.file).seek(SeekFrom::Start(place))?;
        Ok((&self.file).take(size))
    }
}

impl Drop for Log {
    /// Closing would not unlock a copy that a child holds.
    fn drop(&mut self) {
        let _ = self.file.unlock();
    }
}
