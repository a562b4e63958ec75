//! The `undo` argument.

use rsalt_result::{NoUndo, Unpredictable};

use crate::define::expected;
use crate::modules::cmd::{Line, Options, UndoCommand};
use crate::prelude::*;

/// The command that takes a state's own back. True and False are the engine's to read.
pub struct Undo(Option<String>);

impl Arg for Undo {
    const ABSENT: Option<&'static str> = Some("None");

    fn from_value(value: Value) -> Result<Self> {
        match value.as_str() {
            Some(line) if !line.trim().is_empty() => Ok(Self(Some(line.to_owned()))),
            _ if value.is_none() || value.as_bool().is_some() => Ok(Self(None)),
            _ => Err(expected("a command, or False", &value)),
        }
    }
}

impl Undo {
    pub fn mark(&self, check: Check<()>) -> Check<()> {
        let reason = self.0.is_none().then_some(NoUndo::Command);
        (check.without_undo(reason)).unpredictable(Unpredictable::Command)
    }

    /// `template` renders the line and `cwd`, as it does those of the state.
    pub fn covering(
        &self,
        changer: &Changer,
        options: &Options,
        template: Option<&str>,
        run: impl FnOnce() -> Result<Report>,
    ) -> Result<Report> {
        let Some(line) = &self.0 else { return run() };
        let rendered = template.map(|engine| options.rendered(changer, engine, line));
        let command = match rendered.transpose()? {
            Some((options, Line::Text(line))) => UndoCommand::new(changer, &options, &line)?,
            _ => UndoCommand::new(changer, options, line)?,
        };
        command.covering(changer, run)
    }
}
