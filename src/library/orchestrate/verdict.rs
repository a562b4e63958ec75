//! The result of a step on hosts, in Salt's words.

use rsalt_result::RunResult;
use rsalt_value::{Dict, Value, dict};

use super::call::{Ended, HostEnd, HostEnds, Views};
use super::host_arguments::HostStep;
use crate::model::Outcome;

const STATES_RAN: &str = "States ran successfully.";

pub(super) fn of_dry_function(step: &HostStep) -> Ended {
    let (function, target) = (step.job.work.function(), &step.job.target.expression);
    Ended::new(
        None,
        format!("Function {function} would be executed on target {target}"),
    )
}

pub(super) fn of_no_hosts(step: &HostStep) -> Ended {
    match (step.is_state, step.expect_minions) {
        (_, None) if step.has_empty_list => Ended::new(Some(true), "The list of hosts is empty."),
        (true, Some(false)) => Ended::new(Some(true), STATES_RAN),
        (true, _) => Ended::failure("No minions returned"),
        (false, _) => Ended::failure("No minions responded"),
    }
}

impl HostStep {
    /// Whether the host counts against `allow_fail`.
    pub fn is_failure(&self, id: &str, end: &HostEnd) -> bool {
        !end.is_ok()
            && !end.is_untouched()
            && !self.is_left_out(end)
            && !self.fail_minions.iter().any(|it| it == id)
    }

    fn is_left_out(&self, end: &HostEnd) -> bool {
        self.expect_minions == Some(false)
            && end.outcome == Outcome::NotConnected
            && !end.is_untouched()
    }
}

pub(super) fn of_hosts(step: &HostStep, hosts: HostEnds) -> Ended {
    let named = |test: &dyn Fn(&str, &HostEnd) -> bool| {
        Vec::from_iter(
            hosts
                .iter()
                .filter(|(id, end)| test(id, end))
                .map(|(id, _)| id.as_str()),
        )
    };
    let failed = named(&|id, end| step.is_failure(id, end));
    let untouched = named(&|_, end| end.is_untouched());
    let has_run = |end: &HostEnd| !end.is_untouched() && !step.is_left_out(end);
    let is_listed =
        |end: &HostEnd| has_run(end) && (!step.is_state || !end.is_ok() || end.has_changed());
    let listed = named(&|_, end| is_listed(end));
    let has_failed = failed.len() > step.allow_fail;

    let function = step.job.work.function();
    let mut comment = match (step.is_state, has_failed) {
        (true, true) => format!("Run failed on minions: {}", failed.join(", ")),
        (false, true) => format!(
            "Running function {function} failed on minions: {}",
            failed.join(", ")
        ),
        _ if !untouched.is_empty() => "The step did not get to its end.".to_owned(),
        (true, false) => STATES_RAN.to_owned(),
        (false, false) => "Function ran successfully.".to_owned(),
    };
    let mut add = |words: &str, ids: &[&str]| {
        if !ids.is_empty() {
            comment += &format!("{words} {}.", ids.join(", "));
        }
    };
    match step.is_state {
        true if has_failed => {}
        true => {
            add(" Updating", &listed);
            add(
                " No changes made to",
                &named(&|_, end| end.is_ok() && !is_listed(end)),
            );
        }
        false => add(&format!(" Function {function} ran on"), &listed),
    }
    add(
        "\nThe result is not known for",
        &named(&|_, end| end.is_unknown()),
    );
    add("\nStopped before the turn of", &untouched);
    add(
        "\nNot reached, and left out:",
        &named(&|_, end| step.is_left_out(end)),
    );
    add(
        "\nDone in an earlier try:",
        &named(&|_, end| end.is_reused && end.is_ok()),
    );
    if step.is_state && has_failed {
        comment.extend(failed.iter().filter_map(|id| why_no_run(id, &hosts[*id])));
    }

    let changes = Views::of(|view| {
        let answers = Dict::from_iter(listed.iter().map(|id| (*id, view(&hosts[*id].value))));
        match step.is_state {
            _ if answers.is_empty() => answers.into(),
            true => dict! {"out" => "highstate", "ret" => answers}.into(),
            false => dict! {"ret" => answers}.into(),
        }
    });
    let result = match has_failed || !untouched.is_empty() {
        true => Some(false),
        false if step.is_dry && !listed.is_empty() => None,
        false => Some(true),
    };
    let ended = Ended::new(result, comment).with_changes(changes);
    Ended { hosts, ..ended }
}

fn why_no_run(id: &str, end: &HostEnd) -> Option<String> {
    Some(match &end.value.stored {
        Value::Dict(_) if end.outcome == Outcome::Failed => return None,
        Value::List(errors) => {
            let errors = Vec::from_iter(errors.iter().map(|it| it.to_string()));
            format!(
                "\nMinion {id} returned errors: {}",
                errors.join("; ").replace(":; ", ": ")
            )
        }
        other if end.outcome == Outcome::Failed => {
            format!(
                "\nMinion {id} returned {} instead of a state result.",
                other.repr()
            )
        }
        _ => format!("\nMinion {id} did not return a state result."),
    })
}

impl HostEnd {
    /// Of a state run. One that was too large to keep may have changed anything.
    pub fn has_changed(&self) -> bool {
        let value = &self.value.real;
        value.as_dict().is_none() || RunResult::read(value).counts().changed > 0
    }
}
