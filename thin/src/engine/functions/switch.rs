//! Turns state functions off on one host, as during maintenance.

use crate::prelude::*;

const GRAIN: &str = "state_runs_disabled";

/// Returns the state functions that `state.disable` has turned off.
#[function(read_only)]
pub fn list_disabled(host: &Host) -> Result<Vec<String>> {
    Vec::from_value(host.grains().get(GRAIN).unwrap_or(Value::None))
}

/// Makes state functions fail on this host, by name or pattern, such as `pkg.*`.
#[function(changing)]
pub fn disable(host: &Changer, #[arg(required)] states: Words) -> Result<Dict> {
    edit(host, &states, |disabled, state| {
        if disabled.contains(state) {
            return "already disabled";
        }
        disabled.push(state.clone());
        "disabled"
    })
}

/// Undoes `state.disable`.
#[function(changing)]
pub fn enable(host: &Changer, #[arg(required)] states: Words) -> Result<Dict> {
    edit(host, &states, |disabled, state| {
        if !disabled.contains(state) {
            return "already enabled";
        }
        disabled.retain(|other| other != state);
        "enabled"
    })
}

fn edit(
    host: &Changer,
    states: &[String],
    change: fn(&mut Vec<String>, &String) -> &'static str,
) -> Result<Dict> {
    let mut disabled = list_disabled(host)?;
    let said = states
        .iter()
        .map(|state| format!("Info: {state} state {}.", change(&mut disabled, state)));
    let message = said.collect::<Vec<_>>().join("\n");
    host.store_grains(&[(GRAIN.to_owned(), Some(disabled.into()))])?;
    Ok(dict! {"res" => true, "msg" => message})
}
