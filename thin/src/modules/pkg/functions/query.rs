//! Functions that ask about packages.

use std::collections::BTreeMap;

use rsalt_pattern::glob;

use crate::modules::pkg::{Inventory, Kind, Options, Packages, valid_name};
use crate::prelude::*;

/// Asked about one thing, Salt answers with the bare value.
fn one_or_many(mut pairs: Vec<(String, Value)>) -> Value {
    match pairs.len() {
        0 => "".into(),
        1 => pairs.remove(0).1,
        _ => Dict::from_iter(pairs).into(),
    }
}

fn shown(versions: &[String], as_list: bool) -> Value {
    if as_list {
        versions.to_vec().into()
    } else {
        versions.join(",").into()
    }
}

fn checked(names: &[String]) -> Result<Vec<&str>> {
    names.iter().map(|name| valid_name(name)).collect()
}

/// The installed version of a package, or an empty text. Several names, or a pattern, give a
/// dictionary.
#[function(read_only, kwargs)]
pub fn version(
    host: &Host,
    #[arg(rest)] names: Vec<String>,
    versions_as_list: bool,
) -> Result<Value> {
    let inventory = host.fact::<Inventory>()?;
    let entry = |name: &String| {
        (
            name.clone(),
            shown(inventory.versions(name), versions_as_list),
        )
    };
    let mut pairs = Vec::new();
    for name in &names {
        if name.contains('*') {
            pairs.extend(
                inventory
                    .installed
                    .keys()
                    .filter(|it| glob(name, it))
                    .map(entry),
            );
        } else {
            pairs.push(entry(name));
        }
    }
    let is_one = matches!(&names[..], [name] if !name.contains('*'));
    Ok(if is_one {
        one_or_many(pairs)
    } else {
        Dict::from_iter(pairs).into()
    })
}

/// Every installed package with its version. With `removed`, those that left configuration files.
#[function(
    read_only,
    kwargs,
    ignores(use_context),
    unsupported(purge_desired, attr, root)
)]
pub fn list_pkgs(host: &Host, versions_as_list: bool, removed: bool) -> Result<Dict> {
    let inventory = host.fact::<Inventory>()?;
    let list = if removed {
        &inventory.leftovers
    } else {
        &inventory.installed
    };
    Ok(Dict::from_iter(list.iter().map(|(name, versions)| {
        (name.clone(), shown(versions, versions_as_list))
    })))
}

/// The version that an install would bring, or an empty text if that one is installed or there is
/// none. Several names give a dictionary.
#[function(read_only, kwargs)]
pub fn latest_version(
    host: &Host,
    #[arg(rest)] names: Vec<String>,
    #[arg(default = true)] refresh: bool,
    show_installed: bool,
    #[arg(flatten)] options: Options,
) -> Result<Value> {
    if names.is_empty() {
        return Ok("".into());
    }
    let packages = Packages::of(host, &options)?;
    packages.refresh_lists_if(Some(refresh))?;
    let found = match show_installed {
        true => packages
            .manager
            .candidates(&packages.tool, &checked(&names)?)?,
        false => packages.newer_candidates(&checked(&names)?)?,
    };
    let entry = |name: &String| {
        (
            name.clone(),
            found.get(name).map_or("", String::as_str).into(),
        )
    };
    Ok(one_or_many(names.iter().map(entry).collect()))
}

/// Whether a newer version of a package can be installed.
#[function(read_only, kwargs)]
pub fn upgrade_available(
    host: &Host,
    name: String,
    #[arg(default = true)] refresh: bool,
    #[arg(flatten)] options: Options,
) -> Result<bool> {
    Ok(latest_version(host, vec![name], refresh, false, options)?.is_truthy())
}

/// The packages that can be upgraded, with their new versions.
#[function(read_only, kwargs)]
pub fn list_upgrades(
    host: &Host,
    #[arg(default = true)] refresh: bool,
    #[arg(flatten)] mut options: Options,
) -> Result<Dict> {
    options.dist_upgrade.get_or_insert(true);
    let packages = Packages::of(host, &options)?;
    packages.refresh_lists_if(Some(refresh))?;
    Ok(Dict::from_iter(packages.manager.upgrades(&packages.tool)?))
}

/// The versions that the repositories have of some packages, or of all, newest first.
#[function(read_only, kwargs, unsupported(byrepo))]
pub fn list_repo_pkgs(
    host: &Host,
    #[arg(rest)] names: Vec<String>,
    #[arg(flatten)] options: Options,
) -> Result<Dict> {
    Ok(Dict::from_iter(
        Packages::of(host, &options)?.offered(&checked(&names)?)?,
    ))
}

/// -1, 0 or 1, as the first version is older than the second, the same or newer.
#[function(read_only, kwargs)]
pub fn version_cmp(host: &Host, pkg1: String, pkg2: String, ignore_epoch: bool) -> Result<i64> {
    let scheme = Packages::of(host, &Options::defaults()?)?.manager.scheme();
    let order = if ignore_epoch {
        scheme.compare_without_epoch(&pkg1, &pkg2)
    } else {
        scheme.compare(&pkg1, &pkg2)
    };
    Ok(order as i64)
}

/// A package's name without the architecture, if that is the host's own.
#[function(read_only)]
pub fn normalize_name(host: &Host, name: String) -> Result<String> {
    Packages::of(host, &Options::defaults()?)?.normalize(&name)
}

/// The names of the held packages.
#[function(read_only, kwargs)]
pub fn list_holds(host: &Host) -> Result<Vec<String>> {
    Ok(Packages::of(host, &Options::defaults()?)?
        .holds()?
        .into_iter()
        .flatten()
        .collect())
}

/// The packages by the state that dpkg is to keep them in, such as `install` or `hold`.
#[function(read_only)]
pub fn get_selections(host: &Host, pattern: Option<String>, state: Option<String>) -> Result<Dict> {
    if Packages::of(host, &Options::defaults()?)?.manager.kind() != Kind::Apt {
        bail!("pkg.get_selections needs apt");
    }
    let mut by_state: BTreeMap<String, Vec<String>> =
        state.iter().map(|it| (it.clone(), Vec::new())).collect();
    for (name, selection) in &host.fact::<Inventory>()?.selections {
        if pattern.as_ref().is_none_or(|it| glob(it, name))
            && state.as_ref().is_none_or(|it| it == selection)
        {
            by_state
                .entry(selection.clone())
                .or_default()
                .push(name.clone());
        }
    }
    Ok(Dict::from_iter(by_state))
}

/// The package that a file belongs to, or an empty text. Several paths give a dictionary.
#[function(read_only, kwargs)]
pub fn owner(host: &Host, #[arg(rest)] paths: Vec<String>) -> Result<Value> {
    let manager = Packages::of(host, &Options::defaults()?)?.manager;
    let entry = |path: String| {
        Ok((
            path.clone(),
            manager.owner(host, &path)?.unwrap_or_default().into(),
        ))
    };
    Ok(one_or_many(
        paths.into_iter().map(entry).collect::<Result<_>>()?,
    ))
}

type FilesByPackage = BTreeMap<String, Vec<String>>;

/// The files of each named package, or of all, and what could not be listed.
fn files_by_package(host: &Host, mut names: Vec<String>) -> Result<(FilesByPackage, Vec<String>)> {
    let manager = Packages::of(host, &Options::defaults()?)?.manager;
    if names.is_empty() {
        names.extend(host.fact::<Inventory>()?.installed.keys().cloned());
    }
    let (mut files, mut errors) = (BTreeMap::new(), Vec::new());
    for name in names {
        match manager.files(host, &name) {
            Ok(list) => drop(files.insert(name, list)),
            Err(error) => errors.push(error.message),
        }
    }
    Ok((files, errors))
}

/// The files of some packages, or of all, in one list.
#[function(read_only, kwargs)]
pub fn file_list(host: &Host, #[arg(rest)] packages: Vec<String>) -> Result<Dict> {
    let (files, errors) = files_by_package(host, packages)?;
    let mut files: Vec<String> = files.into_values().flatten().collect();
    files.sort();
    files.dedup();
    Ok(dict! {"errors" => errors, "files" => files})
}

/// The files of some packages, or of all, by package.
#[function(read_only, kwargs)]
pub fn file_dict(host: &Host, #[arg(rest)] packages: Vec<String>) -> Result<Dict> {
    let (files, errors) = files_by_package(host, packages)?;
    Ok(dict! {"errors" => errors, "packages" => Dict::from_iter(files)})
}
