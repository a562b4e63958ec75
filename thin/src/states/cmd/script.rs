use super::stateful::Stateful;
use super::undo::Undo;
use super::{report, require_cwd};
use crate::modules::cmd::{self, Line};
use crate::prelude::*;

/// Fetches a script and runs it, every time.
#[derive(Arguments)]
pub struct Script {
    /// The script's address, unless `source` gives it. Any further words are its arguments.
    name: String,
    source: Option<String>,
    #[arg(flatten)]
    script: cmd::Script,
    /// The script itself says whether it changed anything, in its last line or as JSON.
    stateful: Stateful,
    /// A command that takes this one back, when the job is undone.
    undo: Undo,
}

impl Script {
    fn execute(&self, name: &str, run: &Host, changer: Option<&Changer>) -> Result<Report> {
        require_cwd(&self.script.options)?;
        let (first_word, rest) = name.split_once(' ').unwrap_or((name, ""));
        let source = self.source.as_deref().unwrap_or(first_word);
        let args = self
            .script
            .args
            .clone()
            .unwrap_or_else(|| Line::Text(rest.to_owned()));
        let host = run.clone().reporting("cmd.script");
        let Some(finished) = self.script.run(&host, changer, source, Some(&args))? else {
            let comment = format!(
                "Unable to cache script {source} from saltenv '{}'",
                run.saltenv()
            );
            return Err(Error::new(comment).with_changes(cmd::missing_script()));
        };
        Ok(report(
            format!("Command '{name}' run"),
            &finished,
            &self.stateful,
        ))
    }
}

impl State for Script {
    type Plan = ();

    fn check(&self, _run: &Run) -> Result<Check<()>> {
        let comment = format!("Command '{}' would have been executed", self.name);
        Ok(self.undo.mark(Check::needs((), comment, Dict::new())))
    }

    fn on_watch(&self, run: &Run) -> Result<Option<Check<()>>> {
        self.check(run).map(Some)
    }

    fn apply(&self, (): (), run: &Changer) -> Result<Report> {
        let execute = || self.execute(&self.name, run, Some(run));
        self.undo.covering(run, &self.script.options, None, execute)
    }

    fn rehearse(&self, (): (), preview: Report, run: &Run) -> Result<Report> {
        self.stateful
            .rehearse(preview, |name| self.execute(name, run, None))
    }
}
