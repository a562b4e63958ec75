//! One job of a crontab, with the comment lines above it.

use std::fmt::{self, Display};
use std::ops::RangeInclusive;

use crate::prelude::*;

pub const IDENTIFIER: &str = "SALT_CRON_IDENTIFIER:";
const DISABLED: &str = "#DISABLED#";
/// What `random` chooses from. Every month has the days up to 28.
const FIELDS: [(&str, RangeInclusive<u32>); 5] = [
    ("minute", 0..=59),
    ("hour", 0..=23),
    ("daymonth", 1..=28),
    ("month", 1..=12),
    ("dayweek", 0..=6),
];

#[derive(Clone, PartialEq, Eq)]
pub struct Job {
    /// Five fields, or one such as `@reboot`.
    pub times: Vec<String>,
    pub command: String,
    pub identifier: Option<String>,
    pub comment: Option<String>,
    pub disabled: bool,
}

impl Job {
    pub(super) fn parse(line: &str) -> Option<Self> {
        let mut rest = line.strip_prefix(DISABLED).unwrap_or(line).trim_start();
        if !rest.starts_with(|first: char| first.is_ascii_digit() || "*@-~".contains(first)) {
            return None;
        }
        let mut times = Vec::new();
        for _ in 0..if rest.starts_with('@') { 1 } else { 5 } {
            let (field, after) = rest.split_once([' ', '\t'])?;
            times.push(field.to_owned());
            rest = after.trim_start();
        }
        let disabled = line.starts_with(DISABLED);
        Some(Self {
            times,
            command: rest.to_owned(),
            identifier: None,
            comment: None,
            disabled,
        })
    }

    /// With the comment and the identifier that these lines hold.
    pub(super) fn labelled(mut self, remarks: &str) -> Self {
        if !remarks.is_empty() {
            let (comment, after) = remarks.split_once(IDENTIFIER).unwrap_or((remarks, ""));
            let (identifier, more) = after.split_once('\n').unwrap_or((after, ""));
            let identifier = identifier.trim_end_matches('\r');
            self.comment = Some(plain_comment(&format!("{comment}\n{more}")));
            self.identifier = Some(identifier.to_owned()).filter(|text| !text.is_empty());
        }
        self
    }

    pub fn is_special(&self) -> bool {
        self.times.len() == 1
    }

    /// A job that has no identifier is known by its command.
    pub fn is(&self, command: &str, identifier: Option<&str>) -> bool {
        match &self.identifier {
            Some(own) => Some(own.as_str()) == identifier,
            None => self.command == command,
        }
    }

    /// This job with its `random` and `low:high` fields chosen. A choice in `old` stands.
    pub(super) fn settled(&self, old: Option<&Self>) -> Self {
        let mut job = self.clone();
        job.comment = job.comment.or_else(|| old?.comment.clone());
        job.identifier = job.identifier.or_else(|| old?.identifier.clone());
        let old_times = old.filter(|old| !old.is_special()).map(|old| &old.times);
        for (index, (field, (_, whole))) in job.times.iter_mut().zip(FIELDS).enumerate() {
            let old = old_times.map(|times| &times[index]);
            let bounds = field
                .split_once(':')
                .and_then(|(a, b)| Some((a.parse::<u32>().ok()?, b.parse::<u32>().ok()?)));
            let (range, kept) = match bounds {
                Some((a, b)) => {
                    let range = a.min(b)..=a.max(b);
                    (
                        range.clone(),
                        old.filter(|old| old.parse().is_ok_and(|old| range.contains(&old))),
                    )
                }
                None if field == "random" => (whole, old.filter(|old| *old != "*")),
                None => continue,
            };
            *field = kept
                .cloned()
                .unwrap_or_else(|| rand::random_range(range).to_string());
        }
        job
    }

    pub fn describe(&self) -> Dict {
        let described = Dict::new();
        match &self.times[..] {
            [special] => described.extend([("spec", special)]),
            times => described.extend(FIELDS.iter().map(|field| field.0).zip(times)),
        }
        described.insert("identifier", self.identifier.clone());
        described.insert("cmd", &self.command);
        described.insert("comment", self.comment.clone());
        described.insert("commented", self.disabled);
        described
    }
}

impl Display for Job {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        if self.comment.is_some() || self.identifier.is_some() {
            write!(out, "#")?;
            if let Some(comment) = self.comment.as_ref().filter(|text| !text.is_empty()) {
                write!(out, " {}", comment.replace('\n', "\n# "))?;
            }
            if let Some(identifier) = &self.identifier {
                write!(out, " {IDENTIFIER}{identifier}")?;
            }
            writeln!(out)?;
        }
        let prefix = if self.disabled { DISABLED } else { "" };
        writeln!(out, "{prefix}{} {}", self.times.join(" "), self.command)
    }
}

/// A comment as it reads back from a crontab.
pub fn plain_comment(text: &str) -> String {
    let lines = text
        .trim_end()
        .lines()
        .map(|line| line.trim_start_matches(['#', ' ']).trim_end());
    lines.collect::<Vec<_>>().join("\n").trim_end().to_owned()
}
