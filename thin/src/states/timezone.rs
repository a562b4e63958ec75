//! The system's time zone.

use crate::modules::timezone;
use crate::prelude::*;

pub static STATES: Family<StateFunction> = Family::new("timezone", &[state::<System>("system")]);

/// Makes sure that the system is in a time zone.
#[derive(Arguments)]
#[args(strict)]
pub struct System {
    name: String,
    /// The hardware clock must keep UTC. False leaves it as it is.
    #[arg(default = true)]
    utc: bool,
}

pub struct Plan {
    /// The zone that is replaced, if it is wrong. It is empty if it has no name.
    old_zone: Option<String>,
    clock: bool,
}

impl State for System {
    type Plan = Plan;

    fn check(&self, _run: &Run) -> Result<Check<Plan>> {
        let name = &self.name;
        let is_wrong = !timezone::zone_compare(name.clone())?;
        let plan = Plan {
            old_zone: is_wrong.then(|| timezone::get_zone().unwrap_or_default()),
            clock: self.utc && timezone::get_hwclock()? != "UTC",
        };
        let comment = match (is_wrong, plan.clock) {
            (false, false) if self.utc => {
                return Ok(Check::satisfied(format!(
                    "Timezone {name} already set, UTC already set to {name}"
                )));
            }
            (false, false) => return Ok(Check::satisfied(format!("Timezone {name} already set"))),
            (true, false) => format!("Timezone {name} needs to be set"),
            (true, true) => format!("Timezone {name} needs to be set, UTC needs to be set to True"),
            (false, true) => "UTC needs to be set to True".to_owned(),
        };
        Ok(Check::needs(plan, comment, Dict::new()))
    }

    fn apply(&self, plan: Plan, run: &Changer) -> Result<Report> {
        let (changes, mut done) = (Dict::new(), Vec::new());
        if plan.old_zone.is_some() {
            timezone::set_zone(run, self.name.clone()).explain(|| "Failed to set timezone")?;
            changes.insert("timezone", &self.name);
            done.push(format!("Set timezone {}", self.name));
        }
        if plan.clock {
            timezone::set_hwclock(run, "UTC".into())
                .explain(|| "Failed to set UTC to True")
                .map_err(|error| error.with_changes(changes.clone()))?;
            changes.insert("utc", true);
            done.push("Set UTC to True".to_owned());
        }
        Ok(Report::new(done.join(", "), changes))
    }
}
