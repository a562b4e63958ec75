//! Which values of a pillar or an argument are secret.

use std::collections::HashSet;

use rsalt_pattern::glob;
use rsalt_value::{Dict, MAX_DEPTH, Value};

use super::forms::{Reach, reach_of};
use super::names::among;
use super::shapes::{self, by_shape};
use super::{Mask, Secrets, is_secret_name};

/// The texts of `pillar=` are masked in what is stored from this length on.
const LONG_TEXT: usize = 8;
/// Under a key that looks secret, these still only describe the secret.
const DESCRIBING_KEYS: &str = "driver mode namespace port type version";
/// These do too, beside one of those or a secret's key. Alone they may name whose password it is.
const ACCOUNT_KEYS: &str =
    "database email group host hostname login name owner path region url user username";

/// The settings `mask_pillar` and `unmask_pillar`.
#[derive(Default)]
pub struct PillarRules {
    masked: Vec<String>,
    unmasked: Vec<String>,
}

/// What the keys above a value say of it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Verdict {
    Unknown,
    LooksSecret,
    Masked,
    Unmasked,
}

impl PillarRules {
    pub fn of(settings: &Dict) -> Self {
        let patterns = |name| {
            let value = settings.get(name).filter(|value| !value.is_none());
            let items = value.map(|value| value.to_vec().unwrap_or_else(|| vec![value]));
            items.iter().flatten().map(Value::to_string).collect()
        };
        Self {
            masked: patterns("mask_pillar"),
            unmasked: patterns("unmask_pillar"),
        }
    }

    /// The secrets in `data`: by their key, by their shape, or since they hold what was `decrypted`.
    pub fn secrets(&self, data: &Value, decrypted: &[Value]) -> Vec<Value> {
        let (mut secrets, mut plain) = (Vec::new(), Secrets::default());
        plain.extend(decrypted);
        self.visit(data, &mut |leaf, verdict| {
            let text = leaf.as_str().unwrap_or_default();
            match verdict {
                Verdict::Unmasked => return,
                Verdict::Masked => secrets.push(leaf.clone()),
                Verdict::LooksSecret if !is_open(leaf) => secrets.push(leaf.clone()),
                _ if plain.has(leaf) => secrets.push(leaf.clone()),
                Verdict::LooksSecret | Verdict::Unknown => {
                    secrets.extend(Mask::new([&plain]).secrets_in(text).map(Value::from));
                }
            }
            // The password of a secret address may turn up by itself.
            secrets.extend(by_shape(text));
        });
        secrets
    }

    /// The values that `unmask_pillar` names.
    pub fn unmasked(&self, data: &Value) -> Vec<Value> {
        self.leaves(data, |_, verdict| verdict == Verdict::Unmasked)
    }

    /// The pillar's texts that an error `message` quotes. Any of them may be secret, whatever its
    /// key, unless it is a short word or a file's name.
    pub fn quoted_in(&self, message: &str, pillar: &Value) -> Vec<Value> {
        let may_be_secret =
            |text: &str| text.len() >= LONG_TEXT || reach_of(text) == Reach::Anywhere;
        self.leaves(pillar, |leaf, verdict| {
            let text = leaf.as_str().filter(|text| may_be_secret(text));
            verdict != Verdict::Unmasked
                && !is_open(leaf)
                && text.is_some_and(|text| is_quoted(text, message))
        })
    }

    fn leaves(&self, data: &Value, is_wanted: impl Fn(&Value, Verdict) -> bool) -> Vec<Value> {
        let mut leaves = Vec::new();
        self.visit(data, &mut |leaf, verdict| {
            if is_wanted(leaf, verdict) {
                leaves.push(leaf.clone());
            }
        });
        leaves
    }

    /// Calls `on_leaf` for each text, bytes and whole number.
    fn visit(&self, data: &Value, on_leaf: &mut dyn FnMut(&Value, Verdict)) {
        let is_named = !(self.masked.is_empty() && self.unmasked.is_empty());
        let mut pending = vec![(data.clone(), String::new(), Verdict::Unknown, 0)];
        // An alias can repeat a container without end. With patterns, its path matters too.
        let (mut seen, mut repeats) = (HashSet::new(), 0);
        while let Some((value, path, verdict, depth)) = pending.pop() {
            let is_repeat = value
                .identity()
                .is_some_and(|id| !seen.insert((id, verdict)));
            repeats += usize::from(is_repeat);
            if depth > MAX_DEPTH || (is_repeat && (!is_named || repeats > 100_000)) {
                continue;
            }
            match &value {
                Value::Dict(dict) => {
                    let entries = dict.loaded_entries();
                    let siblings = Siblings::of(&entries, verdict);
                    for (key, item) in entries {
                        let key = key.to_string();
                        let path = match is_named && depth > 0 {
                            true => format!("{path}:{key}"),
                            false => key.clone(),
                        };
                        let verdict = self.judge(&key, &path, verdict, siblings);
                        pending.push((item, path, verdict, depth + 1));
                    }
                }
                Value::List(_) | Value::Tuple(_) => {
                    let items = value.to_vec().into_iter().flatten();
                    pending.extend(items.map(|item| (item, path.clone(), verdict, depth + 1)));
                }
                _ if value.as_bytes().is_some() || value.as_i128().is_some() => {
                    on_leaf(&value, verdict);
                }
                _ => {}
            }
        }
    }

    fn judge(&self, key: &str, path: &str, above: Verdict, siblings: Siblings) -> Verdict {
        let names = |patterns: &[String]| patterns.iter().any(|it| glob(it, key) || glob(it, path));
        match above {
            _ if names(&self.unmasked) => Verdict::Unmasked,
            _ if names(&self.masked) => Verdict::Masked,
            // As in debconf's `{type: password, value: …}`, and an sdb profile named `secrets`.
            Verdict::LooksSecret if among(DESCRIBING_KEYS, key) => Verdict::Unknown,
            Verdict::LooksSecret if siblings.is_record && among(ACCOUNT_KEYS, key) => {
                Verdict::Unknown
            }
            Verdict::Unknown if siblings.names_a_secret && key == "value" => Verdict::LooksSecret,
            Verdict::Unknown | Verdict::Unmasked if is_secret_name(key) => Verdict::LooksSecret,
            above => above,
        }
    }
}

/// The secrets in the argument of this name.
pub fn in_argument(name: &str, value: &Value) -> Vec<Value> {
    let named = Dict::from_iter([(name, value)]);
    PillarRules::default().secrets(&named.into(), &[])
}

/// The texts of 8 characters or more, less those that `rules` unmask.
pub fn long_texts(data: &Value, rules: &PillarRules) -> Vec<Value> {
    rules.leaves(data, |leaf, verdict| {
        verdict != Verdict::Unmasked && leaf.length().is_some_and(|length| length >= LONG_TEXT)
    })
}

/// Each text, bytes and whole number in `data`.
pub fn texts_of(data: &Value) -> Vec<Value> {
    PillarRules::default().leaves(data, |_, _| true)
}

/// The plain text of a PGP message. Under `#!gpg|yaml` it is a document, and each value is secret.
pub fn in_decrypted(plain: &Value) -> Vec<Value> {
    let Some(text) = plain.as_str() else {
        return vec![plain.clone()];
    };
    let document = rsalt_yaml::load(text)
        .ok()
        .filter(|it| it.identity().is_some());
    let mut secrets = document.as_ref().map(texts_of).unwrap_or_default();
    // The `gpg` renderer drops the line end.
    secrets.push(text.trim_end_matches('\n').into());
    secrets
}

fn is_quoted(text: &str, message: &str) -> bool {
    let escaped = || rsalt_value::str_repr(text);
    let mut lines = text.lines().map(str::trim);
    lines.any(|line| (line.len() >= LONG_TEXT || line == text) && message.contains(line))
        || message.contains(&escaped())
}

fn is_open(value: &Value) -> bool {
    value.as_str().is_some_and(shapes::is_open)
}

/// What the keys of one mapping say of each other.
#[derive(Clone, Copy)]
struct Siblings {
    /// As `{user: ada, password: …}`.
    is_record: bool,
    /// As `{name: DB_PASSWORD, value: …}`.
    names_a_secret: bool,
}

impl Siblings {
    fn of(entries: &[(Value, Value)], above: Verdict) -> Self {
        let get = |name| entries.iter().find(|(key, _)| key.as_str() == Some(name));
        let mut keys = entries.iter().filter_map(|(key, _)| key.as_str());
        let name = get("value").and_then(|_| get("key").or_else(|| get("name")));
        let name = name.and_then(|(_, name)| name.as_str());
        Self {
            is_record: above == Verdict::LooksSecret
                && keys.any(|key| among(DESCRIBING_KEYS, key) || is_secret_name(key)),
            names_a_secret: name.is_some_and(|it| !it.starts_with('/') && is_secret_name(it)),
        }
    }
}
