//! Computes the slots of a state, just before it runs.

use std::cell::Cell;

pub use rsalt_sls::slots::PREFIX;
use rsalt_sls::slots::{self, Slot};
use rsalt_wire::CallId;

use super::secrecy;
use crate::prelude::*;

pub fn fill(host: &Host, mut args: Args) -> Result<Args> {
    let has_slot = Cell::new(false);
    for value in args.positional.iter_mut().chain(args.named.values_mut()) {
        *value = slots::fill(value, &|slot| {
            has_slot.set(true);
            evaluate(host, slot)
        })?;
    }
    if has_slot.get() {
        secrecy::mask_filled(host, &args);
    }
    Ok(args)
}

/// The function and arguments of a value that is a slot.
pub fn call_in(value: &Value) -> Option<(&str, Args)> {
    Slot::of(value).map(|slot| (slot.function, slot.args))
}

fn evaluate(host: &Host, value: &Value) -> Result<Value> {
    let Some(slot) = Slot::of(value) else {
        bail!("Malformed slot: write it as {PREFIX}salt:module.function(argument, name=value)");
    };
    let (function, call) = (slot.function, CallId::new(slot.function, &slot.args));
    let result = (host.clone().with_whole_output(true))
        .call(function, slot.args.clone())
        .explain(|| format!("The slot {function} failed"))?;
    host.link().note_answer(call, Ok(&result));
    Ok(slot.value(result))
}
