//! Holds both programs and the SLS language to their layers: each imports only those after it in its list.

use std::path::Path;

const THIN: &str = "call catalog engine states modules bridge prelude define host error";
const CONTROLLER: &str = "cli api library cluster tree_check jobs output fleet persist session \
    serve secrets seal bundle ssh roster config model remarks resolver";
const SLS: &str = "compile pillar top place render pillar_use filters slots functions catalog source seen \
    sops folders context files bridge read_once template_cache error signatures limits unsteady";

/// The top modules that a file names. `depth` is how many `super`s lead from it to the crate.
fn imports(source: &str, depth: usize) -> Vec<String> {
    let product = source.split("#[cfg(test)]\nmod tests {").next().unwrap();
    let lines = product.lines().filter(|it| !it.trim().starts_with("//"));
    let code = Vec::from_iter(lines).join(" ");
    let code = code.replace(&"super::".repeat(depth), "crate::");
    let mut names = Vec::new();
    for path in code.split("crate::").skip(1) {
        let (mut nesting, mut is_head) = (0, true);
        for word in path.split_inclusive(|it: char| !it.is_alphanumeric() && it != '_') {
            let name = word.trim_end_matches(|it: char| !it.is_alphanumeric());
            if is_head && !name.is_empty() {
                names.push(name.to_owned());
                is_head = false;
            }
            nesting += i32::from(word.ends_with('{')) - i32::from(word.ends_with('}'));
            is_head |= nesting == 1 && word.ends_with(',');
            if nesting <= 0 {
                break;
            }
        }
    }
    names
}

/// The module that `lib.rs` exports a name from, or else the name itself.
fn home<'a>(lib: &'a str, name: &'a str) -> &'a str {
    let exports = lib.split("pub use ").skip(1);
    let mut exports = exports.filter_map(|it| it.split(';').next()?.split_once("::"));
    let is_gap = |it: char| !it.is_alphanumeric() && it != '_';
    let found = exports.find(|(_, names)| names.split(is_gap).any(|it| it == name));
    found.map_or(name, |(module, _)| module)
}

fn upward_imports(root: &str, layers: &str) -> Vec<String> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join(root);
    let lib = std::fs::read_to_string(root.join("lib.rs")).unwrap();
    let place = |name: &str| layers.split(' ').position(|it| it == name);
    let rank = |name: &str| place(name).or_else(|| place(home(&lib, name)));
    let mut faults = Vec::new();
    for file in glob::glob(&format!("{}/**/*.rs", root.display())).unwrap() {
        let file = file.unwrap();
        let module = file.strip_prefix(&root).unwrap().with_extension("");
        let mut parts = Vec::from_iter(module.iter().map(|it| it.to_str().unwrap()));
        parts.retain(|part| *part != "mod");
        if ["lib", "main", "bin", "layers"].contains(&parts[0]) || parts.contains(&"tests") {
            continue;
        }
        let own = rank(parts[0]).unwrap_or_else(|| panic!("{} has no layer", parts[0]));
        let used = imports(&std::fs::read_to_string(&file).unwrap(), parts.len());
        let upward = used.iter().filter(|it| rank(it).is_some_and(|it| it < own));
        faults.extend(upward.map(|name| format!("{} imports {name}", module.display())));
    }
    faults
}

#[test]
fn every_form_of_import_is_read() {
    let source = "use crate::{a, b::{c, d}};\n// crate::e\nsuper::f(super::super::g::h());";
    assert_eq!(imports(source, 2), ["a", "b", "g"]);
    assert_eq!(home("pub use a::B;\npub use c::{D, E};", "E"), "c");
}

#[test]
fn the_thin_imports_downward() {
    assert_eq!(upward_imports("src", THIN), [""; 0]);
}

#[test]
fn the_controller_imports_downward() {
    assert_eq!(upward_imports("../src", CONTROLLER), [""; 0]);
}

#[test]
fn the_sls_language_imports_downward() {
    assert_eq!(upward_imports("../crates/sls/src", SLS), [""; 0]);
}
