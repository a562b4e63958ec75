//! The parsed form of a template. Every `at` is a byte offset into its source.

use std::sync::Arc;

use rsalt_value::Value;

use crate::python::{Comparison, Operator};
use crate::scope::{ScopeId, VarId};

pub(crate) struct Expr {
    pub kind: Box<ExprKind>,
    pub at: usize,
}

pub(crate) enum ExprKind {
    Const(Value),
    Var(VarId),
    List(Vec<Expr>),
    Tuple(Vec<Expr>),
    Dict(Vec<(Expr, Expr)>),
    Attr(Expr, Arc<str>),
    Item(Expr, Expr),
    Slice(Expr, [Option<Expr>; 3]),
    Call(Expr, Arguments),
    Filter(Expr, Named),
    Test(Expr, Named),
    Not(Expr),
    Sign {
        negative: bool,
        operand: Expr,
    },
    Binary(Operator, Expr, Expr),
    Concat(Vec<Expr>),
    Compare(Expr, Vec<(Comparison, Expr)>),
    And(Expr, Expr),
    Or(Expr, Expr),
    Conditional {
        test: Expr,
        then: Expr,
        otherwise: Option<Expr>,
    },
}

#[derive(Default)]
pub(crate) struct Arguments {
    pub positional: Vec<Expr>,
    pub named: Vec<(String, Expr)>,
    /// `*list`
    pub spread: Option<Expr>,
    /// `**dict`
    pub spread_named: Option<Expr>,
}

/// A filter or test with its arguments.
pub(crate) struct Named {
    pub name: String,
    pub arguments: Arguments,
    pub at: usize,
}

pub(crate) enum Target {
    Var(VarId),
    /// `namespace.name`
    Attr(VarId, Arc<str>),
    Unpack(Vec<Target>),
}

pub(crate) struct Stmt {
    pub kind: StmtKind,
    pub at: usize,
}

pub(crate) enum StmtKind {
    Text(Box<str>),
    Print(Expr),
    Do(Expr),
    /// Conditions with their bodies, then the `else` body.
    If(Vec<(Expr, Vec<Stmt>)>, Vec<Stmt>),
    /// An index into the template's loops.
    For(usize, Expr),
    Break,
    Continue,
    Set(Target, Expr),
    SetBlock(Target, Body, Vec<Named>),
    Capture(Target, Body, &'static str),
    Filter(Body, Vec<Named>),
    With(Vec<(Target, Expr)>, Body),
    Autoescape(Expr, Body),
    Group(Expr, Vec<Stmt>),
    /// An index into the template's functions.
    Macro(VarId, usize),
    CallBlock(usize, Expr, Box<Arguments>),
    Include {
        from: Reference,
        ignore_missing: bool,
    },
    Import(Reference, VarId, Option<&'static str>),
    FromImport(Reference, Vec<(Arc<str>, VarId)>),
    Extends(Expr),
    /// An index into the template's blocks, and the scope that a `scoped` block sees.
    Block(usize, Option<ScopeId>),
}

/// Statements with variables of their own.
pub(crate) struct Body {
    pub scope: ScopeId,
    pub statements: Vec<Stmt>,
}

/// Another template, and the scope that it sees if it is given the context.
pub(crate) struct Reference {
    pub name: Expr,
    pub context: Option<ScopeId>,
}

pub(crate) struct Loop {
    pub target: Target,
    /// The `if` clause, which binds the target again in a scope of its own.
    pub filter: Option<(ScopeId, Target, Expr)>,
    pub body: Body,
    pub otherwise: Option<Body>,
    /// `loop`, if the body uses it.
    pub variable: Option<VarId>,
    /// The scope whose frame each level of a `recursive` loop gets.
    pub recursive: Option<ScopeId>,
}

/// A macro, or the body of a `call` block.
pub(crate) struct Function {
    pub name: Option<Arc<str>>,
    pub parameters: Vec<(VarId, Option<Expr>)>,
    pub caller: Option<VarId>,
    pub varargs: Option<VarId>,
    pub kwargs: Option<VarId>,
    pub body: Body,
}

pub(crate) struct Block {
    pub name: Arc<str>,
    pub required: bool,
    pub parent: Option<VarId>,
    pub body: Body,
}
