use std::collections::HashSet;
use std::ffi::OsStr;
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::host::fs::hash::{Algorithm, Checksum};
use crate::host::fs::{self, At, Perms};
use crate::host::scratch;
use crate::prelude::*;

/// What a state remembers of its archive: the hash of the last, the members that its options left
/// out, and that one is not finished.
pub struct Record(PathBuf);

impl Record {
    pub fn of(run: &Host, state_id: &str, target: &str) -> Result<Self> {
        let key = Algorithm::SHA256.of(&mut format!("{state_id}\n{target}").as_bytes())?;
        Ok(Self(
            run.link().persistent_dir()?.join("archives.v1").join(key),
        ))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    /// The same in each run of the state.
    pub fn key(&self) -> String {
        fs::path::show(&self.0)
    }

    fn mark(&self) -> PathBuf {
        self.0.with_extension("unfinished")
    }

    pub fn is_unfinished(&self) -> bool {
        self.mark().exists()
    }

    /// Marks the work as unfinished. The file keeps a second run of the state waiting.
    pub fn begin(&self) -> Result<File> {
        let (folder, mark) = (self.0.parent().unwrap_or(&self.0), self.mark());
        scratch::make_dirs(folder, Perms::KEEP)?;
        loop {
            let file = scratch::create(&mark).at("write", &mark)?;
            file.lock().at("lock", &mark)?;
            // The run that held the lock has removed its mark.
            if self.is_unfinished() {
                fs::open(folder)?.sync_all().at("write", &mark)?;
                return Ok(file);
            }
        }
    }

    pub fn finish(&self) -> Result<()> {
        Ok(scratch::remove(self.mark()).map(drop)?)
    }

    /// The members that the last extraction left out, if it had this `selection`.
    pub fn excluded(&self, selection: &str) -> HashSet<PathBuf> {
        let stored = fs::read(self.0.with_extension("excluded")).unwrap_or_default();
        let mut fields = stored.split(|&byte| byte == 0);
        if fields.next() != Some(selection.as_bytes()) {
            return HashSet::new();
        }
        fields.map(|name| OsStr::from_bytes(name).into()).collect()
    }

    pub fn write_excluded(&self, selection: &str, members: &[&Path]) -> Result<()> {
        let mut fields = vec![selection.as_bytes()];
        fields.extend(members.iter().map(|name| name.as_os_str().as_bytes()));
        let path = self.0.with_extension("excluded");
        Ok(scratch::write(path, &fields.join(&0), Perms::KEEP)?)
    }

    pub fn read(&self) -> Option<Checksum> {
        std::fs::read_to_string(&self.0).ok()?.parse().ok()
    }

    pub fn write(&self, checksum: &Checksum) -> Result<()> {
        scratch::make_dirs(self.0.parent().unwrap_or(&self.0), Perms::KEEP)?;
        Ok(scratch::write(
            &self.0,
            checksum.hex.as_bytes(),
            Perms::KEEP,
        )?)
    }
}
