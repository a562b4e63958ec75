//! A file to render.

use std::path::Path;
use std::sync::Arc;

use rsalt_diagnostic::{Diagnostic, Hide, Location};

use crate::files::{Tree, TreeKind};
use crate::folders::AnyFolder;
use crate::limits::MAX_SOURCE_BYTES;
use crate::{Context, ReadOnce};

/// The text of a template or an SLS file, and where it is from.
#[derive(Clone)]
pub struct Source {
    /// How messages name it.
    pub(crate) name: String,
    pub(crate) text: Arc<str>,
    /// Its tree, environment and path there, which its imports are looked up by.
    pub(crate) home: Option<(Tree, String, String)>,
    pub(crate) sls: Option<String>,
    /// What messages must not show of it.
    pub(crate) hide: Hide<'static>,
}

impl Source {
    /// Text from outside the tree. It imports from the context's `salt://` files.
    pub fn text(name: &str, text: &str) -> Self {
        Self {
            name: name.to_owned(),
            text: text.into(),
            home: None,
            sls: None,
            hide: Hide::Nothing,
        }
    }

    /// As [`Source::text`], for a file as it was saved: UTF-8 or UTF-16, with any line ends.
    pub fn bytes(name: &str, bytes: &[u8]) -> Result<Self, Diagnostic> {
        if bytes.len() > MAX_SOURCE_BYTES {
            let limit = MAX_SOURCE_BYTES >> 20;
            return Err(Diagnostic::error(format!(
                "{name} is too large to render: the limit is {limit} MiB"
            )));
        }
        let text = rsalt_yaml::decode(bytes).map_err(|error| {
            let (line, column) = (error.position.line, error.position.column);
            Diagnostic::error(format!("{name}:{line}:{column}: {}", error.message))
        })?;
        Ok(Self::text(name, &text))
    }

    /// `salt://path` in an environment.
    pub fn salt(context: &Context, env: &str, path: &str) -> Result<Self, Diagnostic> {
        Self::find(&context.tree(), env, path)?.ok_or_else(|| {
            Diagnostic::error(format!(
                "Source file salt://{path} not found in saltenv '{env}'"
            ))
            .suggest(path, context.files.list(env).unwrap_or_default())
        })
    }

    /// Keeps what may be secret out of messages, as for a roster with passwords.
    #[must_use]
    pub fn with_secrets(self) -> Self {
        Self {
            hide: Hide::ByKey,
            ..self
        }
    }

    /// Keeps all its values out of messages, as for a decrypted text.
    pub(crate) fn secret(self) -> Self {
        Self {
            hide: Hide::Values,
            ..self
        }
    }

    pub(crate) fn find(tree: &Tree, env: &str, path: &str) -> Result<Option<Self>, Diagnostic> {
        let Some(bytes) = tree.files.read(env, path).map_err(Diagnostic::error)? else {
            return Ok(None);
        };
        Ok(Some(Self {
            home: Some((tree.clone(), env.to_owned(), path.to_owned())),
            hide: match tree.kind == TreeKind::States {
                true => Hide::Nothing,
                false => Hide::ByKey,
            },
            ..Self::bytes(&tree.address(env, path), &bytes)?
        }))
    }

    /// A file of an external pillar, which imports from its folder.
    pub(crate) fn in_folder(
        disk: &Arc<ReadOnce>,
        folder: &Path,
        path: &str,
    ) -> Result<Option<Self>, Diagnostic> {
        let tree = Tree {
            kind: TreeKind::Folder,
            files: Arc::new(AnyFolder(Arc::clone(disk))),
        };
        Self::find(&tree, &folder.to_string_lossy(), path)
    }

    pub(crate) fn for_sls(self, sls: &str) -> Self {
        Self {
            sls: Some(sls.to_owned()),
            ..self
        }
    }

    pub(crate) fn path(&self) -> Option<&str> {
        self.home.as_ref().map(|(_, _, path)| path.as_str())
    }

    pub(crate) fn is_init(&self) -> bool {
        self.path().is_some_and(|path| path.ends_with("/init.sls"))
    }

    pub(crate) fn location(&self, offset: usize, length: usize) -> Location {
        Location::hiding(&self.name, &self.text, offset, length, self.hide)
    }
}

/// What is wrong with YAML that may hold secrets. An unquoted password that starts like an alias,
/// an anchor or a tag would be named in the error's own message.
pub(crate) fn discreet_message<'a>(error: &'a rsalt_yaml::Error, text: &str) -> &'a str {
    let after = text.get(error.position.offset..).unwrap_or_default();
    match after.chars().next() {
        Some('*' | '!') => "YAML reads this as an unknown alias or tag; quote it if it is text",
        Some('&') if error.message.contains('\'') => {
            "YAML reads this as an anchor; quote it if it is text"
        }
        _ => &error.message,
    }
}
