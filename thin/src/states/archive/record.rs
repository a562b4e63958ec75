use std::path::PathBuf;

use crate::host::fs::hash::{Algorithm, Checksum};
use crate::host::fs::{self, Perms};
use crate::prelude::*;

/// Remembers the hash of the archive that a state unpacked last.
pub struct Record(PathBuf);

impl Record {
    pub fn of(run: &Run, target: &str) -> Result<Self> {
        let key = Algorithm::Sha256.of(&mut format!("{}\n{target}", run.this.id).as_bytes())?;
        Ok(Self(
            run.link().persistent_dir()?.join("archives.v1").join(key),
        ))
    }

    pub fn read(&self) -> Option<Checksum> {
        std::fs::read_to_string(&self.0).ok()?.parse().ok()
    }

    pub fn write(&self, checksum: &Checksum) -> Result<()> {
        fs::make_dirs(self.0.parent().unwrap_or(&self.0), Perms::KEEP)?;
        Ok(fs::write(&self.0, checksum.hex.as_bytes(), Perms::KEEP)?)
    }
}
