//! Salt's Jinja environment: its variables, tags and settings around the plain language.

mod globals;
mod loader;
mod printing;
mod salt;
mod settings;

use std::ops::Range;
use std::sync::Arc;

use rsalt_diagnostic::{Diagnostic, Location};
use rsalt_jinja::{ErrorKind, Rendered};
use rsalt_value::{Dict, Value};

use self::loader::TreeLoader;
pub(crate) use self::loader::normalize;
use self::salt::Salt;
use crate::{Context, Source, filters, pillar_use};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Purpose {
    /// The content of a managed file, which has no `sls`, `tpldir` and their kin.
    File,
    Data,
}

/// Rendered text that can be traced to its source.
pub(super) struct Output {
    pub text: String,
    pub source: Source,
    rendered: Rendered,
    header: Range<usize>,
}

impl Output {
    /// Where these bytes of the text were written, or the expression that made them.
    pub fn trace(&self, offset: usize, length: usize) -> Option<Location> {
        let origin = self.rendered.origin(offset)?;
        let written = origin
            .location
            .source
            .get(origin.location.offset..)
            .unwrap_or_default();
        let made = self.text.get(offset..).unwrap_or_default();
        let common = written
            .bytes()
            .zip(made.bytes())
            .take_while(|(a, b)| a == b)
            .count();
        let length = if origin.literal {
            length.min(common)
        } else {
            word_length(written)
        };
        Some(locate(&self.source, &self.header, &origin.location, length))
    }
}

/// What templates know as `salt`.
pub(crate) fn salt_variable(context: &Context) -> Value {
    Value::object(Salt::new(context))
}

pub(super) fn render(
    context: &Context,
    source: &Source,
    vars: &Dict,
    purpose: Purpose,
) -> Result<Output, Diagnostic> {
    pillar_use::check(context, &source.name, &source.text)?;
    context.functions.note_template(&source.text);
    let salt = Salt::new(context);
    let variables = globals::variables(context, source, vars, purpose, Value::object(salt.clone()));
    let is_sls = variables.get("sls").is_some_and(|sls| sls.is_truthy());
    let (syntax, header) = settings::syntax(context, &source.text, is_sls);
    let loader = Arc::new(TreeLoader::new(context, source));

    let mut environment = filters::environment(context);
    environment.set_finalize(|value| Ok(printing::finalize(value)));
    environment.syntax = syntax;
    environment.strict_undefined = !context.flag("allow_undefined", false);
    environment.globals.update(&variables);
    environment.set_loader(loader::Shared(loader.clone()));
    if context.functions.looks_ahead() {
        let context = context.clone();
        environment.look_ahead(move || context.functions.misses(&context));
    }

    let body = [&source.text[..header.start], &source.text[header.end..]].concat();
    let template = context
        .templates
        .parse(&source.name, &body, &environment.syntax);
    let rendered = template.and_then(|template| environment.render(&template, &Dict::new()));
    let rendered = rendered.map_err(|error| {
        let fault = describe(&error, source, &header);
        let fault = match error.kind() {
            ErrorKind::TemplateNotFound => loader.explain(fault),
            ErrorKind::Undefined => salt.explain(fault),
            _ => fault,
        };
        // Salt goes on to quote the lines around, secrets and all.
        let own = fault.location.as_ref().filter(|at| at.file == source.name);
        let line = own.map_or_else(String::new, |at| format!("; line {}", at.line));
        let message = salt.failed_call(&fault.message);
        let returned = format!("{}{line}", message.as_ref().unwrap_or(&fault.message));
        fault.returned_as(returned)
    })?;
    // Jinja drops the last line end, and Salt puts it back.
    let ending = if source.text.ends_with('\n') {
        "\n"
    } else {
        ""
    };
    Ok(Output {
        text: [rendered.text(), ending].concat(),
        source: source.clone(),
        rendered,
        header,
    })
}

fn describe(error: &rsalt_jinja::Error, source: &Source, header: &Range<usize>) -> Diagnostic {
    let prefix = match error.kind() {
        ErrorKind::Undefined => "Jinja variable ",
        ErrorKind::Syntax => "Jinja syntax error: ",
        _ => "Jinja error: ",
    };
    let place = |at: &rsalt_jinja::Location| {
        locate(
            source,
            header,
            at,
            word_length(at.source.get(at.offset..).unwrap_or_default()),
        )
    };
    let step = |step: &rsalt_jinja::Step| {
        let at = place(&step.location);
        format!("{} {}:{}", step.kind, at.file, at.line)
    };
    Diagnostic {
        notes: error.trace().iter().map(step).collect(),
        hint: error.hint().map(str::to_owned),
        ..Diagnostic::error(format!("{prefix}{}", error.message())).at(error.location().map(place))
    }
}

/// The engine never saw the `#jinja2:` line, so positions behind it are short by its length.
fn locate(
    source: &Source,
    header: &Range<usize>,
    at: &rsalt_jinja::Location,
    length: usize,
) -> Location {
    if header.is_empty() || *at.template != source.name {
        return Location::hiding(&at.template, &at.source, at.offset, length, source.hide);
    }
    source.location(
        at.offset
            + if at.offset < header.start {
                0
            } else {
                header.len()
            },
        length,
    )
}

fn word_length(text: &str) -> usize {
    text.find(|c: char| !c.is_alphanumeric() && c != '_')
        .unwrap_or(text.len())
}
