//! Filters that compare items by a key.

use rsalt_value::{Args, Dict, List, Value, list};

use super::Filter;
use crate::Result;
use crate::error::bail;
use crate::objects::{Generator, Group};
use crate::params::bind;
use crate::python::{Comparison, Cursor, hashable, iterate, sort_by_keys};
use crate::run::Run;
use crate::undefined::{defined, is_undefined};

pub(super) const FILTERS: &[(&str, Filter)] = &[
    ("sort", sort),
    ("dictsort", |_, value, args| dictsort(&value, args)),
    ("unique", unique),
    ("groupby", group_by),
    ("min", |run, value, args| {
        extreme(run, &value, args, Comparison::Less)
    }),
    ("max", |run, value, args| {
        extreme(run, &value, args, Comparison::Greater)
    }),
];

/// What an `attribute` argument such as `address.0.city` picks from an item.
pub(super) struct Path(Vec<Value>);

impl Path {
    pub fn new(attribute: Option<&Value>) -> Self {
        let step = |step: &str| {
            step.parse::<u64>()
                .map_or_else(|_| step.into(), Value::from)
        };
        Self(match attribute.and_then(Value::as_str) {
            Some(text) => text.split('.').map(step).collect(),
            None => attribute
                .into_iter()
                .filter(|key| !key.is_none())
                .cloned()
                .collect(),
        })
    }

    pub fn pick(&self, run: &mut Run<'_>, item: &Value, default: Option<&Value>) -> Result<Value> {
        self.0.iter().try_fold(item.clone(), |owner, key| {
            let found = run.item(&owner, key)?;
            Ok(default
                .filter(|_| is_undefined(&found))
                .cloned()
                .unwrap_or(found))
        })
    }
}

fn fold_case(key: Value, case_sensitive: bool) -> Value {
    match key.as_str() {
        Some(text) if !case_sensitive => text.to_lowercase().into(),
        _ => key,
    }
}

fn sorted(
    items: Vec<Value>,
    reverse: bool,
    mut key: impl FnMut(&Value) -> Result<Value>,
) -> Result<Vec<(Value, Value)>> {
    sort_by_keys(
        items
            .into_iter()
            .map(|item| Ok((key(&item)?, item)))
            .collect::<Result<_>>()?,
        reverse,
    )
}

fn sort(run: &mut Run<'_>, value: Value, args: Args) -> Result<Value> {
    let [reverse, case_sensitive, attribute] =
        bind(args, ["reverse", "case_sensitive", "attribute"])?;
    let paths: Vec<Path> = match attribute.given().and_then(Value::as_str) {
        Some(several) => several
            .split(',')
            .map(|path| Path::new(Some(&path.into())))
            .collect(),
        None => vec![Path::new(attribute.given())],
    };
    let key = |item: &Value| {
        paths
            .iter()
            .map(|path| {
                Ok(fold_case(
                    path.pick(run, item, None)?,
                    case_sensitive.flag(),
                ))
            })
            .collect::<Result<_>>()
            .map(Value::Tuple)
    };
    Ok(sorted(iterate(&value)?, reverse.flag(), key)?
        .into_iter()
        .map(|(_, item)| item)
        .collect())
}

fn dictsort(value: &Value, args: Args) -> Result<Value> {
    let [case_sensitive, by, reverse] = bind(args, ["case_sensitive", "by", "reverse"])?;
    let by_value = match by.optional_text()? {
        None | Some("key") => false,
        Some("value") => true,
        _ => bail!("You can only sort by either \"key\" or \"value\""),
    };
    let Some(dict) = defined(value)?.as_dict() else {
        bail!("expected a dict, got {}", value.type_name())
    };
    let keyed = |(key, value): (Value, Value)| {
        (
            fold_case(
                if by_value { &value } else { &key }.clone(),
                case_sensitive.flag(),
            ),
            Value::tuple([key, value]),
        )
    };
    Ok(
        sort_by_keys(dict.iter().map(keyed).collect(), reverse.flag())?
            .into_iter()
            .map(|(_, pair)| pair)
            .collect(),
    )
}

fn unique(run: &mut Run<'_>, value: Value, args: Args) -> Result<Value> {
    let [case_sensitive, attribute] = bind(args, ["case_sensitive", "attribute"])?;
    let (path, seen) = (Path::new(attribute.given()), Dict::new());
    Ok(Generator::value(|out| {
        let mut items = Cursor::new(&value)?;
        while let Some(item) = items.next()? {
            let key = fold_case(path.pick(run, &item, None)?, case_sensitive.flag());
            out.extend(seen.insert(hashable(&key)?, ()).is_none().then_some(item));
        }
        Ok(())
    }))
}

fn extreme(run: &mut Run<'_>, value: &Value, args: Args, beats: Comparison) -> Result<Value> {
    let [case_sensitive, attribute] = bind(args, ["case_sensitive", "attribute"])?;
    let (path, mut best) = (Path::new(attribute.given()), None);
    for item in iterate(value)? {
        let key = fold_case(path.pick(run, &item, None)?, case_sensitive.flag());
        if best
            .as_ref()
            .map_or(Ok(true), |(best, _)| beats.holds(&key, best))?
        {
            best = Some((key, item));
        }
    }
    Ok(best.map_or_else(
        || run.undefined_because("No aggregated item, sequence was empty."),
        |(_, item)| item,
    ))
}

fn group_by(run: &mut Run<'_>, value: Value, args: Args) -> Result<Value> {
    let [attribute, default, case_sensitive] =
        bind(args, ["attribute", "default", "case_sensitive"])?;
    let path = Path::new(Some(attribute.required()?));
    let key = |item: &Value| {
        Ok(fold_case(
            path.pick(run, item, default.given())?,
            case_sensitive.flag(),
        ))
    };
    let groups = list![];
    for members in sorted(iterate(&value)?, false, key)?.chunk_by(|a, b| a.0 == b.0) {
        let name = path.pick(run, &members[0].1, default.given())?;
        groups.push(Value::object(Group(
            name,
            members.iter().map(|(_, item)| item).collect::<List>(),
        )));
    }
    Ok(groups.into())
}
