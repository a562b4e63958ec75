//! The environment that this job's commands get. A change lasts until the job ends.

use crate::prelude::*;

pub static FUNCTIONS: Family<Function> =
    Family::new("environ", &[GET, HAS_VALUE, ITEM, ITEMS, SETENV, SETVAL]);

/// Returns a variable.
#[function(read_only)]
pub fn get(host: &Host, key: String, #[arg(default = "")] default: Option<Value>) -> Result<Value> {
    Ok(host.env_var(&key).map_or(default.into(), Value::from))
}

/// Says whether a variable is set, and with `value`, whether it is set to that.
#[function(read_only)]
pub fn has_value(host: &Host, key: String, value: Option<String>) -> Result<bool> {
    Ok(host
        .env_var(&key)
        .is_some_and(|found| value.is_none_or(|value| value == found)))
}

/// Returns some variables.
#[function(read_only)]
pub fn item(
    host: &Host,
    #[arg(required)] keys: Vec<String>,
    #[arg(default = "")] default: Option<Value>,
) -> Result<Dict> {
    keys.into_iter()
        .map(|key| Ok((key.clone(), get(host, key, default.clone())?)))
        .collect()
}

/// Returns every variable.
#[function(read_only)]
pub fn items(host: &Host) -> Result<Dict> {
    let variables = host.environ();
    Ok(variables
        .iter()
        .map(|(name, value)| (name.to_string_lossy(), value.to_string_lossy()))
        .collect())
}

/// Sets a variable. False empties it, or with `false_unsets` removes it.
#[function(changing, ignores(permanent))]
pub fn setval(host: &Host, key: String, val: Value, false_unsets: bool) -> Result<Option<String>> {
    let value = wanted(&key, &val, false_unsets)?;
    host.set_env_var(&key, value.as_deref());
    Ok(value)
}

/// As `environ.setval`, for each item of a dictionary.
#[function(changing, ignores(update_minion, permanent))]
pub fn setenv(
    host: &Host,
    #[arg(required)] environ: Dict,
    false_unsets: bool,
    /// Treat every other variable as if it were given as False.
    clear_all: bool,
) -> Result<Dict> {
    let settings = settings(host, &environ, false_unsets, clear_all)?;
    for (name, value) in &settings {
        host.set_env_var(name, value.as_deref());
    }
    Ok(settings.into_iter().collect())
}

/// Each variable that `environ.setenv` would set, or with `None` remove.
pub fn settings(
    host: &Host,
    given: &Dict,
    false_unsets: bool,
    clear_all: bool,
) -> Result<Vec<(String, Option<String>)>> {
    let all = Dict::new();
    if clear_all {
        all.extend(items(host)?.keys().into_iter().map(|name| (name, false)));
    }
    all.update(given);
    let setting = |(name, value): (Value, Value)| {
        let name = name.to_string();
        wanted(&name, &value, false_unsets).map(|value| (name, value))
    };
    all.iter().map(setting).collect()
}

fn wanted(name: &str, value: &Value, false_unsets: bool) -> Result<Option<String>> {
    if name.is_empty() || name.contains(['=', '\0']) {
        bail!("'{name}' cannot be the name of a variable");
    }
    match value {
        Value::Bool(false) => Ok((!false_unsets).then(String::new)),
        Value::Str(text) if !text.contains('\0') => Ok(Some(text.to_string())),
        _ => bail!("The value of {name} must be text or False. Put quotes around a number"),
    }
}
