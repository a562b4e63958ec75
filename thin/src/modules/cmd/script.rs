//! Runs code from a temporary file.

use std::io::Read;
use std::path::Path;

use rsalt_wire::{InputKind, SENT_SCRIPT};
use tempfile::TempPath;

use super::{Finished, Line, Options, input, split_words};
use crate::host::{accounts, fs, leftovers, scratch};
use crate::modules::file::args::OptionalText;
use crate::modules::file::source::{Origin, Place};
use crate::modules::file::template::{Template, Variables};
use crate::prelude::*;

/// The kernel reads no more of a `#!` line.
const FIRST_LINE_LIMIT: u64 = 256;

#[derive(Arguments)]
pub struct Script {
    /// A list, or a text that is split into words. No shell reads them.
    pub args: Option<Line>,
    #[arg(flatten)]
    pub options: Options,
    #[arg(flatten)]
    variables: Variables,
    /// More variables for the template.
    #[arg(extra)]
    kwargs: Dict,
}

impl Script {
    /// `None` if there is no such source.
    pub fn run(
        &self,
        host: &Host,
        changer: Option<&Changer>,
        source: &str,
        args: Option<&Line>,
    ) -> Result<Option<Finished>> {
        let host = &self.options.scope(host);
        let Some(file) = self.staged(host, source)? else {
            return Ok(None);
        };
        let args = match args {
            Some(Line::Text(text)) => split_words(text).explain(|| "args")?,
            Some(Line::Words(words)) => words.clone(),
            None => Vec::new(),
        };
        let interpreter = self.interpreter(host, &file)?;
        run_file(host, changer, &self.options, interpreter, file, args).map(Some)
    }

    fn staged(&self, host: &Host, source: &str) -> Result<Option<TempPath>> {
        if source.starts_with(SENT_SCRIPT) {
            let mut content = Vec::new();
            input::receive(host, InputKind::Script, &mut content)?;
            let suffix = suffix_of(source);
            return stage(host, &self.options, &mut content.as_slice(), &suffix).map(Some);
        }
        let origin = Origin::new(host, source)?;
        if origin.place != Place::Web && !origin.exists(host)? {
            return Ok(None);
        }
        let suffix = suffix_of(origin.file_name());
        let template = Template {
            template: OptionalText(self.options.template.clone()),
            variables: self.variables.clone(),
        };
        let file = if template.is_given() {
            let text = template.render_file(host, &origin, &self.kwargs)?;
            stage(host, &self.options, &mut text.as_bytes(), &suffix)?
        } else {
            stage(
                host,
                &self.options,
                &mut fs::open(&*origin.fetch(host)?)?,
                &suffix,
            )?
        };
        Ok(Some(file))
    }

    /// The words that come before the script's path. Starting its interpreter ourselves lets a
    /// script run from a `noexec` folder.
    fn interpreter(&self, host: &Host, file: &Path) -> Result<Vec<String>> {
        let mut start = Vec::new();
        fs::open(file)?
            .take(FIRST_LINE_LIMIT)
            .read_to_end(&mut start)?;
        if start.starts_with(b"\x7fELF") {
            return Ok(Vec::new());
        }
        let start = String::from_utf8_lossy(&start);
        let Some(line) = start
            .lines()
            .next()
            .and_then(|line| line.strip_prefix("#!"))
        else {
            return Ok(vec![
                self.options.shell_path(host)?.to_string_lossy().into(),
            ]);
        };
        Ok(line
            .trim()
            .splitn(2, [' ', '\t'])
            .map(|word| word.trim().to_owned())
            .collect())
    }
}

fn suffix_of(name: &str) -> String {
    let extension = Path::new(name).extension().filter(|it| !it.is_empty());
    extension.map_or_else(String::new, |it| format!(".{}", it.display()))
}

/// What Salt returns for a script that does not exist.
pub fn missing_script() -> Dict {
    dict! {"pid" => 0, "retcode" => 1, "stdout" => "", "stderr" => "", "cache_error" => true}
}

/// Fetches a script and runs it. Returns what `cmd.run_all` does.
#[function(changing)]
pub fn script(host: &Changer, source: String, #[arg(flatten)] script: Script) -> Result<Return> {
    let finished = script.run(host, Some(host), &source, script.args.as_ref())?;
    Ok(finished.map_or_else(|| Return::new(missing_script(), 1), Finished::into_return))
}

/// As `cmd.script` with `template=jinja`, and returns the exit status.
#[function(changing)]
pub fn script_retcode(
    host: &Changer,
    source: String,
    #[arg(flatten)] mut script: Script,
) -> Result<Return> {
    script
        .options
        .template
        .get_or_insert_with(|| "jinja".to_owned());
    let result = self::script(host, source, script)?;
    Ok(Return::new(result.value.get("retcode"), result.retcode))
}

/// Runs a piece of code with an interpreter, and returns its stdout.
#[function(changing, kwargs)]
pub fn exec_code(
    host: &Changer,
    lang: String,
    code: String,
    #[arg(flatten)] options: Options,
    args: Vec<String>,
) -> Result<Return> {
    let result = exec_code_all(host, lang, code, options, args)?;
    Ok(Return::new(result.value.get("stdout"), result.retcode))
}

/// As `cmd.exec_code`, and returns what `cmd.run_all` does.
#[function(changing, kwargs)]
pub fn exec_code_all(
    host: &Changer,
    lang: String,
    code: String,
    #[arg(flatten)] options: Options,
    args: Vec<String>,
) -> Result<Return> {
    let file = stage(host, &options, &mut code.as_bytes(), "")?;
    Ok(run_file(host, Some(host), &options, vec![lang], file, args)?.into_return())
}

fn run_file(
    host: &Host,
    changer: Option<&Changer>,
    options: &Options,
    interpreter: Vec<String>,
    mut file: TempPath,
    args: Vec<String>,
) -> Result<Finished> {
    // A script in the background may not have opened its file yet when we return.
    file.disable_cleanup(options.bg);
    let words = [interpreter, vec![file.to_string_lossy().into_owned()], args].concat();
    options.run_for(host, changer, &Line::Words(words), false)
}

/// A file that only the command's user can read and run. As in Salt it is in `cwd`, if that is
/// given, so that a script finds its neighbours by its own path.
fn stage(host: &Host, options: &Options, content: &mut dyn Read, suffix: &str) -> Result<TempPath> {
    let dir = options
        .cwd
        .clone()
        .filter(|cwd| cwd.is_absolute())
        .unwrap_or_else(std::env::temp_dir);
    let writing = || format!("Cannot write the script to {}", dir.display());
    let mut file = scratch::draft_in(&dir, suffix).explain(writing)?;
    if !options.bg {
        leftovers::note_temporary(file.path());
    }
    std::io::copy(content, &mut file).explain(writing)?;
    let uid = |name| match accounts::user(host, name)? {
        Some(user) => Ok(user.uid),
        None => Err(Error::new(format!("User '{name}' is not available"))),
    };
    let uid = options.runas.as_deref().or(host.runas()).map(uid);
    scratch::make_runnable(file.as_file(), uid.transpose()?).explain(writing)?;
    Ok(file.into_temp_path())
}
