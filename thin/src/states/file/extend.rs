//! Text that must be somewhere in a file, and is added at one end if it is not.

use crate::host::fs::{self, Perms, diff, path};
use crate::modules::file::args::{AbsPath, OptionalText};
use crate::modules::file::edit::{Edit, diff_lines, lookup, terminated};
use crate::modules::file::source::Origin;
use crate::modules::file::template::{Template, Variables};
use crate::prelude::*;

/// Text from sources, which are templates unless the state says otherwise.
#[derive(Arguments)]
pub struct Snippets {
    /// A `salt://` or `http(s)://` address, or a path.
    source: OptionalText,
    source_hash: OptionalText,
    /// Several sources, all of which are used.
    sources: Vec<String>,
    source_hashes: Vec<String>,
    /// None takes the sources as they are.
    #[arg(default = "jinja")]
    template: OptionalText,
    #[arg(flatten)]
    variables: Variables,
}

impl Snippets {
    pub fn read(&self, host: &Host) -> Result<Vec<String>> {
        if self.source.get().is_some() && !self.sources.is_empty() {
            bail!("source and sources are mutually exclusive");
        }
        if self.source_hash.get().is_some() && !self.source_hashes.is_empty() {
            bail!("source_hash and source_hashes are mutually exclusive");
        }
        let template = Template {
            template: self.template.clone(),
            variables: self.variables.clone(),
        };
        let mut hashes = self.source_hash.0.iter().chain(&self.source_hashes);
        let read = |url: &String| {
            let mut origin = Origin::new(host, url)?;
            origin.checksum = hashes
                .next()
                .map(|hash| origin.read_checksum(host, hash, &[]))
                .transpose()?;
            if template.is_given() {
                return template.render_file(host, &origin, &Dict::new());
            }
            Ok(fs::text::Text::read(&*origin.fetch(host)?, None)?.text)
        };
        self.source
            .0
            .iter()
            .chain(&self.sources)
            .map(read)
            .collect()
    }
}

#[derive(Arguments)]
pub struct Addition {
    name: AbsPath,
    /// A text, or a list of texts that are looked for one by one.
    text: Vec<Value>,
    #[arg(flatten)]
    snippets: Snippets,
    makedirs: bool,
    #[arg(default = true)]
    show_changes: bool,
}

pub struct Plan {
    edit: Edit,
    comment: String,
    changes: Dict,
}

impl Addition {
    /// The lines of the texts that `find` does not find. It answers for each text in turn.
    fn lines(
        &self,
        host: &Host,
        find: impl Fn(&[String]) -> Result<Vec<bool>>,
    ) -> Result<Vec<String>> {
        let mut chunks = self.snippets.read(host)?;
        if chunks.is_empty() {
            chunks = self.text.iter().map(Value::to_string).collect();
        }
        for chunk in &mut chunks {
            *chunk = chunk.replace("\r\n", "\n");
        }
        let absent = chunks
            .iter()
            .zip(find(&chunks)?)
            .filter(|(_, found)| !found);
        Ok(absent
            .flat_map(|(chunk, _)| chunk.lines())
            .map(str::to_owned)
            .collect())
    }

    fn check(&self, edit: Edit, comment: String, diff: String) -> Check<Plan> {
        let name = &self.name;
        let exists = name.path().exists();
        if exists && !edit.is_change() {
            return Check::satisfied(format!("File {name} is in correct state"));
        }
        let changes = match diff {
            diff if diff.is_empty() => dict! { "new" => name },
            diff => dict! { "diff" => if self.show_changes { &diff } else { diff::HIDDEN } },
        };
        let plan = Plan {
            edit,
            comment,
            changes: changes.clone(),
        };
        if exists {
            return Check::needs(plan, format!("File {name} is set to be updated"), changes);
        }
        Check::needs(
            plan,
            format!("File {name} is set to be created"),
            dict! { "new" => name },
        )
        .promising(Promise::File(name.path().into()))
    }

    fn apply(
        &self,
        plan: Plan,
        host: &Changer,
        write: fn(&Edit, &Changer) -> Result<()>,
    ) -> Result<Report> {
        let name = &self.name;
        let folder = std::path::Path::new(path::dirname(name));
        if !folder.is_dir() && !self.makedirs {
            bail!("{name}: file not found");
        }
        host.make_dirs(folder, Perms::KEEP)?;
        write(&plan.edit, host)?;
        if !name.path().exists() {
            host.write(name, b"", Perms::KEEP)?;
        }
        Ok(Report::new(plan.comment, plan.changes))
    }
}

/// Adds text at the end of a file, unless the file has it.
#[derive(Arguments)]
#[args(strict)]
pub struct Append {
    #[arg(flatten)]
    addition: Addition,
    /// Find the text however it is spaced.
    #[arg(default = true)]
    ignore_whitespace: bool,
}

impl State for Append {
    type Plan = Plan;

    fn check(&self, run: &Run) -> Result<Check<Plan>> {
        let edit = Edit::open_or_empty(&self.addition.name, None)?;
        let old = edit.old();
        let added = self.addition.lines(run, |chunks| {
            if self.ignore_whitespace {
                Ok(lookup::however_spaced(old, chunks))
            } else {
                lookup::verbatim(old, chunks)
            }
        })?;
        if added.is_empty() {
            return Ok(self
                .addition
                .check(edit, "Appended 0 lines".to_owned(), String::new()));
        }
        let new = terminated(old) + &added.join("\n") + "\n";
        // Salt's diff for this state has an empty line after each header.
        let diff = diff_lines(old, &new, |text| text.lines().collect()).join("\n");
        Ok(self.addition.check(
            edit.with(new),
            format!("Appended {} lines", added.len()),
            diff,
        ))
    }

    fn apply(&self, plan: Plan, host: &Changer) -> Result<Report> {
        self.addition.apply(plan, host, Edit::write_by_appending)
    }
}

/// Adds text at the start of a file, unless the file has it.
#[derive(Arguments)]
#[args(strict)]
pub struct Prepend {
    #[arg(flatten)]
    addition: Addition,
    /// The text counts as there only if the file starts with it.
    header: bool,
}

impl State for Prepend {
    type Plan = Plan;

    fn check(&self, run: &Run) -> Result<Check<Plan>> {
        let edit = Edit::open_or_empty(&self.addition.name, None)?;
        let old = edit.old();
        let mut added = self.addition.lines(run, |chunks| {
            Ok(if self.header {
                vec![false; chunks.len()]
            } else {
                lookup::however_spaced(old, chunks)
            })
        })?;
        if self.header && old.lines().take(added.len()).eq(&added) {
            added.clear();
        }
        let new = added
            .iter()
            .flat_map(|line| [line, "\n"])
            .chain([old])
            .collect();
        let edit = edit.with(new);
        let diff = edit.diff();
        Ok(self
            .addition
            .check(edit, format!("Prepended {} lines", added.len()), diff))
    }

    fn apply(&self, plan: Plan, host: &Changer) -> Result<Report> {
        self.addition
            .apply(plan, host, |edit, host| edit.write(host, None))
    }
}
