//! The variables that a template starts with.

use rsalt_jinja::{context_function, iterate};
use rsalt_value::{Args, Dict, Error, Value, dict};

use super::Purpose;
use crate::{Context, Source};

pub(super) fn variables(
    context: &Context,
    source: &Source,
    vars: &Dict,
    purpose: Purpose,
    salt: Value,
) -> Dict {
    let env = source
        .home
        .as_ref()
        .map_or(&context.saltenv, |(_, env, _)| env);
    let variables = dict! {
        "salt" => salt,
        "grains" => context.grains.clone(),
        "pillar" => context.pillar.clone(),
        "opts" => context.opts.clone(),
        "saltenv" => env.as_str(),
        "odict" => Value::function(odict),
        "raise" => Value::function(raise),
        "show_full_context" => context_function(|variables, _| Ok(plain_data(variables))),
    };
    let sls = vars.get_str("sls").or_else(|| source.sls.clone());
    if let Some(sls) = sls.or_else(|| (purpose == Purpose::Data).then(String::new)) {
        variables.insert("proxy", Dict::new());
        variables.update(&paths(source, &sls));
    }
    variables.update(vars);
    variables
}

/// `sls`, `slspath`, `tpldir` and their kin. A file that is no SLS counts as one at the top.
fn paths(source: &Source, sls: &str) -> Dict {
    let path = source.path().unwrap_or(&source.name);
    let (dir, file) = match path.rsplit_once('/') {
        Some((_, name)) if sls.is_empty() => ("", name),
        Some((dir, _)) => (dir, path),
        None => ("", path),
    };
    dict! {
        "sls" => sls,
        "tplpath" => source.name.as_str(),
        "tplfile" => file,
        "tpldir" => if dir.is_empty() { "." } else { dir },
        "tpldot" => dir.replace('/', "."),
        "slspath" => dir,
        "slsdotpath" => dir.replace('/', "."),
        "slscolonpath" => dir.replace('/', ":"),
        "sls_path" => dir.replace('/', "_"),
    }
}

fn odict(args: Args) -> Result<Value, Error> {
    let items = |value: &Value| iterate(value).map_err(|error| Error::new(error.message()));
    let dict = Dict::ordered();
    match &args.positional[..] {
        [] => {}
        [Value::Dict(other)] => dict.update(other),
        [pairs] => {
            for pair in items(pairs)? {
                let Ok([key, value]) = <[Value; 2]>::try_from(items(&pair)?) else {
                    return Err(Error::new("odict takes pairs of a key and a value"));
                };
                dict.insert(key, value);
            }
        }
        _ => return Err(Error::new("odict takes at most one positional argument")),
    }
    dict.extend(args.named);
    Ok(dict.into())
}

fn raise(args: Args) -> Result<Value, Error> {
    Err(Error::new(
        args.get(0, "msg")
            .map_or("raise() needs a message".into(), Value::to_string),
    ))
}

/// The variables, with each function or other object replaced by its `repr`.
fn plain_data(variables: &Dict) -> Value {
    let plain = |value: Value| match &value {
        Value::Object(object) => object.to_plain().unwrap_or_else(|| object.repr().into()),
        _ => value,
    };
    Value::Dict(
        variables
            .iter()
            .map(|(name, value)| (name, plain(value)))
            .collect(),
    )
}
