//! Execution functions that need nothing but a [`Context`], so they run on the controller too.

mod call;
mod compound;
mod config;
mod defaults;
mod grains;
pub mod hashes;
pub mod ip;
mod logging;
pub mod matching;
pub mod merge;
pub mod paths;
mod pillar;
pub(crate) mod random;
pub mod serializers;
mod slsutil;
mod target;
pub mod traverse;
mod tree;

use std::collections::HashMap;
use std::sync::LazyLock;

pub use call::Function;
pub use call::is_true;
pub(crate) use call::{Call, MAX_ITEMS, function, items_of};

#[cfg(doc)]
use crate::Context;

/// Every pure function.
pub fn all() -> impl Iterator<Item = &'static Function> {
    [
        config::FUNCTIONS,
        defaults::FUNCTIONS,
        grains::FUNCTIONS,
        hashes::FUNCTIONS,
        ip::FUNCTIONS,
        logging::FUNCTIONS,
        target::FUNCTIONS,
        paths::FUNCTIONS,
        pillar::FUNCTIONS,
        random::FUNCTIONS,
        slsutil::FUNCTIONS,
        tree::FUNCTIONS,
    ]
    .into_iter()
    .flatten()
}

pub fn names() -> impl Iterator<Item = &'static str> {
    all().map(|function| function.name)
}

pub fn find(name: &str) -> Option<&'static Function> {
    static BY_NAME: LazyLock<HashMap<&str, &Function>> =
        LazyLock::new(|| all().map(|function| (function.name, function)).collect());
    BY_NAME.get(name).copied()
}

pub(crate) use target::IFELSE;

#[cfg(test)]
mod tests {
    use rsalt_value::{Args, Value, dict, list};

    use crate::{Context, filters};

    /// A function that reads a parameter which its signature lacks panics in this build.
    #[test]
    fn no_function_or_filter_panics_on_any_kind_of_argument() {
        let context = Context {
            pillar: dict! {"a" => dict! {"a" => 1}},
            ..Context::default()
        };
        let kinds: [Value; 5] = [
            "a".into(),
            2.into(),
            list!["a"].into(),
            dict! {"a" => 1}.into(),
            Value::None,
        ];
        for function in super::all().chain(filters::all()) {
            for (first, rest) in kinds
                .iter()
                .flat_map(|it| kinds.iter().map(move |rest| (it, rest)))
            {
                for count in 0..5 {
                    let values = [first].into_iter().chain([rest; 4]).take(count);
                    let args = values.fold(Args::new(), |args, value| args.arg(value.deep_copy()));
                    let _ = function.call(&context, args);
                }
            }
        }
        let keys = context.call("pillar.keys", Args::new().arg("a"));
        assert_eq!(keys, Ok(list!["a"].into()));
    }
}
