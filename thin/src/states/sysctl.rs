//! The kernel's settings.

use crate::modules::sysctl::{self, same};
use crate::prelude::*;

pub static STATES: Family<StateFunction> = Family::new("sysctl", &[state::<Present>("present")]);

/// Makes sure that a kernel setting has a value, now and after a boot.
#[derive(Arguments)]
#[args(strict)]
pub struct Present {
    name: String,
    value: Value,
    /// The file that keeps it. The default is that of `sysctl.default_config`.
    config: Option<String>,
}

pub struct Plan {
    value: String,
    /// The kernel's value until now, if it has the setting.
    live: Option<String>,
}

impl State for Present {
    type Plan = Plan;

    fn check(&self, _run: &Run) -> Result<Check<Plan>> {
        let (name, value) = (&self.name, String::from_value(self.value.clone())?);
        let config = self.config.as_deref().unwrap_or(sysctl::default_config()?);
        let kept = sysctl::configured(config, name)?;
        let live = sysctl::get(name.clone()).ok();
        let plan = Plan { value, live };
        let value = &plan.value;
        let is_live = plan.live.as_ref().is_some_and(|live| same(live, value));
        let comment = match (is_live, kept.is_empty()) {
            (true, false) if kept.iter().all(|kept| same(kept, value)) => {
                return Ok(Check::satisfied(format!(
                    "Sysctl value {name} = {value} is already set"
                )));
            }
            (true, true) => format!(
                "Sysctl value is currently set on the running system but not in a config file. Sysctl option {name} set to be changed to {value} in config file."
            ),
            (false, true) => format!("Sysctl option {name} set to be changed to {value}"),
            (_, false) => format!("Sysctl option {name} would be changed to {value}"),
        };
        Ok(Check::needs(plan, comment, Dict::new()))
    }

    fn apply(&self, Plan { value, .. }: Plan, run: &Changer) -> Result<Report> {
        let name = &self.name;
        sysctl::persist(run, name.clone(), value.clone(), self.config.clone())
            .explain(|| format!("Failed to set {name} to {value}"))?;
        Ok(Report::new(
            format!("Updated sysctl value {name} = {value}"),
            dict! { name => &self.value },
        ))
    }
}
