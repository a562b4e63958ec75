//! Data to text and back.

use rsalt_jinja::{Markup, pformat};
use rsalt_value::{Dict, Error, Result, Value, dict, json};
use rsalt_yaml::{DumpOptions, double_quote, float_text};

use super::xml;
use crate::functions::serializers::json_options;
use crate::functions::{Call, Function, function};
use crate::sops;
use crate::source::discreet_message;

#[rustfmt::skip]
pub(super) const FILTERS: &[Function] = &[
    function("yaml", "value, flow_style=True", "Data as YAML.", |call| yaml(call, &call.get("value"))),
    function("json", "value, sort_keys=True, indent=None", "Data as JSON, with sorted keys.", sorted_json),
    function("tojson", "val, indent=None, **kwargs", "Data as JSON that is safe in HTML.", escaped_json),
    function("python", "value", "Data as a Python literal.", |call| Ok(markup(&pformat(&call.get("value"))))),
    function("xml", "value", "Data as XML.", |call| Ok(markup(&xml::document(&call.get("value"))?))),
    function("dict_to_sls_yaml_params", "value, flow_style=False", "A dict as the argument list of a state.", state_arguments),
    function("load_yaml", "value", "Reads YAML.", load_yaml),
    function("load_json", "value", "Reads JSON.",
        |call| json::parse(&source(call)?).map_err(|error| format!("Unable to load json: {error}").into())),
    function("load_text", "value", "The text of an imported template.", |call| Ok(source(call).map_or(call.get("value"), Value::from))),
    function("yaml_dquote", "text", "Text as a YAML string in double quotes.", |call| Ok(double_quote(&call.get("text").to_string()).into())),
    function("yaml_squote", "text", "Text as a YAML string in single quotes.", |call| Ok(single_quote(&call.get("text").to_string()).into())),
    function("yaml_encode", "data", "A scalar as YAML that reads back as the same type.", encode_scalar),
];

fn markup(text: &str) -> Value {
    Markup::value(text)
}

/// Text, or what an imported template printed.
fn source(call: &Call<'_>) -> Result<String> {
    match call.get("value") {
        printed @ Value::Object(_) => Ok(printed.to_string()),
        Value::Bytes(bytes) => rsalt_yaml::decode(&bytes).map_err(Error::new),
        _ => call.text("value"),
    }
}

/// The text may be a pillar value, or have some in it.
fn load_yaml(call: &Call<'_>) -> Result<Value> {
    let text = source(call)?;
    let plain = sops::decrypted(call.context, "a sops file", &text);
    if let Some(plain) = plain.map_err(|fault| Error::new(fault.message))? {
        return Ok(plain);
    }
    call.context.templates.load_yaml(&text).map_err(|error| {
        let message = discreet_message(&error, &text);
        format!(
            "Encountered error loading yaml: {}: {message}",
            error.position
        )
        .into()
    })
}

fn yaml(call: &Call<'_>, data: &Value) -> Result<Value> {
    let style = call.get("flow_style");
    let options = DumpOptions {
        flow: (!style.is_none()).then(|| style.is_truthy()),
        ..DumpOptions::default()
    };
    let text = rsalt_yaml::dump(data, &options).map_err(Error::new)?;
    Ok(markup(text.trim().trim_end_matches("\n...")))
}

fn state_arguments(call: &Call<'_>) -> Result<Value> {
    yaml(
        call,
        &call
            .dict("value")?
            .iter()
            .map(|pair| Dict::from_iter([pair]))
            .collect(),
    )
}

fn sorted_json(call: &Call<'_>) -> Result<Value> {
    let options = dict! { "sort_keys" => call.get("sort_keys"), "indent" => call.get("indent") };
    Ok(markup(&json::dump_with(
        &call.get("value"),
        &json_options(&options, false)?,
    )?))
}

fn escaped_json(call: &Call<'_>) -> Result<Value> {
    let options = call.extra();
    options.insert("indent", call.get("indent"));
    let text = json::dump_with(&call.get("val"), &json_options(&options, true)?)?;
    let escape = |text: String, c: char| text.replace(c, &format!("\\u{:04x}", c as u32));
    Ok("<>&'".chars().fold(text, escape).into())
}

fn single_quote(text: &str) -> String {
    let mut quoted = String::from('\'');
    for c in text.chars() {
        // A single line break would be read back as a space.
        if c == '\'' || c == '\n' && !quoted.ends_with('\n') {
            quoted.push(c);
        }
        quoted.push(c);
    }
    quoted + "'"
}

fn encode_scalar(call: &Call<'_>) -> Result<Value> {
    let data = call.get("data");
    let text = match (&data, data.as_str()) {
        (_, Some(text)) => double_quote(text),
        (Value::None, _) => "null".to_owned(),
        (Value::Bool(truth), _) => truth.to_string(),
        (Value::Int(number), _) => number.to_string(),
        (Value::Float(number), _) => float_text(*number),
        _ => return Err(call.wrong_type("data", "a scalar")),
    };
    Ok(text.into())
}
