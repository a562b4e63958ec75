//! Attributes, items and slices.

use rsalt_value::Value;

use super::{Number, method_names};
use crate::Result;
use crate::error::bail;
use crate::objects::{Group, Markup, Method, Range, Set, View};
use crate::undefined::{Undefined, defined};

/// Fails on what Python cannot use as a key.
pub(crate) fn hashable(key: &Value) -> Result<&Value> {
    match key {
        Value::Tuple(items) => items
            .iter()
            .try_for_each(|item| hashable(item).map(drop))
            .map(|()| key),
        Value::List(_) | Value::Dict(_) => bail!("unhashable type: '{}'", key.type_name()),
        _ if key.downcast_ref::<Group>().is_some() => bail!("unhashable type: 'list'"),
        _ if key.downcast_ref::<Set>().is_some() || key.downcast_ref::<View>().is_some() => {
            bail!("unhashable type: '{}'", key.type_name())
        }
        _ if key
            .downcast_ref::<Undefined>()
            .is_some_and(|key| key.strict) =>
        {
            defined(key)
        }
        _ => Ok(key),
    }
}

pub(crate) fn attribute(owner: &Value, name: &str) -> Option<Value> {
    if let Some(method) = method_names(owner).find(|method| *method == name) {
        return Some(Method::value(owner, method));
    }
    match (owner, Number::of(owner), name) {
        (Value::Object(object), ..) => object.attr(name),
        (_, Some(number), "real") | (_, Some(number @ Number::Int(_)), "numerator") => {
            Some(number.into())
        }
        (_, Some(Number::Int(_)), "denominator") => Some(1.into()),
        (_, Some(Number::Int(_)), "imag") => Some(0.into()),
        (_, Some(Number::Float(_)), "imag") => Some(0.0.into()),
        _ => None,
    }
}

pub(crate) fn item(owner: &Value, key: &Value) -> Option<Value> {
    let position = |length: usize| {
        let Some(Number::Int(index)) = Number::of(key) else {
            return None;
        };
        usize::try_from(if index < 0 {
            index + length as i128
        } else {
            index
        })
        .ok()
        .filter(|index| *index < length)
    };
    if let Some(text) = owner.as_str() {
        let letter = text.chars().nth(position(text.chars().count())?)?;
        return Some(Markup::like(owner, letter.encode_utf8(&mut [0; 4])));
    }
    match owner {
        Value::Dict(dict) => dict.get_value(key),
        Value::List(list) => list.get(position(list.len())?),
        Value::Tuple(items) => Some(items[position(items.len())?].clone()),
        Value::Bytes(bytes) => Some(bytes[position(bytes.len())?].into()),
        Value::Object(object) => match object.downcast_ref::<Range>() {
            Some(range) => Some(range.get(position(range.len())?)),
            None => object.item(key),
        },
        _ => None,
    }
}

/// The positions that `[start:stop:step]` picks from `length` items.
fn positions(length: usize, [start, stop, step]: [Option<i64>; 3]) -> Result<Range> {
    let (length, step) = (length as i64, step.unwrap_or(1));
    if step == 0 {
        bail!("slice step cannot be zero");
    }
    let (low, high) = if step > 0 {
        (0, length)
    } else {
        (-1, length - 1)
    };
    let (first, last) = if step > 0 { (low, high) } else { (high, low) };
    let clamp = |index: i64| if index < 0 { index + length } else { index }.clamp(low, high);
    Ok(Range {
        start: start.map_or(first, clamp),
        stop: stop.map_or(last, clamp),
        step,
    })
}

fn indexes(length: usize, bounds: [Option<i64>; 3]) -> Result<impl Iterator<Item = usize>> {
    let range = positions(length, bounds)?;
    Ok((0..range.len() as i64).map(move |index| (range.start + index * range.step) as usize))
}

fn pick<T: Clone, C: FromIterator<T>>(items: &[T], bounds: [Option<i64>; 3]) -> Result<C> {
    Ok(indexes(items.len(), bounds)?
        .map(|index| items[index].clone())
        .collect())
}

pub(crate) fn slice(owner: &Value, bounds: [Option<i64>; 3]) -> Result<Value> {
    if let Some(text) = defined(owner)?.as_str() {
        return Ok(Markup::like(
            owner,
            &pick::<_, String>(&Vec::from_iter(text.chars()), bounds)?,
        ));
    }
    if let Some(range) = owner.downcast_ref::<Range>() {
        let picked = positions(range.len(), bounds)?;
        let at = |index: i64| range.start.saturating_add(index.saturating_mul(range.step));
        return Ok(Value::object(Range {
            start: at(picked.start),
            stop: at(picked.stop),
            step: range.step.saturating_mul(picked.step),
        }));
    }
    match (owner, owner.downcast_ref()) {
        (Value::List(list), _) => Ok(indexes(list.len(), bounds)?
            .filter_map(|index| list.get(index))
            .collect()),
        (Value::Tuple(items), _) => pick(items, bounds).map(Value::Tuple),
        (Value::Bytes(bytes), _) => pick(bytes, bounds).map(Value::Bytes),
        (_, Some(Group(key, items))) => slice(&Value::tuple([key.clone(), items.into()]), bounds),
        _ => bail!("'{}' object cannot be sliced", owner.type_name()),
    }
}
