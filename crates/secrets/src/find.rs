//! Which values of a pillar or an argument are secret.

use std::borrow::Cow;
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

/// All that the place of a mapping has to do with which of its values are secret.
#[derive(Clone, PartialEq, Eq)]
pub struct Standing {
    /// `None` at the top, and where no pattern asks for it.
    path: Option<String>,
    verdict: Verdict,
    siblings: Siblings,
}

impl Standing {
    /// That of a whole pillar with these entries.
    pub fn at_top(entries: &[(Value, Value)]) -> Self {
        Self::new(None, Verdict::Unknown, entries)
    }

    fn new(path: Option<String>, verdict: Verdict, entries: &[(Value, Value)]) -> Self {
        Self {
            path,
            verdict,
            siblings: Siblings::of(entries, verdict),
        }
    }
}

#[derive(Default)]
pub struct Findings {
    pub secrets: Vec<Value>,
    /// The values that `unmask_pillar` names.
    pub unmasked: Vec<Value>,
}

impl Findings {
    fn add(&mut self, leaf: &Value, verdict: Verdict, plain: &Mask<'_>) {
        let (text, secrets) = (leaf.as_str().unwrap_or_default(), &mut self.secrets);
        match verdict {
            Verdict::Unmasked => return self.unmasked.push(leaf.clone()),
            Verdict::Masked => secrets.push(leaf.clone()),
            Verdict::LooksSecret if !is_open(leaf) => secrets.push(leaf.clone()),
            _ if plain.has(leaf) => secrets.push(leaf.clone()),
            Verdict::LooksSecret | Verdict::Unknown => {
                secrets.extend(plain.secrets_in(text).map(Value::from));
            }
        }
        // The password of a secret address may turn up by itself.
        secrets.extend(by_shape(text));
    }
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
        let (mut found, mut plain) = (Findings::default(), Secrets::default());
        plain.extend(decrypted);
        let plain = Mask::new([&plain]);
        self.visit(data, &mut |leaf, verdict| found.add(leaf, verdict, &plain));
        found.secrets
    }

    /// As [`PillarRules::secrets`], for one entry of a mapping. `plain` has what was decrypted.
    pub fn search(
        &self,
        standing: &Standing,
        (key, value): (&Value, &Value),
        plain: &Mask<'_>,
        found: &mut Findings,
    ) {
        let (path, verdict) = self.judge_entry(standing, key);
        let start = (value.clone(), path, verdict, 1);
        self.visit_from(start, &mut |leaf, verdict| found.add(leaf, verdict, plain));
    }

    /// That of the mapping with these `entries`, which stands under `key`.
    pub fn inside(&self, outer: &Standing, key: &Value, entries: &[(Value, Value)]) -> Standing {
        let (path, verdict) = self.judge_entry(outer, key);
        Standing::new(path, verdict, entries)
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
        self.visit_from((data.clone(), None, Verdict::Unknown, 0), on_leaf);
    }

    fn is_named(&self) -> bool {
        !(self.masked.is_empty() && self.unmasked.is_empty())
    }

    /// It starts at a value with its path, verdict and depth.
    fn visit_from(
        &self,
        start: (Value, Option<String>, Verdict, usize),
        on_leaf: &mut dyn FnMut(&Value, Verdict),
    ) {
        let (is_named, mut pending) = (self.is_named(), vec![start]);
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
                    let standing = Standing::new(path, verdict, &entries);
                    for (key, item) in entries {
                        let (path, verdict) = self.judge_entry(&standing, &key);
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

    /// The path and the verdict of the value under `key`.
    fn judge_entry(&self, standing: &Standing, key: &Value) -> (Option<String>, Verdict) {
        let key = key
            .as_str()
            .map_or_else(|| Cow::from(key.to_string()), Cow::from);
        let path = self.is_named().then(|| match &standing.path {
            Some(above) => format!("{above}:{key}"),
            None => key.to_string(),
        });
        let whole = path.as_deref().unwrap_or_default();
        let verdict = self.judge(&key, whole, standing.verdict, standing.siblings);
        (path, verdict)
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
#[derive(Clone, Copy, PartialEq, Eq)]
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
