//! Values out of serde formats.

use std::fmt;

use serde::de::{self, Deserialize, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};

use crate::{Dict, Error, List, MAX_DEPTH, Value};

/// Formats have no tuples, so a key that arrives as a list was one.
pub(crate) fn hashable(key: &Value) -> Value {
    match key {
        Value::List(items) => Value::tuple(items.iter().map(|item| hashable(&item))),
        _ => key.clone(),
    }
}

#[derive(Clone, Copy)]
struct AtDepth(usize);

impl<'de> DeserializeSeed<'de> for AtDepth {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, source: D) -> Result<Value, D::Error> {
        if self.0 > MAX_DEPTH {
            return Err(de::Error::custom(Error::too_deep()));
        }
        source.deserialize_any(self)
    }
}

macro_rules! scalars {
    ($($method:ident($type:ty))*) => {$(
        fn $method<E>(self, value: $type) -> Result<Value, E> {
            Ok(value.into())
        }
    )*};
}

impl<'de> Visitor<'de> for AtDepth {
    type Value = Value;

    scalars! { visit_bool(bool) visit_i64(i64) visit_u64(u64) visit_i128(i128) visit_f64(f64) visit_str(&str) }

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("plain data")
    }

    fn visit_u128<E: de::Error>(self, number: u128) -> Result<Value, E> {
        number.try_into().map(Value::Int).map_err(E::custom)
    }

    fn visit_bytes<E>(self, bytes: &[u8]) -> Result<Value, E> {
        Ok(Value::bytes(bytes))
    }

    fn visit_none<E>(self) -> Result<Value, E> {
        Ok(Value::None)
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::None)
    }

    fn visit_some<D: Deserializer<'de>>(self, source: D) -> Result<Value, D::Error> {
        AtDepth(self.0 + 1).deserialize(source)
    }

    fn visit_newtype_struct<D: Deserializer<'de>>(self, source: D) -> Result<Value, D::Error> {
        self.visit_some(source)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut source: A) -> Result<Value, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = source.next_element_seed(AtDepth(self.0 + 1))? {
            items.push(item);
        }
        Ok(List::from_vec(items).into())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut source: A) -> Result<Value, A::Error> {
        // The count is the sender's word.
        let room = source.size_hint().unwrap_or(0).min(16);
        let (dict, inner) = (Dict::with_capacity(room), AtDepth(self.0 + 1));
        while let Some((key, value)) = source.next_entry_seed(inner, inner)? {
            let is_list = matches!(key, Value::List(_));
            dict.insert(if is_list { hashable(&key) } else { key }, value);
        }
        Ok(dict.into())
    }
}

impl<'de> Deserialize<'de> for Value {
    fn deserialize<D: Deserializer<'de>>(source: D) -> Result<Self, D::Error> {
        AtDepth(0).deserialize(source)
    }
}

impl<'de> Deserialize<'de> for List {
    fn deserialize<D: Deserializer<'de>>(source: D) -> Result<Self, D::Error> {
        match Value::deserialize(source)? {
            Value::List(list) => Ok(list),
            other => Err(de::Error::custom(format!(
                "expected a list, found {}",
                other.type_name()
            ))),
        }
    }
}

impl<'de> Deserialize<'de> for Dict {
    fn deserialize<D: Deserializer<'de>>(source: D) -> Result<Self, D::Error> {
        match Value::deserialize(source)? {
            Value::Dict(dict) => Ok(dict),
            other => Err(de::Error::custom(format!(
                "expected a dict, found {}",
                other.type_name()
            ))),
        }
    }
}
