//! What may follow `is`.

use std::collections::HashMap;

use rsalt_value::{Args, Value};

use super::Test;
use crate::Result;
use crate::objects::{Group, Markup, Module, Range};
use crate::params::{self, no_args, one_arg};
use crate::python::{Comparison, Number, Operator, call_method, soft_text};
use crate::undefined::{Undefined, is_undefined};

/// A test that takes no argument.
macro_rules! plain {
    (|$value:ident| $holds:expr) => {
        |_, $value, args| no_args(args).map(|()| $holds)
    };
}

macro_rules! comparing {
    ($comparison:ident) => {
        |_, value, args| Comparison::$comparison.holds(&value, &one_arg(args, "other")?)
    };
}

/// Each test under its names, separated by spaces.
const TESTS: &[(&str, Test)] = &[
    ("defined", plain!(|value| !is_undefined(&value))),
    ("undefined", plain!(|value| is_undefined(&value))),
    ("none", plain!(|value| value.is_none())),
    ("boolean", plain!(|value| value.as_bool().is_some())),
    ("true", plain!(|value| value.as_bool() == Some(true))),
    ("false", plain!(|value| value.as_bool() == Some(false))),
    ("integer", plain!(|value| matches!(value, Value::Int(_)))),
    ("float", plain!(|value| matches!(value, Value::Float(_)))),
    ("number", plain!(|value| Number::of(&value).is_some())),
    ("string", plain!(|value| value.as_str().is_some())),
    ("mapping", plain!(|value| value.as_dict().is_some())),
    ("sequence", plain!(|value| is_sequence(&value))),
    (
        "iterable",
        plain!(|value| is_sequence(&value) || value.to_vec().is_some()),
    ),
    (
        "callable",
        plain!(|value| is_undefined(&value)
            || matches!(&value, Value::Object(object) if object.is_callable())),
    ),
    (
        "escaped",
        plain!(|value| Markup::is(&value) || value.downcast_ref::<Module>().is_some()),
    ),
    ("lower", |_, value, args| {
        Ok(call_method(&soft_text(value), "islower", args)?.is_truthy())
    }),
    ("upper", |_, value, args| {
        Ok(call_method(&soft_text(value), "isupper", args)?.is_truthy())
    }),
    ("odd", |_, value, args| {
        no_args(args).and_then(|()| leaves(&value, &2.into(), 1))
    }),
    ("even", |_, value, args| {
        no_args(args).and_then(|()| leaves(&value, &2.into(), 0))
    }),
    ("divisibleby", |_, value, args| {
        leaves(&value, &one_arg(args, "num")?, 0)
    }),
    ("sameas", same_as),
    ("in", |_, value, args| {
        Comparison::In.holds(&value, &one_arg(args, "seq")?)
    }),
    ("== eq equalto", comparing!(Equal)),
    ("!= ne", comparing!(NotEqual)),
    ("< lt lessthan", comparing!(Less)),
    ("<= le", comparing!(LessOrEqual)),
    ("> gt greaterthan", comparing!(Greater)),
    (">= ge", comparing!(GreaterOrEqual)),
    ("filter", |run, name, args| {
        no_args(args)?;
        Ok(params::text(&name).is_ok_and(|name| {
            run.environment.filters.contains_key(name) || super::filter(name).is_some()
        }))
    }),
    ("test", |run, name, args| {
        no_args(args)?;
        Ok(params::text(&name).is_ok_and(|name| {
            run.environment.tests.contains_key(name) || super::test(name).is_some()
        }))
    }),
];

pub(super) fn all() -> HashMap<&'static str, Test> {
    TESTS
        .iter()
        .flat_map(|&(names, test)| names.split(' ').map(move |name| (name, test)))
        .collect()
}

/// Whatever has a length and items, dicts and text included.
fn is_sequence(value: &Value) -> bool {
    matches!(value, Value::List(_) | Value::Tuple(_) | Value::Dict(_))
        || value.as_bytes().is_some()
        || value.downcast_ref::<Range>().is_some()
        || value.downcast_ref::<Group>().is_some()
        || value
            .downcast_ref::<Undefined>()
            .is_some_and(|undefined| !undefined.strict)
}

fn leaves(value: &Value, divisor: &Value, remainder: i32) -> Result<bool> {
    Ok(Operator::Modulo.apply(value, divisor)? == remainder.into())
}

fn same_as(_: &mut crate::run::Run<'_>, value: Value, args: Args) -> Result<bool> {
    let other = one_arg(args, "other")?;
    Ok(match value.identity() {
        Some(identity) => other.identity() == Some(identity),
        None => value.type_name() == other.type_name() && value == other,
    })
}
