//! Edits `/etc/passwd` and its kin, under the lock that the system's own tools take.

use std::fs::{File, OpenOptions};
use std::os::unix::fs::OpenOptionsExt;
use std::time::Duration;

use parking_lot::Mutex;
use rustix::fs::{FlockOperation, fcntl_lock};

use crate::host::accounts::Accounts;
use crate::host::fs::{self, At, Perms};
use crate::prelude::*;

pub const PASSWD: &str = "/etc/passwd";
pub const GROUP: &str = "/etc/group";
pub const SHADOW: &str = "/etc/shadow";
const LOCK: &str = "/etc/.pwd.lock";
/// In tenths of a second; `lckpwdf` waits as long.
const LOCK_TRIES: u32 = 150;

/// The file lock belongs to the process, so it does not keep parallel states apart.
static EDITING: Mutex<()> = Mutex::new(());

/// Sets field `index`, counted from 0, in the record of `name`.
pub fn set_field(host: &Host, file: &str, name: &str, index: usize, value: &str) -> Result<()> {
    check_field(value)?;
    let _editing = EDITING.lock();
    let _lock = lock()?;
    let content = fs::read(file)?;
    let mut lines: Vec<_> = content
        .split(|&byte| byte == b'\n')
        .map(<[u8]>::to_vec)
        .collect();
    let start = format!("{name}:");
    let Some(line) = lines
        .iter_mut()
        .find(|line| line.starts_with(start.as_bytes()))
    else {
        bail!("{file} has no entry for '{name}'");
    };
    let mut fields: Vec<_> = line.split(|&byte| byte == b':').collect();
    fields.resize(fields.len().max(index + 1), b"");
    fields[index] = value.as_bytes();
    *line = fields.join(&b':');
    fs::write(file, &lines.join(&b'\n'), Perms::KEEP)?;
    host.forget::<Accounts>();
    Ok(())
}

/// Refuses text that would become a second field or a second record. It may be a secret.
pub fn check_field(value: &str) -> Result<()> {
    if value.contains([':', '\n', '\r', '\0']) {
        bail!("A field of an account cannot hold a colon or a line break");
    }
    Ok(())
}

fn lock() -> Result<File> {
    let mut options = OpenOptions::new();
    let file = options
        .write(true)
        .create(true)
        .mode(0o600)
        .open(LOCK)
        .at("lock", LOCK)?;
    for _ in 0..LOCK_TRIES {
        if fcntl_lock(&file, FlockOperation::NonBlockingLockExclusive).is_ok() {
            return Ok(file);
        }
        std::thread::sleep(Duration::from_millis(100));
    }
    bail!("Another program is changing accounts, and holds {LOCK}")
}
