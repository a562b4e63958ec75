//! Python's equality, order and hash. Values too deep to compare are unequal and unordered.

use std::cmp::Ordering;
use std::collections::BTreeSet;
use std::hash::{Hash, Hasher};

use crate::{Dict, List, MAX_DEPTH, Value};

/// Hashing looks no deeper into tuples than this.
const HASH_DEPTH: usize = 4;

/// In steps of a comparison.
const WORTH_REMEMBERING: usize = 64;

fn integer(value: &Value) -> Option<i128> {
    value.as_i128().or_else(|| value.as_bool().map(i128::from))
}

fn compare_mixed(int: i128, float: f64) -> Option<Ordering> {
    // Rounding the int can only turn a difference into a tie.
    Some(
        (int as f64)
            .partial_cmp(&float)?
            .then_with(|| int.cmp(&(float as i128))),
    )
}

fn compare_scalars(left: &Value, right: &Value) -> Option<Ordering> {
    match (left, right) {
        (Value::Float(a), Value::Float(b)) => a.partial_cmp(b),
        (_, Value::Float(b)) => compare_mixed(integer(left)?, *b),
        (Value::Float(a), _) => compare_mixed(integer(right)?, *a).map(Ordering::reverse),
        (Value::Bytes(a), Value::Bytes(b)) => Some(a.cmp(b)),
        _ => match left.as_str() {
            Some(text) => Some(text.cmp(right.as_str()?)),
            None => Some(integer(left)?.cmp(&integer(right)?)),
        },
    }
}

fn compare_objects(left: &Value, right: &Value) -> Option<Ordering> {
    let ask = |value: &Value, other: &Value| match value {
        Value::Object(object) => object.compare(other),
        _ => None,
    };
    ask(left, right).or_else(|| ask(right, left).map(Ordering::reverse))
}

fn identical(left: &Value, right: &Value) -> bool {
    (left.is_none() && right.is_none())
        || left
            .identity()
            .is_some_and(|id| Some(id) == right.identity())
}

/// Remembers the containers that were costly to find equal. A list that holds another twice, forty
/// times over, would otherwise be walked a million million times.
#[derive(Default)]
struct Comparison {
    steps: usize,
    equal: BTreeSet<(usize, usize)>,
}

impl Comparison {
    fn equal(&mut self, left: &Value, right: &Value, depth: usize) -> bool {
        let pair = left.identity().zip(right.identity());
        if identical(left, right) || pair.is_some_and(|pair| self.equal.contains(&pair)) {
            return true;
        }
        let before = self.steps;
        self.steps += 1;
        let is_equal = self.walk(left, right, depth);
        if is_equal && self.steps - before > WORTH_REMEMBERING {
            self.equal.extend(pair);
        }
        is_equal
    }

    fn walk(&mut self, left: &Value, right: &Value, depth: usize) -> bool {
        let mut equal = |a: &Value, b: &Value| self.equal(a, b, depth + 1);
        let mut all = |a: &[Value], b: &[Value]| a.iter().zip(b).all(|(a, b)| equal(a, b));
        match (left, right) {
            _ if depth > MAX_DEPTH => false,
            (Value::List(a), Value::List(b)) => a.len() == b.len() && all(&a.to_vec(), &b.to_vec()),
            (Value::Tuple(a), Value::Tuple(b)) => a.len() == b.len() && all(a, b),
            (Value::Dict(a), Value::Dict(b)) => {
                let has_equal = |(key, a)| b.get_value(&key).is_some_and(|b| equal(&a, &b));
                a.len() == b.len() && a.iter().all(has_equal)
            }
            _ => {
                compare_scalars(left, right).or_else(|| compare_objects(left, right))
                    == Some(Ordering::Equal)
            }
        }
    }
}

fn equal(left: &Value, right: &Value, depth: usize) -> bool {
    Comparison::default().equal(left, right, depth)
}

/// Equality of dict keys: mutable containers match by identity, which takes no lock.
pub(crate) fn same_key(left: &Value, right: &Value, depth: usize) -> bool {
    identical(left, right)
        || match (left, right) {
            (Value::Tuple(a), Value::Tuple(b)) => {
                depth <= MAX_DEPTH
                    && a.len() == b.len()
                    && a.iter()
                        .zip(b.iter())
                        .all(|(a, b)| same_key(a, b, depth + 1))
            }
            _ => compare_scalars(left, right) == Some(Ordering::Equal),
        }
}

fn compare(left: &Value, right: &Value, depth: usize) -> Option<Ordering> {
    let sequences =
        |a: &[Value], b: &[Value]| match a.iter().zip(b).find(|(a, b)| !equal(a, b, depth + 1)) {
            Some((a, b)) => compare(a, b, depth + 1),
            None => Some(a.len().cmp(&b.len())),
        };
    match (left, right) {
        _ if depth > MAX_DEPTH => None,
        (Value::List(a), Value::List(b)) => sequences(&a.to_vec(), &b.to_vec()),
        (Value::Tuple(a), Value::Tuple(b)) => sequences(a, b),
        _ => compare_scalars(left, right).or_else(|| compare_objects(left, right)),
    }
}

fn hash<H: Hasher>(value: &Value, state: &mut H, depth: usize) {
    match value {
        Value::Float(number) if number.fract() == 0.0 => (*number as i128).hash(state),
        Value::Float(number) => number.to_bits().hash(state),
        Value::Bytes(bytes) => bytes.hash(state),
        Value::Tuple(items) if depth < HASH_DEPTH => {
            items.iter().for_each(|item| hash(item, state, depth + 1))
        }
        _ => match value.as_str() {
            Some(text) => text.hash(state),
            None => integer(value).unwrap_or_default().hash(state),
        },
    }
}

impl Value {
    /// Python's order: `None` where Python raises a `TypeError`, and for NaN.
    pub fn compare(&self, other: &Value) -> Option<Ordering> {
        compare(self, other, 0)
    }
}

impl PartialEq for Value {
    fn eq(&self, other: &Self) -> bool {
        equal(self, other, 0)
    }
}

impl Eq for Value {}

impl PartialOrd for Value {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        self.compare(other)
            .or_else(|| (self == other).then_some(Ordering::Equal))
    }
}

impl Hash for Value {
    fn hash<H: Hasher>(&self, state: &mut H) {
        hash(self, state, 0);
    }
}

macro_rules! equal_as_values {
    ($($left:ty, $right:ty;)*) => {$(
        impl PartialEq<$right> for $left {
            fn eq(&self, other: &$right) -> bool {
                equal(&self.into(), &other.into(), 0)
            }
        }
    )*};
}

equal_as_values! { List, List; Dict, Dict; }

impl Eq for List {}
impl Eq for Dict {}
