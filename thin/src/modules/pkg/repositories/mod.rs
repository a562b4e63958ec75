//! The repositories that packages come from. A change is planned whole before a file is written.

mod apt;
mod apt_keys;
mod apt_sources;
mod rpm;

use std::path::{Path, PathBuf};

pub use apt_keys::remove as remove_apt_key;

use super::{Kind, Options, Packages};
use crate::host::edit_lock;
use crate::host::fs::{self, Mode, Perms};
use crate::prelude::*;

/// As in Salt, an argument that is meant for another package manager has no effect.
#[derive(Arguments)]
#[args(unsupported(consolidate, ppa_auth, basedir, root, uri, uris, suites, types))]
pub struct Definition {
    pub enabled: Option<bool>,
    pub disabled: Option<bool>,
    /// Text, or lines of it, to keep beside the definition.
    pub comments: Vec<String>,
    /// apt: whether to fetch the lists after a change (the default). zypper: `autorefresh`.
    #[arg(alias = "refresh_db")]
    pub refresh: Option<bool>,
    /// apt: the `.list` or `.sources` file for a new source.
    pub file: Option<PathBuf>,
    /// apt: leave nothing else in `file`.
    pub clean_file: bool,
    /// apt: replaces the suite of the line.
    pub dist: Option<String>,
    /// apt: replaces the components of the line.
    pub comps: Words,
    /// apt: replaces the architectures of the line.
    pub architectures: Words,
    /// apt: replaces the `signed-by` of the line.
    pub signedby: Option<String>,
    /// apt: replaces the `trusted` of the line.
    pub trusted: Option<bool>,
    /// apt: the address of the signing key.
    pub key_url: Option<String>,
    /// apt: the signing key itself, armoured.
    pub key_text: Option<String>,
    /// apt: keys to get from `keyserver`.
    pub keyid: Vec<String>,
    pub keyserver: Option<String>,
    /// apt: if False, the key must go to the line's `signed-by` file, and replaces what is there.
    #[arg(default = true)]
    pub aptkey: bool,
    /// apt: accept a `key_url` over plain HTTP.
    #[arg(default = true)]
    pub allow_insecure_key: bool,
    /// dnf and zypper: the repository's `name`.
    pub humanname: Option<String>,
    /// dnf and zypper: any other setting of the repository, such as `baseurl` or `gpgkey`.
    #[arg(extra)]
    pub settings: Dict,
}

impl Definition {
    fn is_enabled(&self) -> Result<bool> {
        match (self.enabled, self.disabled) {
            (Some(_), Some(_)) => bail!("Only one of enabled/disabled is allowed"),
            (enabled, disabled) => Ok(enabled.unwrap_or(disabled != Some(true))),
        }
    }
}

pub trait Repositories {
    fn list(&self) -> Result<Dict>;

    fn get(&self, name: &str) -> Result<Option<Dict>>;

    /// `None` if the repository is as defined.
    fn plan(&self, name: &str, definition: &Definition) -> Result<Option<RepoEdit>>;

    /// `None` if there is no such repository.
    fn plan_removal(&self, name: &str) -> Result<Option<RepoEdit>>;
}

pub fn of(host: &Host) -> Result<Box<dyn Repositories + '_>> {
    match Packages::of(host, &Options::defaults()?)?.manager.kind() {
        Kind::Apt => Ok(Box::new(apt::Sources::read(host)?)),
        kind @ (Kind::Dnf | Kind::Zypper) => Ok(Box::new(rpm::RepoFiles::read(kind)?)),
        Kind::Pacman | Kind::Apk => bail!("Repo management not implemented on this platform"),
    }
}

/// A planned change to the repositories.
#[derive(Default)]
pub struct RepoEdit {
    /// What a dry run reports.
    pub expected: Dict,
    /// What a real run reports.
    pub changes: Dict,
    key: Option<apt_keys::Key>,
    /// The new text of each file, or `None` to remove it.
    files: Vec<(PathBuf, Option<String>)>,
    /// A program to run afterwards, with its arguments.
    command: Option<(&'static str, Vec<String>)>,
    refresh: bool,
}

impl RepoEdit {
    fn adding(name: &str) -> Self {
        Self {
            expected: dict! {"repo" => name},
            changes: dict! {"repo" => name},
            ..Self::default()
        }
    }

    /// The key comes first: a source without its key would break every later refresh.
    pub fn apply(&self, host: &Changer) -> Result<()> {
        if let Some(key) = &self.key {
            key.install(host)?;
        }
        for (path, text) in &self.files {
            match text {
                Some(text) => write_public(host, path, text.as_bytes())?,
                None => drop(host.remove(path)?),
            }
        }
        edit_lock::release_all();
        self.announce(host)
            .map_err(|error| error.with_changes(self.changes.clone()))
    }

    fn announce(&self, host: &Changer) -> Result<()> {
        let options = Options::defaults()?;
        let packages = Packages::of(host, &options)?;
        packages.lists_are_stale();
        if let Some((program, args)) = &self.command {
            packages.tool.line(program).args(args).apply(host)?;
        }
        packages.refresh_lists_if(Some(self.refresh))
    }

    pub fn file_names(&self) -> String {
        self.files
            .iter()
            .map(|(path, _)| path.display().to_string())
            .collect::<Vec<_>>()
            .join(", ")
    }
}

/// apt reads keys as a user of its own, so a new file must be readable whatever the umask.
fn write_public(host: &Changer, path: &Path, content: &[u8]) -> Result<()> {
    if let Some(folder) = path.parent() {
        host.make_dirs(folder, Perms::KEEP.with_mode(Some(Mode::new(0o755))))?;
    }
    let new_mode = (!path.exists()).then(|| Mode::new(0o644));
    Ok(host.write(path, content, Perms::KEEP.with_mode(new_mode))?)
}

/// The files of a folder that have one of the extensions, sorted, with their lines.
fn read_folder(folder: &str, extensions: &[&str]) -> Result<Vec<(PathBuf, Vec<String>)>> {
    let entries = fs::walk(folder, Some(1))?.into_iter();
    let mut paths: Vec<PathBuf> = entries.map(|entry| entry.path).collect();
    paths.retain(|path| {
        path.is_file()
            && extensions
                .iter()
                .any(|it| path.extension() == Some(it.as_ref()))
    });
    paths
        .into_iter()
        .map(|path| Ok((path.clone(), read_lines(&path)?)))
        .collect()
}

fn read_lines(path: &Path) -> Result<Vec<String>> {
    edit_lock::claim(path)?;
    if !path.exists() {
        return Ok(Vec::new());
    }
    let bytes = fs::read(path)?;
    let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
    Ok(text.lines().map(str::to_owned).collect())
}

fn join_lines(lines: &[String]) -> String {
    lines.iter().flat_map(|line| [line, "\n"]).collect()
}
