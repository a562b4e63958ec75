//! The `xml` filter. A dict's scalars are attributes; its dicts and lists are child elements.

use rsalt_value::{MAX_DEPTH, MAX_TEXT, Result, Value};

pub(super) fn document(data: &Value) -> Result<String> {
    let root = data.as_dict().and_then(|dict| dict.entries().pop());
    let (tag, content) =
        root.ok_or("Value is not a dict with a root element. Cannot render as XML")?;
    let mut text = "<?xml version=\"1.0\" ?>\n".to_owned();
    element(&mut text, &tag, &content, 0)?;
    Ok(text)
}

fn escaped(value: &Value) -> String {
    value
        .to_string()
        .replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
        .replace('"', "&quot;")
}

fn element(text: &mut String, tag: &Value, content: &Value, depth: usize) -> Result<()> {
    if depth > MAX_DEPTH || text.len() > MAX_TEXT {
        return Err("the data is too deep or too large for XML".into());
    }
    let indent = " ".repeat(depth);
    match content {
        Value::List(items) => {
            for item in items {
                if item.as_list().is_some() {
                    return Err("a list in a list cannot be written as XML".into());
                }
                element(text, tag, &item, depth)?;
            }
        }
        Value::Dict(dict) => {
            let (children, attributes): (Vec<_>, Vec<_>) = dict
                .iter()
                .partition(|(_, value)| matches!(value, Value::Dict(_) | Value::List(_)));
            *text += &format!("{indent}<{tag}");
            text.extend(
                attributes
                    .iter()
                    .map(|(name, value)| format!(" {name}=\"{}\"", escaped(value))),
            );
            *text += if children.is_empty() { "/>\n" } else { ">\n" };
            for (tag, child) in &children {
                element(text, tag, child, depth + 1)?;
            }
            if !children.is_empty() {
                *text += &format!("{indent}</{tag}>\n");
            }
        }
        _ if content.as_str() == Some("") => *text += &format!("{indent}<{tag}/>\n"),
        _ => *text += &format!("{indent}<{tag}>{}</{tag}>\n", escaped(content)),
    }
    Ok(())
}
