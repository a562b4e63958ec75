//! Copies files between the controller, the web and the host. As in Salt, a source that is missing
//! from the tree gives an empty text or False, not an error. The operator is warned of it.

mod copy_in;
mod copy_out;
mod download;
mod meter;
mod push;

use std::path::{Path, PathBuf};

use rsalt_tree::{Address, Lookup, LookupKind};

use super::file::args::OptionalText;
use super::file::named_copy;
use super::file::source::{Fetched, Origin, Place, require_true_name};
use super::file::template::{Template, Variables};
use crate::host::fs::hash::Algorithm;
use crate::host::fs::{self, Perms};
use crate::prelude::*;

pub static FUNCTIONS: Family<Function> = Family::new(
    "cp",
    &[
        CACHE_DEST,
        CACHE_DIR,
        CACHE_FILE,
        CACHE_FILES,
        CONVERT_CACHE_PATH,
        GET_DIR,
        GET_FILE,
        GET_FILE_STR,
        GET_TEMPLATE,
        GET_URL,
        HASH_FILE,
        IS_CACHED,
        LIST_MASTER_SYMLINKS,
        copy_in::COPY_IN,
        copy_out::COPY_OUT,
        push::PUSH,
        push::PUSH_DIR,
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

/// As [`find`], and says so if there is none.
fn find_or_warn(host: &Host, url: &str) -> Result<Option<Origin>> {
    let found = find(host, url)?;
    if found.is_none() {
        let env = Address::parse(url).and_then(|address| address.env);
        let env = env.unwrap_or(host.saltenv());
        host.warn(format!(
            "Unable to fetch file {url} from saltenv {env}. There is no such file"
        ));
    }
    Ok(found)
}

fn warn_of_gzip(host: &Host, function: &str, gzip: Option<Value>) {
    if gzip.is_some() {
        host.warn(format!(
            "The gzip argument to cp.{function} in salt-ssh is unsupported, so it was ignored"
        ));
    }
}

/// Where the path of the cached copy is not the answer, a name that cannot be made is no failure.
fn fetch_and_name(host: &Host, origin: &Origin) -> Result<Fetched> {
    let fetched = origin.fetch(host)?;
    let _ = origin.name_copy(host, &fetched);
    Ok(fetched)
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
    if !folder.is_dir() {
        host.warn(format!(
            "Nothing was copied, since there is no folder {}. makedirs=True makes it",
            folder.display()
        ));
        return Ok(None);
    }
    Ok(Some(path))
}

fn copy(host: &Changer, origin: &Origin, dest: &str, makedirs: bool) -> Result<Value> {
    if dest.is_empty() {
        return Ok(origin.cache(host)?.into());
    }
    let Some(path) = destination(host, origin, dest, makedirs)? else {
        return Ok(false.into());
    };
    match origin.large(host)? {
        Some(large) if large.is_at(host, &path) => {}
        Some(large) => {
            host.copy(large.fetch_for(host, &path)?, &path, Perms::KEEP)?;
            large.note_place(host, &path);
        }
        None => host.copy(&*fetch_and_name(host, origin)?, &path, Perms::KEEP)?,
    }
    Ok(path.into())
}

/// Copies a file to the host, and returns its path there. An empty `dest` means the cache.
#[function(changing, kwargs)]
pub fn get_file(
    host: &Changer,
    path: String,
    dest: String,
    #[arg(flatten)] saltenv: Saltenv,
    makedirs: bool,
    /// `jinja` renders `path` and `dest`, not the content.
    template: Option<String>,
    /// Has no effect.
    gzip: Option<Value>,
) -> Result<Value> {
    warn_of_gzip(host, "get_file", gzip);
    let host = &host.scoped(|host| saltenv.of(&host));
    match find_or_warn(host, &render_address(host, &template, path)?)? {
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
    let Some(mut origin) = find_or_warn(host, url)? else {
        return Ok(false.into());
    };
    origin.checksum = source_hash
        .map(|hash| origin.read_checksum(host, &hash, &[]))
        .transpose()?;
    work(&origin)
}

fn content(host: &Host, origin: &Origin) -> Result<Value> {
    Ok(String::from_utf8_lossy(&fs::read(&*fetch_and_name(host, origin)?)?).into())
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
        Ok(origin.cache(host)?.into())
    })
}

/// Returns the path that `cp.cache_file` would give, and fetches nothing.
#[function(read_only)]
pub fn cache_dest(host: &Host, url: String, #[arg(flatten)] saltenv: Saltenv) -> Result<PathBuf> {
    let host = &saltenv.of(host);
    Origin::new(host, &url)?.cache_path(host)
}

/// Returns the path of a file's cached copy, or else of its cached rendering, or an empty text.
#[function(read_only)]
pub fn is_cached(host: &Host, path: String, #[arg(flatten)] saltenv: Saltenv) -> Result<PathBuf> {
    let host = &saltenv.of(host);
    let origin = Origin::new(host, &path)?;
    let is_local = matches!(origin.place, Place::Local(_));
    let copy = (!is_local).then(|| origin.cache_path(host)).transpose()?;
    let mut paths = copy.into_iter().chain([origin.rendering_path(host)?]);
    Ok(paths.find(|path| path.is_file()).unwrap_or_default())
}

/// Returns `path`. Under salt-ssh, a template needs this to find the controller's copy of a cached
/// file. Here templates are rendered on the host, beside the only copy.
#[function(read_only)]
pub fn convert_cache_path(
    path: String,
    #[arg(name = "cachedir")] _cachedir: Option<String>,
    #[arg(name = "master", default = true)] _master: bool,
) -> Result<String> {
    Ok(path)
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

/// Renders a template to a file on the host, or with an empty `dest` to the cache. Other arguments become its variables.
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
    let Some(origin) = find_or_warn(host, &path)? else {
        return Ok("".into());
    };
    let text = template(Some(engine), variables).render_file(host, &origin, &kwargs)?;
    if dest.is_empty() {
        return Ok(origin.cache_rendering(host, &text)?.into());
    }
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
        if let Some(fetched) = host.link().fetch(&env, name)? {
            let copy = named_copy::name_tree_file(host, &env, name, &fetched)?;
            files.push((name[parent_length..].to_owned(), copy));
        }
    }
    if files.is_empty() {
        host.warn(format!("There are no files below {url} in saltenv {env}"));
    }
    Ok(files)
}

/// Copies a folder of the tree into `dest`, and returns the paths of its files there.
#[function(changing, kwargs)]
pub fn get_dir(
    host: &Changer,
    path: String,
    dest: String,
    #[arg(flatten)] saltenv: Saltenv,
    /// `jinja` renders `path` and `dest`, not the content.
    template: Option<String>,
    /// Has no effect.
    gzip: Option<Value>,
) -> Result<Vec<String>> {
    warn_of_gzip(host, "get_dir", gzip);
    let host = &host.scoped(|host| saltenv.of(&host));
    let dest = render_address(host, &template, dest)?;
    let files = fetch_folder(host, &render_address(host, &template, path)?)?;
    if !dest.starts_with('/') && !files.is_empty() {
        return Err(Error::invalid(format!(
            "The destination '{dest}' is not an absolute path"
        )));
    }
    let mut written = Vec::new();
    for (name, cached) in files {
        // As in Salt, each path starts with `dest` as it was written.
        let shown = format!("{dest}/{name}");
        let path = PathBuf::from_iter(Path::new(&shown).components());
        host.make_dirs(path.parent().unwrap_or(&path), Perms::KEEP)?;
        host.copy(cached, &path, Perms::KEEP)?;
        written.push(shown);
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
