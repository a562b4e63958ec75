//! The functions that run states.

use rsalt_diagnostic::{Diagnostic, Diagnostics, closest_name};
use rsalt_sls::compile::High;
use rsalt_sls::top;
use rsalt_tree::Address;

use super::options::{Refusal, RunOptions, named_sls};
use crate::bridge;
use crate::define::{self, named};
use crate::prelude::*;

/// Applies SLS files, or with none named, all that the top file gives this host.
#[function(changing, outputter = "highstate")]
pub fn apply(
    host: &Host,
    mods: Option<Words>,
    #[arg(flatten)] options: RunOptions,
) -> Result<Return> {
    match mods {
        None => highstate(host, options),
        // An unset shell variable must not turn one SLS into all of them.
        Some(mods) if mods.is_empty() => Err(Error::invalid(
            "The list of SLS names is empty. To apply the top file, leave it out",
        )),
        Some(mods) => sls(host, mods, options),
    }
}

/// As `state.apply` with `test=True`.
#[function(changing, outputter = "highstate")]
pub fn test(
    host: &Host,
    mods: Option<Words>,
    #[arg(flatten)] mut options: RunOptions,
) -> Result<Return> {
    options.test = Some(true);
    apply(host, mods, options)
}

/// Applies SLS files.
#[function(changing, outputter = "highstate")]
pub fn sls(
    host: &Host,
    #[arg(required)] mods: Words,
    #[arg(flatten)] options: RunOptions,
) -> Result<Return> {
    options.run(host, None, &|context| {
        options.chunks(context, &named_sls(context, &mods))
    })
}

/// Applies all that the top file gives this host.
#[function(changing, outputter = "highstate")]
pub fn highstate(host: &Host, #[arg(flatten)] options: RunOptions) -> Result<Return> {
    options.run(host, None, &|context| {
        options.chunks(context, &top::matches(context)?)
    })
}

/// As `state.highstate`, with another top file.
#[function(changing, outputter = "highstate")]
pub fn top(host: &Host, topfn: String, #[arg(flatten)] options: RunOptions) -> Result<Return> {
    let address = Address::lenient(&topfn).to_string();
    highstate(&host.clone().with_option("state_top", address), options)
}

/// Applies one ID of the SLS files, and the states that it depends on.
#[function(changing, outputter = "highstate")]
pub fn sls_id(
    host: &Host,
    #[arg(name = "id_")] id: String,
    #[arg(required)] mods: Words,
    #[arg(flatten)] options: RunOptions,
) -> Result<Return> {
    options.run(host, Some(&id), &|context| {
        let chunks = options.chunks(context, &named_sls(context, &mods))?;
        if chunks.iter().any(|chunk| chunk.id == id) {
            return Ok(chunks);
        }
        let message = format!(
            "No matches for ID '{id}' found in SLS '{}' within saltenv '{}'",
            mods.join(","),
            context.saltenv,
        );
        let meant = closest_name(&id, chunks.iter().map(|chunk| &chunk.id));
        Err(not_found(message, meant.cloned()))
    })
}

/// Applies high data: a dictionary in the form of an SLS file.
#[function(changing, outputter = "highstate")]
pub fn high(host: &Host, data: Value, #[arg(flatten)] options: RunOptions) -> Result<Return> {
    options.run(host, None, &|context| {
        let has_watch = |family: &str| context.functions.has_watch(family);
        Ok(High::from_value(context, &data)?.lower(context, &has_watch)?)
    })
}

/// Applies one state, such as `pkg.installed`, with the other arguments as its own. `test`,
/// `saltenv`, `pillar`, `pillarenv`, `queue` and `concurrent` are as for `state.apply`.
#[function(changing, outputter = "highstate")]
pub fn single(
    host: &Host,
    fun: String,
    name: String,
    #[arg(extra)] kwargs: Dict,
) -> Result<Return> {
    let settings = Dict::new();
    for key in [
        "test",
        "Test",
        "TEST",
        "saltenv",
        "pillar",
        "pillarenv",
        "queue",
        "concurrent",
        "mock",
    ] {
        settings.extend(kwargs.remove(key).map(|value| (key, value)));
    }
    kwargs.extend(
        kwargs
            .remove("__env__")
            .filter(|_| !settings.contains_key("saltenv"))
            .map(|env| ("saltenv", env)),
    );
    run_one(
        host,
        &fun,
        &name,
        &kwargs,
        RunOptions::bind(named(&settings))?,
    )
}

/// Applies one low chunk: a dictionary with `state`, `fun`, `name` and the state's arguments.
#[function(changing, outputter = "highstate")]
pub fn low(
    host: &Host,
    #[arg(required)] data: Dict,
    #[arg(flatten)] options: RunOptions,
) -> Result<Return> {
    let arguments = data.shallow_copy();
    let needed = |key| {
        let missing = || Error::invalid(format!("Missing \"{key}\" data"));
        data.get(key)
            .map(|value| value.to_string())
            .ok_or_else(missing)
    };
    let (function, name) = (
        format!("{}.{}", needed("state")?, needed("fun")?),
        needed("name")?,
    );
    for key in ["state", "fun", "__id__", "__sls__", "__env__"] {
        arguments.remove(key);
    }
    run_one(
        host,
        &function,
        &needed("__id__").unwrap_or(name),
        &arguments,
        options,
    )
}

fn run_one(
    host: &Host,
    function: &str,
    id: &str,
    arguments: &Dict,
    options: RunOptions,
) -> Result<Return> {
    let Some((family, member)) = function.split_once('.') else {
        return Ok(Return::new("Invalid function passed", 1));
    };
    let native = crate::states::find(family, member);
    let is_slip = |key: &String| {
        define::resembles_test(key) && !native.is_some_and(|state| state.signature.knows(key))
    };
    let keys = Vec::from_iter(arguments.keys().iter().map(Value::to_string));
    match keys.into_iter().find(is_slip).as_deref() {
        Some("test") => bail!("'test' goes beside the state's data, not in it"),
        Some(key) => return Err(define::misspelt_test(key)),
        None => {}
    }
    let need = host.needs().of_state(function, arguments);
    if need.is_some_and(|need| need.is_guess() && bridge::prepare(host, &need).is_err()) {
        let meant = closest_name(function, crate::states::all().map(|(name, _)| name));
        let message = format!("Specified state '{function}' was not found");
        return Ok(not_found(message, meant).into());
    }
    let body: List = arguments
        .iter()
        .map(|(key, value)| dict! {key => value})
        .collect();
    body.push(member);
    high(host, dict! {id => dict! {family => body}}.into(), options)
}

fn not_found(message: String, meant: Option<String>) -> Refusal {
    let fault = Diagnostic {
        hint: meant.map(|name| format!("did you mean `{name}`?")),
        ..Diagnostic::error(message)
    };
    Diagnostics::from(fault).into()
}
