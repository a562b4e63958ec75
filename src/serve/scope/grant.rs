//! What a host may know of the tree, and the manifest that tells it that much.

use std::collections::{BTreeSet, HashMap};
use std::ops::Bound;

use rsalt_sls::sls_name;
use rsalt_tree::{Content, Digest, Environment, FileEntry, Lookup, LookupKind, Manifest};
use serde::{Deserialize, Serialize};

use crate::serve::ServeError;
use crate::serve::files::{Source, View};

const NAME_ONLY: FileEntry = FileEntry {
    size: 0,
    mode: 0,
    content: Content::Withheld,
};

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Grant {
    pub lookups: BTreeSet<Lookup>,
    /// The fingerprints of those that it may have decrypted.
    pub pgp_messages: BTreeSet<Digest>,
}

impl Grant {
    pub fn merge(&mut self, other: Self) {
        self.lookups.extend(other.lookups);
        self.pgp_messages.extend(other.pgp_messages);
    }

    pub fn size(&self) -> usize {
        self.lookups.len() + self.pgp_messages.len()
    }

    pub fn view(&self, whole: &View) -> Result<View, ServeError> {
        let empty = |env: &Environment| Environment {
            name: env.name.clone(),
            ..Environment::default()
        };
        let mut environments = Vec::from_iter(whole.manifest.environments.iter().map(empty));
        for lookup in &self.lookups {
            if let Some(from) = whole.manifest.environment(&lookup.env)
                && let Some(into) = environments.iter_mut().find(|env| env.name == from.name)
            {
                answer(lookup, from, into);
            }
        }
        let mut sources = HashMap::new();
        for env in &environments {
            for (path, entry) in &env.files {
                if let Some(key) = entry.content.key()
                    && let Some(source) = whole.sources.get(&key)
                {
                    sources.entry(key).or_insert_with(|| Source {
                        name: format!("{}:{path}", env.name),
                        ..source.clone()
                    });
                }
            }
        }
        let manifest = Manifest {
            environments,
            answered: Some(self.lookups.clone()),
        };
        View::new(
            manifest,
            sources,
            self.pgp_messages.iter().copied().collect(),
        )
    }
}

/// Copies as much of an environment as answers the question.
fn answer(lookup: &Lookup, from: &Environment, into: &mut Environment) {
    let path = lookup.path.as_str();
    let below = match lookup.kind {
        LookupKind::Folder if !path.is_empty() => format!("{path}/"),
        _ => path.to_owned(),
    };
    let onwards = (Bound::Included(below.as_str()), Bound::Unbounded);
    let files = from
        .files
        .range::<str, _>(onwards)
        .take_while(|(name, _)| name.starts_with(&below));
    let dirs = from
        .dirs
        .range::<str, _>(onwards)
        .take_while(|name| name.starts_with(&below));
    let links = from
        .symlinks
        .range::<str, _>(onwards)
        .take_while(|(name, _)| name.starts_with(&below));
    let links = links.map(|(name, target)| (name.clone(), target.clone()));
    let mut add = |name: &String, entry: &FileEntry| {
        let known = into.files.entry(name.clone()).or_insert(NAME_ONLY);
        if entry.content != Content::Withheld {
            known.clone_from(entry);
        }
    };
    match lookup.kind {
        LookupKind::File => {
            if let Some((name, entry)) = from.files.get_key_value(path) {
                add(name, entry);
            }
        }
        LookupKind::Folder => {
            files.for_each(|(name, entry)| add(name, entry));
            into.dirs
                .extend(from.dirs.get(path).into_iter().chain(dirs).cloned());
            into.symlinks.extend(links);
        }
        LookupKind::Exists => {
            if let Some((name, _)) = from.files.get_key_value(path) {
                add(name, &NAME_ONLY);
            }
            into.dirs.extend(from.dirs.get(path).cloned());
        }
        LookupKind::FileNames => files.for_each(|(name, _)| add(name, &NAME_ONLY)),
        LookupKind::FolderNames => into.dirs.extend(dirs.cloned()),
        LookupKind::Links => into.symlinks.extend(links),
        LookupKind::SlsNames => {
            let fits =
                |name: &&String| sls_name(name).is_some_and(|sls| rsalt_pattern::glob(path, &sls));
            from.files
                .keys()
                .filter(fits)
                .for_each(|name| add(name, &NAME_ONLY));
        }
        LookupKind::PassedOver => {}
    }
}
