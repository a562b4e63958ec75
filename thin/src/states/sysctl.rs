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

impl State for Present {
    type Plan = String;

    fn check(&self, _run: &Run) -> Result<Check<String>> {
        let (name, value) = (&self.name, String::from_value(self.value.clone())?);
        let kept = sysctl::configured(
            self.config.as_deref().unwrap_or(sysctl::default_config()?),
            name,
        )?;
        let is_live = sysctl::get(name.clone()).is_ok_and(|current| same(&current, &value));
        let comment = match (is_live, kept.is_empty()) {
            (true, false) if kept.iter().all(|kept| same(kept, &value)) => {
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
        Ok(Check::needs(value, comment, Dict::new()))
    }

    fn apply(&self, value: String, _run: &Changer) -> Result<Report> {
        let name = &self.name;
        sysctl::persist(name.clone(), value.clone(), self.config.clone())
            .explain(|| format!("Failed to set {name} to {value}"))?;
        Ok(Report::new(
            format!("Updated sysctl value {name} = {value}"),
            dict! { name => &self.value },
        ))
    }
}
