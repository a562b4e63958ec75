//! Cached files under their own names, laid out as in Salt's cache, for callers that use the path.

#![allow(clippy::disallowed_methods, reason = "files of the state folder")]

use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};

use rsalt_tree::Digest;

use super::source::{Origin, Place};
use crate::host::fs::{self, Mode, Perms};
use crate::host::scratch;
use crate::prelude::*;

/// In the state folder. The number is the format's version.
pub const FOLDER: &str = "named-1";
const OF_THE_TREE: &str = "files";
/// Downloads and rendered templates.
const OF_ELSEWHERE: &str = "extrn_files";

impl Origin {
    /// Where [`Self::cache`] puts it. A file of the host is its own copy.
    pub fn cache_path(&self, host: &Host) -> Result<PathBuf> {
        match &self.place {
            Place::Tree { env, path } => in_cache(host, OF_THE_TREE, env, path),
            Place::Local(path) => Ok(path.clone()),
            Place::Web => self.rendering_path(host),
        }
    }

    /// Where [`Self::cache_rendering`] puts it.
    pub fn rendering_path(&self, host: &Host) -> Result<PathBuf> {
        let (env, path) = match &self.place {
            Place::Tree { env, path } => (env.as_str(), path.clone()),
            Place::Local(path) => (host.saltenv(), fs::path::show(fs::path::realpath(path))),
            Place::Web => (host.saltenv(), web_name(&self.to_string())),
        };
        in_cache(host, OF_ELSEWHERE, env, &path)
    }

    /// Fetches it, and returns the path of a copy that has its name.
    pub fn cache(&self, host: &Host) -> Result<PathBuf> {
        self.name_copy(host, &self.fetch(host)?)
    }

    /// As [`Self::cache`], for what [`Self::fetch`] has brought already.
    pub fn name_copy(&self, host: &Host, fetched: &Path) -> Result<PathBuf> {
        let path = self.cache_path(host)?;
        if !matches!(self.place, Place::Local(_)) {
            link(host, fetched, &path)?;
        }
        Ok(path)
    }

    pub fn cache_rendering(&self, host: &Host, text: &str) -> Result<PathBuf> {
        let path = self.rendering_path(host)?;
        make_way(host, &path)?;
        // It may be a link to the download.
        scratch::remove(&path)?;
        scratch::write(&path, text.as_bytes(), private())?;
        Ok(path)
    }
}

/// Gives a file that [`crate::host::Link::fetch`] has brought its name.
pub fn name_tree_file(host: &Host, env: &str, path: &str, fetched: &Path) -> Result<PathBuf> {
    let named = in_cache(host, OF_THE_TREE, env, path)?;
    link(host, fetched, &named)?;
    Ok(named)
}

fn private() -> Perms {
    Perms::KEEP.with_mode(Some(Mode::PRIVATE))
}

fn in_cache(host: &Host, kind: &str, env: &str, path: &str) -> Result<PathBuf> {
    let relative = PathBuf::from(format!("{kind}/{env}/{path}"));
    if relative.components().any(|it| it == Component::ParentDir) {
        bail!("'{path}' in saltenv '{env}' would be cached outside the cache");
    }
    let root = host.link().call().state_dir.join(FOLDER);
    Ok(root.join(PathBuf::from_iter(relative.components())))
}

/// A login is left out, and a query, which may hold a token, goes by its digest.
fn web_name(url: &str) -> String {
    let rest = url.split_once("://").map_or(url, |(_, rest)| rest);
    let rest = rest.split('#').next().unwrap_or(rest);
    let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
    let (server, path) = rest.split_once('/').unwrap_or((rest, ""));
    let server = server.rsplit('@').next().unwrap_or(server).replace(':', "");
    let mut name = server + &fs::path::normpath(&format!("/./{path}"));
    if path.is_empty() || path.ends_with('/') {
        name += "/index.html";
    }
    if !query.is_empty() {
        name += &format!("-{:.16}", Digest::of(query.as_bytes()).to_string());
    }
    name
}

/// What was a file may be a folder by now, and the other way round.
fn make_way(host: &Host, path: &Path) -> Result<()> {
    let root = host.link().persistent_dir()?.join(FOLDER);
    for above in path.ancestors().take_while(|it| it.starts_with(&root)) {
        let is_in_the_way = |meta: std::fs::Metadata| meta.is_dir() == (above == path);
        if above.symlink_metadata().is_ok_and(is_in_the_way) {
            scratch::remove(above)?;
        }
    }
    Ok(scratch::make_dirs(
        path.parent().unwrap_or(&root),
        Perms::KEEP,
    )?)
}

/// A hard link takes no room. But a file of a local state tree is not ours to share.
fn link(host: &Host, fetched: &Path, path: &Path) -> Result<()> {
    let identity = |path: &Path| path.symlink_metadata().map(|it| (it.dev(), it.ino())).ok();
    if identity(path).is_some_and(|it| Some(it) == identity(fetched)) {
        return Ok(());
    }
    make_way(host, path)?;
    let draft = path.with_file_name(format!(".rsalt-{:016x}~", rand::random::<u64>()));
    let is_ours = fetched.starts_with(&host.link().call().state_dir);
    if !is_ours || std::fs::hard_link(fetched, &draft).is_err() {
        scratch::remove(path)?;
        return Ok(scratch::copy(fetched, path, private())?);
    }
    let named = std::fs::rename(&draft, path);
    // A rename over another link to the same file leaves both.
    scratch::remove(&draft)?;
    named.explain(|| format!("Cannot write {}", path.display()))
}
