//! Receives `cp.push` into `cachedir/minions/<id>/files`, if `file_recv` allows it.

use std::io::{self, Write};
use std::path::{Component, Path, PathBuf};

use tempfile::NamedTempFile;

use super::{ServeError, grains_cache, make_private_dir};
use crate::model::Config;

const MAX_FILES: usize = 10_000;
const MAX_DEPTH: usize = 64;

/// One host's pushes in one job.
#[derive(Default)]
pub struct Pushes {
    current: Option<Partial>,
    bytes: u64,
    files: usize,
}

struct Partial {
    target: PathBuf,
    file: NamedTempFile,
    len: u64,
}

impl Pushes {
    pub fn take(
        &mut self,
        config: &Config,
        id: &str,
        path: &str,
        offset: u64,
        bytes: &[u8],
        last: bool,
    ) -> Result<(), ServeError> {
        let refuse = |why: String| Err(ServeError::Refused(why));
        let begun = self.current.take();
        if !config.settings.file_recv {
            return refuse("cp.push is off; set file_recv: True in the master config".to_owned());
        }
        let max_mib = config.settings.file_recv_max_size;
        self.bytes += bytes.len() as u64;
        self.files += usize::from(offset == 0);
        if self.bytes > max_mib.saturating_mul(1 << 20) || self.files > MAX_FILES {
            return refuse(format!(
                "a host may push {max_mib} MiB (file_recv_max_size) and {MAX_FILES} files in one job"
            ));
        }
        let relative = Path::new(path.trim_start_matches('/'));
        let parts = Vec::from_iter(relative.components());
        if !(1..=MAX_DEPTH).contains(&parts.len())
            || !parts
                .iter()
                .all(|part| matches!(part, Component::Normal(_)))
        {
            return refuse(format!("{path:?} is not a plain path"));
        }
        let home = config
            .cachedir
            .join("minions")
            .join(grains_cache::file_name(id));
        let target = home.join("files").join(relative);
        let partial =
            match begun.filter(|partial| partial.target == target && partial.len == offset) {
                _ if offset == 0 => Partial::new(&home, target.clone()),
                Some(partial) => Ok(partial),
                None => return refuse("the push was interrupted; run it again".to_owned()),
            };
        let rest = partial.and_then(|partial| partial.append(bytes, last));
        self.current = rest.map_err(|error| ServeError::Unwritable {
            path: target,
            cause: error.to_string(),
        })?;
        Ok(())
    }
}

impl Partial {
    fn new(home: &Path, target: PathBuf) -> io::Result<Self> {
        make_private_dir(home)?;
        Ok(Self {
            target,
            file: NamedTempFile::new_in(home)?,
            len: 0,
        })
    }

    fn append(mut self, bytes: &[u8], last: bool) -> io::Result<Option<Self>> {
        self.file.write_all(bytes)?;
        self.len += bytes.len() as u64;
        if !last {
            return Ok(Some(self));
        }
        self.target.parent().map_or(Ok(()), make_private_dir)?;
        self.file.persist(&self.target)?;
        Ok(None)
    }
}
