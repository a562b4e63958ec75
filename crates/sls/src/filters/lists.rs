//! Filters on lists.

use std::cmp::Ordering;

use indexmap::IndexSet;
use rsalt_value::{Dict, MAX_DEPTH, Result, Value};

use crate::functions::merge::without;
use crate::functions::{Call, Function, MAX_ITEMS, function, items_of};

const TWO: &str = "lst1, lst2";

#[rustfmt::skip]
pub(super) const FILTERS: &[Function] = &[
    function("sequence", "data", "A list or a dict as it is; anything else in a list.", sequence),
    function("is_list", "value", "Whether the value is a list.", is_list),
    function("is_iter", "thing", "Whether a loop can run over the value, which is not a string.", |call| Ok(nested(&call.get("thing")).is_some().into())),
    function("unique", "values", "A list without repeats.", |call| Ok(unique(call.items("values")?))),
    function("min", "obj", "The least item.", |call| extreme(call, Ordering::Less)),
    function("max", "obj", "The greatest item.", |call| extreme(call, Ordering::Greater)),
    function("avg", "lst", "The mean of some numbers.", average),
    function("union", TWO, "The items of either list.", |call| of_two(call, |a, b| [a, b].concat())),
    function("intersect", TWO, "The items of both lists.", |call| of_two(call, |a, b| without(a.clone(), &without(a, &b)))),
    function("difference", TWO, "The items that only the first list has.", |call| of_two(call, |a, b| without(a, &b))),
    function("symmetric_difference", TWO, "The items that only one list has.",
        |call| of_two(call, |a, b| [without(a.clone(), &b), without(b, &a)].concat())),
    function("compare_lists", "old=None, new=None", "The items that were added and removed.", compare),
    function("flatten", "data, levels=None, preserve_nulls=False", "The items of nested lists, as one list.", flatten),
    function("sorted_ignorecase", "to_sort", "Strings sorted without regard to case.", sorted_ignoring_case),
    function("substring_in_list", "string_to_search_for, list_to_search", "Whether an item of a list contains this text.", substring_in_list),
    function("exactly_n_true", "iterable, amount=1", "Whether exactly so many items are true.", |call| exactly(call, call.size("amount")?)),
    function("exactly_one_true", "iterable", "Whether exactly one item is true.", |call| exactly(call, 1)),
];

pub(super) fn is_list(call: &Call<'_>) -> Result<Value> {
    Ok(call.get("value").as_list().is_some().into())
}

fn sequence(call: &Call<'_>) -> Result<Value> {
    Ok(match call.get("data") {
        data @ (Value::List(_) | Value::Tuple(_) | Value::Dict(_)) => data,
        data => [data].into(),
    })
}

/// The items of anything but a string.
fn nested(value: &Value) -> Option<Vec<Value>> {
    value.as_str().is_none().then(|| items_of(value).ok())?
}

fn unique(items: Vec<Value>) -> Value {
    IndexSet::<Value>::from_iter(items).into_iter().collect()
}

fn of_two(call: &Call<'_>, combine: fn(Vec<Value>, Vec<Value>) -> Vec<Value>) -> Result<Value> {
    Ok(unique(combine(call.items("lst1")?, call.items("lst2")?)))
}

fn extreme(call: &Call<'_>, wanted: Ordering) -> Result<Value> {
    let mut items = call.items("obj")?.into_iter();
    let first = items
        .next()
        .ok_or("an empty list has no least or greatest item")?;
    items.try_fold(first, |best, item| match item.compare(&best) {
        Some(order) => Ok(if order == wanted { item } else { best }),
        None => Err(format!(
            "cannot compare a {} with a {}",
            item.type_name(),
            best.type_name()
        )
        .into()),
    })
}

fn average(call: &Call<'_>) -> Result<Value> {
    let items = call
        .get("lst")
        .to_vec()
        .unwrap_or_else(|| vec![call.get("lst")]);
    let number = |item: &Value| item.as_f64().or_else(|| item.as_str()?.trim().parse().ok());
    let sum = items
        .iter()
        .map(number)
        .sum::<Option<f64>>()
        .filter(|_| !items.is_empty());
    Ok((sum.ok_or("avg needs a list of numbers")? / items.len() as f64).into())
}

fn compare(call: &Call<'_>) -> Result<Value> {
    let (old, new) = (call.items("old")?, call.items("new")?);
    let changes = [
        ("new", without(new.clone(), &old)),
        ("old", without(old, &new)),
    ];
    Ok(changes
        .into_iter()
        .filter(|(_, items)| !items.is_empty())
        .collect::<Dict>()
        .into())
}

fn flatten(call: &Call<'_>) -> Result<Value> {
    let levels = call.optional("levels", Call::size)?.unwrap_or(usize::MAX);
    let keeps_nulls = call.flag("preserve_nulls");
    let (mut flat, mut open) = (Vec::new(), vec![call.items("data")?.into_iter()]);
    while let Some(items) = open.last_mut() {
        match items.next() {
            None => drop(open.pop()),
            Some(item)
                if !keeps_nulls
                    && (item.is_none() || matches!(item.as_str(), Some("None" | "null"))) => {}
            Some(item) => match nested(&item).filter(|_| open.len() <= levels) {
                Some(inner) => open.push(inner.into_iter()),
                None => flat.push(item),
            },
        }
        if open.len() > MAX_DEPTH || flat.len() > MAX_ITEMS {
            return Err("flatten: the list contains itself or is too large".into());
        }
    }
    Ok(flat.into())
}

fn sorted_ignoring_case(call: &Call<'_>) -> Result<Value> {
    let mut items = call.items("to_sort")?;
    items.sort_by_cached_key(|item| item.to_string().to_lowercase());
    Ok(items.into())
}

fn substring_in_list(call: &Call<'_>) -> Result<Value> {
    let wanted = call.text("string_to_search_for")?;
    Ok(call
        .items("list_to_search")?
        .iter()
        .any(|item| item.to_string().contains(&wanted))
        .into())
}

fn exactly(call: &Call<'_>, amount: usize) -> Result<Value> {
    Ok((call
        .items("iterable")?
        .iter()
        .filter(|item| item.is_truthy())
        .count()
        == amount)
        .into())
}
