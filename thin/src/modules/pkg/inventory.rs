//! What is installed.

use std::collections::{BTreeMap, BTreeSet};

use super::managers;
use crate::prelude::*;

/// Versions by package name. Only kernels and their kin have more than one installed.
pub type Versions = BTreeMap<String, Vec<String>>;

#[derive(Debug, Default)]
pub struct Inventory {
    pub installed: Versions,
    /// Packages that are removed but for their configuration files (dpkg only).
    pub leftovers: Versions,
    /// Packages that are unpacked, but whose set-up has not ended well (dpkg only).
    pub unfinished: Versions,
    /// The wanted state of each package, such as `hold` (dpkg only).
    pub selections: BTreeMap<String, String>,
    /// The installed packages that provide each further name (dpkg only).
    pub providers: BTreeMap<String, Vec<String>>,
    /// The host's own architecture, as the package manager spells it.
    pub architecture: String,
}

impl Fact for Inventory {
    fn read(host: &Host) -> Result<Self> {
        managers::detect(host)?.inventory(host)
    }
}

impl Inventory {
    pub fn of(installed: Versions) -> Self {
        Self {
            installed,
            ..Self::default()
        }
    }

    pub fn versions(&self, name: &str) -> &[String] {
        self.installed.get(name).map_or(&[], Vec::as_slice)
    }

    /// As Salt shows it: empty if not installed, with commas if there are several.
    pub fn version_text(&self, name: &str) -> String {
        self.versions(name).join(",")
    }
}

pub(super) fn collect<N: Into<String>, V: Into<String>>(
    pairs: impl IntoIterator<Item = (N, V)>,
) -> Versions {
    let mut versions = Versions::new();
    for (name, version) in pairs {
        versions
            .entry(name.into())
            .or_default()
            .push(version.into());
    }
    versions
}

/// `{name: {old, new}}` for each package that differs.
pub fn differences(old: &Versions, new: &Versions) -> Dict {
    let text = |versions: &Versions, name: &str| {
        versions
            .get(name)
            .map(|all| all.join(","))
            .unwrap_or_default()
    };
    let changes = Dict::new();
    for name in old.keys().chain(new.keys()).collect::<BTreeSet<_>>() {
        if old.get(name) != new.get(name) {
            changes.insert(
                name.as_str(),
                dict! {"old" => text(old, name), "new" => text(new, name)},
            );
        }
    }
    changes
}
