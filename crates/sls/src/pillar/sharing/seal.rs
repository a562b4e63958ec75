//! What a shared render has in place of functions and files. To ask it for more than it permits
//! breaks it, whether or not the template then goes on.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use parking_lot::Mutex;
use rsalt_diagnostic::{Diagnostic, Diagnostics};
use rsalt_tree::Lookup;
use rsalt_value::{Args, Dict, Value};

use super::permitted::is_permitted;
use crate::context::{External, Query};
use crate::{CallError, Context, Files, Functions, LogLevel, ReadOnce, unsteady};

pub(super) struct Seal {
    files: Arc<dyn Files>,
    functions: Arc<dyn Functions>,
    imports: Mutex<Vec<Import>>,
    is_broken: AtomicBool,
}

pub(super) struct Import {
    pub env: String,
    pub path: String,
    /// `None` if there was no such file.
    pub bytes: Option<Vec<u8>>,
}

impl Seal {
    pub fn new(files: Arc<dyn Files>, functions: Arc<dyn Functions>) -> Self {
        Self {
            files,
            functions,
            imports: Mutex::default(),
            is_broken: AtomicBool::new(false),
        }
    }

    /// The tree of the file itself.
    pub fn imports(self: &Arc<Self>) -> Arc<dyn Files> {
        Arc::new(SealedFiles {
            seal: Arc::clone(self),
            may_read: true,
        })
    }

    pub fn other_files(self: &Arc<Self>) -> Arc<dyn Files> {
        Arc::new(SealedFiles {
            seal: Arc::clone(self),
            may_read: false,
        })
    }

    pub fn take_imports(&self) -> Vec<Import> {
        std::mem::take(&mut self.imports.lock())
    }

    pub fn is_broken(&self) -> bool {
        self.is_broken.load(Relaxed)
    }

    fn require(&self, holds: bool) -> bool {
        self.is_broken.fetch_or(!holds, Relaxed);
        holds
    }

    fn refusal(&self) -> CallError {
        self.require(false);
        CallError::failed("a shared render cannot do this")
    }
}

// A method that is left to its default would answer without breaking the seal.
#[deny(clippy::missing_trait_methods)]
impl Functions for Seal {
    fn permits(&self, name: &str) -> bool {
        self.require(is_permitted(name))
    }

    /// Each host's plan is to have the warning.
    fn note_template(&self, text: &str) {
        self.require(unsteady::warning_for_text("", text).is_none());
    }

    fn decrypt(&self, armored: &str) -> Result<Value, CallError> {
        let plain = self.functions.decrypt(armored);
        plain.map_err(|_| self.refusal())
    }

    fn decrypt_sops(&self, text: &str, encrypted: &Dict) -> Result<Value, CallError> {
        let plain = self.functions.decrypt_sops(text, encrypted);
        plain.map_err(|_| self.refusal())
    }

    fn replaces(&self, name: &str) -> bool {
        self.functions.replaces(name)
    }

    fn lacks_pillar(&self) -> bool {
        !self.require(!self.functions.lacks_pillar())
    }

    fn looks_ahead(&self) -> bool {
        false
    }

    fn misses(&self, _: &Context) -> usize {
        0
    }

    fn call(&self, _: &Context, _: &str, _: Args) -> Result<Value, CallError> {
        Err(self.refusal())
    }

    fn observe(
        &self,
        _: &str,
        _: Args,
        _: &dyn Fn(Args) -> Result<Value, CallError>,
    ) -> Result<Value, CallError> {
        Err(self.refusal())
    }

    fn names(&self) -> Vec<String> {
        self.require(false);
        Vec::new()
    }

    fn has(&self, _: &str) -> bool {
        self.require(false)
    }

    fn has_watch(&self, _: &str) -> bool {
        self.require(false)
    }

    fn bridge(&self, _: &Context, _: &str, _: Dict) -> Result<Value, CallError> {
        Err(self.refusal())
    }

    fn ext_pillar(&self, _: &Context, _: &External) -> Result<Dict, Diagnostics> {
        Err(Diagnostic::error(self.refusal()).into())
    }

    fn master_tops(&self, _: &Context) -> Result<Value, CallError> {
        Err(self.refusal())
    }

    fn pillar_disk(&self) -> Arc<ReadOnce> {
        self.require(false);
        Arc::default()
    }

    fn pillar(&self, _: Query) -> Result<Dict, CallError> {
        Err(self.refusal())
    }

    fn log(&self, _: &Context, _: LogLevel, _: &str) {
        self.require(false);
    }
}

struct SealedFiles {
    seal: Arc<Seal>,
    may_read: bool,
}

#[deny(clippy::missing_trait_methods)]
impl Files for SealedFiles {
    fn read(&self, env: &str, path: &str) -> Result<Option<Vec<u8>>, CallError> {
        let Self { seal, may_read } = self;
        if !may_read {
            return Err(seal.refusal());
        }
        let bytes = seal.files.read(env, path).map_err(|_| seal.refusal())?;
        seal.imports.lock().push(Import {
            env: env.to_owned(),
            path: path.to_owned(),
            bytes: bytes.clone(),
        });
        Ok(bytes)
    }

    fn may_climb(&self, name: &str) -> bool {
        self.seal.require(self.seal.files.may_climb(name))
    }

    fn envs(&self) -> Result<Vec<String>, CallError> {
        Err(self.seal.refusal())
    }

    fn list(&self, _: &str) -> Result<Vec<String>, CallError> {
        Err(self.seal.refusal())
    }

    fn folders(&self, _: &str) -> Result<BTreeSet<String>, CallError> {
        Err(self.seal.refusal())
    }

    fn look_up(&self, _: Lookup) -> Result<(), CallError> {
        Err(self.seal.refusal())
    }
}
