//! apt's sources. A repository is named by its `deb` line, or by `ppa:OWNER/NAME`.

use std::collections::BTreeSet;
use std::ops::Range;
use std::path::{Path, PathBuf};

use super::apt_keys::Key;
use super::apt_sources::{Format, Source};
use super::{Definition, RepoEdit, Repositories, join_lines, read_folder, read_lines};
use crate::modules::pkg::Inventory;
use crate::prelude::*;

const MAIN_FILE: &str = "/etc/apt/sources.list";
const FOLDER: &str = "/etc/apt/sources.list.d";

pub struct Sources<'a> {
    host: &'a Host,
    /// The host's own architecture.
    native: String,
    files: Vec<(PathBuf, Vec<String>)>,
}

/// One combination of type, address and suite, and where it is written.
struct SourceEntry<'a> {
    path: &'a Path,
    lines: &'a [String],
    span: Range<usize>,
    whole: Source,
    single: Source,
}

impl SourceEntry<'_> {
    fn to_dict(&self) -> Dict {
        let dict = describe(self.path, &self.single, &self.whole);
        if Format::of(self.path) == Format::Line {
            dict.insert("line", self.lines[self.span.start].trim());
        }
        dict
    }

    /// The lines of the file with `replacement` in this entry's place.
    fn replaced(&self, replacement: Option<Source>) -> Vec<String> {
        let mut sources = self.whole.without(&self.single);
        sources.extend(replacement);
        let mut lines = self.lines.to_vec();
        lines.splice(self.span.clone(), Format::of(self.path).write(&sources));
        lines
    }

    /// A stanza keeps the options that a line does not mention, such as the distribution's key.
    fn updated(&self, wanted: &Source) -> Source {
        let mut source = wanted.clone();
        if Format::of(self.path) == Format::Stanza {
            let kept = self
                .single
                .options
                .iter()
                .filter(|(key, _)| wanted.option(key).is_none());
            source.options.extend(kept.cloned());
            source.written.clone_from(&self.single.written);
        }
        if source.comment.is_empty() || self.single.has_comment(&source.comment) {
            source.comment.clone_from(&self.single.comment);
        }
        source
    }
}

fn describe(path: &Path, single: &Source, whole: &Source) -> Dict {
    let architectures: Vec<&str> = single
        .option("arch")
        .map(|it| it.split(',').collect())
        .unwrap_or_default();
    dict! {
        "file" => path.display().to_string(),
        "comps" => single.components.clone(),
        "disabled" => single.disabled,
        "enabled" => !single.disabled,
        "dist" => single.suites.concat(),
        "suites" => whole.suites.clone(),
        "type" => single.types.concat(),
        "types" => whole.types.clone(),
        "uri" => single.uris.concat(),
        "uris" => whole.uris.clone(),
        "line" => single.to_line(),
        "architectures" => architectures,
        "signedby" => single.option("signed-by").unwrap_or_default(),
    }
}

/// The order of components and options does not matter.
fn is_equivalent(left: &Source, right: &Source) -> bool {
    let essence = |source: &Source| {
        let components = BTreeSet::from_iter(source.components.clone());
        let options = source.options.iter().map(|(key, value)| {
            let items = value.split(',').map(str::to_owned);
            (key.clone(), BTreeSet::from_iter(items))
        });
        (
            source.disabled,
            components,
            BTreeSet::from_iter(options),
            source.comment.clone(),
        )
    };
    essence(left) == essence(right)
}

fn parse_name(name: &str) -> Result<Source> {
    match Source::from_line(name).filter(|_| !name.trim().contains('\n')) {
        Some(source) => Ok(source),
        None => bail!(
            "Name {name} is not valid. This must be the complete repo entry as seen in the sources file"
        ),
    }
}

fn wanted_source(name: &str, definition: &Definition) -> Result<Source> {
    let mut source = parse_name(name)?;
    source.disabled = !definition.is_enabled()?;
    if let Some(suite) = &definition.dist {
        source.suites = vec![suite.clone()];
    }
    if !definition.comps.is_empty() {
        source.components = definition
            .comps
            .iter()
            .flat_map(|it| it.split_whitespace())
            .map(str::to_owned)
            .collect();
    }
    if !definition.architectures.is_empty() {
        source.set_option("arch", &definition.architectures.join(","));
    }
    if let Some(keyring) = &definition.signedby {
        source.set_option("signed-by", keyring);
    }
    if let Some(trusted) = definition.trusted {
        source.set_option("trusted", if trusted { "yes" } else { "no" });
    }
    if !definition.comments.is_empty() {
        source.comment = definition
            .comments
            .join(" ")
            .replace('\n', " ")
            .trim()
            .to_owned();
    }
    // What was put together must still be one source.
    parse_name(&source.to_line())
}

impl<'a> Sources<'a> {
    pub fn read(host: &'a Host) -> Result<Self> {
        let mut files = vec![(MAIN_FILE.into(), read_lines(MAIN_FILE.as_ref())?)];
        files.extend(read_folder(FOLDER, &["list", "sources"])?);
        let native = host.fact::<Inventory>()?.architecture.clone();
        Ok(Self {
            host,
            native,
            files,
        })
    }

    fn entries(&self) -> Vec<SourceEntry<'_>> {
        self.files
            .iter()
            .flat_map(|(path, lines)| entries_of(path, lines))
            .collect()
    }

    /// Of the entries that a name could mean, the one that is nearest to it.
    fn find(&self, wanted: &Source, file: Option<&Path>) -> Option<SourceEntry<'_>> {
        let overlapping = self
            .entries()
            .into_iter()
            .filter(|entry| entry.single.overlaps(wanted) && !self.is_apart(entry, wanted, file));
        overlapping.min_by_key(|entry| {
            let differs = !is_equivalent(&entry.single, &entry.updated(wanted));
            (entry.single.disabled, differs, Some(entry.path) != file)
        })
    }

    /// Whether an entry of the same repository is for other architectures, and so stays.
    fn is_apart(&self, entry: &SourceEntry, wanted: &Source, file: Option<&Path>) -> bool {
        let its = entry.single.architectures(&self.native);
        let ours = wanted.architectures(&self.native);
        let is_elsewhere = file.is_some_and(|file| file != entry.path);
        // apt refuses two keys for one repository.
        let has_same_key = entry.single.option("signed-by") == wanted.option("signed-by");
        its.is_disjoint(&ours) || (its != ours && is_elsewhere && has_same_key)
    }

    fn find_ppa(&self, ppa: &str) -> Option<SourceEntry<'_>> {
        let is_ours = |uri: &String| {
            uri.contains("://ppa.launchpad") && uri.contains(&format!(".net/{ppa}/"))
        };
        self.entries()
            .into_iter()
            .find(|entry| !entry.single.disabled && entry.single.uris.iter().any(is_ours))
    }

    /// Launchpad's addresses and keys are left to the distribution's own tool.
    fn ppa_edit(&self, name: &str, flags: &[&str]) -> Result<Option<RepoEdit>> {
        if self.host.which("add-apt-repository").is_none() {
            bail!("A PPA needs add-apt-repository: install software-properties-common first");
        }
        let args = flags
            .iter()
            .chain([&name])
            .map(|arg| arg.to_string())
            .collect();
        Ok(Some(RepoEdit {
            command: Some(("add-apt-repository", args)),
            ..RepoEdit::adding(name)
        }))
    }

    fn plan_addition(
        &self,
        name: &str,
        wanted: Source,
        definition: &Definition,
    ) -> Result<RepoEdit> {
        let path = definition.file.clone().unwrap_or_else(|| MAIN_FILE.into());
        let mut lines = if definition.clean_file {
            Vec::new()
        } else {
            read_lines(&path)?
        };
        if Format::of(&path) == Format::Stanza
            && lines.last().is_some_and(|line| !line.trim().is_empty())
        {
            lines.push(String::new());
        }
        lines.extend(Format::of(&path).write(&[wanted]));
        Ok(RepoEdit {
            files: vec![(path, Some(join_lines(&lines)))],
            ..RepoEdit::adding(name)
        })
    }

    fn plan_update(
        &self,
        entry: &SourceEntry,
        wanted: &Source,
        definition: &Definition,
    ) -> RepoEdit {
        let updated = entry.updated(wanted);
        let mut edit = RepoEdit::default();
        if !is_equivalent(&entry.single, &updated) {
            let (old, new) = (
                entry.to_dict(),
                describe(entry.path, &updated, &entry.whole),
            );
            for key in [
                "comps",
                "disabled",
                "uri",
                "line",
                "architectures",
                "signedby",
            ] {
                if old.get(key) != new.get(key) {
                    edit.changes
                        .insert(key, dict! {"new" => new.get(key), "old" => old.get(key)});
                }
            }
            edit.files.push((
                entry.path.to_owned(),
                Some(join_lines(&entry.replaced(Some(updated.clone())))),
            ));
        }
        if let Some(file) = definition.file.as_deref().filter(|_| definition.clean_file) {
            let is_home = file == entry.path;
            let in_file = self
                .entries()
                .into_iter()
                .filter(|other| other.path == file && !other.single.disabled);
            let mut strays: Vec<String> = in_file.map(|other| other.single.to_line()).collect();
            if let Some(ours) = strays
                .iter()
                .position(|line| is_home && *line == entry.single.to_line())
            {
                strays.remove(ours);
            }
            if !strays.is_empty() {
                edit.changes.insert("removed", strays);
                edit.files.retain(|(path, _)| path != file);
                let kept = Format::of(file).write(is_home.then_some(updated).as_slice());
                edit.files.push((file.to_owned(), Some(join_lines(&kept))));
            }
        }
        edit
    }
}

fn entries_of<'a>(path: &'a Path, lines: &'a [String]) -> Vec<SourceEntry<'a>> {
    let mut entries = Vec::new();
    for (span, whole) in Format::of(path).parse(lines) {
        let entry = |single| SourceEntry {
            path,
            lines,
            span: span.clone(),
            whole: whole.clone(),
            single,
        };
        entries.extend(whole.singles().into_iter().map(entry));
    }
    entries
}

impl Repositories for Sources<'_> {
    fn list(&self) -> Result<Dict> {
        let by_uri = Dict::new();
        for entry in self.entries() {
            let uri = entry.single.uris.concat();
            let same_uri = by_uri.get_list(&uri).unwrap_or_default();
            same_uri.push(entry.to_dict());
            by_uri.insert(uri, same_uri);
        }
        Ok(by_uri)
    }

    fn get(&self, name: &str) -> Result<Option<Dict>> {
        let entry = match name.strip_prefix("ppa:") {
            Some(ppa) => self.find_ppa(ppa),
            None => self.find(&parse_name(name)?, None),
        };
        Ok(entry.as_ref().map(SourceEntry::to_dict))
    }

    fn plan(&self, name: &str, definition: &Definition) -> Result<Option<RepoEdit>> {
        if let Some(ppa) = name.strip_prefix("ppa:") {
            return match (self.find_ppa(ppa).is_some(), definition.is_enabled()?) {
                (false, true) => self.ppa_edit(name, &["--yes"]),
                (true, false) => self.plan_removal(name),
                _ => Ok(None),
            };
        }
        if definition.clean_file && definition.file.is_none() {
            bail!("'clean_file' needs 'file'");
        }
        let wanted = wanted_source(name, definition)?;
        let key = Key::of(definition, &wanted)?;
        let edit = match self.find(&wanted, definition.file.as_deref()) {
            Some(entry) => self.plan_update(&entry, &wanted, definition),
            None => self.plan_addition(name, wanted, definition)?,
        };
        if edit.files.is_empty() {
            let Some(keyring) = key.as_ref().and_then(Key::missing_keyring) else {
                return Ok(None);
            };
            edit.changes.insert("key", keyring.display().to_string());
        }
        let refresh = definition.refresh.unwrap_or(true);
        Ok(Some(RepoEdit {
            expected: edit.changes.shallow_copy(),
            key,
            refresh,
            ..edit
        }))
    }

    fn plan_removal(&self, name: &str) -> Result<Option<RepoEdit>> {
        if let Some(ppa) = name.strip_prefix("ppa:") {
            return self
                .find_ppa(ppa)
                .map_or(Ok(None), |_| self.ppa_edit(name, &["--yes", "--remove"]));
        }
        let unwanted = parse_name(name)?;
        let mut edit = RepoEdit {
            refresh: true,
            ..RepoEdit::adding(name)
        };
        for (path, original) in &self.files {
            let mut lines = original.clone();
            while let Some(fewer) = remove_first(path, &lines, &unwanted, &self.native) {
                lines = fewer;
            }
            if lines != *original {
                let is_spent = path.starts_with(FOLDER) && entries_of(path, &lines).is_empty();
                edit.files
                    .push((path.clone(), (!is_spent).then(|| join_lines(&lines))));
            }
        }
        Ok(Some(edit).filter(|edit| !edit.files.is_empty()))
    }
}

/// Takes the unwanted components out of the first entry that has any.
fn remove_first(
    path: &Path,
    lines: &[String],
    unwanted: &Source,
    native: &str,
) -> Option<Vec<String>> {
    let is_meant = |entry: &SourceEntry| {
        entry.single.overlaps(unwanted)
            && entry.single.architectures(native) == unwanted.architectures(native)
    };
    let entry = entries_of(path, lines).into_iter().find(is_meant)?;
    let mut rest = entry.single.clone();
    rest.components
        .retain(|it| !unwanted.components.is_empty() && !unwanted.components.contains(it));
    Some(entry.replaced(Some(rest).filter(|rest| !rest.components.is_empty())))
}
