//! The `.repo` files of dnf and zypper. An edit touches only the lines that it must.

use std::ops::Range;
use std::path::{Path, PathBuf};

use super::{Definition, RepoEdit, Repositories, join_lines, read_folder};
use crate::modules::pkg::Kind;
use crate::prelude::*;

/// A repository has exactly one of these.
const ADDRESSES: [&str; 3] = ["baseurl", "mirrorlist", "metalink"];

pub struct RepoFiles {
    kind: Kind,
    folder: &'static str,
    files: Vec<(PathBuf, Vec<String>)>,
}

/// A repository's lines, from its `[id]` to its last setting or comment.
#[derive(Clone)]
struct Section(Vec<String>);

fn section_id(line: &str) -> Option<&str> {
    line.trim_end().strip_prefix('[')?.strip_suffix(']')
}

fn sections(lines: &[String]) -> Vec<(&str, Range<usize>)> {
    let mut sections: Vec<(&str, Range<usize>)> = Vec::new();
    for (at, line) in lines.iter().enumerate() {
        let after_gap = at > 0 && lines[at - 1].trim().is_empty();
        match (section_id(line), sections.last_mut()) {
            (Some(id), _) => sections.push((id, at..at + 1)),
            // A comment after a blank line is about what follows.
            (_, Some((_, span))) if line.starts_with('#') && (after_gap || span.end < at) => {}
            (_, Some((_, span))) if !line.trim().is_empty() => span.end = at + 1,
            _ => {}
        }
    }
    sections
}

impl Section {
    /// Each setting with its value and its lines. An indented line continues a value.
    fn settings(&self) -> Vec<(String, String, Range<usize>)> {
        let mut settings: Vec<(String, String, Range<usize>)> = Vec::new();
        for (at, line) in self.0.iter().enumerate().skip(1) {
            if line.trim().is_empty() || line.trim_start().starts_with(['#', ';']) {
                continue;
            }
            match (settings.last_mut(), line.split_once('=')) {
                (Some((_, value, span)), _) if line.starts_with([' ', '\t']) => {
                    *value += &format!("\n{}", line.trim());
                    span.end = at + 1;
                }
                (_, Some((key, value))) => settings.push((
                    key.trim().to_lowercase(),
                    value.trim().to_owned(),
                    at..at + 1,
                )),
                _ => {}
            }
        }
        settings
    }

    fn get(&self, key: &str) -> Option<String> {
        self.settings()
            .into_iter()
            .find(|(its, ..)| its == key)
            .map(|(_, value, _)| value)
    }

    /// `None` removes the setting.
    fn set(&mut self, key: &str, value: Option<&str>) {
        let settings = self.settings();
        let end = settings.last().map_or(1, |(.., span)| span.end);
        let span = settings
            .into_iter()
            .find(|(its, ..)| its == key)
            .map_or(end..end, |(.., span)| span);
        let text = value
            .map(|value| format!("{key}={}", value.replace('\n', "\n ")))
            .unwrap_or_default();
        self.0.splice(span, text.lines().map(str::to_owned));
    }

    fn comments(&self) -> Vec<String> {
        self.0
            .iter()
            .filter_map(|line| line.strip_prefix('#'))
            .map(|it| it.trim().to_owned())
            .collect()
    }

    fn set_comments(&mut self, comments: &[String]) {
        self.0.retain(|line| !line.starts_with('#'));
        self.0
            .extend(comments.iter().map(|comment| format!("# {comment}")));
    }
}

/// How a value is written; `None` for one that asks for the setting's removal.
fn written(value: &Value) -> Option<String> {
    let text = match value {
        Value::None => return None,
        Value::Bool(flag) => u8::from(*flag).to_string(),
        Value::List(items) => items
            .to_vec()
            .iter()
            .map(Value::to_string)
            .collect::<Vec<_>>()
            .join("\n"),
        other => other.to_string(),
    };
    let lines: Vec<&str> = text
        .lines()
        .map(str::trim)
        .filter(|line| !line.is_empty())
        .collect();
    Some(lines.join("\n")).filter(|text| !text.is_empty())
}

fn same_setting(left: Option<&str>, right: Option<&str>) -> bool {
    fn plain(text: &str) -> &str {
        match text.to_ascii_lowercase().as_str() {
            "true" | "yes" => "1",
            "false" | "no" => "0",
            _ => text,
        }
    }
    left.map(plain) == right.map(plain)
}

/// The ID that dnf gives to `copr:OWNER/PROJECT`.
fn id_of(name: &str) -> String {
    match name
        .strip_prefix("copr:")
        .filter(|project| project.contains('/'))
    {
        Some(project) => format!(
            "copr:copr.fedorainfracloud.org:{}",
            project.replace('/', ":").replace('@', "group_")
        ),
        None => name.to_owned(),
    }
}

impl RepoFiles {
    pub fn read(kind: Kind) -> Result<Self> {
        let folder = if kind == Kind::Zypper {
            "/etc/zypp/repos.d"
        } else {
            "/etc/yum.repos.d"
        };
        Ok(Self {
            kind,
            folder,
            files: read_folder(folder, &["repo"])?,
        })
    }

    fn find(&self, id: &str) -> Option<(&Path, &[String], Range<usize>)> {
        self.files.iter().find_map(|(path, lines)| {
            let (_, span) = sections(lines).into_iter().find(|(its, _)| *its == id)?;
            Some((path.as_path(), lines.as_slice(), span))
        })
    }

    /// Salt shows zypper's 0 and 1 as booleans, and dnf's as text.
    fn shown(&self, text: Option<String>) -> Value {
        match (self.kind, text.as_deref()) {
            (Kind::Zypper, Some(flag @ ("0" | "1"))) => (flag == "1").into(),
            _ => text.into(),
        }
    }

    fn describe(&self, id: &str, section: &Section) -> Dict {
        let dict = Dict::new();
        for (key, value, _) in section.settings() {
            dict.insert(key, self.shown(Some(value)));
        }
        if self.kind == Kind::Zypper {
            dict.insert("alias", id);
        } else if !section.comments().is_empty() {
            dict.insert("comments", section.comments());
        }
        dict
    }

    /// The settings to write, under the names that the file uses.
    fn wanted(&self, id: &str, definition: &Definition) -> Result<Vec<(String, Value)>> {
        let mut wanted = Vec::new();
        for (key, value) in definition.settings.entries() {
            let key = key.to_string().to_lowercase();
            if key.is_empty()
                || !key
                    .chars()
                    .all(|c| c.is_ascii_alphanumeric() || "_-.".contains(c))
            {
                bail!("'{key}' cannot be a setting of a repository");
            }
            match (self.kind, key.as_str()) {
                (Kind::Zypper, "url" | "mirrorlist") => wanted.push(("baseurl".to_owned(), value)),
                (Kind::Zypper, "cache") => wanted.push(("keeppackages".to_owned(), value)),
                (_, "gpgautoimport") => {}
                _ => wanted.push((key, value)),
            }
        }
        if let Some(refresh) = definition.refresh.filter(|_| self.kind == Kind::Zypper) {
            wanted.push(("autorefresh".to_owned(), refresh.into()));
        }
        if wanted
            .iter()
            .filter(|(key, value)| ADDRESSES.contains(&key.as_str()) && value.is_truthy())
            .count()
            > 1
        {
            bail!("One and only one of {} can be used", ADDRESSES.join(", "));
        }
        wanted.push((
            "name".to_owned(),
            definition.humanname.as_deref().unwrap_or(id).into(),
        ));
        wanted.push(("enabled".to_owned(), definition.is_enabled()?.into()));
        Ok(wanted)
    }

    /// Changes `section`, and returns whether that matters.
    fn update(
        &self,
        id: &str,
        section: &mut Section,
        definition: &Definition,
        edit: &RepoEdit,
    ) -> Result<bool> {
        let mut matters = false;
        for (key, value) in self.wanted(id, definition)? {
            let (old, new) = (section.get(&key), written(&value));
            if same_setting(old.as_deref(), new.as_deref()) {
                continue;
            }
            let is_default = (key == "name" && definition.humanname.is_none())
                || (key == "enabled" && value.is_truthy());
            matters |= old.is_some() || !is_default;
            if new.is_some() && ADDRESSES.contains(&key.as_str()) {
                ADDRESSES
                    .iter()
                    .filter(|other| **other != key)
                    .for_each(|other| section.set(other, None));
            }
            section.set(&key, new.as_deref());
            edit.expected.insert(
                key.as_str(),
                dict! {"new" => value, "old" => self.shown(old.clone())},
            );
            edit.changes.insert(
                key,
                dict! {"new" => self.shown(new), "old" => self.shown(old)},
            );
        }
        let comments = definition
            .comments
            .iter()
            .flat_map(|comment| comment.lines());
        let comments: Vec<String> = comments
            .map(|line| line.trim_start_matches('#').trim().to_owned())
            .collect();
        if !comments.is_empty() && comments != section.comments() {
            let change = dict! {"new" => comments.clone(), "old" => section.comments()};
            edit.expected.insert("comments", change.clone());
            edit.changes.insert("comments", change);
            section.set_comments(&comments);
            matters = true;
        }
        Ok(matters)
    }

    fn plan_addition(&self, id: &str, definition: &Definition) -> Result<RepoEdit> {
        if id.is_empty() || id.starts_with(['.', '-']) || id.contains(['/', '[', ']', '\n']) {
            bail!("'{id}' cannot be the ID of a repository");
        }
        let mut section = Section(vec![format!("[{id}]")]);
        self.update(id, &mut section, definition, &RepoEdit::default())?;
        if ADDRESSES.iter().all(|key| section.get(key).is_none()) {
            bail!(
                "The repo does not exist and needs to be created, but none of {} was given",
                ADDRESSES.join(", ")
            );
        }
        let path = Path::new(self.folder).join(format!("{id}.repo"));
        let lines = [super::read_lines(&path)?, section.0].concat();
        Ok(RepoEdit {
            files: vec![(path, Some(join_lines(&lines)))],
            ..RepoEdit::adding(id)
        })
    }
}

impl Repositories for RepoFiles {
    fn list(&self) -> Result<Dict> {
        let all = Dict::new();
        for (path, lines) in &self.files {
            for (id, span) in sections(lines) {
                let repository = self.describe(id, &Section(lines[span].to_vec()));
                if self.kind == Kind::Dnf {
                    repository.insert("file", path.display().to_string());
                }
                all.insert(id, repository);
            }
        }
        Ok(all)
    }

    fn get(&self, name: &str) -> Result<Option<Dict>> {
        let id = id_of(name);
        Ok(self
            .find(&id)
            .map(|(_, lines, span)| self.describe(&id, &Section(lines[span].to_vec()))))
    }

    fn plan(&self, name: &str, definition: &Definition) -> Result<Option<RepoEdit>> {
        let id = id_of(name);
        let mut edit = match (
            self.find(&id),
            name.strip_prefix("copr:").filter(|_| id != name),
        ) {
            (None, None) => self.plan_addition(&id, definition)?,
            (None, Some(project)) => {
                let args = ["--assumeyes", "copr", "enable", "--", project].map(str::to_owned);
                RepoEdit {
                    command: Some(("dnf", args.to_vec())),
                    ..RepoEdit::adding(name)
                }
            }
            (Some((path, lines, span)), _) => {
                let (mut edit, mut section) =
                    (RepoEdit::default(), Section(lines[span.clone()].to_vec()));
                if !self.update(&id, &mut section, definition, &edit)? {
                    return Ok(None);
                }
                let mut lines = lines.to_vec();
                lines.splice(span, section.0);
                edit.files.push((path.to_owned(), Some(join_lines(&lines))));
                edit
            }
        };
        if self.kind == Kind::Zypper
            && definition
                .settings
                .get("gpgautoimport")
                .is_some_and(|it| it.is_truthy())
        {
            let args = [
                "--non-interactive",
                "--gpg-auto-import-keys",
                "refresh",
                &id,
            ]
            .map(str::to_owned);
            edit.command = Some(("zypper", args.to_vec()));
        }
        Ok(Some(edit))
    }

    fn plan_removal(&self, name: &str) -> Result<Option<RepoEdit>> {
        Ok(self.find(&id_of(name)).map(|(path, lines, span)| {
            let mut lines = lines.to_vec();
            lines.drain(span);
            let text = (!sections(&lines).is_empty()).then(|| join_lines(&lines));
            RepoEdit {
                files: vec![(path.to_owned(), text)],
                ..RepoEdit::adding(name)
            }
        }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_edit_spares_the_other_lines() {
        let text = "# Top.\n[a]\nname = A\ngpgkey=one\n  two\n#baseurl=old\n\n# About b.\n# More.\n[b]\nname=B\n";
        let lines: Vec<String> = text.lines().map(str::to_owned).collect();
        assert_eq!(sections(&lines), [("a", 1..6), ("b", 9..11)]);
        let mut section = Section(lines[1..6].to_vec());
        assert_eq!(section.get("gpgkey").unwrap(), "one\ntwo");
        section.set("gpgkey", Some("three"));
        section.set("enabled", Some("0\n[b]"));
        assert_eq!(
            join_lines(&section.0),
            "[a]\nname = A\ngpgkey=three\nenabled=0\n [b]\n#baseurl=old\n"
        );
    }
}
