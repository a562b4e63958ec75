//! The pillar's top files.

use std::sync::Arc;

use indexmap::IndexMap;
use rsalt_diagnostic::{Diagnostic, Diagnostics, Hide};
use rsalt_value::Dict;

use super::sharing::{self, Sharer, Unshared};
use crate::catalog::Catalog;
use crate::place::Place;
use crate::top::file::{self, Rule, Sections};
use crate::top::unspaced_options;
use crate::{Context, Files, Source};

/// An SLS name, or a wildcard, that the top file gives to the host.
pub(super) struct Assignment {
    pub name: String,
    pub ignore_missing: bool,
    pub place: Place,
}

pub(super) fn assignments(
    for_top: &Context,
    context: &Context,
    catalog: &mut Catalog,
    sharer: &dyn Sharer,
    errors: &mut Diagnostics,
) -> Vec<(String, Vec<Assignment>)> {
    let only = context.text_option("pillarenv");
    let saltenv = (context.text_option("saltenv")).unwrap_or_else(|| "base".to_owned());
    let envs = match (
        &only,
        context
            .text_option("pillar_source_merging_strategy")
            .as_deref(),
    ) {
        (Some(env), _) => vec![env.clone()],
        (None, Some("none")) => vec![saltenv],
        (None, _) => catalog.envs(),
    };
    let mut assigned = Vec::new();
    for (env, rules) in merged(for_top, catalog, sharer, &envs, errors) {
        if only.as_ref().is_some_and(|only| *only != env) {
            continue;
        }
        let mut rules: Vec<_> = rules.into_values().collect();
        rules.sort_by_cached_key(|rule| {
            rule.option("order")
                .and_then(|order| order.to_string().parse::<i64>().ok())
                .unwrap_or(0)
        });
        let mut names = IndexMap::new();
        for rule in rules.iter().filter(|rule| rule.applies(context, errors)) {
            let ignore_missing = rule
                .option("ignore_missing")
                .is_some_and(|flag| flag.is_truthy());
            for (item, place) in &rule.items {
                let Some(name) = item.as_str() else { continue };
                let new = || Assignment {
                    name: name.to_owned(),
                    ignore_missing,
                    place: place.clone(),
                };
                names.entry(name).or_insert_with(new).ignore_missing |= ignore_missing;
            }
        }
        if let Some(first) = names.values().next().filter(|_| !catalog.has_env(&env)) {
            let message = format!("No matching pillar environment for environment '{env}' found");
            errors.push(
                Diagnostic::error(message)
                    .at(first.place.location())
                    .suggest(&env, catalog.envs()),
            );
            continue;
        }
        assigned.push((env, names.into_values().collect()));
    }
    let order = context.list_option("env_order");
    assigned.sort_by_key(|(env, _)| {
        order
            .iter()
            .position(|known| known == env)
            .unwrap_or(order.len())
    });
    assigned
}

/// One top file of all: a later one replaces the rule for a target.
fn merged(
    context: &Context,
    catalog: &mut Catalog,
    sharer: &dyn Sharer,
    envs: &[String],
    errors: &mut Diagnostics,
) -> Sections {
    let mut merged = Sections::new();
    let render = |source: &Source| sharing::placed(sharer, context, source, &Dict::new());
    for env in envs {
        for (env, rules) in file::read_with(context, catalog, env, errors, &render)
            .into_iter()
            .flatten()
        {
            merged.entry(env).or_default().extend(rules);
        }
    }
    merged
}

/// A warning for each place where the pillar's top files go by what a host says of itself. Grains
/// for which `is_fixed` holds come from the roster, and cannot be forged. Options that lack the
/// space after their colon are warned of too.
pub fn trusted_grains(
    context: &Context,
    roots: Arc<dyn Files>,
    is_fixed: &dyn Fn(&str) -> bool,
) -> Result<Vec<Diagnostic>, Diagnostic> {
    let mut catalog = super::catalog(roots)?;
    let envs = catalog.envs();
    let ignored = &mut Diagnostics::default();
    let (mut found, mut slips) = (Vec::new(), Vec::new());
    for rule in merged(context, &mut catalog, &Unshared, &envs, ignored)
        .values()
        .flat_map(IndexMap::values)
    {
        slips.extend(unspaced_options(rule));
        let grain = grains_of(context, rule)
            .into_iter()
            .find(|grain| !is_fixed(grain));
        found.extend(grain.map(|grain| (grain, rule.place.location())));
    }
    for env in &envs {
        let Some(mut source) = file::source(context, &catalog, env)? else {
            continue;
        };
        source.hide = Hide::Nothing;
        for (offset, _) in source.text.match_indices("grains") {
            let line = source.text[..offset]
                .rsplit('\n')
                .next()
                .unwrap_or_default();
            let grain = grain_named(&source.text[offset + "grains".len()..]);
            if let Some(grain) = grain.filter(|grain| line.contains('{') && !is_fixed(grain)) {
                found.push((grain, Some(source.location(offset, "grains".len()))));
            }
        }
    }
    let warn = |(grain, location)| {
        Diagnostic::warning(format!(
            "the pillar top file goes by the grain `{grain}`, so a host can claim this pillar by changing its grains"
        ))
        .at(location)
        .hint("match on the id, or set the grain in the roster, which the host cannot override")
    };
    Ok(found.into_iter().map(warn).chain(slips).collect())
}

/// The top-level grains that a rule's target reads.
fn grains_of(context: &Context, rule: &Rule) -> Vec<String> {
    let mut words: Vec<String> = match rule.matcher().as_str() {
        "grain" | "grain_pcre" => vec![format!("G@{}", rule.target)],
        "ipcidr" => vec![format!("S@{}", rule.target)],
        "nodegroup" => vec![format!("N@{}", rule.target)],
        "compound" => rule.target.split_whitespace().map(str::to_owned).collect(),
        _ => Vec::new(),
    };
    let groups = context
        .opts
        .get_dict("nodegroups")
        .unwrap_or_default()
        .shallow_copy();
    let mut grains = Vec::new();
    while let Some(word) = words.pop() {
        let Some((engine, expression)) = word.trim_start_matches('(').split_once('@') else {
            continue;
        };
        let mut letters = engine.chars();
        match (letters.next(), letters.next().unwrap_or(':')) {
            (Some('G' | 'P'), delimiter) => {
                grains.extend(expression.split(delimiter).next().map(str::to_owned))
            }
            (Some('S'), _) => grains.push(
                if expression.contains(':') {
                    "ipv6"
                } else {
                    "ipv4"
                }
                .to_owned(),
            ),
            (Some('N'), _) => {
                let group = groups.remove(expression.trim_end_matches(')'));
                for part in group
                    .into_iter()
                    .flat_map(|group| group.to_vec().unwrap_or_else(|| vec![group]))
                {
                    words.extend(part.to_string().split_whitespace().map(str::to_owned));
                }
            }
            _ => {}
        }
    }
    grains
}

/// The grain in `['os']`, `.os`, `.get('os')` or `.get']('os')`, which follow the word `grains`.
fn grain_named(text: &str) -> Option<String> {
    let words = text.split(|c: char| !c.is_alphanumeric() && c != '_');
    let mut words = words.filter(|word| !matches!(*word, "" | "get" | "item"));
    words
        .next()
        .filter(|_| text.starts_with(['[', '.']))
        .map(str::to_owned)
}
