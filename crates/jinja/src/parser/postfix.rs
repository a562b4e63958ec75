//! What follows a value: attributes, subscripts, calls, filters and tests.

use rsalt_value::Value;

use super::Parser;
use crate::Result;
use crate::ast::{Arguments, Expr, ExprKind, Named};
use crate::lexer::Token;

impl Parser<'_> {
    pub(super) fn primary_with_postfix(&mut self) -> Result<Expr> {
        let mut value = self.primary()?;
        loop {
            value = match self.word(0) {
                "." => self.attribute(value)?,
                "[" => self.subscript(value)?,
                "(" => self.call(value)?,
                _ => return Ok(value),
            };
        }
    }

    pub(super) fn filters_and_tests(&mut self, mut value: Expr) -> Result<Expr> {
        loop {
            value = if self.eat("|") {
                let filter = self.filter()?;
                let at = filter.at;
                self.node(ExprKind::Filter(value, filter), at)?
            } else if self.eat("is") {
                self.test(value)?
            } else if self.is("(") {
                self.call(value)?
            } else {
                return Ok(value);
            };
        }
    }

    fn attribute(&mut self, value: Expr) -> Result<Expr> {
        self.expect(".")?;
        let at = self.at();
        let kind = match self.look(0) {
            Token::Literal(Value::Int(_)) => ExprKind::Item(value, self.primary()?),
            _ => ExprKind::Attr(value, self.name()?.into()),
        };
        self.node(kind, at)
    }

    fn subscript(&mut self, value: Expr) -> Result<Expr> {
        let at = self.at();
        self.expect("[")?;
        let start = self.slice_bound()?;
        let kind = if self.eat(":") {
            let stop = self.slice_bound()?;
            let step = if self.eat(":") {
                self.slice_bound()?
            } else {
                None
            };
            ExprKind::Slice(value, [start, stop, step])
        } else {
            let mut keys = Vec::from_iter(start);
            while !keys.is_empty() && self.eat(",") {
                keys.push(self.expression()?);
            }
            let key = if keys.len() == 1 {
                keys.remove(0)
            } else {
                self.node(ExprKind::Tuple(keys), at)?
            };
            ExprKind::Item(value, key)
        };
        self.expect("]")?;
        self.node(kind, at)
    }

    fn slice_bound(&mut self) -> Result<Option<Expr>> {
        (!self.is(":") && !self.is("]"))
            .then(|| self.expression())
            .transpose()
    }

    fn call(&mut self, callee: Expr) -> Result<Expr> {
        let (at, arguments) = (callee.at, self.arguments()?);
        self.node(ExprKind::Call(callee, arguments), at)
    }

    /// The arguments in brackets, if there are any.
    fn arguments(&mut self) -> Result<Arguments> {
        let mut arguments = Arguments::default();
        if self.eat("(") {
            self.separated(")", |parser| parser.argument(&mut arguments))?;
        }
        Ok(arguments)
    }

    fn argument(&mut self, all: &mut Arguments) -> Result<()> {
        let at = self.at();
        let mut in_order = all.spread_named.is_none();
        if self.eat("*") {
            in_order &= all.spread.replace(self.expression()?).is_none();
        } else if self.eat("**") {
            all.spread_named = Some(self.expression()?);
        } else if self.word(1) == "=" {
            let name = self.name()?;
            if all.named.iter().any(|(earlier, _)| earlier == name) {
                return Err(self.error_at(at, format!("keyword argument repeated: {name}")));
            }
            self.expect("=")?;
            all.named.push((name.to_owned(), self.expression()?));
        } else {
            in_order &= all.spread.is_none() && all.named.is_empty();
            all.positional.push(self.expression()?);
        }
        if in_order {
            Ok(())
        } else {
            Err(self.error_at(
                at,
                "invalid syntax for function call expression: the arguments are out of order",
            ))
        }
    }

    /// A dotted name and its arguments.
    pub(super) fn filter(&mut self) -> Result<Named> {
        let at = self.at();
        let mut name = self.name()?.to_owned();
        while self.eat(".") {
            name.extend([".", self.name()?]);
        }
        Ok(Named {
            name,
            arguments: self.arguments()?,
            at,
        })
    }

    fn test(&mut self, value: Expr) -> Result<Expr> {
        let negated = self.eat("not");
        let mut test = self.filter()?;
        let has_brackets = self.tokens[self.index - 1].0 == Token::Symbol(")");
        match self.look(0) {
            _ if has_brackets => {}
            Token::Name("else" | "or" | "and") => {}
            Token::Name("is") => return Err(self.error("You cannot chain multiple tests with is")),
            Token::Name(_) | Token::Literal(_) | Token::Symbol("[" | "{") => {
                test.arguments
                    .positional
                    .push(self.operand(Self::primary_with_postfix)?);
            }
            _ => {}
        }
        let at = test.at;
        let test = self.node(ExprKind::Test(value, test), at)?;
        if negated {
            self.node(ExprKind::Not(test), at)
        } else {
            Ok(test)
        }
    }
}
