//! The thin of a build by `scripts/cargo`. It is read when the controller runs, so that an edit of
//! the thin does not compile the controller again. It is offered as xz too only if `RSALT_THIN_XZ` names
//! that archive, since every test would pay for unpacking it.

use std::io::{self, Write};
use std::path::Path;
use std::sync::OnceLock;
use std::{env, fs};

use super::{Archive, Thin, pack};

pub fn thin(program: &Path) -> Option<Thin> {
    static THIN: OnceLock<Option<Thin>> = OnceLock::new();
    let once = || match read(program) {
        Ok(thin) => Some(thin),
        Err(error) => {
            log::error!("cannot pack {}: {error}", program.display());
            None
        }
    };
    THIN.get_or_init(once).clone()
}

fn read(program: &Path) -> io::Result<Thin> {
    let xz = env::var_os("RSALT_THIN_XZ").map(fs::read).transpose()?;
    Ok(Thin {
        arch: env::consts::ARCH.to_owned(),
        gzip: Archive::new(archive(program)?),
        xz: xz.map(Archive::new),
    })
}

/// Packing takes a second, so the archive is kept beside the program, with the program's time.
fn archive(program: &Path) -> io::Result<Vec<u8>> {
    let kept = program.with_extension("tar.gz");
    let built = program.metadata()?.modified()?;
    if kept.metadata().and_then(|kept| kept.modified()).ok() == Some(built) {
        return fs::read(kept);
    }
    let archive = pack::gzip(&pack::tar(&fs::read(program)?)?, 1)?;
    let mut file = tempfile::Builder::new()
        .permissions(program.metadata()?.permissions())
        .tempfile_in(program.with_file_name(""))?;
    file.write_all(&archive)?;
    file.as_file().set_modified(built)?;
    file.persist(kept)?;
    Ok(archive)
}
