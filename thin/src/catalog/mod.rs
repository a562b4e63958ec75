//! The table of every function, and the one implementation of [`crate::host::Dispatch`].

mod dispatch;
mod dry_run;
mod failure;
mod manual;
#[cfg(test)]
mod reference;
mod sys;
mod templates;
mod wrapper;

use rsalt_sls::pure;

pub use dispatch::{Catalog, call};

use crate::define::{Effect, Family, Function};
use crate::{engine, modules};

/// Those that need more than a module may import.
static UPPER_FAMILIES: &[&Family<Function>] = &[
    &engine::functions::FUNCTIONS,
    &engine::verify::FUNCTIONS,
    &sys::FUNCTIONS,
];

fn members() -> impl Iterator<Item = (&'static str, &'static Function)> {
    Family::members_of(UPPER_FAMILIES).chain(Family::members_of(modules::FAMILIES))
}

/// Every function of this program, with its full name. Those of `rsalt_sls` are not among them.
fn functions() -> impl Iterator<Item = (String, &'static Function)> {
    members().map(|(family, it)| (format!("{family}.{}", it.name), it))
}

/// All that can be called, sorted.
fn function_names() -> Vec<String> {
    let own = functions().map(|(name, _)| name);
    let mut names = Vec::from_iter(own.chain(pure::names().map(str::to_owned)));
    names.sort();
    names.dedup();
    names
}

fn find(name: &str) -> Option<&'static Function> {
    let (family, function) = name.split_once('.')?;
    let among = |families| Family::find(families, family, |it: &Function| it.name == function);
    among(UPPER_FAMILIES).or_else(|| among(modules::FAMILIES))
}

fn exists(name: &str) -> bool {
    find(name).is_some() || pure::find(name).is_some()
}

/// A function that does not exist changes nothing.
pub fn effect(name: &str) -> Effect {
    find(name).map_or(Effect::ReadOnly, |function| function.effect)
}
