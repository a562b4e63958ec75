//! A crontab in Salt's layout: the user's own lines, a marker, and then the managed ones.

use std::fmt::{self, Display};
use std::ops::RangeInclusive;

use crate::prelude::*;

const MARKER: &str = "# Lines below here are managed by Salt, do not edit";
const IDENTIFIER: &str = "SALT_CRON_IDENTIFIER:";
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
    fn parse(line: &str) -> Option<Self> {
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
    fn settled(&self, old: Option<&Self>) -> Self {
        let mut job = self.clone();
        job.comment = job.comment.or_else(|| old?.comment.clone());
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
    lines.collect::<Vec<_>>().join("\n")
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Outcome {
    Present,
    New,
    Updated,
    Absent,
    Removed,
}

impl Outcome {
    pub fn is_change(self) -> bool {
        !matches!(self, Self::Present | Self::Absent)
    }

    pub fn word(self) -> &'static str {
        match self {
            Self::Present => "present",
            Self::New => "new",
            Self::Updated => "updated",
            Self::Absent => "absent",
            Self::Removed => "removed",
        }
    }
}

#[derive(Default)]
pub struct Table {
    pub own_lines: Vec<String>,
    pub variables: Vec<(String, String)>,
    pub jobs: Vec<Job>,
    /// Lines below the marker that are neither, which are kept at the end.
    strays: Vec<String>,
}

impl Table {
    pub fn parse(text: &str) -> Self {
        let mut lines = text.lines();
        let own_lines = lines
            .by_ref()
            .take_while(|line| *line != MARKER)
            .map(str::to_owned)
            .collect();
        let mut table = Self {
            own_lines,
            ..Self::default()
        };
        let mut remarks: Vec<&str> = Vec::new();
        for line in lines.filter(|line| *line != MARKER && !line.trim().is_empty()) {
            if let Some(mut job) = Job::parse(line) {
                if !remarks.is_empty() {
                    let text = std::mem::take(&mut remarks).join("\n");
                    let (comment, after) = text.split_once(IDENTIFIER).unwrap_or((&text, ""));
                    let (identifier, more) = after.split_once('\n').unwrap_or((after, ""));
                    job.comment = Some(
                        plain_comment(&format!("{comment}\n{more}"))
                            .trim_end()
                            .to_owned(),
                    );
                    job.identifier = Some(identifier.to_owned()).filter(|text| !text.is_empty());
                }
                table.jobs.push(job);
            } else if line.starts_with('#') {
                remarks.push(line);
            } else if let Some((name, value)) = line.split_once('=') {
                table
                    .variables
                    .push((name.trim().to_owned(), value.trim_start().to_owned()));
            } else {
                table.strays.push(line.to_owned());
            }
        }
        table.strays.extend(remarks.into_iter().map(str::to_owned));
        table
    }

    pub fn set_job(&mut self, wanted: &Job) -> Outcome {
        let found = self
            .jobs
            .iter()
            .position(|job| job.is(&wanted.command, wanted.identifier.as_deref()));
        let old = found.map(|index| &self.jobs[index]);
        let new = wanted.settled(old);
        if old == Some(&new) {
            return Outcome::Present;
        }
        self.jobs.push(new);
        found.map_or(Outcome::New, |index| {
            self.jobs.remove(index);
            Outcome::Updated
        })
    }

    pub fn remove_jobs(&mut self, matches: impl Fn(&Job) -> bool) -> Outcome {
        remove(&mut self.jobs, matches)
    }

    pub fn set_variable(&mut self, name: &str, value: &str) -> Outcome {
        let value = if value.is_empty() {
            "\"\""
        } else {
            value.trim_start()
        };
        if self
            .variables
            .iter()
            .rfind(|(own, _)| own == name)
            .is_some_and(|(_, old)| old == value)
        {
            return Outcome::Present;
        }
        let was_there = self.remove_variable(name).is_change();
        self.variables.push((name.to_owned(), value.to_owned()));
        if was_there {
            Outcome::Updated
        } else {
            Outcome::New
        }
    }

    pub fn remove_variable(&mut self, name: &str) -> Outcome {
        remove(&mut self.variables, |(own, _)| own == name)
    }
}

fn remove<T>(items: &mut Vec<T>, matches: impl Fn(&T) -> bool) -> Outcome {
    let before = items.len();
    items.retain(|item| !matches(item));
    if items.len() < before {
        Outcome::Removed
    } else {
        Outcome::Absent
    }
}

impl Display for Table {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.own_lines
            .iter()
            .try_for_each(|line| writeln!(out, "{line}"))?;
        writeln!(out, "{MARKER}")?;
        self.variables
            .iter()
            .try_for_each(|(name, value)| writeln!(out, "{name}={value}"))?;
        for special in [false, true] {
            self.jobs
                .iter()
                .filter(|job| job.is_special() == special)
                .try_for_each(|job| job.fmt(out))?;
        }
        self.strays
            .iter()
            .try_for_each(|line| writeln!(out, "{line}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_written_by_hand_below_the_marker_survive() {
        let table = Table::parse(&format!("{MARKER}\nA = b\n1\t2 * * *  job  x\n# last\n"));
        assert_eq!(
            table.to_string(),
            format!("{MARKER}\nA=b\n1 2 * * * job  x\n# last\n")
        );
    }

    #[test]
    fn a_random_time_is_chosen_once() {
        let job = Job::parse("9:12 random * * * job").unwrap();
        let mut table = Table::default();
        assert_eq!(table.set_job(&job).word(), "new");
        assert!((9..=12).contains(&table.jobs[0].times[0].parse::<u32>().unwrap()));
        assert_eq!(
            Table::parse(&table.to_string()).set_job(&job).word(),
            "present"
        );
    }
}
