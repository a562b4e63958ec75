//! `master_tops`: SLS names that a program or a Python module gives a host, beside the top file's.

use rsalt_sls::Context;
use rsalt_sls::top::Matches;
use rsalt_value::{Args, Dict, Value, dict};

use super::ServeError;
use super::local_call::LocalCalls;

const TIMEOUT_SECONDS: i64 = 300;

/// A module that fails is an error, since a highstate without its states would seem complete.
pub fn matches(calls: &LocalCalls, context: &Context) -> Result<Matches, ServeError> {
    let modules = context.opts.get_dict("master_tops").ok_or_else(|| {
        ServeError::Config("`master_tops` must map modules to their settings".to_owned())
    })?;
    let mut all = Matches::new();
    for (name, setting) in modules.iter() {
        let name = name.to_string();
        let given = match name.as_str() {
            "ext_nodes" => ext_nodes(calls, context, &setting.to_string()),
            _ => {
                let request = dict! {"name" => &name, "opts" => &context.opts};
                (calls.bridge(context, "tops", request)).map_err(|error| error.to_string())
            }
        };
        let read = |given: Value| {
            rsalt_value::from_value::<Option<Matches>>(given)
                .map_err(|_| "it did not give a list of SLS names for each environment".to_owned())
        };
        let failed = |why| ServeError::Failed(format!("master_tops: {name} failed: {why}"));
        for (env, names) in given.and_then(read).map_err(failed)?.unwrap_or_default() {
            all.entry(env).or_default().extend(names);
        }
    }
    Ok(all)
}

/// A Puppet node classifier: a command that takes the id, and prints `classes` and `environment`.
fn ext_nodes(calls: &LocalCalls, context: &Context, command: &str) -> Result<Value, String> {
    if context.id.starts_with('-') {
        return Err(format!("the id {} would be read as an option", context.id));
    }
    let mut words = shlex::split(command).ok_or("its command has an open quote")?;
    words.push(context.id.clone());
    let args = Args::new()
        .arg(words)
        .kwarg("python_shell", false)
        .kwarg("timeout", TIMEOUT_SECONDS);
    let ran = (calls.call(context, "cmd.run_all", args)).map_err(|error| error.to_string())?;
    let text = |name| ran.get(name).unwrap_or_default().to_string();
    if ran.get("retcode").is_some_and(|code| code.is_truthy()) {
        let (code, stderr) = (text("retcode"), text("stderr"));
        return Err(format!("its command exited with {code}: {stderr}"));
    }
    let node = match rsalt_yaml::load(&text("stdout")) {
        Ok(Value::Dict(node)) => node,
        Ok(Value::None) => Dict::new(),
        _ => return Err("its command did not print a YAML mapping".to_owned()),
    };
    let classes = match node.get("classes").unwrap_or_default() {
        Value::None => return Ok(Value::None),
        Value::Dict(classes) => classes.keys().into(),
        classes => classes,
    };
    let env = node.get_str("environment");
    Ok(dict! {env.as_deref().unwrap_or("base") => classes}.into())
}
