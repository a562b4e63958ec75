use std::collections::HashSet;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use jiff::tz::TimeZone;
use jiff::{Timestamp, Zoned};
use rsalt_pattern::Regex;

use crate::host::fs::{self, path};
use crate::modules::file::args::AbsPath;
use crate::prelude::*;

/// Removes old or large files from a directory. With neither `age` nor `size`, all that match go.
#[derive(Arguments)]
#[args(unsupported(followlinks))]
pub struct Tidied {
    name: AbsPath,
    /// In days.
    age: Option<i32>,
    /// In bytes, or with a unit such as `10M`.
    size: Option<Size>,
    /// Regular expressions, one of which the name must start with.
    matches: Option<Vec<String>>,
    /// Regular expressions for names that stay.
    exclude: Vec<String>,
    /// Match the whole path instead of the name.
    full_path_match: bool,
    /// Remove directories too, if nothing in them stays.
    rmdirs: bool,
    #[arg(default = true)]
    rmlinks: bool,
    /// `atime`, `ctime` or `mtime`.
    #[arg(default = "atime")]
    time_comparison: String,
    /// Whether a file must reach `age` AND `size`, or one OR the other.
    #[arg(default = "OR")]
    age_size_logical_operator: String,
    /// `age` or `size`: look at that alone.
    age_size_only: Option<String>,
}

#[derive(Clone, Copy)]
struct Size(u64);

impl Arg for Size {
    /// `K` and `KiB` count in 1024s, and `KB` in 1000s.
    fn from_value(value: Value) -> Result<Self> {
        let text = String::from_value(value)?.to_lowercase();
        let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
        let (prefix, rest) = unit.split_at_checked(1).unwrap_or(("b", ""));
        let base = match rest {
            "" | "ib" => Some(1024f64),
            "b" => Some(1000f64),
            _ => None,
        };
        match (number.trim().parse::<f64>(), "bkmgtpe".find(prefix), base) {
            (Ok(number), Some(power), Some(base)) => {
                Ok(Self((number * base.powi(power as i32)) as u64))
            }
            _ => Err(Error::invalid("expected a size, such as 500K or 2GB")),
        }
    }
}

fn any_matches(regexes: &[Regex], name: &str) -> Result<bool> {
    regexes.iter().try_fold(
        false,
        |found, regex| Ok(found || regex.matches_start(name)?),
    )
}

impl Tidied {
    fn is_due(&self, entry: &fs::Entry, now: &Zoned) -> Result<bool> {
        let meta = &entry.meta;
        let time = match &*self.time_comparison.to_lowercase() {
            "atime" => meta.atime(),
            "ctime" => meta.ctime(),
            "mtime" => meta.mtime(),
            _ => bail!("time_comparison must be atime, ctime or mtime"),
        };
        let zone: &TimeZone = now.time_zone();
        let days = (now.date() - zone.to_datetime(Timestamp::from_second(time)?).date())
            .get_days()
            .abs();
        let only = self.age_size_only.as_deref().map(str::to_lowercase);
        let is_old = self
            .age
            .filter(|_| only.as_deref() != Some("size"))
            .map(|age| days >= age);
        let bytes = if meta.is_file() { meta.len() } else { 0 };
        let is_large = self
            .size
            .filter(|_| only.as_deref() != Some("age"))
            .map(|size| bytes >= size.0);
        Ok(match (is_old, is_large) {
            (Some(old), Some(large))
                if self.age_size_logical_operator.eq_ignore_ascii_case("and") =>
            {
                old && large
            }
            (Some(old), Some(large)) => old || large,
            (old, large) => old.or(large).unwrap_or(true),
        })
    }
}

impl State for Tidied {
    /// What a directory holds comes before the directory.
    type Plan = Vec<PathBuf>;

    fn check(&self, _: &Run) -> Result<Check<Vec<PathBuf>>> {
        let name = &self.name;
        if !name.path().is_dir() {
            bail!("{name} does not exist or is not a directory.");
        }
        let compile = |texts: &[String]| {
            texts
                .iter()
                .map(|text| Ok(rsalt_pattern::regex(text)?))
                .collect::<Result<Vec<_>>>()
        };
        let (matches, exclude) = (
            self.matches.as_deref().map(compile).transpose()?,
            compile(&self.exclude)?,
        );
        let now = Zoned::now();
        let mut entries = fs::walk(name, None)?;
        entries.sort_by_cached_key(|entry| std::cmp::Reverse(entry.path.components().count()));
        let (mut due, mut occupied) = (Vec::new(), HashSet::<&Path>::new());
        for entry in &entries {
            let text = if self.full_path_match {
                path::show(&entry.path)
            } else {
                path::show(entry.path.file_name().unwrap_or_default())
            };
            let may_go = match &entry.meta {
                meta if meta.is_dir() => self.rmdirs && !occupied.contains(&*entry.path),
                meta => self.rmlinks || !meta.is_symlink(),
            };
            if may_go
                && self.is_due(entry, &now)?
                && matches
                    .as_deref()
                    .map_or(Ok(true), |matches| any_matches(matches, &text))?
                && !any_matches(&exclude, &text)?
            {
                due.push(entry.path.clone());
            } else {
                occupied.extend(entry.path.parent());
            }
        }
        if due.is_empty() {
            return Ok(Check::satisfied(format!(
                "Nothing to remove from directory {name}"
            )));
        }
        Ok(Check::needs(
            due.clone(),
            format!("{name} is set for tidy"),
            dict! { "removed" => due },
        ))
    }

    fn apply(&self, due: Vec<PathBuf>, host: &Changer) -> Result<Report> {
        let removed = List::new();
        let changes = dict! { "removed" => &removed };
        for path in &due {
            let is_folder = path.is_dir() && !path.is_symlink();
            let outcome = if is_folder {
                host.remove_empty_dir(path)
            } else {
                host.remove(path).map(drop)
            };
            outcome.map_err(|error| Error::from(error).with_changes(changes.clone()))?;
            removed.push(path);
        }
        Ok(Report::new(
            format!(
                "Removed {} files or directories from directory {}",
                due.len(),
                self.name
            ),
            changes,
        ))
    }
}
