//! Sets variables for the commands of the states that follow.

use crate::modules::environ;
use crate::prelude::*;

pub static STATES: Family<StateFunction> = Family::new("environ", &[state::<Setenv>("setenv")]);

/// Sets environment variables until the run ends.
#[derive(Arguments)]
#[args(strict, ignores(update_minion, permanent))]
pub struct Setenv {
    name: String,
    /// Text, False, or a dictionary of them, for which `name` is not used.
    value: Value,
    /// False removes a variable, instead of emptying it.
    false_unsets: bool,
    /// Treat every other variable as if it were given as False.
    clear_all: bool,
}

impl State for Setenv {
    type Plan = Dict;

    fn check(&self, run: &Run) -> Result<Check<Dict>> {
        let plan = match &self.value {
            Value::Dict(variables) => variables.clone(),
            Value::Str(_) | Value::Bool(false) => dict! {&self.name => &self.value},
            _ => bail!("Environ value must be string, dict or False"),
        };
        let settings = environ::settings(run, &plan, self.false_unsets, self.clear_all)?;
        let changes: Dict = settings
            .into_iter()
            .filter(|(name, value)| run.env_var(name) != *value)
            .collect();
        if changes.is_empty() {
            return Ok(Check::satisfied(
                "Environ values were already set with the correct values",
            ));
        }
        // Nothing on the host changes, so Salt counts this as a success in a dry run too.
        let preview = Report::new("Environ values will be changed", changes);
        Ok(Check::Needs { plan, preview })
    }

    fn apply(&self, plan: Dict, run: &Changer) -> Result<Report> {
        let changes = environ::setenv(run, plan, self.false_unsets, self.clear_all)?;
        Ok(Report::new("Environ values were set", changes))
    }
}
