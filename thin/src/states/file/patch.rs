//! Applies a patch, with the host's `patch`.

use std::fs::Metadata;
use std::path::{Path, PathBuf};

use rsalt_output::{Format, Style};
use tempfile::TempDir;

use super::missing_file;
use crate::host::fs::{self, Mode, NewFile, Perms, path};
use crate::host::process::{Command, Output};
use crate::host::{Change, scratch};
use crate::modules::cmd::split_words;
use crate::modules::file::args::AnyPath;
use crate::modules::file::source::Source;
use crate::modules::file::template::Template;
use crate::prelude::*;

const OUR_OPTIONS: [&str; 6] = ["-N", "--forward", "-r", "--reject-file", "-o", "--output"];

/// Patches a file, or the files of a directory, if all of the patch applies.
#[derive(Arguments)]
#[args(ignores(hash, dry_run_first))]
pub struct Patch {
    name: AnyPath,
    #[arg(flatten)]
    source: Source,
    #[arg(flatten)]
    template: Template,
    /// More options for `patch`.
    #[arg(default = "")]
    options: String,
    /// Where to keep the hunks that do not apply.
    reject_file: Option<PathBuf>,
    /// For a directory: how many leading parts to take off the patch's paths.
    strip: Option<u32>,
}

/// Each holds a folder with the files `patch` and `rejects`.
pub enum Plan {
    Apply(TempDir),
    KeepRejects(TempDir, PathBuf, Error),
}

fn outcome(output: &Output) -> Dict {
    let (stdout, stderr) = (output.stdout.trim_end(), output.stderr.trim_end());
    dict! {"pid" => output.pid, "retcode" => output.code, "stdout" => stdout, "stderr" => stderr}
}

/// Runs `patch` as a change of each file.
fn writing(host: &Changer, files: &[PathBuf], patch: Command) -> Result<Output> {
    match files.split_first() {
        Some((file, others)) => host.make(Change::Write(file), || writing(host, others, patch)),
        None => patch.run(),
    }
}

impl Patch {
    /// `patch` refuses a link.
    fn target(&self) -> PathBuf {
        match self.name.path() {
            link if link.is_symlink() => path::realpath(link),
            other => other.into(),
        }
    }

    fn has_option(&self, spellings: [&str; 2]) -> Result<bool> {
        let is_it = |word: &String| spellings.iter().any(|start| word.starts_with(start));
        Ok(split_words(&self.options)?.iter().any(is_it))
    }

    fn command(&self, host: &Host, work: &TempDir) -> Result<Command> {
        self.command_on(&self.target(), host, work)
    }

    fn command_on(&self, target: &Path, host: &Host, work: &TempDir) -> Result<Command> {
        let options = split_words(&self.options)?;
        let is_ours = |option: &&str| OUR_OPTIONS.iter().any(|ours| option.starts_with(ours));
        let refused = Vec::from_iter(options.iter().map(String::as_str).filter(is_ours));
        if !refused.is_empty() {
            bail!(
                "The following CLI options are not allowed: {}",
                refused.join(", ")
            );
        }
        let patch = host
            .command(host.which("patch").unwrap_or_default())
            .as_self()
            // A stray `.orig` in a folder such as `sites-enabled` would be read too.
            .arg("--no-backup-if-mismatch");
        let patch = if target.is_dir() {
            patch
                .arg(format!("-p{}", self.strip.unwrap_or(0)))
                .arg("-d")
        } else {
            patch
        };
        Ok((patch.arg(target).args(options))
            .args(["-N", "-i"])
            .arg(work.path().join("patch")))
    }

    fn fetch(&self, run: &Run, to: &Path) -> Result<()> {
        let origin = self.source.choose(run, &self.name)?;
        if self.template.is_given() {
            let text = self.template.render_file(run, &origin, &Dict::new())?;
            return Ok(scratch::write(to, text.as_bytes(), Perms::KEEP)?);
        }
        Ok(scratch::copy(&*origin.fetch(run)?, to, Perms::KEEP)?)
    }

    fn refusal(&self, mut trial: Output, work: TempDir) -> Result<Check<Plan>> {
        let mut comment =
            "Patch would not apply cleanly, no changes made. Results of dry-run are below."
                .to_owned();
        match &self.reject_file {
            Some(kept) => {
                let rejects = path::show(work.path().join("rejects"));
                trial.stdout = trial.stdout.replace(&rejects, &path::show(kept));
            }
            None => {
                comment += " Run state again using the reject_file option to save rejects to a persistent file."
            }
        }
        let style = Style::new(dict! {"nested_indent" => 14});
        let shown = rsalt_output::render(Format::Nested, &outcome(&trial).into(), &style);
        let error = Error::new(format!("{comment}\n\n{}", shown.trim_end()));
        let Some(kept) = self.reject_file.clone() else {
            return Err(error);
        };
        Ok(Check::Needs {
            preview: error.clone().into(),
            plan: Plan::KeepRejects(work, kept, error),
        })
    }

    /// The files that the patch makes, changes or removes.
    fn files(&self, host: &Host, work: &TempDir) -> Result<Vec<PathBuf>> {
        if !self.name.path().is_dir() {
            let mut backup = self.target().into_os_string();
            backup.push(".orig");
            let backup = self.has_option(["-b", "--backup"])?.then(|| backup.into());
            return Ok([self.target()].into_iter().chain(backup).collect());
        }
        let said = self
            .command(host, work)?
            .args(["--dry-run", "--verbose"])
            .env("QUOTING_STYLE", "literal")
            .run()?
            .stdout;
        let named = said.lines().filter_map(|line| {
            line.strip_prefix("checking file ")
                .or(line.strip_prefix("checking symbolic link "))
        });
        let names = named.flat_map(|text| {
            let pair = ["renamed", "copied", "read"].iter().find_map(|how| {
                text.strip_suffix(')')?
                    .split_once(&format!(" ({how} from "))
            });
            pair.map_or([text; 2], Into::into)
        });
        let mut files = Vec::from_iter(names.map(|name| self.name.path().join(name)));
        files.sort();
        files.dedup();
        Ok(files)
    }

    /// Patches copies of a folder's `files`, which take their places when all are whole. With only
    /// some files patched, the patch would neither apply again nor count as applied.
    fn patch_copies(&self, host: &Changer, files: &[PathBuf], work: &TempDir) -> Result<Output> {
        let (root, stage) = (self.name.path(), work.path().join("tree"));
        let moved = |file: &Path, from: &Path, to: &Path| match file.strip_prefix(from) {
            Ok(below) if !below.iter().any(|part| part == "..") => Ok(to.join(below)),
            _ => Err(Error::new(format!(
                "{} is outside {}",
                file.display(),
                self.name
            ))),
        };
        let mode_of = |meta: &Metadata| Perms::KEEP.with_mode(Some(Mode::of(meta)));
        scratch::make_dirs(&stage, Perms::KEEP)?;
        for file in files {
            let copy = moved(file, root, &stage)?;
            let Some(meta) = fs::lstat(file)? else {
                continue;
            };
            scratch::make_dirs(copy.parent().unwrap_or(&stage), Perms::KEEP)?;
            match meta.is_symlink() {
                true => scratch::symlink(&file.read_link()?, &copy)?,
                false => scratch::copy(file, &copy, mode_of(&meta))?,
            }
        }
        let patch = self.command_on(&stage, host, work)?;
        let output = patch.arg("--reject-file=-").run()?;
        if !output.succeeded() {
            return Ok(output);
        }
        let mut batch = host.batch(&path::show(root));
        for fs::Entry { path: copy, meta } in fs::walk(&stage, None)? {
            let place = path::location(&moved(&copy, &stage, root)?);
            if meta.is_symlink() {
                batch.symlink(&place, &copy.read_link()?, Perms::KEEP)?;
            } else if meta.is_file() {
                let content = NewFile {
                    bytes: &mut fs::open(&copy)?,
                    has_holes: false,
                    mtime: None,
                };
                batch.file(&place, content, mode_of(&meta))?;
            }
        }
        let mut removed = Vec::new();
        for file in files {
            if fs::lstat(moved(file, root, &stage)?)?.is_none() && batch.discard(file)? {
                removed.push(file);
            }
        }
        batch.sync()?;
        host.commit(batch)?;
        // As `patch` does, with the folders that it leaves empty.
        for folder in removed.iter().filter_map(|file| file.parent()) {
            let depth = folder
                .ancestors()
                .take_while(|above| *above != root)
                .count();
            if depth > 0 && folder.is_dir() {
                host.remove_if_empty(folder, depth - 1)?;
            }
        }
        Ok(output)
    }
}

impl State for Patch {
    type Plan = Plan;

    fn check(&self, run: &Run) -> Result<Check<Plan>> {
        let name = &self.name;
        if !name.path().is_absolute() {
            bail!("{name} is not an absolute path");
        }
        if !name.path().exists() {
            return missing_file(run, name, format!("{name} does not exist"));
        }
        match self
            .reject_file
            .as_deref()
            .map(|file| (file.display(), file))
        {
            Some((shown, file)) if !file.is_absolute() => {
                bail!("'{shown}' is not an absolute path")
            }
            Some((shown, file)) if !file.parent().is_some_and(Path::is_dir) => bail!(
                "Parent directory for reject_file '{shown}' either does not exist, or is not a directory"
            ),
            _ => {}
        }
        if run.which("patch").is_none() {
            let error = Error::new("patch executable not found on minion");
            return Ok(Check::unreachable(error, "The patch would be applied"));
        }
        let work = scratch::folder()?;
        // It gets copies of files that may be secret.
        scratch::set_perms(work.path(), Perms::KEEP.with_mode(Some(Mode::new(0o700))))?;
        let [patch, rejects, output] =
            ["patch", "rejects", "output"].map(|it| work.path().join(it));
        self.fetch(run, &patch)
            .explain(|| "Unable to manage file")?;
        if fs::read(&patch)?.trim_ascii().is_empty() {
            return Ok(Check::satisfied("The patch is empty"));
        }
        let trial = self
            .command(run, &work)?
            .arg("-r")
            .arg(&rejects)
            .arg("-o")
            .arg(output)
            .run()?;
        if trial.succeeded() {
            return Ok(Check::needs(
                Plan::Apply(work),
                "The patch would be applied",
                outcome(&trial),
            ));
        }
        if self
            .command(run, &work)?
            .args(["-R", "-f", "--dry-run"])
            .run()?
            .succeeded()
        {
            return Ok(Check::satisfied("Patch was already applied"));
        }
        if trial.code != 1 || !rejects.exists() {
            bail!("{}", trial.complaint());
        }
        self.refusal(trial, work)
    }

    fn apply(&self, plan: Plan, host: &Changer) -> Result<Report> {
        let work = match plan {
            Plan::Apply(work) => work,
            Plan::KeepRejects(work, kept, error) => {
                host.write(kept, &fs::read(work.path().join("rejects"))?, Perms::KEEP)?;
                return Err(error);
            }
        };
        let files = self.files(host, &work)?;
        let output = if self.name.path().is_dir() && !self.has_option(["-d", "--directory"])? {
            self.patch_copies(host, &files, &work)?
        } else {
            let patch = self.command(host, &work)?.arg("--reject-file=-");
            writing(host, &files, patch)?
        };
        let comment = if output.succeeded() {
            "Patch successfully applied"
        } else {
            "Failed to apply patch"
        };
        Ok(Report::new(comment, outcome(&output)).succeeded(output.succeeded()))
    }
}
