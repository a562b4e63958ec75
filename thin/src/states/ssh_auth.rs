//! The keys that may log in as a user.

use std::collections::HashSet;

use crate::host::fs::text::Text;
use crate::modules::file::{args::OptionalText, source::Origin};
use crate::modules::ssh::authorized::{Details, Key, KeyFile, Status};
use crate::prelude::*;

pub static STATES: Family<StateFunction> = Family::new(
    "ssh_auth",
    &[
        state::<Absent>("absent"),
        state::<Manage>("manage"),
        state::<Present>("present"),
    ],
);

/// Whose keys, and which.
#[derive(Arguments)]
struct Keys {
    user: String,
    #[arg(flatten)]
    details: Details,
    /// The address of a file of keys, which are used in place of the name.
    source: OptionalText,
    /// The file, from the user's home. `%u` is the user's name, and `%h` the home.
    #[arg(default = ".ssh/authorized_keys")]
    config: String,
}

impl Keys {
    fn named(&self, run: &Host, name: &str) -> Result<Vec<Key>> {
        let Some(source) = self.source.get() else {
            return Ok(vec![self.details.key(name)?]);
        };
        let origin = Origin::new(run, source)?;
        let file = origin
            .fetch(run)
            .explain(|| format!("Source file {source} is missing"))?;
        let mut keys: Vec<Key> = Text::read(&*file, None)?
            .text
            .lines()
            .filter_map(Key::parse)
            .collect();
        if keys.is_empty() {
            bail!("No keys detected in {source}. Is file properly formatted?");
        }
        if !self.details.options.is_empty() {
            keys.iter_mut()
                .for_each(|key| key.options = self.details.options.join(","));
        }
        Ok(last_of_each(keys))
    }

    /// What reports call the keys.
    fn label<'a>(&self, name: &'a str, keys: &'a [Key]) -> &'a str {
        match (self.source.get(), keys) {
            (None, [key]) => &key.blob,
            _ => name,
        }
    }

    fn open(&self, run: &Host) -> Result<Option<KeyFile>> {
        KeyFile::open(run, &self.user, &self.config)
    }

    fn change<T>(&self, run: &Changer, edit: impl FnOnce(&mut KeyFile) -> T) -> Result<T> {
        KeyFile::change(run, &self.user, &self.config, edit)
    }

    fn pending(&self, key: &Key, status: Status) -> String {
        let (blob, user) = (&key.blob, &self.user);
        match (status, self.source.get()) {
            (Status::Exists, _) => self.comment(blob, status),
            (Status::Add, None) => format!("Key {blob} for user {user} is set to be added"),
            (Status::Update, None) => format!("Key {blob} for user {user} is set to be updated"),
            (Status::Add, Some(_)) => format!("Set to add: {blob}\n"),
            (Status::Update, Some(_)) => format!("Set to update: {blob}\n"),
        }
    }

    fn comment(&self, label: &str, status: Status) -> String {
        let user = &self.user;
        match status {
            Status::Exists => {
                format!("The authorized host key {label} is already present for user {user}")
            }
            Status::Add => format!("The authorized host key {label} for user {user} was added"),
            Status::Update => {
                format!("The authorized host key {label} for user {user} was updated")
            }
        }
    }
}

/// A key that is listed twice would otherwise be changed back and forth on every run.
fn last_of_each(keys: Vec<Key>) -> Vec<Key> {
    let by_blob: indexmap::IndexMap<_, _> = keys
        .into_iter()
        .map(|key| (key.blob.clone(), key))
        .collect();
    by_blob.into_values().collect()
}

fn status(file: Option<&KeyFile>, key: &Key) -> Status {
    file.map_or(Status::Add, |file| file.status(key))
}

fn change_word(status: Status) -> Option<&'static str> {
    match status {
        Status::Exists => None,
        Status::Add => Some("New"),
        Status::Update => Some("Updated"),
    }
}

/// Makes sure that a key may log in as a user.
#[derive(Arguments)]
#[args(ignores(fingerprint_hash_type))]
pub struct Present {
    /// The key's data, or its whole line.
    name: String,
    #[arg(flatten)]
    keys: Keys,
}

impl State for Present {
    type Plan = Vec<Key>;

    fn check(&self, run: &Run) -> Result<Check<Vec<Key>>> {
        let keys = self.keys.named(run, &self.name)?;
        keys.iter().try_for_each(Key::validate)?;
        let file = self.keys.open(run)?;
        let statuses = keys.iter().map(|key| (key, status(file.as_ref(), key)));
        let due = statuses.filter(|(_, status)| *status != Status::Exists);
        let pending: String = due
            .map(|(key, status)| self.keys.pending(key, status))
            .collect();
        if !pending.is_empty() {
            return Ok(Check::needs(keys, pending, Dict::new()));
        }
        let check = Check::satisfied(
            self.keys
                .comment(self.keys.label(&self.name, &keys), Status::Exists),
        );
        Ok(match self.keys.source.get() {
            Some(source) => check.or_in_a_dry_run(format!(
                "All host keys in file {source} are already present"
            )),
            None => check,
        })
    }

    fn apply(&self, keys: Vec<Key>, run: &Changer) -> Result<Report> {
        let status = self
            .keys
            .change(run, |file| keys.iter().map(|key| file.set(key)).max())?
            .unwrap_or(Status::Exists);
        let label = self.keys.label(&self.name, &keys);
        let changes = Dict::new();
        changes.extend(change_word(status).map(|word| (label, word)));
        Ok(Report::new(self.keys.comment(label, status), changes))
    }
}

/// Makes sure that a key may not log in as a user.
#[derive(Arguments)]
#[args(strict, ignores(fingerprint_hash_type))]
pub struct Absent {
    /// The key's data, or its whole line.
    name: String,
    #[arg(flatten)]
    keys: Keys,
}

impl State for Absent {
    type Plan = Vec<Key>;

    fn check(&self, run: &Run) -> Result<Check<Vec<Key>>> {
        let file = self.keys.open(run)?;
        let mut keys = self.keys.named(run, &self.name)?;
        keys.retain(|key| status(file.as_ref(), key) != Status::Add);
        let comment = match (self.keys.source.get(), keys.first()) {
            (Some(source), None) => format!("All host keys in file {source} are already absent"),
            (None, None) => "Key is already absent".to_owned(),
            (Some(_), Some(_)) => keys
                .iter()
                .map(|key| format!("Set to remove: {}\n", key.blob))
                .collect(),
            (None, Some(key)) => format!(
                "Key {} for user {} is set for removal",
                key.blob, self.keys.user
            ),
        };
        Ok(if keys.is_empty() {
            Check::satisfied("Key not present").or_in_a_dry_run(comment)
        } else {
            Check::needs(keys, comment, Dict::new())
        })
    }

    fn apply(&self, keys: Vec<Key>, run: &Changer) -> Result<Report> {
        self.keys.change(run, |file| {
            for key in &keys {
                file.remove(&key.blob);
            }
        })?;
        Ok(Report::new(
            "Key removed",
            dict! { self.keys.label(&self.name, &keys) => "Removed" },
        ))
    }
}

/// Makes sure that these keys, and no others, may log in as a user.
#[derive(Arguments)]
#[args(ignores(fingerprint_hash_type))]
pub struct Manage {
    name: String,
    /// Each is a key's data, or its whole line.
    #[arg(required)]
    ssh_keys: Vec<String>,
    #[arg(flatten)]
    keys: Keys,
}

fn strangers(file: &KeyFile, keys: &[Key]) -> Vec<String> {
    let wanted: HashSet<_> = keys.iter().map(|key| &key.blob).collect();
    let blobs = file.keys().map(|key| key.blob);
    blobs.filter(|blob| !wanted.contains(blob)).collect()
}

impl State for Manage {
    type Plan = Vec<Key>;

    fn check(&self, run: &Run) -> Result<Check<Vec<Key>>> {
        let keys = match self.keys.source.get() {
            Some(_) => self.keys.named(run, &self.name)?,
            None => last_of_each(
                self.ssh_keys
                    .iter()
                    .map(|text| self.keys.details.key(text))
                    .collect::<Result<_>>()?,
            ),
        };
        keys.iter().try_for_each(Key::validate)?;
        let file = self.keys.open(run)?;
        let leaving = file.iter().flat_map(|file| strangers(file, &keys));
        let mut lines: Vec<String> = leaving
            .map(|blob| format!("{blob} Key set for removal"))
            .collect();
        let is_right = lines.is_empty()
            && keys
                .iter()
                .all(|key| status(file.as_ref(), key) == Status::Exists);
        lines.extend(keys.iter().map(|key| {
            self.keys
                .pending(key, status(file.as_ref(), key))
                .trim_end()
                .to_owned()
        }));
        Ok(if is_right {
            Check::satisfied(lines.join("\n"))
        } else {
            Check::needs(keys, lines.join("\n"), Dict::new())
        })
    }

    fn apply(&self, keys: Vec<Key>, run: &Changer) -> Result<Report> {
        self.keys.change(run, |file| {
            let (changes, mut lines) = (Dict::new(), Vec::new());
            for blob in strangers(file, &keys) {
                file.remove(&blob);
                changes.insert(blob, "Key removed");
            }
            for key in &keys {
                match change_word(file.set(key)) {
                    Some(word) => changes.extend([(&key.blob, word)]),
                    None => lines.push(self.keys.comment(&key.blob, Status::Exists)),
                }
            }
            Report::new(lines.join("\n"), changes)
        })
    }
}
