//! Finds a Python, lays out our code and the site's for it, and starts it.

use std::fs;
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use super::bundle;
use super::process::Python;
use crate::prelude::*;

macro_rules! sources {
    ($($path:literal),*) => {
        [$(($path, include_str!(concat!("../../python/", $path)))),*]
    };
}

const SOURCES: [(&str, &str); 10] = sources![
    "__main__.py",
    "rsalt_bridge/__init__.py",
    "rsalt_bridge/channel.py",
    "rsalt_bridge/files.py",
    "rsalt_bridge/plain.py",
    "rsalt_bridge/runtime.py",
    "rsalt_bridge/salted.py",
    "rsalt_bridge/serve.py",
    "rsalt_bridge/tasks.py",
    "rsalt_bridge/wrappers.py"
];

/// Where Salt's own packages keep their Python.
const ONEDIR: &str = "/opt/saltstack/salt/bin/python3";

pub fn start(host: &Host) -> Result<Python> {
    let call = host.link().call();
    let (place, setting) = match call.on_controller {
        true => ("the controller", "bridge_controller_python"),
        false => ("this host", "bridge_python"),
    };
    let program = match host.option(setting).map(|name| name.to_string()) {
        Some(name) => host.which(&name).ok_or_else(|| {
            Error::new(format!(
                "{place} has no program {name}, which {setting} names"
            ))
        })?,
        None => find_python(host).ok_or_else(|| {
            Error::new(format!(
                "{place} has no python3. Install Python 3.7 or later, or name one in {setting}"
            ))
        })?,
    };
    let home = bundle::home(host)?;
    let folder = tempfile::Builder::new().prefix("run-").tempdir_in(&home);
    let folder = folder.explain(|| format!("it cannot write in {}", home.display()))?;
    crate::host::leftovers::note_temporary(folder.path());
    let (site, cache) = (folder.path().join("site"), home.join("cache"));
    let no_room = || format!("it cannot write in {}", folder.path().display());
    lay_out(host, &folder.path().join("lib"), &site).explain(no_room)?;
    fs::create_dir_all(&cache).explain(no_room)?;

    let natives = host.dispatch().function_names();
    let always_native = natives
        .iter()
        .filter(|name| host.needs().is_always_native(name));
    let stems = Dict::new();
    for module in &call.modules.0 {
        for family in &module.families {
            let key = format!("{} {family}", module.kind);
            let known = stems.get_list(&key).unwrap_or_default();
            known.push(&module.stem);
            stems.insert(key, known);
        }
    }
    let setup = dict! {
        "site" => site.display().to_string(),
        "cache" => cache.display().to_string(),
        "always_native" => List::from_iter(always_native),
        "natives" => natives.clone(),
        "native_states" => host.dispatch().state_names(),
        "stems" => stems,
        "no_salt" => format!(
            "{place} has no Salt. Run `rsalt-run bridge.bundle` once on the controller, or \
             install Salt on {place}"
        ),
    };
    let failed = || format!("{} did not start", program.display());
    let mut python = Python::spawn(&program, folder).explain(failed)?;
    let greeting = python.exchange(host, &setup);
    let printed = python.printed();
    let greeting = greeting.map_err(|error| match printed.as_str() {
        "" => error,
        _ => Error::new(format!("{printed}. Name another Python in {setting}")),
    });
    let greeting = greeting.explain(failed)?.get_dict("value");
    python.no_salt = greeting.and_then(|greeting| greeting.get_str("no_salt"));
    Ok(python)
}

/// The Python of an installed Salt, or else the system's.
fn find_python(host: &Host) -> Option<PathBuf> {
    let of_salt = || interpreter_of(host, &host.which("salt-call")?);
    host.which(ONEDIR)
        .or_else(of_salt)
        .or_else(|| host.which("python3"))
        .or_else(|| host.which("/usr/libexec/platform-python"))
}

fn interpreter_of(host: &Host, script: &Path) -> Option<PathBuf> {
    let mut line = String::new();
    let start = fs::File::open(script).ok()?.take(512);
    BufReader::new(start).read_line(&mut line).ok()?;
    let mut words = line.strip_prefix("#!")?.split_whitespace();
    host.which(words.find(|word| word.contains("python3") || word.ends_with("/python"))?)
}

fn lay_out(host: &Host, lib: &Path, site: &Path) -> Result<()> {
    fs::create_dir_all(lib.join("rsalt_bridge"))?;
    fs::create_dir_all(site)?;
    for (path, text) in SOURCES {
        fs::write(lib.join(path), text)?;
    }
    for (path, file) in host.link().module_files(host.saltenv())? {
        let copy = site.join(path);
        if !copy.exists() {
            fs::create_dir_all(copy.parent().unwrap_or(site))?;
            fs::write(copy, fs::read(file)?)?;
        }
    }
    Ok(())
}
