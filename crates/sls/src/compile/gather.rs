//! Renders SLS files, follows their includes, and collects what they declare.

use std::collections::HashSet;
use std::sync::Arc;

use indexmap::map::Entry;
use rsalt_diagnostic::{Diagnostic, Diagnostics};
use rsalt_value::{Dict, Value};

use super::declare::{Reader, check_functions};
use super::high::{Declaration, High, Origin, first_entry, list_of, pair};
use super::{extend, invert};
use crate::catalog::Catalog;
use crate::limits::MAX_INCLUDE_DEPTH;
use crate::place::{Place, placed};
use crate::top::Matches;
use crate::{Context, Source, render};

/// The `order` of the first state that has none of its own.
pub(super) const FIRST_ORDER: i64 = 10_000;

/// High data as written: `extend` and `exclude` are yet to be carried out.
#[derive(Default)]
pub(super) struct Gathered {
    pub high: High,
    extensions: Vec<(String, Declaration)>,
    exclusions: Vec<Value>,
}

pub(super) fn gather(
    context: &Context,
    matches: &Matches,
    errors: &mut Diagnostics,
) -> Result<Gathered, Diagnostic> {
    let _ordered = render::OrderedPillar::new(context);
    let mut walk = Walk {
        context,
        matches,
        errors,
        catalog: Catalog::new(context.tree())?,
        gathered: Gathered::default(),
        seen: HashSet::new(),
        chain: Vec::new(),
        next_order: context
            .flag("state_auto_order", true)
            .then_some(FIRST_ORDER),
    };
    for (env, names) in matches {
        if !walk.catalog.has_env(env) {
            let message = format!("No matching salt environment for environment '{env}' found");
            walk.lose(Diagnostic::error(message).suggest(env, walk.catalog.envs()));
            continue;
        }
        for name in names {
            for sls in walk.catalog.expand(env, name)? {
                walk.visit(env, &sls);
            }
        }
    }
    Ok(walk.gathered)
}

struct Walk<'a> {
    context: &'a Context,
    matches: &'a Matches,
    errors: &'a mut Diagnostics,
    catalog: Catalog,
    gathered: Gathered,
    seen: HashSet<(String, String)>,
    /// The SLS files being included, outermost first, each with the line that includes the next.
    chain: Vec<(String, Place)>,
    next_order: Option<i64>,
}

impl Walk<'_> {
    /// Reports a fault that leaves declarations out.
    fn lose(&mut self, mut fault: Diagnostic) {
        self.gathered.high.incomplete = true;
        self.errors.report(|| {
            let places = self
                .chain
                .iter()
                .rev()
                .filter_map(|(_, place)| place.location());
            let others: Vec<_> = places
                .filter(|at| fault.location.as_deref() != Some(at))
                .collect();
            let notes = others
                .iter()
                .map(|at| format!("included from {}:{}", at.file, at.line));
            fault.notes.extend(notes);
            fault
        });
    }

    fn visit(&mut self, env: &str, sls: &str) {
        if self.seen.contains(&(env.to_owned(), sls.to_owned())) {
            return;
        }
        if let Err(fault) = self.read(env, sls) {
            self.lose(fault);
        }
    }

    fn read(&mut self, env: &str, sls: &str) -> Result<(), Diagnostic> {
        let included_at = || self.chain.last().and_then(|(_, place)| place.location());
        if self.chain.len() > MAX_INCLUDE_DEPTH {
            let message = format!("includes are nested more than {MAX_INCLUDE_DEPTH} deep");
            return Err(Diagnostic::error(message).at(included_at()));
        }
        let Some(source) = self.catalog.load(env, sls)? else {
            let message = match self.chain.last() {
                None => format!("No matching sls found for '{sls}' in env '{env}'"),
                Some(_) => format!(
                    "Specified SLS {sls} in saltenv {env} is not available on the salt master or through a configured fileserver"
                ),
            };
            return Err(self.catalog.suggest(
                Diagnostic::error(message).at(included_at()),
                env,
                sls,
            ));
        };
        self.seen.insert((env.to_owned(), sls.to_owned()));
        let (data, place) = placed(self.context, &source, &Dict::new())
            .map_err(|fault| fault.prefixed(&format!("Rendering SLS '{env}:{sls}' failed: ")))?;
        if !data.is_truthy() {
            return Ok(());
        }
        if let Place::Root(document) = &place {
            rsalt_arguments::versions::restore_in_states(&data, &document.node);
        }
        let data = data.as_dict().ok_or_else(|| {
            Diagnostic::error(format!("SLS {sls} does not render to a dictionary"))
                .at(place.location())
        })?;
        let origin = Arc::new(Origin {
            sls: sls.to_owned(),
            env: env.to_owned(),
            included_from: self
                .chain
                .iter()
                .rev()
                .map(|(sls, _)| sls.clone())
                .collect(),
            includes: Default::default(),
        });
        let first = self.gathered.high.ids.len();
        self.gathered.add(
            data,
            &place,
            &mut Reader {
                origin: &origin,
                errors: self.errors,
            },
        );
        let own = first..self.gathered.high.ids.len();
        if let Some(includes) = data.get("include") {
            self.include_all(&includes, &place.key("include"), &source, &origin);
        }
        self.number(own);
        Ok(())
    }

    fn include_all(&mut self, includes: &Value, place: &Place, source: &Source, origin: &Origin) {
        let Some(includes) = includes.as_list() else {
            let message = format!(
                "Include Declaration in SLS {} is not formed as a list",
                origin.sls
            );
            return self.lose(Diagnostic::error(message).at(place.location()));
        };
        let mut included = Vec::new();
        for (index, include) in includes.to_vec().iter().enumerate() {
            let place = place.index(index);
            match self.targets(include, source, origin) {
                Ok((env, targets)) => {
                    self.chain.push((origin.sls.clone(), place));
                    targets.iter().for_each(|sls| self.visit(&env, sls));
                    self.chain.pop();
                    included.extend(targets);
                }
                Err(fault) => self.lose(fault.at(place.location())),
            }
        }
        origin.includes.get_or_init(|| included);
    }

    /// The environment and the SLS files that one item of `include` stands for.
    fn targets(
        &mut self,
        include: &Value,
        source: &Source,
        origin: &Origin,
    ) -> Result<(String, Vec<String>), Diagnostic> {
        let within = format!("within SLS '{}:{}'", origin.env, origin.sls);
        let (mut env, name) = match include.as_dict().and_then(first_entry) {
            Some((env, name)) => (env.to_string(), name),
            None => (origin.env.clone(), include.clone()),
        };
        let Some(name) = name.as_str() else {
            return Err(Diagnostic::error(format!(
                "The include {include} {within} is not an SLS name"
            )));
        };
        let may_climb = !name.starts_with("..") || self.context.files.may_climb(name);
        let whole = absolute(name, &origin.sls, source.is_init()).filter(|_| may_climb);
        let name = whole.ok_or_else(|| {
            let message = format!(
                "Attempted relative include of '{name}' {within} goes beyond top level package"
            );
            Diagnostic::error(&message).returned_as(message + " ")
        })?;
        if env == "_xenv" {
            env = self.any_env(&name, &origin.env)?;
        } else if !self.catalog.has_env(&env) {
            let message =
                format!("Nonexistent saltenv '{env}' found in include of '{name}' {within}");
            return Err(Diagnostic::error(message).suggest(&env, self.catalog.envs()));
        }
        let targets = self.catalog.expand(&env, &name)?;
        Ok((env, targets))
    }

    /// The one matched environment that has this SLS; the includer's own if that has it.
    fn any_env(&mut self, name: &str, own: &str) -> Result<String, Diagnostic> {
        let mut found = Vec::new();
        for env in self.matches.keys() {
            if !self.catalog.matching(env, name)?.is_empty() {
                found.push(env.as_str());
            }
        }
        match found[..] {
            [only] => Ok(only.to_owned()),
            _ if found.contains(&own) => Ok(own.to_owned()),
            [] => Err(Diagnostic::error(format!(
                "Unknown include: Specified SLS _xenv: {name} is not available on the salt master in saltenv(s): {} ",
                Vec::from_iter(self.matches.keys().map(String::as_str)).join(", ")
            ))),
            _ => Err(Diagnostic::error(format!(
                "Ambiguous include: Specified SLS _xenv: {name} is available on the salt master in multiple available saltenvs: {}",
                found.join(", ")
            ))),
        }
    }

    /// Gives states their place in the order of writing. Included files come first.
    fn number(&mut self, ids: std::ops::Range<usize>) {
        if let Some(next) = &mut self.next_order {
            self.gathered.high.number(ids, next);
        }
    }
}

/// Resolves leading dots: one stands for the includer's folder, and each further one goes up.
fn absolute(name: &str, includer: &str, is_init: bool) -> Option<String> {
    let rest = name.trim_start_matches('.');
    let levels = name.len() - rest.len();
    if levels == 0 {
        return Some(name.to_owned());
    }
    let mut parts: Vec<_> = includer
        .split('.')
        .chain(is_init.then_some("init"))
        .collect();
    parts.truncate(parts.len().checked_sub(levels)?);
    parts.push(rest);
    Some(parts.join("."))
}

impl Gathered {
    pub fn from_value(context: &Context, data: &Value, errors: &mut Diagnostics) -> Self {
        let mut gathered = Self::default();
        let Some(data) = data.as_dict() else {
            errors.push(Diagnostic::error(
                "High data is not a dictionary and is invalid",
            ));
            return gathered;
        };
        let env = context.saltenv.clone();
        let origin = Arc::new(Origin {
            sls: String::new(),
            env,
            included_from: Vec::new(),
            includes: Default::default(),
        });
        let mut reader = Reader {
            origin: &origin,
            errors,
        };
        gathered.add(data, &Place::Nowhere, &mut reader);
        if data.get("include").is_some() {
            let message = "`include` works only in an SLS file of the state tree".to_owned();
            reader.fault(&Place::Nowhere, None, message);
        }
        gathered
    }

    /// Adds all of one file but its includes.
    pub fn add(&mut self, data: &Dict, file: &Place, reader: &mut Reader) {
        for (key, body) in data.entries() {
            let place = file.key(key.clone());
            match (key.as_str(), body.as_list()) {
                (Some("include"), _) => {}
                (Some("__extend__"), Some(blocks)) => {
                    blocks
                        .to_vec()
                        .iter()
                        .for_each(|block| self.extend(block, &place, reader));
                }
                (Some("extend"), _) => self.extend(&body, &place, reader),
                (Some("exclude" | "__exclude__"), Some(items)) => {
                    self.exclusions.extend(items.to_vec())
                }
                (Some("exclude"), None) => {
                    let sls = &reader.origin.sls;
                    let message =
                        format!("Exclude Declaration in SLS {sls} is not formed as a list");
                    reader.fault(&place, None, message);
                }
                (Some(id), _) if id.starts_with("__") => {}
                _ => {
                    if let Some(declaration) = reader.declaration(&key, &body, place) {
                        self.declare(key.to_string(), declaration, reader.errors);
                    }
                }
            }
        }
    }

    fn declare(&mut self, id: String, declaration: Declaration, errors: &mut Diagnostics) {
        match self.high.ids.entry(id) {
            Entry::Vacant(entry) => drop(entry.insert(declaration)),
            Entry::Occupied(entry) => errors.report(|| {
                let (first, second) = (&entry.get().origin, &declaration.origin);
                let mut fault = Diagnostic::error(format!(
                    "Detected conflicting IDs, SLS IDs need to be globally unique. The conflicting ID is '{}' and is found in SLS '{}:{}' and SLS '{}:{}'",
                    entry.key(), first.env, first.sls, second.env, second.sls
                ));
                fault.returned = Some(fault.message.replacen("unique. ", "unique.\n    ", 1));
                fault.notes.extend(entry.get().place.describe().map(|at| format!("first declared at {at}")));
                fault.at(declaration.place.location()).hint("rename one, or change the first with `extend`")
            }),
        }
    }

    fn extend(&mut self, block: &Value, place: &Place, reader: &mut Reader) {
        let Some(block) = block.as_dict() else {
            let message = format!(
                "Extension value in SLS '{}' is not a dictionary",
                reader.origin.sls
            );
            return reader.fault(place, None, message);
        };
        for (id, body) in block.entries() {
            let declaration = reader.declaration(&id, &body, place.key(id.clone()));
            self.extensions
                .extend(declaration.map(|declaration| (id.to_string(), declaration)));
        }
    }

    pub fn to_value(&self) -> Value {
        let data = self.high.to_dict();
        if !self.extensions.is_empty() {
            let blocks = self.extensions.iter().map(|(id, declaration)| {
                let body = declaration.to_dict();
                body.remove("__sls_included_from__");
                pair(id.as_str(), body)
            });
            data.insert("__extend__", list_of(blocks));
        }
        if !self.exclusions.is_empty() {
            data.insert("__exclude__", self.exclusions.clone());
        }
        data.into()
    }

    pub fn resolve(self, context: &Context, exclude: &[Value], errors: &mut Diagnostics) -> High {
        let Self {
            mut high,
            extensions,
            exclusions,
        } = self;
        let excluded = |kind: &str| -> HashSet<String> {
            let named = |item: &Value| match item.as_dict() {
                Some(dict) => dict.get(kind).map(|name| name.to_string()),
                None => (kind == "sls").then(|| item.to_string()),
            };
            exclusions.iter().chain(exclude).filter_map(named).collect()
        };
        let (files, ids) = (excluded("sls"), excluded("id"));
        let in_force =
            |(_, extension): &(String, Declaration)| !files.contains(&extension.origin.sls);

        extend::apply(&mut high, extensions.into_iter().filter(in_force), errors);
        for (id, declaration) in &high.ids {
            check_functions(id, declaration, errors, &mut high.warnings);
        }
        invert::apply(&mut high, context, &files, errors);

        let patterns: Vec<_> = files
            .iter()
            .filter(|name| crate::files::is_pattern(name))
            .collect();
        high.ids.retain(|id, Declaration { origin, .. }| {
            let by_pattern = || {
                patterns
                    .iter()
                    .any(|name| rsalt_pattern::glob(name, &origin.sls))
            };
            !(ids.contains(id) || files.contains(&origin.sls) || by_pattern())
        });
        high
    }
}
