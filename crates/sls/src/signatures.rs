//! What `salt-call` can do, for checks that run without a host.
//!
//! `signatures.txt` is generated from `salt-call`'s registry by `scripts/reference`. A line is
//! `kind|name|strays|required|optional|unsupported`, and the last three are lists of arguments.

use std::collections::BTreeMap;
use std::sync::LazyLock;

/// The arguments of every state, beside the requisites and `order`.
pub const COMMON_ARGUMENTS: [&str; 21] = [
    "aggregate",
    "check_cmd",
    "cmd_opts_exclude",
    "creates",
    "failhard",
    "fire_event",
    "force_reload_modules",
    "name",
    "name_order",
    "no_log",
    "onlyif",
    "parallel",
    "reload_grains",
    "reload_modules",
    "reload_pillar",
    "retry",
    "runas",
    "runas_password",
    "saltenv",
    "umask",
    "unless",
];

/// The commands of `unless` and `onlyif` take these from their state, whatever it is.
pub const CONDITION_ARGUMENTS: [&str; 7] = [
    "cwd",
    "env",
    "prepend_path",
    "runas",
    "shell",
    "success_retcodes",
    "timeout",
];

/// Whether a family of states reacts to `watch` in Salt. For the others it means `require`.
pub fn has_watch(family: &str) -> bool {
    [
        "at",
        "cmd",
        "etcd",
        "event",
        "kernelpkg",
        "module",
        "mount",
        "pkg",
        "service",
        "test",
    ]
    .contains(&family)
}

/// What becomes of an argument that a signature does not name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Strays {
    /// It is an error.
    Refused,
    /// It is a warning.
    Ignored,
    /// It is put to use, for example as a template variable.
    Passed,
}

#[derive(Debug)]
pub struct Signature {
    pub required: Vec<&'static str>,
    pub optional: Vec<&'static str>,
    /// Salt honours these, and `salt-call` refuses any value but their default.
    pub unsupported: Vec<&'static str>,
    pub strays: Strays,
}

/// By full name, such as `file.managed`.
pub type Signatures = BTreeMap<&'static str, Signature>;

pub fn states() -> &'static Signatures {
    static STATES: LazyLock<Signatures> = LazyLock::new(|| of_kind("state"));
    &STATES
}

/// Those that need a host. The rest are in [`crate::functions`].
pub fn functions() -> &'static Signatures {
    static FUNCTIONS: LazyLock<Signatures> = LazyLock::new(|| of_kind("function"));
    &FUNCTIONS
}

fn of_kind(kind: &str) -> Signatures {
    let parse = |line: &'static str| {
        let mut fields = line.strip_prefix(kind)?.split('|').skip(1);
        let name = fields.next()?;
        let strays = match fields.next()? {
            "refused" => Strays::Refused,
            "passed" => Strays::Passed,
            _ => Strays::Ignored,
        };
        let mut list = || Some(fields.next()?.split_whitespace().collect());
        Some((
            name,
            Signature {
                required: list()?,
                optional: list()?,
                unsupported: list()?,
                strays,
            },
        ))
    };
    include_str!("signatures.txt")
        .lines()
        .filter_map(parse)
        .collect()
}
