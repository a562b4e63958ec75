//! Copies files between the controller, the web and the host. As in Salt, a source that is missing
//! from the tree gives an empty text or False, not an error.

use std::path::{Path, PathBuf};

use rsalt_tree::{Lookup, LookupKind};

use super::file::args::OptionalText;
use super::file::source::{Origin, Place, require_true_name};
use super::file::template::{Template, Variables};
use crate::host::fs::hash::Algorithm;
use crate::host::fs::{self, Perms};
use crate::prelude::*;

pub static FUNCTIONS: Family<Function> = Family::new(
    "cp",
    &[
        CACHE_DIR,
        CACHE_FILE,
        CACHE_FILES,
        GET_DIR,
        GET_FILE,
        GET_FILE_STR,
        GET_TEMPLATE,
        GET_URL,
        HASH_FILE,
        LIST_MASTER_SYMLINKS,
        PUSH,
        PUSH_DIR,
    ],
);

#[derive(Arguments)]
pub struct Saltenv {
    saltenv: Option<String>,
}

impl Saltenv {
    fn of(&self, host: &Host) -> Host {
        host.clone().with_saltenv(self.saltenv.as_deref())
    }
}

/// `None` if the tree or the host has no such file. The web is not asked yet.
fn find(host: &Host, url: &str) -> Result<Option<Origin>> {
    let origin = Origin::new(host, url)?;
    Ok((origin.place == Place::Web || origin.exists(host)?).then_some(origin))
}

fn template(engine: Option<String>, variables: Variables) -> Template {
    Template {
        template: OptionalText(engine),
        variables,
    }
}

/// `template=jinja` asks for the addresses themselves to be rendered.
fn render_address(host: &Host, engine: &Option<String>, text: String) -> Result<String> {
    match engine {
        Some(_) => template(engine.clone(), Variables::bind(Args::new())?).render_text(
            host,
            &text,
            &Dict::new(),
        ),
        None => Ok(text),
    }
}

/// Where a copy goes: into `dest` if that is a folder. `None` if its folder is missing.
fn destination(
    host: &Changer,
    origin: &Origin,
    dest: &str,
    makedirs: bool,
) -> Result<Option<PathBuf>> {
    let mut path = PathBuf::from(dest);
    if !path.is_absolute() {
        return Err(Error::invalid(format!(
            "The destination '{dest}' is not an absolute path"
        )));
    }
    if dest.ends_with('/') || path.is_dir() {
        path.push(origin.file_name());
    }
    let folder = path.parent().unwrap_or(Path::new("/"));
    if makedirs {
        host.make_dirs(folder, Perms::KEEP)?;
    }
    Ok(folder.is_dir().then_some(path))
}

fn copy(host: &Changer, origin: &Origin, dest: &str, makedirs: bool) -> Result<Value> {
    let Some(path) = destination(host, origin, dest, makedirs)? else {
        return Ok(false.into());
    };
    host.copy(&*origin.fetch(host)?, &path, Perms::KEEP)?;
    Ok(path.into())
}

/// Copies a file to the host, and returns its path there.
#[function(changing, kwargs, ignores(gzip))]
pub fn get_file(
    host: &Changer,
    path: String,
    dest: String,
    #[arg(flatten)] saltenv: Saltenv,
    makedirs: bool,
    /// `jinja` renders `path` and `dest`, not the content.
    template: Option<String>,
) -> Result<Value> {
    let host = &host.scoped(|host| saltenv.of(&host));
    match find(host, &render_address(host, &template, path)?)? {
        Some(origin) => copy(
            host,
            &origin,
            &render_address(host, &template, dest)?,
            makedirs,
        ),
        None => Ok("".into()),
    }
}

/// As `cp.get_file`, for any address. Without `dest` it returns the path of a cached copy, and with
/// `dest=None` the content.
#[function(changing)]
pub fn get_url(
    host: &Changer,
    path: String,
    #[arg(default = "")] dest: Option<String>,
    #[arg(flatten)] saltenv: Saltenv,
    makedirs: bool,
    source_hash: Option<String>,
) -> Result<Value> {
    let host = &host.scoped(|host| saltenv.of(&host));
    with_origin(host, &path, source_hash, |origin| match dest.as_deref() {
        None => content(host, origin),
        Some("") => Ok((*origin.fetch(host)?).into()),
        Some(dest) => copy(host, origin, dest, makedirs),
    })
}

/// False if there is no such source.
fn with_origin(
    host: &Host,
    url: &str,
    source_hash: Option<String>,
    work: impl FnOnce(&Origin) -> Result<Value>,
) -> Result<Value> {
    let Some(mut origin) = find(host, url)? else {
        return Ok(false.into());
    };
    origin.checksum = source_hash
        .map(|hash| origin.read_checksum(host, &hash, &[]))
        .transpose()?;
    work(&origin)
}

fn content(host: &Host, origin: &Origin) -> Result<Value> {
    Ok(String::from_utf8_lossy(&fs::read(&*origin.fetch(host)?)?).into())
}

/// Returns the content of a file.
#[function(read_only)]
pub fn get_file_str(host: &Host, path: String, #[arg(flatten)] saltenv: Saltenv) -> Result<Value> {
    let host = &saltenv.of(host);
    with_origin(host, &path, None, |origin| content(host, origin))
}

/// Fetches a file into the host's cache, and returns its path there.
#[function(read_only, unsupported(verify_ssl = true), ignores(use_etag))]
pub fn cache_file(
    host: &Host,
    path: String,
    #[arg(flatten)] saltenv: Saltenv,
    source_hash: Option<String>,
) -> Result<Value> {
    let host = &saltenv.of(host);
    with_origin(host, &path, source_hash, |origin| {
        Ok((*origin.fetch(host)?).into())
    })
}

/// As `cp.cache_file`, for several.
#[function(read_only)]
pub fn cache_files(
    host: &Host,
    #[arg(required)] paths: Words,
    #[arg(flatten)] saltenv: Saltenv,
) -> Result<List> {
    let host = &saltenv.of(host);
    paths
        .iter()
        .map(|path| cache_file(host, path.clone(), Saltenv { saltenv: None }, None))
        .collect()
}

/// Renders a template to a file on the host. Other arguments become its variables.
#[function(changing)]
pub fn get_template(
    host: &Changer,
    path: String,
    dest: String,
    #[arg(default = "jinja", name = "template")] engine: String,
    #[arg(flatten)] saltenv: Saltenv,
    makedirs: bool,
    #[arg(flatten)] variables: Variables,
    #[arg(extra)] kwargs: Dict,
) -> Result<Value> {
    let host = &host.scoped(|host| saltenv.of(&host));
    let Some(origin) = find(host, &path)? else {
        return Ok("".into());
    };
    let text = template(Some(engine), variables).render_file(host, &origin, &kwargs)?;
    let Some(path) = destination(host, &origin, &dest, makedirs)? else {
        return Ok("".into());
    };
    host.write(&path, text.as_bytes(), Perms::KEEP)?;
    Ok(path.into())
}

/// Each file below a `salt://` folder: its path from that folder's parent, and its cached copy.
fn fetch_folder(host: &Host, url: &str) -> Result<Vec<(String, PathBuf)>> {
    let Place::Tree { env, path } = Origin::new(host, url)?.place else {
        return Err(Error::invalid(format!("'{url}' is not a salt:// folder")));
    };
    let manifest = host
        .link()
        .look_up(&Lookup::new(LookupKind::Folder, &env, &path))?;
    host.link().prefetch(&[(env.clone(), path.clone())])?;
    let parent_length = path.rfind('/').map_or(0, |slash| slash + 1);
    let mut files = Vec::new();
    for (name, _) in manifest
        .environment(&env)
        .iter()
        .flat_map(|env| env.files_under(&path))
    {
        require_true_name(name)?;
        files.extend(
            host.link()
                .fetch(&env, name)?
                .map(|copy| (name[parent_length..].to_owned(), copy)),
        );
    }
    Ok(files)
}

/// Copies a folder of the tree into `dest`, and returns the paths of its files there.
#[function(changing, kwargs, ignores(gzip))]
pub fn get_dir(
    host: &Changer,
    path: String,
    dest: String,
    #[arg(flatten)] saltenv: Saltenv,
    /// `jinja` renders `path` and `dest`, not the content.
    template: Option<String>,
) -> Result<Vec<PathBuf>> {
    let host = &host.scoped(|host| saltenv.of(&host));
    let dest = PathBuf::from(render_address(host, &template, dest)?);
    if !dest.is_absolute() {
        return Err(Error::invalid(format!(
            "The destination '{}' is not an absolute path",
            dest.display()
        )));
    }
    let mut written = Vec::new();
    for (name, cached) in fetch_folder(host, &render_address(host, &template, path)?)? {
        let path = dest.join(name);
        host.make_dirs(path.parent().unwrap_or(&dest), Perms::KEEP)?;
        host.copy(cached, &path, Perms::KEEP)?;
        written.push(path);
    }
    Ok(written)
}

/// Fetches a folder of the tree into the host's cache, and returns the paths of its files there.
#[function(read_only, unsupported(include_empty, include_pat, exclude_pat))]
pub fn cache_dir(host: &Host, path: String, #[arg(flatten)] saltenv: Saltenv) -> Result<List> {
    Ok(fetch_folder(&saltenv.of(host), &path)?
        .into_iter()
        .map(|(_, cached)| cached)
        .collect())
}

/// Returns the SHA-256 of a file, as `hsum`.
#[function(read_only)]
pub fn hash_file(host: &Host, path: String, #[arg(flatten)] saltenv: Saltenv) -> Result<Value> {
    let host = &saltenv.of(host);
    let Some(origin) = find(host, &path)? else {
        return Ok("".into());
    };
    Ok(dict! {"hsum" => Algorithm::SHA256.of_file(&*origin.fetch(host)?)?, "hash_type" => "sha256"}.into())
}

/// Returns the symbolic links of the tree, with their targets.
#[function(read_only)]
pub fn list_master_symlinks(
    host: &Host,
    #[arg(flatten)] saltenv: Saltenv,
    #[arg(default = "")] prefix: String,
) -> Result<Dict> {
    let (host, prefix) = (saltenv.of(host), prefix.trim_matches('/'));
    let manifest = host
        .link()
        .look_up(&Lookup::new(LookupKind::Links, host.saltenv(), prefix))?;
    let links = manifest
        .environment(host.saltenv())
        .into_iter()
        .flat_map(|env| &env.symlinks);
    Ok(links.filter(|(path, _)| path.starts_with(prefix)).collect())
}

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
