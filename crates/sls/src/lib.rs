//! The SLS language: rendering, compiling, pillar and pure functions.
//!
//! Nothing here touches a host. Files and execution functions come in through the
//! traits of a [`Context`], so the same code runs on a host, on the controller and in a test.

pub mod bridge;
mod catalog;
pub mod compile;
mod context;
mod error;
mod files;
pub mod filters;
mod folders;
pub mod functions;
pub mod limits;
pub mod pillar;
pub mod pillar_use;
mod place;
mod read_once;
mod render;
mod seen;
pub mod signatures;
pub mod slots;
mod sops;
mod source;
mod template_cache;
pub mod top;
pub mod unsteady;

pub use compile::{Chunk, High, Requisite, RequisiteKind};
pub use context::{Context, Functions, LogLevel, Nothing};
pub use error::CallError;
pub use files::{Files, sls_name, sls_names};
pub use folders::Folders;
pub use read_once::ReadOnce;
pub use render::{Document, pure, render_by_engine, render_node, render_template, render_with};
pub use rsalt_jinja::CountingAllocator;
pub use sops::ENCRYPTED as SOPS_VALUE;
pub use source::Source;
pub use template_cache::TemplateCache;
