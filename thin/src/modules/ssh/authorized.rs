//! The keys that may log in as a user.

use std::collections::HashMap;

use super::{Digest, decode, is_key_type, key_type};
use crate::host::accounts::{self, User};
use crate::host::user_file::UserFile;
use crate::prelude::*;

#[derive(Clone, PartialEq, Eq)]
pub struct Key {
    /// With commas between them.
    pub options: String,
    pub kind: String,
    pub blob: String,
    pub comment: String,
}

/// Splits at each separator that is not within quotes.
fn split_unquoted(text: &str, is_separator: impl Fn(char) -> bool) -> impl Iterator<Item = &str> {
    let (mut quoted, mut escaped) = (false, false);
    text.split(move |letter| {
        quoted ^= letter == '"' && !escaped;
        escaped = letter == '\\';
        !quoted && is_separator(letter)
    })
}

fn first_word(text: &str) -> (&str, &str) {
    let word = split_unquoted(text, char::is_whitespace)
        .next()
        .unwrap_or_default();
    (word, text[word.len()..].trim_start())
}

impl Key {
    pub fn parse(line: &str) -> Option<Self> {
        let line = line.trim();
        let (options, rest) = match first_word(line) {
            (word, _) if word.starts_with('#') => return None,
            (word, _) if is_key_type(word) => ("", line),
            split => split,
        };
        let (kind, rest) = first_word(rest);
        let (blob, comment) = first_word(rest);
        (is_key_type(kind) && !blob.is_empty()).then(|| Self {
            options: options.into(),
            kind: kind.into(),
            blob: blob.into(),
            comment: comment.into(),
        })
    }

    pub fn validate(&self) -> Result<()> {
        let reads_back = Self::parse(&self.line()).as_ref() == Some(self);
        if decode(&self.blob).is_none() || self.line().contains(['\n', '\r']) || !reads_back {
            bail!("Invalid public ssh key, most likely has spaces or invalid syntax");
        }
        Ok(())
    }

    fn line(&self) -> String {
        let Self {
            options,
            kind,
            blob,
            comment,
        } = self;
        format!("{options} {kind} {blob} {comment}")
            .trim_start()
            .to_owned()
    }
}

/// What a key has besides its data.
#[derive(Arguments)]
pub struct Details {
    /// The key's type.
    #[arg(default = "ssh-rsa")]
    pub enc: String,
    pub comment: Option<String>,
    /// Such as `no-pty`.
    pub options: Vec<String>,
}

impl Details {
    /// `text` is a key's data, perhaps with a comment, or a whole line. What it holds wins.
    pub fn key(&self, text: &str) -> Result<Key> {
        let mut key = match Key::parse(text) {
            Some(key) => key,
            None => {
                let (blob, comment) = first_word(text.trim());
                Key {
                    options: String::new(),
                    kind: key_type(&self.enc)?,
                    blob: blob.into(),
                    comment: comment.into(),
                }
            }
        };
        if key.options.is_empty() {
            key.options = self.options.join(",");
        }
        if key.comment.is_empty() {
            key.comment = self.comment.as_deref().unwrap_or_default().trim().into();
        }
        Ok(key)
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Status {
    Exists,
    Add,
    Update,
}

pub struct KeyFile {
    file: UserFile,
    user: User,
    /// The lines that have each key's data, with their indexes.
    by_blob: HashMap<String, Vec<(usize, Key)>>,
    is_changed: bool,
}

impl KeyFile {
    /// `config` is as sshd's `AuthorizedKeysFile`. `None` if there is no such user.
    pub fn open(host: &Host, user: &str, config: &str) -> Result<Option<Self>> {
        Ok(Self::find(host, user, config)?.map(|(file, user)| Self::new(file, user)))
    }

    fn new(file: UserFile, user: User) -> Self {
        let mut by_blob = HashMap::<_, Vec<_>>::new();
        for (index, line) in file.indexed_lines() {
            if let Some(key) = Key::parse(&line) {
                by_blob
                    .entry(key.blob.clone())
                    .or_default()
                    .push((index, key));
            }
        }
        Self {
            file,
            user,
            by_blob,
            is_changed: false,
        }
    }

    fn find(host: &Host, user: &str, config: &str) -> Result<Option<(UserFile, User)>> {
        let Some(user) = accounts::user(host, user)? else {
            return Ok(None);
        };
        let (mut path, mut letters) = (String::new(), config.chars());
        while let Some(letter) = letters.next() {
            match (letter == '%').then(|| letters.next()) {
                None | Some(Some('%')) => path.push(letter),
                Some(Some('u')) => path += &user.name,
                Some(Some('U')) => path += &user.uid.to_string(),
                Some(Some('h')) => path += &user.home.to_string_lossy(),
                Some(_) => bail!("AuthorizedKeysFile path: '{config}' has an unknown % token"),
            }
        }
        let file = UserFile::open(&user.home.join(path), Some(user.clone()))?;
        Ok(Some((file, user)))
    }

    /// Opens the file, edits it, and writes it once if that changed it.
    pub fn change<T>(
        host: &Changer,
        user: &str,
        config: &str,
        edit: impl FnOnce(&mut Self) -> T,
    ) -> Result<T> {
        let Some((file, user)) = Self::find(host, user, config)? else {
            bail!("Failed to add the ssh key. User '{user}' does not exist");
        };
        let mut keys = Self::new(file.claimed()?, user);
        let outcome = edit(&mut keys);
        if keys.is_changed {
            if keys.file.path.starts_with(&keys.user.home) && !keys.user.home.is_dir() {
                bail!(
                    "Failed to add the ssh key. Is the home directory available, and/or does the key file exist?"
                );
            }
            keys.file.save(host)?;
        }
        Ok(outcome)
    }

    pub fn keys(&self) -> impl Iterator<Item = Key> {
        self.file.lines().filter_map(|line| Key::parse(&line))
    }

    /// Every line with the key must agree: sshd would honour one that lacks the options.
    pub fn status(&self, wanted: &Key) -> Status {
        let same = self.by_blob.get(&wanted.blob).into_iter().flatten();
        let words = |key: &Key| key.line().split_whitespace().collect::<Vec<_>>().join(" ");
        let statuses = same.map(|(_, key)| {
            if words(key) == words(wanted) {
                Status::Exists
            } else {
                Status::Update
            }
        });
        statuses.max().unwrap_or(Status::Add)
    }

    pub fn set(&mut self, key: &Key) -> Status {
        let status = self.status(key);
        if status == Status::Exists {
            return status;
        }
        let first = self.by_blob.get(&key.blob).and_then(|lines| lines.first());
        let first = first.map(|(index, _)| *index);
        self.remove(&key.blob);
        let index = first.unwrap_or_else(|| self.file.push(String::new()));
        self.file.set(index, Some(key.line()));
        self.by_blob
            .insert(key.blob.clone(), vec![(index, key.clone())]);
        self.is_changed = true;
        status
    }

    pub fn remove(&mut self, blob: &str) -> bool {
        let lines = self.by_blob.remove(blob).unwrap_or_default();
        for (index, _) in &lines {
            self.file.set(*index, None);
        }
        self.is_changed |= !lines.is_empty();
        !lines.is_empty()
    }
}

/// A user's authorized keys. For a list of users, or none, they are given by user.
#[function(read_only)]
pub fn auth_keys(
    host: &Host,
    user: Option<Value>,
    #[arg(default = ".ssh/authorized_keys")] config: String,
    fingerprint_hash_type: Digest,
) -> Result<Dict> {
    let describe = |file: KeyFile| {
        let described = Dict::new();
        for key in file.keys() {
            let options = split_unquoted(&key.options, |letter| letter == ',');
            let options: Vec<&str> = options.filter(|option| !option.is_empty()).collect();
            if let Some(fingerprint) = fingerprint_hash_type.fingerprint(&key.blob) {
                described.insert(&key.blob, dict! { "enc" => &key.kind, "comment" => &key.comment, "options" => options, "fingerprint" => fingerprint });
            }
        }
        described
    };
    let users = match user {
        Some(Value::Str(user)) => {
            return Ok(KeyFile::open(host, &user, &config)?
                .map(describe)
                .unwrap_or_default());
        }
        Some(users) => Vec::<String>::from_value(users)?,
        None => accounts::users(host)?
            .into_iter()
            .map(|user| user.name)
            .collect(),
    };
    let by_user = Dict::new();
    for user in users {
        match KeyFile::open(host, &user, &config) {
            Ok(file) => by_user.extend(
                file.filter(|keys| keys.file.exists())
                    .map(|keys| (user, describe(keys))),
            ),
            Err(error) => host.warn(error.message),
        }
    }
    Ok(by_user)
}

/// What `ssh.set_auth_key` would do: `add`, `update` or `exists`.
#[function(read_only, ignores(cache_keys, fingerprint_hash_type))]
pub fn check_key(
    host: &Host,
    user: String,
    key: String,
    #[arg(flatten)] details: Details,
    #[arg(default = ".ssh/authorized_keys")] config: String,
) -> Result<&'static str> {
    let key = details.key(&key)?;
    Ok(
        match KeyFile::open(host, &user, &config)?.map(|file| file.status(&key)) {
            Some(Status::Exists) => "exists",
            Some(Status::Update) => "update",
            Some(Status::Add) | None => "add",
        },
    )
}

/// Authorizes a key. Returns `new`, `replace` or `no change`.
#[function(changing, ignores(cache_keys, fingerprint_hash_type))]
pub fn set_auth_key(
    host: &Changer,
    user: String,
    key: String,
    #[arg(flatten)] details: Details,
    #[arg(default = ".ssh/authorized_keys")] config: String,
) -> Result<&'static str> {
    let key = details.key(&key)?;
    key.validate()?;
    Ok(
        match KeyFile::change(host, &user, &config, |file| file.set(&key))? {
            Status::Exists => "no change",
            Status::Add => "new",
            Status::Update => "replace",
        },
    )
}

/// Removes an authorized key.
#[function(changing, ignores(fingerprint_hash_type))]
pub fn rm_auth_key(
    host: &Changer,
    user: String,
    key: String,
    #[arg(default = ".ssh/authorized_keys")] config: String,
) -> Result<&'static str> {
    let removed = accounts::user(host, &user)?.is_some()
        && KeyFile::change(host, &user, &config, |file| file.remove(&key))?;
    Ok(if removed {
        "Key removed"
    } else {
        "Key not present"
    })
}
