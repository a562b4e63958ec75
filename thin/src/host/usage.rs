//! What is running and mounted, from `/proc`.

use std::os::unix::fs::MetadataExt;

use super::{Host, accounts, probe};
use crate::error::{Explain, Result};

/// A file of `/proc`, such as `meminfo`.
pub fn read(name: &str) -> Result<String> {
    let bytes =
        std::fs::read(format!("/proc/{name}")).explain(|| format!("Cannot read /proc/{name}"))?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

pub struct Task {
    pub pid: u32,
    pub name: String,
    /// Empty for a kernel thread.
    pub arguments: Vec<String>,
    pub uid: u32,
    /// The fields of `/proc/PID/stat` after the name.
    stat: Vec<String>,
}

impl Task {
    /// `None` if the process has gone.
    pub fn read(pid: u32) -> Option<Self> {
        let stat = probe::read(format!("/proc/{pid}/stat"))?;
        let (name, fields) = stat.split_once('(')?.1.rsplit_once(')')?;
        let line = probe::read(format!("/proc/{pid}/cmdline"))?;
        let arguments: Vec<_> = line
            .trim_end_matches('\0')
            .split_terminator('\0')
            .map(str::to_owned)
            .collect();
        // The kernel cuts a name at 15 bytes.
        let program = arguments.first().and_then(|path| path.rsplit('/').next());
        let name = program
            .filter(|program| name.len() >= 15 && program.starts_with(name))
            .unwrap_or(name)
            .to_owned();
        let uid = std::fs::metadata(format!("/proc/{pid}")).ok()?.uid();
        Some(Self {
            pid,
            name,
            arguments,
            uid,
            stat: fields.split_whitespace().map(str::to_owned).collect(),
        })
    }

    /// Every process, by ID.
    pub fn all() -> Vec<Self> {
        let mut ids: Vec<u32> = probe::names("/proc")
            .iter()
            .filter_map(|name| name.parse().ok())
            .collect();
        ids.sort_unstable();
        ids.into_iter().filter_map(Self::read).collect()
    }

    /// A field of `/proc/PID/stat`, by its number in proc(5).
    pub fn stat(&self, number: usize) -> &str {
        self.stat.get(number - 3).map_or("", String::as_str)
    }

    /// As `ps` shows it.
    pub fn command(&self) -> String {
        if self.arguments.is_empty() {
            format!("[{}]", self.name)
        } else {
            self.arguments.join(" ")
        }
    }

    pub fn user(&self, host: &Host) -> Result<String> {
        Ok(accounts::user_by_id(host, self.uid)?
            .map_or_else(|| self.uid.to_string(), |user| user.name))
    }
}

pub struct Mount {
    pub device: String,
    pub point: String,
    pub kind: String,
    pub options: String,
}

pub fn mounts() -> Result<Vec<Mount>> {
    let escapes = [
        (r"\040", " "),
        (r"\011", "\t"),
        (r"\012", "\n"),
        (r"\134", "\\"),
    ];
    let mount = |line: &str| {
        let mut fields = line.split(' ').map(|field| {
            escapes
                .iter()
                .fold(field.to_owned(), |text, (code, plain)| {
                    text.replace(code, plain)
                })
        });
        Some(Mount {
            device: fields.next()?,
            point: fields.next()?,
            kind: fields.next()?,
            options: fields.next()?,
        })
    };
    Ok(read("self/mounts")?.lines().filter_map(mount).collect())
}
