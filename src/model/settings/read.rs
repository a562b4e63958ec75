//! How a written value becomes a typed one. A reader that takes `&mut Value` also leaves the value
//! in its plain form, as templates and hosts are to see it.

use std::fmt::Display;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use log::LevelFilter;
use rsalt_value::{Dict, Value};

use super::units::parse_duration;
use super::{Caution, Pace, Settings};
use crate::model::{Roots, TargetKind};

/// Far past any use, and far from where a clock would overflow.
const LONGEST: Duration = Duration::from_secs(1_000_000_000);
const NOT_SECONDS: &str = "it must be a number of seconds";
const A_TIME: Expected = "a time such as 90, 10m or 1h30m";

/// The roster keys that a flag or the master config can give to every host, as `ssh_KEY`.
#[rustfmt::skip]
const HOST_KEYS: [&str; 16] = [
    "user", "port", "passwd", "priv", "priv_passwd", "identities_only", "timeout", "keepalive",
    "keepalive_interval", "keepalive_count_max", "remote_port_forwards", "transport", "become",
    "sudo", "sudo_user", "sudo_password",
];

/// What a value should have been.
pub type Expected = &'static str;
type Read<T> = Result<T, Expected>;

/// A setting whose fault counts only once it is used.
pub type Deferred<T> = Option<Result<T, BadSetting>>;

#[derive(Clone, Debug, thiserror::Error)]
#[error("{}", self.under(self.name))]
pub struct BadSetting {
    pub name: &'static str,
    pub text: String,
    pub cause: String,
}

/// Which files of the tree a host may have.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ServedFiles {
    Job,
    /// The whole tree, as a minion has it.
    All,
}

impl BadSetting {
    pub fn new(name: &'static str, text: impl Display, cause: impl Display) -> Self {
        let (text, cause) = (text.to_string(), cause.to_string());
        Self { name, text, cause }
    }

    /// The message, with the setting spelt as its user wrote it.
    pub fn under(&self, name: &str) -> String {
        match self.text.as_str() {
            "" => format!("{name}: {}", self.cause),
            text => format!("{name} {text}: {}", self.cause),
        }
    }
}

/// One name among all the settings.
#[derive(Clone, Copy)]
pub(super) struct Written<'a> {
    pub all: &'a Dict,
    pub name: &'static str,
}

impl Written<'_> {
    pub fn value(self) -> Option<Value> {
        self.all.get(self.name).filter(|value| !value.is_none())
    }

    pub fn checked<T: Into<Field>, Field>(self, read: fn(&mut Value) -> Read<T>) -> Option<Field> {
        read(&mut self.value()?).ok().map(Into::into)
    }

    pub fn text(self) -> Option<String> {
        Some(self.value()?.to_string())
    }

    pub fn filled_text(self) -> Option<String> {
        self.text().filter(|text| !text.is_empty())
    }

    pub fn texts(self) -> Vec<String> {
        let filled = self.value().filter(Value::is_truthy);
        filled.as_ref().and_then(as_texts).unwrap_or_default()
    }

    pub fn names(self) -> Vec<String> {
        self.value().as_ref().and_then(as_names).unwrap_or_default()
    }

    /// What is no text stays one item, for its reader to refuse.
    pub fn comma_parted(self) -> Option<Vec<String>> {
        self.checked(names).or_else(|| Some(vec![self.text()?]))
    }

    pub fn level(self) -> Deferred<LevelFilter> {
        const LEVELS: &str = "choose quiet, error, warning, info, debug or trace";
        Some(Ok(match self.text()?.to_ascii_lowercase().as_str() {
            "quiet" | "critical" => LevelFilter::Off,
            "error" => LevelFilter::Error,
            "warning" | "warn" => LevelFilter::Warn,
            "info" | "profile" => LevelFilter::Info,
            "debug" => LevelFilter::Debug,
            "trace" | "garbage" | "all" => LevelFilter::Trace,
            other => return Some(Err(BadSetting::new(self.name, other, LEVELS))),
        }))
    }

    pub fn has_entries(self) -> bool {
        self.value().is_some_and(|value| value.is_truthy())
    }

    pub fn parsed<T: FromStr<Err: Display>>(self) -> Deferred<T> {
        let text = self.text()?;
        Some((text.parse::<T>()).map_err(|cause| BadSetting::new(self.name, &text, cause)))
    }

    pub fn seconds(self) -> Deferred<Duration> {
        let value = self.value()?;
        Some(as_seconds(&value).ok_or_else(|| BadSetting::new(self.name, value, NOT_SECONDS)))
    }

    /// A list is read as its items with commas between.
    pub fn parsed_list<T: FromStr<Err: Display>>(self) -> Deferred<T> {
        let text = as_texts(&self.value()?).map(|items| items.join(","));
        let text = text.or_else(|| self.text())?;
        Some((text.parse::<T>()).map_err(|cause| BadSetting::new(self.name, &text, cause)))
    }

    pub fn time(self) -> Deferred<Duration> {
        let mut value = self.value()?;
        let time = any_time(&mut value);
        Some(time.map_err(|kind| BadSetting::new(self.name, value, format!("it must be {kind}"))))
    }

    pub fn caution(self) -> Caution {
        Caution::of(self.all)
    }

    pub fn pace(self) -> Pace {
        Pace::of(self.all)
    }

    pub fn section(self) -> Option<Dict> {
        self.all.get_dict(self.name)
    }

    /// Every mapping, since an sdb profile may have any name.
    pub fn sections(self) -> Dict {
        Dict::from_iter(self.all.iter().filter(|(_, it)| it.as_dict().is_some()))
    }

    /// A mapping, under the settings `NAME.KEY`.
    pub fn dotted_section(self) -> Dict {
        let section = self.section().unwrap_or_default().shallow_copy();
        section.update(&self.after('.'));
        section
    }

    /// The settings `NAME_KEY`, by key.
    pub fn family(self) -> Dict {
        self.after('_')
    }

    /// By roster key.
    pub fn host_defaults(self) -> Dict {
        let given = Self {
            name: "ssh",
            ..self
        }
        .family();
        let keys = HOST_KEYS.map(|key| Some((key, given.get(key)?)));
        let options = given.get("options").map(|it| ("ssh_options", it));
        keys.into_iter().flatten().chain(options).collect()
    }

    fn after(self, separator: char) -> Dict {
        let member = |(name, value): (Value, Value)| {
            let key = name
                .as_str()?
                .strip_prefix(self.name)?
                .strip_prefix(separator)?;
            (!value.is_none()).then(|| (key.to_owned(), value))
        };
        self.all.iter().filter_map(member).collect()
    }
}

/// The one rule for what is true.
pub fn as_flag(value: &Value) -> Option<bool> {
    match value.to_string().to_ascii_lowercase().as_str() {
        "true" | "yes" | "on" | "1" => Some(true),
        "false" | "no" | "off" | "0" => Some(false),
        _ => None,
    }
}

pub fn as_port(value: &Value) -> Option<u16> {
    value.to_string().parse().ok().filter(|port| *port > 0)
}

pub fn as_seconds(value: &Value) -> Option<Duration> {
    let time = Duration::try_from_secs_f64(value.to_string().parse().ok()?);
    time.ok().filter(|time| *time <= LONGEST)
}

/// One scalar, or a list of them.
pub fn as_texts(value: &Value) -> Option<Vec<String>> {
    let text =
        |item: &Value| (!matches!(item, Value::List(_) | Value::Dict(_))).then(|| item.to_string());
    match value {
        Value::None => Some(Vec::new()),
        Value::List(items) => items.to_vec().iter().map(text).collect(),
        _ => text(value).map(|text| vec![text]),
    }
}

/// A list, or text with commas.
pub fn as_names(value: &Value) -> Option<Vec<String>> {
    let mut all = names(&mut value.clone()).ok()?;
    all.retain(|name| !name.is_empty());
    Some(all)
}

/// Checks the switches among `minion_opts`, which hosts would otherwise read by their truth.
pub fn checked_minion_opts(opts: &Dict) -> Result<Dict, Expected> {
    const EXPECTED: &str =
        "a mapping in which `test`, `failhard`, `lock_saltenv` and `state_queue` are True or False";
    let opts = opts.shallow_copy();
    for name in ["test", "failhard", "lock_saltenv", "state_queue"] {
        if let Some(value) = opts.get(name) {
            opts.insert(name, Settings::check(name, value).or(Err(EXPECTED))?);
        }
    }
    Ok(opts)
}

pub(super) fn switch(value: &mut Value) -> Read<bool> {
    let is_on = as_flag(value).ok_or("True or False")?;
    *value = is_on.into();
    Ok(is_on)
}

pub(super) fn switch_not_format(value: &mut Value) -> Read<bool> {
    switch(value).or(Err("True or False, not a format"))
}

pub(super) fn switch_or_count(value: &mut Value) -> Read<u64> {
    (switch(value).map(u64::from)).or_else(|expected| count(value).or(Err(expected)))
}

pub(super) fn count(value: &mut Value) -> Read<u64> {
    let count: u32 = value.to_string().parse().or(Err("a whole number"))?;
    *value = count.into();
    Ok(count.into())
}

pub(super) fn positive(value: &mut Value) -> Read<NonZeroUsize> {
    value.to_string().parse().or(Err("a number above 0"))
}

pub(super) fn amount(value: &mut Value) -> Read<f64> {
    let amount = value.to_string().parse::<f64>().ok();
    amount.filter(|it| *it >= 0.0).ok_or("a number from 0 up")
}

pub(super) fn port(value: &mut Value) -> Read<u16> {
    as_port(value).ok_or("a port from 1 to 65535")
}

pub(super) fn seconds(value: &mut Value) -> Read<Duration> {
    as_seconds(value).ok_or("a number of seconds")
}

pub(super) fn time(value: &mut Value) -> Read<Duration> {
    parse_duration(&value.to_string()).ok_or(A_TIME)
}

/// Also with a fraction of a second.
pub(super) fn any_time(value: &mut Value) -> Read<Duration> {
    let time = as_seconds(value).or_else(|| time(value).ok());
    time.filter(|time| *time <= LONGEST).ok_or(A_TIME)
}

/// With a shorter one, a worker that is merely busy would lose its work.
pub(super) fn lease(value: &mut Value) -> Read<Duration> {
    let sensible = Duration::from_millis(500)..=Duration::from_secs(3600);
    let time = any_time(value).ok().filter(|it| sensible.contains(it));
    time.ok_or("a number of seconds from 0.5 to 3600")
}

pub(super) fn within_limits(name: &'static str, time: Duration) -> Result<Duration, BadSetting> {
    let too_long = || BadSetting::new(name, time.as_secs(), NOT_SECONDS);
    (time <= LONGEST).then_some(time).ok_or_else(too_long)
}

pub(super) fn command(value: &mut Value) -> Read<()> {
    value.as_str().map(drop).ok_or("a command, in quotes")
}

pub(super) fn path(value: &mut Value) -> Read<PathBuf> {
    value.as_str().map(PathBuf::from).ok_or("a path")
}

pub(super) fn name(value: &mut Value) -> Read<String> {
    let is_one = !matches!(value, Value::List(_) | Value::Dict(_));
    is_one.then(|| value.to_string()).ok_or("one name")
}

pub(super) fn texts(value: &mut Value) -> Read<Vec<String>> {
    as_texts(value).ok_or("text or a list of texts")
}

/// Texts that commas part further.
pub(super) fn names(value: &mut Value) -> Read<Vec<String>> {
    let all = texts(value)?;
    let names = all.iter().flat_map(|text| text.split(','));
    Ok(names.map(|name| name.trim().to_owned()).collect())
}

pub(super) fn mapping(value: &mut Value) -> Read<Dict> {
    if value.to_vec().is_some_and(|items| items.is_empty()) {
        *value = Dict::new().into();
    }
    value.as_dict().cloned().ok_or("a mapping")
}

pub(super) fn minion_opts(value: &mut Value) -> Read<Dict> {
    let opts = checked_minion_opts(value.as_dict().ok_or("a mapping")?)?;
    *value = opts.clone().into();
    Ok(opts)
}

/// A mapping, or a list of mappings with one key each.
pub(super) fn groups(value: &mut Value) -> Read<Dict> {
    let parts = value.to_vec().unwrap_or(vec![value.clone()]);
    let parts: Option<Vec<_>> = parts.iter().map(Value::as_dict).collect();
    let parts = parts.ok_or("a mapping of names to targets")?;
    Ok(parts.into_iter().flatten().collect())
}

pub(super) fn roots(value: &mut Value) -> Read<Roots> {
    let environment = |(name, folders): (Value, Value)| {
        let folders = as_texts(&folders)?.into_iter().map(PathBuf::from);
        Some((name.to_string(), folders.collect()))
    };
    let roots = value
        .as_dict()
        .and_then(|all| all.iter().map(environment).collect());
    roots.ok_or("a mapping of environments to lists of folders")
}

pub(super) fn file_scope(value: &mut Value) -> Read<ServedFiles> {
    match one_of(value, "job or all")?.as_str() {
        "all" => Ok(ServedFiles::All),
        _ => Ok(ServedFiles::Job),
    }
}

pub(super) fn target_kind(value: &mut Value) -> Read<TargetKind> {
    const KINDS: &str = "glob, pcre, list, range, nodegroup, grain, grain_pcre, pillar, \
                         pillar_pcre, ipcidr or compound";
    TargetKind::named(&one_of(value, KINDS)?).ok_or(KINDS)
}

pub(super) fn pillar_merging(value: &mut Value) -> Read<String> {
    one_of(value, "smart, recurse, aggregate, overwrite or none")
}

pub(super) fn top_merging(value: &mut Value) -> Read<String> {
    one_of(value, "merge, same or merge_all")
}

/// `words` are as a message lists them.
fn one_of(value: &mut Value, words: Expected) -> Read<String> {
    let word = value.to_string().to_lowercase();
    if matches!(word.as_str(), "" | "or") || !words.split([',', ' ']).any(|it| it == word) {
        return Err(words);
    }
    *value = word.as_str().into();
    Ok(word)
}
