//! Filters from Python's `itertools`.

use rsalt_value::{Result, Value};

use crate::functions::{Call, Function, MAX_ITEMS, function, items_of};

#[rustfmt::skip]
pub(super) const FILTERS: &[Function] = &[
    function("zip", "*args, strict=False", "Tuples of the first items of some lists, the second items, and so on.", zip),
    function("zip_longest", "*args, fillvalue=None", "As `zip`, up to the end of the longest list.", zip_longest),
    function("compress", "data, selectors", "The items whose selector is true.", compress),
    function("product", "*args, repeat=1", "Every way to take one item from each list.", product),
    function("permutations", "iterable, r=None", "Every order of `r` items.", |call| choose(call, |taken, next, _| !taken.contains(&next))),
    function("combinations", "iterable, r", "Every choice of `r` items.",
        |call| choose(call, |taken, next, last_useful| taken.last() < Some(&next) && next <= last_useful)),
    function("combinations_with_replacement", "iterable, r", "Every choice of `r` items, with repeats.", with_replacement),
];

/// The longest tuple, which also bounds the recursion.
const MAX_LENGTH: usize = 256;

/// Whether the item at `next` may follow those taken. The last argument is the highest index that
/// leaves enough later items to fill the tuple.
type Rule = fn(&[usize], usize, usize) -> bool;

fn lists(call: &Call<'_>) -> Result<Vec<Vec<Value>>> {
    call.rest().iter().map(items_of).collect()
}

fn rows(lists: &[Vec<Value>], count: Option<usize>, filler: &Value) -> Value {
    let row = |index| {
        Value::tuple(
            lists
                .iter()
                .map(|list| list.as_slice().get(index).unwrap_or(filler).clone()),
        )
    };
    (0..count.unwrap_or(0))
        .map(|index: usize| row(index))
        .collect()
}

fn zip(call: &Call<'_>) -> Result<Value> {
    let lists = lists(call)?;
    let shortest = lists.iter().map(Vec::len).min();
    if call.flag("strict") && shortest != lists.iter().map(Vec::len).max() {
        return Err("zip: the lists differ in length".into());
    }
    Ok(rows(&lists, shortest, &Value::None))
}

fn zip_longest(call: &Call<'_>) -> Result<Value> {
    let lists = lists(call)?;
    Ok(rows(
        &lists,
        lists.iter().map(Vec::len).max(),
        &call.get("fillvalue"),
    ))
}

fn compress(call: &Call<'_>) -> Result<Value> {
    let pairs = call
        .items("data")?
        .into_iter()
        .zip(call.items("selectors")?);
    Ok(pairs
        .filter(|(_, selector)| selector.is_truthy())
        .map(|(item, _)| item)
        .collect())
}

fn product(call: &Call<'_>) -> Result<Value> {
    let lists = lists(call)?;
    let pools = lists
        .iter()
        .map(Vec::as_slice)
        .cycle()
        .take(lists.len() * call.size("repeat")?);
    tuples(
        &pools.take(MAX_LENGTH + 1).collect::<Vec<_>>(),
        |_, _, _| true,
    )
}

fn choose(call: &Call<'_>, rule: Rule) -> Result<Value> {
    let items = call.items("iterable")?;
    match call.optional("r", Call::size)?.unwrap_or(items.len()) {
        length if length > items.len() => Ok(Vec::<Value>::new().into()),
        length => tuples(&vec![items.as_slice(); length], rule),
    }
}

fn with_replacement(call: &Call<'_>) -> Result<Value> {
    tuples(
        &vec![call.items("iterable")?.as_slice(); call.size("r")?],
        |taken, next, _| taken.last() <= Some(&next),
    )
}

/// Every tuple with one item from each pool that the rule allows.
fn tuples(pools: &[&[Value]], rule: Rule) -> Result<Value> {
    fn extend(
        pools: &[&[Value]],
        rule: Rule,
        taken: &mut Vec<usize>,
        found: &mut Vec<Value>,
    ) -> Result<()> {
        let Some(pool) = pools.get(taken.len()) else {
            found.push(Value::tuple(
                taken
                    .iter()
                    .zip(pools)
                    .map(|(&index, pool)| pool[index].clone()),
            ));
            let fits = found.len() * pools.len() <= MAX_ITEMS;
            return fits.then_some(()).ok_or_else(|| {
                format!("the result would hold more than {MAX_ITEMS} items").into()
            });
        };
        let last_useful = (pool.len() + taken.len()).saturating_sub(pools.len());
        for next in 0..pool.len() {
            if rule(taken, next, last_useful) {
                taken.push(next);
                extend(pools, rule, taken, found)?;
                taken.pop();
            }
        }
        Ok(())
    }
    if pools.len() > MAX_LENGTH {
        return Err(format!("the tuples would be longer than {MAX_LENGTH} items").into());
    }
    let mut found = Vec::new();
    if pools.iter().all(|pool| !pool.is_empty()) {
        extend(pools, rule, &mut Vec::new(), &mut found)?;
    }
    Ok(found.into())
}
