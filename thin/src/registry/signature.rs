//! The arguments that a function or state takes.

use rsalt_value::Value;

pub struct Signature {
    pub doc: &'static str,
    pub entries: &'static [Entry],
    /// Accepted, and without effect here.
    pub ignored: &'static [&'static str],
    /// Honoured by Salt only, each with the truth of its default there.
    pub unsupported: &'static [(&'static str, bool)],
    /// Whether a stray argument is an error.
    pub strict: bool,
}

pub enum Entry {
    Param(Param),
    Group(&'static Signature),
    /// `*args`
    Rest(&'static str),
    /// `**kwargs`
    Extra(&'static str),
}

#[derive(Clone, Copy)]
pub struct Param {
    pub name: &'static str,
    pub aliases: &'static [&'static str],
    pub doc: &'static str,
    /// The default as the manual shows it; `None` if the argument is required.
    pub default: Option<&'static str>,
}

impl Signature {
    /// The entries in order, with groups opened.
    pub fn flat(&'static self) -> Vec<&'static Entry> {
        let mut flat = Vec::new();
        for entry in self.entries {
            match entry {
                Entry::Group(group) => flat.extend(group.flat()),
                entry => flat.push(entry),
            }
        }
        flat
    }

    pub fn params(&'static self) -> impl Iterator<Item = &'static Param> {
        self.flat().into_iter().filter_map(|entry| match entry {
            Entry::Param(param) => Some(param),
            _ => None,
        })
    }

    pub fn takes(&'static self, name: &str) -> bool {
        self.params().any(|param| param.name == name)
    }

    /// Whether an argument is any of Salt's that the signature speaks of.
    pub fn knows(&'static self, name: &str) -> bool {
        self.params()
            .any(|param| param.name == name || param.aliases.contains(&name))
            || self.all_ignored().contains(&name)
            || self
                .all_unsupported()
                .iter()
                .any(|(known, _)| *known == name)
    }

    /// Whether only Salt honours an argument with this value.
    pub fn refuses(&'static self, name: &str, value: &Value) -> bool {
        let is_meant = |default: bool| !value.is_none() && value.is_truthy() != default;
        self.unsupported
            .iter()
            .any(|row| row.0 == name && is_meant(row.1))
            || self.groups().any(|group| group.refuses(name, value))
    }

    pub fn takes_extra(&'static self) -> bool {
        self.flat()
            .iter()
            .any(|entry| matches!(entry, Entry::Extra(_)))
    }

    pub fn all_ignored(&'static self) -> Vec<&'static str> {
        let groups = self.groups().flat_map(Self::all_ignored);
        self.ignored.iter().copied().chain(groups).collect()
    }

    pub fn all_unsupported(&'static self) -> Vec<(&'static str, bool)> {
        let groups = self.groups().flat_map(Self::all_unsupported);
        self.unsupported.iter().copied().chain(groups).collect()
    }

    fn groups(&'static self) -> impl Iterator<Item = &'static Signature> {
        self.entries.iter().filter_map(|entry| match entry {
            Entry::Group(group) => Some(*group),
            _ => None,
        })
    }

    /// Such as `cmd, cwd=None, **kwargs`.
    pub fn usage(&'static self) -> String {
        let shown = self.flat().into_iter().filter_map(|entry| match entry {
            Entry::Param(param) => Some(match param.default {
                Some(default) => format!("{}={default}", param.name),
                None => param.name.to_owned(),
            }),
            Entry::Rest(name) => Some(format!("*{name}")),
            Entry::Extra(name) => Some(format!("**{name}")),
            Entry::Group(_) => None,
        });
        shown.collect::<Vec<_>>().join(", ")
    }
}
