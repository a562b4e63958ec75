//! `include` and `import`.

use std::sync::Arc;

use rsalt_value::{Args, Value};

use super::context::Context;
use super::{Here, Run};
use crate::ast::{Expr, Reference};
use crate::objects::Module;
use crate::scope::VarId;
use crate::undefined::{Missing, defined, is_undefined};
use crate::{Error, ErrorKind, Rendered, Result, StepKind, Template, params};

impl Run<'_> {
    fn load(&mut self, here: Here<'_>, name: &str) -> Result<Option<Arc<Template>>> {
        let loader = self
            .environment
            .loader
            .as_ref()
            .ok_or("no loader for this environment specified")?;
        let name = loader.resolve(name, here.template.name());
        if let Some(template) = self.templates.get(&name) {
            return Ok(Some(template.clone()));
        }
        let template = loader.load(&name, self.environment)?;
        self.templates
            .extend(template.clone().map(|template| (name, template)));
        Ok(template)
    }

    /// The template that `name` names, or the first that exists of a list of names.
    pub(super) fn find_template(
        &mut self,
        here: Here<'_>,
        name: &Expr,
        kind: StepKind,
    ) -> Result<Result<Arc<Template>, Error>> {
        let value = self.evaluate(here, name)?;
        let names = defined(&value)?
            .to_vec()
            .unwrap_or_else(|| vec![value.clone()]);
        for candidate in names.iter().filter(|name| !is_undefined(name)) {
            let loaded = params::text(candidate).and_then(|candidate| self.load(here, candidate));
            if let Some(template) = self.traced(here, name.at, kind, loaded)? {
                return Ok(Ok(template));
            }
        }
        let error = Error::of_kind(
            ErrorKind::TemplateNotFound,
            format!("template not found: {value}"),
        );
        Ok(Err(error.at(here.template.source.locate(name.at))))
    }

    fn module(
        &mut self,
        here: Here<'_>,
        template: &Arc<Template>,
        from: &Reference,
    ) -> Result<Value> {
        let key = Arc::as_ptr(template).addr();
        let given = match (from.context, self.modules.get(&key)) {
            (Some(scope), _) => self.visible(here, scope),
            (None, Some(module)) => return Ok(module.clone()),
            (None, None) => self.environment.globals.shallow_copy(),
        };
        let context = Context::new(given);
        let (body, ()) = self.capture(|run| run.template(template, &context))?;
        let module = Value::object(Module {
            name: template.source.name.clone(),
            exports: context.exports(),
            body,
        });
        if from.context.is_none() {
            self.modules.insert(key, module.clone());
        }
        Ok(module)
    }

    pub(super) fn include(
        &mut self,
        here: Here<'_>,
        from: &Reference,
        ignore_missing: bool,
    ) -> Result<()> {
        let template = match self.find_template(here, &from.name, StepKind::Include)? {
            Err(_) if ignore_missing => return Ok(()),
            found => found?,
        };
        let result = match from.context {
            Some(scope) => self.template(&template, &Context::new(self.visible(here, scope))),
            None => self.module(here, &template, from).and_then(|module| {
                Rendered::of(&module).map_or(Ok(()), |body| self.output.append(body))
            }),
        };
        self.traced(here, from.name.at, StepKind::Include, result)
    }

    fn imported(&mut self, here: Here<'_>, from: &Reference) -> Result<Value> {
        let template = self.find_template(here, &from.name, StepKind::Import)??;
        let module = self.module(here, &template, from);
        self.traced(here, from.name.at, StepKind::Import, module)
    }

    pub(super) fn import(
        &mut self,
        here: Here<'_>,
        from: &Reference,
        var: VarId,
        filter: Option<&str>,
    ) -> Result<()> {
        let mut value = self.imported(here, from)?;
        if let Some(filter) = filter {
            let filtered = self.filter(filter, value, Args::new());
            value = self.traced(here, from.name.at, StepKind::Import, filtered)?;
        }
        self.define(here, var, value, filter.is_some());
        Ok(())
    }

    pub(super) fn import_names(
        &mut self,
        here: Here<'_>,
        from: &Reference,
        names: &[(Arc<str>, VarId)],
    ) -> Result<()> {
        let module = self.imported(here, from)?;
        for (name, var) in names {
            let value = module
                .downcast_ref::<Module>()
                .and_then(|module| module.exports.get(name));
            let value = value.unwrap_or_else(|| {
                self.undefined(Missing::Member {
                    owner: module.clone(),
                    key: name.into(),
                })
            });
            self.define(here, *var, value, false);
        }
        Ok(())
    }
}
