use rsalt_value::{List, Value};

use super::Comparison;
use crate::objects::{Generator, View};
use crate::undefined::take_misuse;
use crate::{Result, limits};

/// A Python iterator. It sees changes to a list, and uses up a generator.
pub(crate) enum Cursor {
    List(List, usize),
    Generator(Value),
    Items(std::vec::IntoIter<Value>),
}

impl Cursor {
    pub fn new(value: &Value) -> Result<Self> {
        let items = match (value, value.as_str()) {
            (_, Some(text)) => {
                limits::check_items(text.chars().count())?;
                text.chars().map(Value::from).collect()
            }
            (Value::List(list), _) => return Ok(Self::List(list.clone(), 0)),
            _ if value.downcast_ref::<Generator>().is_some() => {
                return Ok(Self::Generator(value.clone()));
            }
            (Value::Bytes(bytes), _) => limits::check_items(bytes.len())
                .map(|()| bytes.iter().map(|&byte| byte.into()).collect())?,
            (Value::Dict(dict), _) => dict.keys(),
            _ => value
                .to_vec()
                .ok_or_else(|| format!("'{}' object is not iterable", value.type_name()))?,
        };
        take_misuse().map(|()| Self::Items(items.into_iter()))
    }

    pub fn next(&mut self) -> Result<Option<Value>> {
        match self {
            Self::List(list, index) => Ok(list.get(*index).inspect(|_| *index += 1)),
            Self::Generator(value) => value.downcast_ref().map_or(Ok(None), Generator::next),
            Self::Items(items) => Ok(items.next()),
        }
    }
}

/// Python's `list(value)`: the characters of text, the keys of a dict, the items of the rest.
pub fn iterate(value: &Value) -> Result<Vec<Value>> {
    match Cursor::new(value)? {
        Cursor::List(list, _) => Ok(list.to_vec()),
        Cursor::Items(items) => Ok(items.collect()),
        mut cursor => std::iter::from_fn(|| cursor.next().transpose()).collect(),
    }
}

pub(crate) fn length(value: &Value) -> Result<usize> {
    let length = value
        .downcast_ref::<View>()
        .map(|view| view.0.len())
        .or_else(|| value.length());
    length.ok_or_else(|| format!("object of type '{}' has no len()", value.type_name()).into())
}

/// Sorts pairs of key and item, stably. The standard library's sort may panic on an order that is
/// not total, and a template's data need not have one.
pub(crate) fn sort_by_keys(
    mut pairs: Vec<(Value, Value)>,
    reverse: bool,
) -> Result<Vec<(Value, Value)>> {
    if pairs.len() < 2 {
        return Ok(pairs);
    }
    let later = pairs.split_off(pairs.len() / 2);
    let mut earlier = sort_by_keys(pairs, reverse)?.into_iter().peekable();
    let mut later = sort_by_keys(later, reverse)?.into_iter().peekable();
    let goes_first = if reverse {
        Comparison::Greater
    } else {
        Comparison::Less
    };
    let mut merged = Vec::with_capacity(earlier.len() + later.len());
    while let (Some((a, _)), Some((b, _))) = (earlier.peek(), later.peek()) {
        merged.extend(if goes_first.holds(b, a)? {
            later.next()
        } else {
            earlier.next()
        });
    }
    merged.extend(earlier.chain(later));
    Ok(merged)
}
