//! The replacement text of `re.sub`.

use std::collections::HashMap;

use super::Match;
use super::syntax::{Numbered, control_escape, numbered_escape};

pub(super) struct Template(Vec<Part>);

enum Part {
    Char(char),
    Group(usize),
}

impl Template {
    /// `groups` counts the whole match too.
    pub(super) fn parse(
        text: &str,
        groups: usize,
        names: &HashMap<String, usize>,
    ) -> Result<Self, String> {
        let (mut parts, mut chars) = (Vec::new(), text.chars());
        while let Some(c) = chars.next() {
            if c != '\\' {
                parts.push(Part::Char(c));
                continue;
            }
            let part = match chars.next().ok_or("bad escape at the end")? {
                'g' => {
                    let name = chars
                        .as_str()
                        .strip_prefix('<')
                        .and_then(|rest| rest.split_once('>'));
                    let (name, rest) = name.ok_or("missing <name> after \\g")?;
                    chars = rest.chars();
                    let number = name.parse().ok().or_else(|| names.get(name).copied());
                    Part::Group(number.ok_or_else(|| format!("unknown group name '{name}'"))?)
                }
                digit @ '0'..='9' => match numbered_escape(digit, &mut chars)? {
                    Numbered::Char(c) => Part::Char(c),
                    Numbered::Group(number) => Part::Group(number),
                },
                '\\' => Part::Char('\\'),
                c if c.is_ascii_alphabetic() => {
                    Part::Char(control_escape(c).ok_or_else(|| format!("bad escape \\{c}"))?)
                }
                c => {
                    parts.push(Part::Char('\\'));
                    Part::Char(c)
                }
            };
            if let Part::Group(number) = part
                && number >= groups
            {
                return Err(format!("invalid group reference {number}"));
            }
            parts.push(part);
        }
        Ok(Self(parts))
    }

    pub(super) fn expand(&self, found: &Match<'_>, result: &mut String) {
        for part in &self.0 {
            match *part {
                Part::Char(c) => result.push(c),
                Part::Group(number) => result.push_str(found.group(number).unwrap_or_default()),
            }
        }
    }
}
