use std::any::Any;
use std::cmp::Ordering;
use std::fmt;

use crate::{Args, Error, Result, Value};

/// A value that is not plain data: a function, a date, a set. Only `type_name` is required.
pub trait Object: Any + Send + Sync {
    /// The name of the Python type that this stands for.
    fn type_name(&self) -> &str;

    /// Python's `repr`.
    fn repr(&self) -> String {
        match self.to_plain() {
            Some(plain) => plain.repr(),
            None => format!("<{} object>", self.type_name()),
        }
    }

    /// Python's `str`.
    fn display(&self) -> String {
        self.as_str().map_or_else(|| self.repr(), str::to_owned)
    }

    /// The text, for a subclass of `str`.
    fn as_str(&self) -> Option<&str> {
        None
    }

    /// `object.name`
    fn attr(&self, _name: &str) -> Option<Value> {
        None
    }

    /// `object[key]`
    fn item(&self, _key: &Value) -> Option<Value> {
        None
    }

    /// Whether [`Object::call`] is implemented.
    fn is_callable(&self) -> bool {
        false
    }

    /// `object(args)`
    fn call(&self, _args: Args) -> Result<Value> {
        Err(Error::new(format!(
            "'{}' object is not callable",
            self.type_name()
        )))
    }

    /// What a loop over the object yields.
    fn iterate(&self) -> Option<Vec<Value>> {
        None
    }

    /// `item in object`, where that is not a search of [`Object::iterate`].
    fn contains(&self, _item: &Value) -> Option<bool> {
        None
    }

    fn is_truthy(&self) -> bool {
        match self.as_str() {
            Some(text) => !text.is_empty(),
            None => self.iterate().is_none_or(|items| !items.is_empty()),
        }
    }

    /// Order against, and equality with, another value.
    fn compare(&self, _other: &Value) -> Option<Ordering> {
        None
    }

    /// `object <operator> other`, such as `+`; the other way round if `reflected`.
    fn operate(&self, _operator: &str, _other: &Value, _reflected: bool) -> Option<Result<Value>> {
        None
    }

    /// The plain data that stands for the object when it is serialised.
    fn to_plain(&self) -> Option<Value> {
        self.as_str().map(Value::from)
    }
}

impl dyn Object {
    pub fn downcast_ref<T: Object>(&self) -> Option<&T> {
        (self as &dyn Any).downcast_ref()
    }
}

impl fmt::Debug for dyn Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.repr())
    }
}

pub(crate) struct Function<F>(pub F);

impl<F: Fn(Args) -> Result<Value> + Send + Sync + 'static> Object for Function<F> {
    fn type_name(&self) -> &str {
        "function"
    }

    fn is_callable(&self) -> bool {
        true
    }

    fn call(&self, args: Args) -> Result<Value> {
        (self.0)(args)
    }
}
