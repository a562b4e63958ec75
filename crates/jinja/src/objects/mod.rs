//! The values that templates make beyond plain data.

mod callables;
mod collections;
mod helpers;
mod markup;
mod set;

pub use callables::context_function;
pub(crate) use callables::{Builtin, ContextFunction, Method};
pub(crate) use collections::{Generator, Group, Range, View, ViewKind};
pub(crate) use helpers::{Cycler, Joiner, Module, Namespace};
pub use markup::Markup;
pub(crate) use markup::escape_html;
pub use set::Set;
