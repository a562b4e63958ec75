//! Keeps templates parsed, and the YAML that they load. Each is found by its whole text.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use rsalt_jinja::{Result, Syntax, Template};
use rsalt_value::Value;
use rsalt_yaml::Node;

/// Nodes take about ten times the room of their text.
const MOST_YAML_BYTES: usize = 512 << 10;

/// A clone shares what was parsed, also between threads.
#[derive(Clone, Default)]
pub struct TemplateCache(Arc<Mutex<Kept>>);

#[derive(Default)]
struct Kept {
    /// By name, the latest for each syntax.
    templates: HashMap<String, Vec<Parsed>>,
    documents: HashMap<String, Node>,
    yaml_bytes: usize,
}

struct Parsed {
    syntax: Syntax,
    text: String,
    template: Arc<Template>,
}

impl TemplateCache {
    pub(crate) fn parse(&self, name: &str, text: &str, syntax: &Syntax) -> Result<Arc<Template>> {
        if let Some(versions) = self.0.lock().templates.get(name)
            && let Some(parsed) =
                (versions.iter()).find(|it| it.syntax == *syntax && it.text == text)
        {
            return Ok(parsed.template.clone());
        }
        let template = Template::parse(name, text, syntax)?;
        let mut kept = self.0.lock();
        let versions = kept.templates.entry(name.to_owned()).or_default();
        versions.retain(|it| it.syntax != *syntax);
        versions.push(Parsed {
            syntax: syntax.clone(),
            text: text.to_owned(),
            template: template.clone(),
        });
        Ok(template)
    }

    /// A formula loads its defaults for each of its files. Each time the data is new, so the caller
    /// may change it.
    pub(crate) fn load_yaml(&self, text: &str) -> rsalt_yaml::Result<Value> {
        let known = self.0.lock().documents.get(text).cloned();
        if let Some(node) = known {
            return Ok(node.to_value());
        }
        let node = rsalt_yaml::parse(text)?;
        let mut kept = self.0.lock();
        if kept.yaml_bytes + text.len() <= MOST_YAML_BYTES {
            kept.yaml_bytes += text.len();
            kept.documents.insert(text.to_owned(), node.clone());
        }
        drop(kept);
        Ok(node.to_value())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_change_to_loaded_data_does_not_reach_the_next_load() {
        let cache = TemplateCache::default();
        for _ in 0..3 {
            let data = cache.load_yaml("a: &list [1]\nb: *list").unwrap();
            assert_eq!(data.repr(), "{'a': [1], 'b': [1]}");
            data.get("a").unwrap().as_list().unwrap().push(2);
            assert_eq!(data.repr(), "{'a': [1, 2], 'b': [1, 2]}");
        }
        let same_length = cache.load_yaml("a: &list [3]\nb: *list").unwrap();
        assert_eq!(same_length.repr(), "{'a': [3], 'b': [3]}");
    }
}
