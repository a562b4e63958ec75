use std::cmp::Ordering;

use parking_lot::Mutex;
use rsalt_value::{Dict, List, Object, Value};

use super::Set;
use crate::undefined::note_misuse;
use crate::{Error, Result, limits};

pub(crate) struct Range {
    pub start: i64,
    pub stop: i64,
    pub step: i64,
}

impl Range {
    pub fn len(&self) -> usize {
        let distance =
            (i128::from(self.stop) - i128::from(self.start)) * i128::from(self.step.signum());
        usize::try_from(
            distance
                .max(0)
                .unsigned_abs()
                .div_ceil(self.step.unsigned_abs().into()),
        )
        .unwrap_or(usize::MAX)
    }

    pub fn get(&self, index: usize) -> Value {
        Value::Int(i128::from(self.start) + index as i128 * i128::from(self.step))
    }
}

impl Object for Range {
    fn type_name(&self) -> &str {
        "range"
    }

    fn repr(&self) -> String {
        match self.step {
            1 => format!("range({}, {})", self.start, self.stop),
            step => format!("range({}, {}, {step})", self.start, self.stop),
        }
    }

    fn attr(&self, name: &str) -> Option<Value> {
        let fields = [
            ("start", self.start),
            ("stop", self.stop),
            ("step", self.step),
        ];
        fields
            .into_iter()
            .find(|(field, _)| *field == name)
            .map(|(_, number)| number.into())
    }

    fn iterate(&self) -> Option<Vec<Value>> {
        Some((0..self.len()).map(|index| self.get(index)).collect())
    }

    fn compare(&self, other: &Value) -> Option<Ordering> {
        (self.iterate() == other.downcast_ref::<Self>()?.iterate()).then_some(Ordering::Equal)
    }

    fn to_plain(&self) -> Option<Value> {
        self.iterate().map(Value::from)
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum ViewKind {
    Keys,
    Values,
    Items,
}

/// The result of `keys()`, `values()` or `items()`, which follows changes to its dict.
pub(crate) struct View(pub Dict, pub ViewKind);

impl Object for View {
    fn type_name(&self) -> &str {
        match self.1 {
            ViewKind::Keys => "dict_keys",
            ViewKind::Values => "dict_values",
            ViewKind::Items => "dict_items",
        }
    }

    fn repr(&self) -> String {
        format!(
            "{}{}({})",
            if self.0.is_ordered() { "o" } else { "" },
            self.type_name(),
            self.to_plain().unwrap_or_default()
        )
    }

    fn iterate(&self) -> Option<Vec<Value>> {
        Some(match self.1 {
            ViewKind::Keys => self.0.keys(),
            ViewKind::Values => self.0.values(),
            ViewKind::Items => self
                .0
                .iter()
                .map(|(key, value)| Value::tuple([key, value]))
                .collect(),
        })
    }

    fn contains(&self, item: &Value) -> Option<bool> {
        (self.1 == ViewKind::Keys).then(|| self.0.get_value(item).is_some())
    }

    fn is_truthy(&self) -> bool {
        !self.0.is_empty()
    }

    fn compare(&self, other: &Value) -> Option<Ordering> {
        Set::from_view(self)?.compare(other)
    }

    fn to_plain(&self) -> Option<Value> {
        self.iterate().map(Value::from)
    }
}

/// What `map`, `select` and their kin return. Like Python's generators it is always true and can
/// be read once. Its items are computed at once, but a failure waits until the reader reaches it.
pub(crate) struct Generator {
    /// Last item first.
    remaining: List,
    failure: Mutex<Option<Error>>,
}

impl Generator {
    pub fn value(produce: impl FnOnce(&mut Vec<Value>) -> Result<()>) -> Value {
        let mut items = Vec::new();
        let result = produce(&mut items);
        let failure = crate::undefined::take_misuse().and(result).err();
        items.reverse();
        Value::object(Self {
            remaining: List::from_vec(items),
            failure: Mutex::new(failure),
        })
    }

    pub fn next(&self) -> Result<Option<Value>> {
        match self.remaining.pop() {
            None => self.failure.lock().take().map_or(Ok(None), Err),
            item => Ok(item),
        }
    }
}

impl Object for Generator {
    fn type_name(&self) -> &str {
        "generator"
    }

    fn iterate(&self) -> Option<Vec<Value>> {
        self.failure
            .lock()
            .clone()
            .into_iter()
            .for_each(note_misuse);
        Some(self.remaining.iter().rev().collect())
    }

    fn is_truthy(&self) -> bool {
        true
    }

    fn to_plain(&self) -> Option<Value> {
        self.iterate().map(Value::from)
    }
}

/// One result of `groupby`: a pair whose halves also have names.
pub(crate) struct Group(pub Value, pub List);

impl Object for Group {
    fn type_name(&self) -> &str {
        "tuple"
    }

    fn attr(&self, name: &str) -> Option<Value> {
        match name {
            "grouper" => Some(self.0.clone()),
            "list" => Some(self.1.clone().into()),
            _ => None,
        }
    }

    fn item(&self, key: &Value) -> Option<Value> {
        crate::python::item(&self.to_plain()?, key)
    }

    fn iterate(&self) -> Option<Vec<Value>> {
        Some(vec![self.0.clone(), self.1.clone().into()])
    }

    fn compare(&self, other: &Value) -> Option<Ordering> {
        // A group's list can be made to hold the group.
        if let Err(error) = limits::check_room() {
            note_misuse(error);
            return Some(Ordering::Equal);
        }
        self.to_plain()?.compare(other)
    }

    fn to_plain(&self) -> Option<Value> {
        self.iterate().map(Value::tuple)
    }
}
