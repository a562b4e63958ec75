use std::borrow::Cow;
use std::collections::VecDeque;

use indexmap::IndexMap;

use crate::host::edit_lock;
use crate::host::fs::diff;
use crate::host::fs::text::lines;
use crate::modules::file::args::AnyPath;
use crate::modules::file::edit::{Edit, one_line, terminated};
use crate::prelude::*;

/// Sets the values of keys in a file of `key=value` lines.
#[derive(Arguments)]
#[args(strict, ignores(search_only))]
pub struct KeyValue {
    name: AnyPath,
    key: Option<String>,
    value: Option<Value>,
    /// Several keys with their values, instead of `key` and `value`.
    key_values: Dict,
    #[arg(default = "=")]
    separator: String,
    append_if_not_found: bool,
    prepend_if_not_found: bool,
    #[arg(default = true)]
    show_changes: bool,
    ignore_if_missing: bool,
    /// How many lines each key may have; further ones are removed. -1 allows any number.
    #[arg(default = 1)]
    count: i64,
    /// Characters to take off the start of a line that has the key, such as `'# '`.
    uncomment: Option<String>,
    key_ignore_case: bool,
    value_ignore_case: bool,
    create_if_missing: bool,
    /// Remove the lines that have none of the keys.
    prune: bool,
}

struct Setting {
    key: String,
    value: Value,
    /// The value as it is written.
    text: String,
    /// How many more lines it may have.
    allowed: i64,
    /// If so, its indented lines belong to a block, such as sshd's `Match`, and are left alone.
    is_at_top: bool,
    has_line: bool,
}

/// By key, in lower case if case is ignored.
type Settings = IndexMap<String, Setting>;

/// A line that has one of the keys.
struct Found<'a> {
    /// Into [`Settings`].
    index: usize,
    margin: &'a str,
    is_commented: bool,
    /// The key and the separator, spaced as they are.
    lead: &'a str,
    value: &'a str,
}

/// The new text, and Salt's account of it.
#[derive(Default)]
struct Rewrite {
    text: String,
    diff: VecDeque<String>,
    changed: usize,
    deleted: usize,
}

fn folded(text: &str, ignore_case: bool) -> Cow<'_, str> {
    if ignore_case {
        text.to_lowercase().into()
    } else {
        text.into()
    }
}

impl KeyValue {
    fn settings(&self) -> Result<Settings> {
        let pairs = match (&self.key, &self.value) {
            (Some(_), Some(_)) if !self.key_values.is_empty() => {
                bail!("file.keyvalue can not combine key_values with key and value")
            }
            (Some(key), Some(value)) => dict! { key => value },
            _ if self.key_values.is_empty() => {
                bail!("file.keyvalue key and value not supplied and key_values is empty")
            }
            _ => self.key_values.clone(),
        };
        if self.separator.is_empty() {
            bail!("The separator is empty");
        }
        let mut settings = Settings::new();
        for (key, value) in &pairs {
            let key = one_line("A key", &key.to_string())?.to_owned();
            let setting = Setting {
                text: one_line(&format!("The value of '{key}'"), &value.to_string())?.to_owned(),
                key,
                value,
                allowed: self.count,
                is_at_top: false,
                has_line: false,
            };
            settings.insert(
                folded(setting.key.trim(), self.key_ignore_case).into(),
                setting,
            );
        }
        Ok(settings)
    }

    /// The line is split at the separator as it was given, or else however that is spaced.
    fn find<'a>(&self, line: &'a str, settings: &Settings) -> Option<Found<'a>> {
        let line = line.trim_end_matches(['\r', '\n']);
        let (margin, rest) = line.split_at(line.len() - line.trim_start().len());
        let marks = self.uncomment.as_deref().unwrap_or_default();
        let bare = rest.trim_start_matches(|c| marks.contains(c));
        if bare.starts_with(char::is_whitespace) {
            return None;
        }
        let loosely = match self.separator.trim() {
            "" => bare.split_once([' ', '\t']),
            separator => bare.split_once(separator),
        };
        let mut splits = bare.split_once(&self.separator).into_iter().chain(loosely);
        splits.find_map(|(key, value)| {
            Some(Found {
                index: settings.get_index_of(&*folded(key.trim_end(), self.key_ignore_case))?,
                margin,
                is_commented: bare.len() < rest.len(),
                lead: &bare[..bare.len() - value.trim_start().len()],
                value: value.trim(),
            })
        })
    }

    fn rewrite_line(&self, line: &str, settings: &mut Settings, out: &mut Rewrite) {
        let Some(found) = self.find(line, settings) else {
            if self.prune {
                out.diff.insert(out.diff.len().min(1), format!("- {line}"));
                out.deleted += 1;
            } else {
                out.text.push_str(line);
            }
            return;
        };
        let setting = &mut settings[found.index];
        let is_indented = !found.margin.is_empty();
        // A comment is brought to life only while the key still needs a line.
        let is_spare = if found.is_commented {
            setting.allowed <= 0
        } else {
            is_indented && setting.allowed == 0
        };
        if is_spare || (is_indented && setting.is_at_top) {
            return out.text.push_str(line);
        }
        let plain = |value| folded(value, self.value_ignore_case);
        if setting.allowed == 0 {
            out.diff.push_back(format!("- {line}"));
            out.changed += 1;
        } else if !found.is_commented && plain(found.value) == plain(setting.text.trim()) {
            out.text.push_str(line);
        } else {
            let new = [found.margin, found.lead, &setting.text, "\n"].concat();
            out.diff.push_back(format!("- {line}"));
            out.diff.push_back(match setting.value.as_str() {
                Some(_) => format!("+ {new}"),
                None => format!(
                    "+ {} (from {} type)\n",
                    new.trim_end(),
                    setting.value.type_name()
                ),
            });
            out.text.push_str(&new);
            out.changed += 1;
        }
        setting.has_line = true;
        setting.allowed -= i64::from(setting.allowed > 0);
    }

    /// The lines of the keys that have none.
    fn lacking(&self, settings: &Settings) -> Result<Vec<String>> {
        let mut lines = Vec::new();
        for (index, setting) in settings.values().enumerate() {
            if setting.has_line || self.count == 0 {
                continue;
            }
            let line = format!("{}{}{}\n", setting.key, self.separator, setting.text);
            if self
                .find(&line, settings)
                .is_none_or(|found| found.index != index)
            {
                bail!(
                    "The key '{}' would not be found again: it holds the separator, or starts \
                     with a character of 'uncomment'",
                    setting.key
                );
            }
            lines.push(line);
        }
        Ok(lines)
    }

    fn rewrite(&self, text: &str, append: bool) -> Result<Rewrite> {
        let (mut settings, mut out) = (self.settings()?, Rewrite::default());
        let lines = lines(text);
        for line in &lines {
            if let Some(found) = self.find(line, &settings) {
                let is_at_top = found.margin.is_empty() && (!found.is_commented || self.count > 0);
                settings[found.index].is_at_top |= is_at_top;
            }
        }
        for line in lines {
            self.rewrite_line(line, &mut settings, &mut out);
        }
        if !(append || self.prepend_if_not_found) {
            return Ok(out);
        }
        let mut added = self.lacking(&settings)?;
        if added.is_empty() {
            return Ok(out);
        }
        out.changed += added.len();
        let marked = |line: &String| format!("+ {line}");
        if append {
            out.text = terminated(&out.text) + &added.concat();
            out.diff.push_back("- <EOF>\n".into());
            out.diff.extend(added.iter().map(marked));
            out.diff.push_back("+ <EOF>\n".into());
        } else {
            for line in &added {
                out.diff.push_front(marked(line));
            }
            out.diff.push_front("  <SOF>\n".into());
            added.reverse();
            out.text.insert_str(0, &added.concat());
        }
        Ok(out)
    }
}

impl State for KeyValue {
    type Plan = (Edit, Report);

    fn check(&self, run: &Run) -> Result<Check<Self::Plan>> {
        let name = &self.name;
        edit_lock::claim(name)?;
        let is_missing = !name.path().exists();
        if is_missing && !self.create_if_missing {
            let comment = format!("unable to open {name}");
            return if self.ignore_if_missing {
                Ok(Check::satisfied(comment))
            } else {
                super::missing_file(run, name, comment)
            };
        }
        let edit = Edit::open_or_empty(name, None)?;
        let Rewrite {
            text,
            diff,
            changed,
            deleted,
        } = self.rewrite(edit.old(), self.append_if_not_found || is_missing)?;
        let diff = Vec::from(diff);
        if changed + deleted == 0 {
            return Ok(Check::satisfied(""));
        }
        let mut comment = format!(
            "File {name} is set to be changed ({changed} lines modified, {deleted} deleted)"
        );
        let mut changes = dict! { "diff" => diff::HIDDEN };
        if self.show_changes {
            changes = dict! { "diff" => diff.concat() };
            comment += &format!("\nPredicted diff:\n\r\t\t{}", diff.join("\r\t\t"));
        }
        let report = Report::new(
            format!("Changed {changed}, deleted {deleted} lines"),
            changes.clone(),
        );
        Ok(Check::needs((edit.with(text), report), comment, changes)
            .promising(Promise::File(name.path().into())))
    }

    fn apply(&self, (edit, report): Self::Plan, host: &Changer) -> Result<Report> {
        edit.write(host, None)?;
        Ok(report)
    }
}
