//! Values as lines of JSON. A dict with the key [`TAG`] stands for what JSON lacks: bytes, or
//! keys that are not text.

use base64::prelude::{BASE64_STANDARD, Engine};
use rsalt_value::{MAX_DEPTH, json};

use crate::prelude::*;

const TAG: &str = "\0";

pub fn encode(message: &Dict) -> Result<String> {
    Ok(json::dump(&pack(&message.into(), 0)?)? + "\n")
}

pub fn decode(line: &[u8]) -> Result<Dict> {
    Dict::from_value(unpack(json::parse(std::str::from_utf8(line)?)?)?)
}

fn pack(value: &Value, depth: usize) -> Result<Value> {
    if depth > MAX_DEPTH {
        bail!("the data contains itself or is nested more than {MAX_DEPTH} levels deep");
    }
    let all = |items: &[Value]| -> Result<Value> {
        items.iter().map(|item| pack(item, depth + 1)).collect()
    };
    Ok(match value {
        Value::Bytes(bytes) => dict! {TAG => BASE64_STANDARD.encode(bytes)}.into(),
        Value::List(list) => all(&list.to_vec())?,
        Value::Tuple(items) => all(items)?,
        Value::Dict(dict) => {
            let is_text = |key: &Value| key.as_str().is_some_and(|key| key != TAG);
            if dict.keys().iter().all(is_text) {
                let entry = |(key, item)| Ok((key, pack(&item, depth + 1)?));
                dict.iter().map(entry).collect::<Result<Dict>>()?.into()
            } else {
                let pairs = dict.iter().map(|(key, item)| all(&[key, item]));
                dict! {TAG => pairs.collect::<Result<Value>>()?}.into()
            }
        }
        Value::Object(object) => match object.to_plain() {
            Some(plain) => pack(&plain, depth + 1)?,
            None => object.repr().into(),
        },
        scalar => scalar.clone(),
    })
}

fn unpack(value: Value) -> Result<Value> {
    let pair = |pair: Value| match <[Value; 2]>::try_from(pair.to_vec().unwrap_or_default()) {
        Ok([key, item]) => Ok((key.to_vec().map_or(key, Value::tuple), unpack(item)?)),
        Err(_) => bail!("a key has no value"),
    };
    Ok(match (value.get(TAG), value) {
        (Some(Value::Str(text)), _) => Value::bytes(BASE64_STANDARD.decode(&*text)?),
        (Some(Value::List(pairs)), _) => pairs.iter().map(pair).collect::<Result<Dict>>()?.into(),
        (_, Value::List(list)) => list.iter().map(unpack).collect::<Result<Value>>()?,
        (_, Value::Dict(dict)) => {
            let entry = |(key, item)| Ok((key, unpack(item)?));
            dict.iter().map(entry).collect::<Result<Dict>>()?.into()
        }
        (_, scalar) => scalar,
    })
}
