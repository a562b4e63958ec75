use std::cmp::Ordering;

use rsalt_value::{Args, Dict, Object, Value};

use super::{View, ViewKind};
use crate::Result;
use crate::error::bail;
use crate::params::{no_args, one_arg};
use crate::python::{hashable, iterate};

/// Python's `set`, except that it keeps its items in the order in which they were added.
pub struct Set(Dict);

impl Set {
    pub(crate) const METHODS: [&str; 17] = [
        "add",
        "clear",
        "copy",
        "difference",
        "difference_update",
        "discard",
        "intersection",
        "intersection_update",
        "isdisjoint",
        "issubset",
        "issuperset",
        "pop",
        "remove",
        "symmetric_difference",
        "symmetric_difference_update",
        "union",
        "update",
    ];

    /// Fails on a list or dict among the items.
    pub fn value(items: impl IntoIterator<Item = Value>) -> Result<Value> {
        Self::new(items).map(Value::object)
    }

    fn new(items: impl IntoIterator<Item = Value>) -> Result<Self> {
        items
            .into_iter()
            .map(|item| Ok((hashable(&item)?.clone(), ())))
            .collect::<Result<_>>()
            .map(Self)
    }

    pub(crate) fn from_view(view: &View) -> Option<Self> {
        Self::new(view.iterate().filter(|_| view.1 != ViewKind::Values)?).ok()
    }

    /// A set, or the keys or items of a dict.
    pub(crate) fn like(value: &Value) -> Option<Self> {
        match value.downcast_ref::<Self>() {
            Some(set) => Some(Self(set.0.clone())),
            None => Self::from_view(value.downcast_ref()?),
        }
    }

    fn has(&self, item: &Value) -> bool {
        self.0.get_value(item).is_some()
    }

    /// The items that are, or are not, in `other` too.
    fn select(&self, other: &Self, shared: bool) -> Dict {
        self.0
            .iter()
            .filter(|(item, _)| other.has(item) == shared)
            .collect()
    }

    fn is_subset(&self, other: &Self) -> bool {
        self.select(other, false).is_empty()
    }

    fn combine(&self, operation: &str, others: &[Value]) -> Result<Self> {
        others
            .iter()
            .try_fold(Self(self.0.shallow_copy()), |set, other| {
                let other = Self::new(iterate(other)?)?;
                Ok(Self(match operation {
                    "intersection" => set.select(&other, true),
                    "difference" => set.select(&other, false),
                    "symmetric_difference" => set
                        .select(&other, false)
                        .iter()
                        .chain(other.select(&set, false))
                        .collect(),
                    _ => set.0.iter().chain(other.0).collect(),
                }))
            })
    }

    pub(crate) fn difference(left: &Value, right: &Value) -> Result<Value> {
        Self::new(iterate(left)?)?
            .combine("difference", std::slice::from_ref(right))
            .map(Value::object)
    }

    pub(crate) fn call_method(&self, name: &str, args: Args) -> Result<Value> {
        let other = |args| Self::new(iterate(&one_arg(args, "other")?)?);
        match name {
            "add" => drop(self.0.insert(hashable(&one_arg(args, "item")?)?, ())),
            "clear" => no_args(args).map(|()| self.0.clear())?,
            "discard" | "remove" => {
                let item = one_arg(args, "item")?;
                if self.0.remove_value(&item).is_none() && name == "remove" {
                    bail!("{} is not in the set", item.repr());
                }
            }
            "pop" => return Ok(self.0.pop().ok_or("pop from an empty set")?.0),
            "isdisjoint" => return Ok(self.select(&other(args)?, true).is_empty().into()),
            "issubset" => return Ok(self.is_subset(&other(args)?).into()),
            "issuperset" => return Ok(other(args)?.is_subset(self).into()),
            _ if name.ends_with("update") => {
                let combined = self.combine(name.trim_end_matches("_update"), &args.positional)?;
                self.0.clear();
                self.0.update(&combined.0);
            }
            _ => return self.combine(name, &args.positional).map(Value::object),
        }
        Ok(Value::None)
    }
}

impl Object for Set {
    fn type_name(&self) -> &str {
        "set"
    }

    fn repr(&self) -> String {
        let items: Vec<String> = self.0.keys().iter().map(Value::repr).collect();
        if items.is_empty() {
            "set()".into()
        } else {
            format!("{{{}}}", items.join(", "))
        }
    }

    fn iterate(&self) -> Option<Vec<Value>> {
        Some(self.0.keys())
    }

    fn contains(&self, item: &Value) -> Option<bool> {
        Some(self.has(item))
    }

    fn compare(&self, other: &Value) -> Option<Ordering> {
        let other = Self::like(other)?;
        match (self.is_subset(&other), other.is_subset(self)) {
            (false, false) => None,
            (within, around) => Some(around.cmp(&within)),
        }
    }

    fn to_plain(&self) -> Option<Value> {
        Some(self.0.keys().into())
    }
}
