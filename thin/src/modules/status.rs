//! `status.*`: the kernel's counters, under Salt's names.

use std::collections::BTreeSet;

use crate::host::probe::{self, fields};
use crate::host::usage::{Task, mounts, read};
use crate::prelude::*;

pub static FUNCTIONS: Family<Function> = Family::new(
    "status",
    &[
        ALL_STATUS, CPUINFO, CPUSTATS, DISKSTATS, DISKUSAGE, LOADAVG, MEMINFO, NETDEV, NETSTATS,
        NPROC, PID, PROCS, TIME, UPTIME, VERSION, VMSTATS, W,
    ],
);

fn number(word: &str) -> Value {
    let fraction = |_| word.parse().map_or_else(|_| word.into(), Value::Float);
    word.parse().map_or_else(fraction, Value::Int)
}

/// Pairs the names, which spaces separate, with the numbers of a line.
fn named(names: &str, numbers: &str) -> Dict {
    names
        .split_whitespace()
        .zip(numbers.split_whitespace().map(number))
        .collect()
}

/// How long the host has been up, and how many users are logged in.
#[function(read_only)]
pub fn uptime() -> Result<Dict> {
    let seconds: i64 = read("uptime")?
        .split('.')
        .next()
        .unwrap_or_default()
        .parse()?;
    let since = jiff::Timestamp::now().checked_sub(jiff::SignedDuration::from_secs(seconds))?;
    let report = dict! {
        "seconds" => seconds,
        "since_iso" => since.strftime("%Y-%m-%dT%H:%M:%S.%6f").to_string(),
        "since_t" => since.as_second(),
        "days" => seconds / 86_400,
        "time" => format!("{}:{}", seconds % 86_400 / 3600, seconds % 3600 / 60),
    };
    report.extend(probe::output("who", &[]).map(|sessions| ("users", sessions.lines().count())));
    Ok(report)
}

/// The load averages over 1, 5 and 15 minutes.
#[function(read_only)]
pub fn loadavg() -> Result<Dict> {
    Ok(named("1-min 5-min 15-min", &read("loadavg")?))
}

/// The contents of `/proc/meminfo`.
#[function(read_only)]
pub fn meminfo() -> Result<Dict> {
    let amount = |text: &str| {
        ["value", "unit"]
            .into_iter()
            .zip(text.split_whitespace())
            .collect::<Dict>()
    };
    Ok(fields(&read("meminfo")?, ':')
        .map(|(name, text)| (name, amount(text)))
        .collect())
}

/// The contents of `/proc/cpuinfo` for the last processor.
#[function(read_only)]
pub fn cpuinfo() -> Result<Dict> {
    let value = |name, text: &str| {
        if name == "flags" {
            text.split_whitespace().collect()
        } else {
            Value::from(text)
        }
    };
    let text = read("cpuinfo")?;
    Ok(fields(&text, ':')
        .map(|(name, text)| (name, value(name, text)))
        .collect())
}

/// The contents of `/proc/stat`.
#[function(read_only)]
pub fn cpustats() -> Result<Dict> {
    let value = |name: &str, text: &str| {
        let mut numbers = text.split_whitespace().map(number);
        match (name, numbers.next()) {
            ("cpu", _) => named("user nice system idle iowait irq softirq steal", text).into(),
            ("intr", total) => {
                dict! { "total" => total, "irqs" => numbers.collect::<Value>() }.into()
            }
            ("softirq", total) => {
                dict! { "total" => total, "softirqs" => numbers.collect::<Value>() }.into()
            }
            (_, first) => Value::from(first),
        }
    };
    Ok(fields(&read("stat")?, ' ')
        .map(|(name, text)| (name, value(name, text)))
        .collect())
}

/// Reads and writes by block device.
#[function(read_only)]
pub fn diskstats() -> Result<Dict> {
    const COLUMNS: &str = "major minor device reads_issued reads_merged sectors_read ms_spent_reading \
        writes_completed writes_merged sectors_written ms_spent_writing io_in_progress ms_spent_in_io \
        weighted_ms_spent_in_io";
    Ok(read("diskstats")?
        .lines()
        .map(|line| named(COLUMNS, line))
        .map(|row| (row.get("device"), row))
        .collect())
}

/// Total and available bytes, for paths and for file system types such as `ext?`; by default for all.
#[function(read_only)]
pub fn diskusage(#[arg(rest)] args: Vec<String>) -> Result<Dict> {
    let is_wanted =
        |kind: &str| args.is_empty() || args.iter().any(|wanted| rsalt_pattern::glob(wanted, kind));
    let mounted = mounts()?
        .into_iter()
        .filter(|mount| is_wanted(&mount.kind))
        .map(|mount| mount.point);
    let paths: BTreeSet<_> = mounted
        .chain(args.iter().filter(|arg| arg.starts_with('/')).cloned())
        .collect();
    let sizes = |path: &str| {
        let found = rustix::fs::statvfs(path).ok();
        let bytes = found
            .map(|found| [found.f_bavail, found.f_blocks].map(|blocks| blocks * found.f_frsize));
        dict! { "available" => bytes.map(|bytes| bytes[0]), "total" => bytes.map(|bytes| bytes[1]) }
    };
    Ok(paths
        .iter()
        .filter(|path| probe::exists(path))
        .map(|path| (path.as_str(), sizes(path)))
        .collect())
}

/// The contents of `/proc/vmstat`.
#[function(read_only)]
pub fn vmstats() -> Result<Dict> {
    Ok(fields(&read("vmstat")?, ' ')
        .map(|(name, text)| (name, number(text)))
        .collect())
}

/// The contents of `/proc/net/netstat`.
#[function(read_only)]
pub fn netstats() -> Result<Dict> {
    let text = read("net/netstat")?;
    let lines: Vec<_> = fields(&text, ':').collect();
    Ok(lines
        .as_chunks()
        .0
        .iter()
        .map(|&[(table, names), (_, numbers)]| (table, named(names, numbers)))
        .collect())
}

/// Traffic and errors by network interface.
#[function(read_only)]
pub fn netdev() -> Result<Dict> {
    const COLUMNS: &str = "rx_bytes rx_packets rx_errs rx_drop rx_fifo rx_frame rx_compressed rx_multicast \
        tx_bytes tx_packets tx_errs tx_drop tx_fifo tx_colls tx_carrier tx_compressed";
    let row = |name: &str, numbers| {
        let row = dict! { "iface" => name };
        row.update(&named(COLUMNS, numbers));
        row
    };
    let text = read("net/dev")?;
    Ok(fields(&text, ':')
        .map(|(name, numbers)| (name, row(name, numbers)))
        .collect())
}

/// The number of processors that a process may use.
#[function(read_only)]
pub fn nproc() -> Result<u32> {
    Ok(rustix::thread::sched_getaffinity(None)?.count())
}

/// The kernel's version line.
#[function(read_only)]
pub fn version() -> Result<String> {
    Ok(read("version")?.trim().to_owned())
}

/// The user and command of each process, by ID.
#[function(read_only)]
pub fn procs(host: &Host) -> Result<Dict> {
    let entry = |task: &Task| {
        Ok((
            task.pid.to_string(),
            dict! { "user" => task.user(host)?, "cmd" => task.command() },
        ))
    };
    Task::all().iter().map(entry).collect()
}

/// The IDs of the processes whose command matches a regular expression, one a line.
#[function(read_only)]
pub fn pid(sig: String) -> Result<String> {
    let (wanted, mut found) = (rsalt_pattern::regex(&sig)?, Vec::new());
    for task in Task::all() {
        if task.pid != std::process::id() && wanted.is_match(&task.command())? {
            found.push(task.pid.to_string());
        }
    }
    Ok(found.join("\n"))
}

/// Who is logged in, and what they run.
#[function(read_only)]
pub fn w(host: &Host) -> Result<Vec<Dict>> {
    let session = |line: &str| {
        let mut words = line.split_whitespace();
        let session: Dict = ["user", "tty", "login", "idle", "jcpu", "pcpu"]
            .into_iter()
            .zip(&mut words)
            .collect();
        session.insert("what", words.collect::<Vec<_>>().join(" "));
        session
    };
    Ok(host
        .command("w")
        .arg("-fh")
        .read()?
        .lines()
        .map(session)
        .collect())
}

/// Most of the `status` functions at once.
#[function(read_only)]
pub fn all_status(host: &Host) -> Result<Dict> {
    // A small host has no `w`, or BusyBox's, which lacks the columns.
    let sessions = w(host).unwrap_or_else(|error| {
        host.warn(format!("The list of sessions is missing. {error}"));
        Vec::new()
    });
    Ok(dict! {
        "cpuinfo" => cpuinfo()?,
        "cpustats" => cpustats()?,
        "diskstats" => diskstats()?,
        "diskusage" => diskusage(Vec::new())?,
        "loadavg" => loadavg()?,
        "meminfo" => meminfo()?,
        "netdev" => netdev()?,
        "netstats" => netstats()?,
        "uptime" => uptime()?,
        "vmstats" => vmstats()?,
        "w" => sessions,
    })
}

/// The host's local time, in a `strftime` format.
#[function(read_only)]
pub fn time(#[arg(default = "%A, %d. %B %Y %I:%M%p")] format: String) -> Result<String> {
    Ok(jiff::fmt::strtime::format(&format, &jiff::Zoned::now())?)
}
