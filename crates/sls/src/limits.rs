//! The sizes past which a tree is refused. `docs/trees.md` lists them.

/// The most bytes in an SLS file or a template.
pub const MAX_SOURCE_BYTES: usize = rsalt_jinja::limits::MAX_TEMPLATE;

/// How deeply SLS files may include each other.
pub const MAX_INCLUDE_DEPTH: usize = 100;

/// How deeply renderings may nest, as with `slsutil.renderer` inside a template.
pub const MAX_RENDER_DEPTH: usize = 8;

/// The most pairs of states that requisites may link, after wildcards and `sls:` are expanded.
pub const MAX_REQUISITE_LINKS: usize = 5_000_000;
