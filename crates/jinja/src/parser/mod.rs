//! Turns tokens into a [`Template`], noting every mention of a variable on the way.

mod definitions;
mod expression;
mod postfix;
mod references;
mod statement;

use std::fmt::Display;
use std::sync::Arc;

use crate::ast::{Block, Body, Function, Loop, Stmt, StmtKind};
use crate::lexer::{Token, tokenize};
use crate::scope::{Mention, ScopeId, Scopes, VarId};
use crate::source::Source;
use crate::{Error, ErrorKind, Result, Syntax, Template, limits};

pub(crate) fn parse(source: &Arc<Source>, syntax: &Syntax) -> Result<Template> {
    let mut scopes = Scopes::default();
    let place = Place {
        scope: scopes.add(None, true),
        in_branch: false,
        in_loop: false,
    };
    let (tokens, lexed) = tokenize(source, syntax);
    let mut parser = Parser {
        source,
        syntax,
        tokens,
        index: 0,
        nesting: 0,
        chain: 0,
        place,
        special: Vec::new(),
        scopes,
        blocks: Vec::new(),
        functions: Vec::new(),
        loops: Vec::new(),
    };
    let statements = parser.statements(&[]);
    if parser.index >= parser.tokens.len() {
        lexed?;
    }
    let root = Body {
        scope: place.scope,
        statements: statements?,
    };
    let Parser {
        mut scopes,
        blocks,
        functions,
        loops,
        ..
    } = parser;
    scopes.bind();
    Ok(Template {
        source: source.clone(),
        root,
        blocks,
        functions,
        loops,
        scopes,
    })
}

#[derive(Clone, Copy)]
struct Place {
    scope: ScopeId,
    in_branch: bool,
    in_loop: bool,
}

struct Parser<'s> {
    source: &'s Source,
    syntax: &'s Syntax,
    tokens: Vec<(Token<'s>, usize)>,
    index: usize,
    nesting: usize,
    /// The height of the expression being built.
    chain: usize,
    place: Place,
    /// Mentions of the names that a macro, loop or block defines only if its body reads them.
    special: Vec<(&'s str, Mention)>,
    scopes: Scopes,
    blocks: Vec<Block>,
    functions: Vec<Function>,
    loops: Vec<Loop>,
}

impl<'s> Parser<'s> {
    fn look(&self, ahead: usize) -> &Token<'s> {
        self.tokens
            .get(self.index + ahead)
            .map_or(&Token::End, |(token, _)| token)
    }

    fn at(&self) -> usize {
        self.tokens
            .get(self.index)
            .map_or(self.source.text.len(), |(_, at)| *at)
    }

    /// The name or symbol `ahead` tokens on, or nothing.
    fn word(&self, ahead: usize) -> &'s str {
        match self.look(ahead) {
            Token::Name(word) | Token::Symbol(word) => word,
            _ => "",
        }
    }

    fn is(&self, word: &str) -> bool {
        self.word(0) == word
    }

    fn at_tag_end(&self) -> bool {
        matches!(self.look(0), Token::TagEnd)
    }

    fn eat(&mut self, word: &str) -> bool {
        let found = self.is(word);
        self.index += usize::from(found);
        found
    }

    fn eat_pair(&mut self, first: &str, second: &str) -> bool {
        self.word(1) == second && self.eat(first) && self.eat(second)
    }

    fn error_at(&self, at: usize, message: impl Display) -> Error {
        Error::of_kind(ErrorKind::Syntax, message).at(self.source.locate(at))
    }

    fn error(&self, message: impl Display) -> Error {
        self.error_at(self.at(), message)
    }

    fn expected(&self, what: &str) -> Error {
        let error = self.error(format!("expected {what}, got {}", self.look(0).describe()));
        let is_nested_print = |first: usize| {
            self.tokens
                .get(first..first + 2)
                .is_some_and(|pair| pair.iter().all(|(token, _)| *token == Token::Symbol("{")))
        };
        if (1..=3).any(|back| is_nested_print(self.index.saturating_sub(back))) {
            return error.with_hint("inside a tag, write a variable without `{{ }}`");
        }
        error
    }

    fn expect(&mut self, word: &str) -> Result<()> {
        if self.eat(word) {
            Ok(())
        } else {
            Err(self.expected(&format!("token '{word}'")))
        }
    }

    fn expect_token(&mut self, token: &Token<'s>) -> Result<()> {
        if self.look(0) != token {
            return Err(self.expected(&format!("token {}", token.describe())));
        }
        self.index += 1;
        Ok(())
    }

    fn name(&mut self) -> Result<&'s str> {
        let &Token::Name(name) = self.look(0) else {
            return Err(self.expected("token 'name'"));
        };
        self.index += 1;
        Ok(name)
    }

    fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.nesting += 1;
        limits::check(
            self.nesting,
            limits::MAX_NESTING,
            "levels of nested tags and brackets",
        )
        .and_then(|()| limits::check_room())
        .map_err(|error| error.at(self.source.locate(self.at())))?;
        let result = parse(self);
        self.nesting -= 1;
        result
    }

    fn within<T>(&mut self, place: Place, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let outer = std::mem::replace(&mut self.place, place);
        let result = parse(self);
        self.place = outer;
        result
    }

    /// A new scope in the current frame.
    fn inner_place(&mut self) -> Place {
        Place {
            scope: self.scopes.add(Some(self.place.scope), false),
            in_branch: false,
            ..self.place
        }
    }

    fn frame_place(&mut self, parent: Option<ScopeId>) -> Place {
        Place {
            scope: self.scopes.add(parent, true),
            in_branch: false,
            in_loop: false,
        }
    }

    fn mention(&mut self, name: &'s str, mention: Mention) -> VarId {
        if matches!(name, "caller" | "varargs" | "kwargs" | "loop" | "super") {
            self.special.push((name, mention));
        }
        let conditional = mention == Mention::Assign && self.place.in_branch;
        self.scopes.mention(
            self.place.scope,
            name,
            if conditional {
                Mention::AssignInBranch
            } else {
                mention
            },
        )
    }

    /// Defines `name` in `scope` if, from the special mention `since` on, it is first read.
    fn define_if_read(&mut self, scope: ScopeId, name: &str, since: usize) -> Option<VarId> {
        let (_, first) = self.special[since..]
            .iter()
            .find(|(mentioned, _)| *mentioned == name)?;
        (*first == Mention::Read).then(|| self.scopes.mention(scope, name, Mention::Parameter))
    }

    /// Statements up to a tag named in `ends`, whose name is then the next token.
    fn statements(&mut self, ends: &[&str]) -> Result<Vec<Stmt>> {
        let opened_at = self.tokens[..self.index]
            .iter()
            .rev()
            .find(|(token, _)| *token == Token::TagStart)
            .map_or(0, |(_, at)| *at);
        let mut statements = Vec::new();
        loop {
            let (token, at) = (self.look(0).clone(), self.at());
            self.index += 1;
            let kind = match token {
                Token::Text(text) => {
                    self.text(text, at, &mut statements);
                    continue;
                }
                Token::PrintStart => {
                    let value = self.tuple(true)?;
                    self.expect_token(&Token::PrintEnd)?;
                    StmtKind::Print(value)
                }
                Token::TagStart if ends.contains(&self.word(0)) => return Ok(statements),
                Token::TagStart => {
                    let kind = self.nested(|parser| parser.statement(ends))?;
                    self.expect_token(&Token::TagEnd)?;
                    kind
                }
                _ => match ends.last() {
                    Some(end) => {
                        return Err(self.error_at(
                            opened_at,
                            format!("Unexpected end of template: this tag has no '{end}'"),
                        ));
                    }
                    None => return Ok(statements),
                },
            };
            statements.push(Stmt { kind, at });
        }
    }

    fn text(&self, text: &str, mut at: usize, statements: &mut Vec<Stmt>) {
        let newline = &self.syntax.newline_sequence;
        if newline == "\n" {
            return statements.push(Stmt {
                kind: StmtKind::Text(text.into()),
                at,
            });
        }
        // Line by line, so that offsets in the output still match those in the source.
        for line in text.split_inclusive('\n') {
            statements.push(Stmt {
                kind: StmtKind::Text(line.replace('\n', newline).into()),
                at,
            });
            at += line.len();
        }
    }

    /// The end of the current tag, then [`Parser::statements`].
    fn suite(&mut self, ends: &[&str]) -> Result<Vec<Stmt>> {
        self.eat(":");
        self.expect_token(&Token::TagEnd)?;
        self.statements(ends)
    }

    /// The end of the current tag, and everything up to and with the name `end`.
    fn body(&mut self, place: Place, end: &str) -> Result<Body> {
        let statements = self.within(place, |parser| parser.suite(&[end]))?;
        self.expect(end)?;
        Ok(Body {
            scope: place.scope,
            statements,
        })
    }
}
