//! Goes on past a statement that waits for a value, to find the templates that are loaded whatever
//! that value is. See [`Environment::look_ahead`](crate::Environment::look_ahead).

use rsalt_value::{Object, Value};

use super::statement::Flow;
use super::{Here, Run};
use crate::ast::{Body, Expr, ExprKind, Stmt, StmtKind, Target};
use crate::environment::Misses;
use crate::scope::VarId;
use crate::{Error, Result};

/// The methods that change their list, dict or set.
#[rustfmt::skip]
const MUTATORS: [&str; 12] = [
    "add", "append", "clear", "discard", "extend", "insert", "pop", "remove", "reverse", "setdefault",
    "sort", "update",
];

pub(super) struct LookAhead {
    misses: Misses,
    misses_seen: usize,
    /// Whether the error that is on its way up comes of a value that is not known.
    is_waiting: bool,
    skipped: usize,
}

/// The value of a variable that a skipped statement may have set.
struct Unknown;

impl Object for Unknown {
    fn type_name(&self) -> &str {
        "Unknown"
    }
}

impl LookAhead {
    pub fn new(misses: &Misses) -> Self {
        Self {
            misses_seen: misses(),
            misses: misses.clone(),
            is_waiting: false,
            skipped: 0,
        }
    }

    fn has_missed(&mut self) -> bool {
        let now = (self.misses)();
        std::mem::replace(&mut self.misses_seen, now) != now
    }

    fn wait(&mut self) -> Error {
        self.is_waiting = true;
        Error::new("this needs a value that is not known yet")
    }
}

impl Run<'_> {
    /// An expression's result, unless it rests on a value that is not known.
    pub(super) fn if_known(&mut self, result: Result<Value>) -> Result<Value> {
        let Some(ahead) = &mut self.ahead else {
            return result;
        };
        let is_unknown = |value: &Value| value.downcast_ref::<Unknown>().is_some();
        if ahead.has_missed() || result.as_ref().is_ok_and(is_unknown) {
            return Err(ahead.wait());
        }
        result
    }

    pub(super) fn skipped(&self) -> usize {
        self.ahead.as_ref().map_or(0, |ahead| ahead.skipped)
    }

    /// Fails if the output has a gap, since [`Run::skipped`] gave `before`.
    pub(super) fn require_whole(&mut self, before: usize) -> Result<()> {
        match &mut self.ahead {
            Some(ahead) if ahead.skipped > before => Err(ahead.wait()),
            _ => Ok(()),
        }
    }

    /// How a statement ended, or else that it is skipped.
    pub(super) fn or_skip(
        &mut self,
        here: Here<'_>,
        statement: &Stmt,
        flow: Result<Flow>,
    ) -> Result<Flow> {
        let Some(ahead) = &mut self.ahead else {
            return flow;
        };
        if !ahead.has_missed() && !ahead.is_waiting {
            return flow;
        }
        let mut assigned = Vec::new();
        if !only_assigns(here, statement, false, &mut assigned) {
            return Err(ahead.wait());
        }
        ahead.is_waiting = false;
        ahead.skipped += 1;
        for var in assigned {
            self.define(here, var, Value::object(Unknown), true);
        }
        Ok(Flow::Next)
    }
}

/// Whether all that a statement can do, but print, is to set variables. Those of its own scope
/// join `assigned`. `in_loop` says that a `break` would stay within what is skipped.
fn only_assigns(
    here: Here<'_>,
    statement: &Stmt,
    in_loop: bool,
    assigned: &mut Vec<VarId>,
) -> bool {
    let all = |statements: &[Stmt], in_loop: bool, assigned: &mut Vec<VarId>| {
        let mut statements = statements.iter();
        statements.all(|statement| only_assigns(here, statement, in_loop, assigned))
    };
    let scoped = |body: &Body, in_loop: bool| all(&body.statements, in_loop, &mut Vec::new());
    match &statement.kind {
        StmtKind::Text(_) | StmtKind::Include { .. } | StmtKind::Block(..) => true,
        StmtKind::Do(_) | StmtKind::Extends(_) => false,
        StmtKind::Break | StmtKind::Continue => in_loop,
        StmtKind::Print(value) => !mutates(value),
        StmtKind::If(branches, otherwise) => {
            let mut bodies = branches.iter().map(|(_, body)| body).chain([otherwise]);
            bodies.all(|body| all(body, in_loop, assigned))
        }
        StmtKind::Group(_, body) => all(body, in_loop, assigned),
        StmtKind::For(index, _) => {
            let definition = &here.template.loops[*index];
            let otherwise = definition.otherwise.as_ref();
            scoped(&definition.body, true) && otherwise.is_none_or(|body| scoped(body, in_loop))
        }
        StmtKind::Set(target, value) => !mutates(value) && are_variables(here, target, assigned),
        StmtKind::SetBlock(target, body, _) | StmtKind::Capture(target, body, _) => {
            scoped(body, in_loop) && are_variables(here, target, assigned)
        }
        StmtKind::Filter(body, _) | StmtKind::With(_, body) | StmtKind::Autoescape(_, body) => {
            scoped(body, in_loop)
        }
        StmtKind::CallBlock(function, ..) => {
            scoped(&here.template.functions[*function].body, false)
        }
        StmtKind::Macro(var, _) | StmtKind::Import(_, var, _) => {
            assigned.push(*var);
            true
        }
        StmtKind::FromImport(_, names) => {
            assigned.extend(names.iter().map(|(_, var)| *var));
            true
        }
    }
}

fn are_variables(here: Here<'_>, target: &Target, assigned: &mut Vec<VarId>) -> bool {
    match target {
        // `set _ = …` is the older way to write `do`.
        Target::Var(var) => {
            assigned.push(*var);
            &*here.template.scopes.vars[*var].name != "_"
        }
        Target::Attr(..) => false,
        Target::Unpack(targets) => (targets.iter()).all(|it| are_variables(here, it, assigned)),
    }
}

fn mutates(value: &Expr) -> bool {
    let ExprKind::Call(callee, _) = &*value.kind else {
        return false;
    };
    matches!(&*callee.kind, ExprKind::Attr(_, name) if MUTATORS.contains(&&**name))
}
