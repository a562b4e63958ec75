//! The value of a variable, attribute or item that does not exist.
//!
//! Python raises when a strict one is printed, tested, compared or looped over. `Value` has no way
//! to fail there, so the misuse is noted for the thread, and the engine asks after each operation.
//! That also covers filters and functions that have never heard of undefined values.

use std::cell::Cell;
use std::cmp::Ordering;
use std::collections::HashSet;
use std::sync::Arc;

use rsalt_value::{Object, Value};

use crate::objects::{Module, Namespace};
use crate::{Error, ErrorKind, Result, python};

thread_local! {
    static MISUSE: Cell<Option<Error>> = const { Cell::new(None) };
}

pub(crate) fn note_misuse(error: Error) {
    MISUSE.set(MISUSE.take().or(Some(error)));
}

pub(crate) fn take_misuse() -> Result<()> {
    MISUSE.take().map_or(Ok(()), Err)
}

pub(crate) enum Missing {
    /// A variable, and the offset at which it was read.
    Variable(Arc<str>, usize),
    Member {
        owner: Value,
        key: Value,
    },
    Described(String),
}

pub(crate) struct Undefined {
    missing: Missing,
    pub strict: bool,
}

impl Undefined {
    pub fn value(missing: Missing, strict: bool) -> Value {
        Value::object(Self { missing, strict })
    }

    pub fn error(&self) -> Error {
        let error = |message| Error::of_kind(ErrorKind::Undefined, message);
        match &self.missing {
            Missing::Variable(name, at) => {
                error(format!("'{name}' is undefined")).about_variable(name.clone(), *at)
            }
            Missing::Described(message) => error(message.clone()),
            Missing::Member { owner, key } => {
                let kind = if owner.is_none() {
                    "None".into()
                } else {
                    format!("{} object", owner.type_name())
                };
                let message = match (owner.downcast_ref::<Module>(), key.as_str()) {
                    (Some(module), _) => format!(
                        "the template '{}' does not export the name {}",
                        module.name,
                        key.repr()
                    ),
                    (_, Some(_)) => format!("'{kind}' has no attribute {}", key.repr()),
                    (_, None) => format!("{kind} has no element {}", key.repr()),
                };
                error(message).suggest(key.as_str().unwrap_or_default(), member_names(owner))
            }
        }
    }

    fn touch(&self) {
        if self.strict {
            note_misuse(self.error());
        }
    }
}

fn member_names(owner: &Value) -> Vec<String> {
    let entries = (owner.as_dict())
        .or_else(|| owner.downcast_ref::<Module>().map(|module| &module.exports))
        .or_else(|| {
            owner
                .downcast_ref::<Namespace>()
                .map(|namespace| &namespace.0)
        });
    let mut names: Vec<String> = python::method_names(owner).map(str::to_owned).collect();
    if let Some(entries) = entries {
        // A hint is not worth computing deferred entries for.
        names.extend(
            entries
                .loaded()
                .keys()
                .iter()
                .map(Value::to_string)
                .chain(entries.deferred_names()),
        );
    }
    names
}

impl Object for Undefined {
    fn type_name(&self) -> &str {
        "Undefined"
    }

    fn repr(&self) -> String {
        "Undefined".into()
    }

    fn display(&self) -> String {
        self.touch();
        String::new()
    }

    fn iterate(&self) -> Option<Vec<Value>> {
        self.touch();
        Some(Vec::new())
    }

    fn compare(&self, other: &Value) -> Option<Ordering> {
        self.touch();
        other
            .downcast_ref::<Self>()
            .filter(|other| !other.strict)
            .map(|_| Ordering::Equal)
    }

    fn to_plain(&self) -> Option<Value> {
        self.touch();
        None
    }
}

pub fn is_undefined(value: &Value) -> bool {
    value.downcast_ref::<Undefined>().is_some()
}

/// Fails on an undefined value, strict or not.
pub(crate) fn defined(value: &Value) -> Result<&Value> {
    value
        .downcast_ref::<Undefined>()
        .map_or(Ok(value), |undefined| Err(undefined.error()))
}

/// Fails if `value`, or anything in it, is strictly undefined.
pub fn require_defined(value: &Value) -> Result<()> {
    let (mut pending, mut seen) = (vec![value.clone()], HashSet::new());
    while let Some(value) = pending.pop() {
        match &value {
            Value::List(list) if seen.insert(list.id()) => pending.extend(list),
            Value::Dict(dict) if seen.insert(dict.id()) => {
                pending.extend(dict.loaded_entries().into_iter().map(|(_, value)| value))
            }
            Value::Tuple(items) if value.identity().is_some_and(|id| seen.insert(id)) => {
                pending.extend_from_slice(items)
            }
            _ if value
                .downcast_ref::<Undefined>()
                .is_some_and(|undefined| undefined.strict) =>
            {
                return defined(&value).map(drop);
            }
            _ => {}
        }
    }
    Ok(())
}
