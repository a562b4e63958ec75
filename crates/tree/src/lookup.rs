//! Questions about a state tree. A host is told the answers to those that its job asks, and no more.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::Address;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Lookup {
    pub env: String,
    pub kind: LookupKind,
    pub path: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum LookupKind {
    /// The content of a file.
    File,
    /// All that is below a folder, with its content.
    Folder,
    /// Whether there is such a file or folder.
    Exists,
    /// The names of the files that start with the path.
    FileNames,
    /// The names of the folders that start with the path.
    FolderNames,
    /// The symbolic links that start with the path.
    Links,
    /// The SLS files whose dotted name fits a glob.
    SlsNames,
    /// A source that the job names but never reaches, as an earlier one exists. It has no answer.
    PassedOver,
}

impl Lookup {
    pub fn new(kind: LookupKind, env: &str, path: &str) -> Self {
        Self {
            env: env.to_owned(),
            kind,
            path: path.to_owned(),
        }
    }

    /// The file of a `salt://` address. `env` holds if the address names none.
    pub fn of_address(address: &str, env: &str) -> Option<Self> {
        Address::parse(address)?.file(env)
    }

    /// Another question about the same path.
    #[must_use]
    pub fn with_kind(&self, kind: LookupKind) -> Self {
        Self::new(kind, &self.env, &self.path)
    }
}

impl fmt::Display for Lookup {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let path = &self.path;
        match self.kind {
            LookupKind::SlsNames => write!(f, "the list of the SLS files `{path}`")?,
            LookupKind::FileNames | LookupKind::FolderNames | LookupKind::Links => {
                write!(f, "the listing of salt://{path}")?;
            }
            _ => write!(f, "salt://{path}")?,
        }
        match self.env.as_str() {
            "base" => Ok(()),
            env => write!(f, " in saltenv '{env}'"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Manifest;

    #[test]
    fn an_address_is_made_plain_and_stays_in_the_tree() {
        let file = |env, path| Some(Lookup::new(LookupKind::File, env, path));
        assert_eq!(
            Lookup::of_address("salt://|/a//./b/../c", "base"),
            file("base", "a/c")
        );
        assert_eq!(
            Lookup::of_address("salt://a?saltenv=dev", "base"),
            file("dev", "a")
        );
        assert_eq!(Lookup::of_address("salt://a/../../b", "base"), None);
        assert_eq!(
            Lookup::of_address("salt://a?saltenv=", "qa"),
            file("qa", "a")
        );
        assert_eq!(Lookup::of_address("https://a", "base"), None);
    }

    #[test]
    fn a_folder_answers_for_what_is_in_it_and_not_for_its_neighbour() {
        let manifest = Manifest {
            answered: Some([Lookup::new(LookupKind::Folder, "base", "app")].into()),
            ..Manifest::default()
        };
        let answers = |kind, env, path| manifest.answers(&Lookup::new(kind, env, path));
        assert!(answers(LookupKind::File, "base", "app/a/b"));
        assert!(answers(LookupKind::FileNames, "base", "app/a"));
        assert!(!answers(LookupKind::FileNames, "base", "app"));
        assert!(!answers(LookupKind::File, "base", "app2/a"));
        assert!(!answers(LookupKind::File, "dev", "app/a"));
    }
}
