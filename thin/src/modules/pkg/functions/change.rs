//! Functions that change packages. Most return `{name: {old, new}}`.

use crate::modules::pkg::{Kind, Options, PackageArgs, PackageSpec, Packages, apt};
use crate::prelude::*;

/// On the command line, `name` may be several names with commas between them.
fn requests(
    name: Option<String>,
    which: &PackageArgs,
    packages: &Packages,
) -> Result<Vec<PackageSpec>> {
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
    host: &Changer,
    name: Option<String>,
    refresh: bool,
    #[arg(flatten)] options: Options,
    #[arg(flatten)] which: PackageArgs,
    reinstall: bool,
    debconf: Option<String>,
    saltenv: Option<String>,
) -> Result<Dict> {
    let host = &host.scoped(|host| host.with_saltenv(saltenv.as_deref()));
    let packages = host.using(Packages::of(host, &options)?);
    let requests = requests(name, &which, &packages)?;
    packages.refresh_lists_if(Some(refresh))?;
    if let Some(answers) = debconf {
        crate::modules::debconf::set_file(host, answers, None)?;
    }
    packages.install(&requests, reinstall)
}

/// Removes packages.
#[function(changing, kwargs)]
pub fn remove(
    host: &Changer,
    name: Option<String>,
    #[arg(flatten)] which: PackageArgs,
    #[arg(flatten)] options: Options,
) -> Result<Dict> {
    let packages = host.using(Packages::of(host, &options)?);
    let requests = requests(name, &which, &packages)?;
    packages.remove(&packages.removable(&requests, false)?, false)
}

/// Removes packages with their configuration files.
#[function(changing, kwargs)]
pub fn purge(
    host: &Changer,
    name: Option<String>,
    #[arg(flatten)] which: PackageArgs,
    #[arg(flatten)] options: Options,
) -> Result<Dict> {
    let packages = host.using(Packages::of(host, &options)?);
    let requests = requests(name, &which, &packages)?;
    packages.remove(&packages.removable(&requests, true)?, true)
}

/// Upgrades every package, or those of `name` or `pkgs`.
#[function(changing, kwargs)]
pub fn upgrade(
    host: &Changer,
    #[arg(default = true)] refresh: bool,
    name: Words,
    pkgs: Words,
    #[arg(flatten)] options: Options,
) -> Result<Dict> {
    let packages = host.using(Packages::of(host, &options)?);
    packages.refresh_lists_if(Some(refresh))?;
    packages.upgrade(&[name.0, pkgs.0].concat())
}

/// Fetches the repositories' lists of packages. With `failhard`, apt must get every one.
#[function(changing, kwargs)]
pub fn refresh_db(
    host: &Changer,
    failhard: bool,
    #[arg(flatten)] mut options: Options,
) -> Result<Value> {
    options.every_list = failhard;
    Packages::of(host, &options)?.refresh_lists()
}

/// Removes the packages that were installed as dependencies and are no longer needed (apt).
#[function(changing)]
pub fn autoremove(host: &Changer, list_only: bool, purge: bool) -> Result<Value> {
    let options = Options::defaults()?;
    let packages = host.using(Packages::of(host, &options)?);
    if packages.manager.kind() != Kind::Apt {
        bail!("pkg.autoremove needs apt");
    }
    if list_only {
        return Ok(apt::unneeded(&packages.tool)?.into());
    }
    Ok(packages
        .tracking("removing", || apt::autoremove(&packages.tool(), purge))?
        .into())
}

/// Holds packages at their version.
#[function(changing, kwargs)]
pub fn hold(
    host: &Changer,
    name: Option<String>,
    #[arg(flatten)] which: PackageArgs,
) -> Result<Dict> {
    set_holds(host, name, &which, true)
}

/// Releases held packages.
#[function(changing, kwargs)]
pub fn unhold(
    host: &Changer,
    name: Option<String>,
    #[arg(flatten)] which: PackageArgs,
) -> Result<Dict> {
    set_holds(host, name, &which, false)
}

fn set_holds(
    host: &Changer,
    name: Option<String>,
    which: &PackageArgs,
    hold: bool,
) -> Result<Dict> {
    let options = Options::defaults()?;
    let packages = host.using(Packages::of(host, &options)?);
    let requests = requests(name, which, &packages)?;
    let outcomes = packages.set_holds(&PackageSpec::names(&requests), hold)?;
    Ok(outcomes.iter().map(|it| (&it.name, it.to_dict())).collect())
}
