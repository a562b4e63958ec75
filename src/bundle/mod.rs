//! The thins that this controller can send: its own, embedded when it was built, and those for
//! other CPUs, found as `thins/salt-call-<cpu>` beside the program or in the cache folder.

mod pack;

use std::path::{Path, PathBuf};
use std::{env, fs, io};

use bytes::Bytes;
use rsalt_tree::Digest;

const EMBEDDED: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/thin.tar.gz"));

/// A packed `salt-call`. Clones share the archive.
#[derive(Clone)]
pub struct Thin {
    /// The CPU, as Rust names it: `x86_64`, `aarch64`, `arm`, `riscv64`.
    pub arch: String,
    /// The archive's SHA-256, in hex.
    pub digest: String,
    pub archive: Bytes,
}

impl Thin {
    /// The thin for the controller's own CPU, unless the controller is not built for Linux.
    pub fn embedded() -> Option<Self> {
        Some(Self {
            arch: env!("RSALT_THIN_ARCH").to_owned(),
            digest: env!("RSALT_THIN_DIGEST").to_owned(),
            archive: Bytes::from_static(EMBEDDED),
        })
        .filter(|thin| !thin.archive.is_empty())
    }

    /// The thin for a CPU, if one is installed. This reads and packs it, so it blocks.
    pub fn find(arch: &str, cachedir: &Path) -> io::Result<Option<Self>> {
        let name = format!("salt-call-{arch}");
        let mut paths = folders(cachedir).into_iter().map(|dir| dir.join(&name));
        let Some(path) = paths.find(|path| path.is_file()) else {
            return Ok(None);
        };
        let archive = pack::pack(&fs::read(path)?, 6)?;
        Ok(Some(Self {
            arch: arch.to_owned(),
            digest: Digest::of(&archive).to_string(),
            archive: archive.into(),
        }))
    }
}

/// Where thins for other CPUs may be, in order.
pub fn folders(cachedir: &Path) -> Vec<PathBuf> {
    let program = env::current_exe().ok();
    let beside = program.as_deref().and_then(Path::parent).into_iter();
    let installed = beside.flat_map(|bin| [bin.join("thins"), bin.join("../lib/rsalt/thins")]);
    installed.chain([cachedir.join("thins")]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_embedded_digest_is_that_of_the_archive() {
        let thin = Thin::embedded().unwrap();
        assert_eq!(thin.digest, Digest::of(&thin.archive).to_string());
    }

    #[test]
    fn packing_depends_on_the_content_alone() {
        let archive = pack::pack(b"program", 6).unwrap();
        assert_eq!(archive[4..8], [0; 4], "the gzip header holds no time");
        let mut tar = tar::Archive::new(flate2::read::GzDecoder::new(archive.as_slice()));
        let members = tar.entries().unwrap().map(|member| {
            let header = member.unwrap().header().clone();
            (header.uid().unwrap(), header.mtime().unwrap())
        });
        assert_eq!(Vec::from_iter(members), [(0, 978_307_200), (0, 978_307_260)]);
    }
}
