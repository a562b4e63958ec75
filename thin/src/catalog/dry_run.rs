//! Refuses a call that asks for a dry run and would get a real one.

use rsalt_value::{Args, Value};

use super::find;
use crate::bridge::{self, Need, Outcome};
use crate::define::{Arg, Effect, TEST_SYNONYMS, misspelt_test, resembles_test};
use crate::error::{Error, Result};
use crate::host::Host;

/// Salt's functions in these families find `test` among their `**kwargs`.
const READ_KWARGS: [&str; 3] = ["beacons.", "chroot.", "schedule."];

/// Checks a call's `test`, and drops a false one that the function would not take.
pub(super) fn check(host: &Host, name: &str, need: Option<&Need>, args: &mut Args) -> Result<()> {
    let keys = Vec::from_iter(args.named.keys().filter(|key| resembles_test(key)).cloned());
    if keys.is_empty() {
        return Ok(());
    }
    let described = match need.map(|need| (need, bridge::describe(host, need))) {
        Some((_, Ok(Outcome::Done(described)))) => Some(described),
        Some((need, Err(error))) if !need.is_guess() => return Err(error),
        _ => None,
    };
    let native = find(name).filter(|function| function.effect == Effect::Changing);
    for key in keys {
        let (is_taken, takes_any) = match (&described, native) {
            (Some(it), _) => {
                let is_read = key == "test" && READ_KWARGS.iter().any(|it| name.starts_with(it));
                (is_read || it.parameters.contains(&key), it.takes_all)
            }
            // It parts its own arguments from those of its state.
            (None, Some(_)) if name == "state.single" => (true, true),
            (None, Some(it)) => (it.signature.knows(&key), it.signature.takes_extra()),
            (None, None) => return Ok(()),
        };
        if !key.eq_ignore_ascii_case("test") {
            // Python code may well look for `dry_run` among its `**kwargs`.
            let may_be_read =
                described.is_some() && takes_any && TEST_SYNONYMS.contains(&key.as_str());
            if !is_taken && !may_be_read {
                return Err(misspelt_test(&key));
            }
            continue;
        }
        // To Python code a mapping is data, as it is to `saltcheck.run_test`.
        if described.is_some() && takes_any && args.named[&key].as_dict().is_some() {
            continue;
        }
        match (is_wanted(&key, &args.named[&key])?, is_taken) {
            (true, false) => {
                return Err(Error::invalid(format!(
                    "{name} has no dry run, so with {key}=True it was not run. To see what would \
                     change, use a state, as in: state.single pkg.installed vim test=True"
                )));
            }
            (false, false) if !takes_any => drop(args.named.shift_remove(&key)),
            _ => {}
        }
    }
    Ok(())
}

/// An empty value is what an unset shell variable leaves, so it does not count as false.
fn is_wanted(key: &str, value: &Value) -> Result<bool> {
    let found = match value {
        Value::Str(text) if text.trim().is_empty() => "an empty value",
        Value::List(_) | Value::Dict(_) => "a collection",
        _ => match bool::from_value(value.clone()) {
            Ok(wanted) => return Ok(wanted),
            Err(_) => "other text",
        },
    };
    Err(Error::invalid(format!(
        "Invalid value for '{key}': expected True or False, found {found}"
    )))
}
