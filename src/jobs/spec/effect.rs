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
        return function == "state.test" || only_reads(function);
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
    match function {
        _ if job.call.is_raw() => Effect::ShellCommand,
        _ if is_dry_run(job) => Effect::DryRun,
        _ if is_state_run(function) => Effect::StateRun,
        _ if only_reads(function) => Effect::Reads,
        _ => Effect::Changes,
    }
}

fn only_reads(function: &str) -> bool {
    let is_pure = || rsalt_sls::pure::find(function).is_some();
    (signatures::functions().get(function)).map_or_else(is_pure, |it| it.is_read_only)
}

fn own_test(args: &Args) -> Option<bool> {
    let mut named = args.named.iter();
    let (_, test) = named.find(|(name, _)| name.eq_ignore_ascii_case("test"))?;
    Some(as_flag(test) == Some(true))
}

#[cfg(test)]
mod tests {
    #[test]
    fn functions_that_need_no_host_only_read() {
        for function in ["pillar.get", "grains.items", "test.ping", "disk.usage"] {
            assert!(super::only_reads(function), "{function}");
        }
        for function in ["grains.setval", "cmd.run", "custom.function"] {
            assert!(!super::only_reads(function), "{function}");
        }
    }
}
