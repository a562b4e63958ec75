//! States that answer the questions of Debian's packages ahead of their installation.

use crate::modules::debconf::{self, Answer, Answers};
use crate::modules::file::source::Origin;
use crate::modules::file::template::Template;
use crate::prelude::*;

pub static STATES: Family<StateFunction> = Family::new(
    "debconf",
    &[state::<Set>("set"), state::<SetFile>("set_file")],
);

const HIDDEN: &str = "(password hidden)";

/// Makes sure that a package's questions have these answers.
#[derive(Arguments)]
pub struct Set {
    /// The package.
    name: String,
    /// For each question, `{type: …, value: …}`.
    #[arg(required)]
    data: Dict,
}

pub struct Plan {
    wrong: Vec<Answer>,
    comment: String,
}

impl Set {
    fn wanted(&self) -> Result<Vec<Answer>> {
        let answer = |(question, fields): (Value, Value)| {
            let (Some(kind), Some(value)) = (fields.get("type"), fields.get("value")) else {
                bail!("In 'data', '{question}' needs a 'type' and a 'value'");
            };
            let value = match kind.as_str() {
                Some("boolean") => <bool as Arg>::from_value(value)
                    .explain(|| &question)?
                    .to_string(),
                _ if value.is_none() => String::new(),
                _ => value.to_string(),
            };
            let answer = Answer {
                package: self.name.clone(),
                question: question.to_string(),
                kind: kind.to_string(),
                value,
            };
            answer.line().map(|_| answer)
        };
        self.data.entries().into_iter().map(answer).collect()
    }
}

fn changes(answers: &[Answer], prefix: &str) -> Dict {
    let changes = Dict::new();
    for answer in answers {
        let value = if answer.kind == "password" {
            HIDDEN
        } else {
            &answer.value
        };
        changes.insert(answer.question.as_str(), format!("{prefix}{value}"));
    }
    changes
}

impl State for Set {
    type Plan = Plan;

    fn check(&self, run: &Run) -> Result<Check<Plan>> {
        let wanted = self.wanted()?;
        let current = match run.fact::<Answers>() {
            Err(error) if run.promised(&Promise::Package("debconf-utils".to_owned())) => {
                return Ok(Check::blocked(error, "", changes(&wanted, "New value: ")));
            }
            current => current?,
        };
        let (right, wrong): (Vec<_>, Vec<_>) = wanted
            .into_iter()
            .partition(|answer| current.0.contains(answer));
        if wrong.is_empty() {
            return Ok(Check::satisfied("All specified answers are already set"));
        }
        let unchanged: String = right
            .iter()
            .map(|answer| format!("{} ", answer.question))
            .collect();
        let comment = if right.is_empty() {
            unchanged
        } else {
            format!("Unchanged answers: {unchanged}")
        };
        let expected = changes(&wrong, "New value: ");
        Ok(Check::needs(
            Plan {
                wrong,
                comment: comment.clone(),
            },
            comment,
            expected,
        ))
    }

    fn apply(&self, plan: Plan, run: &Changer) -> Result<Report> {
        let lines: Result<String> = plan.wrong.iter().map(Answer::line).collect();
        debconf::store(run, lines?)?;
        Ok(Report::new(plan.comment, changes(&plan.wrong, "")))
    }
}

/// Sets the answers in a file, on every run. As in Salt, it reports no changes.
#[derive(Arguments)]
pub struct SetFile {
    source: String,
    #[arg(flatten)]
    template: Template,
}

impl State for SetFile {
    type Plan = ();

    fn check(&self, _run: &Run) -> Result<Check<()>> {
        Ok(Check::needs(
            (),
            "Debconf selections would have been set.",
            Dict::new(),
        ))
    }

    fn apply(&self, (): (), run: &Changer) -> Result<Report> {
        if self.template.is_given() {
            let text =
                self.template
                    .render_file(run, &Origin::new(run, &self.source)?, &Dict::new())?;
            debconf::store(run, text.replace("\r\n", "\n"))?;
        } else {
            debconf::set_file(run, self.source.clone(), None)?;
        }
        Ok(Report::new("Debconf selections were set.", Dict::new()))
    }
}
