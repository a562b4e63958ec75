use rsalt_value::{Args, Dict, MAX_DEPTH, Value};

use super::{Here, LoopState, Run};
use crate::ast::{Arguments, Expr, ExprKind, Named};
use crate::error::bail;
use crate::objects::Markup;
use crate::python::{self, Comparison, Operator};
use crate::scope::VarId;
use crate::undefined::{Missing, Undefined, defined};
use crate::{Error, ErrorKind, Result, StepKind, builtins, limits};

impl Run<'_> {
    pub(super) fn evaluate(&mut self, here: Here<'_>, expression: &Expr) -> Result<Value> {
        let result = match &*expression.kind {
            ExprKind::Const(value) => return Ok(value.clone()),
            ExprKind::Var(var) if self.ahead.is_none() => {
                return Ok(self.variable(here, *var, expression.at));
            }
            _ => limits::check_room().and_then(|()| self.operation(here, expression)),
        };
        let result = self.placed(here, expression.at, result);
        match self.ahead {
            Some(_) => self.if_known(result),
            None => result,
        }
    }

    pub(super) fn condition(&mut self, here: Here<'_>, test: &Expr) -> Result<bool> {
        let holds = self.evaluate(here, test)?.is_truthy();
        self.placed(here, test.at, Ok(holds))
    }

    fn variable(&self, here: Here<'_>, var: VarId, at: usize) -> Value {
        let var = &here.template.scopes.vars[var];
        self.read(here, var.slot)
            .unwrap_or_else(|| self.undefined(Missing::Variable(var.name.clone(), at)))
    }

    // Each arm is one call, which keeps this frame small for deep recursion.
    fn operation(&mut self, here: Here<'_>, expression: &Expr) -> Result<Value> {
        match &*expression.kind {
            ExprKind::Const(value) => Ok(value.clone()),
            ExprKind::Var(var) => Ok(self.variable(here, *var, expression.at)),
            ExprKind::List(items) => self.evaluate_all(here, items).map(Value::from),
            ExprKind::Tuple(items) => self.evaluate_all(here, items).and_then(tuple),
            ExprKind::Dict(entries) => self.dict(here, entries),
            ExprKind::Attr(owner, name) => self
                .evaluate(here, owner)
                .and_then(|owner| self.attribute(&owner, name)),
            ExprKind::Item(owner, key) => self.subscript(here, owner, key),
            ExprKind::Slice(owner, bounds) => self.slice(here, owner, bounds),
            ExprKind::Call(callee, arguments) => {
                self.call_expression(here, callee, arguments, None)
            }
            ExprKind::Filter(value, filter) => self
                .evaluate(here, value)
                .and_then(|value| self.apply_filter(here, value, filter)),
            ExprKind::Test(value, test) => self.apply_test(here, value, test),
            ExprKind::Not(operand) => self
                .condition(here, operand)
                .map(|holds| Value::Bool(!holds)),
            ExprKind::Sign { negative, operand } => self
                .evaluate(here, operand)
                .and_then(|value| python::sign(&value, *negative)),
            ExprKind::Binary(operator, left, right) => self.binary(here, *operator, left, right),
            ExprKind::Concat(parts) => self.concat(here, parts),
            ExprKind::Compare(first, rest) => self.compare(here, first, rest),
            ExprKind::And(left, right) => self.short_circuit(here, left, right, false),
            ExprKind::Or(left, right) => self.short_circuit(here, left, right, true),
            ExprKind::Conditional {
                test,
                then,
                otherwise,
            } => self.conditional(here, test, then, otherwise.as_ref()),
        }
    }

    fn evaluate_all(&mut self, here: Here<'_>, items: &[Expr]) -> Result<Vec<Value>> {
        let mut values = Vec::with_capacity(items.len());
        for item in items {
            values.push(self.evaluate(here, item)?);
        }
        Ok(values)
    }

    fn dict(&mut self, here: Here<'_>, entries: &[(Expr, Expr)]) -> Result<Value> {
        let dict = Dict::new();
        for (key, value) in entries {
            let key = self.evaluate(here, key)?;
            dict.insert(python::hashable(&key)?, self.evaluate(here, value)?);
        }
        Ok(dict.into())
    }

    /// `owner.name`: an attribute, or else an item.
    pub(super) fn attribute(&mut self, owner: &Value, name: &str) -> Result<Value> {
        let found = self.strict_attribute(owner, name)?.or_else(|| match owner {
            Value::Dict(dict) => dict.get(name),
            _ => python::item(owner, &name.into()),
        });
        Ok(found.unwrap_or_else(|| {
            self.undefined(Missing::Member {
                owner: owner.clone(),
                key: name.into(),
            })
        }))
    }

    pub fn strict_attribute(&mut self, owner: &Value, name: &str) -> Result<Option<Value>> {
        if let Some(state) = defined(owner)?.downcast_ref::<LoopState>()
            && let Some(value) = self.loop_attribute(state, name)?
        {
            return Ok(Some(value));
        }
        Ok(self
            .block_attribute(owner, name)?
            .or_else(|| python::attribute(owner, name)))
    }

    /// `owner[key]`: an item, or else an attribute.
    pub fn item(&mut self, owner: &Value, key: &Value) -> Result<Value> {
        if key
            .downcast_ref::<Undefined>()
            .is_some_and(|key| key.strict)
            && defined(owner)?.as_dict().is_some()
        {
            defined(key)?;
        }
        let found = match (python::item(defined(owner)?, key), key.as_str()) {
            (None, Some(name)) => self.strict_attribute(owner, name)?,
            (found, _) => found,
        };
        Ok(found.unwrap_or_else(|| {
            self.undefined(Missing::Member {
                owner: owner.clone(),
                key: key.clone(),
            })
        }))
    }

    fn subscript(&mut self, here: Here<'_>, owner: &Expr, key: &Expr) -> Result<Value> {
        let (owner, key) = (self.evaluate(here, owner)?, self.evaluate(here, key)?);
        self.item(&owner, &key)
    }

    fn slice(&mut self, here: Here<'_>, owner: &Expr, bounds: &[Option<Expr>; 3]) -> Result<Value> {
        let owner = self.evaluate(here, owner)?;
        let mut numbers = [None; 3];
        for (number, bound) in numbers.iter_mut().zip(bounds) {
            let value = bound
                .as_ref()
                .map(|bound| self.evaluate(here, bound))
                .transpose()?;
            *number = value
                .filter(|value| !value.is_none())
                .as_ref()
                .map(crate::params::int)
                .transpose()?;
        }
        python::slice(&owner, numbers)
    }

    fn binary(
        &mut self,
        here: Here<'_>,
        operator: Operator,
        left: &Expr,
        right: &Expr,
    ) -> Result<Value> {
        operator.apply(&self.evaluate(here, left)?, &self.evaluate(here, right)?)
    }

    fn concat(&mut self, here: Here<'_>, parts: &[Expr]) -> Result<Value> {
        let parts = self.evaluate_all(here, parts)?;
        python::join("", &parts, self.autoescape && parts.iter().any(Markup::is))
    }

    fn compare(
        &mut self,
        here: Here<'_>,
        first: &Expr,
        rest: &[(Comparison, Expr)],
    ) -> Result<Value> {
        let mut left = self.evaluate(here, first)?;
        for (comparison, right) in rest {
            let right = self.evaluate(here, right)?;
            if !comparison.holds(&left, &right)? {
                return Ok(false.into());
            }
            left = right;
        }
        Ok(true.into())
    }

    fn short_circuit(
        &mut self,
        here: Here<'_>,
        left: &Expr,
        right: &Expr,
        stop_at: bool,
    ) -> Result<Value> {
        let value = self.evaluate(here, left)?;
        if self.placed(here, left.at, Ok(value.is_truthy()))? == stop_at {
            Ok(value)
        } else {
            self.evaluate(here, right)
        }
    }

    fn conditional(
        &mut self,
        here: Here<'_>,
        test: &Expr,
        then: &Expr,
        otherwise: Option<&Expr>,
    ) -> Result<Value> {
        match if self.condition(here, test)? {
            Some(then)
        } else {
            otherwise
        } {
            Some(chosen) => self.evaluate(here, chosen),
            // Never strict, so that `{{ "," if more }}` prints nothing.
            None => Ok(Undefined::value(
                Missing::Described("an inline if-expression was false and has no else".into()),
                false,
            )),
        }
    }

    pub(super) fn arguments(&mut self, here: Here<'_>, arguments: &Arguments) -> Result<Args> {
        let mut args = Args::from(self.evaluate_all(here, &arguments.positional)?);
        if let Some(spread) = &arguments.spread {
            args.positional
                .extend(python::iterate(&self.evaluate(here, spread)?)?);
        }
        for (name, value) in &arguments.named {
            args.named.insert(name.clone(), self.evaluate(here, value)?);
        }
        if let Some(spread) = &arguments.spread_named {
            add_named(&mut args, &self.evaluate(here, spread)?)?;
        }
        Ok(args)
    }

    pub(super) fn apply_filter(
        &mut self,
        here: Here<'_>,
        value: Value,
        filter: &Named,
    ) -> Result<Value> {
        let args = self.arguments(here, &filter.arguments)?;
        let result = self.filter(&filter.name, value, args);
        self.traced(here, filter.at, StepKind::Call, result)
    }

    fn apply_test(&mut self, here: Here<'_>, value: &Expr, test: &Named) -> Result<Value> {
        let (value, args) = (
            self.evaluate(here, value)?,
            self.arguments(here, &test.arguments)?,
        );
        self.test(&test.name, value, args).map(Value::Bool)
    }

    pub fn filter(&mut self, name: &str, value: Value, args: Args) -> Result<Value> {
        let environment = self.environment;
        let added = &environment.filters;
        match (added.get(name), builtins::filter(name)) {
            (Some(filter), _) => {
                limits::check_room().and_then(|()| filter(environment, value, args))
            }
            (_, Some(filter)) => limits::check_room()
                .and_then(|()| filter(self, value, args))
                .map_err(|error| error.inside("filter", name)),
            _ => Err(unknown(
                "filter",
                name,
                added.keys(),
                builtins::filter_names(),
            )),
        }
    }

    pub fn test(&mut self, name: &str, value: Value, args: Args) -> Result<bool> {
        let added = &self.environment.tests;
        match (added.get(name), builtins::test(name)) {
            (Some(test), _) => test(self.environment, value, args),
            (_, Some(test)) => test(self, value, args).map_err(|error| error.inside("test", name)),
            _ => Err(unknown("test", name, added.keys(), builtins::test_names())),
        }
    }
}

fn unknown<'a>(
    kind: &str,
    name: &str,
    added: impl Iterator<Item = &'a String>,
    built_in: impl Iterator<Item = &'static str>,
) -> Error {
    let known = added.cloned().chain(built_in.map(str::to_owned));
    Error::of_kind(ErrorKind::Syntax, format!("No {kind} named '{name}'")).suggest(name, known)
}

fn add_named(args: &mut Args, spread: &Value) -> Result<()> {
    let Some(entries) = defined(spread)?.as_dict() else {
        bail!(
            "argument after ** must be a mapping, not {}",
            spread.type_name()
        )
    };
    for (name, value) in entries {
        let name = name.as_str().ok_or("keywords must be strings")?;
        if args.named.insert(name.to_owned(), value).is_some() {
            bail!("got multiple values for keyword argument '{name}'");
        }
    }
    Ok(())
}

/// Unlike lists, tuples are freed by recursion, so a loop must not nest them without end.
fn tuple(items: Vec<Value>) -> Result<Value> {
    fn check(items: &[Value], depth: usize, seen: &mut usize) -> Result<()> {
        *seen += 1;
        limits::check(depth, MAX_DEPTH, "levels of nested tuples")
            .and_then(|()| limits::check_items(*seen))?;
        items.iter().try_for_each(|item| match item {
            Value::Tuple(inner) => check(inner, depth + 1, seen),
            _ => Ok(()),
        })
    }
    check(&items, 1, &mut 0).map(|()| Value::Tuple(items.into()))
}
