use std::fmt;
use std::sync::Arc;

use crate::ast::{Block, Body, Function, Loop};
use crate::scope::Scopes;
use crate::source::Source;
use crate::{Result, Syntax, limits, parser};

/// A parsed template. It depends only on its name, text and [`Syntax`], so it can be cached and
/// rendered by many threads and environments.
pub struct Template {
    pub(crate) source: Arc<Source>,
    pub(crate) root: Body,
    pub(crate) blocks: Vec<Block>,
    pub(crate) functions: Vec<Function>,
    pub(crate) loops: Vec<Loop>,
    pub(crate) scopes: Scopes,
}

impl Template {
    /// `name` is what errors call the template.
    pub fn parse(name: &str, text: &str, syntax: &Syntax) -> Result<Arc<Template>> {
        let source = Arc::new(Source::new(name, text));
        limits::check_template(text.len()).map_err(|error| error.at(source.locate(0)))?;
        let _baseline = limits::Baseline::mark();
        parser::parse(&source, syntax).map(Arc::new)
    }

    pub fn name(&self) -> &str {
        &self.source.name
    }
}

impl fmt::Debug for Template {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "<Template {:?}>", self.name())
    }
}
