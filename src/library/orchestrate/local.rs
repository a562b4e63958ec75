//! A state on the controller, as a child job whose one host is the controller. So it is recorded,
//! planned, undone and never run twice, as on any host.

use std::sync::Arc;

use rsalt_result::RunResult;
use rsalt_secrets::texts_of;
use rsalt_sls::signatures::CONDITION_ARGUMENTS;
use rsalt_value::{Args, Dict, List, Value, dict};
use rsalt_wire::SecretValues;

use super::call::{Call, Ended, HostEnd, Views};
use super::conductor::Conductor;
use super::executor::Steps;
use crate::library::{Controller, Job};
use crate::model::{Caution, Pace, WATCHED_STEP, Work, secrets_in_arguments};
use crate::roster::Target;

const CONDITIONS: [&str; 3] = ["onlyif", "unless", "creates"];
/// The orchestration's engine sees to these.
const OF_THE_ENGINE: [&str; 3] = ["retry", "parallel", "failhard"];

/// What the state's arguments must not show in the store.
pub(super) fn secrets_of(conductor: &Conductor, args: &Dict) -> SecretValues {
    let named = args
        .iter()
        .map(|(name, it)| (name.to_string(), it))
        .collect();
    let positional = Vec::new();
    let work = Work::Call {
        function: "state.single".to_owned(),
        args: Args { positional, named },
    };
    let mut secrets = secrets_in_arguments(&work, &conductor.controller.config.pillar_rules());
    if args.get("no_log").is_some_and(|it| it.is_truthy()) {
        secrets.when_stored.extend(texts_of(&args.into()));
    }
    secrets
}

/// Whether it reads or changes the machine that it runs on. Any worker can do what does not.
pub(super) fn needs_one_machine(function: &str, args: &Dict) -> bool {
    let mut conditions = CONDITIONS.iter().chain(&["check_cmd"]);
    !(function.starts_with("salt.") || function.starts_with("test."))
        || conditions.any(|it| args.contains_key(it))
}

impl Controller {
    /// The site's health check and rollout are meant for its hosts.
    pub(super) fn for_itself(&self) -> Self {
        let mut controller = self.clone();
        let dropped = [&Caution::NAMES[..], &Pace::NAMES[..]].concat();
        controller.config = Arc::new(controller.config.replacing(&dropped, &Dict::new()));
        controller
    }
}

impl Steps<'_> {
    pub fn on_controller(&self, call: &Call) -> Result<Ended, String> {
        let (conductor, mut host) = (self.conductor, self.conductor.host.clone());
        host.zone
            .take_if(|_| !needs_one_machine(&call.function, &call.args));
        let target = Target::list(std::slice::from_ref(&host.id));
        let job = Job::of(target, self.state_run(call)?).on(vec![host.clone()]);
        let controller = conductor.controller.for_itself();
        let mut child = self.run_child(call, &controller, job, &HostEnd::is_ok)?;
        let end = child
            .hosts
            .swap_remove(&host.id)
            .ok_or("it gave no result")?;
        if call.checks_plan {
            let ended = Ended::new(Some(end.is_ok()), "");
            let hosts = [(host.id.clone(), end)].into();
            return Ok(Ended { hosts, ..ended });
        }
        let own = |run: &Value| {
            let mut states = RunResult::read(run).states;
            states.retain(|key, _| key.id != WATCHED_STEP);
            states.into_values().next()
        };
        let Some(result) = own(&end.value.stored) else {
            let lines = end.value.stored.to_vec().unwrap_or(vec![end.value.stored]);
            return Err(Vec::from_iter(lines.iter().map(Value::to_string)).join("\n"));
        };
        let changes = Views::of(|view| own(&view(&end.value)).map(|it| it.changes).into());
        Ok(Ended::from(result).with_changes(changes))
    }

    fn state_run(&self, call: &Call) -> Result<Work, String> {
        let (module, function) = call
            .function
            .split_once('.')
            .ok_or("it names no function")?;
        let mut own = call.args.entries();
        own.retain(|(name, _)| name.as_str().is_none_or(|it| !OF_THE_ENGINE.contains(&it)));
        let body = List::from_iter(own.into_iter().map(|(name, it)| dict! {name => it}));
        body.push(function);
        let data = Dict::new();
        if call.reacts {
            data.insert(WATCHED_STEP, dict! {"test" => vec!["succeed_with_changes"]});
            body.push(dict! {"watch" => vec![dict! {"test" => WATCHED_STEP}]});
        }
        data.insert(
            call.id.as_str(),
            dict! {module => body, "__sls__" => &call.sls, "__env__" => &call.env},
        );
        let request = self.request;
        // A host holds a plan under its lock. Otherwise, steps may run side by side.
        let is_held = call.is_planned && self.conductor.job.spec.provenance.plan.is_some();
        let mut args = Args::new().arg(data).kwarg("test", call.is_dry);
        args = args.kwarg(if is_held { "queue" } else { "concurrent" }, true);
        let given = [
            ("pillar", Value::from(request.pillar.clone())),
            ("saltenv", request.saltenv.clone().into()),
            ("pillarenv", request.pillarenv.clone().into()),
        ];
        args.named.extend(
            given
                .into_iter()
                .filter(|it| !it.1.is_none())
                .map(|(name, it)| (name.to_owned(), it)),
        );
        let function = "state.high".to_owned();
        Ok(Work::Call { function, args })
    }

    /// How a `salt.*` step ends if its conditions keep it from running.
    pub fn objection(&self, call: &Call) -> Option<Ended> {
        let asked = self.ask_controller(call, "conditions", &CONDITIONS)?;
        Some(asked).filter(|it| it.result.failed() || it.result.skips_watch)
    }

    pub fn judged_by_check_cmd(&self, call: &Call, mut ended: Ended) -> Ended {
        let asked = (!call.is_dry).then(|| self.ask_controller(call, "check_cmd", &["check_cmd"]));
        if let Some(Ended { result, .. }) = asked.flatten() {
            (ended.result.result, ended.result.comment) = (result.result, result.comment);
        }
        ended
    }

    /// Runs a state that does nothing, with these of the step's arguments. `None` if it has none.
    fn ask_controller(&self, call: &Call, part: &str, names: &[&str]) -> Option<Ended> {
        names.iter().find(|name| call.args.contains_key(name))?;
        // A step's `timeout` is for its hosts.
        let beside = CONDITION_ARGUMENTS.iter().filter(|it| **it != "timeout");
        let given = names
            .iter()
            .chain(beside)
            .filter_map(|name| Some((*name, call.args.get(name)?)));
        let question = Call {
            function: "test.nop".to_owned(),
            args: given.collect(),
            is_fresh: true,
            reacts: false,
            ..call.with_part(part)
        };
        let mut ended = self.perform(&question);
        ended.result.name = None;
        Some(ended)
    }
}
