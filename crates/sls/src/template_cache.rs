//! Keeps templates parsed.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use rsalt_jinja::{Result, Syntax, Template};

/// Parsed templates. A clone shares them, also between threads.
#[derive(Clone, Default)]
pub struct TemplateCache(Arc<Mutex<HashMap<(String, Syntax), Parsed>>>);

struct Parsed {
    text: String,
    template: Arc<Template>,
}

impl TemplateCache {
    pub(crate) fn parse(&self, name: &str, text: &str, syntax: &Syntax) -> Result<Arc<Template>> {
        let key = (name.to_owned(), syntax.clone());
        if let Some(parsed) = self.0.lock().get(&key).filter(|parsed| parsed.text == text) {
            return Ok(parsed.template.clone());
        }
        let template = Template::parse(name, text, syntax)?;
        self.0.lock().insert(
            key,
            Parsed {
                text: text.to_owned(),
                template: template.clone(),
            },
        );
        Ok(template)
    }
}
