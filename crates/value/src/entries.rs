//! The entries of a dict, in order. Most dicts are small, and comparing beats hashing there.

use std::hash::{Hash, Hasher};

use indexmap::{Equivalent, IndexMap};

use crate::Value;
use crate::compare::same_key;

const MOST_UNHASHED: usize = 24;

#[derive(Clone)]
pub(crate) enum Entries {
    Few(Vec<(Value, Value)>),
    Many(Box<IndexMap<Key, Value>>),
}

/// Compares without locking, so that it is safe under the dict's lock.
#[derive(Clone, Hash)]
#[expect(
    clippy::derived_hash_with_manual_eq,
    reason = "the same keys are equal values"
)]
pub(crate) struct Key(Value);

impl PartialEq for Key {
    fn eq(&self, other: &Self) -> bool {
        same_key(&self.0, &other.0, 0)
    }
}

impl Eq for Key {}

/// A key to look for.
#[derive(Clone, Copy)]
pub(crate) enum Wanted<'a> {
    Text(&'a str),
    Other(&'a Value),
}

impl<'a> Wanted<'a> {
    pub fn of(key: &'a Value) -> Self {
        key.as_str().map_or(Self::Other(key), Self::Text)
    }

    #[inline]
    fn is(self, key: &Value) -> bool {
        match (self, key) {
            // Keys of one length mostly differ at their start, which saves the call to compare them.
            (Self::Text(text), Value::Str(key)) => {
                text.len() == key.len()
                    && text.as_bytes().first() == key.as_bytes().first()
                    && text == &**key
            }
            (Self::Text(text), key) => key.as_str() == Some(text),
            (Self::Other(other), key) => same_key(other, key, 0),
        }
    }
}

impl Hash for Wanted<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        match self {
            Self::Text(text) => text.hash(state),
            Self::Other(other) => other.hash(state),
        }
    }
}

impl Equivalent<Key> for Wanted<'_> {
    fn equivalent(&self, key: &Key) -> bool {
        self.is(&key.0)
    }
}

impl Default for Entries {
    fn default() -> Self {
        Self::Few(Vec::new())
    }
}

fn place_of(pairs: &[(Value, Value)], wanted: Wanted) -> Option<usize> {
    pairs.iter().position(|(key, _)| wanted.is(key))
}

impl Entries {
    pub fn with_capacity(count: usize) -> Self {
        match count {
            ..=MOST_UNHASHED => Self::Few(Vec::with_capacity(count)),
            _ => Self::Many(Box::new(IndexMap::with_capacity(count))),
        }
    }

    pub fn len(&self) -> usize {
        match self {
            Self::Few(pairs) => pairs.len(),
            Self::Many(map) => map.len(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn get(&self, wanted: Wanted) -> Option<&Value> {
        match self {
            Self::Few(pairs) => Some(&pairs[place_of(pairs, wanted)?].1),
            Self::Many(map) => map.get(&wanted),
        }
    }

    pub fn insert(&mut self, key: Value, value: Value) -> Option<Value> {
        let pairs = match self {
            Self::Few(pairs) => pairs,
            Self::Many(map) => return map.insert(Key(key), value),
        };
        if let Some(place) = place_of(pairs, Wanted::of(&key)) {
            return Some(std::mem::replace(&mut pairs[place].1, value));
        }
        pairs.push((key, value));
        if pairs.len() > MOST_UNHASHED {
            let map = pairs.drain(..).map(|(key, value)| (Key(key), value));
            *self = Self::Many(Box::new(map.collect()));
        }
        None
    }

    pub fn remove(&mut self, wanted: Wanted) -> Option<Value> {
        match self {
            Self::Few(pairs) => place_of(pairs, wanted).map(|place| pairs.remove(place).1),
            Self::Many(map) => map.shift_remove(&wanted),
        }
    }

    pub fn pop(&mut self) -> Option<(Value, Value)> {
        match self {
            Self::Few(pairs) => pairs.pop(),
            Self::Many(map) => map.pop().map(|(key, value)| (key.0, value)),
        }
    }

    pub fn at(&self, place: usize) -> Option<(&Value, &Value)> {
        match self {
            Self::Few(pairs) => pairs.get(place).map(|(key, value)| (key, value)),
            Self::Many(map) => map.get_index(place).map(|(key, value)| (&key.0, value)),
        }
    }

    /// What `pick` makes of each entry.
    pub fn map<T>(&self, pick: impl Fn(&Value, &Value) -> T) -> Vec<T> {
        match self {
            Self::Few(pairs) => pairs.iter().map(|(key, it)| pick(key, it)).collect(),
            Self::Many(map) => map.iter().map(|(key, it)| pick(&key.0, it)).collect(),
        }
    }

    pub fn retain(&mut self, keep: &dyn Fn(&Value) -> bool) {
        match self {
            Self::Few(pairs) => pairs.retain(|(key, _)| keep(key)),
            Self::Many(map) => map.retain(|key, _| keep(&key.0)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::MOST_UNHASHED;
    use crate::{Dict, Value};

    #[test]
    fn a_dict_behaves_the_same_at_every_size() {
        for size in [0, 1, MOST_UNHASHED - 3, MOST_UNHASHED, 3 * MOST_UNHASHED] {
            let names = Vec::from_iter((0..size).map(|number| format!("key{number}")));
            let dict = Dict::from_iter(names.iter().map(|name| (name, 0)));
            dict.insert(1, "int");
            dict.insert("", "empty");
            dict.insert(Value::tuple([1, 2]), "tuple");
            dict.insert(Value::None, "none");

            assert_eq!(dict.insert(1.0, "float"), Some("int".into()));
            assert_eq!(dict.get_value(&true.into()), Some("float".into()));
            assert_eq!(dict.get_value(&Value::tuple([1, 2])), Some("tuple".into()));
            assert_eq!((dict.get("1"), dict.get("key")), (None, None));
            assert_eq!(dict.remove(""), Some("empty".into()));
            assert_eq!(dict.pop(), Some((Value::None, "none".into())));
            let keys = Vec::from_iter(dict.keys().iter().map(Value::to_string));
            assert_eq!(keys, [names, vec!["1".into(), "(1, 2)".into()]].concat());
        }
    }
}
