//! A runner function's arguments, by name.

use std::fmt::Display;

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use rsalt_sls::args;
use rsalt_value::{Args, Value};
use rsalt_wire::Jid;

use crate::config::{as_flag, as_texts};

/// Salt's, which only say how to show progress or where else to read jobs from.
const NO_EFFECT: [&str; 2] = ["display_progress", "gather_job_timeout"];
/// As YAML, `20260101120000123456_77` would be a number without its `_`.
const VERBATIM: [&str; 3] = ["jid", "tgt", "tagmatch"];

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct BadArgument(pub String);

pub struct Arguments(Args);

impl Arguments {
    pub fn unchecked(words: &[String]) -> Self {
        Self(args::parse(words))
    }

    /// `parameters` has the names that the function takes, in order, with spaces between.
    /// Positional text is read as a word.
    pub fn bind(function: &str, parameters: &str, given: Args) -> Result<Self, BadArgument> {
        let mut in_order = parameters.split_whitespace();
        let mut bound = Args::new();
        let mut set = |name: Option<&str>, value: Value, shown: &dyn Display| match name {
            Some(name) if NO_EFFECT.contains(&name) => Ok(()),
            Some(name) if parameters.split_whitespace().any(|known| known == name) => {
                bound.named.insert(name.to_owned(), value);
                Ok(())
            }
            _ if parameters.is_empty() => {
                Err(BadArgument(format!("{function} takes no arguments")))
            }
            _ => Err(BadArgument(format!(
                "{function} does not take `{shown}`; it takes {}",
                parameters.replace(' ', ", ")
            ))),
        };
        for value in &given.positional {
            let Some(word) = value.as_str() else {
                set(in_order.next(), value.clone(), value)?;
                continue;
            };
            let (name, text) = args::split_named(word).map_or_else(
                || (in_order.next(), word),
                |(name, text)| (Some(name), text),
            );
            match name.is_some_and(|name| VERBATIM.contains(&name)) {
                true => set(name, text.into(), &word)?,
                false => set(name, args::value(text), &word)?,
            }
        }
        for (name, value) in given.named {
            set(Some(&name), value, &name)?;
        }
        Ok(Self(bound))
    }

    pub fn as_args(&self) -> &Args {
        &self.0
    }

    pub fn text(&self, name: &str) -> Option<String> {
        self.get(name).map(Value::to_string)
    }

    /// A list, or one text with commas.
    pub fn texts(&self, name: &str) -> Vec<String> {
        let texts = self.get(name).and_then(as_texts).unwrap_or_default();
        texts
            .iter()
            .flat_map(|text| text.split(','))
            .map(|text| text.trim().to_owned())
            .collect()
    }

    pub fn flag(&self, name: &str, default: bool) -> Result<bool, BadArgument> {
        Ok(self
            .typed(name, "True or False", as_flag)?
            .unwrap_or(default))
    }

    pub fn number(&self, name: &str) -> Result<Option<i64>, BadArgument> {
        self.typed(name, "a whole number", Value::as_i64)
    }

    pub fn jid(&self) -> Result<Jid, BadArgument> {
        let jid = self.typed("jid", "a job id", |value| value.to_string().parse().ok())?;
        jid.ok_or_else(|| {
            BadArgument("give a job id; `rsalt-run jobs.list_jobs` lists them".into())
        })
    }

    /// UTC, as the times in a listing are, unless it names an offset.
    pub fn time(&self, name: &str) -> Result<Option<Timestamp>, BadArgument> {
        const SALT_FORMATS: [&str; 3] = [
            "%Y, %b %d %H:%M:%S%.f",
            "%Y, %b %d %H:%M:%S",
            "%Y, %b %d %H:%M",
        ];
        self.typed(
            name,
            "a time such as 2026-03-16T19:00 or '2026, Mar 16 19:00'",
            |value| {
                let text = value.to_string();
                let civil = || {
                    text.parse().ok().or_else(|| {
                        SALT_FORMATS
                            .iter()
                            .find_map(|format| DateTime::strptime(format, &text).ok())
                    })
                };
                text.parse()
                    .ok()
                    .or_else(|| TimeZone::UTC.to_timestamp(civil()?).ok())
            },
        )
    }

    fn get(&self, name: &str) -> Option<&Value> {
        self.0.named.get(name).filter(|value| !value.is_none())
    }

    fn typed<T>(
        &self,
        name: &str,
        kind: &str,
        read: impl Fn(&Value) -> Option<T>,
    ) -> Result<Option<T>, BadArgument> {
        let checked = |value| {
            read(value)
                .ok_or_else(|| BadArgument(format!("{name} must be {kind}, not {}", value.repr())))
        };
        self.get(name).map(checked).transpose()
    }
}
