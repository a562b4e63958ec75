//! Tags for control flow and assignment.

use super::{Parser, Place};
use crate::ast::{Body, Loop, Named, Stmt, StmtKind, Target};
use crate::lexer::Token;
use crate::scope::Mention;
use crate::{Error, Result, Tag};

const TAGS: [&str; 17] = [
    "if",
    "for",
    "break",
    "continue",
    "set",
    "do",
    "print",
    "with",
    "filter",
    "autoescape",
    "macro",
    "call",
    "block",
    "extends",
    "include",
    "import",
    "from",
];

/// A target whose names are not yet mentioned, as its value is evaluated first.
enum Pattern<'s> {
    Name(&'s str),
    Attr(&'s str, &'s str),
    Unpack(Vec<Pattern<'s>>),
}

impl<'s> Parser<'s> {
    /// A tag, from its name to just before its last closing mark.
    pub(super) fn statement(&mut self, ends: &[&str]) -> Result<StmtKind> {
        let at = self.at();
        let name = self.name().map_err(|_| self.error("tag name expected"))?;
        self.chain = 0;
        let parse: fn(&mut Self) -> Result<StmtKind> = match name {
            "if" => Self::if_tag,
            "for" => Self::for_tag,
            "break" | "continue" if !self.place.in_loop => {
                return Err(self.error_at(at, format!("'{name}' outside loop")));
            }
            "break" => |_| Ok(StmtKind::Break),
            "continue" => |_| Ok(StmtKind::Continue),
            "set" => Self::set_tag,
            "do" => |parser| parser.tuple(true).map(StmtKind::Do),
            "print" => Self::print_tag,
            "with" => Self::with_tag,
            "filter" => Self::filter_tag,
            "autoescape" => Self::autoescape_tag,
            "macro" => Self::macro_tag,
            "call" => Self::call_tag,
            "block" => Self::block_tag,
            "extends" => Self::extends_tag,
            "include" => Self::include_tag,
            "import" => |parser| parser.import_tag(None),
            "from" => Self::import_names_tag,
            _ => match self.syntax.tags.iter().find(|tag| tag.name() == name) {
                Some(tag) => return self.added_tag(*tag),
                None => return Err(self.unknown_tag(name, at, ends)),
            },
        };
        parse(self)
    }

    fn unknown_tag(&self, name: &str, at: usize, ends: &[&str]) -> Error {
        let mut error = self.error_at(at, format!("Encountered unknown tag '{name}'"));
        if let Some(end) = ends.last() {
            error = error.with_hint(format!("the innermost open tag needs `{end}`"));
        }
        let added = self.syntax.tags.iter().map(|tag| tag.name());
        error.suggest(
            name,
            TAGS.into_iter()
                .chain(ends.iter().copied())
                .chain(added.collect::<Vec<&str>>()),
        )
    }

    fn added_tag(&mut self, tag: Tag) -> Result<StmtKind> {
        match tag {
            Tag::Import { filter, .. } => self.import_tag(Some(filter)),
            Tag::Capture { end, filter, .. } => {
                self.expect("as")?;
                let pattern = self.pattern(false)?;
                let place = Place {
                    in_loop: false,
                    ..self.inner_place()
                };
                let body = self.body(place, end)?;
                Ok(StmtKind::Capture(
                    self.target(&pattern, Mention::Assign),
                    body,
                    filter,
                ))
            }
            Tag::Group { end, .. } => {
                self.expect("as")?;
                Ok(StmtKind::Group(
                    self.expression()?,
                    self.body(self.place, end)?.statements,
                ))
            }
        }
    }

    fn print_tag(&mut self) -> Result<StmtKind> {
        let mut prints = Vec::new();
        while !self.at_tag_end() {
            if !prints.is_empty() {
                self.expect(",")?;
            }
            prints.push(Stmt {
                at: self.at(),
                kind: StmtKind::Print(self.expression()?),
            });
        }
        Ok(StmtKind::If(Vec::new(), prints))
    }

    fn if_tag(&mut self) -> Result<StmtKind> {
        self.within(
            Place {
                in_branch: true,
                ..self.place
            },
            |parser| {
                let mut branches = Vec::new();
                while branches.is_empty() || parser.eat("elif") {
                    branches.push((
                        parser.tuple(false)?,
                        parser.suite(&["elif", "else", "endif"])?,
                    ));
                }
                let otherwise = if parser.eat("else") {
                    parser.suite(&["endif"])?
                } else {
                    Vec::new()
                };
                parser.expect("endif")?;
                Ok(StmtKind::If(branches, otherwise))
            },
        )
    }

    fn for_tag(&mut self) -> Result<StmtKind> {
        let (at, pattern) = (self.at(), self.pattern(false)?);
        self.expect("in")?;
        let items = self.tuple(false)?;
        let around = self.inner_place();
        self.within(around, |parser| parser.loop_definition(&pattern, at))
            .map(|index| StmtKind::For(index, items))
    }

    fn loop_definition(&mut self, pattern: &Pattern<'s>, at: usize) -> Result<usize> {
        let mut filter = None;
        if self.eat("if") {
            let place = self.inner_place();
            let clause = |parser: &mut Self| {
                Ok((
                    place.scope,
                    parser.target(pattern, Mention::Parameter),
                    parser.expression()?,
                ))
            };
            filter = Some(self.within(place, clause)?);
        }
        let recursive = self.eat("recursive").then_some(self.place.scope);
        if let Some(scope) = recursive {
            self.scopes.start_frame(scope);
            self.place.in_loop = false;
        }
        let (since, place) = (
            self.special.len(),
            Place {
                in_loop: true,
                ..self.inner_place()
            },
        );
        let (target, statements) = self.within(place, |parser| {
            Ok((
                parser.target(pattern, Mention::Parameter),
                parser.suite(&["else", "endfor"])?,
            ))
        })?;
        if self.special[since..]
            .iter()
            .any(|&(name, mention)| name == "loop" && mention != Mention::Read)
        {
            return Err(self.error_at(
                at,
                "Can't assign to special loop variable in for-loop target",
            ));
        }
        let variable = match recursive {
            Some(_) => Some(self.scopes.mention(place.scope, "loop", Mention::Parameter)),
            None => self.define_if_read(place.scope, "loop", since),
        };
        let otherwise = if self.eat("else") {
            let place = self.inner_place();
            Some(self.body(place, "endfor")?)
        } else {
            self.expect("endfor").map(|()| None)?
        };
        let body = Body {
            scope: place.scope,
            statements,
        };
        self.loops.push(Loop {
            target,
            filter,
            body,
            otherwise,
            variable,
            recursive,
        });
        Ok(self.loops.len() - 1)
    }

    fn set_tag(&mut self) -> Result<StmtKind> {
        let pattern = self.pattern(true)?;
        if self.eat("=") {
            let value = self.tuple(true)?;
            return Ok(StmtKind::Set(self.target(&pattern, Mention::Assign), value));
        }
        let target = self.target(&pattern, Mention::Assign);
        let place = self.inner_place();
        let filters = if self.eat("|") {
            self.within(place, Self::filter_chain)?
        } else {
            Vec::new()
        };
        Ok(StmtKind::SetBlock(
            target,
            self.body(place, "endset")?,
            filters,
        ))
    }

    fn filter_tag(&mut self) -> Result<StmtKind> {
        let place = self.inner_place();
        let filters = self.within(place, Self::filter_chain)?;
        Ok(StmtKind::Filter(self.body(place, "endfilter")?, filters))
    }

    fn filter_chain(&mut self) -> Result<Vec<Named>> {
        let mut filters = vec![self.filter()?];
        while self.eat("|") {
            filters.push(self.filter()?);
        }
        Ok(filters)
    }

    fn with_tag(&mut self) -> Result<StmtKind> {
        let place = self.inner_place();
        let mut bindings = Vec::new();
        while !self.at_tag_end() {
            if !bindings.is_empty() {
                self.expect(",")?;
            }
            let pattern = self.pattern(false)?;
            self.expect("=")?;
            let target = self.within(place, |parser| {
                Ok(parser.target(&pattern, Mention::Parameter))
            })?;
            bindings.push((target, self.expression()?));
        }
        Ok(StmtKind::With(bindings, self.body(place, "endwith")?))
    }

    fn autoescape_tag(&mut self) -> Result<StmtKind> {
        let (enabled, place) = (self.expression()?, self.inner_place());
        Ok(StmtKind::Autoescape(
            enabled,
            self.body(place, "endautoescape")?,
        ))
    }

    /// A name that may be assigned to.
    pub(super) fn target_name(&mut self) -> Result<&'s str> {
        match self.word(0) {
            name @ ("true" | "false" | "none" | "True" | "False" | "None") => {
                Err(self.error(format!("can't assign to '{name}'")))
            }
            _ => self.name(),
        }
    }

    fn pattern(&mut self, with_attributes: bool) -> Result<Pattern<'s>> {
        let first = self.pattern_item(with_attributes)?;
        if !self.is(",") {
            return Ok(first);
        }
        let mut items = vec![first];
        while self.eat(",")
            && matches!(self.look(0), Token::Name(_) | Token::Symbol("("))
            && !self.is("in")
        {
            items.push(self.pattern_item(with_attributes)?);
        }
        Ok(Pattern::Unpack(items))
    }

    fn pattern_item(&mut self, with_attributes: bool) -> Result<Pattern<'s>> {
        if self.eat("(") {
            let inner = self.nested(|parser| parser.pattern(false))?;
            return self.expect(")").map(|()| inner);
        }
        let name = self.target_name()?;
        if self.is("[") {
            return Err(self
                .error("can't assign to an item")
                .with_hint(format!("write `do {name}.update({{key: value}})`")));
        }
        Ok(if with_attributes && self.eat(".") {
            Pattern::Attr(name, self.name()?)
        } else {
            Pattern::Name(name)
        })
    }

    fn target(&mut self, pattern: &Pattern<'s>, mention: Mention) -> Target {
        match pattern {
            Pattern::Name(name) => Target::Var(self.mention(name, mention)),
            Pattern::Attr(name, attribute) => {
                Target::Attr(self.mention(name, Mention::Read), (*attribute).into())
            }
            Pattern::Unpack(items) => Target::Unpack(
                items
                    .iter()
                    .map(|item| self.target(item, mention))
                    .collect(),
            ),
        }
    }
}
