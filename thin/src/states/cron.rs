//! Jobs and variables in users' crontabs.

use crate::host::accounts;
use crate::host::fs::{diff, text::Text};
use crate::modules::cron::job::Job;
use crate::modules::cron::table::{Outcome, Table};
use crate::modules::cron::{self, Labels};
use crate::modules::file::{edit::terminated, source::Source, template::Template};
use crate::prelude::*;

pub static STATES: Family<StateFunction> = Family::new(
    "cron",
    &[
        state::<Absent>("absent"),
        state::<EnvAbsent>("env_absent"),
        state::<EnvPresent>("env_present"),
        state::<File>("file"),
        state::<Present>("present"),
    ],
);

/// One entry of one user's crontab.
struct CronEntry<'a> {
    kind: &'static str,
    name: &'a str,
    user: &'a str,
}

/// A check may read the spool, which no change builds on. So the plan is the edit, and not its result.
pub enum TableEdit {
    SetJob(Job),
    RemoveJob {
        identifier: Option<String>,
        special: Option<String>,
    },
    SetVariable(String),
    RemoveVariable,
}

/// The crontab's text, or else why there can be none yet. An earlier state may see to that.
fn current(run: &Run, user: &str) -> Result<Result<String>> {
    Ok(if accounts::user(run, user)?.is_none() {
        Err(Error::new(format!("User '{user}' does not exist")))
    } else if run.which("crontab").is_none() {
        Err(Error::new(
            "The command crontab was not found: install cron",
        ))
    } else {
        Ok(cron::peek(run, user)?)
    })
}

impl CronEntry<'_> {
    fn edit(&self, table: &mut Table, edit: &TableEdit) -> Outcome {
        match edit {
            TableEdit::SetJob(job) => table.set_job(job),
            TableEdit::RemoveJob {
                identifier,
                special,
            } => table.remove_jobs(|job| {
                let at = |time| job.times.contains(time);
                special.as_ref().map_or(!job.is_special(), at)
                    && job.is(self.name, identifier.as_deref())
            }),
            TableEdit::SetVariable(value) => table.set_variable(self.name, value),
            TableEdit::RemoveVariable => table.remove_variable(self.name),
        }
    }

    fn check(&self, run: &Run, edit: TableEdit) -> Result<Check<TableEdit>> {
        let Self { kind, name, .. } = self;
        let text = current(run, self.user)?;
        let outcome = self.edit(
            &mut Table::parse(text.as_deref().unwrap_or_default()),
            &edit,
        );
        let verb = match outcome {
            Outcome::Present => return Ok(Check::satisfied(self.comment(outcome))),
            Outcome::Absent => {
                return Ok(Check::satisfied(self.comment(outcome))
                    .or_in_a_dry_run(format!("{kind} {name} is absent")));
            }
            Outcome::New => "added",
            Outcome::Updated => "updated",
            Outcome::Removed => "removed",
        };
        let comment = format!("{kind} {name} is set to be {verb}");
        Ok(match text {
            Ok(_) => Check::needs(edit, comment, Dict::new()),
            Err(error) => Check::blocked(error, comment, Dict::new()),
        })
    }

    fn comment(&self, outcome: Outcome) -> String {
        let Self { kind, name, user } = self;
        match outcome {
            Outcome::Present | Outcome::Absent => {
                format!("{kind} {name} already {}", outcome.word())
            }
            Outcome::New => format!("{kind} {name} added to {user}'s crontab"),
            Outcome::Updated => format!("{kind} {name} updated"),
            Outcome::Removed => format!("{kind} {name} removed from {user}'s crontab"),
        }
    }

    fn apply(&self, run: &Changer, edit: TableEdit) -> Result<Report> {
        let Self { kind, name, user } = *self;
        let outcome =
            cron::change(run, user, |table| self.edit(table, &edit)).map_err(|cause| {
                Error::new(format!(
                    "{kind} {name} for user {user} failed to commit with error \n{cause}"
                ))
            })?;
        let changes = if outcome.is_change() {
            dict! { user => name }
        } else {
            Dict::new()
        };
        Ok(Report::new(self.comment(outcome), changes))
    }
}

fn job_entry<'a>(name: &'a str, user: &'a str) -> CronEntry<'a> {
    CronEntry {
        kind: "Cron",
        name: name.trim(),
        user,
    }
}

fn variable_entry<'a>(name: &'a str, user: &'a str) -> CronEntry<'a> {
    CronEntry {
        kind: "Cron env",
        name: name.trim(),
        user,
    }
}

/// False stands for the command itself, and None for no identifier.
fn identifier(given: &Value, command: &str) -> Option<String> {
    match given {
        Value::Bool(false) => Some(command.trim().to_owned()),
        Value::None => None,
        other => Some(other.to_string()),
    }
}

/// Makes sure that a job is in a user's crontab. A time may be `random`, or `low:high` for a
/// choice within a range; either is chosen once.
#[derive(Arguments)]
#[args(strict)]
pub struct Present {
    /// The command.
    name: String,
    #[arg(default = "root")]
    user: String,
    #[arg(default = "*")]
    minute: String,
    #[arg(default = "*")]
    hour: String,
    #[arg(default = "*")]
    daymonth: String,
    #[arg(default = "*")]
    month: String,
    #[arg(default = "*")]
    dayweek: String,
    comment: Option<String>,
    /// Keep the job in the crontab, switched off.
    commented: bool,
    /// Names the job, so that its command can change. The default is the command.
    #[arg(default = false)]
    identifier: Value,
    /// A time such as `@reboot`, in place of the five fields.
    special: Option<String>,
}

impl Present {
    fn job(&self) -> Result<Job> {
        let labels = Labels {
            commented: self.commented,
            comment: self.comment.clone(),
            identifier: identifier(&self.identifier, &self.name),
        };
        match &self.special {
            Some(special) => labels.job(&[special], &self.name),
            None => labels.job(
                &[
                    &self.minute,
                    &self.hour,
                    &self.daymonth,
                    &self.month,
                    &self.dayweek,
                ],
                &self.name,
            ),
        }
    }
}

impl State for Present {
    type Plan = TableEdit;

    fn check(&self, run: &Run) -> Result<Check<TableEdit>> {
        job_entry(&self.name, &self.user).check(run, TableEdit::SetJob(self.job()?))
    }

    fn apply(&self, edit: TableEdit, host: &Changer) -> Result<Report> {
        job_entry(&self.name, &self.user).apply(host, edit)
    }
}

/// Makes sure that a job is not in a user's crontab.
#[derive(Arguments)]
pub struct Absent {
    /// The command.
    name: String,
    #[arg(default = "root")]
    user: String,
    #[arg(default = false)]
    identifier: Value,
    /// The job's time, if it is one such as `@reboot`.
    special: Option<String>,
}

impl State for Absent {
    type Plan = TableEdit;

    fn check(&self, run: &Run) -> Result<Check<TableEdit>> {
        let edit = TableEdit::RemoveJob {
            identifier: identifier(&self.identifier, &self.name),
            special: self.special.clone(),
        };
        job_entry(&self.name, &self.user).check(run, edit)
    }

    fn apply(&self, edit: TableEdit, host: &Changer) -> Result<Report> {
        job_entry(&self.name, &self.user).apply(host, edit)
    }
}

/// Makes sure that a variable is set in a user's crontab.
#[derive(Arguments)]
#[args(strict)]
pub struct EnvPresent {
    name: String,
    value: Option<String>,
    #[arg(default = "root")]
    user: String,
}

impl State for EnvPresent {
    type Plan = TableEdit;

    fn check(&self, run: &Run) -> Result<Check<TableEdit>> {
        let value = self.value.clone().unwrap_or_default();
        cron::check_variable(&self.name, &value)?;
        variable_entry(&self.name, &self.user).check(run, TableEdit::SetVariable(value))
    }

    fn apply(&self, edit: TableEdit, host: &Changer) -> Result<Report> {
        variable_entry(&self.name, &self.user).apply(host, edit)
    }
}

/// Makes sure that a variable is not set in a user's crontab.
#[derive(Arguments)]
#[args(strict)]
pub struct EnvAbsent {
    name: String,
    #[arg(default = "root")]
    user: String,
}

impl State for EnvAbsent {
    type Plan = TableEdit;

    fn check(&self, run: &Run) -> Result<Check<TableEdit>> {
        variable_entry(&self.name, &self.user).check(run, TableEdit::RemoveVariable)
    }

    fn apply(&self, edit: TableEdit, host: &Changer) -> Result<Report> {
        variable_entry(&self.name, &self.user).apply(host, edit)
    }
}

/// Makes a file a user's whole crontab.
#[derive(Arguments)]
#[args(unsupported(backup))]
pub struct File {
    /// The file's address.
    name: String,
    #[arg(flatten)]
    source: Source,
    #[arg(default = "root")]
    user: String,
    #[arg(flatten)]
    template: Template,
    /// False leaves a crontab that has anything in it.
    #[arg(default = true)]
    replace: bool,
    /// Further variables for the template.
    #[arg(extra)]
    variables: Dict,
}

impl File {
    fn wanted(&self, run: &Run) -> Result<String> {
        let mut source = self.source.clone();
        source.source = vec![self.name.as_str().into()];
        let origin = source.choose(run, &self.name)?;
        let text = if self.template.is_given() {
            let variables = self.variables.shallow_copy();
            variables.extend([("user", &self.user), ("source", &self.name)]);
            self.template.render_file(run, &origin, &variables)?
        } else {
            Text::read(&*origin.fetch(run)?, None)?.text
        };
        // cron takes a carriage return as part of the command, and refuses an open last line.
        Ok(terminated(&text.replace("\r\n", "\n")))
    }
}

impl State for File {
    /// The new text, and the diff.
    type Plan = (String, String);

    fn check(&self, run: &Run) -> Result<Check<Self::Plan>> {
        let user = &self.user;
        let comment = format!("Crontab for user {user} is set to be updated");
        let old = match current(run, user)? {
            Ok(text) => text,
            Err(error) => return Ok(Check::blocked(error, comment, Dict::new())),
        };
        if !self.replace && !old.is_empty() {
            return Ok(Check::satisfied(format!(
                "User {user} already has a crontab. No changes made"
            )));
        }
        let new = self.wanted(run)?;
        if new == old {
            return Ok(Check::satisfied(format!(
                "Crontab for user {user} is in the correct state"
            )));
        }
        let diff = diff::unified(&old, &new);
        let changes = dict! { "diff" => &diff };
        Ok(Check::needs((new, diff), comment, changes))
    }

    fn apply(&self, (text, diff): Self::Plan, run: &Changer) -> Result<Report> {
        let user = &self.user;
        cron::install(run, user, text)
            .explain(|| format!("Unable to update user {user} crontab"))?;
        Ok(Report::new(
            format!("Crontab for user {user} was updated"),
            dict! { "diff" => diff },
        ))
    }
}
