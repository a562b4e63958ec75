//! What this program can do, in its own words.

use std::collections::BTreeSet;

use super::manual::{self, Page};
use crate::bridge::{self, Outcome};
use crate::prelude::*;

pub static FUNCTIONS: Family<Function> = Family::new(
    "sys",
    &[
        ARGSPEC,
        DOC,
        LIST_FUNCTIONS,
        LIST_MODULES,
        LIST_STATE_FUNCTIONS,
        LIST_STATE_MODULES,
        RELOAD_MODULES,
        STATE_ARGSPEC,
        STATE_DOC,
    ],
);

/// Each of `wanted` is a family, a function or a pattern. None means all.
fn select(pages: Vec<Page>, wanted: &[String]) -> impl Iterator<Item = Page> {
    let is_chosen = |page: &Page, word: &String| {
        page.family() == word.trim_end_matches('.')
            || rsalt_pattern::glob(word, &page.name)
            || rsalt_pattern::glob(word, page.family())
    };
    pages
        .into_iter()
        .filter(move |page| wanted.is_empty() || wanted.iter().any(|word| is_chosen(page, word)))
}

fn docs(pages: Vec<Page>, wanted: &[String]) -> Result<Dict> {
    Ok(select(pages, wanted)
        .map(|page| (page.name.clone(), page.text()))
        .collect())
}

fn names(pages: Vec<Page>, wanted: &[String]) -> Result<List> {
    Ok(select(pages, wanted).map(|page| page.name).collect())
}

fn families(pages: Vec<Page>, wanted: &[String]) -> Result<BTreeSet<String>> {
    Ok(select(pages, wanted)
        .map(|page| page.family().to_owned())
        .collect())
}

fn argspecs(pages: Vec<Page>, wanted: &[String]) -> Result<Dict> {
    let argspec = |page: Page| {
        let defaults = page.params.iter().filter_map(|param| param.default);
        let defaults: Vec<_> = defaults.map(literal).collect();
        let names: Vec<_> = page.params.iter().map(|param| param.name).collect();
        let spec = dict! {
            "args" => (!names.is_empty()).then_some(names),
            "defaults" => (!defaults.is_empty()).then_some(defaults),
            "varargs" => page.usage.split(", ").any(|it| it.starts_with('*') && !it.starts_with("**")).then_some(true),
            "kwargs" => page.usage.contains("**").then_some(true),
        };
        (page.name, spec)
    };
    Ok(select(pages, wanted).map(argspec).collect())
}

fn literal(shown: &str) -> Value {
    match shown {
        "None" => Value::None,
        _ => rsalt_yaml::load(shown).unwrap_or_else(|_| shown.into()),
    }
}

/// Returns the manual of functions. Each argument is a family, a function or a pattern.
#[function(read_only)]
pub fn doc(host: &Host, #[arg(rest)] args: Vec<String>) -> Result<Dict> {
    let found = docs(manual::functions(), &args)?;
    let needs = args
        .iter()
        .filter_map(|name| host.needs().of_function(name, []));
    for need in needs.filter(|need| !need.is_guess() && !need.subject.contains('*')) {
        if let Outcome::Done(described) = bridge::describe(host, &need)? {
            found.insert(need.subject, described.doc);
        }
    }
    Ok(found)
}

/// As `sys.doc`, for states.
#[function(read_only)]
pub fn state_doc(#[arg(rest)] args: Vec<String>) -> Result<Dict> {
    docs(manual::states(), &args)
}

/// Returns the names of functions, chosen as for `sys.doc`.
#[function(read_only, kwargs)]
pub fn list_functions(#[arg(rest)] args: Vec<String>) -> Result<List> {
    names(manual::functions(), &args)
}

/// Returns the names of states, chosen as for `sys.doc`.
#[function(read_only, kwargs)]
pub fn list_state_functions(#[arg(rest)] args: Vec<String>) -> Result<List> {
    names(manual::states(), &args)
}

/// Returns the families of functions.
#[function(read_only)]
pub fn list_modules(#[arg(rest)] args: Vec<String>) -> Result<BTreeSet<String>> {
    families(manual::functions(), &args)
}

/// Returns the families of states.
#[function(read_only)]
pub fn list_state_modules(#[arg(rest)] args: Vec<String>) -> Result<BTreeSet<String>> {
    families(manual::states(), &args)
}

/// Returns the arguments and defaults of functions.
#[function(read_only)]
pub fn argspec(module: Vec<String>) -> Result<Dict> {
    argspecs(manual::functions(), &module)
}

/// Returns the arguments and defaults of states.
#[function(read_only)]
pub fn state_argspec(module: Vec<String>) -> Result<Dict> {
    argspecs(manual::states(), &module)
}

/// Drops what is known of packages, users and services, so that it is read again.
#[function(read_only)]
pub fn reload_modules(host: &Host) -> Result<bool> {
    host.forget_facts();
    bridge::reload(host);
    Ok(true)
}
