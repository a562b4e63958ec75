//! Runs the commands and scripts that a user wrote.

mod input;
mod options;
mod script;
mod undo;
mod words;

pub use options::{Finished, Line, Options};
pub use script::{Script, missing_script};
pub use undo::UndoCommand;
pub use words::split_words;

use crate::prelude::*;

pub static FUNCTIONS: Family<Function> = Family::new(
    "cmd",
    &[
        script::EXEC_CODE,
        script::EXEC_CODE_ALL,
        HAS_EXEC,
        RETCODE,
        RUN,
        RUN_ALL,
        RUN_BG,
        RUN_STDERR,
        RUN_STDOUT,
        script::SCRIPT,
        script::SCRIPT_RETCODE,
        SHELL,
        SHELLS,
        WHICH,
        WHICH_BIN,
    ],
);

/// Runs a command and returns what it printed, stdout and stderr together.
#[function(changing, kwargs)]
pub fn run(
    host: &Changer,
    cmd: Line,
    #[arg(flatten)] options: Options,
    #[arg(default = true)] redirect_stderr: bool,
    /// Fail if the command does.
    raise_err: bool,
) -> Result<Return> {
    let finished = options.run(host, &cmd, redirect_stderr)?;
    if raise_err && finished.exit_code != 0 {
        return Err(Error::new(finished.stdout));
    }
    Ok(Return::new(finished.stdout, finished.exit_code))
}

/// As `cmd.run`, and always through a shell.
#[function(changing, kwargs)]
pub fn shell(host: &Changer, cmd: Line, #[arg(flatten)] options: Options) -> Result<Return> {
    run(
        &host.scoped(|host| host.with_shell_by_default(true)),
        cmd,
        options,
        true,
        false,
    )
}

/// Runs a command and returns its stdout.
#[function(changing, kwargs)]
pub fn run_stdout(host: &Changer, cmd: Line, #[arg(flatten)] options: Options) -> Result<Return> {
    let finished = options.run(host, &cmd, false)?;
    Ok(Return::new(finished.stdout, finished.exit_code))
}

/// Runs a command and returns its stderr.
#[function(changing, kwargs)]
pub fn run_stderr(host: &Changer, cmd: Line, #[arg(flatten)] options: Options) -> Result<Return> {
    let finished = options.run(host, &cmd, false)?;
    Ok(Return::new(finished.stderr, finished.exit_code))
}

/// Runs a command and returns its `pid`, `retcode`, `stdout` and `stderr`.
#[function(changing, kwargs)]
pub fn run_all(
    host: &Changer,
    cmd: Line,
    #[arg(flatten)] options: Options,
    redirect_stderr: bool,
) -> Result<Return> {
    Ok(options.run(host, &cmd, redirect_stderr)?.into_return())
}

/// Runs a command and returns its exit status.
#[function(changing, kwargs)]
pub fn retcode(host: &Changer, cmd: Line, #[arg(flatten)] options: Options) -> Result<Return> {
    let finished = options.run(
        &host.scoped(|host| host.with_whole_output(false)),
        &cmd,
        true,
    )?;
    Ok(Return::new(finished.retcode, finished.exit_code))
}

/// Starts a command in the background and returns its `pid`.
#[function(changing, kwargs)]
pub fn run_bg(host: &Changer, cmd: Line, #[arg(flatten)] mut options: Options) -> Result<Dict> {
    options.bg = true;
    Ok(dict! {"pid" => options.run(host, &cmd, false)?.pid})
}

/// Returns the path of a program, or None.
#[function(read_only)]
pub fn which(host: &Host, cmd: String) -> Result<Value> {
    Ok(host.which(cmd).into())
}

/// Returns the path of the first of these programs that exists, or None.
#[function(read_only)]
pub fn which_bin(host: &Host, #[arg(required)] cmds: Vec<String>) -> Result<Value> {
    Ok(cmds.iter().find_map(|cmd| host.which(cmd)).into())
}

/// Says whether a program exists.
#[function(read_only)]
pub fn has_exec(host: &Host, cmd: String) -> Result<bool> {
    Ok(host.which(cmd).is_some())
}

/// Returns the shells of `/etc/shells`.
#[function(read_only)]
pub fn shells() -> Result<List> {
    let listed = match std::fs::read_to_string("/etc/shells") {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => String::new(),
        read => read.explain(|| "Cannot read /etc/shells")?,
    };
    Ok(listed
        .lines()
        .map(str::trim)
        .filter(|line| line.starts_with('/'))
        .collect())
}
