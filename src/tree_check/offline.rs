//! What templates get in place of a host.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use parking_lot::Mutex;
use rsalt_diagnostic::{Diagnostic, Diagnostics};
use rsalt_sls::bridge::Need;
use rsalt_sls::pillar::sharing::Unshared;
use rsalt_sls::pillar::{External, Query};
use rsalt_sls::{CallError, Context, Functions, LogLevel};
use rsalt_value::{Args, Dict, List, Value};

use super::Report;
use crate::model::signatures;
use crate::serve::bridge::SitePython;
use crate::serve::{Snapshot, git};

/// The words by which an error is known to be a call that was stopped.
pub const NO_HOST: &str = "only a host can answer this call";

const GRAIN: &str = "the grain ";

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

    fn note(&self, need: Need) {
        let cause = need.cause.to_string();
        self.used.lock().insert(need.subject, Some(cause));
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
        let needs = self.python.needs();
        let need = (needs.of_wrapper(name)).or_else(|| needs.of_function(name, []));
        match need.filter(|need| !need.is_guess()) {
            Some(need) => self.note(need),
            None => drop(self.used.lock().insert(name.to_owned(), None)),
        }
        self.answer(name)
    }

    fn bridge(&self, _context: &Context, task: &str, request: Dict) -> Result<Value, CallError> {
        let name = request.get_str("name").unwrap_or_default();
        let need = self.python.needs().of_task(task, &name);
        if need.is_guess() {
            return Err(CallError::Unknown(name));
        }
        self.note(need);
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
        self.answers.contains_key(name) || self.python.needs().is_known(name)
    }

    fn decrypt(&self, _armored: &str) -> Result<Value, CallError> {
        self.unanswered.lock().insert("gpg".to_owned());
        Ok("encrypted".into())
    }

    fn master_tops(&self, _context: &Context) -> Result<Value, CallError> {
        let answer = self.answer("master_tops")?;
        Ok(answer.as_dict().cloned().unwrap_or_default().into())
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
            return git::pillar(self.snapshot.git(), context, &entry.args, &Unshared);
        }
        self.note(self.python.needs().of_task("ext_pillar", &entry.name));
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
