//! Calls execution functions from a state run.

use super::wait::Wait;
use crate::bridge::{self, Outcome};
use crate::define::{self, SignaturePart, named};
use crate::prelude::*;

pub static STATES: Family<StateFunction> = Family::new(
    "module",
    &[
        state::<Call>("run"),
        state::<Wait<Call>>("wait"),
        state::<Wait<Call>>("watch"),
    ],
);

/// Calls functions, every time. Either each key is a function with a list of its arguments
/// (`- cmd.run: [uptime, cwd: /]`), or `name` is the function and the other keys are its
/// arguments, with `m_name` for its own `name`.
#[derive(Arguments)]
#[args(unsupported(returner))]
pub struct Call {
    name: String,
    m_name: Option<Value>,
    #[arg(extra)]
    kwargs: Dict,
}

pub enum Plan {
    /// Keys and their calls. A key may go on after the function's name, as in `cmd.run:second`.
    Listed(Vec<(String, Args)>),
    Named(Args),
}

impl State for Call {
    type Plan = Plan;

    fn check(&self, run: &Run) -> Result<Check<Plan>> {
        let keys: Vec<_> = self.kwargs.keys().iter().map(Value::to_string).collect();
        if keys.is_empty() || !keys.iter().all(|key| key.contains('.')) {
            return self.check_named(run);
        }
        let (known, unknown): (Vec<_>, Vec<_>) = keys
            .iter()
            .map(|key| function_of(key))
            .partition(|name| run.has_function(name));
        let plural = |names: &[&str]| if names.len() > 1 { "s" } else { "" };
        if !unknown.is_empty() {
            let comment = format!(
                "Unavailable function{}: {}.",
                plural(&unknown),
                unknown.join(", ")
            );
            return Ok(Check::Done(self.listed_report(Error::new(comment).into())));
        }
        let comment = format!(
            "Function{} {} to be executed.",
            plural(&known),
            known.join(", ")
        );
        let calls = self
            .kwargs
            .iter()
            .map(|(key, given)| (key.to_string(), listed_args(given)));
        Ok(Check::Needs {
            plan: Plan::Listed(calls.collect()),
            preview: self.listed_report(Report::pending(comment, Dict::new())),
        })
    }

    fn on_watch(&self, run: &Run) -> Result<Option<Check<Plan>>> {
        self.check(run).map(Some)
    }

    fn apply(&self, plan: Plan, run: &Changer) -> Result<Report> {
        let name = &self.name;
        match plan {
            Plan::Listed(calls) => Ok(self.listed_report(call_all(run, calls))),
            Plan::Named(args) => {
                let failure = || format!("Module function {name} threw an exception. Exception");
                let value = call(run, name, args).explain(failure)?;
                let report = Report::new(
                    format!("Module function {name} executed"),
                    dict! {"ret" => &value},
                );
                Ok(report.succeeded(is_success(&value)))
            }
        }
    }
}

impl Call {
    fn check_named(&self, run: &Run) -> Result<Check<Plan>> {
        let name = &self.name;
        if !run.has_function(name) {
            let hint = self
                .kwargs
                .keys()
                .iter()
                .any(|key| run.dispatch().has_function(&key.to_string()));
            let hint = if hint {
                ". Indent a function's arguments under its name"
            } else {
                ""
            };
            bail!("Module function {name} is not available{hint}");
        }
        let plan = Plan::Named(self.named_args(run)?);
        Ok(Check::needs(
            plan,
            format!("Module function {name} is set to execute"),
            Dict::new(),
        ))
    }

    fn named_args(&self, run: &Run) -> Result<Args> {
        let mut args = named(&self.kwargs);
        args.named
            .extend(self.m_name.clone().map(|name| ("name".to_owned(), name)));
        for key in ["names", "fun", "state", "saltenv"] {
            if let Some(value) = args.named.shift_remove(&format!("m_{key}")) {
                args.named.insert(key.to_owned(), value);
            }
        }
        let need = run.needs().of_function(&self.name, &args.named);
        let signature = run
            .dispatch()
            .signature(&self.name)
            .filter(|_| need.is_none());
        let entries = signature.map(define::Signature::flat).unwrap_or_default();
        let rest = entries
            .iter()
            .position(|entry| matches!(entry, SignaturePart::Rest(_)));
        let rest_name = match rest.map(|index| entries[index]) {
            Some(SignaturePart::Rest(name)) => Some(name),
            _ => signature.is_none().then_some("args"),
        };
        if let Some(values) = rest_name.and_then(|name| args.named.shift_remove(name)) {
            // What stands before `*args` can only be given by position now.
            for entry in &entries[..rest.unwrap_or(0)] {
                if let SignaturePart::Param(param) = entry {
                    args.positional
                        .push(args.named.shift_remove(param.name).unwrap_or(Value::None));
                }
            }
            args.positional.extend(Vec::<Value>::from_value(values)?);
        }
        let kwargs = args.named.shift_remove("kwargs").unwrap_or(Value::None);
        if let Some(signature) = signature {
            let is_missing = |param: &define::Param| {
                param.default.is_none() && !args.named.contains_key(param.name)
            };
            let missing: Vec<_> = signature
                .params()
                .skip(args.positional.len())
                .filter(is_missing)
                .collect();
            if !missing.is_empty() && kwargs.is_none() {
                let names = missing
                    .iter()
                    .map(|it| if it.name == "name" { "m_name" } else { it.name });
                bail!(
                    "The following arguments are missing: {}",
                    names.collect::<Vec<_>>().join(" ")
                );
            }
        }
        let described = need.map(|need| bridge::describe(run, &need));
        let described = described.transpose()?;
        // Salt passes on only what the function names.
        args.named.retain(|key, _| {
            let is_known = match (signature, &described) {
                (Some(native), _) => native.knows(key) || native.takes_extra(),
                (_, Some(Outcome::Done(it))) => it.takes_all || it.parameters.contains(key),
                _ => true,
            };
            if !is_known {
                run.warn(format!(
                    "{} has no argument '{key}', so it was ignored",
                    self.name
                ));
            }
            is_known
        });
        args.named
            .extend(named(&Dict::from_value(kwargs).explain(|| "kwargs")?).named);
        Ok(args)
    }

    fn listed_report(&self, report: Report) -> Report {
        report.extra.insert("name", self.kwargs.keys());
        report
    }
}

fn function_of(key: &str) -> &str {
    key.split_once(':').map_or(key, |(function, _)| function)
}

/// A dictionary gives named arguments, and anything else is a positional one.
fn listed_args(given: Value) -> Args {
    let mut args = Args::new();
    for item in given
        .to_vec()
        .unwrap_or_else(|| Vec::from_iter(Some(given).filter(|it| !it.is_none())))
    {
        match item {
            Value::Dict(pairs) => args.named.extend(named(&pairs).named),
            value => args.positional.push(value),
        }
    }
    args
}

/// A state run that could not start answers with a list of its errors, which is no success.
fn call(run: &Changer, function: &str, args: Args) -> Result<Value> {
    let run = run.scoped(|host| host.reporting(function));
    let Return { value, retcode, .. } = run.call_with_retcode(function, args)?;
    match value.as_list() {
        Some(errors) if function.starts_with("state.") && retcode != 0 => {
            let errors = Vec::from_iter(errors.iter().map(|error| error.to_string()));
            Err(Error::new(errors.join("\n")))
        }
        _ => Ok(value),
    }
}

fn call_all(run: &Changer, calls: Vec<(String, Args)>) -> Report {
    let (mut failures, mut successes, changes) = (Vec::new(), Vec::new(), Dict::new());
    for (key, args) in calls {
        let said = |value: &Value, default: &str| match value {
            Value::Dict(result) => result
                .get("comment")
                .or_else(|| {
                    result
                        .values()
                        .iter()
                        .find(|it| !is_success(it))?
                        .get("comment")
                })
                .map_or(default.to_owned(), |it| it.to_string()),
            other => other.to_string(),
        };
        match call(run, function_of(&key), args) {
            Ok(value) if is_success(&value) => {
                successes.push(format!("{key}: {}", said(&value, "Success")));
                changes.insert(key, value);
            }
            Ok(Value::Bool(_)) => failures.push(format!("'{key}': False")),
            Ok(value) => failures.push(format!(
                "'{key}' failed: {}",
                said(&value, "(error message N/A)")
            )),
            Err(error) => failures.push(format!("'{key}' failed: {error}")),
        }
    }
    let succeeded = failures.is_empty();
    Report::new([failures, successes].concat().join(", "), changes).succeeded(succeeded)
}

/// False, or a dictionary with `result: False` or a `retcode` at any depth, is a failure.
fn is_success(value: &Value) -> bool {
    let mut inside = vec![value.clone()];
    let mut seen = std::collections::HashSet::new();
    while let Some(next) = inside.pop() {
        let Some(dict) = next.as_dict().filter(|dict| seen.insert(dict.id())) else {
            continue;
        };
        let denies = dict
            .get("result")
            .is_some_and(|result| result.as_bool() == Some(false));
        if denies
            || dict
                .get("retcode")
                .is_some_and(|retcode| retcode.is_truthy())
        {
            return false;
        }
        inside.extend(dict.values());
    }
    value.as_bool() != Some(false)
}
