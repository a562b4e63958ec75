//! Copies files from the host to the controller.

use std::path::PathBuf;

use crate::host::fs;
use crate::prelude::*;

/// Copies a file to this host's folder on the controller, which must have `file_recv` on.
#[function(changing)]
pub fn push(
    host: &Changer,
    path: PathBuf,
    /// Store a link under its own name, not its target's.
    keep_symlinks: bool,
    /// The path to store it under, instead of its own.
    upload_path: Option<String>,
    remove_source: bool,
) -> Result<bool> {
    if !path.is_absolute() || !path.is_file() {
        bail!("{} is not the absolute path of a file", path.display());
    }
    let path = if keep_symlinks {
        path
    } else {
        path.canonicalize()?
    };
    host.link().push(
        &path,
        upload_path.as_deref().unwrap_or(&path.to_string_lossy()),
    )?;
    if remove_source {
        host.remove(&path)?;
    }
    Ok(true)
}

/// As `cp.push`, for every file below a folder.
#[function(changing)]
pub fn push_dir(
    host: &Changer,
    path: PathBuf,
    /// Only the files whose name matches this.
    glob: Option<String>,
    upload_path: Option<PathBuf>,
) -> Result<bool> {
    if !path.is_absolute() {
        bail!("{} is not an absolute path", path.display());
    }
    let root = path.canonicalize().explain(|| path.display())?;
    if root.is_file() {
        return push(
            host,
            root,
            false,
            upload_path.map(|path| path.to_string_lossy().into()),
            false,
        );
    }
    for entry in fs::walk(&root, None)? {
        let name = entry.path.file_name().unwrap_or_default().to_string_lossy();
        if entry.path.is_file()
            && glob
                .as_ref()
                .is_none_or(|glob| rsalt_pattern::glob(glob, &name))
        {
            let stored = upload_path
                .as_ref()
                .unwrap_or(&root)
                .join(entry.path.strip_prefix(&root)?);
            host.link().push(&entry.path, &stored.to_string_lossy())?;
        }
    }
    Ok(true)
}
