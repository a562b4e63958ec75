//! The kernel's settings, read and written through `/proc/sys`.

use std::fmt;
use std::path::{Path, PathBuf};

use crate::host::fs::{self, Perms};
use crate::host::resource::Restorable;
use crate::modules::file::edit::{Edit, one_line, terminated};
use crate::modules::init::systemd;
use crate::prelude::*;

pub static FUNCTIONS: Family<Function> =
    Family::new("sysctl", &[ASSIGN, DEFAULT_CONFIG, GET, PERSIST, SHOW]);

const ROOT: &str = "/proc/sys";

/// In a dotted name, a slash stands for a dot, as in `net.ipv4.conf.eth0/1.rp_filter`.
fn swapped(name: &str) -> String {
    name.chars()
        .map(|letter| match letter {
            '.' => '/',
            '/' => '.',
            other => other,
        })
        .collect()
}

fn path(name: &str) -> Result<PathBuf> {
    let is_path = name.chars().find(|letter| "./".contains(*letter)) == Some('/');
    let relative = if is_path {
        name.to_owned()
    } else {
        swapped(name)
    };
    if relative
        .split('/')
        .any(|part| ["", ".", ".."].contains(&part))
        || name.contains(['=', '\n'])
    {
        bail!("'{name}' is not the name of a kernel setting");
    }
    Ok(Path::new(ROOT).join(relative))
}

pub fn same(left: &str, right: &str) -> bool {
    left.split_whitespace().eq(right.split_whitespace())
}

fn setting(line: &str) -> Option<(&str, &str)> {
    let (name, value) = line.trim().split_once('=')?;
    (!name.starts_with(['#', ';'])).then(|| (name.trim(), value.trim()))
}

/// The values that a file gives a setting.
pub fn configured(config: &str, name: &str) -> Result<Vec<String>> {
    let file = Edit::open_or_empty(config, None)?;
    let settings = file.old().lines().filter_map(setting);
    Ok(settings
        .filter(|(own, _)| *own == name)
        .map(|(_, value)| value.to_owned())
        .collect())
}

/// The file in which settings are kept.
#[function(read_only)]
pub fn default_config() -> Result<&'static str> {
    Ok(if systemd::is_booted() {
        "/etc/sysctl.d/99-salt.conf"
    } else {
        "/etc/sysctl.conf"
    })
}

/// A setting's value in the running kernel.
#[function(read_only)]
pub fn get(name: String) -> Result<String> {
    Ok(String::from_utf8_lossy(&fs::read(path(&name)?)?)
        .trim_end()
        .to_owned())
}

/// Every setting of the running kernel, or of a file.
#[function(read_only)]
pub fn show(#[arg(default = false)] config_file: Value) -> Result<Dict> {
    let settings = Dict::new();
    if let Some(config) = config_file.as_str() {
        settings.extend(
            Edit::open_or_empty(config, None)?
                .old()
                .lines()
                .filter_map(setting),
        );
        return Ok(settings);
    }
    // Reading `stat_refresh` makes the kernel do work.
    for entry in fs::walk(ROOT, None)?
        .iter()
        .filter(|entry| !entry.path.ends_with("stat_refresh"))
    {
        if let Ok(value) = std::fs::read_to_string(&entry.path) {
            settings.insert(
                swapped(&entry.path.strip_prefix(ROOT)?.to_string_lossy()),
                value.trim_end(),
            );
        }
    }
    Ok(settings)
}

/// Changes a setting until the next boot.
#[function(changing)]
pub fn assign(host: &Changer, name: String, value: String) -> Result<Dict> {
    let path = path(&name)?;
    if !path.is_file() {
        bail!("sysctl {name} does not exist");
    }
    if value.contains('\n') {
        bail!("The value of {name} must be one line");
    }
    let line = format!("{value}\n");
    host.tracked(&KernelSetting(name.clone()), || {
        Ok(host.write_in_place(&path, line.as_bytes())?)
    })?;
    Ok(dict! { name => value })
}

/// Changes a setting, now and for later boots. Returns `Updated` or `Already set`.
#[function(changing)]
pub fn persist(
    host: &Changer,
    name: String,
    value: String,
    config: Option<String>,
) -> Result<&'static str> {
    one_line("The name", &name)?;
    let value = one_line("The value", &value)?.to_owned();
    let config = config.unwrap_or(default_config()?.into());
    // The kernel goes first, so that a value which it refuses is not kept for the next boot.
    let is_live = get(name.clone()).is_ok_and(|current| same(&current, &value));
    if !is_live {
        assign(host, name.clone(), value.clone())?;
    }
    let file = Edit::open_or_empty(&config, None)?;
    let wanted = format!("{name} = {value}\n");
    let lines = file
        .old()
        .split_inclusive('\n')
        .map(|line| match setting(line) {
            Some((own, old)) if own == name && !same(old, &value) => &wanted,
            _ => line,
        });
    let mut text: String = lines.collect();
    if !Path::new(&config).exists() {
        host.make_dirs(fs::path::dirname(&config), Perms::KEEP)?;
        text += "#\n# Kernel sysctl configuration\n#\n";
    }
    if !text.lines().filter_map(setting).any(|(own, _)| own == name) {
        text = terminated(&text) + &wanted;
    }
    let file = file.with(text);
    file.write_shared(host)?;
    Ok(if is_live && !file.is_change() {
        "Already set"
    } else {
        "Updated"
    })
}

/// A value in the running kernel, for an undo.
#[derive(serde::Serialize, serde::Deserialize)]
pub struct KernelSetting(String);

impl fmt::Display for KernelSetting {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "sysctl {}", self.0)
    }
}

impl Restorable for KernelSetting {
    const KIND: &'static str = "sysctl";
    type State = String;

    fn read(&self, _: &Host) -> Result<Self::State> {
        get(self.0.clone())
    }

    fn restore(
        &self,
        changer: &Changer,
        before: &Self::State,
        _: Option<&Self::State>,
    ) -> Result<Vec<String>> {
        assign(changer, self.0.clone(), before.clone())?;
        Ok(Vec::new())
    }
}
