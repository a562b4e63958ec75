//! Which jobs leave their hosts as they were.

use rsalt_value::Args;

use crate::config::as_flag;
use crate::model::{Config, Effect, JobSpec, ORCHESTRATE, PlanRole, Work, signatures};

const STATE_RUNS: [&str; 13] = [
    "state.apply",
    "state.high",
    "state.highstate",
    "state.low",
    "state.pkg",
    "state.run_request",
    "state.single",
    "state.sls",
    "state.sls_id",
    "state.template",
    "state.template_str",
    "state.top",
    "state.undo",
];

pub fn is_state_run(function: &str) -> bool {
    STATE_RUNS.contains(&function) || function.starts_with(ORCHESTRATE)
}

pub fn effect_of(work: &Work, config: &Config) -> Effect {
    let has_states = is_state_run(work.function()) || work.function() == "state.test";
    match (has_states, changes_nothing(work, config)) {
        _ if matches!(work, Work::Raw { .. }) => Effect::ShellCommand,
        (true, true) => Effect::DryRun,
        (true, false) => Effect::StateRun,
        (false, true) => Effect::Reads,
        (false, false) => Effect::Changes,
    }
}

/// Whether it is a function that only reads, or a dry run.
pub fn changes_nothing(work: &Work, config: &Config) -> bool {
    let Work::Call { function, args } = work else {
        return false;
    };
    if !is_state_run(function) {
        let native = signatures::functions().get(function.as_str());
        return function == "state.test" || native.is_some_and(|it| it.is_read_only);
    }
    own_test(args).unwrap_or(config.settings.test)
}

/// Whether a stored job only said what its states would change.
pub fn is_dry_run(job: &JobSpec) -> bool {
    let Work::Call { function, args } = job.call.shown() else {
        return false;
    };
    let usual = || as_flag(&job.inputs.as_ref()?.options.get("test")?);
    let takes_test = is_state_run(&function) || job.is_orchestration();
    function == "state.test"
        || job.provenance.plan == Some(PlanRole::Makes)
        || takes_test && own_test(&args).or_else(usual) == Some(true)
}

/// By the settings that the job was stored with.
pub fn stored_effect(job: &JobSpec) -> Effect {
    let function = job.call.function.as_str();
    let native = signatures::functions().get(function);
    let is_pure = || rsalt_sls::pure::find(function).is_some();
    match function {
        _ if job.call.is_raw() => Effect::ShellCommand,
        "mine.answer" => Effect::Reads,
        _ if is_dry_run(job) => Effect::DryRun,
        _ if is_state_run(function) => Effect::StateRun,
        _ if native.map_or_else(is_pure, |it| it.is_read_only) => Effect::Reads,
        _ => Effect::Changes,
    }
}

fn own_test(args: &Args) -> Option<bool> {
    let mut named = args.named.iter();
    let (_, test) = named.find(|(name, _)| name.eq_ignore_ascii_case("test"))?;
    Some(as_flag(test) == Some(true))
}
