//! Renderers, and the `#!` line that chains them.

mod document;
mod foreign;
mod gpg;
mod jinja;
mod ordered;
pub mod pure;

use std::cell::Cell;

use rsalt_diagnostic::{Diagnostic, Hide};
use rsalt_value::{Dict, Value};
use rsalt_yaml::{Node, Position};

pub use self::document::Document;
use self::document::Text;
pub(crate) use self::gpg::decrypt_value;
pub(crate) use self::jinja::{normalize, salt_variable};
pub(crate) use self::ordered::OrderedPillar;
use crate::limits::MAX_RENDER_DEPTH;
use crate::source::discreet_message;
use crate::{Context, Source, sops};

const DEFAULT_PIPE: &str = "jinja|yaml";

/// Renders Jinja to text, as for `file.managed`. A `#!` line is just text here.
pub fn render_template(
    context: &Context,
    source: &Source,
    vars: &Dict,
) -> Result<String, Diagnostic> {
    let _depth = Depth::enter()?;
    Ok(jinja::render(context, source, vars, jinja::Purpose::File)?.text)
}

/// As [`render_template`], with the engine that a `template` argument names.
pub fn render_by_engine(
    context: &Context,
    engine: &str,
    source: &Source,
    vars: &Dict,
) -> Result<String, Diagnostic> {
    if engine == "jinja" {
        return render_template(context, source, vars);
    }
    let _depth = Depth::enter()?;
    foreign::template(context, engine, source, vars)
}

/// Renders a file by its `#!` line, or else by `default_pipe`, such as `jinja|yaml`. A pipe that
/// has no data renderer gives a string.
pub fn render_with(
    context: &Context,
    source: &Source,
    default_pipe: &str,
    vars: &Dict,
) -> Result<Value, Diagnostic> {
    let value = run(context, source, default_pipe, vars)?.value();
    ordered::mark(&value, true);
    Ok(value)
}

/// Renders a file by its `#!` line, or else by the `renderer` setting. Every scalar keeps its
/// position and its text.
pub fn render_node(
    context: &Context,
    source: &Source,
    vars: &Dict,
) -> Result<Document, Diagnostic> {
    run(context, source, &configured_pipe(context), vars)
}

/// YAML that is no template, whatever its first line says.
pub(crate) fn plain_yaml(source: &Source) -> Result<Value, Diagnostic> {
    Ok(yaml(&Text::Written(source.clone()), source)?.to_value())
}

pub(crate) fn plain_json(source: &Source) -> Result<Value, Diagnostic> {
    Ok(json(&Text::Written(source.clone()), source)?.to_value())
}

/// A YAML template as Jinja alone renders it: with no `#!` line, and less its last line end.
pub(crate) fn bare_yaml(
    context: &Context,
    source: &Source,
    vars: &Dict,
) -> Result<Value, Diagnostic> {
    let _depth = Depth::enter()?;
    let mut output = jinja::render(context, source, vars, jinja::Purpose::File)?;
    if source.text.ends_with('\n') {
        output.text.pop();
    }
    Ok(yaml(&Text::Rendered(output), source)?.to_value())
}

fn configured_pipe(context: &Context) -> String {
    context
        .text_option("renderer")
        .unwrap_or_else(|| DEFAULT_PIPE.to_owned())
}

#[derive(Clone)]
enum Renderer {
    Jinja,
    Yaml,
    Json,
    Gpg,
    /// Its name, and any arguments after it.
    Foreign(String),
}

const RENDERERS: [(&str, Renderer); 4] = [
    ("jinja", Renderer::Jinja),
    ("yaml", Renderer::Yaml),
    ("json", Renderer::Json),
    ("gpg", Renderer::Gpg),
];

fn pipe(context: &Context, source: &Source, default: &str) -> Result<Vec<Renderer>, Diagnostic> {
    let first_line = source.text.lines().next().unwrap_or_default();
    let own = first_line
        .strip_prefix("#!")
        .filter(|line| !line.starts_with('/'));
    let names = match own.unwrap_or(default).trim() {
        "yaml_jinja" => "jinja|yaml",
        "json_jinja" => "jinja|json",
        names => names,
    };
    let renderer = |name: &str| {
        let name = name.trim();
        if !is_allowed(context, name.split(' ').next().unwrap_or(name)) {
            let message = format!("The renderer \"{name}\" is disallowed by configuration");
            return Err(Diagnostic::error(message)
                .hint("see `renderer_blacklist` and `renderer_whitelist`"));
        }
        let found = RENDERERS.iter().find(|(known, _)| *known == name);
        Ok(found.map_or_else(|| Renderer::Foreign(name.to_owned()), |row| row.1.clone()))
    };
    names.split('|').map(renderer).collect()
}

fn is_allowed(context: &Context, renderer: &str) -> bool {
    let names = |setting| context.list_option(setting);
    let (allowed, forbidden) = (names("renderer_whitelist"), names("renderer_blacklist"));
    let renderer = renderer.to_owned();
    (allowed.is_empty() || allowed.contains(&renderer)) && !forbidden.contains(&renderer)
}

fn run(
    context: &Context,
    source: &Source,
    default_pipe: &str,
    vars: &Dict,
) -> Result<Document, Diagnostic> {
    let _depth = Depth::enter()?;
    let mut text = Text::Written(source.clone());
    if source.text.trim().is_empty() {
        return Ok(Document::new(
            Node::from_value(&Value::None, Position::default()),
            text,
        ));
    }
    if let Some(plain) = sops::decrypted(context, &source.name, &source.text)? {
        return Ok(Document::new(
            Node::from_value(&plain, Position::default()),
            text,
        ));
    }
    let mut data = None;
    for renderer in pipe(context, source, default_pipe)? {
        match (renderer, &data) {
            (Renderer::Foreign(line), _) => {
                let input = data.take().as_ref().map(Node::to_value);
                match foreign::render(context, &line, source, text.as_str(), input, vars)? {
                    Value::Str(made) => {
                        text = Text::Written(Source {
                            text: made.to_string().into(),
                            ..source.clone().secret()
                        });
                    }
                    made => data = Some(Node::from_value(&made, Position::default())),
                }
            }
            (Renderer::Gpg, Some(node)) => data = Some(gpg::decrypt_node(context, node, &text)?),
            (_, Some(_)) => {
                let fault = Diagnostic::error(
                    "`jinja`, `yaml` and `json` read text, and cannot follow a renderer that gives data",
                );
                return Err(fault.at(source.location(0, usize::MAX)));
            }
            (Renderer::Jinja, None) => {
                let output = jinja::render(context, &text.to_source(), vars, jinja::Purpose::Data)?;
                text = Text::Rendered(output);
            }
            (Renderer::Gpg, None) => {
                let plain = gpg::decrypt_text(context, text.as_str())
                    .map_err(|error| Diagnostic::error(format!("{}: {error}", source.name)))?;
                text = Text::Written(Source {
                    text: plain.to_string().into(),
                    ..source.clone().secret()
                });
            }
            (Renderer::Yaml, None) => data = Some(yaml(&text, source)?),
            (Renderer::Json, None) => data = Some(json(&text, source)?),
        }
    }
    let node = data.unwrap_or_else(|| Node::from_value(&text.as_str().into(), Position::default()));
    Ok(Document::new(node, text))
}

fn yaml(text: &Text, source: &Source) -> Result<Node, Diagnostic> {
    rsalt_yaml::parse(text.as_str()).map_err(|error| {
        let before = text.as_str().get(..error.position.offset);
        let before = before.unwrap_or_default();
        let message = match source.hide != Hide::Nothing {
            true => discreet_message(&error, text.as_str()),
            false => &error.message,
        };
        let mut fault = Diagnostic::error(message).at(text.location(error.position.offset, 1));
        if before
            .lines()
            .rev()
            .take(2)
            .any(|line| line.contains('\u{a0}'))
        {
            fault = fault.hint(
                "this line or the one before has a no-break space, which YAML reads as a letter",
            );
        }
        fault
            .notes
            .extend(text.rendered_note(error.position.offset));
        if let Some((what, position)) = &error.related {
            // Of a scanner's error, Salt gives the problem alone.
            if what.starts_with("while parsing") {
                let place = |Position { line, column, .. }: &Position| {
                    format!("  in \"<unicode string>\", line {line}, column {column}")
                };
                let (start, end) = (place(position), place(&error.position));
                fault.returned = Some(format!("{what}\n{start}\n{}\n{end}", fault.message));
            }
            fault
                .notes
                .push(format!("{what} at {}", text.location(position.offset, 1)));
        }
        fault
    })
}

fn json(text: &Text, source: &Source) -> Result<Node, Diagnostic> {
    let whole = text.as_str();
    // The line end stays, so that line numbers hold.
    let body = if whole.starts_with("#!") {
        &whole[whole.find('\n').unwrap_or(whole.len())..]
    } else {
        whole
    };
    let value = match body.trim() {
        "" => Value::None,
        _ => rsalt_value::json::parse(body).map_err(|error| {
            Diagnostic::error(format!("{} is not valid JSON: {error}", source.name))
        })?,
    };
    Ok(Node::from_value(&value, Position::default()))
}

/// Counts the renderings under way on this thread: a template can start another.
struct Depth;

thread_local! {
    static DEPTH: Cell<usize> = const { Cell::new(0) };
}

impl Depth {
    fn enter() -> Result<Self, Diagnostic> {
        if DEPTH.get() >= MAX_RENDER_DEPTH {
            return Err(Diagnostic::error(format!(
                "renderers are nested more than {MAX_RENDER_DEPTH} deep"
            )));
        }
        DEPTH.set(DEPTH.get() + 1);
        Ok(Self)
    }
}

impl Drop for Depth {
    fn drop(&mut self) {
        DEPTH.set(DEPTH.get() - 1);
    }
}
