//! A runner function's arguments, by name.

use std::fmt::Display;

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use rsalt_arguments::{Bound, SignaturePart, words};
use rsalt_value::{Args, Value};
use rsalt_wire::Jid;

use crate::config::{as_flag, as_texts};

/// Salt's, which only say how to show progress or where else to read jobs from.
const NO_EFFECT: [&str; 2] = ["display_progress", "gather_job_timeout"];
/// As YAML, `20260101120000123456_77` would be a number without its `_`.
const VERBATIM: [&str; 9] = [
    "jid", "tgt", "tagmatch", "path", "since", "state", "until", "user", "zone",
];

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct BadArgument(pub String);

pub struct Arguments(Args);

impl Arguments {
    pub fn unchecked(words: &[String]) -> Self {
        Self(words::parse(words))
    }

    /// `parameters` has the names that the function takes, in order, with spaces between.
    /// Positional text is read as a word.
    pub fn bind(
        function: &str,
        parameters: &'static str,
        given: Args,
    ) -> Result<Self, BadArgument> {
        let refuse = |shown: &dyn Display| {
            BadArgument(match parameters.replace(' ', ", ").as_str() {
                "" => format!("{function} takes no arguments"),
                all => format!("{function} does not take `{shown}`; it takes {all}"),
            })
        };
        let bind = |args| {
            Bound::new(
                parameters.split_whitespace().map(SignaturePart::parse),
                args,
            )
        };
        let is_refused = |stray: &&(String, Value)| !NO_EFFECT.contains(&stray.0.as_str());
        let typed = given
            .positional
            .into_iter()
            .fold(Args::new(), |args, word| {
                match word.as_str().and_then(words::split_named) {
                    Some((name, text)) => args.kwarg(name, text),
                    None => args.arg(word),
                }
            });
        let typed = bind(typed);
        if let Some(word) = typed.surplus.first() {
            return Err(refuse(word));
        }
        if let Some((name, text)) = typed.strays.iter().find(is_refused) {
            return Err(refuse(&format!("{name}={text}")));
        }
        let named = bind(Args {
            positional: Vec::new(),
            ..given
        });
        if let Some((name, _)) = named.strays.iter().find(is_refused) {
            return Err(refuse(name));
        }
        let mut names = named.params.iter().filter(|(_, value)| value.is_some());
        let in_both = names.find(|(param, _)| typed.get(param.name).is_some());
        if let Some(name) = typed.repeated.or(in_both.map(|(param, _)| param.name)) {
            return Err(BadArgument(format!(
                "{function} got multiple values for argument '{name}'"
            )));
        }
        let read = typed.into_named().map(|(name, word)| match word.as_str() {
            Some(text) if !VERBATIM.contains(&name) => (name, words::value(text)),
            _ => (name, word),
        });
        let all = read.chain(named.into_named());
        Ok(Self(all.fold(Args::new(), |args, (name, value)| {
            args.kwarg(name, value)
        })))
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
