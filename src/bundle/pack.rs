//! Packs `salt-call` as a thin. The build script includes this file too.

use std::io::{self, Write};

use flate2::Compression;
use flate2::write::GzEncoder;

/// 2001-01-01. A fixed time keeps the archive reproducible.
const BUILD_TIME: u64 = 978_307_200;

/// A tar of `salt-call` and an empty, slightly newer `stamp`. Any later write makes the
/// program newer than the stamp, which is how the shim sees damage without hashing. A host
/// with no `tar` relies on the program coming first, behind one header.
pub fn tar(salt_call: &[u8]) -> io::Result<Vec<u8>> {
    let mut tar = tar::Builder::new(Vec::new());
    let members = [
        ("salt-call", salt_call, 0o700, BUILD_TIME),
        ("stamp", &[], 0o600, BUILD_TIME + 60),
    ];
    for (name, content, mode, mtime) in members {
        let mut header = tar::Header::new_ustar();
        header.set_size(content.len() as u64);
        header.set_mode(mode);
        header.set_mtime(mtime);
        header.set_uid(0);
        header.set_gid(0);
        tar.append_data(&mut header, name, content)?;
    }
    tar.into_inner()
}

pub fn gzip(tar: &[u8], level: u32) -> io::Result<Vec<u8>> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::new(level));
    encoder.write_all(tar)?;
    encoder.finish()
}
