//! The form that the top files of states and of pillar share.

use indexmap::IndexMap;
use rsalt_diagnostic::{Diagnostic, Diagnostics, Hide};
use rsalt_tree::Address;
use rsalt_value::{Dict, Value};

use crate::catalog::Catalog;
use crate::functions::matching;
use crate::place::{Place, placed};
use crate::{Context, Source};

/// Rules by environment, and then by target.
pub(crate) type Sections = IndexMap<String, IndexMap<String, Rule>>;

/// A target, and what stands under it.
#[derive(Clone)]
pub(crate) struct Rule {
    pub target: String,
    /// SLS names, and dicts such as `match: grain`.
    pub items: Vec<(Value, Place)>,
    pub place: Place,
}

impl Rule {
    pub fn new(target: &Value, items: &Value, place: Place) -> Result<Self, Diagnostic> {
        let items = match items {
            Value::List(items) => items
                .iter()
                .enumerate()
                .map(|(n, item)| (item, place.index(n)))
                .collect(),
            Value::Str(_) => vec![(items.clone(), place.clone())],
            _ => {
                return Err(Diagnostic::error(format!(
                    "Malformed topfile: state declarations for matcher {} are not formed as a list (got {})",
                    target.repr(),
                    items.type_name()
                ))
                .at(place.location())
                .hint("list the SLS names under the target, each after a dash"));
            }
        };
        Ok(Self {
            target: target.to_string(),
            items,
            place,
        })
    }

    /// The last value of an option such as `match`.
    pub fn option(&self, name: &str) -> Option<Value> {
        self.items
            .iter()
            .rev()
            .find_map(|(item, _)| item.as_dict()?.get(name))
    }

    pub fn matcher(&self) -> String {
        self.option("match")
            .map_or_else(|| "compound".to_owned(), |kind| kind.to_string())
    }

    /// Whether the host is meant. A target that cannot be read is an error, never a miss.
    pub fn applies(&self, context: &Context, errors: &mut Diagnostics) -> bool {
        matching::matches(context, &self.matcher(), &self.target).unwrap_or_else(|error| {
            let message = format!("the target `{}` cannot be matched: {error}", self.target);
            errors.report(|| Diagnostic::error(message).at(self.place.location()));
            false
        })
    }
}

/// The source of an environment's top file.
pub(crate) fn source(
    context: &Context,
    catalog: &Catalog,
    env: &str,
) -> Result<Option<Source>, Diagnostic> {
    let name = context
        .text_option("state_top")
        .unwrap_or_else(|| "top.sls".to_owned());
    let (env, path) = Address::lenient(&name).locate(env);
    Source::find(&catalog.tree, &env, &path)
}

/// An environment's top file, followed by those that it includes.
pub(crate) fn read(
    context: &Context,
    catalog: &mut Catalog,
    env: &str,
    errors: &mut Diagnostics,
) -> Vec<Sections> {
    let render = |source: &Source| placed(context, source, &Dict::new());
    read_with(context, catalog, env, errors, &render)
}

pub(crate) type Render<'a> = &'a dyn Fn(&Source) -> Result<(Value, Place), Diagnostic>;

pub(crate) fn read_with(
    context: &Context,
    catalog: &mut Catalog,
    env: &str,
    errors: &mut Diagnostics,
    render: Render<'_>,
) -> Vec<Sections> {
    let mut files = Vec::new();
    let mut includes = Vec::new();
    let mut add = |source: Result<Option<Source>, Diagnostic>,
                   includes: &mut Vec<_>,
                   errors: &mut Diagnostics| {
        let rendered = source.and_then(|source| {
            // Targets are no secret, and an error is hard to read without them.
            let source = source.map(|source| Source {
                hide: Hide::Nothing,
                ..source
            });
            source.as_ref().map(render).transpose()
        });
        match rendered {
            Ok(Some((data, place))) => files.push(sections(&data, &place, includes, errors)),
            Ok(None) => {}
            Err(fault) => errors.push(fault.prefixed("Unable to render top file: ")),
        }
    };
    add(source(context, catalog, env), &mut includes, errors);
    let mut seen = Vec::new();
    for name in includes {
        for sls in catalog
            .expand(env, &name)
            .unwrap_or_else(|_| vec![name.clone()])
        {
            if !seen.contains(&sls) {
                add(catalog.load(env, &sls), &mut Vec::new(), errors);
                seen.push(sls);
            }
        }
    }
    files
}

fn sections(
    data: &Value,
    place: &Place,
    includes: &mut Vec<String>,
    errors: &mut Diagnostics,
) -> Sections {
    let mut sections = Sections::new();
    let Some(data) = data.as_dict() else {
        errors.push(Diagnostic::error("Top data was not formed as a dict").at(place.location()));
        return sections;
    };
    for (env, targets) in data {
        let place = place.key(env.clone());
        match (env.as_str(), &targets) {
            (Some("include"), Value::List(names)) => includes.extend(names.iter().map(|name| name.to_string())),
            // Jinja can leave an environment with no targets.
            (_, Value::None) => {}
            (_, Value::Dict(targets)) => {
                let rules = sections.entry(env.to_string()).or_default();
                for (target, items) in targets {
                    match Rule::new(&target, &items, place.key(target.clone())) {
                        Ok(rule) => drop(rules.insert(rule.target.clone(), rule)),
                        Err(fault) => errors.push(fault),
                    }
                }
            }
            _ => errors.push(
                Diagnostic::error(format!("The top file matches for saltenv {env} are not formatted as a dict"))
                    .at(place.location())
                    .hint("a top file has three levels: the environment, a target, and a list of SLS names"),
            ),
        }
    }
    sections
}
