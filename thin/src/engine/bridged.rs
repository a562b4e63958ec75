//! The states of a run that need the Python bridge.

use rsalt_diagnostic::Diagnostic;
use rsalt_engine::Step;

use super::execute::Execution;
use super::slots;
use super::task::{Task, Tasks};
use crate::bridge::{self, Cause, Need, Needs, Outcome};
use crate::define::{Mode, Pass, named};
use crate::prelude::*;

/// Gives each task its need, and starts the bridge if there is any. An error lists what it
/// cannot do, and then no state may run.
pub fn prepare(host: &Host, tasks: &mut Tasks, steps: &[Step]) -> Result<(), Vec<String>> {
    let site = host.needs();
    let mut faults = Vec::from_iter(host.grain_failure());
    let mut refused = std::collections::HashSet::new();
    for step in steps {
        let task = &mut tasks[step.state()];
        let (function, arguments) = (task.chunk.function(), task.chunk.arguments());
        let own = site.of_state(&function, &arguments);
        // A name that nothing knows fails in its turn, as in Salt.
        task.need = own.filter(|need| !need.is_guess() || bridge::prepare(host, need).is_ok());
        let others = calls(site, &function, &arguments);
        for need in task.need.iter().chain(&others) {
            if let Err(error) = bridge::prepare(host, need)
                && refused.insert(need.subject.clone())
            {
                let place = match &need.cause {
                    Cause::Argument(name) => task.chunk.arg_location(name),
                    _ => task.chunk.location(),
                };
                let fault = Diagnostic::error(format!("No state ran: {error}"));
                faults.push(fault.at(place).detail());
            }
        }
    }
    // Salt's file states read what Salt's accumulators hold.
    for index in 0..tasks.len() {
        let is_bridged = |user: &&usize| tasks[**user].need.is_some();
        if let Some(&user) = tasks[index].dependents.iter().find(is_bridged)
            && tasks[index].chunk.function() == "file.accumulated"
        {
            let cause = Cause::WorksWith(tasks[user].chunk.function());
            for sharer in tasks[index].dependents.clone().into_iter().chain([index]) {
                let task = &mut tasks[sharer];
                if task.chunk.state == "file" && task.need.is_none() {
                    task.need = Some(Need::new(task.chunk.function(), cause.clone()));
                }
            }
        }
    }
    if faults.is_empty() {
        Ok(())
    } else {
        Err(faults)
    }
}

/// Has Python look for its modules again, if the state asks for that or may have installed one.
pub fn reload_after(host: &Host, task: &Task, has_changed: bool) {
    let has_installed = has_changed && ["pkg", "pip"].contains(&task.chunk.state.as_str());
    if has_installed || task.flag("reload_modules") || task.flag("force_reload_modules") {
        bridge::reload(host);
    }
}

/// What a state's arguments need: `module.run`, conditions, slots and templates.
pub fn calls(site: Needs, state: &str, arguments: &Dict) -> Vec<Need> {
    let mut needs = Vec::new();
    let mut note = |function: &str, args: Args| {
        needs.extend(site.of_function(function, &args.named));
    };
    for (key, value) in arguments {
        let is_plain = value.identity().is_none() && !rsalt_sls::slots::is_slot(&value);
        if is_plain && !state.starts_with("module.") {
            continue;
        }
        let key = key.to_string();
        let items = value.to_vec().unwrap_or_else(|| vec![value.clone()]);
        if state.starts_with("module.") && key == "name" {
            note(&value.to_string(), named(arguments));
        } else if state.starts_with("module.") && key.contains('.') {
            let given = items.iter().filter_map(Value::as_dict).flatten().collect();
            note(key.split(':').next().unwrap_or(&key), named(&given));
        }
        for item in &items {
            if let ("unless" | "onlyif", Some(call)) = (key.as_str(), item.as_dict()) {
                note(&call.get_str("fun").unwrap_or_default(), named(call));
            }
            let inner = item.as_dict().map(Dict::values).unwrap_or_default();
            for (function, args) in inner.iter().chain([item]).filter_map(slots::call_in) {
                note(function, args);
            }
        }
    }
    let is_templated = ["file.", "cmd.", "cron."]
        .iter()
        .any(|it| state.starts_with(it));
    if let Some(engine) = arguments
        .get_str("template")
        .filter(|it| is_templated && it != "jinja")
    {
        needs.push(site.of_task("template", &engine));
    }
    needs.retain(|need| !need.is_guess());
    needs
}

impl Execution<'_> {
    pub(super) fn converge_in_python(&self, need: &Need, pass: Pass) -> Result<Outcome<Report>> {
        let chunk = self.task.chunk;
        let (low, arguments) = (chunk.low.shallow_copy(), chunk.arguments());
        // The engine has run these, and some of Salt's states would run them again.
        for key in ["unless", "onlyif", "creates"] {
            low.remove(key);
            arguments.remove(key);
        }
        if pass == Pass::Watch {
            let triggers = self.triggers.iter().map(|it| &self.tasks[*it].chunk.low);
            low.insert("__reqs__", dict! {"watch" => List::from_iter(triggers)});
            low.insert("sfun", &chunk.fun);
            low.insert("fun", "mod_watch");
        }
        let call = bridge::state::BridgedState {
            need,
            low,
            arguments: slots::fill(&self.host, named(&arguments))?,
            lowstate: self.tasks.lowstate(),
            is_dry: self.mode == Mode::Dry,
        };
        self.host.link().hurry_progress();
        bridge::state::run(&self.host, call)
    }
}
