//! Finds the templates that a template imports.

use std::sync::Arc;

use parking_lot::Mutex;
use rsalt_diagnostic::Diagnostic;
use rsalt_jinja::{Environment, Error, Loader, Result, Template};

use crate::files::Tree;
use crate::{Context, Functions, Source, TemplateCache};

pub(super) struct TreeLoader {
    tree: Tree,
    env: String,
    cache: TemplateCache,
    functions: Arc<dyn Functions>,
    /// The address of the template that asked last.
    importer: Mutex<String>,
    /// The last path that was not found.
    missing: Mutex<String>,
}

impl TreeLoader {
    pub fn new(context: &Context, source: &Source) -> Self {
        let (tree, env) = match &source.home {
            Some((tree, env, _)) => (tree.clone(), env.clone()),
            None => (context.tree(), context.saltenv.clone()),
        };
        let (importer, missing) = Default::default();
        Self {
            tree,
            env,
            cache: context.templates.clone(),
            functions: Arc::clone(&context.functions),
            importer,
            missing,
        }
    }

    /// Adds a hint to the error that a template was not found.
    pub fn explain(&self, fault: Diagnostic) -> Diagnostic {
        let missing = self.missing.lock();
        let paths = self.tree.files.list(&self.env).unwrap_or_default();
        fault
            .note(format!(
                "looked for {}",
                self.tree.address(&self.env, &missing)
            ))
            .suggest(&missing, paths)
    }

    /// Salt takes a relative name from the global `tpldir`, which follows the last template that
    /// was loaded. Where that finds nothing, we look beside the importer.
    fn bases(&self, environment: &Environment) -> Vec<String> {
        let importer = self.importer.lock();
        let path = importer.split_once("://").map_or("", |(_, path)| path);
        let beside = parent(path.split("?saltenv=").next().unwrap_or(path)).to_owned();
        environment
            .globals
            .get_str("tpldir")
            .into_iter()
            .chain([beside])
            .collect()
    }
}

/// Lets the renderer keep a hold on the loader that it gives away.
pub(super) struct Shared(pub Arc<TreeLoader>);

impl Loader for Shared {
    fn resolve(&self, name: &str, from: &str) -> String {
        from.clone_into(&mut self.0.importer.lock());
        name.to_owned()
    }

    fn load(&self, name: &str, environment: &Environment) -> Result<Option<Arc<Template>>> {
        let Self(loader) = self;
        let is_relative = matches!(name.split('/').next(), Some("." | ".."));
        let bases = if is_relative {
            loader.bases(environment)
        } else {
            vec![String::new()]
        };
        name.clone_into(&mut loader.missing.lock());
        if !loader.tree.files.may_climb(name) {
            return Ok(None);
        }
        for base in bases {
            let Some(path) = normalize(&format!("{base}/{name}")) else {
                continue;
            };
            let source = Source::find(&loader.tree, &loader.env, &path);
            let Some(source) = source.map_err(|fault| Error::new(fault.message))? else {
                *loader.missing.lock() = path;
                continue;
            };
            loader.functions.note_template(&source.text);
            let dir = if is_relative {
                base.as_str()
            } else {
                parent(name)
            };
            environment.globals.insert("tplfile", name);
            environment
                .globals
                .insert("tpldir", if dir.is_empty() { "." } else { dir });
            environment.globals.insert("tpldot", dir.replace('/', "."));
            return loader
                .cache
                .parse(&source.name, &source.text, &environment.syntax)
                .map(Some);
        }
        Ok(None)
    }
}

fn parent(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(dir, _)| dir)
}

/// `None` for a path that leaves the tree.
pub(crate) fn normalize(path: &str) -> Option<String> {
    let mut parts = Vec::new();
    for part in path.split('/') {
        match part {
            "" | "." => {}
            ".." => _ = parts.pop()?,
            name => parts.push(name),
        }
    }
    Some(parts.join("/"))
}
