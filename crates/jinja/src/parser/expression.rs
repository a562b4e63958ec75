//! Operators and literals.

use rsalt_value::Value;

use super::Parser;
use crate::ast::{Expr, ExprKind};
use crate::lexer::Token;
use crate::python::{Comparison, Operator};
use crate::scope::Mention;
use crate::{Result, limits};

/// How tightly an operator binds, loosest first.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Level {
    Or,
    And,
    Not,
    Compare,
    Sum,
    Concat,
    Product,
    Power,
    Unary,
}

impl Parser<'_> {
    pub(super) fn node(&mut self, kind: ExprKind, at: usize) -> Result<Expr> {
        self.chain += 1;
        limits::check(
            self.chain,
            limits::MAX_CHAIN,
            "chained operations in one expression",
        )
        .map_err(|error| error.at(self.source.locate(at)))?;
        Ok(Expr {
            kind: Box::new(kind),
            at,
        })
    }

    /// Parses an operand, whose height is measured apart from that of its siblings.
    pub(super) fn operand(
        &mut self,
        parse: impl FnOnce(&mut Self) -> Result<Expr>,
    ) -> Result<Expr> {
        let siblings = std::mem::take(&mut self.chain);
        let operand = self.nested(parse)?;
        self.chain = self.chain.max(siblings);
        Ok(operand)
    }

    /// One expression, or several with commas and no brackets, as a whole tag holds.
    pub(super) fn tuple(&mut self, conditional: bool) -> Result<Expr> {
        self.chain = 0;
        self.tuple_items(conditional)
    }

    fn tuple_items(&mut self, conditional: bool) -> Result<Expr> {
        let at = self.at();
        let item = |parser: &mut Self| {
            if conditional {
                parser.expression()
            } else {
                parser.operators(Level::Or)
            }
        };
        let first = item(self)?;
        if !self.is(",") {
            return Ok(first);
        }
        let mut items = vec![first];
        while self.eat(",")
            && !self.is(")")
            && !matches!(self.look(0), Token::TagEnd | Token::PrintEnd)
        {
            items.push(item(self)?);
        }
        self.node(ExprKind::Tuple(items), at)
    }

    pub(super) fn expression(&mut self) -> Result<Expr> {
        self.operand(|parser| {
            let mut then = parser.climb(Level::Or)?;
            while parser.eat("if") {
                let (at, test) = (then.at, parser.operators(Level::Or)?);
                let otherwise = parser
                    .eat("else")
                    .then(|| parser.expression())
                    .transpose()?;
                then = parser.node(
                    ExprKind::Conditional {
                        test,
                        then,
                        otherwise,
                    },
                    at,
                )?;
            }
            Ok(then)
        })
    }

    fn operators(&mut self, loosest: Level) -> Result<Expr> {
        self.operand(|parser| parser.climb(loosest))
    }

    fn climb(&mut self, loosest: Level) -> Result<Expr> {
        let at = self.at();
        let mut left = if loosest <= Level::Not && self.eat("not") {
            let operand = self.operators(Level::Not)?;
            self.node(ExprKind::Not(operand), at)?
        } else {
            let operand = self.signed()?;
            self.filters_and_tests(operand)?
        };
        while let Some(level) = self.next_level().filter(|level| *level >= loosest) {
            left = self.infix(left, level)?;
        }
        Ok(left)
    }

    fn next_level(&self) -> Option<Level> {
        Some(match self.word(0) {
            "or" => Level::Or,
            "and" => Level::And,
            "+" | "-" => Level::Sum,
            "~" => Level::Concat,
            "*" | "/" | "//" | "%" => Level::Product,
            "**" => Level::Power,
            _ => self.next_comparison().map(|_| Level::Compare)?,
        })
    }

    fn next_comparison(&self) -> Option<Comparison> {
        Comparison::from_symbol(if self.is("not") && self.word(1) == "in" {
            "not in"
        } else {
            self.word(0)
        })
    }

    fn infix(&mut self, left: Expr, level: Level) -> Result<Expr> {
        let at = self.at();
        let kind = if level == Level::Compare {
            let mut rest = Vec::new();
            while let Some(comparison) = self.next_comparison() {
                self.index += 1 + usize::from(comparison == Comparison::NotIn);
                rest.push((comparison, self.operators(Level::Sum)?));
            }
            ExprKind::Compare(left, rest)
        } else if level == Level::Concat {
            let mut parts = vec![left];
            while self.eat("~") {
                parts.push(self.operators(Level::Product)?);
            }
            ExprKind::Concat(parts)
        } else {
            let operator = Operator::from_symbol(self.word(0));
            self.index += 1;
            let right = self.operators(match level {
                Level::Or => Level::And,
                Level::And => Level::Not,
                Level::Sum => Level::Concat,
                Level::Product => Level::Power,
                _ => Level::Unary,
            })?;
            match operator {
                Some(operator) => ExprKind::Binary(operator, left, right),
                None if level == Level::Or => ExprKind::Or(left, right),
                None => ExprKind::And(left, right),
            }
        };
        self.node(kind, at)
    }

    fn signed(&mut self) -> Result<Expr> {
        let (at, negative) = (self.at(), self.is("-"));
        if self.eat("-") || self.eat("+") {
            let operand = self.operand(Self::signed)?;
            return self.node(ExprKind::Sign { negative, operand }, at);
        }
        self.primary_with_postfix()
    }

    pub(super) fn primary(&mut self) -> Result<Expr> {
        let (token, at) = (self.look(0).clone(), self.at());
        self.index += 1;
        let kind = match token {
            Token::Name("true" | "True") => ExprKind::Const(true.into()),
            Token::Name("false" | "False") => ExprKind::Const(false.into()),
            Token::Name("none" | "None") => ExprKind::Const(Value::None),
            Token::Name(name) => ExprKind::Var(self.mention(name, Mention::Read)),
            Token::Literal(Value::Str(first)) => ExprKind::Const(self.adjacent_strings(&first)),
            Token::Literal(number) => ExprKind::Const(number),
            Token::Symbol("(") if self.eat(")") => ExprKind::Tuple(Vec::new()),
            Token::Symbol("(") => {
                let inner = self.tuple_items(true)?;
                return self.expect(")").map(|()| inner);
            }
            Token::Symbol("[") => ExprKind::List(self.separated("]", Self::expression)?),
            Token::Symbol("{") => ExprKind::Dict(self.separated("}", |parser| {
                let key = parser.expression()?;
                parser.expect(":")?;
                Ok((key, parser.expression()?))
            })?),
            _ => {
                self.index -= 1;
                return Err(self.expected("an expression"));
            }
        };
        self.node(kind, at)
    }

    fn adjacent_strings(&mut self, first: &str) -> Value {
        let mut text = first.to_owned();
        while let Token::Literal(Value::Str(more)) = self.look(0) {
            text.push_str(more);
            self.index += 1;
        }
        text.into()
    }

    /// Items with commas between them, and perhaps after them, up to and with `closer`.
    pub(super) fn separated<T>(
        &mut self,
        closer: &str,
        mut item: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        let mut items = Vec::new();
        while !self.eat(closer) {
            items.push(item(self)?);
            if !self.is(closer) {
                self.expect(",")?;
            }
        }
        Ok(items)
    }
}
