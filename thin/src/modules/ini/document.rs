//! An INI file that keeps every line which is not edited.

use std::collections::HashMap;

use indexmap::IndexMap;

use super::syntax::{self, Pair, Role, margin};
use crate::modules::file::args::AnyPath;
use crate::modules::file::edit::Edit;
use crate::prelude::*;

/// How a file is written.
#[derive(Arguments)]
pub struct Dialect {
    /// What stands between a key and its value.
    #[arg(default = "=")]
    separator: String,
    encoding: Option<String>,
}

/// Lines are known by their index, so one that is removed is only emptied.
struct Line {
    text: String,
    /// Lines are written in this order. A new one shares the rank of the line before it.
    rank: usize,
}

struct Setting {
    value: String,
    /// Its line, and the continuation lines.
    lines: Vec<usize>,
    /// The lines of earlier options with the same key.
    overridden: Vec<usize>,
}

#[derive(Default)]
struct Section {
    is_there: bool,
    lines: Vec<usize>,
    settings: HashMap<String, Setting>,
    /// The first comment that shows each key.
    shown: HashMap<String, usize>,
    /// The rank of a new option.
    end: usize,
    /// That of its last option. With a deeper one, a new line might be read as a continuation.
    margin: String,
}

struct Outline {
    lines: Vec<Line>,
    /// The empty name is for what stands before the first header.
    sections: IndexMap<String, Section>,
}

impl Outline {
    fn parse(text: &str, separator: &str) -> Self {
        let roles = syntax::roles(text, separator);
        let mut sections = IndexMap::<String, Section>::new();
        let mut section = sections.entry(String::new()).or_default();
        let mut last_key = "";
        // The lines since the last that was neither blank nor a comment.
        let mut gap_start = 0;
        for (index, (line, role)) in roles.iter().enumerate() {
            if matches!(role, Role::Blank | Role::Comment) {
                continue;
            }
            section.take_gap(&roles, gap_start..index, separator);
            gap_start = index + 1;
            match role {
                Role::Header(name) => {
                    section = sections.entry((*name).to_owned()).or_default();
                    section.is_there = true;
                    section.margin.clear();
                }
                Role::Option(pair) => {
                    last_key = pair.key;
                    margin(line).clone_into(&mut section.margin);
                    section.define(pair.key, pair.value.to_owned(), index);
                }
                Role::Continuation => {
                    if let Some(setting) = section.settings.get_mut(last_key) {
                        setting.value.extend(["\n", line.trim_end()]);
                        setting.lines.push(index);
                    }
                }
                _ => {}
            }
            section.lines.push(index);
            section.end = index + 1;
        }
        section.take_gap(&roles, gap_start..roles.len(), separator);
        let lines = roles.iter().zip(1..).map(|((text, _), rank)| Line {
            text: (*text).to_owned(),
            rank,
        });
        Self {
            lines: lines.collect(),
            sections,
        }
    }

    fn values(&self) -> HashMap<(&str, Option<&str>), &str> {
        let mut values = HashMap::new();
        for (name, section) in &self.sections {
            values.extend(section.is_there.then_some(((name.as_str(), None), "")));
            for (key, setting) in &section.settings {
                values.insert((name.as_str(), Some(key.as_str())), setting.value.as_str());
            }
        }
        values
    }
}

impl Section {
    fn define(&mut self, key: &str, value: String, index: usize) {
        let earlier = self.settings.remove(key).map(|mut earlier| {
            earlier.overridden.append(&mut earlier.lines);
            earlier.overridden
        });
        let setting = Setting {
            value,
            lines: vec![index],
            overridden: earlier.unwrap_or_default(),
        };
        self.settings.insert(key.to_owned(), setting);
    }

    /// Takes in a run of blank lines and comments.
    fn take_gap(&mut self, roles: &[(&str, Role)], gap: std::ops::Range<usize>, separator: &str) {
        let next = roles.get(gap.end).map(|(_, role)| role);
        // Comments between a blank line and a header are about the next section.
        let last_blank = gap
            .clone()
            .rfind(|&index| matches!(roles[index].1, Role::Blank));
        let own_end = match (next, last_blank) {
            (Some(Role::Header(_)), Some(blank)) => blank + 1,
            _ => gap.end,
        };
        self.lines.extend(gap.start..own_end);
        for index in gap.filter(|&index| matches!(roles[index].1, Role::Comment)) {
            if index < own_end {
                self.end = index + 1;
            }
            if !matches!(next, Some(Role::Continuation))
                && let Some(pair) = Pair::in_comment(roles[index].0, separator)
            {
                self.shown.entry(pair.key.to_owned()).or_insert(index);
            }
        }
    }
}

pub struct Document {
    edit: Edit,
    outline: Outline,
    /// How many lines the file had.
    length: usize,
    lost_last_section: bool,
    separator: String,
    /// Write `key=value`, not `key = value`.
    pub no_spaces: bool,
}

/// A value as it reads back.
fn as_read(value: &str) -> String {
    let mut lines = value.trim_end().lines();
    let first = lines.next().unwrap_or_default().trim();
    lines.fold(first.to_owned(), |text, line| text + "\n" + line.trim_end())
}

impl Document {
    /// A missing file is an empty one.
    pub fn open(path: &AnyPath, dialect: &Dialect) -> Result<Self> {
        let edit = Edit::open_or_empty(path, dialect.encoding.as_deref())?;
        let outline = Outline::parse(edit.old(), &dialect.separator);
        Ok(Self {
            edit,
            length: outline.lines.len(),
            outline,
            lost_last_section: false,
            separator: dialect.separator.clone(),
            no_spaces: false,
        })
    }

    pub fn sections(&self) -> Vec<String> {
        let present = self.outline.sections.iter().filter(|(_, it)| it.is_there);
        present.map(|(name, _)| name.clone()).collect()
    }

    pub fn has_section(&self, section: &str) -> bool {
        section.is_empty()
            || self
                .outline
                .sections
                .get(section)
                .is_some_and(|it| it.is_there)
    }

    /// The options of a section; with the empty name, those before the first.
    pub fn options(&self, section: &str) -> Dict {
        let section = self.outline.sections.get(section);
        let mut settings: Vec<_> = section.into_iter().flat_map(|it| &it.settings).collect();
        settings.sort_by_key(|(_, it)| *it.overridden.first().unwrap_or(&it.lines[0]));
        settings
            .into_iter()
            .map(|(key, it)| (key, &it.value))
            .collect()
    }

    fn add_section(&mut self, name: &str) {
        let lines = &mut self.outline.lines;
        let (index, rank) = (lines.len(), lines.len() + 1);
        lines.push(Line {
            text: format!("[{name}]\n"),
            rank,
        });
        let section = Section {
            is_there: true,
            lines: vec![index],
            end: rank,
            ..Section::default()
        };
        self.outline.sections.insert(name.to_owned(), section);
    }

    /// What stands before the value on a new line.
    fn lead(&self, margin: &str, key: &str) -> String {
        match self.separator.trim() {
            "" => format!("{margin}{key} "),
            separator if self.no_spaces => format!("{margin}{key}{separator}"),
            separator => format!("{margin}{key} {separator} "),
        }
    }

    /// The start of an option's line, spaced as it is.
    fn lead_of(&self, line: &str, key: &str) -> String {
        match Pair::parse(line, &self.separator).filter(|_| !self.no_spaces) {
            Some(Pair {
                lead, value: "", ..
            }) if !self.separator.trim().is_empty()
                && lead.ends_with(&format!(" {}", self.separator.trim())) =>
            {
                format!("{lead} ")
            }
            Some(pair) => pair.lead.to_owned(),
            None => self.lead(margin(line), key),
        }
    }

    /// Returns `before` and `after` if that is a change. The option takes the place of its old
    /// line, or of a comment that shows it, or else goes at the end of the section.
    pub fn set(&mut self, section: &str, key: &str, value: &Value) -> Option<Dict> {
        let (after, key) = (value.to_string(), key.trim());
        let value = as_read(&after);
        let own = self.outline.sections.get(section)?;
        let old = own.settings.get(key);
        let before = old.map(|old| old.value.clone());
        if before.as_ref() == Some(&value) {
            return None;
        }
        let lead = match old {
            Some(old) => self.lead_of(&self.outline.lines[old.lines[0]].text, key),
            None => self.lead(&own.margin, key),
        };
        let Outline { lines, sections } = &mut self.outline;
        let own = sections.get_mut(section)?;
        let index = match own.settings.get_mut(key) {
            Some(old) => {
                for continuation in old.lines.drain(1..) {
                    lines[continuation].text.clear();
                }
                old.value.clone_from(&value);
                old.lines[0]
            }
            None => {
                let index = own.shown.remove(key).unwrap_or_else(|| {
                    own.lines.push(lines.len());
                    lines.push(Line {
                        text: String::new(),
                        rank: own.end,
                    });
                    lines.len() - 1
                });
                own.define(key, value.clone(), index);
                index
            }
        };
        lines[index].text = format!("{lead}{value}\n");
        Some(dict! { "before" => before, "after" => after })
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
        let setting = self
            .outline
            .sections
            .get_mut(section)?
            .settings
            .remove(key)?;
        for index in setting.lines.into_iter().chain(setting.overridden) {
            self.outline.lines[index].text.clear();
        }
        Some(setting.value.into())
    }

    /// Returns the options that it had.
    pub fn remove_section(&mut self, section: &str) -> Option<Dict> {
        let options =
            (!section.is_empty() && self.has_section(section)).then(|| self.options(section))?;
        for index in std::mem::take(self.outline.sections.get_mut(section)?).lines {
            self.outline.lines[index].text.clear();
            self.lost_last_section |= index + 1 == self.length;
        }
        Some(options)
    }

    fn text(&self) -> String {
        let lines = self
            .outline
            .lines
            .iter()
            .filter(|line| !line.text.is_empty());
        let mut lines: Vec<_> = lines.collect();
        lines.sort_by_key(|line| line.rank);
        let mut added = lines.split_off(lines.partition_point(|line| line.rank <= self.length));
        let is_blank = |line: &Line| line.text.trim().is_empty();
        while self.lost_last_section && lines.pop_if(|line| is_blank(line)).is_some() {}
        lines.append(&mut added);
        let mut text = String::new();
        for (index, line) in lines.iter().enumerate() {
            if let Some(last) = lines[..index].last() {
                if !last.text.ends_with('\n') {
                    text.push('\n');
                }
                let is_new_header = line.rank > self.length.max(last.rank);
                if is_new_header && !is_blank(last) {
                    text.push('\n');
                }
            }
            text += &line.text;
        }
        text
    }

    /// Fails if the new text would not read back as what was asked for.
    pub fn into_edit(self) -> Result<Edit> {
        let text = self.text();
        let reread = Outline::parse(&text, &self.separator);
        let (wanted, found) = (self.outline.values(), reread.values());
        let is_lost = |(place, value): &(&(&str, Option<&str>), &&str)| {
            found.get(*place) != Some(*value) || value.contains('\r')
        };
        let lost = wanted.iter().filter(is_lost).map(|(place, _)| *place).min();
        let stray = || {
            found
                .keys()
                .filter(|it| !wanted.contains_key(*it))
                .min()
                .copied()
        };
        match lost.or_else(stray) {
            None => Ok(self.edit.with(text)),
            Some((section, None)) => {
                bail!(
                    "'{}' cannot be the name of an INI section",
                    section.escape_debug()
                )
            }
            Some((section, Some(key))) => bail!(
                "The option '{}' of section '{}' would not read back as it should, so nothing was \
                 changed. A key cannot hold the separator or start a comment; further lines of a \
                 value must be indented; and an empty value takes in the deeper lines below it",
                key.escape_debug(),
                section.escape_debug()
            ),
        }
    }
}
