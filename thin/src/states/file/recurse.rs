use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::clean;
use super::directory::Directory;
use super::managed::Managed;
use super::symlink::Symlink;
use crate::define::Declared;
use crate::host::fs::path;
use crate::host::link::Destination;
use crate::modules::file::args::{AbsPath, NewFolderMode, PathPatterns};
use crate::modules::file::ownership::{Owner, Ownership};
use crate::modules::file::source::{Origin, Place, require_true_name};
use crate::prelude::*;

/// Copies a directory of the state tree to the host. Other arguments, such as `template`,
/// `context`, `replace` and `backup`, go to `file.managed` for each file.
#[derive(Arguments)]
#[args(ignores(env, makedirs, win_owner, win_perms, win_deny_perms, win_inheritance))]
pub struct Recurse {
    name: AbsPath,
    #[arg(flatten)]
    selection: Selection,
    /// Remove all that neither the source nor the required states have.
    clean: bool,
    #[arg(flatten)]
    ownership: Ownership,
    dir_mode: Option<Value>,
    /// A mode, or `keep` for that of each source.
    file_mode: Option<Value>,
    /// The mode of directories that are made for links.
    sym_mode: Option<Value>,
    /// Let a link replace a file or directory.
    force_symlinks: bool,
    #[arg(extra)]
    for_each_file: Dict,
}

/// Which part of the tree a `file.recurse` copies.
#[derive(Arguments)]
pub struct Selection {
    /// A `salt://` directory, or a list, of which the first that exists is used.
    #[arg(required)]
    source: Vec<String>,
    /// Use all the sources. For a path that several have, the first wins.
    merge: bool,
    /// Copy empty directories too.
    include_empty: bool,
    /// Copy only these: globs, or regular expressions after `E@`.
    include_pat: PathPatterns,
    /// Neither copy nor clean these.
    exclude_pat: PathPatterns,
    /// How many levels of directories to go down.
    maxdepth: Option<usize>,
    /// Copy links as links.
    keep_symlinks: bool,
}

#[derive(Clone)]
pub enum Item {
    Folder,
    File { url: String },
    Link { target: String },
}

/// By path on the host, so that a folder comes before what it holds.
pub struct Listing(BTreeMap<PathBuf, Item>);

impl Listing {
    pub fn paths(&self) -> Vec<PathBuf> {
        self.0.keys().cloned().collect()
    }

    /// Adds an item, unless an earlier one has its path, is a file or link above it, or lies below
    /// this file or link.
    fn add(&mut self, path: PathBuf, item: Item) {
        let is_leaf = |above: &Path| {
            self.0
                .get(above)
                .is_some_and(|item| !matches!(item, Item::Folder))
        };
        let next = self.0.range(path.clone()..).next();
        let holds_others = next.is_some_and(|(other, _)| other.starts_with(&path));
        if !path.ancestors().any(is_leaf) && (matches!(item, Item::Folder) || !holds_others) {
            if let (Item::File { .. }, Some(folder)) = (&item, path.parent()) {
                self.0.insert(folder.to_owned(), Item::Folder);
            }
            self.0.entry(path).or_insert(item);
        }
    }
}

impl Selection {
    /// That of another state, from its low chunk.
    pub fn of(low: &Dict) -> Result<Self> {
        let names = Self::SIGNATURE.params().map(|param| param.name);
        let given = names.filter_map(|name| Some((name, low.get(name)?)));
        Self::bind(given.fold(Args::new(), |args, (name, value)| args.kwarg(name, value)))
    }

    fn wants(&self, relative: &str) -> Result<bool> {
        Ok(self
            .maxdepth
            .is_none_or(|depth| relative.matches('/').count() <= depth)
            && (self.include_pat.is_empty() || self.include_pat.matches(relative)?)
            && !self.exclude_pat.matches(relative)?)
    }

    pub fn list(&self, root: &Path, host: &Host) -> Result<Listing> {
        let (mut listing, mut found) = (Listing(BTreeMap::new()), false);
        for source in &self.source {
            let Place::Tree { env, path: folder } = Origin::new(host, source)?.place else {
                bail!("Recurse failed: Invalid source '{source}' (must be a salt:// URI)");
            };
            if found && !self.merge {
                continue;
            }
            let lookup = rsalt_tree::Lookup::new(rsalt_tree::LookupKind::Folder, &env, &folder);
            let manifest = host.link().look_up(&lookup)?;
            let tree = manifest
                .environment(&env)
                .filter(|tree| folder.is_empty() || tree.dirs.contains(&folder));
            let Some(tree) = tree else {
                continue;
            };
            found = true;
            let links = tree.symlinks.iter().filter(|_| self.keep_symlinks);
            let links = links.map(|(path, target)| {
                (
                    path,
                    Item::Link {
                        target: target.clone(),
                    },
                )
            });
            let files = tree.files_under(&folder);
            let files = files.map(|(path, _)| {
                (
                    path,
                    Item::File {
                        url: format!("salt://{path}?saltenv={env}"),
                    },
                )
            });
            let folders = tree
                .dirs
                .iter()
                .filter(|_| self.include_empty)
                .map(|path| (path, Item::Folder));
            let prefix = path::join(&folder, "");
            // The tree also lists what a link leads to. That stays out even where the link does.
            let is_behind_link = |path: &str| {
                let ends = path
                    .match_indices('/')
                    .map(|(end, _)| end)
                    .chain([path.len()]);
                let mut inside = ends.filter(|end| *end > prefix.len());
                self.keep_symlinks && inside.any(|end| tree.symlinks.contains_key(&path[..end]))
            };
            let links = links.filter(|(path, _)| {
                !is_behind_link(path.rsplit_once('/').map_or("", |(above, _)| above))
            });
            let others = files
                .chain(folders)
                .filter(|(path, _)| !is_behind_link(path));
            for (path, item) in links.chain(others) {
                if let Some(relative) = path
                    .strip_prefix(&prefix)
                    .filter(|relative| !matches!(*relative, "" | "."))
                    && self.wants(relative)?
                {
                    require_true_name(path)?;
                    listing.add(root.join(relative), item);
                }
            }
        }
        if !found {
            bail!("Recurse failed: none of the specified sources were found");
        }
        Ok(listing)
    }
}

pub struct Plan {
    this: Declared,
    owner: Owner,
    /// They are checked again in their turn, since each may clear the way for the next.
    pending: Vec<(PathBuf, Item)>,
    strays: Vec<PathBuf>,
}

/// The reports of the single paths, as one.
#[derive(Default)]
struct Summary {
    failed: bool,
    sections: Vec<String>,
    changes: Dict,
}

impl Summary {
    fn add(&mut self, path: &Path, report: Report) {
        self.failed |= report.result == Some(false);
        if report.result != Some(true) {
            self.sections
                .push(format!("#### {} ####\n{}", path.display(), report.comment));
        }
        if !report.changes.is_empty() {
            self.changes.insert(path, report.changes);
        }
    }

    fn comment(&self) -> String {
        self.sections.join("\n\n").trim().to_owned()
    }
}

/// What a state would do, or with a changer what it did; `None` if there is nothing to do.
fn step<S: State>(args: Args, changer: Option<&Changer>, run: &Run) -> Option<Report> {
    let report = S::bind(args).and_then(|state| match (state.check(run)?, changer) {
        (Check::Done(_), _) => Ok(None),
        (Check::Needs { plan, .. }, Some(host)) => state.apply(plan, host).map(Some),
        (Check::Blocked { error, .. }, Some(_)) => Err(error),
        (Check::Needs { preview, .. } | Check::Blocked { preview, .. }, None) => Ok(Some(preview)),
    });
    report.unwrap_or_else(|error| Some(error.into()))
}

/// For a plan. Salt's dry run has no changes for it.
fn displaced(path: &Path, by: &str, run: &Run) -> Dict {
    match run.is_under_review() {
        true => dict! { "removed" => path::show(path), "new" => by },
        false => Dict::new(),
    }
}

impl Recurse {
    fn root(&self) -> &Path {
        self.name.path().components().as_path()
    }

    fn visit(
        &self,
        path: &Path,
        item: &Item,
        changer: Option<&Changer>,
        run: &Run,
    ) -> Option<Report> {
        let Ownership { user, group } = self.ownership.clone();
        let args = Args::new()
            .kwarg("name", path)
            .kwarg("user", user)
            .kwarg("group", group)
            .kwarg("makedirs", true);
        match item {
            Item::Folder => {
                step::<Directory>(args.kwarg("dir_mode", self.dir_mode.clone()), changer, run)
            }
            Item::File { url } => step::<Managed>(self.for_file(args, url), changer, run),
            Item::Link { target } => {
                let args = args
                    .kwarg("target", target)
                    .kwarg("force", self.force_symlinks);
                step::<Symlink>(args.kwarg("mode", self.sym_mode.clone()), changer, run)
            }
        }
    }

    fn for_file(&self, args: Args, url: &str) -> Args {
        let args = args
            .kwarg("source", url)
            .kwarg("mode", self.file_mode.clone());
        self.for_each_file.iter().fold(args, |args, (key, value)| {
            args.kwarg(key.to_string(), value)
        })
    }

    /// Whether `clean` has to remove what is at `path`, because it is of the other kind.
    fn is_in_the_way(&self, path: &Path, item: &Item) -> bool {
        self.clean
            && match item {
                Item::Folder => path.exists() && !path.is_dir(),
                Item::File { .. } => path.is_dir(),
                Item::Link { .. } => false,
            }
    }
}

impl State for Recurse {
    type Plan = Plan;

    fn check(&self, run: &Run) -> Result<Check<Plan>> {
        let (name, root) = (&self.name, self.root());
        if self.for_each_file.contains_key("mode") {
            bail!(
                "'mode' is not allowed in 'file.recurse'. Please use 'file_mode' and 'dir_mode'."
            );
        }
        let dir_mode = self
            .dir_mode
            .clone()
            .map(NewFolderMode::from_value)
            .transpose()?;
        let listing = self.selection.list(root, run)?;
        if root.exists() && !root.is_dir() {
            bail!("The path {name} exists and is not a directory");
        }
        let exclude = &self.selection.exclude_pat;
        let strays = if self.clean {
            clean::strays(root, listing.paths(), exclude, run)?
        } else {
            Vec::new()
        };
        let (mut summary, mut pending, mut promises) = (Summary::default(), Vec::new(), Vec::new());
        let (folders, others): (Vec<_>, Vec<_>) = listing
            .0
            .into_iter()
            .partition(|(_, item)| matches!(item, Item::Folder));
        for (path, item) in folders.into_iter().chain(others) {
            let report = match &item {
                _ if !self.is_in_the_way(&path, &item) => self.visit(&path, &item, None, run),
                Item::Folder => Some(Report::pending(
                    format!("Replacing {} with a directory", path.display()),
                    displaced(&path, "a directory", run),
                )),
                _ => Some(Report::pending(
                    format!("Replacing directory {} with a file", path.display()),
                    displaced(&path, "a file", run),
                )),
            };
            if let Some(mut report) = report {
                promises.append(&mut report.promises);
                summary.add(&path, report);
                pending.push((path, item));
            }
        }
        if pending.is_empty() && strays.is_empty() && root.is_dir() {
            return Ok(Check::satisfied(format!(
                "The directory {name} is in the correct state"
            )));
        }
        if !strays.is_empty() {
            let paths: Vec<_> = strays.iter().map(path::show).collect();
            summary
                .sections
                .push(format!("#### removed ####\n{}", paths.join("\n")));
            // Salt's dry run has them only in its comment.
            if run.is_under_review() {
                summary.changes.insert("removed", paths);
            }
        }
        let result = summary.failed.then_some(false);
        let preview = Report {
            result,
            promises,
            ..Report::new(summary.comment(), summary.changes)
        };
        let owner = self.ownership.resolve(run, dir_mode.map(|mode| mode.0))?;
        Ok(owner.gate(Check::Needs {
            plan: Plan {
                this: run.this.clone(),
                owner: owner.clone(),
                pending,
                strays,
            },
            preview,
        }))
    }

    fn apply(&self, plan: Plan, host: &Changer) -> Result<Report> {
        let run = &Run::alone(host, &plan.this);
        let mut summary = Summary::default();
        host.make_dirs(self.root(), plan.owner.perms)?;
        for (path, item) in &plan.pending {
            let report = if self.is_in_the_way(path, item) {
                let replaced =
                    host.displacing(path, || match self.visit(path, item, Some(host), run) {
                        Some(report) if report.result == Some(false) => {
                            Err(Error::new(report.comment))
                        }
                        report => Ok(report),
                    });
                replaced.unwrap_or_else(|error| Some(error.into()))
            } else {
                self.visit(path, item, Some(host), run)
            };
            if let Some(report) = report {
                summary.add(path, report);
            }
        }
        // A stray may be what a file that failed was to take over from.
        let strays = if summary.failed {
            &[]
        } else {
            &plan.strays[..]
        };
        let removed = clean::remove(host, strays)
            .map_err(|error| error.with_changes(summary.changes.clone()))?;
        if !removed.is_empty() {
            summary.changes.insert("removed", removed);
        }
        let comment = if summary.failed {
            summary.comment()
        } else {
            format!("Recursively updated {}", self.name)
        };
        Ok(Report::new(comment, summary.changes).succeeded(!summary.failed))
    }

    fn destinations(&self, url: &str, run: &Run) -> Option<Vec<Destination>> {
        self.selection.source.iter().find(|it| *it == url)?;
        let mut all = Vec::new();
        for (path, item) in self.selection.list(self.root(), run).ok()?.0 {
            if let Item::File { url } = item {
                let args = self.for_file(Args::new().kwarg("name", path.as_path()), &url);
                all.extend(Managed::bind(args).ok()?.destinations(&url, run)?);
            }
        }
        Some(all)
    }
}
