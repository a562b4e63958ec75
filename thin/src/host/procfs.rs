//! Processes named so that a reused PID is never mistaken for them.

use std::collections::HashMap;
use std::{fs, io};

use indexmap::IndexSet;
use rustix::process::{Pid, PidfdFlags, Signal, kill_process, pidfd_open, pidfd_send_signal};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Process {
    pub pid: u32,
    /// Clock ticks from boot to its start.
    start_ticks: u64,
}

struct Stat {
    process: Process,
    parent: u32,
    group: u32,
    session: u32,
}

impl Process {
    pub fn this() -> Self {
        let pid = std::process::id();
        stat(pid).map_or(
            Self {
                pid,
                start_ticks: 0,
            },
            |stat| stat.process,
        )
    }

    /// The process that a line of `/proc/PID/stat` describes.
    pub fn of_stat(line: &str) -> Option<Self> {
        parse_stat(line).map(|stat| stat.process)
    }

    pub fn is_alive(self) -> bool {
        stat(self.pid).is_some_and(|stat| stat.process == self)
    }

    /// What this process started. An orphan is found through its session or its process
    /// group, and a daemon that is still starting through its parent.
    pub fn offspring(self) -> Vec<Self> {
        let pids = fs::read_dir("/proc").into_iter().flatten().flatten();
        let all = pids.filter_map(|entry| stat(entry.file_name().to_str()?.parse().ok()?));
        let mut followers = HashMap::<u32, Vec<Self>>::new();
        for stat in all.filter(|stat| stat.process.start_ticks >= self.start_ticks) {
            for leader in [stat.parent, stat.group, stat.session] {
                followers.entry(leader).or_default().push(stat.process);
            }
        }
        let mut family = IndexSet::from([self]);
        let mut next = 0;
        while let Some(member) = family.get_index(next) {
            family.extend(followers.remove(&member.pid).unwrap_or_default());
            next += 1;
        }
        family.into_iter().skip(1).collect()
    }

    /// A process that has ended is not an error.
    pub fn signal(self, signal: Signal) -> io::Result<()> {
        let Some(pid) = i32::try_from(self.pid).ok().and_then(Pid::from_raw) else {
            return Ok(());
        };
        // Opened before the check, the descriptor cannot name a later process. Old kernels have none.
        let handle = pidfd_open(pid, PidfdFlags::empty());
        let sent = match handle {
            _ if !self.is_alive() => Ok(()),
            Ok(handle) => pidfd_send_signal(handle, signal),
            Err(_) => kill_process(pid, signal),
        };
        match sent {
            Err(rustix::io::Errno::SRCH) => Ok(()),
            other => Ok(other?),
        }
    }
}

/// Differs after each boot.
pub fn boot_id() -> String {
    let text = fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default();
    text.trim().to_owned()
}

/// `None` for a zombie too.
fn stat(pid: u32) -> Option<Stat> {
    let bytes = fs::read(format!("/proc/{pid}/stat")).ok()?;
    parse_stat(&String::from_utf8_lossy(&bytes))
}

fn parse_stat(text: &str) -> Option<Stat> {
    let pid = text.split_once(' ')?.0.parse().ok()?;
    // The command name before this point can hold spaces and brackets.
    let fields = Vec::from_iter(text.rsplit_once(") ")?.1.split(' '));
    let start_ticks = fields.get(19)?.parse().ok()?;
    (fields[0] != "Z").then_some(Stat {
        process: Process { pid, start_ticks },
        parent: fields[1].parse().ok()?,
        group: fields[2].parse().ok()?,
        session: fields[3].parse().ok()?,
    })
}
