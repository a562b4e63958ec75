//! Execution functions that need nothing but a [`Context`], so they run on the controller too.

mod call;
mod config;
mod defaults;
mod grains;
pub(crate) mod hashes;
pub mod ip;
mod logging;
pub mod matching;
pub mod merge;
pub(crate) mod paths;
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
