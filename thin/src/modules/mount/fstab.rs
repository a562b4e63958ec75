//! The file systems that are mounted at boot.

use std::collections::BTreeSet;

use super::{escaped, unescaped};
use crate::modules::file::edit::{Edit, terminated};
use crate::prelude::*;

/// One device of these types may be mounted in many places, or is only a label.
const KNOWN_BY_PLACE: &str = "none tmpfs sysfs proc fusectl debugfs securityfs devtmpfs cgroup nfs nfs4 glusterfs btrfs ceph";

#[derive(Clone)]
pub struct FstabEntry {
    pub device: String,
    pub name: String,
    pub fstype: String,
    pub opts: Vec<String>,
    pub dump: String,
    pub pass: String,
}

/// A mount point without its last slash.
pub fn place(name: &str) -> String {
    let name = unescaped(name);
    if name.len() > 1 {
        name.trim_end_matches('/').to_owned()
    } else {
        name
    }
}

impl FstabEntry {
    pub fn new(
        device: &str,
        name: &str,
        fstype: &str,
        opts: &[String],
        dump: u32,
        pass: u32,
    ) -> Result<Self> {
        if [device, name, fstype].contains(&"") || device.starts_with('#') {
            bail!("A mount needs a name, a device and a file system type");
        }
        let opts = if opts.is_empty() {
            "defaults".to_owned()
        } else {
            unescaped(&opts.join(","))
        };
        let opts = opts.split(',').map(str::to_owned).collect();
        Ok(Self {
            device: unescaped(device),
            name: place(name),
            fstype: fstype.into(),
            opts,
            dump: dump.to_string(),
            pass: pass.to_string(),
        })
    }

    fn parse(line: &str) -> Option<Self> {
        let mut fields = line
            .split_whitespace()
            .take_while(|field| !field.starts_with('#'));
        Some(Self {
            device: unescaped(fields.next()?),
            name: place(fields.next()?),
            fstype: fields.next()?.into(),
            opts: unescaped(fields.next().unwrap_or("defaults"))
                .split(',')
                .map(str::to_owned)
                .collect(),
            dump: fields.next().unwrap_or("0").into(),
            pass: fields.next().unwrap_or("0").into(),
        })
    }

    pub(super) fn line(&self) -> String {
        let [device, name, fstype, opts] =
            [&self.device, &self.name, &self.fstype, &self.opts.join(",")]
                .map(|field| escaped(field));
        format!(
            "{device}\t\t{name}\t{fstype}\t{opts}\t{} {}\n",
            self.dump, self.pass
        )
    }

    /// `None` if there is no such field.
    fn agrees(&self, other: &Self, field: &str) -> Option<bool> {
        Some(match field {
            "auto" if KNOWN_BY_PLACE.split(' ').any(|kind| kind == self.fstype) => {
                self.name == other.name
            }
            "auto" | "device" => self.device == other.device,
            "name" => self.name == other.name,
            "fstype" => self.fstype == other.fstype,
            "opts" => BTreeSet::from_iter(&self.opts) == BTreeSet::from_iter(&other.opts),
            "dump" => self.dump == other.dump,
            "pass_num" => self.pass == other.pass,
            _ => return None,
        })
    }

    fn agrees_on(&self, other: &Self, fields: &[impl AsRef<str>]) -> bool {
        fields
            .iter()
            .all(|field| self.agrees(other, field.as_ref()) == Some(true))
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Outcome {
    Present,
    New,
    Change,
}

impl Outcome {
    pub fn word(self) -> &'static str {
        match self {
            Self::Present => "present",
            Self::New => "new",
            Self::Change => "change",
        }
    }
}

/// An entry that a file must have.
pub struct Wanted<'a> {
    pub entry: FstabEntry,
    pub config: &'a str,
    /// The fields by which a line is known to be this entry.
    pub match_on: &'a [String],
    /// Leave a line that differs.
    pub keep: bool,
}

/// The fstab as it is, and as it is to be.
pub struct FstabEdit {
    pub outcome: Outcome,
    file: Edit,
}

impl FstabEdit {
    pub fn save(&self, host: &Changer) -> Result<Outcome> {
        self.file.write_shared(host).map(|()| self.outcome)
    }
}

impl Wanted<'_> {
    pub fn edit(&self) -> Result<FstabEdit> {
        let entry = &self.entry;
        if self.match_on.is_empty() || !entry.agrees_on(entry, self.match_on) {
            bail!("match_on takes auto, or some of device, name, fstype, opts, dump and pass_num");
        }
        let file = Edit::open_or_empty(self.config, None)?;
        let (mut outcome, mut text) = (Outcome::New, String::new());
        for line in file.old().split_inclusive('\n') {
            match FstabEntry::parse(line).filter(|old| entry.agrees_on(old, self.match_on)) {
                Some(old)
                    if !self.keep
                        && !entry.agrees_on(
                            &old,
                            &["device", "name", "fstype", "opts", "dump", "pass_num"],
                        ) =>
                {
                    outcome = Outcome::Change;
                    text += &entry.line();
                    continue;
                }
                Some(_) if outcome == Outcome::New => outcome = Outcome::Present,
                _ => {}
            }
            text += line;
        }
        if outcome == Outcome::New {
            text = terminated(&text) + &entry.line();
        }
        let file = file.with(text);
        Ok(FstabEdit { outcome, file })
    }
}

pub fn entries(config: &str) -> Result<Vec<FstabEntry>> {
    Ok(Edit::open_or_empty(config, None)?
        .old()
        .lines()
        .filter_map(FstabEntry::parse)
        .collect())
}

/// The entries by mount point. One that is listed again gets `_` after its name.
#[function(read_only)]
pub fn fstab(#[arg(default = "/etc/fstab")] config: String) -> Result<Dict> {
    let listed = Dict::new();
    for FstabEntry {
        device,
        mut name,
        fstype,
        opts,
        dump,
        pass,
    } in entries(&config)?
    {
        while listed.get(&name).is_some() {
            name.push('_');
        }
        listed.insert(name, dict! { "device" => device, "fstype" => fstype, "opts" => opts, "dump" => dump, "pass" => pass });
    }
    Ok(listed)
}

/// What is mounted, and how.
#[derive(Arguments)]
pub struct Line {
    name: String,
    device: String,
    fstype: String,
    opts: Words,
    #[arg(default = 0)]
    dump: u32,
    #[arg(default = 0)]
    pass_num: u32,
}

/// Adds or updates an entry. Returns `new`, `change` or `present`.
#[function(changing, kwargs)]
pub fn set_fstab(
    host: &Changer,
    #[arg(flatten)] line: Line,
    #[arg(default = "/etc/fstab")] config: String,
    test: bool,
    #[arg(default = "auto")] match_on: Vec<String>,
    not_change: bool,
) -> Result<&'static str> {
    let entry = FstabEntry::new(
        &line.device,
        &line.name,
        &line.fstype,
        &line.opts,
        line.dump,
        line.pass_num,
    )?;
    let wanted = Wanted {
        entry,
        config: &config,
        match_on: &match_on,
        keep: not_change,
    };
    let edit = wanted.edit()?;
    Ok(if test { edit.outcome } else { edit.save(host)? }.word())
}

/// Removes the entries of a mount point, or only those with this device.
#[function(changing)]
pub fn rm_fstab(
    host: &Changer,
    name: String,
    device: Option<String>,
    #[arg(default = "/etc/fstab")] config: String,
) -> Result<bool> {
    let file = Edit::open(&config, None)?;
    let matches = |entry: FstabEntry| {
        entry.name == place(&name)
            && device
                .iter()
                .all(|device| unescaped(device) == entry.device)
    };
    let text = file
        .old()
        .split_inclusive('\n')
        .filter(|line| !FstabEntry::parse(line).is_some_and(matches))
        .collect();
    file.with(text).write_shared(host).map(|()| true)
}
