//! `ps.*`: processes and resources, in the form of Python's psutil.

use std::time::Duration;

use crate::host::Change;
use crate::host::probe::fields;
use crate::host::usage::{Task, mounts, read};
use crate::prelude::*;

pub static FUNCTIONS: Family<Function> = Family::new(
    "ps",
    &[
        BOOT_TIME,
        CPU_PERCENT,
        CPU_TIMES,
        DISK_PARTITIONS,
        DISK_PARTITION_USAGE,
        DISK_USAGE,
        GET_PID_LIST,
        KILL_PID,
        NUM_CPUS,
        PGREP,
        PKILL,
        PSAUX,
        SWAP_MEMORY,
        TOP,
        TOTAL_PHYSICAL_MEMORY,
        VIRTUAL_MEMORY,
    ],
);

/// The unit of the times in `/proc`.
const TICKS_PER_SECOND: f64 = 100.0;

fn seconds(ticks: &str) -> f64 {
    ticks.parse().unwrap_or(0.0) / TICKS_PER_SECOND
}

fn percent(part: f64, whole: f64) -> f64 {
    if whole > 0.0 {
        (part / whole * 1000.0).round() / 10.0
    } else {
        0.0
    }
}

/// The IDs of all processes.
#[function(read_only)]
pub fn get_pid_list() -> Result<Vec<u32>> {
    Ok(Task::all().iter().map(|task| task.pid).collect())
}

/// The IDs of the processes whose name, or with `full` whose command line, contains a text.
#[function(read_only)]
pub fn pgrep(
    host: &Host,
    pattern: String,
    user: Option<String>,
    full: bool,
    pattern_is_regex: bool,
) -> Result<Option<Vec<u32>>> {
    let wanted = rsalt_pattern::regex(&if pattern_is_regex {
        pattern
    } else {
        rsalt_pattern::escape(&pattern)
    })?;
    let mut found = Vec::new();
    for task in Task::all()
        .into_iter()
        .filter(|task| task.pid != std::process::id())
    {
        let text = if full {
            task.arguments.join(" ")
        } else {
            task.name.clone()
        };
        if wanted.is_match(&text)? && (user.is_none() || user == Some(task.user(host)?)) {
            found.push(task.pid);
        }
    }
    Ok(Some(found).filter(|found| !found.is_empty()))
}

/// Sends a signal to one process. False if there is no such process.
#[function(changing)]
pub fn kill_pid(host: &Changer, pid: u32, #[arg(default = 15)] signal: i32) -> Result<bool> {
    // Zero and negative numbers would mean whole groups of processes.
    let Some(pid) = i32::try_from(pid).ok().filter(|pid| *pid > 0) else {
        bail!("{pid} is not a process ID")
    };
    host.make(Change::Signal(pid), || {
        // SAFETY: `kill` takes only numbers. rustix has no safe form for an arbitrary signal.
        if unsafe { libc::kill(pid, signal) } == 0 {
            return Ok(true);
        }
        match std::io::Error::last_os_error() {
            gone if gone.raw_os_error() == Some(libc::ESRCH) => Ok(false),
            refusal => bail!("Cannot send signal {signal} to process {pid}: {refusal}"),
        }
    })
}

/// Sends a signal to the processes that `ps.pgrep` finds.
#[function(changing)]
pub fn pkill(
    host: &Changer,
    pattern: String,
    user: Option<String>,
    #[arg(default = 15)] signal: i32,
    full: bool,
) -> Result<Option<Dict>> {
    if pattern.is_empty() {
        bail!("An empty pattern would match every process");
    }
    let killed = List::new();
    for pid in pgrep(host, pattern, user, full, false)?.unwrap_or_default() {
        killed.extend(kill_pid(host, pid, signal)?.then_some(pid));
    }
    Ok((!killed.is_empty()).then(|| dict! { "killed" => killed }))
}

/// The lines of `ps aux` that match a regular expression.
#[function(read_only)]
pub fn psaux(host: &Host, name: String) -> Result<List> {
    let (wanted, found) = (rsalt_pattern::regex(&name)?, List::new());
    for line in host.command("ps").arg("aux").read()?.lines() {
        found.extend(wanted.is_match(line)?.then_some(line));
    }
    let count = format!("{} occurrence(s).", found.len());
    Ok(list![name, found, count])
}

/// The processes that use the most processor time over some seconds.
#[function(read_only)]
pub fn top(
    host: &Host,
    #[arg(default = 5)] num_processes: usize,
    #[arg(default = 3)] interval: Duration,
) -> Result<Vec<Dict>> {
    let busy = |task: &Task| seconds(task.stat(14)) + seconds(task.stat(15));
    let before = Task::all();
    std::thread::sleep(interval);
    let mut tasks: Vec<_> = before
        .iter()
        .filter_map(|old| Task::read(old.pid).map(|new| (busy(&new) - busy(old), new)))
        .collect();
    tasks.sort_by(|a, b| b.0.total_cmp(&a.0));
    tasks
        .iter()
        .take(num_processes)
        .map(|(_, task)| describe(host, task))
        .collect()
}

fn describe(host: &Host, task: &Task) -> Result<Dict> {
    let status = match task.stat(3) {
        "R" => "running",
        "D" => "disk-sleep",
        "T" | "t" => "stopped",
        "Z" => "zombie",
        "I" => "idle",
        _ => "sleeping",
    };
    let times = [
        ("user", 14),
        ("system", 15),
        ("children_user", 16),
        ("children_system", 17),
        ("iowait", 42),
    ];
    let pages = read(&format!("{}/statm", task.pid)).unwrap_or_default();
    let bytes = pages
        .split_whitespace()
        .map(|count| count.parse().unwrap_or(0) * page_size());
    Ok(dict! {
        "cmd" => if task.arguments.is_empty() { Value::from(task.name.as_str()) } else { task.arguments.clone().into() },
        "user" => task.user(host)?,
        "status" => status,
        "pid" => task.pid,
        "create_time" => booted()? as f64 + seconds(task.stat(22)),
        "cpu" => times.iter().map(|&(name, field)| (name, seconds(task.stat(field)))).collect::<Dict>(),
        "mem" => ["vms", "rss", "shared", "text", "lib", "data", "dirty"].into_iter().zip(bytes).collect::<Dict>(),
    })
}

fn page_size() -> u64 {
    // SAFETY: `sysconf` only reads a constant.
    let bytes = unsafe { libc::sysconf(libc::_SC_PAGESIZE) };
    bytes.try_into().unwrap_or(4096)
}

/// The number after a name in a file of `/proc`, or 0.
fn counter(text: &str, name: &str) -> u64 {
    let line = fields(text, ' ').find(|(key, _)| key.trim_end_matches(':') == name);
    line.and_then(|(_, amount)| amount.trim_end_matches(" kB").parse().ok())
        .unwrap_or(0)
}

fn booted() -> Result<u64> {
    Ok(counter(&read("stat")?, "btime"))
}

/// When the host started: a Unix time, or text in a `strftime` format.
#[function(read_only)]
pub fn boot_time(time_format: Option<String>) -> Result<Value> {
    let Some(format) = time_format else {
        return Ok(booted()?.into());
    };
    let time =
        jiff::Timestamp::from_second(booted()?.try_into()?)?.to_zoned(jiff::tz::TimeZone::system());
    Ok(jiff::fmt::strtime::format(format, &time)?.into())
}

/// The seconds in each state: one row for each processor, or one for their sum.
fn processor_times(per_cpu: bool) -> Result<Vec<Vec<f64>>> {
    let text = read("stat")?;
    let rows = fields(&text, ' ')
        .filter(|(name, _)| name.starts_with("cpu") && (*name != "cpu") == per_cpu);
    Ok(rows
        .map(|(_, ticks)| ticks.split_whitespace().map(seconds).collect())
        .collect())
}

fn one_or_all(per_cpu: bool, mut rows: impl Iterator<Item = impl Into<Value>>) -> Value {
    if per_cpu {
        rows.collect()
    } else {
        rows.next().into()
    }
}

/// The number of processors.
#[function(read_only)]
pub fn num_cpus() -> Result<usize> {
    Ok(processor_times(true)?.len())
}

/// The seconds that the processors have spent in each state.
#[function(read_only)]
pub fn cpu_times(per_cpu: bool) -> Result<Value> {
    let states = "user nice system idle iowait irq softirq steal guest guest_nice".split(' ');
    Ok(one_or_all(
        per_cpu,
        processor_times(per_cpu)?
            .into_iter()
            .map(|row| states.clone().zip(row).collect::<Dict>()),
    ))
}

/// How busy the processors are over some seconds.
#[function(read_only)]
pub fn cpu_percent(#[arg(default = 0.1)] interval: Duration, per_cpu: bool) -> Result<Value> {
    let before = processor_times(per_cpu)?;
    std::thread::sleep(interval);
    let share = |(old, new): (Vec<f64>, Vec<f64>)| {
        // The guest times that follow are already part of `user` and `nice`.
        let spent = new
            .iter()
            .zip(&old)
            .take(8)
            .map(|(new, old)| (new - old).max(0.0));
        let (all, idle): (f64, f64) = (spent.clone().sum(), spent.skip(3).take(2).sum());
        percent(all - idle, all)
    };
    Ok(one_or_all(
        per_cpu,
        before.into_iter().zip(processor_times(per_cpu)?).map(share),
    ))
}

/// The size of the memory in bytes.
#[function(read_only)]
pub fn total_physical_memory() -> Result<u64> {
    Ok(counter(&read("meminfo")?, "MemTotal") * 1024)
}

/// The use of memory, in bytes.
#[function(read_only)]
pub fn virtual_memory() -> Result<Dict> {
    let text = read("meminfo")?;
    let bytes = |name| counter(&text, name) * 1024;
    let used = bytes("MemTotal").saturating_sub(bytes("MemAvailable"));
    Ok(dict! {
        "total" => bytes("MemTotal"),
        "available" => bytes("MemAvailable"),
        "percent" => percent(used as f64, bytes("MemTotal") as f64),
        "used" => used,
        "free" => bytes("MemFree"),
        "active" => bytes("Active"),
        "inactive" => bytes("Inactive"),
        "buffers" => bytes("Buffers"),
        "cached" => bytes("Cached") + bytes("SReclaimable"),
        "shared" => bytes("Shmem"),
        "slab" => bytes("Slab"),
    })
}

/// The use of swap, in bytes.
#[function(read_only)]
pub fn swap_memory() -> Result<Dict> {
    let (memory, paging) = (read("meminfo")?, read("vmstat")?);
    let [total, free] = ["SwapTotal", "SwapFree"].map(|name| counter(&memory, name) * 1024);
    let report = space(total, total.saturating_sub(free), free);
    report.extend(
        [("sin", "pswpin"), ("sout", "pswpout")]
            .map(|(key, name)| (key, counter(&paging, name) * page_size())),
    );
    Ok(report)
}

fn space(total: u64, used: u64, free: u64) -> Dict {
    dict! { "total" => total, "used" => used, "free" => free, "percent" => percent(used as f64, (used + free) as f64) }
}

/// The use of the file system that holds a path, in bytes.
#[function(read_only)]
pub fn disk_usage(path: String) -> Result<Dict> {
    let found = rustix::fs::statvfs(&path).explain(|| format!("Cannot read {path}"))?;
    let blocks = [
        found.f_blocks,
        found.f_blocks.saturating_sub(found.f_bfree),
        found.f_bavail,
    ];
    let [total, used, free] = blocks.map(|count| count * found.f_frsize);
    Ok(space(total, used, free))
}

/// The mounted file systems that have a device, or all of them.
#[function(read_only)]
pub fn disk_partitions(all: bool) -> Result<Vec<Dict>> {
    let kinds = read("filesystems")?;
    let has_device = |kind: &str| kind == "zfs" || kinds.lines().any(|line| line.trim() == kind);
    let wanted = mounts()?
        .into_iter()
        .filter(|mount| all || has_device(&mount.kind));
    Ok(wanted.map(|mount| dict! { "device" => mount.device, "mountpoint" => mount.point, "fstype" => mount.kind, "opts" => mount.options }).collect())
}

/// `ps.disk_partitions`, with the use of each.
#[function(read_only)]
pub fn disk_partition_usage(all: bool) -> Result<Vec<Dict>> {
    let partitions = disk_partitions(all)?;
    for partition in &partitions {
        partition.update(&disk_usage(
            partition.get_str("mountpoint").unwrap_or_default(),
        )?);
    }
    Ok(partitions)
}
