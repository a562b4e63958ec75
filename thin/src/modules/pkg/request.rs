//! Which packages a call names: `name`, `pkgs` or `sources`.

use std::path::{Path, PathBuf};

use tempfile::TempDir;

use super::{Constraint, Packages};
use crate::host::{fs::Perms, scratch};
use crate::modules::file::source::Origin;
use crate::prelude::*;

/// One package, from a repository or a file.
#[derive(Clone, Debug)]
pub struct PackageSpec {
    pub name: String,
    /// As written: `1.2-1`, `1.*`, `>=1.2,<2` or `latest`.
    pub version: Option<String>,
    /// The address of a package file.
    pub source: Option<String>,
}

impl PackageSpec {
    pub fn named(name: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            version: None,
            source: None,
        }
    }

    pub fn names(requests: &[Self]) -> Vec<&str> {
        requests
            .iter()
            .map(|request| request.name.as_str())
            .collect()
    }

    pub fn matches(&self, name: &str) -> bool {
        self.name == name || (self.name.contains('*') && rsalt_pattern::glob(&self.name, name))
    }

    pub fn wants_latest(&self) -> bool {
        self.version.as_deref() == Some("latest")
    }

    pub fn constraint(&self) -> Option<Constraint> {
        self.version
            .as_deref()
            .filter(|_| !self.wants_latest())
            .map(Constraint::parse)
    }

    /// Such as `nginx`, `nginx=1.2` or `nginx>=1.2`.
    pub fn label(&self) -> String {
        match &self.version {
            None => self.name.clone(),
            Some(version) if version.starts_with(['<', '>', '=']) => {
                format!("{}{version}", self.name)
            }
            Some(version) => format!("{}={version}", self.name),
        }
    }
}

/// A name is handed to a tool as an argument, so it must not pass for an option. To apt, a `-`
/// at the end means removal.
pub fn valid_name(name: &str) -> Result<&str> {
    if name.is_empty()
        || name.starts_with('-')
        || name.ends_with('-')
        || name.contains(['\n', '\0'])
    {
        bail!("{name:?} is not a package name");
    }
    Ok(name)
}

#[derive(Arguments)]
pub struct PackageArgs {
    /// The version of the package `name`: exact, with `*`, a range such as `>=1.2,<2`, or `latest`.
    pub version: Option<String>,
    /// Several packages in place of `name`, each a name or `name: version`.
    pub pkgs: Option<Vec<Value>>,
    /// Package files in place of `name`, each `name: address`.
    pub sources: Vec<Value>,
}

impl PackageArgs {
    /// An empty `pkgs` names nothing, although the state has a `name`.
    pub fn resolve(&self, name: Option<&str>, packages: &Packages) -> Result<Vec<PackageSpec>> {
        let mut requests = match (&self.pkgs, self.sources.is_empty()) {
            (Some(pkgs), false) if !pkgs.is_empty() => {
                bail!("Only one of \"pkgs\" and \"sources\" is permitted.")
            }
            (_, false) => entries("sources", &self.sources)?
                .into_iter()
                .map(|(name, source)| match source {
                    Some(_) => Ok(PackageSpec {
                        name,
                        version: None,
                        source,
                    }),
                    None => Err(Error::new(format!(
                        "In 'sources', {name} needs the address of a file"
                    ))),
                })
                .collect::<Result<Vec<_>>>()?,
            (Some(pkgs), true) => entries("pkgs", pkgs)?
                .into_iter()
                .map(|(name, version)| PackageSpec {
                    name,
                    version,
                    source: None,
                })
                .collect(),
            (None, true) => name
                .map(|name| PackageSpec {
                    version: self.version.clone(),
                    ..PackageSpec::named(name)
                })
                .into_iter()
                .collect(),
        };
        let mut seen = std::collections::HashSet::new();
        for request in &mut requests {
            request.name = packages.normalize(&request.name)?;
            request.version.take_if(|version| version.trim().is_empty());
        }
        // The last word on a package wins.
        requests.reverse();
        requests.retain(|request| seen.insert(request.name.clone()));
        requests.reverse();
        Ok(requests)
    }
}

fn entries(argument: &str, items: &[Value]) -> Result<Vec<(String, Option<String>)>> {
    let mut entries = Vec::new();
    let malformed = |_| {
        Error::new(format!(
            "Invalidly formatted '{argument}' parameter: each item is a name, or 'name: value'"
        ))
    };
    for item in items {
        let pairs = match item.as_dict() {
            Some(pairs) => pairs.entries(),
            None => vec![(item.clone(), Value::None)],
        };
        for (name, value) in pairs {
            let name = <String as Arg>::from_value(name).map_err(malformed)?;
            entries.push((name, Arg::from_value(value).map_err(malformed)?));
        }
    }
    Ok(entries)
}

/// A package file on the host, under a name that the tool accepts.
pub struct PackageFile {
    path: PathBuf,
    pub version: String,
    _folder: Option<TempDir>,
}

impl PackageFile {
    pub fn fetch(source: &str, packages: &Packages) -> Result<Self> {
        let host = packages.tool.host;
        let origin = Origin::new(host, source)?;
        let cached = origin.fetch(host)?;
        let suffix = packages.manager.file_suffix();
        let (path, folder) = if cached.to_string_lossy().ends_with(suffix) {
            (std::path::absolute(&*cached)?, None)
        } else {
            let folder = scratch::folder().explain(|| "Cannot make a temporary folder")?;
            let path = folder.path().join(format!("package{suffix}"));
            scratch::copy(&*cached, &path, Perms::KEEP)
                .explain(|| format!("Cannot copy {origin}"))?;
            (path, Some(folder))
        };
        let version = packages.manager.version_of_file(host, &path);
        let version = version.explain(|| format!("{origin} is not a package"))?;
        Ok(Self {
            path,
            version,
            _folder: folder,
        })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }
}
