//! What a state's result is filed under.

use std::fmt;

const SEPARATOR: &str = "_|-";

/// Salt writes it as `file_|-motd_|-/etc/motd_|-managed`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct StateKey {
    pub module: String,
    pub id: String,
    pub name: String,
    pub function: String,
}

impl StateKey {
    pub fn parse(text: &str) -> Option<Self> {
        let (module, names, function) = split(text)?;
        let (id, name) = names.split_once(SEPARATOR)?;
        Some(Self {
            module: module.to_owned(),
            id: id.to_owned(),
            name: name.to_owned(),
            function: function.to_owned(),
        })
    }

    /// The part of a key's text that users wrote, its ID and name, with what stands on each side.
    pub fn around_names(text: &str) -> Option<[&str; 3]> {
        let (module, names, _) = split(text)?;
        let (before, rest) = text.split_at(module.len() + SEPARATOR.len());
        Some([before, names, &rest[names.len()..]])
    }
}

fn split(text: &str) -> Option<(&str, &str, &str)> {
    let (module, rest) = text.split_once(SEPARATOR)?;
    let (names, function) = rest.rsplit_once(SEPARATOR)?;
    Some((module, names, function))
}

impl fmt::Display for StateKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&[&*self.module, &self.id, &self.name, &self.function].join(SEPARATOR))
    }
}
