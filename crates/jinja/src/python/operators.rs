use std::cmp::Ordering;

use rsalt_value::Value;

use super::format::{percent_bytes, percent_markup};
use super::{Cursor, Number, hashable, join, percent_format, repeat};
use crate::error::bail;
use crate::objects::{Markup, Range, Set, View};
use crate::undefined::defined;
use crate::{Result, limits, params};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    FloorDivide,
    Modulo,
    Power,
}

/// The entry of `table` for a symbol.
fn by_symbol<T: Copy>(table: &[(&str, T)], symbol: &str) -> Option<T> {
    table
        .iter()
        .find(|(known, _)| *known == symbol)
        .map(|(_, entry)| *entry)
}

impl Operator {
    /// In the order of the variants.
    const SYMBOLS: [(&str, Self); 7] = [
        ("+", Self::Add),
        ("-", Self::Subtract),
        ("*", Self::Multiply),
        ("/", Self::Divide),
        ("//", Self::FloorDivide),
        ("%", Self::Modulo),
        ("**", Self::Power),
    ];

    pub fn from_symbol(symbol: &str) -> Option<Self> {
        by_symbol(&Self::SYMBOLS, symbol)
    }

    pub fn apply(self, left: &Value, right: &Value) -> Result<Value> {
        if let (Some(a), Some(b)) = (Number::of(left), Number::of(right)) {
            return a.apply(self, b);
        }
        let symbol = Self::SYMBOLS[self as usize].0;
        let ask = |value: &Value, other, reflected| match value {
            Value::Object(object) => object
                .operate(symbol, other, reflected)
                .map(|result| Ok(result?)),
            _ => None,
        };
        let built_in = match self {
            Self::Add => add(left, right),
            Self::Subtract => subtract(left, right),
            Self::Multiply => multiply(left, right).or_else(|| multiply(right, left)),
            Self::Modulo => interpolate(left, right),
            _ => None,
        };
        if let Some(result) = built_in
            .or_else(|| ask(left, right, false))
            .or_else(|| ask(right, left, true))
        {
            return result;
        }
        let (left, right) = (defined(left)?.type_name(), defined(right)?.type_name());
        match (self, left) {
            (Self::Add, "str") => Err(crate::Error::new(format!(
                "can only concatenate str (not \"{right}\") to str"
            ))
            .with_hint("`~` joins any two values as text")),
            _ => bail!("unsupported operand type(s) for {symbol}: '{left}' and '{right}'"),
        }
    }
}

fn add(left: &Value, right: &Value) -> Option<Result<Value>> {
    Some(match (left, right) {
        (Value::List(a), Value::List(b)) => {
            limits::check_items(a.len() + b.len()).map(|()| a.iter().chain(b).collect())
        }
        (Value::Tuple(a), Value::Tuple(b)) => {
            limits::check_items(a.len() + b.len()).map(|()| Value::tuple(a.iter().chain(b.iter())))
        }
        (Value::Bytes(a), Value::Bytes(b)) => {
            limits::check_text(a.len() + b.len()).map(|()| Value::bytes([&**a, &**b].concat()))
        }
        _ => {
            left.as_str().and(right.as_str())?;
            join(
                "",
                &[left.clone(), right.clone()],
                Markup::is(left) || Markup::is(right),
            )
        }
    })
}

fn subtract(left: &Value, right: &Value) -> Option<Result<Value>> {
    let sides = [left, right];
    // A dict's view takes any iterable on the other side; a set takes only a set.
    let has_view = sides.iter().any(|side| {
        side.downcast_ref()
            .and_then(|view: &View| Set::from_view(view))
            .is_some()
    });
    (has_view
        || sides
            .iter()
            .all(|side| side.downcast_ref::<Set>().is_some()))
    .then(|| Set::difference(left, right))
}

fn multiply(sequence: &Value, count: &Value) -> Option<Result<Value>> {
    let count = params::size(params::int(count).ok()?);
    let repeated = |items: &[Value]| {
        let total = items.len().saturating_mul(count);
        limits::check_items(total).map(|()| {
            items
                .iter()
                .cycle()
                .take(total)
                .cloned()
                .collect::<Vec<_>>()
        })
    };
    Some(match sequence {
        Value::List(list) => repeated(&list.to_vec()).map(Value::from),
        Value::Tuple(items) => repeated(items).map(Value::tuple),
        Value::Bytes(bytes) => limits::check_text(bytes.len().saturating_mul(count))
            .map(|()| Value::bytes(bytes.repeat(count))),
        _ => repeat(sequence.as_str()?, count).map(|text| Markup::like(sequence, &text)),
    })
}

fn interpolate(format: &Value, values: &Value) -> Option<Result<Value>> {
    Some(match format {
        Value::Bytes(bytes) => percent_bytes(bytes, values),
        _ if Markup::is(format) => percent_markup(format.as_str()?, values),
        _ => percent_format(format.as_str()?, values).map(Value::from),
    })
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Comparison {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    In,
    NotIn,
}

impl Comparison {
    /// In the order of the variants.
    const SYMBOLS: [(&str, Self); 8] = [
        ("==", Self::Equal),
        ("!=", Self::NotEqual),
        ("<", Self::Less),
        ("<=", Self::LessOrEqual),
        (">", Self::Greater),
        (">=", Self::GreaterOrEqual),
        ("in", Self::In),
        ("not in", Self::NotIn),
    ];

    pub fn from_symbol(symbol: &str) -> Option<Self> {
        by_symbol(&Self::SYMBOLS, symbol)
    }

    pub fn holds(self, left: &Value, right: &Value) -> Result<bool> {
        let accepts = match self {
            Self::Equal => return Ok(left == right),
            Self::NotEqual => return Ok(left != right),
            Self::In => return contains(right, left),
            Self::NotIn => return contains(right, left).map(|found| !found),
            Self::Less => Ordering::is_lt,
            Self::LessOrEqual => Ordering::is_le,
            Self::Greater => Ordering::is_gt,
            Self::GreaterOrEqual => Ordering::is_ge,
        };
        let both = |is: fn(&Value) -> bool| is(left) && is(right);
        match defined(left)?.compare(defined(right)?) {
            Some(order) if left.downcast_ref::<Range>().is_none() => Ok(accepts(order)),
            // NaN, and sets of which neither holds the other.
            _ if both(|side| Number::of(side).is_some())
                || both(|side| Set::like(side).is_some()) =>
            {
                Ok(false)
            }
            _ => {
                let (left, right) = first_difference(left, right);
                bail!(
                    "'{}' not supported between instances of '{}' and '{}'",
                    Self::SYMBOLS[self as usize].0,
                    defined(&left)?.type_name(),
                    defined(&right)?.type_name()
                )
            }
        }
    }
}

/// The items at which two sequences part, which say more in an error than "list and list".
fn first_difference(left: &Value, right: &Value) -> (Value, Value) {
    let sequences = left
        .to_vec()
        .zip(right.to_vec())
        .filter(|_| left.type_name() == right.type_name());
    sequences
        .and_then(|(a, b)| a.into_iter().zip(b).find(|(a, b)| a != b))
        .unwrap_or_else(|| (left.clone(), right.clone()))
}

fn contains(container: &Value, item: &Value) -> Result<bool> {
    if let Some(text) = container.as_str() {
        let Some(part) = item.as_str() else {
            bail!(
                "'in <string>' requires string as left operand, not {}",
                defined(item)?.type_name()
            )
        };
        return Ok(text.contains(part));
    }
    match (container, item) {
        (Value::Dict(dict), _) => return Ok(dict.get_value(hashable(item)?).is_some()),
        (Value::Bytes(bytes), Value::Bytes(part)) => {
            return Ok(part.is_empty() || bytes.windows(part.len()).any(|window| window == &**part));
        }
        (Value::Bytes(_), _) => params::int(item).map(drop)?,
        (Value::Object(object), _) => {
            if let Some(found) = object.contains(item) {
                return hashable(item).map(|_| found);
            }
        }
        _ => {}
    }
    let mut items = Cursor::new(container)?;
    while let Some(candidate) = items.next()? {
        if candidate == *item {
            return Ok(true);
        }
    }
    Ok(false)
}
