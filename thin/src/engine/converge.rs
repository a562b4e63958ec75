//! Takes one native state from its check to its report. Only here is a plan applied.

use rsalt_result::Unpredictable;

use crate::define::{Given, Mode, Pass, PlannedStep};
use crate::host::edit_lock;
use crate::prelude::*;

/// `None` if the state has no check for this pass.
pub fn converge(
    function: &StateFunction,
    given: &mut Given,
    run: &Run,
    pass: Pass,
    mode: Mode,
) -> Result<Option<Report>> {
    let state = (function.bind)(given)?;
    edit_lock::scope(run, mode == Mode::Real, || {
        let check = state.plan(run, pass)?;
        check.map(|check| conclude(check, run, mode)).transpose()
    })
}

#[expect(clippy::disallowed_methods, reason = "a real run applies")]
fn conclude(check: Check<PlannedStep>, run: &Run, mode: Mode) -> Result<Report> {
    let is_early = run.has_used_promise.get() || matches!(check, Check::Blocked { .. });
    let check = match is_early {
        true => check.unpredictable(Unpredictable::DependsOnEarlier),
        false => check,
    };
    match (check, mode) {
        (Check::Done(mut report), Mode::Dry) => {
            report.comment = report.dry_comment.take().unwrap_or(report.comment);
            Ok(report)
        }
        (Check::Done(report), Mode::Real) => Ok(report),
        (Check::Blocked { preview, .. }, Mode::Dry) => Ok(preview),
        (Check::Blocked { error, .. }, Mode::Real) => Err(error),
        (Check::Needs { plan, preview }, Mode::Dry) => {
            let marks = preview.marks;
            (plan.rehearse(preview, run)).map(|report| Report { marks, ..report })
        }
        (Check::Needs { plan, .. }, Mode::Real) => {
            run.link().hurry_progress();
            Changer::grant(&run.host.clone().journaled(), |host| plan.apply(host))
        }
    }
}
