//! Checks that the sources of managed files exist, and that their templates render.

use std::collections::HashSet;

use rsalt_diagnostic::{Diagnostic, Diagnostics};
use rsalt_sls::{Chunk, Context, Source, render_template};
use rsalt_tree::Address;
use rsalt_value::{Value, dict};

use crate::serve::files::{View, withheld};

pub fn check(context: &Context, served: &View, chunks: &[Chunk]) -> Diagnostics {
    let mut faults = Diagnostics::default();
    let accumulated = chunks
        .iter()
        .filter(|chunk| chunk.function() == "file.accumulated");
    let accumulated: HashSet<_> = accumulated
        .filter_map(|chunk| chunk.low.get_str("filename"))
        .collect();
    for chunk in chunks
        .iter()
        .filter(|chunk| chunk.function() == "file.managed")
    {
        let Some(sources) = candidates(chunk) else {
            continue;
        };
        let found = sources
            .iter()
            .find_map(|(env, path)| Some((env, path, served.manifest.entry(env, path)?)));
        let Some((env, path, entry)) = found else {
            faults.report(|| {
                let (env, path) = &sources[0];
                let missing = Diagnostic::error(format!(
                    "Source file salt://{path} not found in saltenv '{env}'"
                ));
                missing
                    .at(chunk.arg_location("source"))
                    .suggest(path, context.files.list(env).unwrap_or_default())
            });
            continue;
        };
        let is_jinja = chunk
            .low
            .get_str("template")
            .is_some_and(|engine| engine == "jinja");
        if entry.content.key().is_none() {
            faults.report(|| Diagnostic::error(withheld(path)).at(chunk.arg_location("source")));
        } else if is_jinja
            // What such a template is given is known only during the run.
            && !accumulated.contains(&chunk.name.to_string())
            && let Err(fault) = render(context, chunk, env, path)
        {
            faults.report(|| match chunk.location() {
                Some(at) => {
                    fault.note(format!("rendered for the state at {}:{}", at.file, at.line))
                }
                None => fault,
            });
        }
    }
    faults
}

/// The environment and path of each source, if there are some and all are `salt://` files.
fn candidates(chunk: &Chunk) -> Option<Vec<(String, String)>> {
    let source = chunk.low.get("source")?;
    let own = chunk.low.get_str("saltenv");
    let own = own.as_deref().unwrap_or(&chunk.env);
    let parse = |url: Value| Some(Address::parse(url.as_str()?)?.locate(own));
    let sources: Option<Vec<_>> = source
        .to_vec()
        .unwrap_or_else(|| vec![source])
        .into_iter()
        .map(parse)
        .collect();
    sources.filter(|sources| !sources.is_empty())
}

fn render(context: &Context, chunk: &Chunk, env: &str, path: &str) -> Result<String, Diagnostic> {
    // An argument that `file.managed` does not know reaches the template too.
    let vars = dict! { "user" => Value::None, "group" => Value::None, "mode" => Value::None, "attrs" => Value::None };
    vars.update(&chunk.arguments().deep_copy());
    vars.insert("source", format!("salt://{path}"));
    for layer in ["defaults", "context"] {
        vars.update(&chunk.low.get_dict(layer).unwrap_or_default().deep_copy());
    }
    render_template(context, &Source::salt(context, env, path)?, &vars)
}
