//! Checks the names and arguments of states, for `tree.check`. It runs none of them.

use rsalt_diagnostic::closest_name;

use super::task::own_arguments;
use super::{bridged, slots};
use crate::define::Given;
use crate::prelude::*;
use crate::states;

pub static FUNCTIONS: Family<Function> = Family::new("sys", &[CHECK_STATES]);

struct Fault {
    /// Whether the state would fail for it.
    fails: bool,
    argument: Option<String>,
    message: String,
}

/// Finds unknown states, and arguments that are missing, unknown or of the wrong type.
///
/// Each state is a dict with `function` and `arguments`. Each fault has the `index` of its state,
/// a `message`, the `argument` if one is to blame, and whether the state `fails` for it. What
/// needs the Python bridge has the `index`, its name as `bridged`, and the `cause`.
#[function(read_only)]
pub fn check_states(host: &Host, states: Vec<Dict>) -> Result<Vec<Dict>> {
    let mut found = Vec::new();
    for (index, state) in states.iter().enumerate() {
        let function = state.get_str("function").unwrap_or_default();
        let arguments = state.get_dict("arguments").unwrap_or_default();
        let site = host.needs();
        let own = site
            .of_state(&function, &arguments)
            .filter(|need| !need.is_guess());
        for need in own
            .iter()
            .chain(&bridged::calls(site, &function, &arguments))
        {
            found.push(dict! { "index" => index, "bridged" => &need.subject, "cause" => need.cause.to_string() });
        }
        if own.is_some() {
            continue;
        }
        for Fault {
            fails,
            argument,
            message,
        } in faults(&function, &arguments)
        {
            found.push(dict! { "index" => index, "fails" => fails, "argument" => argument, "message" => message });
        }
    }
    Ok(found)
}

fn faults(callee: &str, arguments: &Dict) -> Vec<Fault> {
    let function = callee
        .split_once('.')
        .and_then(|(family, name)| states::find(family, name));
    let Some(function) = function else {
        let near = closest_name(callee, states::all().map(|(name, _)| name));
        let hint = near
            .map(|name| format!(" Did you mean '{name}'?"))
            .unwrap_or_default();
        let message = format!("The state '{callee}' is not available.{hint}");
        return vec![Fault {
            fails: true,
            argument: None,
            message,
        }];
    };
    let failure = |error: Error| {
        let argument = error.message.split('\'').nth(1).map(str::to_owned);
        Fault {
            fails: true,
            argument,
            message: error.message,
        }
    };
    let args = own_arguments(arguments, function.signature);
    // A slot has no value until the run.
    let has_slots = args
        .named
        .values()
        .any(|value| value.to_string().contains(slots::PREFIX));
    let mut given = match Given::bind(callee, function.signature, args) {
        Ok(given) => given,
        Err(error) => return vec![failure(error)],
    };
    let stray = |(argument, message)| Fault {
        fails: false,
        argument: Some(argument),
        message,
    };
    let mut faults: Vec<_> = given.warnings.drain(..).map(stray).collect();
    if !has_slots {
        faults.extend((function.bind)(&mut given).err().map(failure));
    }
    faults
}
