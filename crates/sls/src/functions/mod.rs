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

pub use call::Function;
pub use call::is_true;
pub(crate) use call::{Call, MAX_ITEMS, function, items_of};

#[cfg(doc)]
use crate::Context;

/// All but `slsutil.renderer`, which [`crate::pure`] adds.
pub(crate) fn all() -> impl Iterator<Item = &'static Function> {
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

pub(crate) use target::IFELSE;
