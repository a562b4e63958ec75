//! The links of `update-alternatives`. They are read from its database, and changed through it.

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
#[derive(Default)]
pub struct Group(String);

impl Group {
    pub fn read(name: &str) -> Self {
        let mut records = DATABASES
            .iter()
            .filter_map(|folder| std::fs::read_to_string(format!("{folder}/{name}")).ok());
        Self(records.next().unwrap_or_default())
    }

    pub fn is_automatic(&self) -> bool {
        self.0.starts_with("auto\n")
    }

    pub fn offers(&self, path: &str) -> bool {
        let (head, choices) = self.0.split_once("\n\n").unwrap_or_default();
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

fn tool(host: &Host, args: &[&str]) -> Result<String> {
    let program = if host.which("update-alternatives").is_some() {
        "update-alternatives"
    } else {
        "alternatives"
    };
    Ok(host
        .command(program)
        .args(args)
        .read()?
        .trim_end()
        .to_owned())
}

/// What the tool says of a name.
#[function(read_only)]
pub fn display(host: &Host, name: String) -> Result<String> {
    tool(host, &["--display", &name])
}

/// A name's link, or False.
#[function(read_only)]
pub fn show_link(name: String) -> Result<Value> {
    Ok(Group::read(&name)
        .0
        .lines()
        .nth(1)
        .map_or(false.into(), Value::from))
}

/// The chosen path, or False.
#[function(read_only)]
pub fn show_current(name: String) -> Result<Value> {
    Ok(current(&name).map_or(false.into(), Value::from))
}

/// Whether a path is among the choices.
#[function(read_only)]
pub fn check_exists(name: String, path: String) -> Result<bool> {
    Ok(Group::read(&name).offers(&path))
}

/// Whether a path is the chosen one.
#[function(read_only)]
pub fn check_installed(name: String, path: String) -> Result<bool> {
    Ok(current(&name) == Some(path))
}

/// Adds a choice.
#[function(changing)]
pub fn install(
    host: &Host,
    name: String,
    link: String,
    path: String,
    priority: i64,
) -> Result<String> {
    tool(
        host,
        &["--install", &link, &name, &path, &priority.to_string()],
    )
}

/// Removes a choice.
#[function(changing)]
pub fn remove(host: &Host, name: String, path: String) -> Result<String> {
    tool(host, &["--remove", &name, &path])
}

/// Lets the highest priority decide.
#[function(changing)]
pub fn auto(host: &Host, name: String) -> Result<String> {
    tool(host, &["--auto", &name])
}

/// Chooses a path.
#[function(changing)]
pub fn set(host: &Host, name: String, path: String) -> Result<String> {
    tool(host, &["--set", &name, &path])
}
