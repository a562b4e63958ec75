//! What templates get in place of a host.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use parking_lot::Mutex;
use rsalt_diagnostic::{Diagnostic, Diagnostics};
use rsalt_sls::bridge::{RENDERERS, salt_has};
use rsalt_sls::pillar::{External, Query};
use rsalt_sls::{CallError, Context, Functions, LogLevel, signatures};
use rsalt_value::{Args, Dict, List, Value};

use super::Report;
use crate::serve::bridge::SitePython;
use crate::serve::{Snapshot, git};

/// The words by which an error is known to be a call that was stopped.
pub const NO_HOST: &str = "only a host can answer this call";

const GRAIN: &str = "the grain ";
const SALTS: &str = "Salt's code";

pub struct Offline {
    snapshot: Arc<Snapshot>,
    python: Arc<SitePython>,
    answers: Dict,
    /// Whether a call with no answer gets an empty one, or fails.
    guesses: bool,
    unanswered: Mutex<BTreeSet<String>>,
    /// What templates used, with the cause if it needs the bridge.
    used: Mutex<BTreeMap<String, Option<String>>>,
}

impl Offline {
    pub fn new(
        answers: Dict,
        guesses: bool,
        snapshot: Arc<Snapshot>,
        python: Arc<SitePython>,
    ) -> Self {
        Self {
            snapshot,
            python,
            used: Mutex::default(),
            answers,
            guesses,
            unanswered: Mutex::default(),
        }
    }

    /// Notes it when a template reads one of the costly grains that the cache lacks.
    pub fn watch_grains(self: &Arc<Self>, grains: &Dict, unread: &[String]) {
        for name in unread.iter().filter(|name| !grains.contains_key(name)) {
            let (this, label) = (Arc::clone(self), format!("{GRAIN}{name}"));
            grains.defer([name.clone()], move || {
                this.unanswered.lock().insert(label);
                Dict::new()
            });
        }
    }

    /// The grain that a message misses, if the cache lacks it.
    pub fn unread_grain_in(&self, message: &str) -> Option<String> {
        let unanswered = self.unanswered.lock();
        let mut grains = unanswered
            .iter()
            .filter_map(|label| label.strip_prefix(GRAIN));
        grains
            .find(|name| message.contains(&format!("'{name}'")))
            .map(str::to_owned)
    }

    pub fn tell(&self, report: &mut Report) {
        report.unanswered.extend(self.unanswered.lock().clone());
        for (subject, cause) in self.used.lock().clone() {
            match cause {
                Some(cause) => report.bridged.extend([(subject, cause)]),
                None => report.native.extend([subject]),
            }
        }
    }

    fn site_module(&self, kind: &str, name: &str) -> Option<String> {
        let site = &self.python.read().modules;
        let module = site
            .defining(kind, name)
            .or_else(|| site.of_family(kind, name).next());
        module.map(|module| module.path())
    }

    fn answer(&self, name: &str) -> Result<Value, CallError> {
        if let Some(answer) = self.answers.get(name) {
            return Ok(answer.deep_copy());
        }
        self.unanswered.lock().insert(name.to_owned());
        if self.guesses {
            Ok(empty_answer(name))
        } else {
            Err(CallError::failed(NO_HOST))
        }
    }
}

impl Functions for Offline {
    fn call(&self, _context: &Context, name: &str, _args: Args) -> Result<Value, CallError> {
        let is_salts = !signatures::functions().contains_key(name) && salt_has("modules", name);
        let cause = self
            .site_module("modules", name)
            .or(is_salts.then(|| SALTS.to_owned()));
        self.used.lock().insert(name.to_owned(), cause);
        self.answer(name)
    }

    fn bridge(&self, _context: &Context, task: &str, request: Dict) -> Result<Value, CallError> {
        let name = request.get_str("name").unwrap_or_default();
        let cause = match self.site_module("renderers", &name) {
            Some(path) => path,
            None if name == "py" => "Python code".to_owned(),
            None if RENDERERS.contains(&name.as_str()) => SALTS.to_owned(),
            None => return Err(CallError::Unknown(name)),
        };
        self.used
            .lock()
            .insert(format!("The renderer {name}"), Some(cause));
        let answer = self.answer(&format!("{task}.{name}"))?;
        Ok(if answer.is_truthy() {
            answer
        } else {
            Dict::new().into()
        })
    }

    fn names(&self) -> Vec<String> {
        signatures::functions()
            .keys()
            .map(|name| (*name).to_owned())
            .collect()
    }

    fn has(&self, name: &str) -> bool {
        signatures::functions().contains_key(name)
            || self.answers.contains_key(name)
            || salt_has("modules", name)
            || self.site_module("modules", name).is_some()
    }

    fn decrypt(&self, _armored: &str) -> Result<Value, CallError> {
        self.unanswered.lock().insert("gpg".to_owned());
        Ok("encrypted".into())
    }

    fn pillar_disk(&self) -> Arc<rsalt_sls::ReadOnce> {
        self.snapshot.pillar_disk()
    }

    fn decrypt_sops(&self, _text: &str, encrypted: &Dict) -> Result<Value, CallError> {
        self.unanswered.lock().insert("sops".to_owned());
        Ok(encrypted.into())
    }

    fn ext_pillar(&self, context: &Context, entry: &External) -> Result<Dict, Diagnostics> {
        if entry.name == "git" {
            return git::pillar(self.snapshot.git(), context, &entry.args);
        }
        let cause = self
            .site_module("pillar", &entry.name)
            .unwrap_or_else(|| SALTS.to_owned());
        self.used
            .lock()
            .insert(format!("The external pillar {}", entry.name), Some(cause));
        let answer = self.answer(&format!("ext_pillar.{}", entry.name));
        let answer = answer.map_err(Diagnostic::error)?;
        Ok(answer.as_dict().cloned().unwrap_or_default())
    }

    fn pillar(&self, _query: Query) -> Result<Dict, CallError> {
        let answer = self.answer("pillar.items")?;
        Ok(answer.as_dict().cloned().unwrap_or_default())
    }

    /// A message may rest on an empty answer, and would come twice.
    fn log(&self, _context: &Context, _level: LogLevel, _message: &str) {}
}

/// Nothing, in the type that the function's name suggests.
fn empty_answer(name: &str) -> Value {
    let has = |words: &[&str]| words.iter().any(|word| name.contains(word));
    if has(&["retcode"]) {
        0.into()
    } else if has(&["exists", "available", "enabled", ".is_", ".has_", "status"]) {
        false.into()
    } else if has(&[
        "mine.",
        "info",
        "stats",
        "run_all",
        "interfaces",
        "list_pkgs",
    ]) {
        Dict::new().into()
    } else if has(&["addrs", ".list", ".find", "readdir", "getent"]) {
        List::new().into()
    } else {
        "".into()
    }
}
