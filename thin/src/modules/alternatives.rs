//! The links of `update-alternatives`. They are read from its database, and changed through it.

use super::alternatives_undo::Alternatives;
use crate::host::fs::path::show;
use crate::prelude::*;

pub static FUNCTIONS: Family<Function> = Family::new(
    "alternatives",
    &[
        AUTO,
        CHECK_EXISTS,
        CHECK_INSTALLED,
        DISPLAY,
        INSTALL,
        REMOVE,
        SET,
        SHOW_CURRENT,
        SHOW_LINK,
    ],
);

/// Those of Debian and SUSE, Red Hat, and older SUSE.
const DATABASES: [&str; 3] = [
    "/var/lib/dpkg/alternatives",
    "/var/lib/alternatives",
    "/var/lib/rpm/alternatives",
];

/// A name's record: the mode, the link, the followers, an empty line, and then the choices.
#[derive(PartialEq, serde::Serialize, serde::Deserialize)]
pub struct LinkGroup {
    pub(super) record: String,
    /// The path that is chosen.
    pub current: Option<String>,
}

impl LinkGroup {
    pub fn read(name: &str) -> Self {
        let mut records = DATABASES
            .iter()
            .filter_map(|folder| std::fs::read_to_string(format!("{folder}/{name}")).ok());
        Self {
            record: records.next().unwrap_or_default(),
            current: current(name),
        }
    }

    pub fn is_automatic(&self) -> bool {
        self.record.starts_with("auto\n")
    }

    pub fn offers(&self, path: &str) -> bool {
        let (head, choices) = self.record.split_once("\n\n").unwrap_or_default();
        // Each choice has its path, its priority, and a line for each follower.
        let followers = head.lines().count().saturating_sub(2) / 2;
        choices
            .lines()
            .step_by(2 + followers)
            .any(|line| line == path)
    }
}

pub fn current(name: &str) -> Option<String> {
    std::fs::read_link(format!("/etc/alternatives/{name}"))
        .ok()
        .map(show)
}

fn program(host: &Host) -> &'static str {
    match host.which("update-alternatives") {
        Some(_) => "update-alternatives",
        None => "alternatives",
    }
}

fn change(host: &Changer, name: &str, args: &[&str]) -> Result<String> {
    host.tracked(&Alternatives(name.to_owned()), || run_tool(host, args))
}

pub(super) fn run_tool(host: &Changer, args: &[&str]) -> Result<String> {
    let said = host.command(program(host)).args(args).read()?;
    Ok(said.trim_end().to_owned())
}

/// What the tool says of a name.
#[function(read_only)]
pub fn display(host: &Host, name: String) -> Result<String> {
    let command = host.command(program(host)).args(["--display", &name]);
    Ok(command.read()?.trim_end().to_owned())
}

/// A name's link, or False.
#[function(read_only)]
pub fn show_link(name: String) -> Result<Value> {
    let record = LinkGroup::read(&name).record;
    Ok(record.lines().nth(1).map_or(false.into(), Value::from))
}

/// The chosen path, or False.
#[function(read_only)]
pub fn show_current(name: String) -> Result<Value> {
    Ok(current(&name).map_or(false.into(), Value::from))
}

/// Whether a path is among the choices.
#[function(read_only)]
pub fn check_exists(name: String, path: String) -> Result<bool> {
    Ok(LinkGroup::read(&name).offers(&path))
}

/// Whether a path is the chosen one.
#[function(read_only)]
pub fn check_installed(name: String, path: String) -> Result<bool> {
    Ok(current(&name) == Some(path))
}

/// Adds a choice.
#[function(changing)]
pub fn install(
    host: &Changer,
    name: String,
    link: String,
    path: String,
    priority: i64,
) -> Result<String> {
    let priority = priority.to_string();
    change(host, &name, &["--install", &link, &name, &path, &priority])
}

/// Removes a choice.
#[function(changing)]
pub fn remove(host: &Changer, name: String, path: String) -> Result<String> {
    change(host, &name, &["--remove", &name, &path])
}

/// Lets the highest priority decide.
#[function(changing)]
pub fn auto(host: &Changer, name: String) -> Result<String> {
    change(host, &name, &["--auto", &name])
}

/// Chooses a path.
#[function(changing)]
pub fn set(host: &Changer, name: String, path: String) -> Result<String> {
    change(host, &name, &["--set", &name, &path])
}
