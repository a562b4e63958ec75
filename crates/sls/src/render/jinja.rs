//! Salt's Jinja environment.

use rsalt_value::Dict;

use crate::{Context, Diagnostic, Location, Source};

/// Parsed templates. A clone shares them, also between threads.
#[derive(Clone, Default)]
pub struct TemplateCache {}

pub(super) enum Purpose {
    File,
    Data,
}

pub(super) struct Output {
    pub text: String,
    pub source: Source,
}

impl Output {
    pub fn trace(&self, offset: usize, length: usize) -> Option<Location> {
        Some(self.source.location(offset, length))
    }
}

pub(super) fn render(
    _: &Context,
    source: &Source,
    _: &Dict,
    _: Purpose,
) -> Result<Output, Diagnostic> {
    let _ = &source.sls;
    if ["{{", "{%", "{#"]
        .iter()
        .any(|tag| source.text.contains(tag))
    {
        return Err(Diagnostic::error("Jinja is not available yet"));
    }
    Ok(Output {
        text: source.text.to_string(),
        source: source.clone(),
    })
}
