//! The top file: which SLS files apply to a host.

pub(crate) mod file;
mod slips;

use indexmap::map::Entry;
use indexmap::{IndexMap, IndexSet};
use rsalt_diagnostic::{Diagnostic, Diagnostics};
use rsalt_value::Value;

use self::file::{Rule, Sections};
pub use self::slips::slips;
pub(crate) use self::slips::unspaced_options;
use crate::catalog::Catalog;
use crate::{Context, render};

/// SLS names, which may hold wildcards, by environment.
pub type Matches = IndexMap<String, Vec<String>>;

/// What the top files assign to the host, as in `state.show_top`.
///
/// If the `saltenv` setting is given, only that environment and its top file count. Otherwise
/// `state_top`, `state_top_saltenv`, `env_order`, `top_file_merging_strategy` and `default_top`
/// work as in Salt. What `master_tops` gives is added.
pub fn matches(context: &Context) -> Result<Matches, Diagnostics> {
    let _ordered = render::OrderedPillar::new(context);
    let mut errors = Diagnostics::default();
    let mut catalog = Catalog::new(context.tree())?;
    let only = context.text_option("saltenv");
    let envs = match only
        .clone()
        .or_else(|| context.text_option("state_top_saltenv"))
    {
        Some(env) => vec![env],
        None => {
            let mut order = context.list_option("env_order");
            order.retain(|env| catalog.has_env(env));
            if order.is_empty() {
                catalog.envs()
            } else {
                order
            }
        }
    };
    let read = |env: String| (file::read(context, &mut catalog, &env, &mut errors), env);
    let tops: IndexMap<_, _> = envs
        .into_iter()
        .map(read)
        .map(|(files, env)| (env, files))
        .collect();

    let mut matches = Matches::new();
    for (env, rules) in merge(context, tops)? {
        if only.as_ref().is_none_or(|only| *only == env) {
            for rule in rules.values() {
                assign(context, &catalog, &env, rule, &mut matches, &mut errors);
            }
        }
    }
    let mut matches = errors.or_ok(matches)?;
    if context.flag("master_tops", false) {
        add_master_tops(context, &mut matches)?;
    }
    Ok(matches)
}

fn add_master_tops(context: &Context, matches: &mut Matches) -> Result<(), Diagnostic> {
    let given = context.functions.master_tops(context);
    let given: Matches =
        rsalt_value::from_value(given.map_err(Diagnostic::error)?).map_err(Diagnostic::error)?;
    for (env, mut later) in given {
        let names = matches.entry(env).or_default();
        if context.flag("master_tops_first", false) {
            std::mem::swap(names, &mut later);
        }
        let all = IndexSet::<String>::from_iter(names.drain(..).chain(later));
        names.extend(all);
    }
    Ok(())
}

/// Those of the matches that `whitelist=` names.
pub fn whitelisted(matches: &Matches, whitelist: &[String]) -> Matches {
    let mut kept = matches.clone();
    kept.retain(|_, names| {
        names.retain(|name| whitelist.contains(name));
        !names.is_empty()
    });
    kept
}

fn assign(
    context: &Context,
    catalog: &Catalog,
    env: &str,
    rule: &Rule,
    matches: &mut Matches,
    errors: &mut Diagnostics,
) {
    if !rule.applies(context, errors) {
        return;
    }
    matches.entry(env.to_owned()).or_default();
    for (item, place) in &rule.items {
        let Value::Dict(options) = item else {
            matches[env].push(item.to_string());
            continue;
        };
        for (key, value) in options {
            match (key.to_string().as_str(), &value) {
                ("match" | "order" | "ignore_missing", _) => {}
                ("subfilter", Value::Dict(rules)) => {
                    for (target, items) in rules {
                        match Rule::new(&target, &items, place.key("subfilter").key(target.clone()))
                        {
                            Ok(rule) => assign(context, catalog, env, &rule, matches, errors),
                            Err(fault) => errors.push(fault),
                        }
                    }
                }
                (other, _) if catalog.has_env(other) => {
                    matches
                        .entry(other.to_owned())
                        .or_default()
                        .push(value.to_string());
                }
                _ => {}
            }
        }
    }
}

/// Makes one top file of those of all environments.
fn merge(
    context: &Context,
    mut tops: IndexMap<String, Vec<Sections>>,
) -> Result<Sections, Diagnostic> {
    let mut merged = Sections::new();
    let own_rules = |files: &[Sections], env: &str| -> Vec<_> {
        files
            .iter()
            .filter_map(|file| file.get(env).cloned())
            .collect()
    };
    match context
        .text_option("top_file_merging_strategy")
        .as_deref()
        .unwrap_or("merge")
    {
        "merge" => {
            for (env, rules) in tops.shift_remove("base").into_iter().flatten().flatten() {
                merged.entry(env).or_default().extend(rules);
            }
            for (env, files) in &tops {
                if let Some(rules) = own_rules(files, env).into_iter().next() {
                    merged.entry(env.clone()).or_insert(rules);
                }
            }
        }
        "same" => {
            let default = context
                .text_option("default_top")
                .unwrap_or_else(|| "base".to_owned());
            for (env, files) in &tops {
                let is_missing = files.iter().all(IndexMap::is_empty);
                let files = tops.get(&default).filter(|_| is_missing).unwrap_or(files);
                for rules in own_rules(files, env) {
                    merged.entry(env.clone()).or_default().extend(rules);
                }
            }
        }
        "merge_all" => {
            for (env, rules) in tops.into_values().flatten().flatten() {
                let known = merged.entry(env).or_default();
                for (target, rule) in rules {
                    match known.entry(target) {
                        Entry::Vacant(entry) => drop(entry.insert(rule)),
                        Entry::Occupied(mut entry) => combine(entry.get_mut(), rule),
                    }
                }
            }
        }
        other => {
            let fault = Diagnostic::error(format!("Invalid top_file_merging_strategy '{other}'"));
            return Err(fault.hint("it is one of merge, same and merge_all"));
        }
    }
    Ok(merged)
}

/// Adds the SLS names that a rule lacks. The later `match` wins.
fn combine(rule: &mut Rule, later: Rule) {
    for (item, place) in later.items {
        if item.as_dict().is_some() || !rule.items.iter().any(|(known, _)| *known == item) {
            rule.items.push((item, place));
        }
    }
}
