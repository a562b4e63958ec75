//! Values into serde formats, and serde types into values.

use std::cell::Cell;

use serde::ser::{self, Error as _, Serialize, Serializer};

use crate::{Dict, Error, List, MAX_DEPTH, MAX_VALUES, Result, Value, json};

/// The newtype name by which [`to_value`] knows that it meets a `Value` and must keep it exact.
const MARKER: &str = "rsalt_value::Value";

/// A value, its depth, and how many values have been written.
struct Nested<'a>(&'a Value, usize, &'a Cell<usize>);

impl Serialize for Nested<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let &Nested(value, depth, written) = self;
        if depth > MAX_DEPTH {
            return Err(S::Error::custom(Error::too_deep()));
        }
        if written.replace(written.get() + 1) > MAX_VALUES {
            let message = format_args!("the data holds more than {MAX_VALUES} values");
            return Err(S::Error::custom(message));
        }
        let textual = out.is_human_readable();
        match value {
            Value::None => out.serialize_none(),
            Value::Bool(flag) => out.serialize_bool(*flag),
            Value::Int(number) => match (value.as_i64(), value.as_u64()) {
                (Some(number), _) => out.serialize_i64(number),
                (_, Some(number)) => out.serialize_u64(number),
                _ => out.serialize_i128(*number),
            },
            Value::Float(number) => out.serialize_f64(*number),
            Value::Str(text) => out.serialize_str(text),
            Value::Bytes(bytes) if textual => out.serialize_str(&String::from_utf8_lossy(bytes)),
            Value::Bytes(bytes) => out.serialize_bytes(bytes),
            Value::List(list) => out.collect_seq(
                list.to_vec()
                    .iter()
                    .map(|item| Nested(item, depth + 1, written)),
            ),
            Value::Tuple(items) => {
                out.collect_seq(items.iter().map(|item| Nested(item, depth + 1, written)))
            }
            Value::Dict(dict) => {
                let mut entries = dict.entries();
                for (key, _) in entries
                    .iter_mut()
                    .filter(|(key, _)| textual && key.as_str().is_none())
                {
                    *key = json::key_text(key)
                        .unwrap_or_else(|| key.to_string())
                        .into();
                }
                out.collect_map(
                    entries.iter().map(|(k, v)| {
                        (Nested(k, depth + 1, written), Nested(v, depth + 1, written))
                    }),
                )
            }
            Value::Object(object) => match object.to_plain() {
                Some(plain) => Nested(&plain, depth + 1, written).serialize(out),
                None => Err(S::Error::custom(format!(
                    "a '{}' object is not data",
                    object.type_name()
                ))),
            },
        }
    }
}

/// Tuples become lists. Text formats get text for keys and, lossily, for bytes.
impl Serialize for Value {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.serialize_newtype_struct(MARKER, &Nested(self, 0, &Cell::new(0)))
    }
}

impl Serialize for List {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        Value::from(self).serialize(out)
    }
}

impl Serialize for Dict {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        Value::from(self).serialize(out)
    }
}

/// Turns any serialisable type into a value, shaped as it would be in JSON.
pub fn to_value(source: impl Serialize) -> Result<Value> {
    source.serialize(Builder { textual: true })
}

#[derive(Clone, Copy)]
struct Builder {
    textual: bool,
}

/// The items of a sequence, or the alternating keys and values of a map.
struct Parts {
    builder: Builder,
    items: Vec<Value>,
    variant: Option<&'static str>,
}

impl Builder {
    fn parts(self, variant: Option<&'static str>) -> Result<Parts> {
        Ok(Parts {
            builder: self,
            items: Vec::new(),
            variant,
        })
    }
}

impl Parts {
    fn add<T: Serialize + ?Sized>(&mut self, item: &T) -> Result<()> {
        self.items.push(item.serialize(self.builder)?);
        Ok(())
    }

    fn into_list(self) -> Result<Value> {
        Ok(tagged(self.variant, self.items.into()))
    }

    fn into_dict(self) -> Result<Value> {
        let dict: Dict = self
            .items
            .chunks_exact(2)
            .map(|pair| (crate::de::hashable(&pair[0]), &pair[1]))
            .collect();
        Ok(tagged(self.variant, dict.into()))
    }
}

fn tagged(variant: Option<&str>, value: Value) -> Value {
    match variant {
        Some(variant) => crate::dict! { variant => value }.into(),
        None => value,
    }
}

macro_rules! scalars {
    ($($method:ident($type:ty))*) => {$(
        fn $method(self, value: $type) -> Result<Value> {
            Ok(value.into())
        }
    )*};
}

macro_rules! containers {
    ($($kind:ident $method:ident($($type:ty),*);)*) => {$(
        type $kind = Parts;

        fn $method(self, $(_: $type),*) -> Result<Parts> {
            self.parts(None)
        }
    )*};
}

impl Serializer for Builder {
    type Ok = Value;
    type Error = Error;
    type SerializeTupleVariant = Parts;
    type SerializeStructVariant = Parts;

    scalars! {
        serialize_bool(bool) serialize_i8(i8) serialize_i16(i16) serialize_i32(i32) serialize_i64(i64)
        serialize_i128(i128) serialize_u8(u8) serialize_u16(u16) serialize_u32(u32) serialize_u64(u64)
        serialize_f32(f32) serialize_f64(f64) serialize_char(char) serialize_str(&str)
    }

    containers! {
        SerializeSeq serialize_seq(Option<usize>);
        SerializeTuple serialize_tuple(usize);
        SerializeTupleStruct serialize_tuple_struct(&'static str, usize);
        SerializeMap serialize_map(Option<usize>);
        SerializeStruct serialize_struct(&'static str, usize);
    }

    fn is_human_readable(&self) -> bool {
        self.textual
    }

    fn serialize_bytes(self, bytes: &[u8]) -> Result<Value> {
        Ok(Value::bytes(bytes))
    }

    fn serialize_none(self) -> Result<Value> {
        Ok(Value::None)
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Result<Value> {
        value.serialize(self)
    }

    fn serialize_unit(self) -> Result<Value> {
        Ok(Value::None)
    }

    fn serialize_unit_struct(self, _: &'static str) -> Result<Value> {
        Ok(Value::None)
    }

    fn serialize_unit_variant(
        self,
        _: &'static str,
        _: u32,
        variant: &'static str,
    ) -> Result<Value> {
        Ok(variant.into())
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(
        self,
        name: &'static str,
        value: &T,
    ) -> Result<Value> {
        value.serialize(Builder {
            textual: name != MARKER,
        })
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        _: &'static str,
        _: u32,
        variant: &'static str,
        value: &T,
    ) -> Result<Value> {
        Ok(tagged(Some(variant), value.serialize(self)?))
    }

    fn serialize_tuple_variant(
        self,
        _: &'static str,
        _: u32,
        variant: &'static str,
        _: usize,
    ) -> Result<Parts> {
        self.parts(Some(variant))
    }

    fn serialize_struct_variant(
        self,
        _: &'static str,
        _: u32,
        variant: &'static str,
        _: usize,
    ) -> Result<Parts> {
        self.parts(Some(variant))
    }
}

macro_rules! collectors {
    ($($kind:ident: $($method:ident($($field:ident)?))+ => $finish:ident;)*) => {$(
        impl ser::$kind for Parts {
            type Ok = Value;
            type Error = Error;

            $(fn $method<T: Serialize + ?Sized>(&mut self, $($field: &'static str,)? value: &T) -> Result<()> {
                $(self.add($field)?;)?
                self.add(value)
            })+

            fn end(self) -> Result<Value> {
                self.$finish()
            }
        }
    )*};
}

collectors! {
    SerializeSeq: serialize_element() => into_list;
    SerializeTuple: serialize_element() => into_list;
    SerializeTupleStruct: serialize_field() => into_list;
    SerializeTupleVariant: serialize_field() => into_list;
    SerializeMap: serialize_key() serialize_value() => into_dict;
    SerializeStruct: serialize_field(name) => into_dict;
    SerializeStructVariant: serialize_field(name) => into_dict;
}
