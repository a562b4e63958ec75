//! `tree.check`: compiles the state tree for hosts without asking them, and runs no command of
//! the tree's.

mod grains;
mod host;
mod nested;
mod offline;
mod report;
mod sources;
mod states;

use std::collections::HashSet;
use std::fs;
use std::sync::Arc;

use rsalt_diagnostic::{Diagnostic, closest};
use rsalt_sls::Context;
use rsalt_value::{Args, Dict, Value};

use self::grains::GivenGrains;
use self::host::Checker;
pub use self::report::Report;
use crate::config::as_flag;
use crate::model::{Config, Host};
use crate::roster::Roster;
use crate::serve::Snapshot;
use crate::serve::access::{Access, Rules};
use crate::serve::files;

const ARGUMENTS: [&str; 8] = [
    "tgt",
    "mods",
    "grains",
    "pillar",
    "saltenv",
    "pillarenv",
    "answers",
    "strict",
];

/// What to check.
#[derive(Default)]
pub struct CheckOptions {
    /// A glob of roster ids. A plain id need not be in the roster.
    pub target: String,
    /// The SLS files to compile. With none, the top file decides.
    pub mods: Vec<String>,
    /// Laid over the grains that each host last sent: the same for all, or by host.
    pub grains: Dict,
    pub pillar: Option<Dict>,
    pub saltenv: Option<String>,
    pub pillarenv: Option<String>,
    /// What the functions that need a host are to return, by name.
    pub answers: Dict,
    /// Whether a warning fails the check.
    pub is_strict: bool,
}

impl CheckOptions {
    /// From a command line: `tree.check [tgt] [mods] [grains=…] [pillar=…] [saltenv=…] …`.
    pub fn from_args(args: &Args) -> Result<Self, Diagnostic> {
        if let Some(stray) = args
            .named
            .keys()
            .find(|name| !ARGUMENTS.contains(&name.as_str()))
        {
            let fault = Diagnostic::error(format!("tree.check has no argument `{stray}`"));
            return Err(fault
                .hint(format!("it takes {}", ARGUMENTS.join(", ")))
                .suggest(stray, ARGUMENTS));
        }
        if args.positional.len() > 2 {
            let fault = Diagnostic::error("tree.check takes a target and one list of SLS files");
            return Err(fault.hint("part the SLS names with commas"));
        }
        let mut by_place = ["tgt", "mods"].into_iter().take(args.positional.len());
        if let Some(name) = by_place.find(|name| args.named.contains_key(*name)) {
            return Err(Diagnostic::error(format!(
                "tree.check got multiple values for argument '{name}'"
            )));
        }
        let text = |name| args.named.get(name).map(Value::to_string);
        let dict = |name| {
            args.named
                .get(name)
                .map(|value| data(name, value))
                .transpose()
        };
        let mods = args
            .get(1, "mods")
            .map(|mods| mods.to_vec().unwrap_or_else(|| vec![mods.clone()]));
        let mods = mods
            .iter()
            .flatten()
            .map(Value::to_string)
            .collect::<Vec<_>>()
            .join(",");
        Ok(Self {
            target: args
                .get(0, "tgt")
                .map_or_else(|| "*".to_owned(), Value::to_string),
            mods: mods
                .split(',')
                .map(str::trim)
                .filter(|sls| !sls.is_empty())
                .map(str::to_owned)
                .collect(),
            grains: dict("grains")?.unwrap_or_default(),
            pillar: dict("pillar")?,
            saltenv: text("saltenv"),
            pillarenv: text("pillarenv"),
            answers: dict("answers")?.unwrap_or_default(),
            is_strict: (args.named.get("strict").map_or(Some(false), as_flag))
                .ok_or_else(|| Diagnostic::error("`strict` must be True or False"))?,
        })
    }
}

/// A dict, given in place or as the path of a YAML or JSON file.
fn data(name: &str, given: &Value) -> Result<Dict, Diagnostic> {
    let value = match given.as_str() {
        Some(path) => {
            let fault = |cause: String| Diagnostic::error(format!("{name}={path}: {cause}"));
            let bytes = fs::read(path).map_err(|error| fault(error.to_string()))?;
            let text = rsalt_yaml::decode(&bytes).map_err(|error| fault(error.to_string()))?;
            grains::parse(&text).map_err(fault)?
        }
        None => given.clone(),
    };
    let fault = || {
        Diagnostic::error(format!(
            "`{name}` must be a dict, or the path of a file that holds one"
        ))
    };
    value.as_dict().cloned().ok_or_else(fault)
}

/// Faults in the trees go in the report. An error means that nothing could be checked.
pub fn check(config: &Arc<Config>, request: &CheckOptions) -> Result<Report, Diagnostic> {
    let snapshot = Snapshot::new(config);
    let checker = Checker::new(config, &snapshot, request);
    let mut report = Report::default();
    report.is_strict = request.is_strict;
    let (hosts, grains) = hosts(config, &snapshot, request)?;
    for host in hosts {
        checker.check(&host, &grains, &mut report)?;
    }
    for module in checker.python().read().modules.of_kind("grains") {
        report
            .bridged
            .insert(format!("The grains of {}", module.stem), module.path());
    }
    if !config.settings.bridge {
        for (subject, cause) in report.bridged.clone() {
            let fault = format!("{subject} needs the Python bridge ({cause}), which is forbidden");
            report.add(Diagnostic::error(fault), None);
        }
    }
    if config.settings.file_scope == crate::model::ServedFiles::All {
        for warning in private_keys(config, &snapshot)? {
            report.add(warning, None);
        }
    }
    Ok(report)
}

fn hosts(
    config: &Arc<Config>,
    snapshot: &Arc<Snapshot>,
    request: &CheckOptions,
) -> Result<(Vec<Host>, GivenGrains), Diagnostic> {
    let target = request.target.as_str();
    let is_plain = !target.contains(['*', '?', '[']);
    let files = snapshot.for_templates();
    let roster = Roster::new(
        config,
        Context {
            files,
            ..Context::default()
        },
    );
    let listed = roster.all();
    let ids = HashSet::<_>::from_iter(listed.iter().flatten().map(|host| host.id.clone()));
    let grains = GivenGrains::sort(&request.grains, &|id| ids.contains(id));
    // A checkout in CI may have the hosts' grains, and no roster.
    let unlisted = Vec::from_iter(grains.ids().filter(|id| !ids.contains(id)).map(Host::new));
    let mut all = match listed {
        Err(_) if (is_plain || !unlisted.is_empty()) && !roster.file().exists() => Vec::new(),
        all => all?,
    };
    all.extend(unlisted);
    let near = closest(target, all.iter().map(|host| host.id.clone()));
    let hosts: Vec<_> = all
        .into_iter()
        .filter(|host| rsalt_pattern::glob(target, &host.id))
        .collect();
    match (hosts.is_empty(), is_plain) {
        (false, _) => Ok((hosts, grains)),
        (true, true) => {
            if let Some(near) = near {
                log::warn!("{target} is not in the roster; did you mean {near}?");
            }
            grains.lend_to(target);
            Ok((vec![Host::new(target)], grains))
        }
        (true, false) => Err(Diagnostic::error(format!(
            "no host in the roster matches `{target}`"
        ))
        .hint("to check a host that is not in the roster, give its id")),
    }
}

/// The private keys in `file_roots` that no rule gives to any host.
fn private_keys(config: &Config, snapshot: &Snapshot) -> Result<Vec<Diagnostic>, Diagnostic> {
    let rules = Rules::of(config).map_err(Diagnostic::error)?;
    let grants = rules.grants("");
    let mut warnings = Vec::new();
    for (_, listing) in snapshot.environments().map_err(Diagnostic::error)? {
        for (path, found) in listing
            .files
            .iter()
            .filter(|(_, found)| found.size <= files::READ_UP_TO)
        {
            let text = found.place.read().unwrap_or_default();
            if rules.access(&grants, path) == Access::Open
                && rsalt_secrets::holds_private_key(&String::from_utf8_lossy(&text))
            {
                let message = format!(
                    "{} holds a private key, so no host is given it",
                    found.origin.display()
                );
                let hint = format!(
                    "move it to the pillar, or name who may have it: `file_access: {{'{path}': 'ID'}}`"
                );
                warnings.push(Diagnostic::warning(message).hint(hint));
            }
        }
    }
    Ok(warnings)
}
