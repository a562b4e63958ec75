//! Thins out a directory of backups.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use jiff::civil::{Date, DateTime, Time};
use jiff::tz::TimeZone;

use crate::host::fs::{self, path};
use crate::modules::file::args::{AbsPath, OptionalText};
use crate::prelude::*;

/// Removes the entries of a directory that no rule retains.
#[derive(Arguments)]
#[args(strict, unsupported(timezone))]
pub struct RetentionSchedule {
    name: AbsPath,
    /// A count, or `all`, for any of `most_recent`, `first_of_hour`, `first_of_day`,
    /// `first_of_week`, `first_of_month` and `first_of_year`.
    #[arg(required)]
    retain: Dict,
    /// Read each entry's time from its name, and leave those that do not fit. The default is the
    /// time of its last change.
    strptime_format: OptionalText,
}

/// The period of a rule that a time lies in, and then what orders it within that period.
fn period(rule: &str, time: DateTime) -> Result<(Vec<i16>, i8)> {
    let parts = [
        time.year(),
        time.month().into(),
        time.day().into(),
        time.hour().into(),
    ];
    let length = match rule {
        "first_of_year" => 1,
        "first_of_month" => 2,
        "first_of_day" => 3,
        "first_of_hour" => 4,
        "first_of_week" => {
            let week = time.date().iso_week_date().week();
            return Ok((
                vec![time.year(), week.into()],
                time.weekday().to_monday_zero_offset(),
            ));
        }
        other => bail!("'{other}' is no rule of retain"),
    };
    Ok((parts[..length].to_vec(), 0))
}

impl RetentionSchedule {
    fn time_of(&self, name: &str, entry: &fs::Entry) -> Option<DateTime> {
        let Some(format) = self.strptime_format.get() else {
            let changed = jiff::Timestamp::new(entry.meta.mtime(), entry.meta.mtime_nsec() as i32);
            return Some(TimeZone::system().to_datetime(changed.ok()?));
        };
        let read = jiff::fmt::strtime::parse(format, name).ok()?;
        let partial = || {
            Date::new(
                read.year()?,
                read.month().unwrap_or(1),
                read.day().unwrap_or(1),
            )
            .ok()
        };
        let date = read.to_date().ok().or_else(partial)?;
        Some(date.to_datetime(read.to_time().unwrap_or(Time::midnight())))
    }

    /// `dated` is in order of time.
    fn retained<'a>(&self, dated: &'a [(DateTime, String)]) -> Result<BTreeSet<&'a String>> {
        if self.retain.is_empty() {
            bail!("retain has no rule, which would remove every backup");
        }
        let mut retained = BTreeSet::new();
        for (rule, count) in &self.retain {
            let rule = rule.to_string();
            let count = match count.as_str() {
                Some("all") => usize::MAX,
                _ => usize::from_value(count).explain(|| format!("retain: {rule}"))?,
            };
            if rule == "most_recent" {
                retained.extend(dated.iter().rev().take(count).map(|(_, name)| name));
                continue;
            }
            let mut firsts = BTreeMap::new();
            for (time, name) in dated {
                let (period, rank) = period(&rule, *time)?;
                let first = firsts.entry(period).or_insert((rank, name));
                if rank < first.0 {
                    *first = (rank, name);
                }
            }
            // Salt keeps one week more, since the turn of a year cuts one in two.
            let count = count.saturating_add(usize::from(rule == "first_of_week"));
            retained.extend(firsts.into_values().rev().take(count).map(|(_, name)| name));
        }
        Ok(retained)
    }
}

impl State for RetentionSchedule {
    type Plan = (Vec<PathBuf>, Dict);

    fn check(&self, run: &Run) -> Result<Check<Self::Plan>> {
        let folder = &self.name;
        if !folder.path().is_dir() {
            bail!("Name provided to file.retention must be a directory");
        }
        let (mut dated, mut ignored) = (Vec::new(), vec![".".to_owned(), "..".to_owned()]);
        for entry in fs::walk(folder, Some(1))? {
            let name = path::basename(&path::show(&entry.path)).to_owned();
            match self
                .time_of(&name, &entry)
                .filter(|_| entry.path.to_str().is_some())
            {
                Some(time) => dated.push((time, name)),
                None => ignored.push(name),
            }
        }
        if let Some(format) = self.strptime_format.get()
            && dated.is_empty()
            && ignored.len() > 2
        {
            run.warn(format!(
                "No name in {folder} fits the strptime_format {format}"
            ));
        }
        dated.sort();
        ignored.sort();
        let retained = self.retained(&dated)?;
        let names = dated.iter().map(|(_, name)| name);
        let deleted = BTreeSet::from_iter(names.filter(|name| !retained.contains(name)));
        let comment = format!(
            "{} backups would have been removed from {folder}.\n",
            deleted.len()
        );
        if deleted.is_empty() {
            let check = Check::satisfied(format!("0 backups were removed from {folder}.\n"));
            return Ok(check.or_in_a_dry_run(comment));
        }
        let paths = deleted
            .iter()
            .map(|name| folder.path().join(name))
            .collect();
        let changes = dict! {
            "retained" => List::from_iter(retained.into_iter().rev()),
            "deleted" => List::from_iter(deleted.into_iter().rev()),
            "ignored" => List::from_iter(ignored.into_iter().rev()),
        };
        Ok(Check::needs((paths, changes.clone()), comment, changes))
    }

    fn apply(&self, (paths, changes): Self::Plan, host: &Changer) -> Result<Report> {
        for path in &paths {
            host.remove(path)?;
        }
        Ok(Report::new(
            format!("{} backups were removed from {}.\n", paths.len(), self.name),
            changes,
        ))
    }
}
