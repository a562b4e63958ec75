//! Macros, `call` blocks and inheritance blocks.

use super::{Parser, Place};
use crate::Result;
use crate::ast::{Block, Expr, ExprKind, Function, Stmt, StmtKind};
use crate::python::is_space;
use crate::scope::{Mention, VarId};

type Parameters = Vec<(VarId, Option<Expr>)>;

impl Parser<'_> {
    pub(super) fn macro_tag(&mut self) -> Result<StmtKind> {
        let (name, place) = (
            self.target_name()?,
            self.frame_place(Some(self.place.scope)),
        );
        let parameters = self.within(place, Self::parameters)?;
        let function = self.function(Some(name), parameters, place, "endmacro")?;
        Ok(StmtKind::Macro(
            self.mention(name, Mention::Assign),
            function,
        ))
    }

    pub(super) fn call_tag(&mut self) -> Result<StmtKind> {
        let place = self.frame_place(Some(self.place.scope));
        let parameters = if self.is("(") {
            self.within(place, Self::parameters)?
        } else {
            Vec::new()
        };
        let at = self.at();
        let ExprKind::Call(callee, arguments) = *self.expression()?.kind else {
            return Err(self.error_at(at, "expected call"));
        };
        Ok(StmtKind::CallBlock(
            self.function(None, parameters, place, "endcall")?,
            callee,
            Box::new(arguments),
        ))
    }

    fn parameters(&mut self) -> Result<Parameters> {
        self.expect("(")?;
        let (mut names, mut needs_default) = (Vec::new(), false);
        self.separated(")", |parser| {
            let (at, name) = (parser.at(), parser.target_name()?);
            let default = parser.eat("=").then(|| parser.expression()).transpose()?;
            if names.contains(&name) {
                return Err(parser.error_at(at, format!("duplicate argument '{name}'")));
            }
            if needs_default && default.is_none() {
                return Err(parser.error_at(at, "non-default argument follows default argument"));
            }
            names.push(name);
            needs_default = default.is_some();
            Ok((parser.mention(name, Mention::Parameter), default))
        })
    }

    fn function(
        &mut self,
        name: Option<&str>,
        parameters: Parameters,
        place: Place,
        end: &str,
    ) -> Result<usize> {
        let since = self.special.len();
        let body = self.body(place, end)?;
        let [caller, varargs, kwargs] = ["caller", "varargs", "kwargs"].map(|name| {
            self.define_if_read(place.scope, name, since)
                .filter(|var| parameters.iter().all(|(explicit, _)| explicit != var))
        });
        self.functions.push(Function {
            name: name.map(Into::into),
            parameters,
            caller,
            varargs,
            kwargs,
            body,
        });
        Ok(self.functions.len() - 1)
    }

    pub(super) fn block_tag(&mut self) -> Result<StmtKind> {
        let (at, name) = (self.at(), self.name()?);
        if self.is("-") {
            return Err(self
                .error("a block's name cannot contain a hyphen")
                .with_hint("use an underscore"));
        }
        let (scoped, required) = (self.eat("scoped"), self.eat("required"));
        let (since, place) = (self.special.len(), self.frame_place(None));
        let body = self.body(place, "endblock")?;
        self.eat(name);
        let is_blank = |statement: &Stmt| matches!(&statement.kind, StmtKind::Text(text) if text.chars().all(is_space));
        if required && !body.statements.iter().all(is_blank) {
            return Err(self.error_at(
                at,
                "Required blocks can only contain comments or whitespace",
            ));
        }
        if self.blocks.iter().any(|block| &*block.name == name) {
            return Err(self.error_at(at, format!("block '{name}' defined twice")));
        }
        let parent = self.define_if_read(place.scope, "super", since);
        self.special.truncate(since);
        if scoped {
            // Whatever overrides the block may want an enclosing loop's variable.
            self.special.push(("loop", Mention::Read));
        }
        self.blocks.push(Block {
            name: name.into(),
            required,
            parent,
            body,
        });
        Ok(StmtKind::Block(
            self.blocks.len() - 1,
            scoped.then_some(self.place.scope),
        ))
    }
}
