//! Hands a secret to a program without putting it on the command line.

#![allow(clippy::disallowed_methods, reason = "the lowest layer")]

use std::io::Write;

use tempfile::NamedTempFile;

use super::{Host, accounts, scratch};
use crate::error::{Error, Explain, Result};

impl Host {
    /// A temporary file that only `reader`, or else the current state's user, can read.
    pub fn private_file(&self, content: &[u8], reader: Option<&str>) -> Result<NamedTempFile> {
        let mut file = scratch::file().explain(|| "Cannot make a temporary file")?;
        file.write_all(content)
            .explain(|| "Cannot write a temporary file")?;
        if let Some(name) = reader.or(self.runas()) {
            let user = accounts::user(self, name)?
                .ok_or_else(|| Error::new(format!("User {name} does not exist")))?;
            std::os::unix::fs::fchown(file.as_file(), Some(user.uid), None)
                .explain(|| format!("Cannot give a temporary file to {name}"))?;
        }
        Ok(file)
    }
}
