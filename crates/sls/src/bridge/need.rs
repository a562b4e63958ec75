//! Decides, without starting Python, whether a call needs it.

use std::fmt;

use rsalt_tree::modules::{SiteModule, SiteModules};
use rsalt_value::{Dict, Value};

use super::{RENDERERS, TEMPLATE_ENGINES, salt_has, salt_has_family};
use crate::signatures;

/// Salt's versions of these would pass by our lock, our stores or the controller.
const OURS_ALONE: [&str; 12] = [
    "cp.push",
    "grains.append",
    "grains.del",
    "grains.remove",
    "grains.set",
    "mine.",
    "pillar.data",
    "pillar.items",
    "publish.",
    "saltutil.",
    "sdb.get",
    "state.",
];

/// The native states of a family do the work of these execution modules too.
const BUILT_ON: [(&str, &str); 5] = [
    ("host", "hosts"),
    ("pkgrepo", "pkg"),
    ("ssh_auth", "ssh"),
    ("ssh_known_hosts", "ssh"),
    ("user", "shadow"),
];

#[derive(Clone, Debug)]
pub struct Need {
    /// The name of a function or state, or words such as `The renderer py`.
    pub subject: String,
    pub cause: Cause,
}

#[derive(Clone, Debug)]
pub enum Cause {
    /// One of the site's modules has it.
    Site { path: String, needs_salt: bool },
    /// It is the user's Python, such as a `#!py` file.
    Script,
    /// Salt has it, and we do not.
    Salt,
    /// Ours lacks this argument.
    Argument(String),
    /// It must be Salt's to work with this, which is not native.
    WorksWith(String),
    /// No release that we know has it. It is a slip of the pen, or part of an extension.
    Unknown,
}

impl fmt::Display for Need {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} needs the Python bridge ({})",
            self.subject, self.cause
        )
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Site { path, needs_salt } if *needs_salt => write!(f, "{path}, which uses Salt"),
            Self::Site { path, .. } => f.write_str(path),
            Self::Script => f.write_str("Python code"),
            Self::Salt => f.write_str("Salt's code"),
            Self::Argument(name) => write!(f, "Salt's code, for the argument '{name}'"),
            Self::WorksWith(other) => write!(f, "Salt's code, to work with {other}"),
            Self::Unknown => f.write_str("perhaps a Salt extension"),
        }
    }
}

impl From<&SiteModule> for Cause {
    fn from(module: &SiteModule) -> Self {
        Self::Site {
            path: module.path(),
            needs_salt: module.needs_salt,
        }
    }
}

impl Need {
    pub fn new(subject: impl Into<String>, cause: Cause) -> Self {
        let subject = subject.into();
        Self { subject, cause }
    }

    /// Whether Python alone will not do.
    pub fn takes_salt(&self) -> bool {
        match self.cause {
            Cause::Site { needs_salt, .. } => needs_salt,
            Cause::Script => false,
            _ => true,
        }
    }

    /// Whether the name is, for all we know, just wrong.
    pub fn is_guess(&self) -> bool {
        matches!(self.cause, Cause::Unknown)
    }
}

/// What `salt-call` has in its own code.
pub trait Natives {
    fn has_function(&self, name: &str) -> bool;

    fn has_state(&self, name: &str) -> bool;

    /// Whether only Salt's version of a function honours an argument with this value.
    fn refuses(&self, _function: &str, _argument: &str, _value: &Value) -> bool {
        false
    }

    /// An argument that only Salt's version of a state honours.
    fn foreign_argument(&self, _state: &str, _arguments: &Dict) -> Option<String> {
        None
    }
}

/// Tells what needs Python, given a site's own modules.
#[derive(Clone, Copy)]
pub struct Needs<'a> {
    site: &'a SiteModules,
    natives: &'a dyn Natives,
}

impl<'a> Needs<'a> {
    pub fn new(site: &'a SiteModules, natives: &'a dyn Natives) -> Self {
        Self { site, natives }
    }

    /// Whether one of the site's modules has this function.
    pub fn is_replaced(self, function: &str) -> bool {
        self.site.defining("modules", function).is_some()
    }

    /// A custom wrapper, which runs on the controller for a job or an SLS file. Salt's own wrappers
    /// for states and files are built on its client, so a site's copy of one is passed over.
    pub fn of_wrapper(self, function: &str) -> Option<Need> {
        let is_ours = function.starts_with("cp.") || self.is_always_native(function);
        let module = self.site.defining("wrapper", function)?;
        (!is_ours || !self.natives.has_function(function))
            .then(|| Need::new(function, module.into()))
    }

    /// Whether a host has a function, as far as can be told without asking its Python.
    pub fn is_known(self, function: &str) -> bool {
        self.natives.has_function(function)
            || self.is_replaced(function)
            || self.of_wrapper(function).is_some()
            || salt_has("modules", function)
    }

    /// Whether Python too must call our version of a function.
    pub fn is_always_native(self, function: &str) -> bool {
        OURS_ALONE.iter().any(|start| function.starts_with(start)) && !self.is_replaced(function)
    }

    /// Whether a family of states may react to `watch`. For the others it means `require`.
    pub fn has_watch(self, family: &str) -> bool {
        let hook = format!("{family}.mod_watch");
        let is_known =
            salt_has_family("states", family) || self.site.of_family("states", family).count() > 0;
        signatures::has_watch(family)
            || salt_has("states", &hook)
            || self.site.defining("states", &hook).is_some()
            || !is_known
    }

    pub fn of_function<'v>(
        self,
        name: &str,
        named: impl IntoIterator<Item = (&'v String, &'v Value)>,
    ) -> Option<Need> {
        let cause = match self.site.defining("modules", name) {
            Some(module) => module.into(),
            None if self.is_always_native(name) => return None,
            None if self.natives.has_function(name) => {
                let mut named = named.into_iter();
                let found = named.find(|(key, value)| self.natives.refuses(name, key, value))?;
                Cause::Argument(found.0.clone())
            }
            None => self.not_native("modules", name)?,
        };
        Some(Need::new(name, cause))
    }

    pub fn of_state(self, name: &str, arguments: &Dict) -> Option<Need> {
        let (family, _) = name.split_once('.')?;
        let cause = match self.site.defining("states", name) {
            Some(module) => module.into(),
            None if self.natives.has_state(name) => {
                (self.natives.foreign_argument(name, arguments))
                    .map(Cause::Argument)
                    .or_else(|| self.replaced_beneath(family).map(Cause::WorksWith))?
            }
            None => self.not_native("states", name)?,
        };
        Some(Need::new(name, cause))
    }

    pub fn of_task(self, task: &str, name: &str) -> Need {
        let (title, kind, is_salts) = match task {
            "render" => ("The renderer", "renderers", RENDERERS.contains(&name)),
            "template" => ("The template engine", "", TEMPLATE_ENGINES.contains(&name)),
            "tops" => ("The master_tops module", "tops", true),
            "wrapper" => ("The wrapper", "wrapper", true),
            "sdb" => ("The sdb driver", "sdb", true),
            _ => ("The external pillar", "pillar", true),
        };
        let cause = match self.site.of_family(kind, name).next() {
            Some(module) => module.into(),
            None if name == "py" => Cause::Script,
            None if is_salts => Cause::Salt,
            None => Cause::Unknown,
        };
        Need::new(format!("{title} {name}"), cause)
    }

    pub fn of_grains(self) -> Option<Need> {
        let hardest = self.site.of_kind("grains").max_by_key(|it| it.needs_salt)?;
        Some(Need::new("A custom grain", hardest.into()))
    }

    fn not_native(self, kind: &str, name: &str) -> Option<Cause> {
        let (family, _) = name.split_once('.')?;
        Some(match self.site.of_family(kind, family).next() {
            _ if salt_has(kind, name) => Cause::Salt,
            // It may make functions as it loads.
            Some(module) => module.into(),
            None => Cause::Unknown,
        })
    }

    /// A site's module that replaces a function which Salt's version of a state would call.
    fn replaced_beneath(self, family: &str) -> Option<String> {
        let others = BUILT_ON.iter().filter(|row| row.0 == family);
        let families = others.map(|row| row.1).chain([family]);
        families.filter(|it| *it != "test").find_map(|family| {
            let is_native = |name: &String| self.natives.has_function(&format!("{family}.{name}"));
            let mut modules = self.site.of_family("modules", family);
            let replacing = modules.find(|module| module.functions.iter().any(is_native));
            replacing.map(SiteModule::path)
        })
    }
}
