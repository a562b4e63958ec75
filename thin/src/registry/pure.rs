//! The meeting with `rsalt_sls`: its pure functions are called as ours are, and its templates
//! call ours.

use std::collections::BTreeSet;
use std::sync::Arc;

use rsalt_sls::{CallError, Context, Files, Functions, LogLevel, TemplateCache, functions, pillar};
use rsalt_tree::Lookup;
use rsalt_value::{Args, Dict, Value};
use rsalt_wire::{CallId, PillarQuery};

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

pub fn names() -> impl Iterator<Item = String> {
    functions::names().map(str::to_owned)
}

pub fn exists(name: &str) -> bool {
    functions::find(name).is_some()
}

pub fn call(host: &Host, name: &str, args: Args) -> Option<Result<Value>> {
    let function = functions::find(name)?;
    let context = if PILLAR_READERS.iter().any(|family| name.starts_with(family)) {
        host.context()
    } else {
        Ok(host.context_with(Dict::new()))
    };
    Some(context.and_then(|context| Ok(function.call(&context, args)?)))
}

impl Host {
    /// What a template needs to be rendered here.
    pub fn context(&self) -> Result<Context> {
        Ok(self.context_with(self.pillar()?))
    }

    /// Runs a template's call, and notes its result for the controller.
    fn noting(
        &self,
        call: CallId,
        run: impl FnOnce() -> Result<Value, CallError>,
    ) -> Result<Value, CallError> {
        let result = run();
        self.link()
            .note_answer(call, result.as_ref().map_err(CallError::to_string));
        result
    }

    fn context_with(&self, pillar: Dict) -> Context {
        let host = Arc::new(self.clone().with_shell_by_default(true));
        Context {
            id: self.id().to_owned(),
            grains: self.grains(),
            pillar,
            opts: self.opts().clone(),
            saltenv: self.saltenv().to_owned(),
            files: host.clone(),
            functions: host,
            templates: TemplateCache::clone(&self.shared()),
        }
    }
}

impl From<Error> for CallError {
    fn from(error: Error) -> Self {
        Self::Failed(error.message)
    }
}

impl Files for Host {
    fn envs(&self) -> Result<Vec<String>, CallError> {
        let manifest = self.link().manifest().map_err(CallError::failed)?;
        Ok(manifest
            .environments
            .iter()
            .map(|env| env.name.clone())
            .collect())
    }

    fn list(&self, env: &str) -> Result<Vec<String>, CallError> {
        let manifest = self.link().manifest().map_err(CallError::failed)?;
        let files = manifest
            .environment(env)
            .map(|env| env.files.keys().cloned().collect());
        Ok(files.unwrap_or_default())
    }

    fn read(&self, env: &str, path: &str) -> Result<Option<Vec<u8>>, CallError> {
        let file = self.link().fetch(env, path).map_err(CallError::failed)?;
        let content = file.map(std::fs::read).transpose();
        Ok(content.explain(|| format!("Cannot read salt://{path}"))?)
    }

    fn folders(&self, env: &str) -> Result<BTreeSet<String>, CallError> {
        let manifest = self.link().manifest().map_err(CallError::failed)?;
        let folders = manifest.environment(env).map(|env| env.dirs.clone());
        Ok(folders.unwrap_or_default())
    }

    fn look_up(&self, lookup: Lookup) -> Result<(), CallError> {
        self.link()
            .look_up(&lookup)
            .map(drop)
            .map_err(CallError::failed)
    }
}

impl Functions for Host {
    fn call(&self, context: &Context, name: &str, args: Args) -> Result<Value, CallError> {
        let host = self.clone().with_saltenv(Some(&context.saltenv));
        self.noting(CallId::new(name, &args), || {
            host.with_whole_output(true)
                .call(name, args)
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
        self.noting(CallId::new(name, &args), || run(args))
    }

    fn names(&self) -> Vec<String> {
        super::function_names()
    }

    fn has(&self, name: &str) -> bool {
        let family = name.split('.').next().unwrap_or(name);
        let tools = TOOLS.iter().find(|row| row.0 == family).map(|row| row.1);
        let has_tool = tools.is_none_or(|tools| tools.iter().any(|it| self.which(it).is_some()));
        let has = (has_tool || self.replaces(name)) && self.has_function(name);
        self.link().note_answer(CallId::has(name), Ok(&has.into()));
        has
    }

    fn replaces(&self, name: &str) -> bool {
        self.link()
            .call()
            .modules
            .defining("modules", name)
            .is_some()
    }

    fn has_watch(&self, family: &str) -> bool {
        bridge::has_watch(&self.link().call().modules, family)
    }

    fn bridge(&self, context: &Context, task: &str, request: Dict) -> Result<Value, CallError> {
        let name = request.get_str("name").unwrap_or_default();
        let host = self.clone().with_saltenv(Some(&context.saltenv));
        self.noting(CallId::bridge(task, &request), || {
            bridge::perform(&host, task, request).map_err(|error| match error.kind {
                ErrorKind::Unknown => CallError::Unknown(name),
                _ => error.into(),
            })
        })
    }

    fn decrypt(&self, armored: &str) -> Result<Value, CallError> {
        self.link().decrypt(armored).map_err(CallError::failed)
    }

    fn pillar(&self, query: pillar::Query) -> Result<Dict, CallError> {
        let query = PillarQuery {
            saltenv: query.saltenv,
            pillarenv: query.pillarenv,
            overrides: query.overrides,
        };
        (self.clone().with_pillar(query).pillar()).map_err(CallError::failed)
    }

    fn log(&self, _context: &Context, level: LogLevel, message: &str) {
        self.warn(format!(
            "log.{}: {message}",
            match level {
                LogLevel::Warn => "warning".to_owned(),
                _ => level.as_str().to_lowercase(),
            }
        ));
    }
}
