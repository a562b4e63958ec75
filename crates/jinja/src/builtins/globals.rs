use std::sync::LazyLock;

use rsalt_value::{Args, Dict, Value};

use super::lorem::lipsum;
use crate::error::bail;
use crate::objects::{Builtin, Cycler, Joiner, Namespace, Range};
use crate::params::bind;
use crate::python::update_dict;
use crate::{Result, limits};

static GLOBALS: LazyLock<[(&str, Value); 6]> = LazyLock::new(|| {
    [
        Builtin("range", range),
        Builtin("dict", |args| dict(args).map(Value::Dict)),
        Builtin("namespace", |args| {
            dict(args).map(Namespace).map(Value::object)
        }),
        Builtin("cycler", cycler),
        Builtin("joiner", joiner),
        Builtin("lipsum", lipsum),
    ]
    .map(|function| (function.0, Value::object(function)))
});

pub(crate) fn global(name: &str) -> Option<Value> {
    GLOBALS
        .iter()
        .find(|(known, _)| *known == name)
        .map(|(_, function)| function.clone())
}

pub(crate) fn global_names() -> impl Iterator<Item = &'static str> {
    GLOBALS.iter().map(|(name, _)| *name)
}

fn range(args: Args) -> Result<Value> {
    let [first, stop, step] = bind(args, ["start", "stop", "step"])?;
    let (start, stop) = if stop.value.is_some() {
        (first.int()?, stop.int()?)
    } else {
        (0, first.int()?)
    };
    let range = Range {
        start,
        stop,
        step: step.int_or(1)?,
    };
    if range.step == 0 {
        bail!("the step must not be zero");
    }
    limits::check(range.len(), limits::MAX_RANGE, "items in a range").map(|()| Value::object(range))
}

fn dict(args: Args) -> Result<Dict> {
    let dict = Dict::new();
    update_dict(&dict, args).map(|()| dict)
}

fn cycler(args: Args) -> Result<Value> {
    if args.positional.is_empty() {
        bail!("at least one item has to be provided");
    }
    Ok(Value::object(Cycler {
        items: args.positional.into(),
        position: 0.into(),
    }))
}

fn joiner(args: Args) -> Result<Value> {
    let [separator] = bind(args, ["sep"])?;
    Ok(Value::object(Joiner {
        separator: separator.or(", "),
        used: false.into(),
    }))
}
