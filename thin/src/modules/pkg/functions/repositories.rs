//! Functions for the repositories that packages come from.

use crate::modules::pkg::repositories::{self, Definition};
use crate::prelude::*;

/// The configured repositories: by address on apt, and by ID elsewhere.
#[function(read_only, kwargs, unsupported(basedir, root))]
pub fn list_repos(host: &Host) -> Result<Dict> {
    repositories::of(host)?.list()
}

/// The settings of one repository, named by its `deb` line or its ID. Empty if there is none.
#[function(read_only, kwargs, unsupported(basedir, root))]
pub fn get_repo(host: &Host, repo: String) -> Result<Dict> {
    Ok(repositories::of(host)?.get(&repo)?.unwrap_or_default())
}

/// Adds or changes a repository, with the arguments of `pkgrepo.managed`.
#[function(changing, kwargs)]
pub fn mod_repo(
    host: &Changer,
    repo: String,
    name: Option<String>,
    #[arg(flatten)] mut definition: Definition,
) -> Result<Dict> {
    definition.humanname = definition.humanname.or(name);
    if let Some(edit) = repositories::of(host)?.plan(&repo, &definition)? {
        edit.apply(host)?;
    }
    Ok(dict! {repo.as_str() => get_repo(host, repo.clone())?})
}

/// Removes a repository, and its file if nothing else is in it.
#[function(changing, kwargs, unsupported(basedir, root))]
pub fn del_repo(host: &Changer, repo: String) -> Result<String> {
    let Some(edit) = repositories::of(host)?.plan_removal(&repo)? else {
        bail!("Repo {repo} doesn't exist");
    };
    edit.apply(host)?;
    Ok(format!(
        "Repo '{repo}' has been removed from {}",
        edit.file_names()
    ))
}
