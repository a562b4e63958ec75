//! What the thin can do, for decisions that are made without a host.
//!
//! `scripts/reference` writes `signatures.txt`, and a test of the thin keeps it current. A line is
//! `kind|name|required|optional`, and the last two are lists of arguments.

use std::collections::BTreeMap;
use std::sync::LazyLock;

pub struct Native {
    pub is_read_only: bool,
    pub required: Vec<&'static str>,
    pub optional: Vec<&'static str>,
}

/// By full name, such as `file.managed`.
type Table = BTreeMap<&'static str, Native>;

pub fn states() -> &'static Table {
    static STATES: LazyLock<Table> = LazyLock::new(|| of_kinds(&["state"]));
    &STATES
}

/// Those that need a host. The rest are in [`rsalt_sls::pure`].
pub fn functions() -> &'static Table {
    static FUNCTIONS: LazyLock<Table> = LazyLock::new(|| of_kinds(&["changing", "read_only"]));
    &FUNCTIONS
}

fn of_kinds(kinds: &[&str]) -> Table {
    let parse = |line: &'static str| {
        let mut fields = line.split('|');
        let kind = fields.next().filter(|kind| kinds.contains(kind))?;
        let name = fields.next()?;
        let native = Native {
            is_read_only: kind == "read_only",
            required: fields.next()?.split_ascii_whitespace().collect(),
            optional: fields.next()?.split_ascii_whitespace().collect(),
        };
        Some((name, native))
    };
    let lines = include_str!("signatures.txt").lines();
    lines.filter_map(parse).collect()
}
