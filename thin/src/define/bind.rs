//! Matches the values of one call to a signature.

use rsalt_arguments::Bound;
use rsalt_diagnostic::closest_name;
use rsalt_value::{Args, Dict, Value};

use super::{Arg, Signature};
use crate::error::{Error, ErrorKind, Result};

/// A struct of arguments. Derive it.
pub trait Arguments: Sized {
    const SIGNATURE: &'static Signature;

    fn take(given: &mut Given) -> Result<Self>;

    /// Builds the struct as a call with these arguments would, so that one function or state can
    /// use another without spelling out every default.
    fn bind(args: Args) -> Result<Self> {
        Self::take(&mut Given::bind("the call", Self::SIGNATURE, args)?)
    }
}

/// The values of one call, each under the name of its parameter.
pub struct Given {
    bound: Bound,
    extra: Dict,
    /// The place of the parameter that is likely to be taken next.
    next: usize,
    /// About stray arguments, each with the argument's name.
    pub warnings: Vec<(String, String)>,
}

impl Given {
    pub fn bind(callee: &str, signature: &'static Signature, args: Args) -> Result<Self> {
        let count = args.positional.len();
        let mut bound = Bound::new(signature.flat(), args);
        if !bound.surplus.is_empty() {
            let most = count - bound.surplus.len();
            return Err(Error::invalid(format!(
                "{callee} takes at most {most} positional arguments ({count} given)"
            )));
        }
        if let Some(name) = bound.repeated {
            let message = format!("{callee} got multiple values for argument '{name}'");
            return Err(Error::invalid(message));
        }
        let strays = std::mem::take(&mut bound.strays);
        let mut given = Self {
            bound,
            extra: Dict::new(),
            next: 0,
            warnings: Vec::new(),
        };
        if !strays.is_empty() {
            given.bind_strays(callee, signature, strays)?;
        }
        match given.bound.missing() {
            Some(name) => Err(Error::invalid(format!(
                "{callee} needs the argument '{name}'"
            ))),
            None => Ok(given),
        }
    }

    fn bind_strays(
        &mut self,
        callee: &str,
        signature: &'static Signature,
        strays: Vec<(String, Value)>,
    ) -> Result<()> {
        let ignored = signature.all_ignored();
        let unsupported = signature.all_unsupported();
        for (key, value) in strays {
            if ignored.contains(&key.as_str()) || key.starts_with("__pub_") {
                continue;
            }
            if unsupported.iter().any(|(name, _)| *name == key) {
                if !signature.refuses(&key, &value) {
                    continue;
                }
                let message = format!("The argument '{key}' of {callee} is not supported");
                return Err(Error::new(message));
            }
            let hint = closest_name(&key, signature.params().map(|param| param.name))
                .map(|name| format!(". Did you mean '{name}'?"));
            if signature.takes_extra() {
                if let Some(hint) = hint {
                    let warning = format!("'{key}' is not an argument of {callee} itself{hint}");
                    self.warnings.push((key.clone(), warning));
                }
                self.extra.insert(key, value);
                continue;
            }
            let hint = hint.unwrap_or_default();
            if signature.strict {
                let message =
                    format!("'{key}' is an invalid keyword argument for '{callee}'{hint}");
                return Err(Error::invalid(message));
            }
            let warning = format!("{callee} has no argument '{key}', so it was ignored{hint}");
            self.warnings.push((key, warning));
        }
        Ok(())
    }

    pub fn take<T: Arg>(&mut self, name: &str) -> Result<T> {
        convert(name, self.value_of(name).unwrap_or(Value::None))
    }

    /// Definitions take their arguments in the signature's order, so there is seldom a search.
    fn value_of(&mut self, name: &str) -> Option<Value> {
        match self.bound.params.get(self.next) {
            Some((param, value)) if param.name == name => {
                self.next += 1;
                value.clone()
            }
            _ => self.bound.get(name).cloned(),
        }
    }

    /// A null stands for the default, unless the type has a meaning for it.
    pub fn take_or<T: Arg>(&mut self, name: &str, default: Value) -> Result<T> {
        let value = self.value_of(name);
        let value = value.filter(|value| T::ABSENT.is_some() || !matches!(value, Value::None));
        convert(name, value.unwrap_or(default))
    }

    pub fn rest<T: Arg>(&mut self, name: &str) -> Result<T> {
        convert(name, Value::from(std::mem::take(&mut self.bound.rest)))
    }

    pub fn extra(&mut self) -> Dict {
        self.extra.clone()
    }
}

fn convert<T: Arg>(name: &str, value: Value) -> Result<T> {
    T::from_value(value).map_err(|error| blame(name, error))
}

fn blame(name: &str, mut error: Error) -> Error {
    if error.kind == ErrorKind::Invalid {
        error.message = format!("Invalid value for '{name}': {}", error.message);
    }
    error
}

/// A call with these named arguments.
pub fn named(kwargs: &Dict) -> Args {
    Args {
        positional: Vec::new(),
        named: kwargs
            .iter()
            .map(|(name, value)| (name.to_string(), value))
            .collect(),
    }
}
