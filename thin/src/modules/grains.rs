//! Changes grains. The functions that read them are pure, and live in `rsalt_sls`.

use rsalt_sls::functions::traverse::traverse;

use crate::prelude::*;

pub static FUNCTIONS: Family<Function> = Family::new(
    "grains",
    &[APPEND, DELKEY, DELVAL, REMOVE, SET, SETVAL, SETVALS],
);

/// A grain, or a part of one such as `web:port`.
#[derive(Clone, Copy)]
pub struct Key<'a> {
    pub path: &'a str,
    pub delimiter: &'a str,
}

/// A new value for a whole grain. `None` removes it.
pub struct Edit {
    name: String,
    value: Option<Value>,
}

impl Edit {
    /// Returns the grain's name and its new value.
    pub fn store(self, host: &Changer) -> Result<Dict> {
        let shown = dict! {&self.name => self.value.clone()};
        host.store_grains(&[(self.name, self.value)])?;
        Ok(shown)
    }
}

impl Key<'_> {
    /// A copy, free to be changed.
    pub fn get(self, host: &Host) -> Option<Value> {
        let grains = host.grains_to_change().into();
        traverse(&grains, self.path, self.delimiter).map(|value| value.deep_copy())
    }

    /// The list at this key, which is empty if there is no such key.
    pub fn list(self, host: &Host) -> Option<Vec<Value>> {
        self.get(host)
            .map_or(Some(Vec::new()), |value| value.as_list().map(List::to_vec))
    }

    /// Checks that the value may take the place of what is there. `None` if it is there already.
    pub fn set(self, host: &Host, value: Option<Value>, force: bool) -> Result<Option<Edit>> {
        let is_nested = |value: &Value| matches!(value, Value::List(_) | Value::Dict(_));
        let (path, old) = (self.path, self.get(host));
        if old.is_some() && old == value {
            return Ok(None);
        }
        if let Some(old) = old.filter(|old| !old.is_none() && !force) {
            if is_nested(&old) {
                bail!(
                    "The key '{path}' exists but is a dict or a list. Use 'force=True' to overwrite."
                );
            }
            if value.as_ref().is_some_and(is_nested) {
                bail!(
                    "The key '{path}' exists and the given value is a dict or a list. Use \
                     'force=True' to overwrite."
                );
            }
        }
        self.replace(host, value, force).map(Some)
    }

    /// Builds the whole grain around the value, from the inside out.
    pub fn replace(mut self, host: &Host, mut value: Option<Value>, force: bool) -> Result<Edit> {
        if self.delimiter.is_empty() {
            return Err(Error::invalid("The delimiter is empty"));
        }
        while let Some((outer, part)) = self.path.rsplit_once(self.delimiter) {
            self.path = outer;
            let parent = self.get(host).unwrap_or_else(|| Dict::new().into());
            value = Some(match &parent {
                Value::Dict(dict) => {
                    put(dict, part, value);
                    parent
                }
                Value::List(list) => {
                    put_in_list(list, part, value);
                    parent
                }
                scalar if force || scalar.as_str() == Some(part) => dict! {part => value}.into(),
                scalar => bail!(
                    "The key '{outer}' value is '{scalar}', which is different from the provided \
                     key '{part}'. Use 'force=True' to overwrite."
                ),
            });
        }
        Ok(Edit {
            name: self.path.to_owned(),
            value,
        })
    }
}

fn put(dict: &Dict, key: &str, value: Option<Value>) {
    match value {
        Some(value) => dict.insert(key, value),
        None => dict.remove(key),
    };
}

fn put_in_list(list: &List, key: &str, value: Option<Value>) {
    let holds_key = |item: &Value| item.as_str() == Some(key) || item.get(key).is_some();
    match list.iter().enumerate().find(|(_, item)| holds_key(item)) {
        Some((_, Value::Dict(dict))) => put(&dict, key, value),
        Some((index, _)) => drop(list.set(index, dict! {key => value})),
        None => list.push(dict! {key => value}),
    }
}

fn unless_deleted(value: Value, destructive: bool) -> Option<Value> {
    Some(value).filter(|value| !(destructive && value.is_none()))
}

/// Sets a grain. It is seen at once, and kept across reboots.
#[function(changing, ignores(refresh_pillar))]
pub fn setval(
    host: &Changer,
    key: String,
    val: Value,
    /// A value of None removes the grain.
    destructive: bool,
) -> Result<Dict> {
    setvals(host, dict! {key => val}, destructive)
}

/// As `grains.setval`, for each item of a dictionary.
#[function(changing, ignores(refresh_pillar))]
pub fn setvals(host: &Changer, #[arg(required)] grains: Dict, destructive: bool) -> Result<Dict> {
    let changes = grains
        .iter()
        .map(|(name, value)| (name.to_string(), unless_deleted(value, destructive)));
    host.store_grains(&changes.collect::<Vec<_>>())?;
    Ok(grains)
}

/// Sets a grain or a part of one, such as `web:port`.
#[function(changing)]
pub fn set(
    host: &Changer,
    key: String,
    #[arg(default = "")] val: Option<Value>,
    /// Allow a list or dictionary to replace a value, or be replaced.
    force: bool,
    destructive: bool,
    #[arg(default = ":")] delimiter: String,
) -> Result<Dict> {
    let key = Key {
        path: &key,
        delimiter: &delimiter,
    };
    let (comment, changes, result) =
        match key.set(host, unless_deleted(val.into(), destructive), force) {
            Ok(Some(edit)) => (String::new(), edit.store(host)?, true),
            Ok(None) => ("Grain is already set".to_owned(), Dict::new(), true),
            Err(refusal) => (refusal.message, Dict::new(), false),
        };
    Ok(dict! {"comment" => comment, "changes" => changes, "result" => result})
}

/// Sets a grain to None, or with `destructive` removes it.
#[function(changing)]
pub fn delval(host: &Changer, key: String, destructive: bool, force: bool) -> Result<Dict> {
    set(host, key, None, force, destructive, ":".to_owned())
}

/// Removes a grain.
#[function(changing)]
pub fn delkey(host: &Changer, key: String, force: bool) -> Result<Dict> {
    delval(host, key, true, force)
}

/// Adds a value, or each of a list, to a grain that is a list.
#[function(changing)]
pub fn append(
    host: &Changer,
    key: String,
    val: Value,
    /// Make a list of a grain that is not one.
    convert: bool,
    #[arg(default = ":")] delimiter: String,
) -> Result<Value> {
    let place = Key {
        path: &key,
        delimiter: &delimiter,
    };
    let mut items = match place.list(host) {
        Some(items) => items,
        None if convert => place
            .get(host)
            .into_iter()
            .filter(|old| !old.is_none())
            .collect(),
        None => return Ok(format!("The key {key} is not a valid list").into()),
    };
    if items.contains(&val) {
        return Ok(format!("The val {val} was already in the list {key}").into());
    }
    items.extend(val.to_vec().unwrap_or_else(|| vec![val.clone()]));
    Ok(place
        .replace(host, Some(items.into()), false)?
        .store(host)?
        .into())
}

/// Removes a value from a grain that is a list.
#[function(changing)]
pub fn remove(
    host: &Changer,
    key: String,
    val: Value,
    #[arg(default = ":")] delimiter: String,
) -> Result<Value> {
    let place = Key {
        path: &key,
        delimiter: &delimiter,
    };
    let Some(mut items) = place.list(host) else {
        return Ok(format!("The key {key} is not a valid list").into());
    };
    let Some(index) = items.iter().position(|item| *item == val) else {
        return Ok(format!("The val {val} was not in the list {key}").into());
    };
    items.remove(index);
    Ok(place
        .replace(host, Some(items.into()), false)?
        .store(host)?
        .into())
}
