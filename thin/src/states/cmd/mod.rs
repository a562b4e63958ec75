//! States that run a command or a script.

mod script;
mod stateful;
mod undo;

use super::wait::Wait;
use crate::modules::cmd::{Finished, Line, Options};
use crate::prelude::*;
use script::Script;
use stateful::Stateful;
use undo::Undo;

pub static STATES: Family<StateFunction> = Family::new(
    "cmd",
    &[
        state::<Command>("run"),
        state::<Script>("script"),
        state::<Wait<Command>>("wait"),
        state::<Wait<Script>>("wait_script"),
        state::<Wait<Command>>("watch"),
    ],
);

/// Runs a command through a shell, every time. Limit it with `creates`, `unless` or `onchanges`.
#[derive(Arguments)]
pub struct Command {
    name: String,
    #[arg(flatten)]
    options: Options,
    /// The command itself says whether it changed anything, in its last line or as JSON.
    stateful: Stateful,
    /// A command that ran out of time still succeeds.
    ignore_timeout: bool,
    redirect_stderr: bool,
    /// A command that takes this one back, when the job is undone.
    undo: Undo,
}

impl Command {
    fn execute(&self, line: &str, run: &Host, changer: Option<&Changer>) -> Result<Report> {
        require_cwd(&self.options)?;
        let host = run.clone().with_shell_by_default(true).reporting("cmd.run");
        let mut finished = self.options.run_for(
            &host,
            changer,
            &Line::Text(line.to_owned()),
            self.redirect_stderr,
        )?;
        if finished.timed_out && self.ignore_timeout {
            finished.retcode = Some(0);
        }
        Ok(report(
            format!("Command \"{line}\" run"),
            &finished,
            &self.stateful,
        ))
    }
}

impl State for Command {
    type Plan = ();

    fn check(&self, _run: &Run) -> Result<Check<()>> {
        let comment = format!("Command \"{}\" would have been executed", self.name);
        let changes = match self.stateful {
            Stateful::No => dict! {"cmd" => &self.name},
            Stateful::Yes { .. } => Dict::new(),
        };
        Ok(self.undo.mark(Check::needs((), comment, changes)))
    }

    fn on_watch(&self, run: &Run) -> Result<Option<Check<()>>> {
        self.check(run).map(Some)
    }

    fn apply(&self, (): (), run: &Changer) -> Result<Report> {
        let execute = || self.execute(&self.name, run, Some(run));
        let template = self.options.template.as_deref();
        self.undo.covering(run, &self.options, template, execute)
    }

    fn rehearse(&self, (): (), preview: Report, run: &Run) -> Result<Report> {
        self.stateful
            .rehearse(preview, |line| self.execute(line, run, None))
    }
}

fn require_cwd(options: &Options) -> Result<()> {
    match &options.cwd {
        Some(cwd) if !cwd.as_os_str().is_empty() && !cwd.is_dir() => {
            bail!(
                "Desired working directory \"{}\" is not available",
                cwd.display()
            )
        }
        _ => Ok(()),
    }
}

fn report(comment: String, finished: &Finished, stateful: &Stateful) -> Report {
    match stateful {
        Stateful::No => Report::new(comment, finished.to_dict()).succeeded(finished.succeeded()),
        Stateful::Yes { .. } => stateful::report(finished),
    }
}
