//! Takes one native state from its check to its report. Only here is a plan applied.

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
    match (check, mode) {
        (Check::Done(mut report), Mode::Dry) => {
            report.comment = report.dry_comment.take().unwrap_or(report.comment);
            Ok(report)
        }
        (Check::Done(report), Mode::Real) => Ok(report),
        (Check::Blocked { preview, .. }, Mode::Dry) => Ok(preview),
        (Check::Blocked { error, .. }, Mode::Real) => Err(error),
        (Check::Needs { plan, preview }, Mode::Dry) => plan.rehearse(preview, run),
        (Check::Needs { plan, .. }, Mode::Real) => Changer::grant(run, |host| plan.apply(host)),
    }
}
