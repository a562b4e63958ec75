//! Mounts and swap. They are read from `/proc`, and changed with the system's commands.

pub mod fstab;
mod secrets;
pub mod undo;

use std::path::Path;

use crate::host::fs::{self, Perms, path};
use crate::prelude::*;

pub static FUNCTIONS: Family<Function> = Family::new(
    "mount",
    &[
        ACTIVE,
        fstab::FSTAB,
        IS_MOUNTED,
        MOUNT,
        REMOUNT,
        fstab::RM_FSTAB,
        fstab::SET_FSTAB,
        SWAPOFF,
        SWAPON,
        SWAPS,
        UMOUNT,
    ],
);

const ESCAPES: [(&str, &str); 4] = [
    ("\\", "\\134"),
    (" ", "\\040"),
    ("\t", "\\011"),
    ("\n", "\\012"),
];

fn escaped(field: &str) -> String {
    ESCAPES
        .iter()
        .fold(field.to_owned(), |text, (plain, code)| {
            text.replace(plain, code)
        })
}

fn unescaped(field: &str) -> String {
    ESCAPES
        .iter()
        .rfold(field.replace("\\ ", " "), |text, (plain, code)| {
            text.replace(code, plain)
        })
}

pub struct Mount {
    pub name: String,
    pub device: String,
    pub fstype: String,
    /// `major:minor`.
    pub number: String,
    /// The folder of the device that is mounted.
    pub root: String,
    pub opts: Vec<String>,
    pub superopts: Vec<String>,
}

fn mounts() -> Result<Vec<Mount>> {
    let parse = |line: &str| {
        let (head, tail) = line.split_once(" - ")?;
        let (head, tail): (Vec<_>, Vec<_>) = (head.split(' ').collect(), tail.split(' ').collect());
        let list = |field: &str| field.split(',').map(unescaped).collect();
        Some(Mount {
            name: unescaped(head.get(4)?),
            device: unescaped(tail.get(1)?),
            fstype: unescaped(tail.first()?),
            number: unescaped(head.get(2)?),
            root: unescaped(head.get(3)?),
            opts: list(head.get(5)?),
            superopts: list(tail.get(2)?),
        })
    };
    Ok(String::from_utf8_lossy(&fs::read("/proc/self/mountinfo")?)
        .lines()
        .filter_map(parse)
        .collect())
}

/// The topmost mount at a path.
pub fn mounted_at(name: &str) -> Result<Option<Mount>> {
    let name = path::show(path::realpath(fstab::place(name)));
    Ok(mounts()?.into_iter().rfind(|mount| mount.name == name))
}

/// The real path of a device, which may be given as `UUID=..` or the like. Other sources, such
/// as a server's share, stay as they are.
pub fn resolve(host: &Host, device: &str) -> Result<String> {
    let path = match device.split_once('=') {
        Some((tag @ ("UUID" | "LABEL" | "PARTUUID" | "PARTLABEL"), value)) => {
            let link = format!(
                "/dev/disk/by-{}/{}",
                tag.to_lowercase(),
                value.trim_matches('"')
            );
            if Path::new(&link).exists() {
                link
            } else {
                let found = host.command("findfs").arg(device).read();
                found
                    .explain(|| format!("Unable to find device {device}"))?
                    .trim()
                    .to_owned()
            }
        }
        _ if device.starts_with('/') && !device.starts_with("//") => device.to_owned(),
        _ => return Ok(device.to_owned()),
    };
    Ok(path::show(path::realpath(path)))
}

fn run(command: crate::host::process::Command) -> Result<bool> {
    command.run()?.or_complaint().map(|_| true)
}

/// The mounts, by mount point.
#[function(read_only)]
pub fn active(extended: bool) -> Result<Dict> {
    let listed = Dict::new();
    for Mount {
        name,
        device,
        fstype,
        number,
        mut opts,
        superopts,
        ..
    } in mounts()?
    {
        let described = dict! { "device" => &device, "alt_device" => device, "fstype" => fstype };
        if extended {
            let (major, minor) = number.split_once(':').unwrap_or_default();
            described.extend([("major", major), ("minor", minor)]);
            described.insert("superopts", superopts);
        } else {
            opts.extend(superopts.into_iter().skip(1));
        }
        described.insert("opts", opts);
        listed.insert(name, described);
    }
    Ok(listed)
}

/// Whether something is mounted at a path.
#[function(read_only)]
pub fn is_mounted(name: String) -> Result<bool> {
    Ok(mounted_at(&name)?.is_some())
}

/// Mounts a device, or else what the fstab has for the path.
#[function(changing, unsupported(util))]
pub fn mount(
    host: &Changer,
    name: String,
    device: Option<String>,
    mkmnt: bool,
    fstype: Option<String>,
    opts: Words,
    user: Option<String>,
) -> Result<bool> {
    if mkmnt {
        host.make_dirs(&name, Perms::KEEP)?;
    }
    let request = secrets::MountCall {
        name: &name,
        device: device.as_deref(),
        fstype: fstype.as_deref().filter(|fstype| !fstype.is_empty()),
        opts: &opts,
        user: user.as_deref(),
    };
    let secrets::Prepared { command, files } = request.prepare(host)?;
    let outcome = host.tracked(&undo::MountPoint(name.clone()), || run(command));
    drop(files);
    outcome
}

/// Gives a mount other options, or mounts it.
#[function(changing)]
pub fn remount(
    host: &Changer,
    name: String,
    device: String,
    mkmnt: bool,
    fstype: Option<String>,
    opts: Words,
    user: Option<String>,
) -> Result<bool> {
    let mut opts = opts;
    if mounted_at(&name)?.is_some() {
        opts.0.push("remount".into());
    }
    mount(host, name, Some(device), mkmnt, fstype, opts, user)
}

/// Unmounts a path, or a device.
#[function(changing, unsupported(util))]
pub fn umount(
    host: &Changer,
    name: String,
    device: Option<String>,
    user: Option<String>,
    lazy: bool,
) -> Result<bool> {
    let Some(mount) = mounted_at(&name)? else {
        bail!("{name} does not have anything mounted");
    };
    let command = host
        .command("umount")
        .runas(user.as_deref())
        .args(lazy.then_some("-l"))
        .arg("--")
        .arg(device.unwrap_or(mount.name));
    host.tracked(&undo::MountPoint(name), || run(command))
}

/// The swap in use, by device.
#[function(read_only)]
pub fn swaps() -> Result<Dict> {
    let listed = Dict::new();
    for line in String::from_utf8_lossy(&fs::read("/proc/swaps")?)
        .lines()
        .skip(1)
    {
        if let [name, kind, size, used, priority] = line.split_whitespace().collect::<Vec<_>>()[..]
        {
            listed.insert(
                unescaped(name),
                dict! { "type" => kind, "size" => size, "used" => used, "priority" => priority },
            );
        }
    }
    Ok(listed)
}

/// Starts swapping to a device or file. Returns its `stats`, and whether it is `new`.
#[function(changing)]
pub fn swapon(host: &Changer, name: String, priority: Option<i32>) -> Result<Dict> {
    let device = resolve(host, &name)?;
    if !device.starts_with('/') {
        bail!("'{name}' is not a device or an absolute path");
    }
    let is_new = swaps()?.get(&device).is_none();
    if is_new {
        let command = host
            .command("swapon")
            .arg(&device)
            .args(priority.map(|priority| format!("-p{priority}")));
        host.tracked(&undo::Swap(device.clone()), || run(command))?;
    }
    Ok(dict! { "stats" => swaps()?.get(&device), "new" => is_new })
}

/// Stops swapping to a device or file. None if it was not in use.
#[function(changing)]
pub fn swapoff(host: &Changer, name: String) -> Result<Option<bool>> {
    let device = resolve(host, &name)?;
    swaps()?
        .get(&device)
        .map(|_| {
            host.tracked(&undo::Swap(device.clone()), || {
                run(host.command("swapoff").arg(&device))
            })
        })
        .transpose()
}
