//! `stack`: YAML templates that each see, and merge into, what the earlier ones made.

use std::path::{Path, PathBuf};

use rsalt_diagnostic::Diagnostic;
use rsalt_value::{Args, Dict, Error, List, Value, dict};

use super::check_relative;
use crate::functions::merge::without;
use crate::functions::traverse::{lookup, traverse};
use crate::{Context, ReadOnce, Source, render};

/// The key that says how its mapping or list is to be merged.
const MARK: &str = "__";

pub(super) fn compute(context: &Context, args: &Args) -> Result<Dict, Diagnostic> {
    let (mut stack, disk) = (Dict::new(), context.functions.pillar_disk());
    for config in configs(context, args)? {
        let config = std::path::absolute(&config).unwrap_or(config.into());
        let (Some(folder), Some(name)) = (config.parent(), config.file_name()) else {
            continue;
        };
        // Sites name one for each environment or role, and write only some.
        let Some(list) = Source::in_folder(&disk, folder, &name.to_string_lossy())? else {
            continue;
        };
        let templates = Templates::new(context, &config);
        for item in items(&templates.render(&list, &stack)?) {
            for path in disk.matching(&folder.join(inside(folder, &item)?)) {
                let relative = path.strip_prefix(folder).unwrap_or(&path);
                let Some(source) = Source::in_folder(&disk, folder, &relative.to_string_lossy())?
                else {
                    continue;
                };
                let vars = templates.variables(&stack);
                vars.insert("ymlpath", path.display().to_string());
                if let Value::Dict(layer) = render::bare_yaml(&templates.context, &source, &vars)? {
                    stack = merge_dict(stack, layer.deep_copy())
                        .map_err(|cause| Diagnostic::error(format!("{}: {cause}", source.name)))?;
                }
            }
        }
    }
    Ok(stack)
}

/// The folder of each config file that any host may be given.
pub(super) fn folders(args: &Args, disk: &ReadOnce) -> Vec<PathBuf> {
    let choices = args.named.values().filter_map(Value::as_dict);
    let chosen = choices.flat_map(|choices| choices.values());
    let chosen = chosen.flat_map(|files| files.to_vec().unwrap_or(vec![files]));
    let configs = args.positional.iter().cloned().chain(chosen);
    let folders = |config: Value| {
        let config = std::path::absolute(config.to_string().replace("__env__", "*")).ok()?;
        Some(disk.matching(config.parent()?))
    };
    configs.filter_map(folders).flatten().collect()
}

/// The files that are named outright, then those that a grain, pillar value or setting selects.
fn configs(context: &Context, args: &Args) -> Result<Vec<String>, Diagnostic> {
    let env = (context.text_option("pillarenv"))
        .or_else(|| context.text_option("saltenv"))
        .unwrap_or_else(|| "base".to_owned());
    let mut configs = Vec::from_iter(args.positional.iter().map(Value::to_string));
    for (selector, choices) in &args.named {
        let (data, key) = match selector.split_once(':') {
            Some(("pillar", key)) => (&context.pillar, key),
            Some(("grains", key)) => (&context.grains, key),
            Some(("opts", key)) => (&context.opts, key),
            _ => {
                let message =
                    format!("`{selector}` must start with `pillar:`, `grains:` or `opts:`");
                return Err(Diagnostic::error(message));
            }
        };
        let choices = choices.as_dict().ok_or_else(|| {
            Diagnostic::error(format!("`{selector}` must map values to config files"))
        })?;
        let found = traverse(&data.into(), key, ":").unwrap_or_default();
        let for_env = choices
            .get("__env__")
            .filter(|_| found.as_str() == Some(&env));
        let Some(chosen) = choices.get_value(&found).or(for_env) else {
            continue;
        };
        for config in chosen.to_vec().unwrap_or(vec![chosen]) {
            let config = config.to_string();
            if config.contains("__env__") {
                check_relative("environment", &env)?;
            }
            configs.push(config.replace("__env__", &env));
        }
    }
    Ok(configs)
}

/// A config file is a YAML list of globs, or has one on each line.
fn items(text: &str) -> Vec<String> {
    let mut items = match rsalt_yaml::load(text) {
        Ok(Value::List(items)) => Vec::from_iter(items.iter().map(|item| item.to_string())),
        _ => text.lines().map(|line| line.trim().to_owned()).collect(),
    };
    items.retain(|item| !item.is_empty());
    items
}

/// A grain may be part of the path, so it must not lead out of the config file's folder.
fn inside(folder: &Path, item: &str) -> Result<String, Diagnostic> {
    let path = folder.join(item);
    let relative = path.strip_prefix(folder).ok();
    let relative = relative.and_then(|path| render::normalize(&path.to_string_lossy()));
    relative.ok_or_else(|| Diagnostic::error(format!("{item:?} is outside {}", folder.display())))
}

/// Stack has a Jinja of its own, with other names for things and none of the site's settings.
struct Templates {
    context: Context,
    globals: Dict,
}

impl Templates {
    fn new(context: &Context, config: &Path) -> Self {
        let helpers = dict! {
            "traverse" => Value::function(traverse_function),
            "cfg_path" => config.display().to_string(),
        };
        let globals = dict! {
            "__opts__" => context.opts.clone(),
            "__salt__" => render::salt_variable(context),
            "__grains__" => context.grains.clone(),
            "__stack__" => helpers,
            "minion_id" => context.id.as_str(),
            "pillarenv" => context.option("pillarenv"),
        };
        let context = Context {
            opts: dict! { "allow_undefined" => true },
            ..context.clone()
        };
        Self { context, globals }
    }

    fn variables(&self, stack: &Dict) -> Dict {
        let variables = self.globals.shallow_copy();
        variables.insert("stack", stack.clone());
        variables
    }

    fn render(&self, source: &Source, stack: &Dict) -> Result<String, Diagnostic> {
        render::render_template(&self.context, source, &self.variables(stack))
    }
}

fn traverse_function(args: Args) -> Result<Value, Error> {
    let (Some(data), Some(key)) = (args.get(0, "data"), args.get(1, "key")) else {
        return Err(Error::new("traverse takes data and a key"));
    };
    let delimiter = args
        .get(3, "delimiter")
        .map_or(":".into(), Value::to_string);
    let found = lookup(data.clone(), key, &delimiter);
    Ok(found
        .or_else(|| args.get(2, "default").cloned())
        .unwrap_or_default())
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Strategy {
    Overwrite,
    MergeFirst,
    MergeLast,
    Remove,
}

impl Strategy {
    fn named(mark: Option<Value>) -> Result<Self, String> {
        let Some(mark) = mark else {
            return Ok(Self::MergeLast);
        };
        match mark.as_str() {
            Some("overwrite") => Ok(Self::Overwrite),
            Some("merge-first") => Ok(Self::MergeFirst),
            Some("merge-last") => Ok(Self::MergeLast),
            Some("remove") => Ok(Self::Remove),
            _ => Err(format!(
                "Unknown strategy \"{mark}\"; use overwrite, merge-first, merge-last or remove"
            )),
        }
    }
}

fn merge_dict(stack: Dict, layer: Dict) -> Result<Dict, String> {
    let strategy = Strategy::named(layer.remove(MARK))?;
    if strategy == Strategy::Overwrite {
        return Ok(Dict::from_iter(
            layer.iter().map(|(key, value)| (key, unmarked(&value))),
        ));
    }
    for (key, new) in layer {
        let merged = match (strategy, stack.get_value(&key)) {
            (Strategy::Remove, _) => {
                stack.remove_value(&key);
                continue;
            }
            (_, None) => unmarked(&new),
            (Strategy::MergeFirst, Some(old)) => merge_value(unmarked(&new), old)?,
            (_, Some(old)) => merge_value(old, new)?,
        };
        stack.insert(key, merged);
    }
    Ok(stack)
}

/// What a YAML alias put in two places is copied, so that a later merge changes only one.
fn merge_value(under: Value, over: Value) -> Result<Value, String> {
    Ok(match (under, over) {
        (Value::Dict(under), Value::Dict(over)) => merge_dict(under, over.shallow_copy())?.into(),
        (Value::List(under), Value::List(over)) => merge_list(under.to_vec(), &over)?.into(),
        (_, over) => unmarked(&over),
    })
}

fn merge_list(stack: Vec<Value>, layer: &List) -> Result<Vec<Value>, String> {
    let (mark, items) = split_mark(layer);
    Ok(match Strategy::named(mark)? {
        Strategy::Overwrite => items,
        Strategy::Remove => without(stack, &items),
        Strategy::MergeFirst => [items, stack].concat(),
        Strategy::MergeLast => [stack, items].concat(),
    })
}

/// A list's mark is in its first item.
fn split_mark(list: &List) -> (Option<Value>, Vec<Value>) {
    let mark = list.first().and_then(|first| first.as_dict()?.get(MARK));
    let items = list.iter().skip(usize::from(mark.is_some())).collect();
    (mark, items)
}

fn unmarked(value: &Value) -> Value {
    match value {
        Value::Dict(dict) => {
            let entries = dict.iter().filter(|(key, _)| key.as_str() != Some(MARK));
            Dict::from_iter(entries.map(|(key, value)| (key, unmarked(&value)))).into()
        }
        Value::List(list) => split_mark(list).1.into(),
        other => other.clone(),
    }
}
