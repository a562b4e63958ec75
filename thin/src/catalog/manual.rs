//! The manual of every function and state, for `sys.doc` and the generated reference.

use std::collections::BTreeMap;

use crate::define::{Param, Signature};

pub struct Page {
    pub name: String,
    /// Such as `cmd, cwd=None, **kwargs`.
    pub usage: String,
    pub doc: &'static str,
    pub params: Vec<Param>,
    /// `None` for the pure functions of `rsalt_sls`.
    pub signature: Option<&'static Signature>,
}

impl Page {
    fn new(name: String, signature: &'static Signature) -> Self {
        Self {
            name,
            usage: signature.usage(),
            doc: signature.doc,
            params: signature.params().collect(),
            signature: Some(signature),
        }
    }

    fn pure(function: &'static rsalt_sls::functions::Function) -> Self {
        let written = function
            .signature
            .split(", ")
            .filter(|it| !it.is_empty() && !it.starts_with('*'));
        let param = |text: &'static str| {
            let (name, default) = text
                .split_once('=')
                .map_or((text, None), |(name, it)| (name, Some(it)));
            Param {
                name,
                aliases: &[],
                doc: "",
                default,
            }
        };
        Self {
            name: function.name.to_owned(),
            usage: function.signature.to_owned(),
            doc: function.doc,
            params: written.map(param).collect(),
            signature: None,
        }
    }

    pub fn family(&self) -> &str {
        self.name
            .split_once('.')
            .map_or(&self.name, |(family, _)| family)
    }

    pub fn unsupported(&self) -> Vec<&'static str> {
        let listed = self
            .signature
            .map(Signature::all_unsupported)
            .unwrap_or_default();
        listed.into_iter().map(|(name, _)| name).collect()
    }

    /// What follows the usage line, as Markdown that also reads well in a terminal.
    pub fn body(&self) -> String {
        let mut parts = vec![self.doc.to_owned()];
        let explained = self.params.iter().filter(|param| !param.doc.is_empty());
        let explained =
            explained.map(|param| format!("- `{}`: {}", param.name, param.doc.replace('\n', " ")));
        parts.push(explained.collect::<Vec<_>>().join("\n"));
        if !self.unsupported().is_empty() {
            parts.push(format!(
                "Not supported: `{}`.",
                self.unsupported().join("`, `")
            ));
        }
        parts.retain(|part| !part.is_empty());
        parts.join("\n\n")
    }

    pub fn text(&self) -> String {
        format!("{}({})\n\n{}\n", self.name, self.usage, self.body())
    }
}

/// Sorted by name.
pub fn functions() -> Vec<Page> {
    let pure = rsalt_sls::pure::all().map(Page::pure);
    sorted(
        pure.chain(super::functions().map(|(name, function)| Page::new(name, function.signature))),
    )
}

/// Sorted by name.
pub fn states() -> Vec<Page> {
    sorted(crate::states::all().map(|(name, state)| Page::new(name, state.signature)))
}

/// Of two pages with one name, the later is kept.
fn sorted(pages: impl Iterator<Item = Page>) -> Vec<Page> {
    let by_name: BTreeMap<_, _> = pages.map(|page| (page.name.clone(), page)).collect();
    by_name.into_values().collect()
}
