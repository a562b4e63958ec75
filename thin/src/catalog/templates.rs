//! The meeting with `rsalt_sls`: its pure functions are called as ours are, and its templates
//! call ours.

use std::collections::BTreeSet;
use std::sync::Arc;

use rsalt_sls::{CallError, Context, Files, Functions, LogLevel, Nothing, pillar, pure};
use rsalt_tree::Lookup;
use rsalt_value::{Args, Dict, Value};
use rsalt_wire::{Answer, CallId, PillarQuery, Question};

use super::wrapper::Wrapper;
use crate::bridge;
use crate::error::{Error, ErrorKind, Explain, Result};
use crate::host::Host;

/// The families whose pure functions may read the pillar. The others are spared its round trip,
/// and work while it is broken.
const PILLAR_READERS: [&str; 5] = [
    "pillar.",
    "config.",
    "match.",
    "slsutil.renderer",
    "defaults.get",
];

/// Salt has these families only where their tool is, and templates test for them to install it.
const TOOLS: [(&str, &[&str]); 3] = [
    ("apache", &["apache2ctl", "apachectl"]),
    ("git", &["git"]),
    ("postgres", &["psql"]),
];

pub fn call_pure(host: &Host, name: &str, args: Args) -> Option<Result<Value>> {
    let function = pure::find(name)?;
    let context = if PILLAR_READERS.iter().any(|family| name.starts_with(family)) {
        host.context()
    } else {
        Ok(context(host, Dict::new()))
    };
    Some(context.and_then(|context| Ok(function.call(&context, args)?)))
}

pub fn context(host: &Host, pillar: Dict) -> Context {
    let scope = Arc::new(TemplateScope(host.clone().with_shell_by_default(true)));
    Context {
        id: host.id().to_owned(),
        grains: host.grains(),
        pillar,
        opts: host.opts().clone(),
        saltenv: host.saltenv().to_owned(),
        files: scope.clone(),
        functions: scope,
        templates: host.job().templates.clone(),
    }
}

/// The files and functions that a template reaches.
struct TemplateScope(Host);

impl TemplateScope {
    /// Runs a template's call, and notes its result for the controller.
    fn noting(
        &self,
        call: CallId,
        run: impl FnOnce() -> Result<Value, CallError>,
    ) -> Result<Value, CallError> {
        let result = run();
        self.0
            .link()
            .note_answer(call, result.as_ref().map_err(CallError::to_string));
        result
    }
}

impl From<Error> for CallError {
    fn from(error: Error) -> Self {
        Self::Failed(error.message)
    }
}

impl Files for TemplateScope {
    fn envs(&self) -> Result<Vec<String>, CallError> {
        let manifest = self.0.link().manifest().map_err(CallError::failed)?;
        Ok(manifest
            .environments
            .iter()
            .map(|env| env.name.clone())
            .collect())
    }

    fn list(&self, env: &str) -> Result<Vec<String>, CallError> {
        let manifest = self.0.link().manifest().map_err(CallError::failed)?;
        let files = manifest
            .environment(env)
            .map(|env| env.files.keys().cloned().collect());
        Ok(files.unwrap_or_default())
    }

    fn read(&self, env: &str, path: &str) -> Result<Option<Vec<u8>>, CallError> {
        if let Some(content) = self.0.small_tree_file(env, path)? {
            return Ok(Some(content.to_vec()));
        }
        let file = self.0.link().fetch(env, path).map_err(CallError::failed)?;
        let content = file.map(std::fs::read).transpose();
        Ok(content.explain(|| format!("Cannot read salt://{path}"))?)
    }

    fn folders(&self, env: &str) -> Result<BTreeSet<String>, CallError> {
        let manifest = self.0.link().manifest().map_err(CallError::failed)?;
        let folders = manifest.environment(env).map(|env| env.dirs.clone());
        Ok(folders.unwrap_or_default())
    }

    fn look_up(&self, lookup: Lookup) -> Result<(), CallError> {
        self.0
            .link()
            .look_up(&lookup)
            .map(drop)
            .map_err(CallError::failed)
    }
}

impl Functions for TemplateScope {
    fn call(&self, context: &Context, name: &str, args: Args) -> Result<Value, CallError> {
        let host = self.0.clone().with_saltenv(Some(&context.saltenv));
        host.note_template_call(name, &args);
        self.noting(CallId::new(name, &args), || {
            let host = host.with_whole_output(true);
            if let Some(wrapper) = Wrapper::find(&host, name) {
                return Ok(wrapper.run_for_template(name, args)?);
            }
            host.call(name, args)
                .map_err(|error: Error| match error.kind {
                    ErrorKind::Unknown if !super::exists(name) => {
                        CallError::Unknown(name.to_owned())
                    }
                    _ => error.into(),
                })
        })
    }

    fn observe(
        &self,
        name: &str,
        args: Args,
        run: &dyn Fn(Args) -> Result<Value, CallError>,
    ) -> Result<Value, CallError> {
        self.0.note_template_call(name, &args);
        self.noting(CallId::new(name, &args), || run(args))
    }

    fn note_template(&self, text: &str) {
        self.0.note_template_text(text);
    }

    fn names(&self) -> Vec<String> {
        super::function_names()
    }

    fn has(&self, name: &str) -> bool {
        let family = name.split('.').next().unwrap_or(name);
        let tools = TOOLS.iter().find(|row| row.0 == family).map(|row| row.1);
        let has_tool = tools.is_none_or(|tools| tools.iter().any(|it| self.0.which(it).is_some()));
        let has = (has_tool || self.replaces(name)) && self.0.has_function(name);
        let has = has || Wrapper::find(&self.0, name).is_some();
        self.0
            .link()
            .note_answer(CallId::has(name), Ok(&has.into()));
        has
    }

    fn replaces(&self, name: &str) -> bool {
        self.0.needs().is_replaced(name) || self.0.needs().of_wrapper(name).is_some()
    }

    fn master_tops(&self, context: &Context) -> Result<Value, CallError> {
        let Some(controller) = self.0.link().controller() else {
            return Nothing.master_tops(context);
        };
        let question = Question::MasterTops(self.0.grains().deep_copy());
        match controller.ask(question).map_err(CallError::failed)? {
            Answer::Value(matches) => Ok(matches),
            _ => Err(CallError::failed("the controller gave no `master_tops`")),
        }
    }

    fn has_watch(&self, family: &str) -> bool {
        self.0.needs().has_watch(family)
    }

    fn bridge(&self, context: &Context, task: &str, request: Dict) -> Result<Value, CallError> {
        let name = request.get_str("name").unwrap_or_default();
        let host = self.0.clone().with_saltenv(Some(&context.saltenv));
        self.noting(CallId::bridge(task, &request), || {
            bridge::perform(&host, task, request).map_err(|error| match error.kind {
                ErrorKind::Unknown => CallError::Unknown(name),
                _ => error.into(),
            })
        })
    }

    fn decrypt(&self, armored: &str) -> Result<Value, CallError> {
        self.0.link().decrypt(armored).map_err(CallError::failed)
    }

    fn pillar(&self, query: pillar::Query) -> Result<Dict, CallError> {
        let query = PillarQuery {
            saltenv: query.saltenv,
            pillarenv: query.pillarenv,
            overrides: query.overrides,
        };
        (self.0.clone().with_pillar(query).pillar()).map_err(CallError::failed)
    }

    fn lacks_pillar(&self) -> bool {
        self.0.link().lacks_pillar()
    }

    fn log(&self, _context: &Context, level: LogLevel, message: &str) {
        self.0.warn(format!(
            "log.{}: {message}",
            match level {
                LogLevel::Warn => "warning".to_owned(),
                _ => level.as_str().to_lowercase(),
            }
        ));
    }
}
