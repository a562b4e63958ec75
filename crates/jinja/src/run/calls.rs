//! Calls of macros, methods and functions.

use std::sync::Arc;

use rsalt_value::{Args, Dict, Object, Value};

use super::inheritance::BlockReference;
use super::{Closure, Here, LoopState, Run};
use crate::ast::{Arguments, Expr, ExprKind, Function};
use crate::error::bail;
use crate::objects::{Builtin, ContextFunction, Method};
use crate::undefined::defined;
use crate::{Error, Result, StepKind, Template, python};

struct Macro {
    template: Arc<Template>,
    index: usize,
    closure: Closure,
    autoescape: bool,
}

impl Macro {
    fn function(&self) -> &Function {
        &self.template.functions[self.index]
    }

    fn parameter_names(&self) -> impl Iterator<Item = &Arc<str>> {
        self.function()
            .parameters
            .iter()
            .map(|(var, _)| &self.template.scopes.vars[*var].name)
    }
}

impl Object for Macro {
    fn type_name(&self) -> &str {
        "Macro"
    }

    fn repr(&self) -> String {
        self.function()
            .name
            .as_ref()
            .map_or("<Macro anonymous>".into(), |name| {
                format!("<Macro '{name}'>")
            })
    }

    fn attr(&self, name: &str) -> Option<Value> {
        let function = self.function();
        Some(match name {
            "name" => function.name.clone().into(),
            "arguments" => Value::tuple(self.parameter_names()),
            "caller" => function.caller.is_some().into(),
            "catch_varargs" => function.varargs.is_some().into(),
            "catch_kwargs" => function.kwargs.is_some().into(),
            _ => return None,
        })
    }

    fn is_callable(&self) -> bool {
        true
    }

    fn call(&self, _args: Args) -> rsalt_value::Result<Value> {
        Err("a macro can only be called by a template".into())
    }
}

impl Run<'_> {
    pub(super) fn make_macro(&mut self, here: Here<'_>, index: usize) -> Value {
        let template = self.frames[here.frame].template.clone();
        Value::object(Macro {
            template,
            index,
            closure: self.close_over(here),
            autoescape: self.autoescape,
        })
    }

    pub(super) fn call_block(
        &mut self,
        here: Here<'_>,
        function: usize,
        callee: &Expr,
        arguments: &Arguments,
    ) -> Result<()> {
        let caller = self.make_macro(here, function);
        let result = self.call_expression(here, callee, arguments, Some(caller))?;
        self.emit(here, &result, callee.at)
    }

    pub(super) fn call_expression(
        &mut self,
        here: Here<'_>,
        callee: &Expr,
        arguments: &Arguments,
        caller: Option<Value>,
    ) -> Result<Value> {
        let (target, method) = self.callee(here, callee)?;
        let mut args = self.arguments(here, arguments)?;
        if let Some(caller) = caller {
            args.named.insert("caller".into(), caller);
        }
        let result = match method {
            Some(name) => python::call_method(&target, name, args),
            None => self.call(here, &target, args),
        };
        self.traced(here, callee.at, StepKind::Call, result)
    }

    /// What to call: a value, or a value's built-in method, which is not worth binding first.
    fn callee<'c>(&mut self, here: Here<'_>, callee: &'c Expr) -> Result<(Value, Option<&'c str>)> {
        let ExprKind::Attr(owner, name) = &*callee.kind else {
            return Ok((self.evaluate(here, callee)?, None));
        };
        let owner = self.evaluate(here, owner)?;
        if python::has_method(&owner, name) {
            Ok((owner, Some(name)))
        } else {
            Ok((self.attribute(&owner, name)?, None))
        }
    }

    fn call(&mut self, here: Here<'_>, callee: &Value, args: Args) -> Result<Value> {
        match callee.downcast_ref::<Macro>() {
            Some(callee) => self.call_macro(callee, args),
            None => self.call_other(here, callee, args),
        }
    }

    fn call_other(&mut self, here: Here<'_>, callee: &Value, args: Args) -> Result<Value> {
        let Value::Object(object) = defined(callee)? else {
            bail!("'{}' object is not callable", callee.type_name())
        };
        if let Some(Builtin(name, function)) = object.downcast_ref() {
            function(args).map_err(|error| error.inside("function", name))
        } else if let Some(method) = object.downcast_ref::<Method>() {
            method.invoke(args)
        } else if let Some(ContextFunction(function)) = object.downcast_ref() {
            function(&self.context(here).all(), args)
        } else if let Some(state) = object.downcast_ref::<LoopState>() {
            self.recurse(state, args)
        } else if let Some(block) = object.downcast_ref::<BlockReference>() {
            self.call_block_reference(block, args)
        } else {
            Ok(object.call(args)?)
        }
    }

    fn call_macro(&mut self, callee: &Macro, args: Args) -> Result<Value> {
        let (_, context) = self.reopen(callee.closure)?;
        let body = &callee.function().body;
        let outer = std::mem::replace(&mut self.autoescape, callee.autoescape);
        let printed = self.in_frame(
            &callee.template,
            body.scope,
            context,
            Some(callee.closure.frame),
            |run, here| {
                run.bind_parameters(here, callee, args)?;
                run.capture(|run| run.statements(here, &body.statements))
            },
        );
        self.autoescape = outer;
        Ok(self.output_value(printed?.0))
    }

    fn bind_parameters(&mut self, here: Here<'_>, callee: &Macro, args: Args) -> Result<()> {
        let function = callee.function();
        let title = function.name.as_deref().unwrap_or("caller");
        let (mut positional, mut named) = (args.positional.into_iter(), args.named);
        let mut omitted = Vec::new();
        for ((var, default), name) in function.parameters.iter().zip(callee.parameter_names()) {
            match positional.next().or_else(|| named.shift_remove(&**name)) {
                Some(value) => self.write(here, *var, value),
                None => omitted.push((*var, default, name)),
            }
        }
        if let Some(var) = function.caller {
            let caller = named
                .shift_remove("caller")
                .filter(|caller| !caller.is_none());
            self.write(
                here,
                var,
                caller.unwrap_or_else(|| self.undefined_because("No caller defined")),
            );
        }
        match (function.kwargs, named.keys().next()) {
            (Some(var), _) => self.write(here, var, Dict::from_iter(named).into()),
            (None, Some(name)) if callee.parameter_names().any(|known| **known == **name) => {
                bail!("macro '{title}' got multiple values for argument '{name}'")
            }
            (None, Some(name)) => {
                return Err(Error::new(format!(
                    "macro '{title}' takes no keyword argument '{name}'"
                ))
                .suggest(name, callee.parameter_names()));
            }
            (None, None) => {}
        }
        match function.varargs {
            Some(var) => self.write(here, var, Value::tuple(positional)),
            None if positional.len() > 0 => bail!(
                "macro '{title}' takes not more than {} argument(s)",
                function.parameters.len()
            ),
            None => {}
        }
        for (var, default, name) in omitted {
            let value = match default {
                Some(default) => self.evaluate(here, default)?,
                None => self.undefined_because(format!("parameter '{name}' was not provided")),
            };
            self.write(here, var, value);
        }
        Ok(())
    }
}
