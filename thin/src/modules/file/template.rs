//! Rendering a file's content.

use std::path::Path;

use super::args::OptionalText;
use super::source::{Origin, Place};
use crate::host::fs;
use crate::prelude::*;

#[derive(Arguments, Clone)]
pub struct Template {
    /// Renders the content as a template: `jinja`, or through the bridge `py` or `mako`.
    pub template: OptionalText,
    #[arg(flatten)]
    pub variables: Variables,
}

#[derive(Arguments, Clone)]
pub struct Variables {
    /// Variables for the template. They win over `defaults`.
    pub context: Dict,
    /// Default variables for the template.
    pub defaults: Dict,
}

impl Template {
    pub fn is_given(&self) -> bool {
        self.template.get().is_some()
    }

    /// Renders a source. `base` holds the variables that `defaults` and `context` override.
    pub fn render_file(&self, host: &Host, origin: &Origin, base: &Dict) -> Result<String> {
        self.render_fetched(host, origin, Some(&origin.fetch(host)?), base)
    }

    /// A source of the tree needs no `file`.
    pub fn render_fetched(
        &self,
        host: &Host,
        origin: &Origin,
        file: Option<&Path>,
        base: &Dict,
    ) -> Result<String> {
        let context = host.context()?;
        let source = match (&origin.place, file) {
            (Place::Tree { env, path }, _) => rsalt_sls::Source::salt(&context, env, path)?,
            (_, None) => return self.render_file(host, origin, base),
            (_, Some(file)) => {
                let text = fs::text::Text::read(file, None)
                    .explain(|| format!("{origin} is not a template"))?;
                rsalt_sls::Source::text(&origin.to_string(), &text.text)
            }
        };
        self.render(host, &context, &source, base)
    }

    pub fn render_text(&self, host: &Host, text: &str, base: &Dict) -> Result<String> {
        self.render(
            host,
            &host.context()?,
            &rsalt_sls::Source::text("contents", text),
            base,
        )
    }

    fn render(
        &self,
        host: &Host,
        context: &rsalt_sls::Context,
        source: &rsalt_sls::Source,
        base: &Dict,
    ) -> Result<String> {
        let engine = self.template.get().unwrap_or("jinja");
        // A template may change what it is given, and the next one must not see that.
        let variables = base.deep_copy();
        for given in [&self.variables.defaults, &self.variables.context] {
            if !given.is_empty() {
                variables.update(&given.deep_copy());
            }
        }
        rsalt_sls::render_by_engine(context, engine, source, &variables)
            .inspect(|text| host.note_content(text.as_bytes()))
            .map_err(|fault| Error::new(fault.detail()))
    }
}
