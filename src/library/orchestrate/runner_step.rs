//! `salt.runner` and `salt.parallel_runners`.

use rsalt_result::RunResult;
use rsalt_sls::signatures::{COMMON_ARGUMENTS, CONDITION_ARGUMENTS};
use rsalt_value::{Args, Dict, Value, dict};

use super::call::{Call, Ended, HostEnd, Views};
use super::children::text;
use super::executor::Steps;
use super::host_arguments::{as_mapping, call_arguments};
use super::request::Form;
use super::{rolling, runner_value};
use crate::library::runners::{Action, SLEEP};
use crate::library::{Job, upkeep};
use crate::output::orchestration_answer;

/// How many orchestrations may be inside each other.
const NESTING_LIMIT: usize = 8;
const CUT_SHORT: &str =
    "The worker that ran it was lost. It may have done its work, so it was not repeated";

/// One of `parallel_runners`.
pub(super) struct Listed {
    id: String,
    pub name: String,
    args: Args,
}

pub(super) fn check(name: &str, is_on_cluster: bool) -> Result<(), String> {
    match runner_value::named(name)? {
        runner if is_on_cluster => runner_value::check_on_cluster(runner),
        _ => Ok(()),
    }
}

pub(super) fn listed(args: &Dict) -> Result<Vec<Listed>, String> {
    let all = match args.get("runners") {
        Some(Value::Dict(all)) => all,
        Some(name @ Value::Str(_)) => dict! {name => Value::None},
        _ => return Err("`runners` must be a name, or a mapping of them".to_owned()),
    };
    let one = |(id, settings): (Value, Value)| {
        let settings = if settings.is_none() {
            Some(Dict::new())
        } else {
            as_mapping(&settings)
        };
        let settings = settings.ok_or(format!(
            "in `runners`, {id} must have a list such as `- name: jobs.active`"
        ))?;
        Ok(Listed {
            name: settings.get("name").unwrap_or(id.clone()).to_string(),
            id: id.to_string(),
            args: call_arguments(&settings)?,
        })
    };
    all.iter().map(one).collect()
}

impl Steps<'_> {
    pub fn runner(&self, call: &Call) -> Ended {
        let name = call.name();
        if call.is_dry {
            return Ended::new(None, format!("Runner function '{name}' would be executed."));
        }
        let own = call.args.shallow_copy();
        let has_conditions = ["unless", "onlyif"].iter().any(|it| own.contains_key(it));
        let of_conditions = CONDITION_ARGUMENTS
            .iter()
            .filter(|it| has_conditions && **it != "timeout");
        for name in COMMON_ARGUMENTS
            .iter()
            .chain(of_conditions)
            .filter(|it| **it != "saltenv")
        {
            own.remove(name);
        }
        let called =
            runner_value::arguments(&own).and_then(|args| self.call_runner(call, &name, args));
        let (value, is_ok) = called.unwrap_or_else(|why| (Views::same(why), false));
        let word = if is_ok { "executed" } else { "failed" };
        Ended::new(Some(is_ok), format!("Runner function '{name}' {word}."))
            .with_changes(Views::of(|view| dict! {"return" => view(&value)}.into()))
    }

    /// Salt runs them in a dry run too.
    pub fn parallel_runners(&self, call: &Call) -> Result<Ended, String> {
        let all = listed(&call.args)?;
        if call.is_dry {
            let names = Vec::from_iter(all.iter().map(|it| it.id.as_str())).join(", ");
            return Ok(Ended::new(
                None,
                format!("Runners {names} would be executed."),
            ));
        }
        let ended = rolling::at_once(&all, |it| {
            self.call_runner(&call.with_part(&it.id), &it.name, it.args.clone())
        });
        let ended = ended
            .into_iter()
            .map(|it| it.flatten().unwrap_or_else(|why| (Views::same(why), false)));
        let ended = Vec::from_iter(all.iter().map(|it| it.id.as_str()).zip(ended));
        let failed = Vec::from_iter(ended.iter().filter(|(_, (_, is_ok))| !is_ok).map(|it| it.0));
        let comment = match failed[..] {
            [] => "All runner functions executed successfully.".to_owned(),
            [one] => format!("Runner {one} failed."),
            _ => format!("Runners {} failed.", failed.join(", ")),
        };
        let are_runs = ended
            .iter()
            .all(|(_, (value, _))| value.real.get("outputter") == Some("highstate".into()));
        let changes = Views::of(|view| {
            let values = ended.iter().map(|(id, (value, _))| (*id, view(value)));
            match are_runs {
                true => nonempty(values.map(|(id, it)| (id, changes_in(&it)))),
                false => dict! {"ret" => Dict::from_iter(values)}.into(),
            }
        });
        Ok(Ended::new(Some(failed.is_empty()), comment).with_changes(changes))
    }

    fn call_runner(&self, call: &Call, name: &str, args: Args) -> Result<(Views, bool), String> {
        let (runner, conductor) = (runner_value::named(name)?, self.conductor);
        let form = match runner.action {
            Action::Orchestrate(form) if form != Form::Show => form,
            // A cancellation must not wait for it.
            _ if name == SLEEP => {
                let time = runner.bind(args).and_then(|it| upkeep::time_to_sleep(&it));
                let is_over =
                    conductor.wait(&conductor.memory.next(call, "sleep"), time.map_err(text)?);
                return Ok((Views::same(is_over), is_over));
            }
            _ => {
                self.trail.lock().ran_anew.insert(call.key.clone());
                let (memory, point) = (&conductor.memory, conductor.memory.next(call, "runner"));
                let (value, is_ok) = memory.once(&point, || {
                    match runner_value::only_reads(runner)
                        || memory.is_first_at(&point.and("begun"))
                    {
                        true => runner_value::value(&conductor.controller, runner, args),
                        false => Err(CUT_SHORT.to_owned()),
                    }
                })?;
                return Ok((Views::same(value), is_ok));
            }
        };
        self.check_depth()?;
        let mut job = Job::orchestration(form.work(args).map_err(text)?);
        (job.pace, job.caution) = (
            conductor.asked.pace.clone(),
            conductor.asked.caution.clone(),
        );
        let (function, id) = (job.work.function().to_owned(), &conductor.host.id);
        let job = job.on(vec![conductor.host.clone()]);
        let mut child = self.run_child(call, &conductor.controller, job, &HostEnd::is_ok)?;
        let end = child.hosts.swap_remove(id).ok_or("it gave no result")?;
        let value = Views::of(|view| {
            orchestration_answer(&function, id, view(&end.value), end.is_ok()).into()
        });
        Ok((value, end.is_ok()))
    }

    fn check_depth(&self) -> Result<(), String> {
        let mut parent = self.conductor.job.spec.provenance.parent.clone();
        for _ in 1..NESTING_LIMIT {
            match parent {
                Some(it) => {
                    parent = self
                        .conductor
                        .store
                        .job(&it.jid)
                        .map_err(text)?
                        .provenance
                        .parent
                }
                None => return Ok(()),
            }
        }
        Err(format!(
            "Orchestrations are nested more than {NESTING_LIMIT} deep"
        ))
    }
}

/// Of an orchestration's answer: its steps' changes, under the controller's id.
fn changes_in(answer: &Value) -> Value {
    let runs = answer
        .get("data")
        .and_then(|it| it.as_dict().cloned())
        .unwrap_or_default();
    nonempty(runs.iter().map(|(id, run)| {
        let steps = RunResult::read(&run).states.into_iter().map(|(key, step)| {
            let of_hosts = step.changes.get("out").and(step.changes.get("ret"));
            (key.to_string(), of_hosts.unwrap_or(step.changes))
        });
        (id, nonempty(steps))
    }))
}

fn nonempty<K: Into<Value>>(entries: impl Iterator<Item = (K, Value)>) -> Value {
    Dict::from_iter(entries.filter(|(_, it)| it.is_truthy())).into()
}
