//! What is known of Salt's Python code without running it. `salt_names.txt` is made by
//! `scripts/salt-names`; a line is a kind, a family and its functions.

mod need;

use std::collections::HashMap;
use std::sync::LazyLock;

pub use need::{Cause, Natives, Need, Needs};

/// Those of Salt's renderers that are not native.
const RENDERERS: [&str; 17] = [
    "aws_kms",
    "cheetah",
    "dson",
    "genshi",
    "hjson",
    "json5",
    "mako",
    "msgpack",
    "nacl",
    "pass",
    "py",
    "pydsl",
    "pyobjects",
    "stateconf",
    "toml",
    "wempy",
    "yamlex",
];

/// What `template:` may name beside `jinja`.
const TEMPLATE_ENGINES: [&str; 5] = ["cheetah", "genshi", "mako", "py", "wempy"];

static FAMILIES: LazyLock<HashMap<(&str, &str), &str>> = LazyLock::new(|| {
    let parse = |line: &'static str| {
        let mut fields = line.splitn(3, ' ');
        Some(((fields.next()?, fields.next()?), fields.next()?))
    };
    let lines = include_str!("salt_names.txt").lines();
    lines.filter_map(parse).collect()
});

/// Whether Salt 3006 or 3008 has a function among its `modules` or `states`.
pub fn salt_has(kind: &str, name: &str) -> bool {
    name.split_once('.').is_some_and(|(family, function)| {
        let functions = FAMILIES.get(&(kind, family));
        functions.is_some_and(|all| all.split(' ').any(|known| known == function))
    })
}

fn salt_has_family(kind: &str, family: &str) -> bool {
    FAMILIES.contains_key(&(kind, family))
}
