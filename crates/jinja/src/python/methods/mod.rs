//! The methods of Python's types. Each module lists its names and implements them.

mod bytes;
mod case;
mod dict;
mod list;
mod number;
mod text;

pub(crate) use dict::update_dict;
use rsalt_value::{Args, Value};

use crate::Result;
use crate::objects::{Cycler, Range, Set};
use crate::params::no_args;
use crate::run::LoopState;

pub(crate) fn method_names(owner: &Value) -> impl Iterator<Item = &'static str> + use<> {
    let names: &[&str] = match owner {
        Value::Dict(dict) if dict.is_ordered() => &dict::METHODS,
        Value::Dict(_) => &dict::METHODS[..dict::METHODS.len() - 1],
        Value::List(_) => &list::METHODS,
        Value::Tuple(_) => &list::READ_ONLY_METHODS,
        Value::Bytes(_) => &bytes::METHODS,
        Value::Bool(_) | Value::Int(_) => &number::INT_METHODS,
        Value::Float(_) => &number::FLOAT_METHODS,
        _ if owner.as_str().is_some() => &text::METHODS,
        _ if owner.downcast_ref::<Range>().is_some() => &list::READ_ONLY_METHODS,
        _ if owner.downcast_ref::<Set>().is_some() => &Set::METHODS,
        _ if owner.downcast_ref::<Cycler>().is_some() => &Cycler::METHODS,
        _ if owner.downcast_ref::<LoopState>().is_some() => &LoopState::METHODS,
        _ => &[],
    };
    names.iter().copied()
}

pub(crate) fn has_method(owner: &Value, name: &str) -> bool {
    method_names(owner).any(|method| method == name)
}

/// `name` is one of the owner's [`method_names`].
pub(crate) fn call_method(owner: &Value, name: &str, args: Args) -> Result<Value> {
    dispatch(owner, name, args).map_err(|error| error.inside("method", name))
}

fn dispatch(owner: &Value, name: &str, args: Args) -> Result<Value> {
    if let Some(text) = owner.as_str() {
        text::call(owner, text, name, args)
    } else if let Some(set) = owner.downcast_ref::<Set>() {
        set.call_method(name, args)
    } else if let Some(cycler) = owner.downcast_ref::<Cycler>() {
        no_args(args).map(|()| cycler.call_method(name))
    } else if let Some(state) = owner.downcast_ref::<LoopState>() {
        state.call_method(name, args)
    } else {
        match owner {
            Value::Dict(dict) => dict::call(dict, name, args),
            Value::List(list) => list::call(list, name, args),
            Value::Bytes(bytes) => bytes::call(bytes, name, args),
            Value::Bool(_) | Value::Int(_) | Value::Float(_) => number::call(owner, name, args),
            _ => list::search(&owner.to_vec().unwrap_or_default(), name, args),
        }
    }
}
