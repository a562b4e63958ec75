//! Reads the arguments of built-in filters, tests and methods.

use rsalt_value::{Args, Value};

use crate::error::bail;
use crate::undefined::defined;
use crate::{Error, Result};

/// One parameter, and its argument if it got one.
pub(crate) struct Param {
    name: &'static str,
    pub value: Option<Value>,
}

pub(crate) fn bind<const N: usize>(args: Args, names: [&'static str; N]) -> Result<[Param; N]> {
    if args.positional.len() > N {
        bail!(
            "takes at most {N} argument(s), but {} were given",
            args.positional.len()
        );
    }
    let mut positional = args.positional.into_iter();
    let mut params = names.map(|name| Param {
        name,
        value: positional.next(),
    });
    for (name, value) in args.named {
        let Some(param) = params.iter_mut().find(|param| param.name == name) else {
            return Err(
                Error::new(format!("got an unexpected keyword argument '{name}'"))
                    .suggest(&name, names),
            );
        };
        if param.value.replace(value).is_some() {
            bail!("got multiple values for argument '{name}'");
        }
    }
    Ok(params)
}

pub(crate) fn no_args(args: Args) -> Result<()> {
    bind(args, []).map(drop)
}

/// The only argument, which is required.
pub(crate) fn one_arg(args: Args, name: &'static str) -> Result<Value> {
    let [param] = bind(args, [name])?;
    param.required().cloned()
}

impl Param {
    pub fn required(&self) -> Result<&Value> {
        self.value
            .as_ref()
            .ok_or_else(|| format!("missing required argument '{}'", self.name).into())
    }

    /// The argument, unless it is absent or `None`.
    pub fn given(&self) -> Option<&Value> {
        self.value.as_ref().filter(|value| !value.is_none())
    }

    pub fn or(self, default: impl Into<Value>) -> Value {
        self.value.unwrap_or_else(|| default.into())
    }

    pub fn flag(&self) -> bool {
        self.value.as_ref().is_some_and(Value::is_truthy)
    }

    pub fn flag_or(&self, default: bool) -> bool {
        self.value.as_ref().map_or(default, Value::is_truthy)
    }

    pub fn text(&self) -> Result<&str> {
        text(self.required()?)
    }

    pub fn optional_text(&self) -> Result<Option<&str>> {
        self.given().map(text).transpose()
    }

    pub fn int(&self) -> Result<i64> {
        int(self.required()?)
    }

    pub fn int_or(&self, default: i64) -> Result<i64> {
        self.value.as_ref().map_or(Ok(default), int)
    }

    pub fn optional_int(&self) -> Result<Option<i64>> {
        self.given().map(int).transpose()
    }
}

pub(crate) fn text(value: &Value) -> Result<&str> {
    defined(value)?
        .as_str()
        .ok_or_else(|| format!("expected a string, got {}", value.type_name()).into())
}

/// An int or bool as a size or position; one past 64 bits is as good as the largest.
pub(crate) fn int(value: &Value) -> Result<i64> {
    match defined(value)? {
        Value::Bool(flag) => Ok((*flag).into()),
        Value::Int(number) => Ok((*number).clamp((-i64::MAX).into(), i64::MAX.into()) as i64),
        _ => bail!(
            "'{}' object cannot be interpreted as an integer",
            value.type_name()
        ),
    }
}

/// A count, where a negative one means zero.
pub(crate) fn size(number: i64) -> usize {
    usize::try_from(number.max(0)).unwrap_or(usize::MAX)
}
