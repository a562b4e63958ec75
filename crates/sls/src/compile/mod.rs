//! The compiler: SLS files become high data, and high data becomes chunks in run order.

mod chunk;
mod cycles;
mod declare;
mod extend;
mod gather;
mod high;
mod invert;
mod link;
mod lower;
mod names;
mod order;
mod single;

use rsalt_diagnostic::Diagnostics;
use rsalt_value::Value;

pub use self::chunk::{Chunk, MissingListen, Requisite, RequisiteKind, lowstate};
use self::gather::Gathered;
pub use self::high::High;
use crate::Context;
use crate::top::Matches;

/// Renders the matched SLS files and all that they include. `extend`, `exclude`, `use` and the
/// `_in` requisites are carried out, as in salt-ssh's `state.show_sls`.
///
/// An item of `exclude` is an SLS name, `{sls: name}` or `{id: name}`.
pub fn high(context: &Context, matches: &Matches, exclude: &[Value]) -> Result<High, Diagnostics> {
    let mut errors = Diagnostics::default();
    let high =
        gather::gather(context, matches, &mut errors)?.resolve(context, exclude, &mut errors);
    errors.or_ok(high)
}

/// The high data as it is written, with `__extend__` and `__exclude__` still in it, as in
/// `state.show_highstate`.
pub fn written(context: &Context, matches: &Matches) -> Result<Value, Diagnostics> {
    let mut errors = Diagnostics::default();
    let gathered = gather::gather(context, matches, &mut errors)?;
    errors.or_ok(gathered.to_value())
}

/// [`high`] and [`High::lower`] in one, which finds the errors of both in one run.
pub fn chunks(
    context: &Context,
    matches: &Matches,
    exclude: &[Value],
    has_watch: &dyn Fn(&str) -> bool,
) -> Result<Vec<Chunk>, Diagnostics> {
    let compiled = attempt(context, matches, exclude, has_watch);
    compiled.errors.or_ok(compiled.chunks)
}

/// As much of a tree as compiles. The chunks are fit to run only if there are no errors.
#[derive(Default)]
pub struct Attempt {
    pub chunks: Vec<Chunk>,
    pub errors: Diagnostics,
    /// What Salt accepts in silence, although it has no effect.
    pub warnings: Diagnostics,
}

/// As [`chunks`], for a check that wants to look at the sound part of a broken tree.
pub fn attempt(
    context: &Context,
    matches: &Matches,
    exclude: &[Value],
    has_watch: &dyn Fn(&str) -> bool,
) -> Attempt {
    let mut errors = Diagnostics::default();
    match gather::gather(context, matches, &mut errors) {
        Ok(gathered) => {
            let high = gathered.resolve(context, exclude, &mut errors);
            let chunks = lower::lower(&high, context, has_watch, &mut errors);
            Attempt {
                chunks,
                errors,
                warnings: high.warnings,
            }
        }
        Err(error) => Attempt {
            errors: error.into(),
            ..Attempt::default()
        },
    }
}

impl High {
    /// High data that comes from no file, as for `state.high` and `state.single`.
    pub fn from_value(context: &Context, data: &Value) -> Result<Self, Diagnostics> {
        let mut errors = Diagnostics::default();
        let high =
            Gathered::from_value(context, data, &mut errors).resolve(context, &[], &mut errors);
        errors.or_ok(high)
    }

    /// One chunk for each state and name, in the order in which they run.
    ///
    /// `has_watch` tells whether a state module reacts to `watch`. For any other, `watch` is
    /// `require`.
    pub fn lower(
        &self,
        context: &Context,
        has_watch: &dyn Fn(&str) -> bool,
    ) -> Result<Vec<Chunk>, Diagnostics> {
        let mut errors = Diagnostics::default();
        let chunks = lower::lower(self, context, has_watch, &mut errors);
        errors.or_ok(chunks)
    }
}

/// Whether the `disabled_requisites` setting names this requisite.
fn is_disabled(context: &Context, requisite: &str) -> bool {
    context
        .list_option("disabled_requisites")
        .iter()
        .any(|name| name == requisite)
}
