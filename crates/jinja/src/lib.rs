//! The Jinja2 template language, as Python's sandboxed Jinja2 3.1 renders it.
//!
//! ```
//! use rsalt_jinja::Environment;
//! use rsalt_value::dict;
//!
//! let text = Environment::new().render_str("{{ name | upper }}", &dict! { "name" => "web1" })?;
//! assert_eq!(text, "WEB1");
//! # Ok::<(), rsalt_jinja::Error>(())
//! ```
//!
//! minijinja would not do: its list and dict literals are immutable and its Python methods include
//! no `update` or `append`, while most state trees build their data by mutation. It also has no
//! hook for new tags, and no `%` on strings.
//!
//! Text goes through `lexer` and `parser` into a [`Template`], whose variables `scope` has bound
//! to slots. `run` walks that tree. `python` holds the operators and methods of Python's types.

mod ast;
mod builtins;
mod environment;
mod error;
mod lexer;
pub mod limits;
mod memory;
mod objects;
mod output;
mod params;
mod parser;
mod python;
mod run;
mod scope;
mod source;
mod syntax;
mod template;
mod undefined;

pub use builtins::random_draws;
pub use environment::{Environment, Loader};
pub use error::{Error, ErrorKind, Result, Step, StepKind};
pub use memory::CountingAllocator;
pub use objects::{Markup, Set, context_function};
pub use output::{Origin, Rendered};
pub use python::{iterate, percent_format, pformat};
pub use source::Location;
pub use syntax::{Syntax, Tag};
pub use template::Template;
pub use undefined::{is_undefined, require_defined};
