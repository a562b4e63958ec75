//! States that only pretend, for trying out requisites and for checking the pillar.

use crate::modules::test::random_up_to;
use crate::prelude::*;

pub static STATES: Family<StateFunction> = Family::new(
    "test",
    &[
        state::<CheckPillar>("check_pillar"),
        state::<Configurable>("configurable_test_state"),
        state::<FailWithChanges>("fail_with_changes"),
        state::<FailWithoutChanges>("fail_without_changes"),
        state::<Succeed>("nop"),
        state::<Notification>("show_notification"),
        state::<SucceedWithChanges>("succeed_with_changes"),
        state::<Succeed>("succeed_without_changes"),
    ],
);

/// These states differ only in their two reports: one for a dry run, and one for a real run.
trait Pretence: Arguments {
    fn reports(&self, run: &Run) -> Result<(Report, Report)>;
}

impl<T: Pretence + 'static> State for T {
    type Plan = Report;

    fn check(&self, run: &Run) -> Result<Check<Report>> {
        let (preview, plan) = self.reports(run)?;
        Ok(Check::Needs { plan, preview })
    }

    fn apply(&self, plan: Report, _run: &Changer) -> Result<Report> {
        Ok(plan)
    }

    fn on_watch(&self, run: &Run) -> Result<Option<Check<Report>>> {
        let given = &run.this.low;
        let triggers = run
            .triggers
            .iter()
            .map(|it| format!("{}: {}", it.family, it.id));
        let changes = given.get_dict("changes");
        let changes =
            changes.unwrap_or(dict! {"Requisites with changes" => triggers.collect::<List>()});
        let comment = given
            .get_str("comment")
            .unwrap_or("Watch statement fired.".into());
        let succeeded = given.get("result").is_none_or(|result| result.is_truthy());
        Ok(Some(Check::Done(
            Report::new(comment, changes).succeeded(succeeded),
        )))
    }
}

fn pretend_changes() -> Dict {
    dict! {"testing" => dict! {"old" => "Unchanged", "new" => "Something pretended to change"}}
}

fn either_way(report: Report) -> Result<(Report, Report)> {
    Ok((report.clone(), report))
}

/// Succeeds without changes.
#[derive(Arguments)]
#[args(ignores(changes, result))]
pub struct Succeed {
    #[arg(default = "Success!")]
    comment: String,
}

impl Pretence for Succeed {
    fn reports(&self, _run: &Run) -> Result<(Report, Report)> {
        either_way(Report::new(&self.comment, Dict::new()))
    }
}

/// Succeeds, and reports a change.
#[derive(Arguments)]
pub struct SucceedWithChanges {
    #[arg(default = "Success!")]
    comment: String,
}

impl Pretence for SucceedWithChanges {
    fn reports(&self, _run: &Run) -> Result<(Report, Report)> {
        let preview = "If we weren't testing, this would be successful with changes";
        Ok((
            Report::pending(preview, pretend_changes()),
            Report::new(&self.comment, pretend_changes()),
        ))
    }
}

/// Fails without changes.
#[derive(Arguments)]
pub struct FailWithoutChanges {
    #[arg(default = "Failure!")]
    comment: String,
}

impl Pretence for FailWithoutChanges {
    fn reports(&self, _run: &Run) -> Result<(Report, Report)> {
        let failure = |comment: &str| Report::new(comment, Dict::new()).succeeded(false);
        Ok((
            failure("If we weren't testing, this would be a failure!"),
            failure(&self.comment),
        ))
    }
}

/// Fails, and reports a change.
#[derive(Arguments)]
pub struct FailWithChanges {
    #[arg(default = "Failure!")]
    comment: String,
}

impl Pretence for FailWithChanges {
    fn reports(&self, _run: &Run) -> Result<(Report, Report)> {
        let preview = "If we weren't testing, this would be failed with changes";
        let real = Report::new(&self.comment, pretend_changes()).succeeded(false);
        Ok((Report::pending(preview, pretend_changes()), real))
    }
}

/// Shows a text as its comment.
#[derive(Arguments)]
pub struct Notification {
    text: String,
}

impl Pretence for Notification {
    fn reports(&self, _run: &Run) -> Result<(Report, Report)> {
        either_way(Report::new(&self.text, Dict::new()))
    }
}

/// True, False or `Random`.
struct Toss(bool);

impl Arg for Toss {
    fn from_value(value: Value) -> Result<Self> {
        match value.as_str() {
            Some(text) if text.eq_ignore_ascii_case("random") => Ok(Self(random_up_to(1) == 1)),
            _ => bool::from_value(value).map(Self),
        }
    }
}

/// Reports what its arguments say.
#[derive(Arguments)]
#[args(strict)]
pub struct Configurable {
    /// True, False or `Random`.
    #[arg(default = true)]
    changes: Toss,
    /// True, False or `Random`.
    #[arg(default = true)]
    result: Toss,
    #[arg(default = "")]
    comment: String,
    warnings: Vec<String>,
    allow_test_mode_failure: bool,
}

impl Pretence for Configurable {
    fn reports(&self, _run: &Run) -> Result<(Report, Report)> {
        let changes = if self.changes.0 {
            pretend_changes()
        } else {
            Dict::new()
        };
        let mut real = Report::new(&self.comment, changes).succeeded(self.result.0);
        real.warnings.clone_from(&self.warnings);
        let mut preview = real.clone();
        if self.result.0 || !self.allow_test_mode_failure {
            preview.result = (!self.changes.0).then_some(true);
        }
        if preview.comment.is_empty() {
            preview.comment = "This is a test".to_owned();
        }
        Ok((preview, real))
    }
}

/// Fails unless these pillar keys exist, with these types.
#[derive(Arguments)]
#[args(strict)]
pub struct CheckPillar {
    present: Vec<String>,
    boolean: Vec<String>,
    integer: Vec<String>,
    string: Vec<String>,
    listing: Vec<String>,
    dictionary: Vec<String>,
    /// List the keys that passed, too.
    verbose: bool,
}

impl Pretence for CheckPillar {
    fn reports(&self, run: &Run) -> Result<(Report, Report)> {
        let checks = [
            (&self.present, None),
            (&self.boolean, Some("bool")),
            (&self.integer, Some("int")),
            (&self.string, Some("str")),
            (&self.listing, Some("list")),
            (&self.dictionary, Some("dict")),
        ];
        if checks.iter().all(|(keys, _)| keys.is_empty()) {
            bail!("Name a pillar key to check, for example with 'present'");
        }
        let (mut failed, mut passed) = (String::new(), String::new());
        for (keys, wanted) in checks {
            let class = wanted.map_or("None".to_owned(), |name| format!("<class '{name}'>"));
            for key in keys {
                let value = run.call("pillar.get", Args::new().arg(key).arg(()))?;
                if value.is_none() {
                    failed += &format!("Pillar key \"{key}\" is missing.\n");
                } else if wanted.is_some_and(|name| name != value.type_name()) {
                    failed += &format!("Pillar key \"{key}\" is not {class}.\n");
                } else {
                    passed += &format!("- {key} ({class})\n");
                }
            }
        }
        let succeeded = failed.is_empty();
        if self.verbose && !passed.is_empty() {
            failed += &format!("Those keys passed the check:\n{passed}");
        }
        either_way(Report::new(failed, Dict::new()).succeeded(succeeded))
    }
}
