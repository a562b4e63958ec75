//! The arguments that a function or state takes.

use rsalt_value::Value;

pub struct Signature {
    pub doc: &'static str,
    pub parts: &'static [SignaturePart],
    /// Accepted, and without effect here.
    pub ignored: &'static [&'static str],
    /// Honoured by Salt only, each with the truth of its default there.
    pub unsupported: &'static [(&'static str, bool)],
    /// Whether a stray argument is an error.
    pub strict: bool,
}

#[derive(Clone, Copy)]
pub enum SignaturePart {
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

impl SignaturePart {
    /// From Python's notation: `key`, `default=''`, `*args` or `**kwargs`.
    pub fn parse(text: &'static str) -> Self {
        match (text.strip_prefix("**"), text.strip_prefix('*')) {
            (Some(name), _) => Self::Extra(name),
            (_, Some(name)) => Self::Rest(name),
            _ => {
                let halves = text.split_once('=');
                Self::Param(Param {
                    name: halves.map_or(text, |(name, _)| name),
                    aliases: &[],
                    doc: "",
                    default: halves.map(|(_, default)| default),
                })
            }
        }
    }
}

impl Signature {
    /// The parts in order, with groups opened.
    pub fn flat(&'static self) -> Vec<SignaturePart> {
        let mut flat = Vec::with_capacity(48);
        self.find_part(&mut |part| {
            flat.push(*part);
            false
        });
        flat
    }

    /// The first of [`Signature::flat`] that passes the test.
    fn find_part(
        &'static self,
        test: &mut dyn FnMut(&'static SignaturePart) -> bool,
    ) -> Option<&'static SignaturePart> {
        for part in self.parts {
            let found = match part {
                SignaturePart::Group(group) => group.find_part(test),
                part => test(part).then_some(part),
            };
            if found.is_some() {
                return found;
            }
        }
        None
    }

    pub fn find_param(&'static self, test: &dyn Fn(&Param) -> bool) -> Option<&'static Param> {
        match self.find_part(&mut |part| matches!(part, SignaturePart::Param(it) if test(it)))? {
            SignaturePart::Param(param) => Some(param),
            _ => None,
        }
    }

    pub fn params(&'static self) -> impl Iterator<Item = Param> {
        self.flat().into_iter().filter_map(|part| match part {
            SignaturePart::Param(param) => Some(param),
            _ => None,
        })
    }

    pub fn takes(&'static self, name: &str) -> bool {
        self.find_param(&|param| param.name == name).is_some()
    }

    /// Whether an argument is any of Salt's that the signature speaks of.
    pub fn knows(&'static self, name: &str) -> bool {
        let is_it = |param: &Param| param.name == name || param.aliases.contains(&name);
        self.find_param(&is_it).is_some()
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
        self.find_part(&mut |part| matches!(part, SignaturePart::Extra(_)))
            .is_some()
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
        self.parts.iter().filter_map(|part| match part {
            SignaturePart::Group(group) => Some(*group),
            _ => None,
        })
    }

    /// Such as `cmd, cwd=None, **kwargs`.
    pub fn usage(&'static self) -> String {
        let shown = self.flat().into_iter().filter_map(|part| match part {
            SignaturePart::Param(param) => Some(match param.default {
                Some(default) => format!("{}={default}", param.name),
                None => param.name.to_owned(),
            }),
            SignaturePart::Rest(name) => Some(format!("*{name}")),
            SignaturePart::Extra(name) => Some(format!("**{name}")),
            SignaturePart::Group(_) => None,
        });
        shown.collect::<Vec<_>>().join(", ")
    }
}
