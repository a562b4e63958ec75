//! What a template or a pure function may know of a host, and how it reaches the rest.

use std::sync::Arc;

pub use log::Level as LogLevel;
use rsalt_diagnostic::{Diagnostic, Diagnostics};
use rsalt_value::{Args, Dict, Value};

use crate::files::{Tree, TreeKind};
use crate::{CallError, Files, ReadOnce, TemplateCache};

/// The execution functions that need a host or a controller.
pub trait Functions: Send + Sync {
    /// Calls `module.function`. The context is that of the calling template.
    fn call(&self, context: &Context, name: &str, args: Args) -> Result<Value, CallError>;

    /// Runs a pure function whose result depends on the machine, the clock or chance.
    fn observe(
        &self,
        _name: &str,
        args: Args,
        run: &dyn Fn(Args) -> Result<Value, CallError>,
    ) -> Result<Value, CallError> {
        run(args)
    }

    /// Whether the pure function, filter or test of this name may run.
    fn permits(&self, _name: &str) -> bool {
        true
    }

    /// Hears the text of each template that is rendered or imported.
    fn note_template(&self, _text: &str) {}

    /// Whether a template is to go on past a call that has no answer yet, to find its files.
    fn looks_ahead(&self) -> bool {
        false
    }

    /// How many times templates have wanted an answer or a grain in vain.
    fn misses(&self, _context: &Context) -> usize {
        0
    }

    /// Every name that [`Functions::call`] knows.
    fn names(&self) -> Vec<String>;

    fn has(&self, name: &str) -> bool {
        self.names().iter().any(|known| known == name)
    }

    /// Whether a site's own module stands in for a pure function.
    fn replaces(&self, _name: &str) -> bool {
        false
    }

    /// Whether a family of states may react to `watch`. For the others it means `require`.
    fn has_watch(&self, family: &str) -> bool {
        crate::signatures::has_watch(family)
    }

    /// Has the Python bridge do a task: `render`, `template` or `ext_pillar`. The request has the
    /// `name` of the renderer, engine or pillar, which is unknown if nothing has it.
    fn bridge(&self, _context: &Context, _task: &str, request: Dict) -> Result<Value, CallError> {
        Err(CallError::Unknown(
            request.get_str("name").unwrap_or_default(),
        ))
    }

    /// The plain text of one PGP message: a string, or bytes if it is not UTF-8.
    fn decrypt(&self, _armored: &str) -> Result<Value, CallError> {
        Err(CallError::failed("PGP messages cannot be decrypted here"))
    }

    /// The plain data of a sops file with this text. `encrypted` is its data as it stands.
    fn decrypt_sops(&self, _text: &str, _encrypted: &Dict) -> Result<Value, CallError> {
        Err(CallError::failed(
            "only the controller reads sops files; move this one to the pillar",
        ))
    }

    /// The data of an external pillar that this crate does not have. The context's pillar is the
    /// pillar so far.
    fn ext_pillar(&self, _context: &Context, _entry: &External) -> Result<Dict, Diagnostics> {
        Err(Diagnostic::error("it needs a controller; run it through rsalt-ssh").into())
    }

    /// The SLS names that the `master_tops` setting gives the host, by environment.
    fn master_tops(&self, _context: &Context) -> Result<Value, CallError> {
        Err(CallError::failed(
            "`master_tops` needs a controller; run it through rsalt-ssh",
        ))
    }

    /// Where the external pillars that read folders read them.
    fn pillar_disk(&self) -> Arc<ReadOnce> {
        Arc::default()
    }

    /// The host's pillar, compiled anew.
    fn pillar(&self, _query: Query) -> Result<Dict, CallError> {
        Err(CallError::failed(
            "`pillarenv`, `saltenv` and `pillar` cannot be used here: only a host can ask for another pillar",
        ))
    }

    /// Whether the job's pillar is empty only because its folder is missing.
    fn lacks_pillar(&self) -> bool {
        false
    }

    /// Passes a template's message to the operator.
    fn log(&self, context: &Context, level: LogLevel, message: &str) {
        log::log!(level, "{}: {message}", context.id);
    }
}

/// What a call may say about its pillar.
#[derive(Clone, Debug, Default)]
pub struct Query {
    pub saltenv: Option<String>,
    /// Use this environment alone. It defaults to the setting of that name.
    pub pillarenv: Option<String>,
    /// Data to merge over the result, from `pillar=`.
    pub overrides: Option<Dict>,
}

/// One item of `ext_pillar`.
pub struct External {
    pub name: String,
    /// A list in the setting gives positional arguments, a mapping named ones, and anything
    /// else a single one.
    pub args: Args,
}

/// No files and no functions, as for a roster.
pub struct Nothing;

impl Files for Nothing {
    fn envs(&self) -> Result<Vec<String>, CallError> {
        Ok(Vec::new())
    }

    fn list(&self, _env: &str) -> Result<Vec<String>, CallError> {
        Ok(Vec::new())
    }

    fn read(&self, _env: &str, _path: &str) -> Result<Option<Vec<u8>>, CallError> {
        Ok(None)
    }
}

impl Functions for Nothing {
    fn call(&self, _context: &Context, name: &str, _args: Args) -> Result<Value, CallError> {
        Err(CallError::Unknown(name.to_owned()))
    }

    fn names(&self) -> Vec<String> {
        Vec::new()
    }
}

/// One host as templates see it. A clone shares the dicts.
#[derive(Clone)]
pub struct Context {
    pub id: String,
    pub grains: Dict,
    pub pillar: Dict,
    /// Settings. The renderer, top files and pillar read theirs from here, under Salt's names.
    pub opts: Dict,
    /// The environment of a `salt://` address that names none.
    pub saltenv: String,
    /// The `salt://` tree.
    pub files: Arc<dyn Files>,
    pub functions: Arc<dyn Functions>,
    /// Give many contexts one cache, and each template is parsed once for all of them.
    pub templates: TemplateCache,
}

impl Default for Context {
    fn default() -> Self {
        Self {
            id: String::new(),
            grains: Dict::new(),
            pillar: Dict::new(),
            opts: Dict::new(),
            saltenv: "base".to_owned(),
            files: Arc::new(Nothing),
            functions: Arc::new(Nothing),
            templates: TemplateCache::default(),
        }
    }
}

impl Context {
    pub(crate) fn tree(&self) -> Tree {
        Tree {
            kind: TreeKind::States,
            files: self.files.clone(),
        }
    }

    /// A setting, unless it is missing or null.
    pub(crate) fn option(&self, name: &str) -> Option<Value> {
        self.opts.get(name).filter(|value| !value.is_none())
    }

    /// A setting as text, unless it is missing or empty.
    pub(crate) fn text_option(&self, name: &str) -> Option<String> {
        self.option(name)
            .filter(Value::is_truthy)
            .map(|value| value.to_string())
    }

    /// A setting that is a list of names.
    pub(crate) fn list_option(&self, name: &str) -> Vec<String> {
        let items = self
            .option(name)
            .map(|value| value.to_vec().unwrap_or_else(|| vec![value]));
        items.iter().flatten().map(Value::to_string).collect()
    }

    pub(crate) fn flag(&self, name: &str, default: bool) -> bool {
        self.option(name).map_or(default, |value| value.is_truthy())
    }
}
