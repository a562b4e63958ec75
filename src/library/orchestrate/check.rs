//! Finds what is wrong with any step before the first one runs.

use rsalt_diagnostic::{Diagnostic, Diagnostics, closest_name};
use rsalt_sls::signatures::{COMMON_ARGUMENTS, CONDITION_ARGUMENTS};
use rsalt_sls::{Chunk, RequisiteKind};
use rsalt_value::{Dict, Value};

use super::conductor::Conductor;
use super::executor::retry_of;
use super::host_arguments::{
    self, AFTER, BEFORE, HostStep, OF_BOTH, OF_FUNCTION, OF_STATE, ROLLOUT, SALTS_COMPLAINTS,
};
use super::request::Request;
use super::{local, runner_step, slots, wait};
use crate::config::as_names;
use crate::model::{CONTROLLER_ZONE, Work, secrets_in_arguments};

const FUNCTIONS: [&str; 5] = [
    "salt.state",
    "salt.function",
    "salt.runner",
    "salt.parallel_runners",
    "salt.wait_for_event",
];

/// Each with what to do instead.
const UNSUPPORTED: [(&str, &str); 5] = [
    ("ret_config", "set the returner up in the master config"),
    ("ret_kwargs", "set the returner up in the master config"),
    ("no_log", "put it on the states that the step runs"),
    (
        "pause",
        "use `stages` with `batch_wait`, or a step that waits",
    ),
    ("asynchronous", "use `parallel: True`"),
];

/// With the argument that it is about.
type Fault = (String, String);

pub(super) fn steps(conductor: &Conductor, chunks: &[Chunk]) -> Result<(), Diagnostics> {
    let mut errors = Diagnostics::default();
    let checker = Checker { conductor, chunks };
    for chunk in chunks {
        let function = chunk.function();
        let args = host_arguments::parsed(&function, chunk.arguments());
        let retry = retry_of(&chunk.low).map_err(|why| ("retry".to_owned(), why));
        let checked = checker.call(&chunk.id, &function, &args);
        if let Err((argument, why)) = checked.and(retry) {
            let fault = Diagnostic::error(format!("Step '{}': {why}", chunk.id));
            errors.push(fault.at(chunk.arg_location(&argument)));
        }
    }
    errors.or_ok(())
}

/// A bare name in `exclude` is an SLS file's, so the step of that ID would run.
pub(super) fn exclusions(request: &Request, chunks: &[Chunk]) -> Result<(), Diagnostics> {
    let names = Vec::from_iter(request.exclude.iter().filter_map(Value::as_str));
    match chunks.iter().find(|it| names.contains(&it.id.as_str())) {
        Some(Chunk { id, .. }) => Err(Diagnostic::error(format!(
            "`exclude` takes a bare name for an SLS file, so the step '{id}' would run. To leave it out: exclude='[{{id: {id}}}]'"
        ))
        .into()),
        None => Ok(()),
    }
}

struct Checker<'a> {
    conductor: &'a Conductor,
    chunks: &'a [Chunk],
}

impl Checker<'_> {
    fn call(&self, id: &str, function: &str, args: &Dict) -> Result<(), Fault> {
        for (name, value) in args {
            slots::check(&value, self.chunks).map_err(|why| (name.to_string(), why))?;
        }
        self.on_cluster(function, args)?;
        if !function.starts_with("salt.") {
            self.conductor
                .add_secrets(local::secrets_of(self.conductor, args));
            return Ok(());
        }
        self.note_secrets(function, args);
        // A message starts with the argument that it is about, where it has one.
        let placed = |why: String| (why.split('`').nth(1).unwrap_or_default().to_owned(), why);
        self.names(id, function, args)?;
        for list in [BEFORE, AFTER] {
            for wrap in host_arguments::wraps(args, list).map_err(placed)? {
                let checked =
                    check_wrap(&wrap.args).and_then(|()| self.call(id, &wrap.function, &wrap.args));
                checked.map_err(|(_, why)| (list.to_owned(), format!("in `{list}`, {why}")))?;
            }
        }
        let known = without_slots(args);
        let Conductor {
            asked, controller, ..
        } = self.conductor;
        let is_on_cluster = controller.lead.is_some();
        let read = match function {
            "salt.state" | "salt.function" => {
                HostStep::read(function, &known, false, asked, &controller.config).map(drop)
            }
            "salt.wait_for_event" => wait::Wait::read(&known).map(drop),
            "salt.runner" => {
                runner_step::check(&Value::from(known.get("name")).to_string(), is_on_cluster)
            }
            _ => runner_step::listed(&known).and_then(|all| {
                all.iter()
                    .try_for_each(|it| runner_step::check(&it.name, is_on_cluster))
            }),
        };
        match read {
            Err(why) if SALTS_COMPLAINTS.contains(&why.as_str()) => Ok(()),
            // The argument that it misses may be a slot.
            Err(why) if known.len() < args.len() && !known.contains_key(&placed(why.clone()).0) => {
                Ok(())
            }
            read => read.map_err(placed),
        }
    }

    fn on_cluster(&self, function: &str, args: &Dict) -> Result<(), Fault> {
        let Conductor {
            controller,
            runtime,
            ..
        } = self.conductor;
        let Some(lead) = &controller.lead else {
            return Ok(());
        };
        let roster = args.get("roster").and_then(|it| as_names(&it));
        if function.starts_with("salt.")
            && roster.is_some_and(|it| it != controller.config.settings.roster)
        {
            let why = "on the cluster all steps have one roster. Name it in the master config";
            return Err(("roster".to_owned(), why.to_owned()));
        }
        if local::needs_one_machine(function, args)
            && !runtime.block_on(lead.has_worker_for(CONTROLLER_ZONE))
        {
            let why = format!(
                "it has work for the controller, which on the cluster is the worker of the zone \
                 `{CONTROLLER_ZONE}`, and there is none. Give one worker that zone too: \
                 rsalt-run cluster.worker zone={CONTROLLER_ZONE}"
            );
            return Err((String::new(), why));
        }
        Ok(())
    }

    /// A plan shows a step's arguments, so what its job would mask is known from the start.
    fn note_secrets(&self, function: &str, args: &Dict) {
        let conductor = self.conductor;
        let by_name = local::secrets_of(conductor, args).everywhere;
        conductor.add_secrets(by_name.into());
        if let ("salt.function", Ok(call)) = (function, host_arguments::call_arguments(args)) {
            let (function, args) = (Value::from(args.get("name")).to_string(), call);
            let rules = conductor.controller.config.pillar_rules();
            conductor.add_secrets(secrets_in_arguments(&Work::Call { function, args }, &rules));
        }
    }

    /// Salt ignores an argument that it does not know. After a slip such as `bacth`, all hosts
    /// would run at once.
    fn names(&self, id: &str, function: &str, args: &Dict) -> Result<(), Fault> {
        let own = match function {
            "salt.state" => [&OF_BOTH[..], &ROLLOUT, &OF_STATE].concat(),
            "salt.function" => [&OF_BOTH[..], &ROLLOUT, &OF_FUNCTION].concat(),
            "salt.parallel_runners" => vec!["runners"],
            "salt.wait_for_event" => wait::ARGUMENTS.to_vec(),
            "salt.runner" => Vec::new(),
            _ => {
                let why = format!(
                    "{function} is not available; there are {}",
                    FUNCTIONS.join(", ")
                );
                return Err((String::new(), why));
            }
        };
        let known = [&own[..], &COMMON_ARGUMENTS, &CONDITION_ARGUMENTS].concat();
        for (name, value) in args {
            let name = name.to_string();
            let instead = UNSUPPORTED
                .iter()
                .find(|it| it.0 == name && value.is_truthy());
            let why = match instead {
                Some((_, instead)) => format!("`{name}` is not supported here; {instead}"),
                None if known.contains(&name.as_str()) || function == "salt.runner" => continue,
                None if name == "test" => {
                    format!("{function} has no dry run, so `test` would be ignored")
                }
                None => {
                    match closest_name(&name.to_lowercase(), known.iter().chain(&["require"])) {
                        Some(meant) => {
                            format!("{function} takes no `{name}`. Did you mean `{meant}`?")
                        }
                        None => {
                            let warning = format!(
                                "Step '{id}': {function} takes no `{name}`, so it is ignored"
                            );
                            log::warn!("{}", self.conductor.secrets.for_log(&warning));
                            continue;
                        }
                    }
                }
            };
            return Err((name, why));
        }
        Ok(())
    }
}

/// The engine never sees these states, so what only it does is refused.
fn check_wrap(args: &Dict) -> Result<(), Fault> {
    let is_refused = |name: &String| {
        [BEFORE, AFTER, "retry", "parallel", "names", "order"].contains(&name.as_str())
            || RequisiteKind::from_name(name.trim_end_matches("_in")).is_some()
    };
    match args.keys().iter().map(Value::to_string).find(is_refused) {
        Some(name) => Err((String::new(), format!("a state cannot have `{name}`"))),
        None => Ok(()),
    }
}

fn without_slots(args: &Dict) -> Dict {
    let is_known = |(_, value): &(Value, Value)| !rsalt_sls::slots::is_slot(value);
    args.iter().filter(is_known).collect()
}
