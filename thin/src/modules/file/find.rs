//! `file.find`

use std::os::unix::fs::MetadataExt;

use super::args::AnyPath;
use super::ownership::{gid_of, group_name, uid_of, user_name};
use super::query::kind;
use crate::host::fs::hash::Algorithm;
use crate::host::fs::{self, Entry, Mode, path};
use crate::prelude::*;

/// The tests of `file.find`. A path must pass all that are given.
#[derive(Arguments)]
pub struct Criteria {
    /// A glob for the last part of the path.
    name: Option<String>,
    /// As `name`, in any letter case.
    iname: Option<String>,
    /// A regular expression that the last part of the path starts with.
    regex: Option<String>,
    /// As `regex`, in any letter case.
    iregex: Option<String>,
    /// Any of the letters `b`, `c`, `d`, `f`, `l`, `p` and `s`.
    #[arg(name = "type")]
    types: Option<String>,
    owner: Option<Words>,
    group: Option<Words>,
    /// Such as `10k`; with `+` at least that, with `-` at most.
    size: Option<String>,
    /// Changed more than this long ago, such as `1w3d6h`; with `-`, less.
    mtime: Option<String>,
    /// A regular expression that a line of the file holds.
    grep: Option<String>,
}

/// The sum of the terms of a text such as `1w3d`. A bare number has the first unit.
fn amount(text: &str, units: &[(char, f64)]) -> Result<f64> {
    let text = text.trim_start_matches(['+', '-']).to_lowercase();
    let term = |term: &str| {
        let unit = units.iter().find(|(letter, _)| term.ends_with(*letter));
        let number = unit.map_or(term, |(letter, _)| term.trim_end_matches(*letter));
        Some(number.trim().parse::<f64>().ok()? * unit.unwrap_or(&units[0]).1)
    };
    let total: Option<f64> = text.split_inclusive(char::is_alphabetic).map(term).sum();
    total.ok_or_else(|| Error::invalid(format!("'{text}' is not a valid size or interval")))
}

type Test<'a> = Box<dyn Fn(&Entry, &str) -> Result<bool> + 'a>;

impl Criteria {
    /// Each test takes an entry and the last part of its path.
    fn tests(&self, host: &Host) -> Result<Vec<Test<'_>>> {
        let mut tests: Vec<Test> = Vec::new();
        if let Some(glob) = &self.name {
            tests.push(Box::new(|_, name| Ok(rsalt_pattern::glob(glob, name))));
        }
        if let Some(glob) = self.iname.as_deref().map(str::to_lowercase) {
            tests.push(Box::new(move |_, name| {
                Ok(rsalt_pattern::glob(&glob, &name.to_lowercase()))
            }));
        }
        let any_case = self.iregex.as_ref().map(|regex| format!("(?i){regex}"));
        for regex in self.regex.iter().chain(&any_case) {
            let regex = rsalt_pattern::regex(regex)?;
            tests.push(Box::new(move |_, name| Ok(regex.matches_start(name)?)));
        }
        if let Some(letters) = &self.types {
            tests.push(Box::new(|entry, _| {
                Ok(letters.contains(&kind(&entry.meta)[..1]))
            }));
        }
        if let Some(owners) = &self.owner {
            let uids = owners
                .iter()
                .map(|user| uid_of(host, &user.into()))
                .collect::<Result<Vec<_>>>()?;
            tests.push(Box::new(move |entry, _| {
                Ok(uids.contains(&Some(entry.meta.uid())))
            }));
        }
        if let Some(groups) = &self.group {
            let gids = groups
                .iter()
                .map(|group| gid_of(host, &group.into()))
                .collect::<Result<Vec<_>>>()?;
            tests.push(Box::new(move |entry, _| {
                Ok(gids.contains(&Some(entry.meta.gid())))
            }));
        }
        if let Some(size) = &self.size {
            let units = [('b', 0), ('k', 1), ('m', 2), ('g', 3), ('t', 4)]
                .map(|(unit, power)| (unit, 1024f64.powi(power)));
            let bytes = amount(size, &units)? as u64;
            let unit = units
                .iter()
                .find(|(unit, _)| size.to_lowercase().ends_with(*unit))
                .map_or(1, |unit| unit.1 as u64);
            let range = match size.chars().next() {
                Some('-') => 0..=bytes,
                Some('+') => bytes..=u64::MAX,
                _ => bytes..=bytes.saturating_add(unit - 1),
            };
            tests.push(Box::new(move |entry, _| {
                Ok(range.contains(&entry.meta.len()))
            }));
        }
        if let Some(age) = &self.mtime {
            let units = [
                ('d', 86_400.0),
                ('w', 604_800.0),
                ('h', 3600.0),
                ('m', 60.0),
                ('s', 1.0),
            ];
            let then = jiff::Timestamp::now()
                .as_second()
                .saturating_sub(amount(age, &units)? as i64);
            let newer = age.starts_with('-');
            tests.push(Box::new(move |entry, _| {
                Ok(entry.meta.mtime() == then || (entry.meta.mtime() > then) == newer)
            }));
        }
        if let Some(regex) = &self.grep {
            let regex = rsalt_pattern::regex(&format!("(?m){regex}"))?;
            tests.push(Box::new(move |entry, _| {
                Ok(entry.meta.is_file()
                    && regex.is_match(&String::from_utf8_lossy(&fs::read(&entry.path)?))?)
            }));
        }
        Ok(tests)
    }
}

fn field(host: &Host, entry: &Entry, field: &str) -> Result<Value> {
    let meta = &entry.meta;
    Ok(match field {
        "path" => (&entry.path).into(),
        "name" => entry.path.file_name().map(path::show).into(),
        "size" => meta.len().into(),
        "type" => kind(meta)[..1].into(),
        "mode" => format!("{:o}", Mode::of(meta).bits())
            .parse::<u32>()?
            .into(),
        "mtime" => meta.mtime().into(),
        "user" => user_name(host, meta.uid())?,
        "group" => group_name(host, meta.gid())?,
        "md5" if meta.is_file() => Algorithm::MD5.of_file(&entry.path)?.into(),
        "md5" => "".into(),
        _ => return Err(Error::invalid(format!("file.find cannot print '{field}'"))),
    })
}

/// Lists what is at and below the paths that match a glob. `print` takes any of `path`, `name`,
/// `size`, `type`, `mode`, `mtime`, `user`, `group` and `md5`.
#[function(read_only, unsupported(delete, exec))]
pub fn find(
    host: &Host,
    path: AnyPath,
    #[arg(rest)] actions: Vec<String>,
    #[arg(flatten)] criteria: Criteria,
    mindepth: Option<usize>,
    maxdepth: Option<usize>,
    #[arg(default = "path")] print: Words,
) -> Result<Vec<Value>> {
    if let Some(action) = actions.iter().find(|&action| action != "print") {
        bail!("The argument '{action}' of file.find is not supported");
    }
    let tests = criteria.tests(host)?;
    let mut found = Vec::new();
    for root in fs::glob(&path).into_iter().map(std::path::PathBuf::from) {
        let own = fs::lstat(&root)?.map(|meta| Entry {
            path: root.clone(),
            meta,
        });
        let least = root.components().count() + mindepth.unwrap_or(0);
        'entries: for mut entry in own.into_iter().chain(fs::walk(&root, maxdepth)?) {
            if entry.path.components().count() < least {
                continue;
            }
            // As in Salt, a link counts as what it leads to.
            entry.meta = entry.path.metadata().unwrap_or(entry.meta);
            let name = path::show(entry.path.file_name().unwrap_or_default());
            for test in &tests {
                if !test(&entry, &name)? {
                    continue 'entries;
                }
            }
            let mut row = print
                .iter()
                .map(|name| field(host, &entry, name))
                .collect::<Result<Vec<_>>>()?;
            found.push(if row.len() == 1 {
                row.remove(0)
            } else {
                row.into()
            });
        }
    }
    found.sort_by(|a, b| a.compare(b).unwrap_or(std::cmp::Ordering::Equal));
    Ok(found)
}
