//! Renders the pillar files of one environment, with their includes.

use std::collections::HashMap;

use rsalt_diagnostic::{Diagnostic, Diagnostics};
use rsalt_value::{Dict, Value, dict};

use super::Merger;
use super::sharing::{Sharer, placed};
use super::top::Assignment;
use crate::catalog::Catalog;
use crate::limits::MAX_INCLUDE_DEPTH;
use crate::place::Place;
use crate::{Context, Source};

pub(super) struct Includes<'a> {
    context: &'a Context,
    catalog: &'a mut Catalog,
    env: &'a str,
    merger: &'a Merger,
    sharer: &'a dyn Sharer,
    errors: &'a mut Diagnostics,
    /// Each rendered file's own data. As in Salt, a second include gives just this.
    rendered: HashMap<String, Dict>,
    /// The lines that led to the current file, the top file's first.
    chain: Vec<Place>,
    optional: Vec<String>,
}

impl<'a> Includes<'a> {
    pub fn new(
        context: &'a Context,
        catalog: &'a mut Catalog,
        env: &'a str,
        merger: &'a Merger,
        sharer: &'a dyn Sharer,
        errors: &'a mut Diagnostics,
    ) -> Self {
        let (rendered, chain, optional) = Default::default();
        Self {
            context,
            catalog,
            env,
            merger,
            sharer,
            errors,
            rendered,
            chain,
            optional,
        }
    }

    /// The data of each assigned file, in order.
    pub fn render_all(&mut self, assignments: &[Assignment]) -> Vec<Dict> {
        let optional = assignments
            .iter()
            .filter(|assignment| assignment.ignore_missing);
        self.optional = optional.map(|assignment| assignment.name.clone()).collect();
        let mut all = Vec::new();
        for Assignment { name, place, .. } in assignments {
            match self.catalog.expand(self.env, name) {
                Ok(names) => {
                    all.extend(names.iter().map(|sls| self.visit(sls, place, &Dict::new())))
                }
                Err(fault) => self.errors.push(fault),
            }
        }
        all
    }

    /// A file's data. After a fault it is empty, and the search for more faults goes on.
    fn visit(&mut self, sls: &str, from: &Place, vars: &Dict) -> Dict {
        self.chain.push(from.clone());
        let data = self.render(sls, from, vars).unwrap_or_else(|mut fault| {
            let includers = self.chain.iter().skip(1).rev().filter_map(Place::describe);
            fault
                .notes
                .extend(includers.map(|at| format!("included from {at}")));
            self.errors.push(fault);
            Dict::new()
        });
        self.chain.pop();
        data
    }

    fn render(&mut self, sls: &str, from: &Place, vars: &Dict) -> Result<Dict, Diagnostic> {
        let env = self.env;
        if self.chain.len() > MAX_INCLUDE_DEPTH {
            let message = format!("includes are nested more than {MAX_INCLUDE_DEPTH} deep");
            return Err(Diagnostic::error(message).at(from.location()));
        }
        let Some(source) = self.catalog.load(env, sls)? else {
            if self.optional.iter().any(|name| name == sls) {
                return Ok(Dict::new());
            }
            let message = format!(
                "Specified SLS '{sls}' in environment '{env}' is not available on the salt master"
            );
            return Err(self.catalog.suggest(
                Diagnostic::error(message).at(from.location()),
                env,
                sls,
            ));
        };
        // A snippet cannot tell which of its lines the setting names.
        let source = match self.context.option("mask_pillar") {
            Some(_) => source.secret(),
            None => source,
        };
        self.rendered.insert(sls.to_owned(), Dict::new());
        let (data, place) = placed(self.sharer, self.context, &source, vars)
            .map_err(|fault| fault.prefixed(&format!("Rendering SLS '{sls}' failed: ")))?;
        let own = match data {
            Value::Dict(own) => own,
            data if !data.is_truthy() => Dict::new(),
            _ => {
                let message = format!("SLS '{sls}' does not render to a dictionary");
                return Err(Diagnostic::error(message).at(place.location()));
            }
        };
        let Some(includes) = own.get("include") else {
            self.rendered.insert(sls.to_owned(), own.clone());
            return Ok(own);
        };
        // The data may be other hosts' too, and a template may change the `defaults` that it gets.
        let (own, includes) = (own.shallow_copy(), includes.deep_copy());
        own.remove("include");
        self.rendered.insert(sls.to_owned(), own.clone());

        let mut parts = self.included(sls, &source, &includes, &place.key("include"), vars)?;
        let comes_first = self.context.flag("pillar_includes_override_sls", false);
        parts.insert(if comes_first { 0 } else { parts.len() }, own);
        let merged = Dict::new();
        for part in parts {
            self.merger.merge(&merged, &part);
        }
        Ok(merged)
    }

    /// The data of each included file, under its `key`.
    fn included(
        &mut self,
        sls: &str,
        source: &Source,
        includes: &Value,
        place: &Place,
        vars: &Dict,
    ) -> Result<Vec<Dict>, Diagnostic> {
        let includes = includes.as_list().ok_or_else(|| {
            let message = format!("Include Declaration in SLS '{sls}' is not formed as a list");
            Diagnostic::error(message).at(place.location())
        })?;
        let mut parts = Vec::new();
        // As in Salt, `defaults` hold for the includes that follow too.
        let mut vars = vars.clone();
        for (index, include) in includes.iter().enumerate() {
            let (name, key) = match include.as_dict().and_then(|dict| dict.iter().next()) {
                Some((name, options)) => {
                    let options = options.as_dict().cloned().unwrap_or_default();
                    vars = options.get_dict("defaults").unwrap_or_default();
                    (
                        name.to_string(),
                        options.get_str("key").filter(|key| !key.is_empty()),
                    )
                }
                None => (include.to_string(), None),
            };
            for target in self.targets(&name, sls, source)? {
                let data = match self.rendered.get(&target) {
                    Some(data) => data.deep_copy(),
                    None => self.visit(&target, &place.index(index), &vars),
                };
                if !data.is_empty() {
                    let keys = key.iter().flat_map(|key| key.rsplit(':'));
                    parts.push(keys.fold(data, |data, key| dict! { key => data }));
                }
            }
        }
        Ok(parts)
    }

    /// Salt takes `.name` for both the file beside the includer and the one at the top of the tree.
    fn targets(
        &mut self,
        name: &str,
        includer: &str,
        source: &Source,
    ) -> Result<Vec<String>, Diagnostic> {
        let mut targets = self
            .catalog
            .matching(self.env, &name.trim_start_matches('.').replace('/', "."))?;
        let name = match name.strip_prefix('.') {
            Some(rest) if source.is_init() => format!("{includer}.{rest}"),
            Some(rest) => includer
                .rsplit_once('.')
                .map_or(rest.to_owned(), |(dir, _)| format!("{dir}.{rest}")),
            None => name.to_owned(),
        };
        targets.extend(self.catalog.matching(self.env, &name)?);
        Ok(if targets.is_empty() {
            vec![name]
        } else {
            targets
        })
    }
}
