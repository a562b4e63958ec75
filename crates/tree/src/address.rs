//! `salt://path?saltenv=env`

use std::fmt;

use crate::{Lookup, LookupKind};

const SCHEME: &str = "salt://";

/// A file or folder of the state tree.
pub struct Address<'a> {
    /// With no empty part and no `.`, but with each `..` that was written.
    pub path: String,
    pub env: Option<&'a str>,
}

impl<'a> Address<'a> {
    pub fn parse(text: &'a str) -> Option<Self> {
        let rest = Self::without_scheme(text);
        (rest.len() < text.len()).then(|| Self::lenient(text))
    }

    /// For a setting that may leave out the scheme.
    pub fn lenient(text: &'a str) -> Self {
        let rest = Self::without_scheme(text);
        let (path, env) = rest.split_once("?saltenv=").unwrap_or((rest, ""));
        // `|` is Salt's mark for a path that is not to be unquoted.
        let parts = path.trim_start_matches(['|', '/']).split('/');
        Self {
            path: Vec::from_iter(parts.filter(|part| !matches!(*part, "" | "."))).join("/"),
            env: Some(env).filter(|env| !env.is_empty()),
        }
    }

    /// For a glob or a mount point, in which `?` and `|` are not an address's.
    pub fn without_scheme(text: &str) -> &str {
        match text.split_at_checked(SCHEME.len()) {
            Some((scheme, rest)) if scheme.eq_ignore_ascii_case(SCHEME) => rest,
            _ => text,
        }
    }

    /// The file, unless `..` leads out of the tree. `env` holds if the address names none.
    pub fn file(&self, env: &str) -> Option<Lookup> {
        let path = join(&[], &self.path)?;
        Some(Lookup::new(
            LookupKind::File,
            self.env.unwrap_or(env),
            &path,
        ))
    }

    /// The environment and the path to ask for. A path that leads out of the tree is in no listing.
    pub fn locate(self, env: &str) -> (String, String) {
        let env = self.env.unwrap_or(env).to_owned();
        (env, join(&[], &self.path).unwrap_or(self.path))
    }
}

impl fmt::Display for Address<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{SCHEME}{}", self.path)?;
        self.env.map_or(Ok(()), |env| write!(f, "?saltenv={env}"))
    }
}

/// `None` if `..` leads out of the tree.
pub(crate) fn join(folder: &[&str], name: &str) -> Option<String> {
    let mut parts = folder.to_vec();
    for part in name.split('/') {
        match part {
            "" | "." => {}
            ".." => drop(parts.pop()?),
            part => parts.push(part),
        }
    }
    Some(parts.join("/"))
}
