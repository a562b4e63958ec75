//! A date or time that is read only to be written again.

use std::sync::Arc;

use rsalt_value::{Object, Value};

use crate::Scalar;
use crate::scalar::Type;

/// Text in every way, except that it is written without quotes.
pub(crate) struct Timestamp(pub Arc<str>);

impl Timestamp {
    /// The scalar's value, which is a timestamp if it was written as one.
    pub(crate) fn or_value(scalar: &Scalar) -> Value {
        if scalar.plain && Type::of_plain(&scalar.text) == Type::Timestamp {
            Value::object(Self(scalar.text.clone()))
        } else {
            scalar.value.clone()
        }
    }
}

impl Object for Timestamp {
    fn type_name(&self) -> &str {
        "datetime"
    }

    fn as_str(&self) -> Option<&str> {
        Some(&self.0)
    }
}
