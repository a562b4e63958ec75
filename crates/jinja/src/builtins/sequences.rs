//! Filters that pick from, reshape or reduce a collection.

use rsalt_value::{Args, Value};

use super::ordering::Path;
use super::{Filter, random_below};
use crate::error::bail;
use crate::objects::{Generator, Markup};
use crate::params::{self, bind, no_args, one_arg, size};
use crate::python::{self, Cursor, Operator, iterate, to_text};
use crate::run::Run;
use crate::undefined::{Missing, is_undefined, take_misuse};
use crate::{Result, limits};

pub(super) const FILTERS: &[(&str, Filter)] = &[
    ("default", default),
    ("d", default),
    ("attr", attribute),
    ("length", length),
    ("count", length),
    ("list", |_, value, args| {
        no_args(args)
            .and_then(|()| iterate(&value))
            .map(Value::from)
    }),
    ("items", |_, value, args| {
        no_args(args).map(|()| items(&value))
    }),
    ("first", first),
    ("last", last),
    ("random", random),
    ("reverse", |_, value, args| {
        no_args(args).and_then(|()| reverse(&value))
    }),
    ("join", join),
    ("sum", sum),
    ("batch", |_, value, args| batch(&value, args)),
    ("slice", |_, value, args| slice(&value, args)),
    ("map", map),
    ("select", |run, value, args| {
        select(run, &value, args, false, true)
    }),
    ("reject", |run, value, args| {
        select(run, &value, args, false, false)
    }),
    ("selectattr", |run, value, args| {
        select(run, &value, args, true, true)
    }),
    ("rejectattr", |run, value, args| {
        select(run, &value, args, true, false)
    }),
];

fn default(_: &mut Run<'_>, value: Value, args: Args) -> Result<Value> {
    let [default, boolean] = bind(args, ["default_value", "boolean"])?;
    Ok(
        if is_undefined(&value) || (boolean.flag() && !value.is_truthy()) {
            default.or("")
        } else {
            value
        },
    )
}

fn attribute(run: &mut Run<'_>, owner: Value, args: Args) -> Result<Value> {
    let key = one_arg(args, "name")?;
    Ok(run
        .strict_attribute(&owner, params::text(&key)?)?
        .unwrap_or_else(|| run.undefined(Missing::Member { owner, key })))
}

fn length(_: &mut Run<'_>, value: Value, args: Args) -> Result<Value> {
    no_args(args)
        .and_then(|()| python::length(&value))
        .map(Value::from)
}

fn items(value: &Value) -> Value {
    Generator::value(|out| {
        match value {
            Value::Dict(dict) => {
                out.extend(dict.iter().map(|(key, value)| Value::tuple([key, value])))
            }
            _ if is_undefined(value) => {}
            _ => bail!("Can only get item pairs from a mapping."),
        }
        Ok(())
    })
}

fn first(run: &mut Run<'_>, value: Value, args: Args) -> Result<Value> {
    no_args(args)?;
    Ok(Cursor::new(&value)?
        .next()?
        .unwrap_or_else(|| run.undefined_because("No first item, sequence was empty.")))
}

fn last(run: &mut Run<'_>, value: Value, args: Args) -> Result<Value> {
    no_args(args)?;
    let last = if value.as_list().is_some() || value.as_str().is_some() {
        python::item(&value, &(-1).into())
    } else {
        iterate(&value)?.pop()
    };
    Ok(last.unwrap_or_else(|| run.undefined_because("No last item, sequence was empty.")))
}

fn random(run: &mut Run<'_>, value: Value, args: Args) -> Result<Value> {
    no_args(args)?;
    let items = iterate(&value)?;
    Ok(items
        .get(random_below(items.len()))
        .cloned()
        .unwrap_or_else(|| run.undefined_because("No random item, sequence was empty.")))
}

fn reverse(value: &Value) -> Result<Value> {
    if value.as_str().is_some() {
        return python::slice(value, [None, None, Some(-1)]);
    }
    let reversed = iterate(value)?.into_iter().rev();
    if value.downcast_ref::<Generator>().is_some() {
        return Ok(reversed.collect());
    }
    Ok(Generator::value(|out| {
        out.extend(reversed);
        Ok(())
    }))
}

fn picked(run: &mut Run<'_>, value: &Value, attribute: Option<&Value>) -> Result<Vec<Value>> {
    let path = Path::new(attribute);
    iterate(value)?
        .iter()
        .map(|item| path.pick(run, item, None))
        .collect()
}

fn join(run: &mut Run<'_>, value: Value, args: Args) -> Result<Value> {
    let [separator, attribute] = bind(args, ["d", "attribute"])?;
    let (separator, items) = (separator.or(""), picked(run, &value, attribute.given())?);
    if run.autoescape && (Markup::is(&separator) || items.iter().any(Markup::is)) {
        return python::join(&Markup::escaped_text(&separator), &items, true);
    }
    python::join(&to_text(&separator), &items, false)
}

fn sum(run: &mut Run<'_>, value: Value, args: Args) -> Result<Value> {
    let [attribute, start] = bind(args, ["attribute", "start"])?;
    let start = start.or(0);
    if start.as_bytes().is_some() {
        bail!("can't sum strings: use `join`");
    }
    picked(run, &value, attribute.given())?
        .iter()
        .try_fold(start, |total, item| Operator::Add.apply(&total, item))
}

fn batch(value: &Value, args: Args) -> Result<Value> {
    let [count, fill] = bind(args, ["linecount", "fill_with"])?;
    let count = count.int()?;
    Ok(Generator::value(|out| {
        let mut row = Vec::new();
        for item in iterate(value)? {
            if row.len() as i64 == count {
                out.push(std::mem::take(&mut row).into());
            }
            row.push(item);
        }
        if let Some(fill) = fill
            .given()
            .filter(|_| (1..size(count)).contains(&row.len()))
        {
            limits::check_items(size(count))?;
            row.resize(size(count), fill.clone());
        }
        out.extend((!row.is_empty()).then(|| row.into()));
        Ok(())
    }))
}

fn slice(value: &Value, args: Args) -> Result<Value> {
    let [count, fill] = bind(args, ["slices", "fill_with"])?;
    let count = count.int()?;
    Ok(Generator::value(|out| {
        let mut items = iterate(value)?.into_iter();
        if count == 0 {
            bail!("cannot make 0 slices");
        }
        let (total, count) = (items.len(), size(count));
        limits::check_items(count)?;
        for column in 0..count {
            let is_long = column < total % count;
            let padding = fill.given().filter(|_| !is_long).cloned();
            out.push(
                items
                    .by_ref()
                    .take(total / count + usize::from(is_long))
                    .chain(padding)
                    .collect(),
            );
        }
        Ok(())
    }))
}

/// A generator of what `step` makes of each item. A false value, even `None`, has no items.
fn each(value: &Value, mut step: impl FnMut(Value) -> Result<Option<Value>>) -> Value {
    Generator::value(|out| {
        if value.is_truthy() {
            let mut items = Cursor::new(value)?;
            while let Some(item) = items.next()? {
                let made = step(item);
                out.extend(take_misuse().and(made)?);
            }
        }
        Ok(())
    })
}

fn shift(args: &mut Args) -> Option<Value> {
    (!args.positional.is_empty()).then(|| args.positional.remove(0))
}

fn map(run: &mut Run<'_>, value: Value, mut args: Args) -> Result<Value> {
    if let Some(name) = shift(&mut args) {
        return Ok(each(&value, |item| {
            run.filter(params::text(&name)?, item, args.clone())
                .map(Some)
        }));
    }
    let [attribute, default] = bind(args, ["attribute", "default"])?;
    let path = Path::new(Some(attribute.required()?));
    Ok(each(&value, |item| {
        path.pick(run, &item, default.given()).map(Some)
    }))
}

fn select(
    run: &mut Run<'_>,
    value: &Value,
    mut args: Args,
    by_attribute: bool,
    keep: bool,
) -> Result<Value> {
    let attribute = by_attribute
        .then(|| shift(&mut args).ok_or("Missing parameter for attribute name"))
        .transpose()?;
    let (path, test) = (Path::new(attribute.as_ref()), shift(&mut args));
    Ok(each(value, |item| {
        let subject = path.pick(run, &item, None)?;
        let holds = match &test {
            Some(name) => run.test(params::text(name)?, subject, args.clone())?,
            None => subject.is_truthy(),
        };
        Ok((holds == keep).then_some(item))
    }))
}
