//! The `ext_pillar` setting: pillar data that does not come from `pillar_roots`.

mod command;
mod file_tree;
mod stack;

use std::path::PathBuf;

use rsalt_arguments::{Bound, SignaturePart};
use rsalt_diagnostic::{Diagnostic, Diagnostics};
use rsalt_value::{Args, Dict, Value};

use super::Merger;
use crate::context::External;
use crate::{Context, ReadOnce};

impl External {
    fn new((name, value): (Value, Value)) -> Self {
        let mut args = Args::new();
        match value.deep_copy() {
            Value::Dict(named) => args
                .named
                .extend(named.iter().map(|(key, value)| (key.to_string(), value))),
            Value::List(items) => args.positional = items.to_vec(),
            single => args.positional.push(single),
        }
        Self {
            name: name.to_string(),
            args,
        }
    }

    fn compute(&self, context: &Context) -> Result<Dict, Diagnostics> {
        Ok(match self.name.as_str() {
            "cmd_json" => command::json(context, &self.args)?,
            "cmd_yaml" => command::yaml(context, &self.args)?,
            "file_tree" => file_tree::compute(context, &self.args)?,
            "stack" => stack::compute(context, &self.args)?,
            _ => context.functions.ext_pillar(context, self)?,
        })
    }
}

/// Merges each external pillar into `pillar` in turn. Each sees what came before it.
pub(super) fn merge_into(
    pillar: &Dict,
    context: &Context,
    merger: &Merger,
    errors: &mut Diagnostics,
) {
    let externals = configured(context).map_err(|fault| errors.push(fault));
    for external in externals.unwrap_or_default() {
        let context = Context {
            pillar: pillar.deep_copy(),
            ..context.clone()
        };
        match external.compute(&context) {
            Ok(data) => merger.merge(pillar, &data),
            Err(faults) => {
                let prefix = format!("Failed to load ext_pillar {}: ", external.name);
                for fault in faults {
                    errors.push(fault.prefixed(&prefix));
                }
            }
        }
    }
}

/// Reads the folders of the external pillars that `settings` name, so that later edits are not seen.
pub fn read_ahead(settings: &Dict, roots: &[(String, Vec<PathBuf>)], disk: &ReadOnce) {
    let context = Context {
        opts: settings.clone(),
        ..Context::default()
    };
    for external in configured(&context).unwrap_or_default() {
        match external.name.as_str() {
            "file_tree" => disk.read_ahead(file_tree::folders(&external.args, roots)),
            "stack" => disk.read_ahead(stack::folders(&external.args, disk)),
            _ => {}
        }
    }
}

fn configured(context: &Context) -> Result<Vec<External>, Diagnostic> {
    let malformed = || {
        Diagnostic::error("The \"ext_pillar\" option is malformed")
            .hint("write a list of mappings, such as `- cmd_yaml: cat /etc/site.yaml`")
    };
    let Some(setting) = context.option("ext_pillar").filter(Value::is_truthy) else {
        return Ok(Vec::new());
    };
    let mut externals = Vec::new();
    for item in setting.as_list().ok_or_else(malformed)?.iter() {
        externals.extend(
            item.as_dict()
                .ok_or_else(malformed)?
                .iter()
                .map(External::new),
        );
    }
    let excluded = context.list_option("exclude_ext_pillar");
    externals.retain(|external| !excluded.contains(&external.name));
    Ok(externals)
}

/// The arguments by name, given the parameters in their order.
fn bind(args: &Args, parameters: &[&'static str]) -> Result<Dict, Diagnostic> {
    let bound = Bound::new(
        parameters.iter().copied().map(SignaturePart::parse),
        args.clone(),
    );
    if !bound.surplus.is_empty() {
        let message = format!("too many arguments; it takes {}", parameters.join(", "));
        return Err(Diagnostic::error(message));
    }
    if let Some((name, _)) = bound.strays.first() {
        let fault = Diagnostic::error(format!("there is no argument `{name}`"));
        return Err(fault.suggest(name, parameters));
    }
    Ok(bound.into_named().collect())
}

/// Refuses a name that would lead out of the folder that it is joined to.
fn check_relative(what: &str, name: &str) -> Result<(), Diagnostic> {
    if name.split('/').any(|part| matches!(part, "" | "." | "..")) {
        return Err(Diagnostic::error(format!(
            "the {what} {name:?} cannot be part of a path"
        )));
    }
    Ok(())
}
