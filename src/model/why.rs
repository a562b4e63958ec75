//! Why a host did not end ok, in a few lines or in one.

use std::borrow::Cow;

use rsalt_result::{RunResult, StateKey, StateResult};
use rsalt_value::Value;
use rsalt_wire::Setback;

use super::HostReturn;

/// How many failed states, and how much of each comment, a cause shows.
const CAUSES_SHOWN: usize = 3;
const CAUSE_LEN: usize = 800;
/// A headline has room for a name and a last line, so its exit code is not cut out.
const HEADLINE_LEN: usize = 400;
const NAME_LEN: usize = 80;
const LINE_LEN: usize = 200;

/// What a command gave, as a raw command, `cmd.run_all` and the changes of `cmd.run` hold it.
pub struct CommandOutput {
    pub retcode: i64,
    pub stdout: String,
    pub stderr: String,
}

impl CommandOutput {
    pub fn of(value: &Value) -> Option<Self> {
        let fields = value.as_dict()?;
        Some(Self {
            retcode: fields.get("retcode")?.as_i64()?,
            stdout: fields.get_str("stdout")?,
            stderr: fields.get_str("stderr")?,
        })
    }

    /// Its stderr, or else the last line of its stdout.
    fn complaint(&self) -> Cow<'_, str> {
        match self.stderr.trim() {
            "" => last_line(&self.stdout),
            stderr => stderr.into(),
        }
    }
}

/// Whether it failed by itself, and not only because another state did.
pub fn is_own_failure(state: &StateResult) -> bool {
    state.failed() && !state.comment.starts_with("One or more requisite failed")
}

/// Takes out the middle of a text that is over `most` bytes. Its start says what failed, and its
/// end says why. `gap` is told how many bytes went.
pub fn without_middle(text: &str, most: usize, gap: fn(usize) -> String) -> Cow<'_, str> {
    let head = text.floor_char_boundary(most / 4);
    let tail = text.ceil_char_boundary(text.len().saturating_sub(most - head));
    match tail > head {
        true => [&text[..head], &gap(tail - head), &text[tail..]]
            .concat()
            .into(),
        false => text.into(),
    }
}

impl HostReturn {
    pub fn why(&self) -> String {
        let mut lines = Vec::from_iter(self.details.iter().take(CAUSES_SHOWN).map(|it| brief(it)));
        if lines.is_empty() {
            let run = self.own_states();
            let own = run.states.iter().filter(|(_, it)| is_own_failure(it));
            lines.extend(own.take(CAUSES_SHOWN).map(|(key, state)| {
                let mut text = format!("{}: {}", title(&run, key), brief(&state.comment));
                // A command's comment says only that it was run.
                if let Some(command) = CommandOutput::of(&state.changes) {
                    text += &format!("\n{}", exited(command.retcode, &command.complaint()));
                }
                text
            }));
            let more = run.states.values().filter(|it| it.failed()).count() - lines.len();
            lines.extend((more > 0).then(|| format!("and {more} more failed")));
        }
        lines.extend(self.account.clone());
        match (&self.value, CommandOutput::of(&self.value)) {
            _ if !lines.is_empty() => lines.join("\n"),
            (Value::List(errors), _) => {
                let errors = errors.iter().take(CAUSES_SHOWN);
                Vec::from_iter(errors.map(|error| brief(&error.to_string()))).join("\n")
            }
            (answer, _) if !self.has_answered() => answer.to_string(),
            (_, Some(command)) => exited(self.retcode.into(), &command.complaint()),
            (answer, None) => {
                let said = answer.get("stderr").unwrap_or_else(|| answer.clone());
                exited(self.retcode.into(), &said.to_string())
            }
        }
    }

    /// The first cause alone, on one line.
    pub fn headline(&self) -> String {
        let run = self.own_states();
        let failure = run.states.iter().find(|(_, it)| is_own_failure(it));
        let is_only_text = self.details.is_empty() && self.account.is_none() && self.has_answered();
        let line = match (failure, self.value.as_str(), CommandOutput::of(&self.value)) {
            (Some((key, state)), ..) => format!("{}: {}", title(&run, key), state_headline(state)),
            (_, Some(text), _) if is_only_text => exited(self.retcode.into(), &last_line(text)),
            (_, _, Some(command)) if is_only_text => {
                exited(command.retcode, &last_line(&command.complaint()))
            }
            _ => first_line(&self.why()).to_owned(),
        };
        without_middle(&line, HEADLINE_LEN, ellipsis).replace('\n', " ")
    }

    /// Less the entry that repeats the account.
    fn own_states(&self) -> RunResult {
        let mut run = RunResult::read(&self.value);
        (run.states).retain(|key, _| self.account.is_none() || key.module != Setback::MODULE);
        run
    }
}

/// Why a state failed, on one line.
pub fn state_headline(state: &StateResult) -> String {
    match CommandOutput::of(&state.changes).filter(|it| it.retcode != 0) {
        Some(command) => exited(command.retcode, &last_line(&command.complaint())),
        None => brief(first_line(&state.comment)),
    }
}

/// Under `names:`, the ID alone does not say which state is meant.
fn title(run: &RunResult, key: &StateKey) -> String {
    let mut others = run.states.keys().filter(|other| other.name != key.name);
    match others.any(|other| other.id == key.id && other.module == key.module) {
        true => format!(
            "{} ({})",
            key.id,
            without_middle(&key.name, NAME_LEN, ellipsis)
        ),
        false => key.id.clone(),
    }
}

fn exited(code: i64, said: &str) -> String {
    match brief(said).as_str() {
        "" => format!("exit code {code}"),
        said => format!("exit code {code}: {said}"),
    }
}

fn brief(text: &str) -> String {
    without_middle(text.trim(), CAUSE_LEN, ellipsis).into_owned()
}

fn ellipsis(_: usize) -> String {
    " … ".to_owned()
}

fn first_line(text: &str) -> &str {
    text.trim().lines().next().unwrap_or_default()
}

fn last_line(text: &str) -> Cow<'_, str> {
    let line = text.trim().lines().next_back().unwrap_or_default();
    without_middle(line, LINE_LEN, ellipsis)
}
