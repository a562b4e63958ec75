//! systemd, through `systemctl`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering;
use std::time::{SystemTime, UNIX_EPOCH};

use super::diagnosis::LOG_LINES;
use super::undo::ServiceMask;
use super::{Activity, Boot, Init, Service, Status, Verb};
use crate::host::process::Command;
use crate::prelude::*;

const UNIT_TYPES: [&str; 11] = [
    "service",
    "socket",
    "device",
    "mount",
    "automount",
    "swap",
    "target",
    "path",
    "timer",
    "slice",
    "scope",
];

const UNIT_FOLDERS: [&str; 5] = [
    "/etc/systemd/system",
    "/run/systemd/system",
    "/usr/local/lib/systemd/system",
    "/usr/lib/systemd/system",
    "/lib/systemd/system",
];

pub struct Systemd;

pub fn is_booted() -> bool {
    Path::new("/run/systemd/system").is_dir()
}

pub(super) fn unit(name: &str) -> String {
    match name.rsplit_once('.') {
        Some((_, suffix)) if UNIT_TYPES.contains(&suffix) => name.to_owned(),
        _ => format!("{name}.service"),
    }
}

/// Salt leaves `.service` off.
fn short_name(unit: &str) -> String {
    unit.strip_suffix(".service").unwrap_or(unit).to_owned()
}

fn systemctl(host: &Host, args: &[&str]) -> Command {
    let command = host.command("systemctl");
    command.args(["--no-pager", "--no-ask-password"]).args(args)
}

fn change(host: &Changer, args: &[&str]) -> Result<()> {
    systemctl(host, args)
        .changing(host)
        .run()?
        .or_complaint()
        .map(drop)
}

pub fn reload_units(host: &Changer) -> Result<()> {
    host.needing_no_undo(|| change(host, &["daemon-reload"]))
        .explain(|| "Problem performing systemctl daemon-reload")
}

/// The named properties of a unit, or all of them.
pub fn properties(host: &Host, name: &str, which: &[&str]) -> Result<Vec<(String, String)>> {
    let (unit, filter) = (unit(name), format!("--property={}", which.join(",")));
    let args = if which.is_empty() {
        vec!["show", "--", &unit]
    } else {
        vec!["show", &filter, "--", &unit]
    };
    let shown = systemctl(host, &args).run()?.or_complaint()?;
    Ok(shown
        .lines()
        .filter_map(|line| line.split_once('='))
        .map(|(key, value)| (key.into(), value.into()))
        .collect())
}

fn property(host: &Host, name: &str, key: &str) -> Option<String> {
    properties(host, name, &[key])
        .ok()?
        .pop()
        .map(|(_, value)| value)
}

/// `systemctl` will not enable a unit by an alias, such as `sshd` for `ssh`.
fn real_unit(host: &Host, name: &str) -> String {
    is_booted()
        .then(|| property(host, name, "Id"))
        .flatten()
        .unwrap_or_else(|| unit(name))
}

pub fn is_finished_oneshot(host: &Host, name: &str) -> bool {
    let is = |key, value| property(host, name, key).as_deref() == Some(value);
    is("Type", "oneshot") && is("Result", "success")
}

/// How a unit has fared since it was started.
pub(super) struct UnitState {
    /// By `Restart=`, since the last start that someone asked for.
    pub restarts: u32,
    pub awaits_restart: bool,
    pub is_down: bool,
    pub has_failed: bool,
    /// It is a job, or is started on demand.
    pub ends_by_design: bool,
}

pub(super) fn unit_state(host: &Host, name: &str) -> Result<UnitState> {
    let which = [
        "ActiveState",
        "SubState",
        "NRestarts",
        "Type",
        "TriggeredBy",
    ];
    let shown = BTreeMap::from_iter(properties(host, name, &which)?);
    let get = |key: &str| shown.get(key).map_or("", String::as_str);
    Ok(UnitState {
        restarts: get("NRestarts").parse().unwrap_or(0),
        awaits_restart: get("SubState").contains("auto-restart"),
        is_down: matches!(get("ActiveState"), "failed" | "inactive"),
        has_failed: get("ActiveState") == "failed",
        ends_by_design: matches!(get("Type"), "oneshot" | "dbus") || !get("TriggeredBy").is_empty(),
    })
}

/// Whether a command, or a package's script, has stopped it since then.
pub(super) fn was_told_to_stop(host: &Host, name: &str, since: SystemTime) -> bool {
    let job = [
        format!("UNIT={}", real_unit(host, name)),
        "JOB_TYPE=stop".to_owned(),
    ];
    !journal(host, since, &job).is_empty()
}

fn journal(host: &Host, since: SystemTime, filters: &[String]) -> Vec<String> {
    // The last words may still be on their way to the journal.
    host.command("journalctl").arg("--sync").run().ok();
    let since = since.duration_since(UNIX_EPOCH).unwrap_or_default();
    let lines = host
        .command("journalctl")
        .args(["--no-pager", "--quiet", "--output=cat"])
        .args([
            format!("--since=@{}.{:06}", since.as_secs(), since.subsec_micros()),
            format!("--lines={LOG_LINES}"),
        ])
        .args(filters)
        .read();
    let lines = lines.unwrap_or_default();
    lines.lines().map(str::to_owned).collect()
}

pub(super) fn is_unit_path(path: &Path) -> bool {
    UNIT_FOLDERS.iter().any(|folder| path.starts_with(folder)) || path.starts_with("/etc/init.d")
}

fn mask_path(name: &str, runtime: bool) -> PathBuf {
    Path::new(UNIT_FOLDERS[usize::from(runtime)]).join(unit(name))
}

pub fn is_masked(name: &str, runtime: bool) -> bool {
    mask_path(name, runtime)
        .read_link()
        .is_ok_and(|target| target == Path::new("/dev/null"))
}

pub fn set_masked(host: &Changer, name: &str, runtime: bool, masked: bool) -> Result<()> {
    let (verb, unit) = (if masked { "mask" } else { "unmask" }, unit(name));
    let args = if runtime {
        vec![verb, "--runtime", "--", &unit]
    } else {
        vec![verb, "--", &unit]
    };
    let mask = ServiceMask {
        name: name.to_owned(),
        runtime,
    };
    host.tracked(&mask, || change(host, &args))
        .explain(|| format!("Failed to {verb} service '{name}'"))
}

/// Whether a unit file, a template or an init script defines it.
fn is_on_disk(name: &str) -> bool {
    let unit = unit(name);
    let template = unit
        .split_once('@')
        .zip(unit.rsplit_once('.'))
        .map(|((stem, _), (_, suffix))| format!("{stem}@.{suffix}"));
    let in_folder = |file: &String| {
        UNIT_FOLDERS
            .iter()
            .any(|folder| Path::new(folder).join(file).exists())
    };
    in_folder(&unit)
        || template.as_ref().is_some_and(in_folder)
        || Path::new("/etc/init.d").join(short_name(&unit)).is_file()
}

/// The first column of the rows of a listing that pass the test.
fn listed(host: &Host, verb: &str, test: impl Fn(&[&str]) -> bool) -> Result<Vec<String>> {
    let listing = systemctl(host, &[verb, "--full", "--no-legend", "--plain"]);
    let listing = listing.run()?.or_complaint()?;
    let rows = listing
        .lines()
        .map(|line| line.split_whitespace().collect::<Vec<_>>())
        .filter(|row| test(row));
    let names: BTreeSet<String> = rows
        .filter_map(|row| row.first().copied().map(short_name))
        .collect();
    Ok(names.into_iter().collect())
}

pub fn static_units(host: &Host) -> Result<Vec<String>> {
    listed(host, "list-unit-files", |row| row.get(1) == Some(&"static"))
}

impl Init for Systemd {
    fn status(&self, host: &Host, name: &str) -> Result<Status> {
        if !is_booted() {
            return Ok(Status {
                exists: is_on_disk(name),
                activity: Activity::Stopped,
                stale: false,
            });
        }
        let properties = properties(
            host,
            name,
            &["LoadState", "ActiveState", "NeedDaemonReload"],
        )?;
        let get = |key| {
            properties
                .iter()
                .find(|(its, _)| its == key)
                .map_or("", |(_, value)| value.as_str())
        };
        let activity = match get("ActiveState") {
            "active" | "reloading" | "refreshing" => Activity::Running,
            "activating" | "deactivating" => Activity::InBetween,
            _ => Activity::Stopped,
        };
        let is_loaded = get("LoadState") != "not-found";
        let is_new = !is_loaded && is_on_disk(name);
        Ok(Status {
            exists: is_loaded || is_new || activity != Activity::Stopped,
            activity,
            stale: is_new || get("NeedDaemonReload") == "yes",
        })
    }

    fn boot(&self, host: &Host, name: &str) -> Result<Boot> {
        let ask = |unit: &str| {
            host.command("systemctl")
                .args(["is-enabled", "--", unit])
                .run()
        };
        let mut answer = ask(&unit(name))?;
        if answer.stdout.trim() == "alias" {
            answer = ask(&real_unit(host, name))?;
        }
        Ok(match answer.stdout.trim() {
            "static" | "generated" | "transient" | "indirect" => Boot::Fixed,
            _ if answer.succeeded() => Boot::Enabled,
            _ => Boot::Disabled,
        })
    }

    fn act(&self, service: &Changing<Service>, verb: Verb) -> Result<()> {
        let unit = unit(service.name);
        let mut args = vec![verb.word(), "--", &unit];
        if service.host.job().is_undoing.load(Ordering::Relaxed) && verb != Verb::Stop {
            // The failed starts that are being undone may have used up its start limit.
            change(service.changer, &["reset-failed", "--", &unit]).ok();
        }
        args.splice(..0, service.handling.no_block.then_some("--no-block"));
        change(service.changer, &args)
    }

    fn set_boot(&self, service: &Changing<Service>, enabled: bool) -> Result<()> {
        let verb = if enabled { "enable" } else { "disable" };
        let unit = real_unit(service.host, service.name);
        change(service.changer, &[verb, "--", &unit])
    }

    fn all(&self, host: &Host) -> Result<Vec<String>> {
        listed(host, "list-unit-files", |_| true)
    }

    fn with_boot(&self, host: &Host, boot: Boot) -> Result<Vec<String>> {
        let state = if boot == Boot::Enabled {
            "enabled"
        } else {
            "disabled"
        };
        let mut names = listed(host, "list-unit-files", |row| row.get(1) == Some(&state))?;
        // An init script's unit is only ever listed as generated.
        let mut scripts = listed(host, "list-unit-files", |row| {
            row.get(1) == Some(&"generated")
        })?;
        scripts.retain(|name| Path::new("/etc/init.d").join(name).exists());
        names.extend(super::keep(scripts, |name| {
            Ok(self.boot(host, name)? == boot)
        })?);
        names.sort();
        Ok(names)
    }

    fn running(&self, host: &Host) -> Result<Vec<String>> {
        listed(host, "list-units", |row| {
            row.get(3) == Some(&"running") && !row[0].ends_with(".scope")
        })
    }

    fn log(&self, host: &Host, name: &str, since: SystemTime) -> Vec<String> {
        journal(host, since, &[format!("--unit={}", unit(name))])
    }

    fn command_line(&self, host: &Host, name: &str) -> String {
        let start = property(host, name, "ExecStart").unwrap_or_default();
        start
            .split(" ; ")
            .find_map(|part| part.strip_prefix("argv[]="))
            .unwrap_or_default()
            .to_owned()
    }
}
