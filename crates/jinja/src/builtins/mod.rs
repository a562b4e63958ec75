//! Jinja2's own filters, tests and global functions.

mod globals;
mod html;
mod lorem;
mod numbers;
mod ordering;
mod sequences;
mod tests;
mod text;
mod urlize;
mod wrap;

use std::cell::Cell;
use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::sync::LazyLock;

pub(crate) use globals::{global, global_names};
use rsalt_value::{Args, Value};

use crate::Result;
use crate::run::Run;

type Filter = fn(&mut Run<'_>, Value, Args) -> Result<Value>;
type Test = fn(&mut Run<'_>, Value, Args) -> Result<bool>;

static FILTERS: LazyLock<HashMap<&str, Filter>> = LazyLock::new(|| {
    [
        html::FILTERS,
        numbers::FILTERS,
        ordering::FILTERS,
        sequences::FILTERS,
        text::FILTERS,
    ]
    .concat()
    .into_iter()
    .collect()
});
static TESTS: LazyLock<HashMap<&str, Test>> = LazyLock::new(tests::all);

pub(crate) fn filter(name: &str) -> Option<Filter> {
    FILTERS.get(name).copied()
}

pub(crate) fn test(name: &str) -> Option<Test> {
    TESTS.get(name).copied()
}

pub(crate) fn filter_names() -> impl Iterator<Item = &'static str> {
    FILTERS.keys().copied()
}

pub(crate) fn test_names() -> impl Iterator<Item = &'static str> {
    TESTS.keys().copied()
}

thread_local! {
    static DRAWS: Cell<u64> = const { Cell::new(0) };
}

/// How many random numbers templates have drawn on this thread.
pub fn random_draws() -> u64 {
    DRAWS.get()
}

/// A random number below `bound`, or zero. Each `RandomState` has fresh keys.
fn random_below(bound: usize) -> usize {
    DRAWS.set(DRAWS.get() + 1);
    (RandomState::new().hash_one(()) as usize)
        .checked_rem(bound)
        .unwrap_or(0)
}
