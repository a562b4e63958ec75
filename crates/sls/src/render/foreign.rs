//! Renderers and template engines that are Python code.

use rsalt_diagnostic::Diagnostic;
use rsalt_value::{Dict, Value, dict};

use super::RENDERERS;
use crate::{CallError, Context, Source, pillar_use};

/// One step of a `#!` line. It reads `data` if the step before gave any, and else `text`.
pub fn render(
    context: &Context,
    step: &str,
    source: &Source,
    text: &str,
    data: Option<Value>,
    vars: &Dict,
) -> Result<Value, Diagnostic> {
    pillar_use::check(context, &source.name, text)?;
    let (name, argline) = step.split_once(' ').unwrap_or((step, ""));
    let request = request(context, name, source, text, vars);
    request.insert("argline", argline.trim());
    request.insert("sls", source.sls.as_deref().unwrap_or_default());
    request.extend(data.map(|data| ("data", data)));
    let first_line = source.text.lines().next().unwrap_or_default();
    let offset = first_line
        .find(name)
        .filter(|_| first_line.starts_with("#!"));
    let place = offset.map(|offset| source.location(offset, name.len()));
    let made = context.functions.bridge(context, "render", request);
    made.map_err(|error| match error {
        CallError::Unknown(_) => {
            Diagnostic::error(format!("The renderer \"{name}\" is not available"))
                .at(place)
                .hint("the native renderers are jinja, yaml, json and gpg")
                .suggest(name, RENDERERS.map(|(known, _)| known))
        }
        CallError::Failed(why) => Diagnostic::error(why).at(place),
    })
}

pub fn template(
    context: &Context,
    engine: &str,
    source: &Source,
    vars: &Dict,
) -> Result<String, Diagnostic> {
    pillar_use::check(context, &source.name, &source.text)?;
    let request = request(context, engine, source, &source.text, vars);
    let fault = match context.functions.bridge(context, "template", request) {
        Ok(Value::Str(text)) => return Ok(text.to_string()),
        Ok(_) => format!("The template {} did not return text", source.name),
        Err(CallError::Unknown(_)) => {
            format!("Specified template format {engine} is not supported")
        }
        Err(CallError::Failed(why)) => why,
    };
    Err(Diagnostic::error(fault))
}

fn request(context: &Context, name: &str, source: &Source, text: &str, vars: &Dict) -> Dict {
    let env = source.home.as_ref().map(|(_, env, _)| env);
    dict! {
        "name" => name,
        "path" => source.path().unwrap_or("text"),
        "text" => text,
        "saltenv" => env.unwrap_or(&context.saltenv),
        "variables" => vars,
        "pillar" => &context.pillar,
    }
}
