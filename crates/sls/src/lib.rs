//! The SLS language: rendering, compiling, pillar and pure functions.
//!
//! Nothing here touches a host. Files and execution functions come in through the
//! traits of a [`Context`], so the same code runs on a host, on the controller and in a test.

pub mod args;
pub mod bridge;
mod catalog;
pub mod compile;
mod context;
pub mod filters;
mod folders;
pub mod functions;
pub mod limits;
pub mod pillar;
mod place;
mod read_once;
mod render;
pub mod signatures;
pub mod slots;
mod source;
pub mod top;
mod versions;

pub use catalog::{sls_name, sls_names};
pub use compile::{Chunk, High, Requisite, RequisiteKind};
pub use context::{CallError, Context, Files, Functions, LogLevel, Nothing};
pub use folders::Folders;
pub use read_once::ReadOnce;
pub use render::sops::ENCRYPTED as SOPS_VALUE;
pub use render::{
    Document, TemplateCache, render_by_engine, render_data, render_node, render_template,
    render_with,
};
pub use rsalt_jinja::CountingAllocator;
pub use source::Source;
