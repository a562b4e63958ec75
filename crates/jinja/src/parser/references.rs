//! Tags that name another template.

use super::Parser;
use crate::Result;
use crate::ast::{Expr, Reference, StmtKind};
use crate::scope::{Mention, Scopes};

impl Parser<'_> {
    pub(super) fn extends_tag(&mut self) -> Result<StmtKind> {
        if self.place.scope != Scopes::ROOT {
            return Err(self.error("cannot use extend from a non top-level scope"));
        }
        self.expression().map(StmtKind::Extends)
    }

    pub(super) fn include_tag(&mut self) -> Result<StmtKind> {
        let name = self.expression()?;
        let ignore_missing = self.eat_pair("ignore", "missing");
        Ok(StmtKind::Include {
            from: self.reference(name, true),
            ignore_missing,
        })
    }

    pub(super) fn import_tag(&mut self, filter: Option<&'static str>) -> Result<StmtKind> {
        let name = self.expression()?;
        self.expect("as")?;
        let target = self.target_name()?;
        Ok(StmtKind::Import(
            self.reference(name, false),
            self.mention(target, Mention::Assign),
            filter,
        ))
    }

    pub(super) fn import_names_tag(&mut self) -> Result<StmtKind> {
        let template = self.expression()?;
        self.expect("import")?;
        let mut names = Vec::new();
        while !(matches!(self.word(0), "with" | "without") && self.word(1) == "context") {
            if self.word(0).starts_with('_') {
                return Err(self.error("names starting with an underline can not be imported"));
            }
            let name = self.target_name()?;
            let alias = if self.eat("as") {
                self.target_name()?
            } else {
                name
            };
            names.push((name.into(), self.mention(alias, Mention::Assign)));
            if !self.eat(",") {
                break;
            }
        }
        Ok(StmtKind::FromImport(self.reference(template, false), names))
    }

    fn reference(&mut self, name: Expr, by_default: bool) -> Reference {
        let with_context = self.eat_pair("with", "context")
            || (!self.eat_pair("without", "context") && by_default);
        Reference {
            name,
            context: with_context.then_some(self.place.scope),
        }
    }
}
