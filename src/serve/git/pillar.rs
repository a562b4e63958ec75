//! The external pillar `git`: pillar trees in branches and tags.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use rsalt_diagnostic::{Diagnostic, Diagnostics};
use rsalt_sls::pillar::sharing::Sharer;
use rsalt_sls::{Context, Files, Folders, pillar};
use rsalt_tree::{ANY_ENV, Digest, Listing};
use rsalt_value::{Args, Dict, Value, dict};

use super::Git;
use super::remote::{Remote, Role};
use super::repository::Repository;
use super::tree::{self, Mount};
use crate::model::{Config, PillarCheckout, mirrored};
use crate::serve::ServeError;

/// What was checked out and listed for one host serves the others too.
#[derive(Default)]
pub struct Checkouts {
    folders: Mutex<HashMap<String, Option<PathBuf>>>,
    listed: Mutex<HashMap<Environment, Arc<dyn Files>>>,
}

type Environment = (String, Vec<PathBuf>);

pub fn pillar(
    git: &Git,
    context: &Context,
    args: &Args,
    sharer: &dyn Sharer,
) -> Result<Dict, Diagnostics> {
    if !args.named.is_empty() {
        return Err(Diagnostic::error("it takes a list of remotes, each as `- BRANCH URL`").into());
    }
    let checkouts = for_host(git, context, &args.positional).map_err(Diagnostic::error)?;
    let shares = git.config.settings.git_pillar_includes;
    let mut trees = Vec::new();
    for own in checkouts.iter().filter(|checkout| !checkout.is_mounted) {
        let others = checkouts
            .iter()
            .filter(|other| shares && other.env == own.env && other.folder != own.folder);
        let roots = Vec::from_iter([own].into_iter().chain(others).map(|it| it.folder.clone()));
        let names = Value::from_iter(roots.iter().map(|root| root.display().to_string()));
        let opts = context.opts.shallow_copy();
        opts.insert("pillar_roots", dict! { own.env.as_str() => names });
        let mut listed = git.checkouts.listed.lock();
        let files = listed
            .entry((own.env.clone(), roots))
            .or_insert_with_key(|environment| Arc::new(Folders::new(vec![environment.clone()])));
        trees.push(Context {
            opts,
            saltenv: own.env.clone(),
            files: Arc::clone(files),
            ..context.clone()
        });
    }
    pillar::compile_trees(context, &trees, sharer)
}

/// Which pillar is asked for.
struct Request<'a> {
    items: &'a [Value],
    env: &'a str,
    /// Whether `pillarenv` names it, so that other environments are left out.
    is_only: bool,
}

impl Request<'_> {
    fn key(&self) -> String {
        let items = Vec::from_iter(self.items.iter().map(Value::repr));
        Digest::of(format!("{items:?} {:?} {}", self.env, self.is_only).as_bytes()).to_string()
    }
}

/// For a job on the cluster: what each `git` pillar gives a host that asks for one of `envs`.
pub fn all_checkouts(
    git: &Git,
    envs: &BTreeSet<String>,
) -> BTreeMap<String, Result<Vec<PillarCheckout>, String>> {
    let entries = git
        .config
        .opts()
        .get_list("ext_pillar")
        .into_iter()
        .flatten();
    let mut all = BTreeMap::new();
    for items in entries.filter_map(|entry| entry.get("git")) {
        let items = &items.to_vec().unwrap_or(vec![items]);
        for (env, is_only) in envs.iter().flat_map(|env| [(env, true), (env, false)]) {
            let request = Request {
                items,
                env,
                is_only,
            };
            all.insert(
                request.key(),
                checkouts(git, &request).map_err(|it| it.to_string()),
            );
        }
    }
    all
}

fn for_host(git: &Git, context: &Context, items: &[Value]) -> Result<Vec<PillarCheckout>, String> {
    let setting = |name| context.opts.get_str(name).filter(|env| !env.is_empty());
    let (only, saltenv) = (setting("pillarenv"), setting("saltenv"));
    let env = only.as_deref().or(saltenv.as_deref()).unwrap_or("base");
    let request = Request {
        items,
        env,
        is_only: only.is_some(),
    };
    let Some(submitted) = &git.config.submitted else {
        return checkouts(git, &request).map_err(|it| it.to_string());
    };
    let mut sent =
        (submitted.summary().checkouts.get(&request.key()).cloned()).ok_or_else(|| {
            format!(
                "workers were not sent the environment `{env}`; name it as saltenv= or pillarenv="
            )
        })??;
    for checkout in &mut sent {
        checkout.folder = mirrored(submitted.mirror(), &checkout.folder);
    }
    Ok(sent)
}

fn checkouts(git: &Git, request: &Request) -> Result<Vec<PillarCheckout>, ServeError> {
    let parse = |item| Remote::parse(&git.config, Role::Pillar, item);
    let mut remotes = request
        .items
        .iter()
        .map(parse)
        .collect::<Result<Vec<_>, _>>()?;
    let choose = |remote: &Remote| Choice::new(git, remote, request.env);
    remotes.retain(|remote| !request.is_only || choose(remote).env == request.env);

    let mut checkouts = Vec::new();
    for (remote, repository) in remotes.iter().zip(git.fetch_all(&remotes)?) {
        let Choice {
            name,
            env,
            is_required,
        } = choose(remote);
        let mount = Mount::new(remote.text("root"), remote.text("mountpoint"));
        let resolve = |name: &str| repository.resolve(name, &remote.ref_types());
        let folder = match resolve(&name).or_else(|| resolve(&remote.text("fallback")?)) {
            Some(commit) => git.checkouts.folder(&repository, &commit, &mount)?,
            None if is_required => {
                return Err(remote.fault(&format!("it has no branch or tag `{name}`")));
            }
            None => continue,
        };
        let folder = folder
            .ok_or_else(|| remote.fault(&format!("it has no files in `{name}:{}`", mount.root)))?;
        checkouts.push(PillarCheckout {
            env,
            folder,
            is_mounted: !mount.mountpoint.is_empty(),
        });
    }
    Ok(checkouts)
}

pub(super) fn branch_of(config: &Config, remote: &Remote) -> String {
    (remote.branch.clone())
        .or_else(|| Some(config.settings.git_pillar.get("branch")?.to_string()))
        .unwrap_or_else(|| "master".to_owned())
}

/// The branch or tag of a remote to use, and the environment that it stands for.
struct Choice {
    name: String,
    env: String,
    /// Not every repository need have a branch for the environment that a job asks for.
    is_required: bool,
}

impl Choice {
    fn new(git: &Git, remote: &Remote, asked: &str) -> Self {
        let branch = branch_of(&git.config, remote);
        let (name, env, is_required) = match (branch == ANY_ENV, remote.text("all_saltenvs")) {
            (true, Some(name)) => (name, Some(asked.to_owned()), true),
            (true, None) if asked == "base" => (remote.base(), remote.text("env"), true),
            (true, None) => (asked.to_owned(), remote.text("env"), false),
            (false, _) => (branch, remote.text("env"), true),
        };
        let env = match env {
            Some(env) if env == ANY_ENV => asked.to_owned(),
            Some(env) => env,
            None if name == remote.base() => "base".to_owned(),
            None => name.clone(),
        };
        Self {
            name,
            env,
            is_required,
        }
    }
}

impl Checkouts {
    /// A real folder, since a template's functions run in another process. `None` if it would
    /// be empty.
    fn folder(
        &self,
        repository: &Repository,
        commit: &str,
        mount: &Mount,
    ) -> Result<Option<PathBuf>, ServeError> {
        let identity = format!("{commit} {:?} {:?}", mount.root, mount.mountpoint);
        let mut folders = self.folders.lock();
        if let Some(known) = folders.get(&identity) {
            return Ok(known.clone());
        }
        let folder = (repository.trees()).join(Digest::of(identity.as_bytes()).to_string());
        let make = || {
            let listing = tree::list(repository, commit, mount)?;
            if listing.files.is_empty() {
                return Ok(None);
            }
            link(&listing, &repository.trees(), &folder).map(|()| Some(folder))
        };
        let made = make().map_err(|error| repository.broken(error))?;
        folders.insert(identity, made.clone());
        Ok(made)
    }
}

/// Makes `folder` appear whole, with a link for each file.
fn link(listing: &Listing, scratch: &Path, folder: &Path) -> io::Result<()> {
    let is_whole = || listing.files.keys().all(|path| folder.join(path).is_file());
    if is_whole() {
        return Ok(());
    }
    let draft = tempfile::tempdir_in(scratch)?;
    for dir in &listing.dirs {
        fs::create_dir_all(draft.path().join(dir))?;
    }
    for (path, found) in &listing.files {
        // Relative, so that the cache can be moved.
        let up = "../".repeat(path.matches('/').count() + 2);
        let name = found.location.file_name().unwrap_or_default();
        let target = Path::new(&up).join("files").join(name);
        std::os::unix::fs::symlink(target, draft.path().join(path))?;
    }
    match fs::rename(draft.path(), folder) {
        // Another job was quicker.
        Err(_) if is_whole() => Ok(()),
        renamed => renamed,
    }
}
