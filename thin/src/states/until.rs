//! A gate that passes when a function gives the right answer.

use std::cmp::Ordering;
use std::thread::sleep;
use std::time::{Duration, Instant};

use rsalt_sls::functions::matching::{Candidate, Groups, Matcher};

use crate::define::named;
use crate::prelude::*;

pub static STATES: Family<StateFunction> = Family::new("loop", &[state::<Until>("until_no_eval")]);

const OPERATORS: [&str; 8] = [
    "eq",
    "ne",
    "lt",
    "le",
    "gt",
    "ge",
    "contains",
    "data.subdict_match",
];

/// Any other takes Salt's code.
pub fn has_operator(name: &Value) -> bool {
    name.as_str().is_none_or(|name| OPERATORS.contains(&name))
}

/// Calls a function again and again, until its answer is as expected.
#[derive(Arguments)]
#[args(strict)]
pub struct Until {
    /// The function, such as `service.status`.
    name: String,
    expected: Value,
    /// `eq`, `ne`, `lt`, `le`, `gt`, `ge`, `contains` or `data.subdict_match`.
    #[arg(default = "eq")]
    compare_operator: String,
    /// Seconds after which it fails.
    #[arg(default = 60)]
    timeout: Duration,
    /// Seconds between two calls.
    #[arg(default = 1)]
    period: Duration,
    /// Seconds before the first.
    #[arg(default = 0)]
    init_wait: Duration,
    args: Vec<Value>,
    kwargs: Dict,
}

impl Until {
    fn accepts(&self, answer: &Value) -> Result<bool> {
        let (operator, expected) = (self.compare_operator.as_str(), &self.expected);
        let verdict = match (operator, answer) {
            ("eq", _) => Some(answer == expected),
            ("ne", _) => Some(answer != expected),
            ("lt", _) => answer.compare(expected).map(Ordering::is_lt),
            ("le", _) => answer.compare(expected).map(Ordering::is_le),
            ("gt", _) => answer.compare(expected).map(Ordering::is_gt),
            ("ge", _) => answer.compare(expected).map(Ordering::is_ge),
            ("contains", Value::Str(text)) => expected.as_str().map(|part| text.contains(part)),
            ("contains", Value::Dict(dict)) => Some(dict.get_value(expected).is_some()),
            ("contains", _) => answer.to_vec().map(|items| items.contains(expected)),
            ("data.subdict_match", _) => {
                let (none, data) = (Dict::new(), answer.as_dict());
                let matcher =
                    Matcher::new(&Groups::of(&none), "grain", &expected.to_string(), ":")?;
                let grains = data.unwrap_or(&none);
                Some(matcher.matches(Candidate {
                    id: "",
                    groups: &[],
                    grains,
                    pillar: &none,
                })?)
            }
            _ => bail!("Invalid operator \"{operator}\" supplied."),
        };
        verdict.ok_or_else(|| {
            let (left, right) = (answer.type_name(), expected.type_name());
            Error::new(format!("'{operator}' cannot compare {left} with {right}"))
        })
    }
}

impl State for Until {
    type Plan = ();

    fn check(&self, run: &Run) -> Result<Check<()>> {
        let name = &self.name;
        let comment = format!(
            "Would have waited for \"{name}\" to produce \"{}\".",
            self.expected
        );
        if run.has_function(name) {
            return Ok(Check::needs((), comment, Dict::new()));
        }
        let error = Error::new(format!("Module.function \"{name}\" is unavailable."));
        Ok(Check::blocked(error, comment, Dict::new()))
    }

    fn apply(&self, (): (), host: &Changer) -> Result<Report> {
        sleep(self.init_wait);
        let (name, start, mut attempts) = (&self.name, Instant::now(), 0);
        let mut args = named(&self.kwargs);
        args.positional.clone_from(&self.args);
        let mut last = None;
        while start.elapsed() < self.timeout {
            attempts += 1;
            host.forget_facts();
            let answer = host.call(name, args.clone());
            let answer = answer.explain(|| format!("Exception occurred while executing {name}"))?;
            if self.accepts(last.insert(answer))? {
                let comment = format!("Call provided the expected results in {attempts} attempts");
                return Ok(Report::new(comment, Dict::new()));
            }
            sleep(
                self.period
                    .min(self.timeout.saturating_sub(start.elapsed())),
            );
        }
        let comment = format!("Call did not produce the expected result after {attempts} attempts");
        let mut report = Report::new(comment, Dict::new()).succeeded(false);
        report.warnings.extend(last.map(|last| {
            let (last, expected) = (last.repr(), self.expected.repr());
            format!("The last answer was {last}, and `expected` is {expected}")
        }));
        Ok(report)
    }
}
