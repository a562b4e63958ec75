//! Kernel modules.

use crate::modules::kmod::{self, canonical};
use crate::prelude::*;

pub static STATES: Family<StateFunction> = Family::new(
    "kmod",
    &[state::<Absent>("absent"), state::<Present>("present")],
);

/// Such as "Kernel modules a, b are already present". Nothing for no modules.
fn sentence(modules: &[String], rest: &str) -> Option<String> {
    match modules {
        [] => None,
        [one] => Some(format!("Kernel module {one} is {rest}")),
        many => Some(format!("Kernel modules {} are {rest}", many.join(", "))),
    }
}

fn named(name: &str, mods: Option<&Vec<String>>) -> Vec<String> {
    mods.cloned().unwrap_or_else(|| vec![name.to_owned()])
}

/// Goes on after a module fails. `words` are such as `load`, `Loaded` and `loaded`.
fn act(
    modules: Vec<String>,
    mut lines: Vec<String>,
    words: [&str; 3],
    action: impl Fn(String) -> Result<Vec<String>>,
) -> Report {
    let [verb, heading, change] = words;
    let (changes, mut done, mut failures) = (Dict::new(), Vec::new(), Vec::new());
    for module in modules {
        match action(module.clone()) {
            Ok(affected) => {
                changes.extend(affected.into_iter().map(|name| (name, change)));
                done.push(module);
            }
            Err(cause) => {
                failures.push(format!("Failed to {verb} kernel module {module}: {cause}"))
            }
        }
    }
    if !done.is_empty() {
        let plural = if done.len() > 1 { "s" } else { "" };
        lines.push(format!(
            "{heading} kernel module{plural} {}",
            done.join(", ")
        ));
    }
    let succeeded = failures.is_empty();
    Report::new([lines, failures].concat().join("\n"), changes).succeeded(succeeded)
}

/// Makes sure that kernel modules are loaded.
#[derive(Arguments)]
#[args(strict)]
pub struct Present {
    name: String,
    /// Load them at boot too.
    persist: bool,
    /// Several modules, in place of the name.
    mods: Option<Vec<String>>,
}

pub struct Loading {
    missing: Vec<String>,
    /// The sentence about the modules that need nothing.
    there: Option<String>,
}

impl State for Present {
    type Plan = Loading;

    fn check(&self, run: &Run) -> Result<Check<Loading>> {
        let (loaded, at_boot, built_in) = (
            kmod::mod_list(run, false)?,
            kmod::mod_list(run, true)?,
            kmod::built_in(),
        );
        let (there, missing): (Vec<_>, Vec<_>) = named(&self.name, self.mods.as_ref())
            .into_iter()
            .partition(|module| {
                let name = canonical(module);
                built_in.contains(&name)
                    || (loaded.contains(&name) && (!self.persist || at_boot.contains(&name)))
            });
        let there = sentence(&there, "already present");
        let Some(pending) = sentence(&missing, "set to be loaded") else {
            return Ok(Check::satisfied(there.unwrap_or_default()));
        };
        let comment = Vec::from_iter(there.clone().into_iter().chain([pending])).join("\n");
        Ok(Check::needs(
            Loading { missing, there },
            comment,
            Dict::new(),
        ))
    }

    fn apply(&self, Loading { missing, there }: Loading, run: &Changer) -> Result<Report> {
        let available = kmod::available()?;
        let (known, unknown): (Vec<_>, Vec<_>) = missing
            .into_iter()
            .partition(|module| available.contains(&canonical(module)));
        let lines = there
            .into_iter()
            .chain(sentence(&unknown, "unavailable"))
            .collect();
        let report = act(known, lines, ["load", "Loaded", "loaded"], |module| {
            kmod::load(run, module, self.persist)
        });
        Ok(if unknown.is_empty() {
            report
        } else {
            report.succeeded(false)
        })
    }
}

/// Makes sure that kernel modules are not loaded.
#[derive(Arguments)]
#[args(strict)]
pub struct Absent {
    name: String,
    /// Do not load them at boot either.
    persist: bool,
    /// Make a module's line for the boot a comment. False removes it.
    #[arg(default = true)]
    comment: bool,
    /// Several modules, in place of the name.
    mods: Option<Vec<String>>,
}

impl State for Absent {
    type Plan = Vec<String>;

    fn check(&self, run: &Run) -> Result<Check<Vec<String>>> {
        let mut listed = kmod::mod_list(run, false)?;
        if self.persist {
            listed.extend(kmod::mod_list(run, true)?);
        }
        let (there, gone): (Vec<_>, Vec<_>) = named(&self.name, self.mods.as_ref())
            .into_iter()
            .partition(|module| listed.contains(&canonical(module)));
        Ok(match sentence(&there, "set to be removed") {
            Some(comment) => Check::needs(there, comment, Dict::new()),
            None => Check::satisfied(sentence(&gone, "already removed").unwrap_or_default()),
        })
    }

    fn apply(&self, modules: Vec<String>, run: &Changer) -> Result<Report> {
        Ok(act(
            modules,
            Vec::new(),
            ["remove", "Removed", "removed"],
            |module| kmod::remove(run, module, self.persist, self.comment),
        ))
    }
}
