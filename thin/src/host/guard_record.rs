//! What a host keeps of a guarded job until it is confirmed or rolled back.
//!
//! The folder `guard-1` holds `terms`, whose being there says that the job is undecided, and
//! `reply`, once the run has ended. No other state run starts meanwhile, so one folder will do.

#![allow(clippy::disallowed_methods, reason = "files of the state folder")]

use std::fs::{self, File, OpenOptions};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use rsalt_tree::Digest;
use rsalt_value::Dict;
use rsalt_wire::{Guard, Jid, Reply};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::state_dir;

const FOLDER: &str = "guard-1";
const TERMS: &str = "terms";
const REPLY: &str = "reply";

/// All that it takes to see a job through with neither its worker nor a controller.
#[derive(Serialize, Deserialize)]
pub struct Terms {
    pub jid: Jid,
    pub id: String,
    pub function: String,
    pub guard: Guard,
    pub opts: Dict,
    pub grains: Dict,
    pub bundle: Option<Digest>,
    pub environment: Vec<(String, String)>,
    pub umask: Option<u32>,
    /// Whether to wipe at the end, and the uploaded thin that goes then.
    pub wipe: bool,
    pub thin: Option<String>,
}

impl Terms {
    pub fn are_of(&self, jid: &Jid, id: &str) -> bool {
        self.jid == *jid && self.id == id
    }
}

pub struct GuardRecord {
    state_dir: PathBuf,
    dir: PathBuf,
}

impl GuardRecord {
    pub fn in_folder(state_dir: &Path) -> Self {
        Self {
            state_dir: state_dir.to_owned(),
            dir: state_dir.join(FOLDER),
        }
    }

    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// Those of the job that is undecided, if one is.
    pub fn terms(&self) -> Option<Terms> {
        state_dir::is_private(&self.dir).then(|| self.read(TERMS))?
    }

    /// Call this under the state lock. It returns once the terms are on disk.
    pub fn begin(&self, terms: &Terms) -> io::Result<()> {
        self.end();
        state_dir::ensure_child(&self.state_dir, FOLDER).map_err(io::Error::other)?;
        self.write(TERMS, terms)?;
        File::open(&self.state_dir)?.sync_all()
    }

    pub fn reply(&self) -> Option<Reply> {
        self.read(REPLY)
    }

    /// After a failure there is none, so an earlier one cannot be taken for the last word.
    pub fn keep_reply(&self, reply: &Reply) -> io::Result<()> {
        self.write(REPLY, reply).inspect_err(|_| {
            let _ = fs::remove_file(self.dir.join(REPLY));
        })
    }

    /// The timer holds this lock while it lives. `None` if one does.
    pub fn lock_timer(&self) -> io::Result<Option<File>> {
        let file = self.open("timer")?;
        Ok(file.try_lock().is_ok().then_some(file))
    }

    /// Notes that a timer takes the job over, and tells how many have.
    pub fn count_takeover(&self) -> u64 {
        let count = || {
            let mut file = self.open("takeovers")?;
            file.write_all(b"\n")?;
            file.sync_all()?;
            io::Result::Ok(file.metadata()?.len())
        };
        // A full disk must not stop a rollback.
        count().unwrap_or(1)
    }

    /// The terms go last, since the next job may use the folder as soon as they have.
    pub fn end(&self) {
        let Ok(entries) = fs::read_dir(&self.dir) else {
            return;
        };
        for entry in entries.flatten().filter(|it| it.file_name() != TERMS) {
            let _ = fs::remove_file(entry.path());
        }
        let _ = fs::remove_file(self.dir.join(TERMS));
        let _ = fs::remove_dir(&self.dir);
        let _ = File::open(&self.state_dir).and_then(|dir| dir.sync_all());
    }

    fn open(&self, name: &str) -> io::Result<File> {
        (OpenOptions::new().append(true).create(true)).open(self.dir.join(name))
    }

    fn read<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        rsalt_wire::read_frame(&mut File::open(self.dir.join(name)).ok()?).ok()
    }

    fn write(&self, name: &str, content: &impl Serialize) -> io::Result<()> {
        let mut file = tempfile::NamedTempFile::new_in(&self.dir)?;
        file.write_all(&rsalt_wire::encode(content).map_err(io::Error::other)?)?;
        file.as_file().sync_all()?;
        file.persist(self.dir.join(name))?;
        File::open(&self.dir)?.sync_all()
    }
}
