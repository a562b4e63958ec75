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
        let (id, name) = split_first(names)?;
        Some(Self {
            module: module.to_owned(),
            id: id.to_owned(),
            name: name.to_owned(),
            function: function.to_owned(),
        })
    }

    pub(crate) fn is_one(text: &str) -> bool {
        split(text).is_some_and(|(_, names, _)| split_first(names).is_some())
    }

    /// The part of a key's text that users wrote, its ID and name, with what stands on each side.
    pub fn around_names(text: &str) -> Option<[&str; 3]> {
        let (module, names, _) = split(text)?;
        let (before, rest) = text.split_at(module.len() + SEPARATOR.len());
        Some([before, names, &rest[names.len()..]])
    }
}

fn split(text: &str) -> Option<(&str, &str, &str)> {
    let (module, rest) = split_first(text)?;
    let last = separators(rest).next_back()?;
    Some((module, &rest[..last], &rest[last + SEPARATOR.len()..]))
}

fn split_first(text: &str) -> Option<(&str, &str)> {
    let first = separators(text).next()?;
    Some((&text[..first], &text[first + SEPARATOR.len()..]))
}

/// A search for text takes longer to set up than a key takes to scan.
fn separators(text: &str) -> impl DoubleEndedIterator<Item = usize> {
    let windows = text.as_bytes().windows(SEPARATOR.len()).enumerate();
    windows.filter_map(|(at, bytes)| (bytes == SEPARATOR.as_bytes()).then_some(at))
}

impl fmt::Display for StateKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&[&*self.module, &self.id, &self.name, &self.function].join(SEPARATOR))
    }
}
