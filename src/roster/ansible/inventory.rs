//! Groups, hosts and their variables, and which variable wins.

use std::collections::HashMap;
use std::path::Path;

use indexmap::{IndexMap, IndexSet};

use super::variables;
use crate::roster::entry::{RosterEntry, RosterKey};
use crate::roster::{Result, Wanted};

/// Groups nest no deeper than this, which also ends a loop among them.
const MAX_DEPTH: usize = 32;

#[derive(Default)]
pub(super) struct Inventory {
    hosts: IndexMap<String, Member>,
    groups: IndexMap<String, Member>,
}

/// A host or a group.
#[derive(Default)]
pub(super) struct Member {
    pub parents: IndexSet<String>,
    pub variables: Vec<RosterKey>,
}

impl Inventory {
    pub fn host(&mut self, name: &str) -> &mut Member {
        self.hosts.entry(name.to_owned()).or_default()
    }

    pub fn group(&mut self, name: &str) -> &mut Member {
        self.groups.entry(name.to_owned()).or_default()
    }

    pub fn has_group(&self, name: &str) -> bool {
        matches!(name, "all" | "ungrouped") || self.groups.contains_key(name)
    }

    pub fn host_names(&self) -> Vec<String> {
        self.hosts.keys().cloned().collect()
    }

    /// `folder` may hold `group_vars` and `host_vars`.
    pub fn entries(mut self, folder: &Path, wanted: Wanted) -> Result<Vec<RosterEntry>> {
        self.group("all");
        self.group("ungrouped");
        let depths = self.depths();
        let mut group_files = HashMap::new();
        for name in self.groups.keys() {
            group_files.insert(
                name.as_str(),
                variables::in_files(&folder.join("group_vars"), name)?,
            );
        }
        let host_folder = Some(folder.join("host_vars")).filter(|folder| folder.is_dir());

        let mut entries = Vec::new();
        for (id, host) in self.hosts.iter().filter(|(id, _)| wanted(id)) {
            let mut groups = self.ancestors(host);
            groups.sort_by_key(|name| (depths.get(name), *name));
            let inline = groups
                .iter()
                .filter_map(|name| self.groups.get(*name))
                .flat_map(|it| &it.variables);
            let beside = groups
                .iter()
                .filter_map(|name| group_files.get(name))
                .flatten();
            let own_files = host_folder
                .as_ref()
                .map(|folder| variables::in_files(folder, id))
                .transpose()?;
            let all = inline
                .chain(beside)
                .chain(&host.variables)
                .chain(own_files.iter().flatten());
            entries.push(variables::entry(id, &groups, all)?);
        }
        Ok(entries)
    }

    fn ancestors<'a>(&'a self, host: &'a Member) -> Vec<&'a str> {
        let mut found: IndexSet<&str> = host.parents.iter().map(String::as_str).collect();
        found.insert("all");
        if found.len() == 1 {
            found.insert("ungrouped");
        }
        let mut next = 0;
        while let Some(name) = found.get_index(next) {
            let parents = self
                .groups
                .get(*name)
                .into_iter()
                .flat_map(|group| &group.parents);
            found.extend(parents.map(String::as_str));
            next += 1;
        }
        found.into_iter().collect()
    }

    /// How far each group is from `all`. A deeper group's variables win.
    fn depths(&self) -> HashMap<&str, usize> {
        let mut depths: HashMap<&str, usize> = HashMap::from([("all", 0)]);
        for _ in 0..MAX_DEPTH {
            for (name, group) in self.groups.iter().filter(|(name, _)| *name != "all") {
                let above = group
                    .parents
                    .iter()
                    .filter_map(|parent| depths.get(parent.as_str()))
                    .max();
                depths.insert(name, above.map_or(1, |depth| depth + 1));
            }
        }
        depths
    }
}
