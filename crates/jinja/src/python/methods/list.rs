use rsalt_value::{Args, List, Value};

use crate::error::bail;
use crate::params::{bind, no_args, one_arg, size};
use crate::python::{iterate, sort_by_keys};
use crate::{Result, limits};

pub(super) const METHODS: [&str; 11] = [
    "append", "extend", "pop", "insert", "remove", "index", "count", "sort", "reverse", "copy",
    "clear",
];
pub(super) const READ_ONLY_METHODS: [&str; 2] = ["count", "index"];

/// A position that counts from the end if it is negative.
fn from_start(index: i64, length: usize) -> i64 {
    if index < 0 {
        index + length as i64
    } else {
        index
    }
}

pub(super) fn call(list: &List, name: &str, args: Args) -> Result<Value> {
    match name {
        "append" => list.push(one_arg(args, "object")?),
        "extend" => list.extend(iterate(&one_arg(args, "iterable")?)?),
        "insert" => {
            let [index, item] = bind(args, ["index", "object"])?;
            list.insert(size(from_start(index.int()?, list.len())), item.required()?);
        }
        "pop" => {
            let [index] = bind(args, ["index"])?;
            let index = usize::try_from(from_start(index.int_or(-1)?, list.len())).ok();
            return index.and_then(|index| list.remove(index)).ok_or_else(|| {
                if list.is_empty() {
                    "pop from empty list"
                } else {
                    "pop index out of range"
                }
                .into()
            });
        }
        "remove" => drop(list.remove(position(&list.to_vec(), &one_arg(args, "value")?)?)),
        "sort" => sort(list, args)?,
        "reverse" => no_args(args).map(|()| drop(list.replace(list.iter().rev().collect())))?,
        "clear" => no_args(args).map(|()| list.clear())?,
        "copy" => return no_args(args).map(|()| list.shallow_copy().into()),
        _ => return search(&list.to_vec(), name, args),
    }
    limits::check_items(list.len()).map(Value::from)
}

fn sort(list: &List, args: Args) -> Result<()> {
    let [key, reverse] = bind(args, ["key", "reverse"])?;
    let keyed = |item: Value| match key.given() {
        None => Ok((item.clone(), item)),
        Some(Value::Object(key)) => Ok((key.call(Args::new().arg(&item))?, item)),
        Some(other) => bail!("'{}' object is not callable", other.type_name()),
    };
    let sorted = sort_by_keys(
        list.iter().map(keyed).collect::<Result<_>>()?,
        reverse.flag(),
    )?;
    list.replace(sorted.into_iter().map(|(_, item)| item).collect());
    Ok(())
}

fn position(items: &[Value], wanted: &Value) -> Result<usize> {
    items
        .iter()
        .position(|item| item == wanted)
        .ok_or_else(|| format!("{} is not in list", wanted.repr()).into())
}

/// `count` and `index`.
pub(super) fn search(items: &[Value], name: &str, args: Args) -> Result<Value> {
    if name == "count" {
        let wanted = one_arg(args, "value")?;
        return Ok(items.iter().filter(|item| **item == wanted).count().into());
    }
    let [wanted, start, stop] = bind(args, ["value", "start", "stop"])?;
    let [start, stop] = [start.int_or(0)?, stop.int_or(i64::MAX)?]
        .map(|index| size(from_start(index, items.len())).min(items.len()));
    Ok((start + position(&items[start..stop.max(start)], wanted.required()?)?).into())
}
