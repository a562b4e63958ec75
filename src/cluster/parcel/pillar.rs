//! The pillar's sources as blobs: `pillar_roots`, git's checkouts, the folders that external pillars
//! read, and the Python modules that run beside them.

use std::collections::HashSet;
use std::fs;
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rsalt_tree::{ANY_ENV, Digest, expand_roots, modules};
use rsalt_value::{Dict, Value};
use serde::{Deserialize, Serialize};

use super::blobs::{Name, Packer};
use super::own_keys::OwnKeys;
use super::{ParcelError, Result};
use crate::model::{Config, SiteSummary, mirrored};

/// Every worker holds them in memory.
const MAX_BYTES: u64 = 256 << 20;
/// A blob ends after about one path in so many, so an edit sends only its neighbours again.
const PATHS_IN_A_BLOB: u8 = 64;
const VERSION_CONTROL: [&str; 5] = [".git", ".hg", ".svn", ".bzr", "_darcs"];

#[derive(Serialize, Deserialize)]
pub(super) struct SentPillar {
    /// Each is a list of paths with their [`Node`]s.
    pub parts: Vec<Name>,
    ext_pillar: Value,
    working_dir: PathBuf,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Node {
    Folder,
    /// Its content and mode.
    File(Value, u32),
    /// To a folder, by its real path.
    Link(PathBuf),
}

struct Walk<'a> {
    packer: &'a mut Packer,
    keys: &'a OwnKeys,
    /// Its copies of trees are no part of the pillar, but for git's checkouts, which are named.
    cachedir: &'a Path,
    seen: HashSet<PathBuf>,
    part: Vec<(PathBuf, Node)>,
    parts: Vec<Name>,
    bytes: u64,
}

/// It blocks.
pub(super) fn freeze(
    packer: &mut Packer,
    config: &Config,
    summary: &SiteSummary,
    keys: &OwnKeys,
) -> Result<SentPillar> {
    let ext_pillar = config.opts().get("ext_pillar").unwrap_or_default();
    let working_dir = std::env::current_dir().unwrap_or_default();
    let roots = expand_roots(&config.pillar_roots).into_iter();
    let roots = Vec::from_iter(roots.flat_map(|(_, folders)| folders));
    let mut folders = roots.clone();
    with_paths(&ext_pillar, &mut |kind, path| {
        match kind {
            Named::Folder if path.is_absolute() => folders.push(path.to_owned()),
            Named::Folder => folders.extend(roots.iter().map(|root| root.join(path))),
            Named::StackConfig => {
                let pattern = working_dir.join(path.to_string_lossy().replace(ANY_ENV, "*"));
                let names = |folder: &Path| rsalt_pattern::names_in(folder).unwrap_or_default();
                folders.extend(rsalt_pattern::paths(
                    pattern.parent().unwrap_or(&pattern),
                    &names,
                ));
            }
        }
        path.to_owned()
    });
    let checkouts = summary.checkouts.values().flatten().flatten();
    folders.extend(checkouts.map(|it| it.folder.clone()));
    let of_modules = modules::folders(&summary.module_folders, "").into_iter();
    folders.extend(of_modules.map(|(_, folder)| folder));

    let mut walk = Walk {
        packer,
        keys,
        cachedir: &config.cachedir,
        seen: HashSet::new(),
        part: Vec::new(),
        parts: Vec::new(),
        bytes: 0,
    };
    for folder in folders.iter().filter(|it| it.is_dir()) {
        walk.add_root(folder)?;
    }
    walk.end_part()?;
    Ok(SentPillar {
        parts: walk.parts,
        ext_pillar,
        working_dir,
    })
}

impl SentPillar {
    /// That setting, with its folders as they are under `mirror`.
    pub fn ext_pillar(&self, mirror: &Path) -> Option<Value> {
        let setting = with_paths(&self.ext_pillar, &mut |kind, path| match kind {
            Named::Folder if path.is_relative() => path.to_owned(),
            _ => mirrored(mirror, &self.working_dir.join(path)),
        });
        Some(setting).filter(|it| !it.is_none())
    }
}

#[derive(Clone, Copy)]
enum Named {
    /// A relative one starts at a pillar's root.
    Folder,
    /// It reads the files beside it.
    StackConfig,
}

/// `ext_pillar`, with each path of the external pillars that read folders put through `change`.
fn with_paths(ext_pillar: &Value, change: &mut dyn FnMut(Named, &Path) -> PathBuf) -> Value {
    let copy = ext_pillar.deep_copy();
    for entry in copy.to_vec().iter().flatten().filter_map(Value::as_dict) {
        if let Some(configs) = entry.get("stack") {
            entry.insert(
                "stack",
                each_text(&configs, &mut |it| change(Named::StackConfig, it)),
            );
        }
        let mut folder = |root: &Value| each_text(root, &mut |it| change(Named::Folder, it));
        match entry.get("file_tree") {
            Some(Value::Dict(named)) => {
                named.extend(named.get("root_dir").map(|it| ("root_dir", folder(&it))));
            }
            Some(Value::List(given)) => {
                let first = given.iter().take(1).map(|it| folder(&it));
                entry.insert(
                    "file_tree",
                    Value::from_iter(first.chain(given.iter().skip(1))),
                );
            }
            other => entry.extend(other.map(|it| ("file_tree", folder(&it)))),
        }
    }
    copy
}

fn each_text(value: &Value, change: &mut dyn FnMut(&Path) -> PathBuf) -> Value {
    match (value, value.as_str()) {
        (Value::Dict(all), _) => {
            Dict::from_iter(all.iter().map(|(key, it)| (key, each_text(&it, change)))).into()
        }
        (Value::List(all), _) => all.iter().map(|it| each_text(&it, change)).collect(),
        (_, Some(text)) => change(text.as_ref()).as_path().into(),
        (other, None) => other.clone(),
    }
}

impl Walk<'_> {
    /// Each folder goes once, under its real path, and any other way to it is a link.
    fn add_root(&mut self, folder: &Path) -> Result<()> {
        let mut reached = PathBuf::new();
        for part in mirrored(Path::new("/"), folder).components() {
            reached.push(part);
            if reached.is_symlink() {
                let real = reached.canonicalize().map_err(unreadable(&reached))?;
                let link = std::mem::replace(&mut reached, real.clone());
                self.note(link, Node::Link(real))?;
            }
        }
        self.add_folder(&reached)
    }

    fn add_folder(&mut self, real: &Path) -> Result<()> {
        if self.seen.contains(real) {
            return Ok(());
        }
        self.note(real.to_owned(), Node::Folder)?;
        for name in rsalt_pattern::names_in(real).map_err(unreadable(real))? {
            let path = real.join(&name);
            if VERSION_CONTROL.contains(&name.as_str()) || path == self.cachedir {
                continue;
            }
            let metadata = match path.metadata() {
                Err(error) if error.kind() == ErrorKind::PermissionDenied => {
                    return Err(unreadable(&path)(error));
                }
                // A link that leads nowhere.
                Err(_) => continue,
                Ok(metadata) => metadata,
            };
            if metadata.is_dir() {
                self.add_root(&path)?;
            } else if metadata.is_file() && !self.keys.has((metadata.dev(), metadata.ino())) {
                self.count(&path, metadata.len())?;
                let bytes = fs::read(&path).map_err(unreadable(&path))?;
                self.note(
                    path,
                    Node::File(Value::bytes(bytes), metadata.mode() & 0o777),
                )?;
            }
        }
        Ok(())
    }

    fn count(&mut self, path: &Path, bytes: u64) -> Result<()> {
        // Memory is given out in pages.
        self.bytes += bytes.next_multiple_of(4096);
        match self.bytes <= MAX_BYTES {
            true => Ok(()),
            false => Err(ParcelError::Unfit(format!(
                "{} brings the pillar's folders past {} MiB, which is the most that a job on the \
                 cluster takes. Move what is no pillar out of them",
                path.display(),
                MAX_BYTES >> 20
            ))),
        }
    }

    fn note(&mut self, path: PathBuf, node: Node) -> Result<()> {
        let digest = Digest::of(path.as_os_str().as_encoded_bytes());
        if self.seen.insert(path.clone()) {
            self.part.push((path, node));
        }
        match digest.0[0] % PATHS_IN_A_BLOB {
            0 => self.end_part(),
            _ => Ok(()),
        }
    }

    fn end_part(&mut self) -> Result<()> {
        let part = std::mem::take(&mut self.part);
        if !part.is_empty() {
            self.parts.push(self.packer.add(&part)?);
        }
        Ok(())
    }
}

fn unreadable(path: &Path) -> impl Fn(io::Error) -> ParcelError + use<> {
    let path = path.display().to_string();
    move |error| {
        ParcelError::Unfit(format!(
            "cannot read {path}: {error}. A job on the cluster takes all of the pillar's folders"
        ))
    }
}
