//! Finds the SLS files of a tree by name.

use std::collections::HashMap;

use rsalt_diagnostic::Diagnostic;
use rsalt_tree::{Lookup, LookupKind};

use crate::Source;
use crate::files::{Tree, TreeKind, is_pattern, sls_names};

pub(crate) struct Catalog {
    pub tree: Tree,
    envs: Vec<String>,
    names: HashMap<String, Vec<String>>,
}

impl Catalog {
    pub fn new(tree: Tree) -> Result<Self, Diagnostic> {
        let envs = tree.files.envs().map_err(Diagnostic::error)?;
        Ok(Self {
            tree,
            envs,
            names: HashMap::new(),
        })
    }

    /// The environments with names of their own, `base` first.
    pub fn envs(&self) -> Vec<String> {
        let others = self
            .envs
            .iter()
            .filter(|env| !matches!(env.as_str(), "base" | "__env__"));
        std::iter::once("base".to_owned())
            .chain(others.cloned())
            .collect()
    }

    pub fn has_env(&self, env: &str) -> bool {
        env == "base"
            || self
                .envs
                .iter()
                .any(|known| known == env || known == "__env__")
    }

    pub fn names(&mut self, env: &str) -> Result<&[String], Diagnostic> {
        if !self.names.contains_key(env) {
            let names = sls_names(&*self.tree.files, env).map_err(Diagnostic::error)?;
            self.names.insert(env.to_owned(), names);
        }
        Ok(&self.names[env])
    }

    /// The SLS files that a name or a wildcard matches.
    pub fn matching(&mut self, env: &str, name: &str) -> Result<Vec<String>, Diagnostic> {
        if self.tree.kind == TreeKind::States {
            let lookup = Lookup::new(LookupKind::SlsNames, env, name);
            self.tree.files.look_up(lookup).map_err(Diagnostic::error)?;
            self.names.remove(env);
        }
        let names = self.names(env)?;
        Ok(if is_pattern(name) {
            names
                .iter()
                .filter(|known| rsalt_pattern::glob(name, known))
                .cloned()
                .collect()
        } else {
            let found = names.binary_search_by(|known| known.as_str().cmp(name));
            found.map(|_| name.to_owned()).into_iter().collect()
        })
    }

    /// As [`Catalog::matching`], but a name that matches nothing stands for itself.
    pub fn expand(&mut self, env: &str, name: &str) -> Result<Vec<String>, Diagnostic> {
        let found = if is_pattern(name) {
            self.matching(env, name)?
        } else {
            Vec::new()
        };
        Ok(if found.is_empty() {
            vec![name.to_owned()]
        } else {
            found
        })
    }

    /// `a/b.sls` for `a.b`, or else `a/b/init.sls`.
    pub fn load(&self, env: &str, sls: &str) -> Result<Option<Source>, Diagnostic> {
        let parts: Vec<_> = sls
            .split(['.', '/'])
            .filter(|part| !part.is_empty())
            .collect();
        let stem = parts.join("/");
        let file = (!sls.ends_with(['.', '/'])).then(|| format!("{stem}.sls"));
        for path in file.into_iter().chain([format!("{stem}/init.sls")]) {
            if let Some(source) = Source::find(&self.tree, env, &path)? {
                return Ok(Some(source.for_sls(sls)));
            }
        }
        Ok(None)
    }

    /// Adds a hint to an error about an SLS that is missing.
    pub fn suggest(&mut self, missing: Diagnostic, env: &str, sls: &str) -> Diagnostic {
        if let Some(stem) = sls.strip_suffix(".sls") {
            return missing.hint(format!(
                "leave out the extension: `{}`",
                stem.replace('/', ".")
            ));
        }
        for other in self.envs().into_iter().filter(|other| other != env) {
            let names = self.names(&other).unwrap_or_default();
            if names.iter().any(|name| rsalt_pattern::glob(sls, name)) {
                return missing.hint(format!("`{sls}` is in the environment `{other}`"));
            }
        }
        missing.suggest(sls, self.names(env).unwrap_or_default())
    }
}
