//! What dnf and zypper share: rpm's database, and its names and versions.

use std::path::Path;

use super::lines_of;
use crate::modules::pkg::inventory::collect;
use crate::modules::pkg::{Inventory, Package, Scheme, Tool};
use crate::prelude::*;

const VERSION_FORMAT: &str = "%|EPOCH?{%{EPOCH}:}:{}|%{VERSION}-%{RELEASE}";

/// Those that a name may end in, after a dot.
const ARCHITECTURES: &str = "noarch x86_64 x86_64_v2 x86_64_v3 x86_64_v4 i386 i486 i586 i686 \
    aarch64 armv6hl armv7l armv7hl armv7hnl loongarch64 ppc ppc64 ppc64p7 ppc64le riscv64 s390 s390x";

/// The name that the variants of one kind of CPU share.
fn family(architecture: &str) -> &str {
    match architecture {
        "x86_64_v2" | "x86_64_v3" | "x86_64_v4" => "x86_64",
        "i386" | "i486" | "i586" => "i686",
        "ppc64p7" => "ppc64",
        arm if arm.starts_with("armv") => "arm",
        other => other,
    }
}

fn is_native(architecture: &str) -> bool {
    let system = rustix::system::uname();
    architecture == "noarch" || family(architecture) == family(&system.machine().to_string_lossy())
}

/// `glibc.i686` gives `glibc` and `i686`, but `python3.11` stays whole.
pub fn split_architecture(name: &str) -> (&str, Option<&str>) {
    match name.rsplit_once('.') {
        Some((bare, architecture)) if ARCHITECTURES.split(' ').any(|it| it == architecture) => {
            (bare, Some(architecture))
        }
        _ => (name, None),
    }
}

pub fn normalize(name: &str) -> &str {
    match split_architecture(name) {
        (bare, Some(architecture)) if is_native(architecture) => bare,
        _ => name,
    }
}

/// An epoch of 0 is not shown.
pub fn plain_version(version: &str) -> &str {
    version.strip_prefix("0:").unwrap_or(version)
}

pub fn inventory(host: &Host) -> Result<Inventory> {
    let format = format!("%{{NAME}}.%{{ARCH}} {VERSION_FORMAT}\\n");
    let listing = host
        .command("rpm")
        .args([
            "--query",
            "--all",
            "--nodigest",
            "--nosignature",
            "--queryformat",
            &format,
        ])
        .read()?;
    let packages = listing.lines().filter_map(|line| line.split_once(' '));
    // Imported keys are listed as packages without an architecture.
    let packages = packages.filter(|(name, _)| !name.ends_with(".(none)"));
    let mut installed =
        collect(packages.map(|(name, version)| (normalize(name), plain_version(version))));
    for versions in installed.values_mut() {
        versions.sort_by(|a, b| Scheme::Rpm.compare(a, b));
    }
    Ok(Inventory::of(installed))
}

/// Unlike dnf and zypper, rpm refuses to remove what another package needs.
pub fn erase(tool: &Changing<Tool>, items: &[Package]) -> Result<()> {
    let label = |item: &Package| match (&item.version, split_architecture(&item.name)) {
        (Some(version), (name, Some(architecture))) => format!("{name}-{version}.{architecture}"),
        _ => item.joined_by("-"),
    };
    let line = tool.line("rpm").args(["--erase", "--"]);
    line.args(items.iter().map(label)).apply(tool.changer)
}

pub fn providers(host: &Host, name: &str) -> Result<Vec<String>> {
    let query = ["--query", "--queryformat", "%{NAME}.%{ARCH}\\n"];
    let command = host.command("rpm").args(query);
    let found = command.args(["--whatprovides", "--", name]).run()?;
    let names = found.stdout.lines().filter(|_| found.succeeded());
    Ok(names.map(|name| normalize(name).to_owned()).collect())
}

pub fn version_of_file(host: &Host, file: &Path) -> Result<String> {
    let query = [
        "--query",
        "--nosignature",
        "--queryformat",
        VERSION_FORMAT,
        "--package",
    ];
    Ok(plain_version(&host.command("rpm").args(query).arg(file).read()?).to_owned())
}

pub fn owner(host: &Host, path: &str) -> Result<Option<String>> {
    let found = host
        .command("rpm")
        .args([
            "--query",
            "--queryformat",
            "%{NAME}\\n",
            "--file",
            "--",
            path,
        ])
        .run()?;
    Ok(found
        .stdout
        .lines()
        .next()
        .filter(|_| found.succeeded())
        .map(str::to_owned))
}

pub fn files(host: &Host, name: &str) -> Result<Vec<String>> {
    let mut files = lines_of(
        &host
            .command("rpm")
            .args(["--query", "--list", "--", name])
            .read()?,
    );
    files.retain(|line| line.starts_with('/'));
    Ok(files)
}
