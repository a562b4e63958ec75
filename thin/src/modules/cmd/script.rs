//! Runs code from a temporary file.

use std::io::Write;
use std::os::unix::fs::PermissionsExt;

use tempfile::TempPath;

use super::{Finished, Line, Options};
use crate::host::accounts;
use crate::prelude::*;

/// Runs a piece of code with an interpreter, and returns its stdout.
#[function(changing, kwargs)]
pub fn exec_code(
    host: &Host,
    lang: String,
    code: String,
    #[arg(flatten)] options: Options,
    args: Vec<String>,
) -> Result<Return> {
    let finished = interpret(host, lang, &code, &options, args)?;
    Ok(Return::new(finished.stdout, finished.exit_code))
}

/// As `cmd.exec_code`, and returns what `cmd.run_all` does.
#[function(changing, kwargs)]
pub fn exec_code_all(
    host: &Host,
    lang: String,
    code: String,
    #[arg(flatten)] options: Options,
    args: Vec<String>,
) -> Result<Return> {
    Ok(interpret(host, lang, &code, &options, args)?.into_return())
}

fn interpret(
    host: &Host,
    lang: String,
    code: &str,
    options: &Options,
    args: Vec<String>,
) -> Result<Finished> {
    let file = stage(host, options, code.as_bytes(), "")?;
    let words = [lang, file.to_string_lossy().into_owned()]
        .into_iter()
        .chain(args);
    options.run(host, &Line::Words(words.collect()), false)
}

/// A file that only the command's user can read and run.
fn stage(host: &Host, options: &Options, content: &[u8], suffix: &str) -> Result<TempPath> {
    let dir = options.cwd.clone().unwrap_or_else(std::env::temp_dir);
    let writing = || format!("Cannot write the script to {}", dir.display());
    let mut file = tempfile::Builder::new()
        .prefix("__salt.tmp.")
        .suffix(suffix)
        .tempfile_in(&dir)
        .explain(writing)?;
    file.write_all(content).explain(writing)?;
    file.as_file()
        .set_permissions(PermissionsExt::from_mode(0o500))
        .explain(writing)?;
    if let Some(name) = options.runas.as_deref().or(host.runas()) {
        let Some(user) = accounts::user(host, name)? else {
            bail!("User '{name}' is not available");
        };
        std::os::unix::fs::fchown(file.as_file(), Some(user.uid), None).explain(writing)?;
    }
    Ok(file.into_temp_path())
}
