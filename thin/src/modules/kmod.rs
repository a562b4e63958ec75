//! Kernel modules.

use std::collections::BTreeSet;
use std::fmt;
use std::path::{Path, PathBuf};

use crate::host::fs::{self, Perms};
use crate::host::resource::Restorable;
use crate::modules::config_line::set_line;
use crate::modules::file::edit::Edit;
use crate::prelude::*;

pub static FUNCTIONS: Family<Function> = Family::new(
    "kmod",
    &[
        AVAILABLE,
        CHECK_AVAILABLE,
        IS_LOADED,
        LOAD,
        LSMOD,
        MOD_LIST,
        REMOVE,
    ],
);

/// The name that the kernel knows a module by. `module` may have parameters after it.
pub fn canonical(module: &str) -> String {
    module
        .split_whitespace()
        .next()
        .unwrap_or_default()
        .replace('-', "_")
}

fn config(host: &Host) -> &'static str {
    if host.which("systemctl").is_some() {
        "/etc/modules-load.d/salt_managed.conf"
    } else {
        "/etc/modules"
    }
}

fn folder() -> PathBuf {
    Path::new("/lib/modules").join(&*rustix::system::uname().release().to_string_lossy())
}

fn module_in(path: &str) -> Option<String> {
    Some(canonical(fs::path::basename(path).split_once(".ko")?.0))
}

/// Those that are part of the kernel itself.
pub fn built_in() -> BTreeSet<String> {
    std::fs::read_to_string(folder().join("modules.builtin"))
        .unwrap_or_default()
        .lines()
        .filter_map(module_in)
        .collect()
}

fn listing(host: &Host) -> Result<Vec<Vec<String>>> {
    let text =
        std::fs::read_to_string("/proc/modules").or_else(|_| host.command("lsmod").read())?;
    let rows = text.lines().map(|line| {
        line.split_whitespace()
            .map(str::to_owned)
            .collect::<Vec<_>>()
    });
    Ok(rows
        .filter(|row| row.len() > 2 && row[0] != "Module")
        .collect())
}

fn words(module: &str) -> Result<Vec<&str>> {
    if module.trim().is_empty() || module.trim().starts_with(['-', '#']) || module.contains('\n') {
        bail!(
            "'{}' is not the name of a kernel module",
            module.escape_default()
        );
    }
    Ok(module.split_whitespace().collect())
}

/// The modules that this kernel has.
#[function(read_only)]
pub fn available() -> Result<Vec<String>> {
    let mut modules = built_in();
    if folder().is_dir() {
        modules.extend(
            fs::walk(folder(), None)?
                .iter()
                .filter_map(|entry| module_in(entry.path.to_str()?)),
        );
    }
    Ok(Vec::from_iter(modules))
}

/// Whether this kernel has a module.
#[function(read_only)]
pub fn check_available(#[arg(name = "mod")] module: String) -> Result<bool> {
    Ok(available()?.contains(&canonical(&module)))
}

/// The loaded modules, each with its size and users.
#[function(read_only)]
pub fn lsmod(host: &Host) -> Result<Vec<Dict>> {
    let describe = |row: &Vec<String>| {
        let users = row.get(3).into_iter().flat_map(|users| users.split(','));
        let users: Vec<&str> = users.filter(|user| !["", "-"].contains(user)).collect();
        dict! { "size" => &row[1], "module" => &row[0], "depcount" => &row[2], "deps" => users }
    };
    Ok(listing(host)?.iter().map(describe).collect())
}

/// The names of the loaded modules, or of those that are loaded at boot.
#[function(read_only)]
pub fn mod_list(host: &Host, only_persist: bool) -> Result<Vec<String>> {
    let names: BTreeSet<String> = if only_persist {
        let file = Edit::open_or_empty(config(host), None)?;
        file.old()
            .lines()
            .map(canonical)
            .filter(|name| !name.is_empty() && !name.starts_with(['#', ';']))
            .collect()
    } else {
        listing(host)?
            .into_iter()
            .filter_map(|row| row.into_iter().next())
            .collect()
    };
    Ok(Vec::from_iter(names))
}

/// Whether a module is loaded.
#[function(read_only)]
pub fn is_loaded(host: &Host, #[arg(name = "mod")] module: String) -> Result<bool> {
    Ok(mod_list(host, false)?.contains(&canonical(&module)))
}

/// Loads a module, and returns the names of all that came with it.
#[function(changing)]
pub fn load(
    host: &Changer,
    #[arg(name = "mod")] module: String,
    persist: bool,
) -> Result<Vec<String>> {
    let (name, before) = (canonical(&module), mod_list(host, false)?);
    let command = host.command("modprobe").args(words(&module)?);
    host.tracked(&LoadedModule(name.clone()), || command.read())?;
    let mut new: BTreeSet<String> = mod_list(host, false)?
        .into_iter()
        .filter(|name| !before.contains(name))
        .collect();
    if persist && !mod_list(host, true)?.contains(&name) {
        host.make_dirs(fs::path::dirname(config(host)), Perms::KEEP)?;
        let is_off = |line: &str| line.strip_prefix('#').map(str::trim) == Some(&module);
        set_line(host, config(host), &module, is_off)?;
        new.insert(name);
    }
    Ok(Vec::from_iter(new))
}

/// Unloads a module, and returns the names of all that went. With `persist`, its line for the
/// boot is made a comment, or else removed.
#[function(changing)]
pub fn remove(
    host: &Changer,
    #[arg(name = "mod")] module: String,
    persist: bool,
    #[arg(default = true)] comment: bool,
) -> Result<Vec<String>> {
    let (name, before) = (canonical(&module), mod_list(host, false)?);
    if before.contains(&name) {
        let command = host.command("rmmod").arg(&name);
        host.tracked(&LoadedModule(name.clone()), || command.read())?;
    }
    let after = mod_list(host, false)?;
    let mut gone: BTreeSet<String> = before
        .into_iter()
        .filter(|name| !after.contains(name))
        .collect();
    if persist && mod_list(host, true)?.contains(&name) {
        let file = Edit::open(config(host), None)?;
        let lines = file.old().split_inclusive('\n').filter_map(|line| {
            if canonical(line) == name {
                comment.then(|| format!("#{line}"))
            } else {
                Some(line.to_owned())
            }
        });
        let text = lines.collect();
        file.with(text).write_shared(host)?;
        gone.insert(name);
    }
    Ok(Vec::from_iter(gone))
}

/// Whether a module is loaded, for an undo. Those that it needs come and go with it.
#[derive(serde::Serialize, serde::Deserialize)]
pub struct LoadedModule(String);

impl fmt::Display for LoadedModule {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "kernel module {}", self.0)
    }
}

impl Restorable for LoadedModule {
    const KIND: &'static str = "kernel-module";
    type State = bool;

    fn read(&self, host: &Host) -> Result<Self::State> {
        is_loaded(host, self.0.clone())
    }

    fn restore(
        &self,
        changer: &Changer,
        before: &Self::State,
        _: Option<&Self::State>,
    ) -> Result<Vec<String>> {
        if self.read(changer)? != *before {
            let command = changer.command("modprobe").args((!before).then_some("-r"));
            command.arg(&self.0).read()?;
        }
        Ok(Vec::new())
    }
}
