//! From what the user wrote to the type that a function wants.

use std::path::PathBuf;

use rsalt_value::{Dict, Value};

/// A type that an argument can have.
pub trait Arg: Sized {
    /// If the argument may be left out, how the manual shows that. It is then read from `None`.
    const ABSENT: Option<&'static str> = None;

    /// [`Error::invalid`](crate::error::Error::invalid) is shown after the argument's name, and
    /// any other error as it is, for the messages of Salt that name the argument themselves.
    fn from_value(value: Value) -> crate::error::Result<Self>;
}

/// The error for a value of the wrong type. It leaves the value out, which may be a secret.
pub fn expected(wanted: &str, found: &Value) -> crate::error::Error {
    let found = match found {
        Value::None => "nothing",
        Value::Bool(_) => "a boolean",
        Value::Int(_) => "an integer",
        Value::Float(_) => "a decimal number",
        Value::Str(_) => "other text",
        Value::Bytes(_) => "binary data",
        Value::List(_) | Value::Tuple(_) => "a list",
        Value::Dict(_) => "a dictionary",
        Value::Object(_) => "an object",
    };
    crate::error::Error::invalid(format!("expected {wanted}, found {found}"))
}

type Converted<T> = crate::error::Result<T>;

impl Arg for Value {
    fn from_value(value: Value) -> Converted<Self> {
        Ok(value)
    }
}

/// YAML reads `version: 2` as a number, so any scalar is taken as its text.
impl Arg for String {
    fn from_value(value: Value) -> Converted<Self> {
        match &value {
            Value::Str(_) | Value::Int(_) | Value::Float(_) | Value::Bool(_) => {
                Ok(value.to_string())
            }
            Value::Bytes(bytes) => {
                Self::from_utf8(bytes.to_vec()).map_err(|_| expected("text", &value))
            }
            Value::Object(_) => Ok(value.to_string()),
            _ => Err(expected("text", &value)),
        }
    }
}

impl Arg for PathBuf {
    fn from_value(value: Value) -> Converted<Self> {
        String::from_value(value).map(Self::from)
    }
}

impl Arg for bool {
    const ABSENT: Option<&'static str> = Some("False");

    fn from_value(value: Value) -> Converted<Self> {
        match value.as_str().map(str::to_ascii_lowercase).as_deref() {
            Some("true" | "yes" | "on" | "1") => Ok(true),
            Some("false" | "no" | "off" | "0" | "none" | "") => Ok(false),
            Some(_) => Err(expected("True or False", &value)),
            None => Ok(value.is_truthy()),
        }
    }
}

macro_rules! integer_args {
    ($($integer:ty),*) => {$(
        impl Arg for $integer {
            fn from_value(value: Value) -> Converted<Self> {
                let number = integer(&value)?;
                Self::try_from(number)
                    .map_err(|_| crate::error::Error::invalid(format!("{number} is out of range")))
            }
        }
    )*};
}
integer_args!(i32, i64, u16, u32, u64, usize);

fn integer(value: &Value) -> Converted<i128> {
    match value {
        Value::Int(number) => Some(*number),
        Value::Bool(flag) => Some(i128::from(*flag)),
        Value::Float(number) if number.fract() == 0.0 => Some(*number as i128),
        Value::Str(text) => text.trim().parse().ok(),
        _ => None,
    }
    .ok_or_else(|| expected("an integer", value))
}

impl Arg for f64 {
    fn from_value(value: Value) -> Converted<Self> {
        match &value {
            Value::Int(number) => Some(*number as f64),
            Value::Float(number) => Some(*number),
            Value::Str(text) => text.trim().parse().ok(),
            _ => None,
        }
        .ok_or_else(|| expected("a number", &value))
    }
}

/// A number of seconds.
impl Arg for std::time::Duration {
    fn from_value(value: Value) -> Converted<Self> {
        Self::try_from_secs_f64(f64::from_value(value)?)
            .map_err(|_| crate::error::Error::invalid("expected a number of seconds, from zero up"))
    }
}

/// Also read from a list of dictionaries, as SLS files often write them.
impl Arg for Dict {
    const ABSENT: Option<&'static str> = Some("None");

    fn from_value(value: Value) -> Converted<Self> {
        match &value {
            Value::Dict(dict) => Ok(dict.clone()),
            Value::None => Ok(Self::new()),
            Value::List(_) | Value::Tuple(_) => {
                let merged = Self::new();
                for item in Vec::<Value>::from_value(value.clone())? {
                    let part = item
                        .as_dict()
                        .ok_or_else(|| expected("a dictionary", &value))?;
                    for (key, value) in part.entries() {
                        merged.insert(key, value);
                    }
                }
                Ok(merged)
            }
            _ => Err(expected("a dictionary", &value)),
        }
    }
}

impl<T: Arg> Arg for Option<T> {
    const ABSENT: Option<&'static str> = Some("None");

    fn from_value(value: Value) -> Converted<Self> {
        match value {
            Value::None => Ok(None),
            value => T::from_value(value).map(Some),
        }
    }
}

/// A single value stands for a list of one.
impl<T: Arg> Arg for Vec<T> {
    const ABSENT: Option<&'static str> = Some("None");

    fn from_value(value: Value) -> Converted<Self> {
        items(value).into_iter().map(T::from_value).collect()
    }
}

fn items(value: Value) -> Vec<Value> {
    match value {
        Value::None => Vec::new(),
        Value::List(list) => list.to_vec(),
        Value::Tuple(items) => items.to_vec(),
        single => vec![single],
    }
}

/// A list, or one text with commas between the items.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Words(pub Vec<String>);

impl Arg for Words {
    const ABSENT: Option<&'static str> = Some("None");

    fn from_value(value: Value) -> Converted<Self> {
        match value.as_str() {
            Some(text) => {
                let words = text
                    .split(',')
                    .map(str::trim)
                    .filter(|word| !word.is_empty());
                Ok(Self(words.map(str::to_owned).collect()))
            }
            None => Vec::from_value(value).map(Self),
        }
    }
}

impl std::ops::Deref for Words {
    type Target = [String];

    fn deref(&self) -> &[String] {
        &self.0
    }
}
