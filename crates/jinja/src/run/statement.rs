use std::sync::Arc;

use rsalt_value::{Args, Dict, Value};

use super::{Here, Run};
use crate::ast::{Body, Expr, Named, Stmt, StmtKind, Target};
use crate::error::bail;
use crate::objects::{Markup, Module, Namespace};
use crate::{Error, Rendered, Result, StepKind, limits, python};

/// How a statement ended.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Flow {
    Next,
    Break,
    Continue,
}

impl Run<'_> {
    pub(super) fn statements(&mut self, here: Here<'_>, statements: &[Stmt]) -> Result<Flow> {
        limits::check_room()?;
        for statement in statements {
            let flow = self.statement(here, statement);
            let mut flow = self.placed(here, statement.at, flow);
            if self.ahead.is_some() {
                flow = self.or_skip(here, statement, flow);
            }
            match flow? {
                Flow::Next => {}
                flow => return Ok(flow),
            }
        }
        Ok(Flow::Next)
    }

    pub(super) fn body(&mut self, here: Here<'_>, body: &Body) -> Result<Flow> {
        self.enter(here, body.scope);
        self.statements(here, &body.statements)
    }

    /// After `extends`, a template's own text and blocks give no output.
    pub(super) fn is_muted(&self, here: Here<'_>) -> bool {
        self.frames[here.frame].extends.is_some()
    }

    fn statement(&mut self, here: Here<'_>, statement: &Stmt) -> Result<Flow> {
        let at = statement.at;
        let done = match &statement.kind {
            StmtKind::Text(_) | StmtKind::Print(_) | StmtKind::Block(..) if self.is_muted(here) => {
                Ok(())
            }
            StmtKind::Text(text) => self.output.push(text, &here.template.source, at, true),
            StmtKind::Print(value) => self.print(here, value, at),
            StmtKind::Do(value) => self.evaluate(here, value).map(drop),
            StmtKind::If(branches, otherwise) => return self.branch(here, branches, otherwise),
            StmtKind::For(index, items) => return self.for_loop(here, *index, items),
            StmtKind::Break => return Ok(Flow::Break),
            StmtKind::Continue => return Ok(Flow::Continue),
            StmtKind::Set(target, value) => self
                .evaluate(here, value)
                .and_then(|value| self.assign(here, target, value)),
            StmtKind::SetBlock(target, body, filters) => {
                return self.set_block(here, target, body, filters);
            }
            StmtKind::Capture(target, body, filter) => {
                self.capture_tag(here, target, body, filter, at)
            }
            StmtKind::Filter(body, filters) => return self.filter_block(here, body, filters, at),
            StmtKind::With(bindings, body) => return self.with(here, bindings, body),
            StmtKind::Autoescape(enabled, body) => {
                return self.autoescape_block(here, enabled, body);
            }
            StmtKind::Group(label, body) => {
                return self
                    .evaluate(here, label)
                    .and_then(|_| self.statements(here, body));
            }
            StmtKind::Macro(var, function) => {
                let value = self.make_macro(here, *function);
                self.define(here, *var, value, true);
                Ok(())
            }
            StmtKind::CallBlock(function, callee, arguments) => {
                self.call_block(here, *function, callee, arguments)
            }
            StmtKind::Include {
                from,
                ignore_missing,
            } => self.include(here, from, *ignore_missing),
            StmtKind::Import(from, var, filter) => self.import(here, from, *var, *filter),
            StmtKind::FromImport(from, names) => self.import_names(here, from, names),
            StmtKind::Extends(name) => self.extends(here, name),
            StmtKind::Block(index, scope) => self.block_tag(here, *index, *scope),
        };
        done.map(|()| Flow::Next)
    }

    fn branch(
        &mut self,
        here: Here<'_>,
        branches: &[(Expr, Vec<Stmt>)],
        otherwise: &[Stmt],
    ) -> Result<Flow> {
        for (test, body) in branches {
            if self.condition(here, test)? {
                return self.statements(here, body);
            }
        }
        self.statements(here, otherwise)
    }

    fn print(&mut self, here: Here<'_>, expression: &Expr, at: usize) -> Result<()> {
        let mut value = self.evaluate(here, expression)?;
        if let Some(finalize) = &self.environment.finalize {
            value = finalize(value)?;
        }
        if self.autoescape {
            value = Markup::escape(&value);
        }
        let written = self.emit(here, &value, at);
        self.placed(here, expression.at, written)
    }

    pub(super) fn emit(&mut self, here: Here<'_>, value: &Value, at: usize) -> Result<()> {
        match (value, self.last_call.take()) {
            (Value::Str(text), Some((returned, printed))) if Arc::ptr_eq(text, &returned) => {
                self.output.append(&printed)
            }
            _ => self
                .output
                .push(&python::to_text(value), &here.template.source, at, false),
        }
    }

    /// Captured output as a value.
    pub(super) fn output_value(&mut self, printed: Rendered) -> Value {
        if self.autoescape {
            return Markup::value(printed.text());
        }
        let text: Arc<str> = printed.text().into();
        self.last_call = Some((text.clone(), printed));
        text.into()
    }

    pub(super) fn assign(&mut self, here: Here<'_>, target: &Target, value: Value) -> Result<()> {
        match target {
            Target::Var(var) => self.define(here, *var, value, true),
            Target::Attr(var, name) => {
                let owner = self
                    .read(here, here.template.scopes.vars[*var].slot)
                    .unwrap_or_default();
                let Some(namespace) = owner.downcast_ref::<Namespace>() else {
                    let error = Error::new("cannot assign attribute on non-namespace object");
                    return Err(error.with_hint(
                        "make it with `namespace()`, or change a dict with `do name.update(…)`",
                    ));
                };
                namespace.0.insert(name, value);
            }
            Target::Unpack(targets) => {
                let items = python::iterate(&value)?;
                if items.len() != targets.len() {
                    let amount = if items.len() > targets.len() {
                        "too many"
                    } else {
                        "not enough"
                    };
                    bail!(
                        "{amount} values to unpack (expected {}, got {})",
                        targets.len(),
                        items.len()
                    );
                }
                for (target, item) in targets.iter().zip(items) {
                    self.assign(here, target, item)?;
                }
            }
        }
        Ok(())
    }

    /// The filtered output of `body`, or how it left the enclosing loop.
    fn filtered(
        &mut self,
        here: Here<'_>,
        body: &Body,
        filters: &[Named],
    ) -> Result<Result<Value, Flow>> {
        let (printed, flow) = self.capture(|run| run.body(here, body))?;
        if flow != Flow::Next {
            return Ok(Err(flow));
        }
        let text = self.output_value(printed);
        filters
            .iter()
            .try_fold(text, |value, filter| self.apply_filter(here, value, filter))
            .map(Ok)
    }

    fn set_block(
        &mut self,
        here: Here<'_>,
        target: &Target,
        body: &Body,
        filters: &[Named],
    ) -> Result<Flow> {
        let extends = self.frames[here.frame].extends.take();
        let value = self.filtered(here, body, filters);
        self.frames[here.frame].extends = extends;
        match value? {
            Ok(value) if self.autoescape => {
                self.assign(here, target, Markup::value(value.to_string()))?
            }
            Ok(value) => self.assign(here, target, value)?,
            Err(flow) => return Ok(flow),
        }
        Ok(Flow::Next)
    }

    fn filter_block(
        &mut self,
        here: Here<'_>,
        body: &Body,
        filters: &[Named],
        at: usize,
    ) -> Result<Flow> {
        match self.filtered(here, body, filters)? {
            Ok(value) => self.emit(here, &value, at).map(|()| Flow::Next),
            Err(flow) => Ok(flow),
        }
    }

    fn capture_tag(
        &mut self,
        here: Here<'_>,
        target: &Target,
        body: &Body,
        filter: &str,
        at: usize,
    ) -> Result<()> {
        let extends = self.frames[here.frame].extends.take();
        let (body, _) = self.capture(|run| run.body(here, body))?;
        self.frames[here.frame].extends = extends;
        let module = Module {
            name: here.template.source.name.clone(),
            exports: Dict::new(),
            body,
        };
        let value = self.filter(filter, Value::object(module), Args::new());
        self.assign(here, target, self.traced(here, at, StepKind::Call, value)?)
    }

    fn with(&mut self, here: Here<'_>, bindings: &[(Target, Expr)], body: &Body) -> Result<Flow> {
        self.enter(here, body.scope);
        for (target, value) in bindings {
            let value = self.evaluate(here, value)?;
            self.assign(here, target, value)?;
        }
        self.statements(here, &body.statements)
    }

    fn autoescape_block(&mut self, here: Here<'_>, enabled: &Expr, body: &Body) -> Result<Flow> {
        let enabled = self.condition(here, enabled)?;
        self.escaping(enabled, |run| run.body(here, body))
    }

    pub(super) fn escaping<T>(&mut self, enabled: bool, body: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.autoescape, enabled);
        let result = body(self);
        self.autoescape = outer;
        result
    }
}
