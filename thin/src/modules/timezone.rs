//! The system's time zone. `/etc/localtime` decides it, with systemd or without.

use std::path::{Path, PathBuf};

use crate::host::Change;
use crate::host::fs::{self, Perms};
use crate::host::process::Output;
use crate::modules::file::edit::Edit;
use crate::modules::init::systemd;
use crate::prelude::*;

pub static FUNCTIONS: Family<Function> = Family::new(
    "timezone",
    &[
        GET_HWCLOCK,
        GET_OFFSET,
        GET_ZONE,
        GET_ZONECODE,
        SET_HWCLOCK,
        SET_ZONE,
        ZONE_COMPARE,
    ],
);

const LOCALTIME: &str = "/etc/localtime";
/// Debian's second record of the zone.
const NAME_FILE: &str = "/etc/timezone";
const ADJTIME: &str = "/etc/adjtime";

pub fn zone_file(name: &str) -> Result<PathBuf> {
    let path = Path::new("/usr/share/zoneinfo").join(name);
    if name.starts_with(['/', '-']) || name.contains("..") || !path.is_file() {
        bail!("Zone does not exist: {}", path.display());
    }
    Ok(path)
}

fn recorded_name() -> Option<String> {
    Some(std::fs::read_to_string(NAME_FILE).ok()?.trim().to_owned())
}

/// The zone's name, such as `Europe/Paris`.
#[function(read_only)]
pub fn get_zone() -> Result<String> {
    let target = std::fs::read_link(LOCALTIME).ok();
    let linked =
        target.and_then(|target| Some(target.to_str()?.split_once("zoneinfo/")?.1.to_owned()));
    let unset = || (!Path::new(LOCALTIME).exists()).then(|| "UTC".to_owned());
    linked
        .or_else(unset)
        .or_else(recorded_name)
        .ok_or_else(|| Error::new("Unable to get timezone: /etc/localtime is not a link to a zone"))
}

/// Whether the system is in this zone.
#[function(read_only)]
pub fn zone_compare(timezone: String) -> Result<bool> {
    if Path::new(LOCALTIME).is_symlink() || !Path::new(LOCALTIME).exists() {
        return Ok(get_zone().is_ok_and(|zone| zone == timezone));
    }
    Ok(zone_file(&timezone).is_ok_and(|zone| fs::read(zone).ok() == fs::read(LOCALTIME).ok()))
}

/// It puts a new `file` in the place of the old.
fn timedatectl(host: &Changer, file: &str, args: [&str; 2]) -> Result<Output> {
    let run = || host.needing_no_undo(|| host.command("timedatectl").args(args).run());
    host.make(Change::Tree(Path::new(file)), run)
}

/// Sets the zone.
#[function(changing)]
pub fn set_zone(host: &Changer, timezone: String) -> Result<bool> {
    let zone = zone_file(&timezone)?;
    if systemd::is_booted() && host.which("timedatectl").is_some() {
        // This tells running services. Where it cannot, the link below still sets the zone.
        timedatectl(host, LOCALTIME, ["set-timezone", &timezone])?;
    }
    host.symlink(zone, LOCALTIME)?;
    if recorded_name().is_some() {
        host.write(NAME_FILE, format!("{timezone}\n").as_bytes(), Perms::KEEP)?;
    }
    Ok(true)
}

/// The zone's abbreviation, such as `CET`.
#[function(read_only)]
pub fn get_zonecode(host: &Host) -> Result<String> {
    Ok(host.command("date").arg("+%Z").read()?.trim().to_owned())
}

/// The offset from UTC, such as `+0100`.
#[function(read_only)]
pub fn get_offset(host: &Host) -> Result<String> {
    Ok(host.command("date").arg("+%z").read()?.trim().to_owned())
}

/// What the hardware clock keeps: `UTC` or `localtime`.
#[function(read_only)]
pub fn get_hwclock() -> Result<&'static str> {
    let is_local = Edit::open_or_empty(ADJTIME, None)?.old().lines().nth(2) == Some("LOCAL");
    Ok(if is_local { "localtime" } else { "UTC" })
}

/// Says what the hardware clock keeps: `UTC` or `localtime`.
#[function(changing)]
pub fn set_hwclock(host: &Changer, clock: String) -> Result<bool> {
    let (word, is_local) = match clock.to_lowercase().as_str() {
        "utc" => ("UTC", "false"),
        "localtime" => ("LOCAL", "true"),
        _ => bail!("Only 'UTC' and 'localtime' are allowed"),
    };
    if systemd::is_booted() && host.which("timedatectl").is_some() {
        let output = timedatectl(host, ADJTIME, ["set-local-rtc", is_local])?;
        return output.or_complaint().map(|_| true);
    }
    let file = Edit::open_or_empty(ADJTIME, None)?;
    let mut lines = file.old().lines();
    let text = format!(
        "{}\n{}\n{word}\n",
        lines.next().unwrap_or("0.0 0 0.0"),
        lines.next().unwrap_or("0")
    );
    file.with(text).write(host, None).map(|()| true)
}
