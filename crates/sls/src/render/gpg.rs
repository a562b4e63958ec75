//! The `gpg` renderer: replaces PGP messages by their plain text.

use rsalt_diagnostic::Diagnostic;
use rsalt_value::Value;
use rsalt_yaml::{Kind, Node};

use super::document::Text;
use crate::{CallError, Context};

const BEGIN: &str = "-----BEGIN PGP MESSAGE-----";
const END: &str = "-----END PGP MESSAGE-----";

/// Decrypts the values, not the keys.
pub(super) fn decrypt_node(
    context: &Context,
    node: &Node,
    text: &Text,
) -> Result<Node, Diagnostic> {
    let inner = |node| decrypt_node(context, node, text);
    let kind = match &node.kind {
        Kind::Sequence(items) => Kind::Sequence(items.iter().map(inner).collect::<Result<_, _>>()?),
        Kind::Mapping(entries) => {
            let entries = entries
                .iter()
                .map(|(key, value)| Ok((key.clone(), inner(value)?)));
            Kind::Mapping(entries.collect::<Result<_, Diagnostic>>()?)
        }
        Kind::Scalar(scalar) => match scalar.value.as_str().filter(|text| text.contains(BEGIN)) {
            Some(armored) => {
                let plain = decrypt_text(context, armored).map_err(|error| {
                    Diagnostic::error(error).at(text.location(node.position.offset, 1))
                })?;
                return Ok(Node::from_value(&plain, node.position));
            }
            None => return Ok(node.clone()),
        },
    };
    Ok(Node {
        position: node.position,
        kind,
    })
}

/// As [`decrypt_node`], for data that is rendered already.
pub(crate) fn decrypt_value(context: &Context, value: &Value) -> Result<Value, CallError> {
    match value {
        Value::Str(text) => decrypt_text(context, text),
        Value::List(items) => items
            .iter()
            .map(|item| decrypt_value(context, &item))
            .collect(),
        Value::Dict(dict) => {
            let entries = dict
                .iter()
                .map(|(key, value)| Ok((key, decrypt_value(context, &value)?)));
            entries.collect::<Result<_, _>>().map(Value::Dict)
        }
        other => Ok(other.clone()),
    }
}

/// A string, or bytes if the plain text is not UTF-8.
pub(super) fn decrypt_text(context: &Context, text: &str) -> Result<Value, CallError> {
    let mut plain = Vec::new();
    let mut rest = text;
    while let Some(start) = rest.find(BEGIN)
        && let Some(length) = rest[start..].find(END)
    {
        let end = start + length + END.len();
        let armored = &rest[start..end];
        plain.extend_from_slice(&rest.as_bytes()[..start]);
        match context.functions.decrypt(&armored.replace("\\n", "\n")) {
            Ok(Value::Bytes(bytes)) => plain.extend_from_slice(&bytes),
            Ok(text) => plain.extend_from_slice(text.to_string().as_bytes()),
            Err(error) if context.flag("gpg_decrypt_must_succeed", true) => return Err(error),
            Err(_) => plain.extend_from_slice(armored.as_bytes()),
        }
        rest = &rest[end..];
    }
    if rest.len() == text.len() {
        return Ok(text.into());
    }
    plain.extend_from_slice(rest.as_bytes());
    while plain.pop_if(|byte| *byte == b'\n').is_some() {}
    Ok(String::from_utf8(plain).map_or_else(|error| Value::bytes(error.into_bytes()), Value::from))
}
