//! The thins that this controller can send: its own, embedded when it was built, and those for
//! other CPUs, found as `salt-call-<cpu>` in the package or in the cache folder.

mod development;
mod pack;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use bytes::Bytes;
use rsalt_tree::Digest;
use tokio::sync::{Semaphore, SemaphorePermit};

/// A thin speaks only to a controller of its own version, so folders of thins bear it.
pub const VERSION: &str = env!("CARGO_PKG_VERSION");
/// More would only share the link, until each was slow enough to time out.
const UPLOADS_AT_ONCE: usize = 64;
const EMBEDDED_GZIP: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/thin.tar.gz"));
const EMBEDDED_XZ: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/thin.tar.xz"));

/// A packed `salt-call`. Clones share the archives.
#[derive(Clone)]
pub struct Thin {
    /// The CPU, as Rust names it: `x86_64`, `aarch64`, `arm`, `riscv64`.
    pub arch: String,
    /// Its digest names the thin.
    pub gzip: Archive,
    /// A third smaller, but packing it takes too long to do for a job.
    pub xz: Option<Archive>,
}

#[derive(Clone)]
pub struct Archive {
    /// Its SHA-256, in hex.
    pub digest: String,
    pub bytes: Bytes,
}

impl Archive {
    fn new(bytes: Vec<u8>) -> Self {
        Self {
            digest: Digest::of(&bytes).to_string(),
            bytes: bytes.into(),
        }
    }

    fn embedded(bytes: &'static [u8], digest: &str) -> Option<Self> {
        (!bytes.is_empty()).then(|| Self {
            digest: digest.to_owned(),
            bytes: Bytes::from_static(bytes),
        })
    }
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum ThinError {
    #[error("the host runs {0}, and salt-call needs Linux; raw mode (-r) still works")]
    NotLinux(String),
    #[error(
        "there is no thin for the host's CPU ({cpu}); put the one that scripts/build-thin makes at {}. Raw mode (-r) still works",
        expected.display()
    )]
    Missing { cpu: String, expected: PathBuf },
    #[error("cannot read the thin {}: {cause}", path.display())]
    Unreadable { path: PathBuf, cause: String },
}

/// The thins of one job. Each is packed once, when a host first needs it.
pub struct Thins {
    cachedir: PathBuf,
    others: tokio::sync::Mutex<HashMap<String, Thin>>,
    uploads: Semaphore,
}

impl Thin {
    /// The thin for the controller's own CPU, unless the controller is not built for Linux.
    pub fn embedded() -> Option<Self> {
        if let Some(built) = option_env!("RSALT_THIN_PATH") {
            let program = env::var_os("RSALT_THIN_PATH").unwrap_or_else(|| built.into());
            return development::thin(Path::new(&program));
        }
        Some(Self {
            arch: env!("RSALT_THIN_ARCH").to_owned(),
            gzip: Archive::embedded(EMBEDDED_GZIP, env!("RSALT_THIN_DIGEST_GZ"))?,
            xz: Archive::embedded(EMBEDDED_XZ, env!("RSALT_THIN_DIGEST_XZ")),
        })
    }

    pub fn unpack_program(&self, to: &mut impl io::Write) -> io::Result<()> {
        let mut tar = tar::Archive::new(flate2::read::GzDecoder::new(&*self.gzip.bytes));
        let mut program = tar
            .entries()?
            .next()
            .ok_or(io::ErrorKind::UnexpectedEof)??;
        io::copy(&mut program, to).map(drop)
    }

    fn read(arch: String, path: &Path) -> io::Result<Self> {
        let tar = pack::tar(&fs::read(path)?)?;
        Ok(Self {
            arch,
            gzip: Archive::new(pack::gzip(&tar, 6)?),
            xz: None,
        })
    }
}

impl Thins {
    pub fn new(cachedir: &Path) -> Self {
        Self {
            cachedir: cachedir.to_owned(),
            others: Default::default(),
            uploads: Semaphore::new(UPLOADS_AT_ONCE),
        }
    }

    /// Keep what it returns for as long as the upload takes.
    pub async fn turn_to_upload(&self) -> Option<SemaphorePermit<'_>> {
        self.uploads.acquire().await.ok()
    }

    /// The thin for a CPU that a host named; `system` is what its `uname` said.
    pub async fn for_cpu(&self, cpu: &str, system: &str) -> Result<Thin, ThinError> {
        let is_name = cpu.len() < 32
            && cpu
                .bytes()
                .all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
        if cpu == "none" || !is_name {
            return Err(ThinError::NotLinux(system.chars().take(80).collect()));
        }
        if let Some(own) = Thin::embedded().filter(|thin| thin.arch == cpu) {
            return Ok(own);
        }
        let mut others = self.others.lock().await;
        if let Some(known) = others.get(cpu) {
            return Ok(known.clone());
        }
        let name = format!("salt-call-{cpu}");
        let mut paths = folders(&self.cachedir)
            .into_iter()
            .map(|dir| dir.join(&name));
        let path = paths
            .find(|path| path.is_file())
            .ok_or_else(|| ThinError::Missing {
                cpu: cpu.to_owned(),
                expected: self.cachedir.join("thins").join(VERSION).join(&name),
            })?;
        let (arch, source) = (cpu.to_owned(), path.clone());
        let read = tokio::task::spawn_blocking(move || Thin::read(arch, &source)).await;
        let read = read.map_err(io::Error::other).flatten();
        let thin = read.map_err(|error| ThinError::Unreadable {
            path,
            cause: error.to_string(),
        })?;
        others.insert(cpu.to_owned(), thin.clone());
        Ok(thin)
    }
}

/// Where thins for other CPUs may be, in order.
fn folders(cachedir: &Path) -> Vec<PathBuf> {
    let packaged = env::current_exe().map(|program| program.with_file_name("../lib/rsalt"));
    let both = packaged.into_iter().chain([cachedir.join("thins")]);
    both.map(|dir| dir.join(VERSION)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_embedded_digest_is_that_of_the_archive() {
        let archive = Thin::embedded().unwrap().gzip;
        assert_eq!(archive.digest, Digest::of(&archive.bytes).to_string());
    }

    #[test]
    fn packing_depends_on_the_content_alone() {
        let archive = pack::gzip(&pack::tar(b"program").unwrap(), 6).unwrap();
        assert_eq!(archive[4..8], [0; 4], "the gzip header holds no time");
        let mut tar = tar::Archive::new(flate2::read::GzDecoder::new(archive.as_slice()));
        let members = tar.entries().unwrap().map(|member| {
            let header = member.unwrap().header().clone();
            (header.uid().unwrap(), header.mtime().unwrap())
        });
        assert_eq!(
            Vec::from_iter(members),
            [(0, 978_307_200), (0, 978_307_260)]
        );
    }
}
