//! The calls of one host's pillar or of a roster, watched for the secrets that they bring.

use std::collections::BTreeSet;
use std::sync::Arc;

use parking_lot::Mutex;
use rsalt_diagnostic::Diagnostics;
use rsalt_secrets::{in_decrypted, texts_of};
use rsalt_sls::pillar::External;
use rsalt_sls::pillar::sharing::{Sharer, Unshared};
use rsalt_sls::{CallError, Context, Functions, LogLevel, ReadOnce, SOPS_VALUE, pure, unsteady};
use rsalt_value::{Args, Dict, Value};

use super::local_call::LocalCalls;
use super::opts;
use crate::model::signatures;

const PILLAR: &str = "The pillar";

pub struct PillarCalls {
    calls: Arc<LocalCalls>,
    decrypted: Mutex<Vec<Value>>,
    /// They wait for the pillar's end, when its secrets are known.
    messages: Mutex<Vec<(LogLevel, String)>>,
    /// Warnings for a plan, of calls that use the clock or chance.
    unsteady: Mutex<BTreeSet<String>>,
    /// For an orchestration's templates.
    runner: Option<RunnerCall>,
    /// For the files of a git pillar.
    sharer: Arc<dyn Sharer>,
}

pub type RunnerCall = Box<dyn Fn(Args) -> Result<Value, CallError> + Send + Sync>;

impl PillarCalls {
    pub fn new(calls: Arc<LocalCalls>) -> Self {
        Self {
            calls,
            decrypted: Mutex::default(),
            messages: Mutex::default(),
            unsteady: Mutex::default(),
            runner: None,
            sharer: Arc::new(Unshared),
        }
    }

    #[must_use]
    pub fn sharing(self, sharer: Arc<dyn Sharer>) -> Self {
        Self { sharer, ..self }
    }

    pub fn for_orchestration(calls: Arc<LocalCalls>, runner: RunnerCall) -> Self {
        Self {
            runner: Some(runner),
            ..Self::new(calls)
        }
    }

    /// A helper takes `pillar_roots` for `salt://`, and cannot wait for costly grains.
    fn for_helper(&self, context: &Context) -> Context {
        let mut context = context.clone();
        if self.runner.is_some() {
            (context.opts, context.grains) = (context.opts.shallow_copy(), context.grains.loaded());
            context
                .opts
                .insert("pillar_roots", context.opts.get("file_roots"));
        }
        context
    }

    /// What was decrypted or looked up.
    pub fn take_decrypted(&self) -> Vec<Value> {
        std::mem::take(&mut self.decrypted.lock())
    }

    pub fn take_messages(&self) -> Vec<(LogLevel, String)> {
        std::mem::take(&mut self.messages.lock())
    }

    pub fn take_unsteady(&self) -> BTreeSet<String> {
        std::mem::take(&mut self.unsteady.lock())
    }

    fn note_call(&self, name: &str, args: &Args) {
        let warning = unsteady::warning_for_call(PILLAR, name, args);
        self.unsteady.lock().extend(warning);
    }

    fn note(&self, plain: &Value) {
        self.decrypted.lock().extend(texts_of(plain));
    }

    /// A sops file may leave some values open, by `unencrypted_suffix` or `encrypted_regex`.
    fn note_encrypted(&self, plain: &Value, encrypted: &Value) {
        match (plain, encrypted) {
            (Value::Dict(plain), Value::Dict(encrypted)) => {
                // JSON has only texts for keys, and sops keeps their order.
                for (plain, encrypted) in plain.values().iter().zip(encrypted.values()) {
                    self.note_encrypted(plain, &encrypted);
                }
            }
            (Value::List(plain), Value::List(encrypted)) if plain.len() == encrypted.len() => {
                for (plain, encrypted) in plain.iter().zip(encrypted) {
                    self.note_encrypted(&plain, &encrypted);
                }
            }
            _ if encrypted.to_string().contains(SOPS_VALUE) => self.note(plain),
            _ => {}
        }
    }
}

fn may_read_tree(function: &str, args: &Args) -> bool {
    let mut values = args.positional.iter().chain(args.named.values());
    ["cp.", "defaults.", "jinja.", "slsutil."]
        .iter()
        .any(|it| function.starts_with(it))
        || values.any(|it| it.repr().contains("salt://"))
}

impl Functions for PillarCalls {
    fn call(&self, context: &Context, name: &str, args: Args) -> Result<Value, CallError> {
        if let Some(runner) = self.runner.as_ref().filter(|_| name == "saltutil.runner") {
            return runner(args);
        }
        let context = &self.for_helper(context);
        if self.runner.is_some() && may_read_tree(name, &args) {
            let roots = self.calls.snapshot.laid_out().map_err(CallError::failed)?;
            context
                .opts
                .extend(roots.map(|it| ("pillar_roots", opts::roots(it))));
        }
        self.note_call(name, &args);
        let address = args.get(0, "uri").cloned();
        let answer = self.calls.call(context, name, args)?;
        // `sdb.get` gives back a text that is no address.
        if name == "sdb.get" && address.as_ref() != Some(&answer) {
            self.note(&answer);
        }
        Ok(answer)
    }

    fn observe(
        &self,
        name: &str,
        args: Args,
        run: &dyn Fn(Args) -> Result<Value, CallError>,
    ) -> Result<Value, CallError> {
        self.note_call(name, &args);
        run(args)
    }

    fn note_template(&self, text: &str) {
        let warning = unsteady::warning_for_text(PILLAR, text);
        self.unsteady.lock().extend(warning);
    }

    fn names(&self) -> Vec<String> {
        let names = signatures::functions().keys().copied();
        names.chain(pure::names()).map(str::to_owned).collect()
    }

    fn has(&self, name: &str) -> bool {
        (self.runner.is_some() && name == "saltutil.runner") || self.calls.has(name)
    }

    fn replaces(&self, name: &str) -> bool {
        self.calls.python.needs().is_replaced(name)
    }

    fn bridge(&self, context: &Context, task: &str, request: Dict) -> Result<Value, CallError> {
        self.calls.bridge(&self.for_helper(context), task, request)
    }

    fn decrypt(&self, armored: &str) -> Result<Value, CallError> {
        let plain = self.calls.gpg.decrypt(armored)?;
        self.decrypted.lock().extend(in_decrypted(&plain));
        Ok(plain)
    }

    fn decrypt_sops(&self, text: &str, encrypted: &Dict) -> Result<Value, CallError> {
        let plain = self.calls.sops.decrypt(text)?;
        self.note_encrypted(&plain, &encrypted.into());
        Ok(plain)
    }

    fn pillar_disk(&self) -> Arc<ReadOnce> {
        self.calls.snapshot.pillar_disk()
    }

    fn ext_pillar(&self, context: &Context, entry: &External) -> Result<Dict, Diagnostics> {
        self.calls.ext_pillar(context, entry, &*self.sharer)
    }

    fn log(&self, _context: &Context, level: LogLevel, message: &str) {
        if log::log_enabled!(level) {
            self.messages.lock().push((level, message.to_owned()));
        }
    }
}
