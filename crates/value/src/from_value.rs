//! Serde types out of values.

use std::borrow::Borrow;

use serde::de::value::MapAccessDeserializer;
use serde::de::{
    DeserializeOwned, DeserializeSeed, Deserializer, IntoDeserializer, MapAccess, SeqAccess,
    Visitor,
};

use crate::{Dict, Error, MAX_DEPTH, Result, Value};

/// Reads a typed value. An error names the field at fault.
pub fn from_value<T: DeserializeOwned>(value: impl Borrow<Value>) -> Result<T> {
    T::deserialize(Reader {
        value: value.borrow().clone(),
        depth: 0,
    })
}

struct Reader {
    value: Value,
    depth: usize,
}

impl<'de> Deserializer<'de> for Reader {
    type Error = Error;

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf unit
        unit_struct seq tuple tuple_struct map identifier
    }

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        if self.depth > MAX_DEPTH {
            return Err(Error::too_deep());
        }
        let depth = self.depth + 1;
        match &self.value {
            Value::None => visitor.visit_unit(),
            Value::Bool(flag) => visitor.visit_bool(*flag),
            Value::Int(number) => match (self.value.as_u64(), self.value.as_i64()) {
                (Some(number), _) => visitor.visit_u64(number),
                (_, Some(number)) => visitor.visit_i64(number),
                _ => visitor.visit_i128(*number),
            },
            Value::Float(number) => visitor.visit_f64(*number),
            Value::Str(text) => visitor.visit_str(text),
            Value::Bytes(bytes) => visitor.visit_bytes(bytes),
            Value::List(list) => read_items(list.to_vec(), depth, visitor),
            Value::Tuple(items) => read_items(items.to_vec(), depth, visitor),
            Value::Dict(dict) => visitor.visit_map(Entries::new(dict, depth)),
            Value::Object(object) => match object.to_plain() {
                Some(value) => Reader { value, depth }.deserialize_any(visitor),
                None => Err(Error::new(format!(
                    "a '{}' object is not data",
                    object.type_name()
                ))),
            },
        }
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        if self.value.is_none() {
            visitor.visit_none()
        } else {
            visitor.visit_some(self)
        }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        visitor: V,
    ) -> Result<V::Value> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        _: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        // Serde would fill the fields from a list by position, which hides a mistake.
        match self.value {
            Value::List(_) | Value::Tuple(_) => Err(Error::new("expected a dict, found a list")),
            _ => self.deserialize_any(visitor),
        }
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        match (&self.value, self.value.as_str()) {
            (_, Some(name)) => visitor.visit_enum(name.into_deserializer()),
            (Value::Dict(dict), _) if dict.len() == 1 => visitor.visit_enum(
                MapAccessDeserializer::new(Entries::new(dict, self.depth + 1)),
            ),
            (other, _) => Err(Error::new(format!(
                "expected one of `{}`, found {}",
                variants.join("`, `"),
                other.type_name()
            ))),
        }
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_unit()
    }
}

fn read_items<'de, V: Visitor<'de>>(
    items: Vec<Value>,
    depth: usize,
    visitor: V,
) -> Result<V::Value> {
    let mut items = Items {
        rest: items.into_iter().enumerate(),
        depth,
    };
    let result = visitor.visit_seq(&mut items)?;
    match items.rest.next() {
        Some((expected, _)) => Err(Error::new(format!("expected only {expected} items"))),
        None => Ok(result),
    }
}

struct Items {
    rest: std::iter::Enumerate<std::vec::IntoIter<Value>>,
    depth: usize,
}

impl<'de> SeqAccess<'de> for Items {
    type Error = Error;

    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        let Some((index, value)) = self.rest.next() else {
            return Ok(None);
        };
        let item = seed.deserialize(Reader {
            value,
            depth: self.depth,
        });
        item.map(Some)
            .map_err(|error| error.inside(format_args!("[{index}]")))
    }
}

struct Entries {
    rest: std::vec::IntoIter<(Value, Value)>,
    current: (Value, Value),
    depth: usize,
}

impl Entries {
    fn new(dict: &Dict, depth: usize) -> Self {
        Self {
            rest: dict.iter(),
            current: Default::default(),
            depth,
        }
    }
}

impl<'de> MapAccess<'de> for Entries {
    type Error = Error;

    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        let Some(entry) = self.rest.next() else {
            return Ok(None);
        };
        self.current = entry;
        seed.deserialize(Reader {
            value: self.current.0.clone(),
            depth: self.depth,
        })
        .map(Some)
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value> {
        let (key, value) = std::mem::take(&mut self.current);
        seed.deserialize(Reader {
            value,
            depth: self.depth,
        })
        .map_err(|error| error.inside(key))
    }
}
