use crate::host::fs::diff;
use crate::host::fs::text::lines;
use crate::modules::file::args::AnyPath;
use crate::modules::file::edit::{Edit, terminated};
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
    /// How many more lines it may have.
    allowed: i64,
}

/// The new text, and Salt's account of it.
#[derive(Default)]
struct Rewrite {
    text: String,
    diff: Vec<String>,
    changed: usize,
    deleted: usize,
}

fn same(left: &str, right: &str, ignore_case: bool) -> bool {
    left == right || (ignore_case && left.to_lowercase() == right.to_lowercase())
}

impl KeyValue {
    fn settings(&self) -> Result<Vec<Setting>> {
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
        Ok(pairs
            .iter()
            .map(|(key, value)| Setting {
                key: key.to_string(),
                value,
                allowed: self.count,
            })
            .collect())
    }

    fn rewrite_line(&self, line: &str, settings: &mut [Setting], out: &mut Rewrite) {
        let bare = match &self.uncomment {
            Some(marks) => line.trim_start_matches(|c| marks.contains(c)),
            None => line.trim_start(),
        };
        let found = bare.split_once(&self.separator).and_then(|(key, value)| {
            Some((
                key,
                value,
                settings
                    .iter_mut()
                    .find(|it| same(&it.key, key, self.key_ignore_case))?,
            ))
        });
        let Some((key, value, setting)) = found else {
            if self.prune {
                out.diff.insert(out.diff.len().min(1), format!("- {line}"));
                out.deleted += 1;
            } else {
                out.text.push_str(line);
            }
            return;
        };
        let is_commented = bare.len() < line.len();
        let is_right = same(
            value.trim(),
            setting.value.to_string().trim(),
            self.value_ignore_case,
        );
        // A comment is brought to life only while the key still needs a line.
        let stays = if is_commented {
            setting.allowed <= 0
        } else {
            is_right && setting.allowed != 0
        };
        if stays {
            out.text.push_str(line);
        } else if setting.allowed == 0 {
            out.diff.push(format!("- {line}"));
            out.changed += 1;
        } else {
            let new = format!("{key}{}{}\n", self.separator, setting.value);
            out.diff.push(format!("- {line}"));
            out.diff.push(match setting.value.as_str() {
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
        setting.allowed -= i64::from(setting.allowed > 0);
    }

    fn rewrite(&self, text: &str, append: bool) -> Result<Rewrite> {
        let (mut settings, mut out) = (self.settings()?, Rewrite::default());
        for line in lines(text) {
            self.rewrite_line(line, &mut settings, &mut out);
        }
        let lacking = settings
            .iter()
            .filter(|setting| setting.allowed > 0 && setting.allowed == self.count);
        let mut added: Vec<_> = lacking
            .map(|it| format!("{}{}{}\n", it.key, self.separator, it.value))
            .collect();
        if added.is_empty() || !(append || self.prepend_if_not_found) {
            return Ok(out);
        }
        out.changed += added.len();
        let marked = |added: &[String]| {
            added
                .iter()
                .map(|line| format!("+ {line}"))
                .collect::<Vec<_>>()
        };
        if append {
            out.text = terminated(&out.text) + &added.concat();
            out.diff = [
                out.diff,
                vec!["- <EOF>\n".into()],
                marked(&added),
                vec!["+ <EOF>\n".into()],
            ]
            .concat();
        } else {
            added.reverse();
            out.text.insert_str(0, &added.concat());
            out.diff = [vec!["  <SOF>\n".into()], marked(&added), out.diff].concat();
        }
        Ok(out)
    }
}

impl State for KeyValue {
    type Plan = (Edit, Report);

    fn check(&self, run: &Run) -> Result<Check<Self::Plan>> {
        let name = &self.name;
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

    fn apply(&self, (edit, report): Self::Plan, _: &Run) -> Result<Report> {
        edit.save(None)?;
        Ok(report)
    }
}
