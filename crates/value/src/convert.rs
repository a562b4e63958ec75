use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use indexmap::IndexMap;

use crate::{Dict, List, Object, Value};

macro_rules! from {
    ($($($source:ty),+ => |$name:ident| $value:expr;)*) => {$($(
        impl From<$source> for Value {
            fn from($name: $source) -> Self {
                $value
            }
        }
    )+)*};
}

from! {
    () => |_unit| Value::None;
    bool => |flag| Value::Bool(flag);
    i8, i16, i32, i64, u8, u16, u32, u64 => |number| Value::Int(number.into());
    isize, usize => |number| Value::Int(number as i128);
    i128 => |number| Value::Int(number);
    f32 => |number| Value::Float(number.into());
    f64 => |number| Value::Float(number);
    char => |letter| Value::from(&*letter.encode_utf8(&mut [0; 4]));
    &str, String, Cow<'_, str>, Box<str> => |text| Value::Str(text.into());
    &String => |text| Value::from(text.as_str());
    &&str => |text| Value::from(*text);
    Arc<str> => |text| Value::Str(text);
    &Arc<str> => |text| Value::Str(text.clone());
    &Path, PathBuf, &PathBuf => |path| path.to_string_lossy().into();
    List => |list| Value::List(list);
    &List => |list| Value::List(list.clone());
    Dict => |dict| Value::Dict(dict);
    &Dict => |dict| Value::Dict(dict.clone());
    &Value => |value| value.clone();
    Arc<dyn Object> => |object| Value::Object(object);
}

impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(option: Option<T>) -> Self {
        option.map_or(Value::None, Into::into)
    }
}

/// A list, for `Vec<u8>` too: bytes are made by [`Value::bytes`].
impl<T: Into<Value>> From<Vec<T>> for Value {
    fn from(items: Vec<T>) -> Self {
        items.into_iter().collect()
    }
}

impl<T: Into<Value>, const N: usize> From<[T; N]> for Value {
    fn from(items: [T; N]) -> Self {
        items.into_iter().collect()
    }
}

impl<T: Into<Value> + Clone> From<&[T]> for Value {
    fn from(items: &[T]) -> Self {
        items.iter().cloned().collect()
    }
}

impl<T: Into<Value>> From<BTreeSet<T>> for Value {
    fn from(items: BTreeSet<T>) -> Self {
        items.into_iter().collect()
    }
}

impl<K: Into<Value>, V: Into<Value>> From<BTreeMap<K, V>> for Value {
    fn from(map: BTreeMap<K, V>) -> Self {
        Value::Dict(map.into_iter().collect())
    }
}

impl<K: Into<Value>, V: Into<Value>> From<IndexMap<K, V>> for Value {
    fn from(map: IndexMap<K, V>) -> Self {
        Value::Dict(map.into_iter().collect())
    }
}

/// Collects into a list.
impl<T: Into<Value>> FromIterator<T> for Value {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        Value::List(items.into_iter().collect())
    }
}
