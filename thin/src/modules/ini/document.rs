//! An INI file that keeps every line which is not edited.

use std::ops::Range;

use crate::host::fs::text::lines;
use crate::modules::file::args::AnyPath;
use crate::modules::file::edit::{Edit, terminated};
use crate::prelude::*;

/// How a file is written.
#[derive(Arguments)]
pub struct Dialect {
    /// What stands between a key and its value.
    #[arg(default = "=")]
    separator: String,
    encoding: Option<String>,
}

enum Role {
    Header,
    Option { key: String, value: String },
    Blank,
    Other,
}

struct Line {
    /// With its continuation lines and its end.
    text: String,
    /// Empty before the first header.
    section: String,
    role: Role,
}

pub struct Document {
    edit: Edit,
    lines: Vec<Line>,
    separator: String,
    /// Write `key=value`, not `key = value`.
    pub no_spaces: bool,
}

fn indent(line: &str) -> usize {
    line.len() - line.trim_start().len()
}

fn split<'a>(line: &'a str, separator: &str) -> Option<(&'a str, &'a str)> {
    let (key, value) = match separator.trim() {
        "" => line.trim().split_once([' ', '\t'])?,
        separator => line.split_once(separator)?,
    };
    Some((key.trim(), value.trim())).filter(|(key, _)| !key.is_empty())
}

impl Document {
    /// A missing file is an empty one.
    pub fn open(path: &AnyPath, dialect: &Dialect) -> Result<Self> {
        let edit = Edit::open_or_empty(path, dialect.encoding.as_deref())?;
        let (mut parsed, mut section) = (Vec::<Line>::new(), String::new());
        for text in lines(edit.old()) {
            let bare = text.trim();
            let role = if bare.is_empty() {
                Role::Blank
            } else if bare.starts_with(['#', ';']) {
                Role::Other
            } else if let Some(name) = bare
                .strip_prefix('[')
                .and_then(|rest| rest.strip_suffix(']'))
            {
                name.clone_into(&mut section);
                Role::Header
            } else if let Some(Line {
                text: earlier,
                role: Role::Option { value, .. },
                ..
            }) = parsed.last_mut()
                && indent(text) > indent(earlier)
            {
                earlier.push_str(text);
                value.extend(["\n", text.trim_end_matches('\n')]);
                continue;
            } else {
                let option = split(text, &dialect.separator);
                option.map_or(Role::Other, |(key, value)| Role::Option {
                    key: key.into(),
                    value: value.into(),
                })
            };
            parsed.push(Line {
                text: text.to_owned(),
                section: section.clone(),
                role,
            });
        }
        Ok(Self {
            edit,
            lines: parsed,
            separator: dialect.separator.clone(),
            no_spaces: false,
        })
    }

    pub fn sections(&self) -> Vec<String> {
        let headers = self
            .lines
            .iter()
            .filter(|line| matches!(line.role, Role::Header));
        let names: indexmap::IndexSet<_> = headers.map(|line| line.section.clone()).collect();
        names.into_iter().collect()
    }

    pub fn has_section(&self, section: &str) -> bool {
        section.is_empty() || self.lines.iter().any(|line| line.section == section)
    }

    /// The options of a section; with the empty name, those before the first.
    pub fn options(&self, section: &str) -> Dict {
        let within = self.lines.iter().filter(|line| line.section == section);
        within
            .filter_map(|line| match &line.role {
                Role::Option { key, value } => Some((key, value)),
                _ => None,
            })
            .collect()
    }

    pub fn add_section(&mut self, section: &str) {
        let mut push = |text: String, role| {
            self.lines.push(Line {
                text,
                section: section.to_owned(),
                role,
            })
        };
        push(format!("[{section}]\n"), Role::Header);
        if let [.., last, _] = &self.lines[..]
            && !matches!(last.role, Role::Blank)
        {
            let blank = Line {
                text: "\n".to_owned(),
                section: last.section.clone(),
                role: Role::Blank,
            };
            self.lines.insert(self.lines.len() - 1, blank);
        }
    }

    /// The lines that setting `key` replaces: its own, or a comment that shows it, or none at the
    /// end of the section.
    fn place(&self, section: &str, key: &str) -> Range<usize> {
        let within = || {
            self.lines
                .iter()
                .enumerate()
                .filter(|(_, line)| line.section == section)
        };
        let own = within().rfind(
            |(_, line)| matches!(&line.role, Role::Option { key: found, .. } if found == key),
        );
        let commented = within().find(|(_, line)| {
            let shown = line
                .text
                .strip_prefix('#')
                .and_then(|rest| split(rest.trim_start_matches('#'), &self.separator));
            shown.is_some_and(|(found, _)| found == key)
        });
        if let Some((index, _)) = own.or(commented) {
            return index..index + 1;
        }
        let end = within()
            .rfind(|(_, line)| !matches!(line.role, Role::Blank))
            .map_or(0, |(index, _)| index + 1);
        end..end
    }

    /// Returns `before` and `after` if that is a change.
    pub fn set(&mut self, section: &str, key: &str, value: &Value) -> Option<Dict> {
        let (before, value) = (self.options(section).get_str(key), value.to_string());
        if before.as_deref() == Some(value.trim()) {
            return None;
        }
        let separator = match self.separator.trim() {
            "" => " ".to_owned(),
            separator if self.no_spaces => separator.to_owned(),
            separator => format!(" {separator} "),
        };
        let place = self.place(section, key);
        // With another margin, the line or the next would be read as a continuation.
        let neighbours = self.lines[..place.end]
            .iter()
            .rev()
            .take_while(|line| line.section == section);
        let model = neighbours
            .filter(|line| matches!(line.role, Role::Option { .. }))
            .map(|line| &*line.text)
            .next();
        let margin = model.map_or("", |text| &text[..indent(text)]);
        let text = format!("{margin}{key}{separator}{value}\n");
        let role = Role::Option {
            key: key.to_owned(),
            value: value.trim().to_owned(),
        };
        self.lines.splice(
            place,
            [Line {
                text,
                section: section.to_owned(),
                role,
            }],
        );
        Some(dict! { "before" => before, "after" => value })
    }

    /// Sets a section's options, and returns Salt's account of the changes.
    pub fn set_all(&mut self, section: &str, options: &Dict) -> Dict {
        let is_new = !self.has_section(section);
        if is_new {
            self.add_section(section);
        }
        let set = |(key, value): (Value, Value)| {
            Some((
                key.to_string(),
                self.set(section, &key.to_string(), &value)?,
            ))
        };
        let changes = options.iter().filter_map(set).collect();
        if is_new {
            dict! { "before" => (), "after" => self.options(section) }
        } else {
            changes
        }
    }

    /// Returns the value that it had.
    pub fn remove(&mut self, section: &str, key: &str) -> Option<Value> {
        let value = self.options(section).get(key);
        self.lines.retain(|line| {
            line.section != section
                || !matches!(&line.role, Role::Option { key: found, .. } if found == key)
        });
        value
    }

    /// Returns the options that it had.
    pub fn remove_section(&mut self, section: &str) -> Option<Dict> {
        let options =
            (!section.is_empty() && self.has_section(section)).then(|| self.options(section))?;
        let was_last = self
            .lines
            .last()
            .is_some_and(|line| line.section == section);
        self.lines.retain(|line| line.section != section);
        while was_last
            && self
                .lines
                .pop_if(|line| matches!(line.role, Role::Blank))
                .is_some()
        {}
        Some(options)
    }

    pub fn into_edit(self) -> Edit {
        let text: String = self
            .lines
            .iter()
            .map(|line| terminated(&line.text))
            .collect();
        if text == terminated(self.edit.old()) {
            self.edit
        } else {
            self.edit.with(text)
        }
    }
}
