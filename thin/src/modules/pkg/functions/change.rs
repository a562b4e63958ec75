//! Functions that change packages. Most return `{name: {old, new}}`.

use crate::modules::pkg::{Kind, Options, Packages, Request, Requests, apt};
use crate::prelude::*;

/// On the command line, `name` may be several names with commas between them.
fn requests(name: Option<String>, which: &Requests, packages: &Packages) -> Result<Vec<Request>> {
    if name.is_none() && which.pkgs.is_none() && which.sources.is_empty() {
        bail!("One of name, pkgs, or sources must be specified.");
    }
    if which.pkgs.is_some() || !which.sources.is_empty() {
        return which.resolve(None, packages);
    }
    let mut requests = Vec::new();
    for name in name.unwrap_or_default().split(',') {
        requests.extend(which.resolve(Some(name.trim()), packages)?);
    }
    Ok(requests)
}

/// Installs packages, and returns the old and new version of all that changed.
#[function(changing, kwargs, ignores(allow_updates))]
pub fn install(
    host: &Host,
    name: Option<String>,
    refresh: bool,
    #[arg(flatten)] options: Options,
    #[arg(flatten)] which: Requests,
    reinstall: bool,
    debconf: Option<String>,
    saltenv: Option<String>,
) -> Result<Dict> {
    let host = &host.clone().with_saltenv(saltenv.as_deref());
    let packages = Packages::of(host, &options)?;
    let requests = requests(name, &which, &packages)?;
    packages.refresh_if(Some(refresh))?;
    if let Some(answers) = debconf {
        crate::modules::debconf::set_file(host, answers, None)?;
    }
    packages.install(&requests, reinstall)
}

/// Removes packages.
#[function(changing, kwargs)]
pub fn remove(
    host: &Host,
    name: Option<String>,
    #[arg(flatten)] which: Requests,
    #[arg(flatten)] options: Options,
) -> Result<Dict> {
    let packages = Packages::of(host, &options)?;
    packages.remove(&requests(name, &which, &packages)?, false)
}

/// Removes packages with their configuration files.
#[function(changing, kwargs)]
pub fn purge(
    host: &Host,
    name: Option<String>,
    #[arg(flatten)] which: Requests,
    #[arg(flatten)] options: Options,
) -> Result<Dict> {
    let packages = Packages::of(host, &options)?;
    packages.remove(&requests(name, &which, &packages)?, true)
}

/// Upgrades every package, or those of `name` or `pkgs`.
#[function(changing, kwargs)]
pub fn upgrade(
    host: &Host,
    #[arg(default = true)] refresh: bool,
    name: Words,
    pkgs: Words,
    #[arg(flatten)] options: Options,
) -> Result<Dict> {
    let packages = Packages::of(host, &options)?;
    packages.refresh_if(Some(refresh))?;
    packages.upgrade(&[name.0, pkgs.0].concat())
}

/// Fetches the repositories' lists of packages. With `failhard`, apt must get every one.
#[function(changing, kwargs)]
pub fn refresh_db(
    host: &Host,
    failhard: bool,
    #[arg(flatten)] mut options: Options,
) -> Result<Value> {
    options.every_list = failhard;
    Packages::of(host, &options)?.refresh()
}

/// Removes the packages that were installed as dependencies and are no longer needed (apt).
#[function(changing)]
pub fn autoremove(host: &Host, list_only: bool, purge: bool) -> Result<Value> {
    let options = Options::defaults()?;
    let packages = Packages::of(host, &options)?;
    if packages.manager.kind() != Kind::Apt {
        bail!("pkg.autoremove needs apt");
    }
    if list_only {
        return Ok(apt::unneeded(&packages.tool)?.into());
    }
    Ok(packages
        .tracking("removing", || apt::autoremove(&packages.tool, purge))?
        .into())
}

/// Holds packages at their version.
#[function(changing, kwargs)]
pub fn hold(host: &Host, name: Option<String>, #[arg(flatten)] which: Requests) -> Result<Dict> {
    set_holds(host, name, &which, true)
}

/// Releases held packages.
#[function(changing, kwargs)]
pub fn unhold(host: &Host, name: Option<String>, #[arg(flatten)] which: Requests) -> Result<Dict> {
    set_holds(host, name, &which, false)
}

fn set_holds(host: &Host, name: Option<String>, which: &Requests, hold: bool) -> Result<Dict> {
    let options = Options::defaults()?;
    let packages = Packages::of(host, &options)?;
    let requests = requests(name, which, &packages)?;
    let outcomes = Dict::new();
    for outcome in packages.set_holds(&Request::names(&requests), hold)? {
        outcomes.insert(outcome.name.as_str(), outcome.to_dict());
    }
    Ok(outcomes)
}
