//! Files that an operator writes. Any of them may hold a password, so errors hide what may be one.

use std::io::Read;
use std::path::Path;

use rsalt_diagnostic::Diagnostic;
use rsalt_sls::{Context, Document, Source, render_node};
use rsalt_value::{Dict, dict};

/// A file's text, however it was saved: UTF-8 or UTF-16, with any line ends.
pub fn text(path: &Path) -> Result<String, Diagnostic> {
    let name = path.display();
    let mut bytes = Vec::new();
    let limit = rsalt_yaml::MAX_BYTES;
    std::fs::File::open(path)
        .and_then(|file| file.take(limit as u64 + 1).read_to_end(&mut bytes))
        .map_err(|error| Diagnostic::error(format!("cannot read {name}: {error}")))?;
    if bytes.len() > limit {
        return Err(Diagnostic::error(format!(
            "{name} is larger than {} MiB",
            limit >> 20
        )));
    }
    rsalt_yaml::decode(&bytes).map_err(|error| Diagnostic::error(format!("{name}: {error}")))
}

pub fn yaml(path: &Path) -> Result<Document, Diagnostic> {
    render(
        path,
        &text(path)?,
        &Context {
            opts: dict! {"renderer" => "yaml"},
            ..Context::default()
        },
    )
}

/// A file's text after its renderers: by default Jinja, then YAML.
pub fn render(path: &Path, text: &str, context: &Context) -> Result<Document, Diagnostic> {
    let source = Source::text(&path.to_string_lossy(), text).with_secrets();
    render_node(context, &source, &Dict::new())
}
