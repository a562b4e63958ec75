//! One file for each package manager.

mod apk;
pub mod apt;
mod dnf;
mod dpkg;
mod pacman;
mod rpm;
mod zypper;

use super::Manager;
use crate::prelude::*;

/// Each with the `os_family` that it belongs to, and the program that shows it is there.
const MANAGERS: [(&str, &str, &dyn Manager); 7] = [
    ("Debian", "apt-get", &apt::Apt),
    ("RedHat", "dnf5", &dnf::Dnf("dnf5")),
    ("RedHat", "dnf", &dnf::Dnf("dnf")),
    ("RedHat", "yum", &dnf::Dnf("yum")),
    ("Suse", "zypper", &zypper::Zypper),
    ("Arch", "pacman", &pacman::Pacman),
    ("Alpine", "apk", &apk::Apk),
];

/// The manager of the host's family or, on a distribution that is not known, any that is there.
pub fn detect(host: &Host) -> Result<&'static dyn Manager> {
    let family = host.grain_text("os_family").unwrap_or_default();
    let known = MANAGERS.iter().any(|(its, ..)| *its == family);
    let found = MANAGERS
        .iter()
        .find(|(its, program, _)| (!known || *its == family) && host.which(program).is_some());
    match found {
        Some((.., manager)) => Ok(*manager),
        None => bail!(
            "This host has no supported package manager (apt, dnf, yum, zypper, pacman or apk)"
        ),
    }
}

fn lines_of(text: &str) -> Vec<String> {
    text.lines()
        .filter(|line| !line.is_empty())
        .map(str::to_owned)
        .collect()
}
