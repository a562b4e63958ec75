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

type Records = Vec<Vec<u8>>;

fn rewrite(
    host: &Changer,
    file: &str,
    change: &mut dyn FnMut(&mut Records) -> Result<()>,
) -> Result<()> {
    let _editing = EDITING.lock();
    let _lock = lock()?;
    let content = fs::read(file)?;
    let lines = content.split_inclusive(|&byte| byte == b'\n');
    let mut records = lines
        .map(|line| line.strip_suffix(b"\n").unwrap_or(line).to_vec())
        .collect();
    change(&mut records)?;
    records.push(Vec::new());
    host.write(file, &records.join(&b'\n'), Perms::KEEP)?;
    host.forget::<Accounts>();
    Ok(())
}

fn is_of(record: &[u8], name: &str) -> bool {
    record.split(|&byte| byte == b':').next() == Some(name.as_bytes())
}

/// Sets field `index`, counted from 0, in the record of `name`.
pub fn set_field(host: &Changer, file: &str, name: &str, index: usize, value: &str) -> Result<()> {
    check_field(value)?;
    rewrite(host, file, &mut |records| {
        let Some(record) = records.iter_mut().find(|record| is_of(record, name)) else {
            bail!("{file} has no entry for '{name}'");
        };
        let mut fields: Vec<_> = record.split(|&byte| byte == b':').collect();
        fields.resize(fields.len().max(index + 1), b"");
        fields[index] = value.as_bytes();
        *record = fields.join(&b':');
        Ok(())
    })
}

/// Adds the record of `name`, with these further fields.
pub fn add(host: &Changer, file: &str, name: &str, fields: &[&str]) -> Result<()> {
    fields.iter().try_for_each(|field| check_field(field))?;
    rewrite(host, file, &mut |records| {
        if records.iter().any(|record| is_of(record, name)) {
            bail!("{file} already has an entry for '{name}'");
        }
        records.push(format!("{name}:{}", fields.join(":")).into_bytes());
        Ok(())
    })
}

/// Removes the record of `name`, if the file exists and has one.
pub fn remove(host: &Changer, file: &str, name: &str) -> Result<()> {
    if fs::stat(file)?.is_none() {
        return Ok(());
    }
    rewrite(host, file, &mut |records| {
        records.retain(|record| !is_of(record, name));
        Ok(())
    })
}

/// Makes these the records of `name`, each at its line number.
pub fn replace(host: &Changer, file: &str, name: &str, lines: &[(usize, String)]) -> Result<()> {
    rewrite(host, file, &mut |records| {
        records.retain(|record| !is_of(record, name));
        for (number, line) in lines {
            records.insert(records.len().min(*number), line.clone().into_bytes());
        }
        Ok(())
    })
}

/// Refuses text that would become a second field or a second record. It may be a secret.
pub fn check_field(value: &str) -> Result<()> {
    if value.contains([':', '\n', '\r', '\0']) {
        bail!("A field of an account cannot hold a colon or a line break");
    }
    Ok(())
}

#[expect(clippy::disallowed_methods, reason = "a lock file")]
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
