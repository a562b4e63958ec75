//! The filters, tests and globals that Salt adds to Jinja.
//!
//! Where Salt gives a Python set or an iterator, these give a list, in the order of the input.

mod combinations;
mod dates;
mod dicts;
mod hashes;
mod host;
mod ip;
mod lists;
mod serialize;
#[cfg(test)]
mod tests;
mod text;
mod xml;

pub use host::looks_binary;

use std::sync::{Arc, LazyLock};

use rsalt_jinja::{Environment, Error, Rendered, is_undefined, require_defined};
use rsalt_value::{Args, Value, dict};

use crate::Context;
use crate::functions::{Function, IFELSE, function};
use crate::source::discreet_message;

#[rustfmt::skip]
const TESTS: &[Function] = &[
    function("list", "value", "Whether the value is a list.", lists::is_list),
    function("match", text::SEARCH, "Whether the text starts with a match of a regular expression.",
        |call| Ok(text::regex(call)?.matches_start(&call.text("txt")?)?.into())),
];

/// These answer for an undefined value too.
const LENIENT: [&str; 6] = ["is_list", "list", "sequence", "skip", "to_bool", "is_hex"];

/// Every filter. Its input is its first argument.
pub fn all() -> impl Iterator<Item = &'static Function> {
    serialize::FILTERS
        .iter()
        .chain(combinations::FILTERS)
        .chain(others())
}

fn others() -> impl Iterator<Item = &'static Function> {
    [
        dates::FILTERS,
        dicts::FILTERS,
        hashes::FILTERS,
        host::FILTERS,
        ip::FILTERS,
        lists::FILTERS,
        text::FILTERS,
    ]
    .into_iter()
    .flatten()
}

/// An environment with the filters, the tests and `ifelse`, which answer for the host of `context`.
pub fn environment(context: &Context) -> Environment {
    static SHARED: LazyLock<Environment> = LazyLock::new(with_filters_and_tests);
    let context = Arc::new(context.clone());
    let mut environment = SHARED.clone();
    environment.subject = Some(context.clone());
    let ifelse = move |args| IFELSE.call(&context, args).map_err(rsalt_value::Error::new);
    environment.globals = dict! { IFELSE.name => Value::function(ifelse) };
    environment
}

fn with_filters_and_tests() -> Environment {
    let mut environment = Environment::new();
    for filter in serialize::FILTERS.iter().chain(combinations::FILTERS) {
        // As in Salt, data with a hole in it is undefined as a whole, so `| default` can follow.
        environment.add_filter(
            filter.name,
            move |environment, input, args| match find_undefined(&input) {
                Some(undefined) => Ok(undefined),
                None => apply(filter, environment, input, args),
            },
        );
    }
    for filter in others() {
        environment.add_filter(filter.name, move |environment, input, args| {
            apply(filter, environment, input, args)
        });
    }
    for test in TESTS {
        environment.add_test(test.name, move |environment, input, args| {
            Ok(apply(test, environment, input, args)?.is_truthy())
        });
    }
    environment
}

fn apply(
    filter: &Function,
    environment: &Environment,
    input: Value,
    mut args: Args,
) -> Result<Value, Error> {
    let subject = environment.subject.as_deref();
    let context = subject.and_then(|it| it.downcast_ref::<Context>());
    let context = context.ok_or_else(|| Error::new("the template is rendered for no host"))?;
    if is_undefined(&input) && !LENIENT.contains(&filter.name) {
        require_defined(&input)?;
    }
    args.positional.insert(0, input.clone());
    let output = filter.call(context, args).inspect(|output| {
        if filter.name.starts_with("load_") {
            crate::seen::note(output);
        }
    });
    output.map_err(|error| {
        let in_file = (filter.name == "load_yaml")
            .then(|| yaml_fault(&input))
            .flatten();
        in_file.unwrap_or_else(|| rsalt_value::Error::new(error).into())
    })
}

/// What is wrong with the YAML of `import_yaml` or `load_yaml`, at the line where it was written.
fn yaml_fault(input: &Value) -> Option<Error> {
    let rendered = Rendered::of(input)?;
    let error = rsalt_yaml::parse(rendered.text()).err()?;
    let origin = rendered.origin(error.position.offset)?;
    let message = discreet_message(&error, rendered.text());
    Some(Error::new(format!("Encountered error loading yaml: {message}")).at(origin.location))
}

fn find_undefined(value: &Value) -> Option<Value> {
    let (mut pending, mut seen) = (vec![value.clone()], std::collections::HashSet::new());
    while let Some(value) = pending.pop() {
        match &value {
            _ if is_undefined(&value) => return Some(value),
            _ if !value
                .identity()
                .is_some_and(|identity| seen.insert(identity)) => {}
            Value::Dict(dict) => pending.extend(dict.values()),
            Value::List(list) => pending.extend(list),
            Value::Tuple(items) => pending.extend_from_slice(items),
            _ => {}
        }
    }
    None
}
