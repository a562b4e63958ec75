use std::any::Any;
use std::collections::HashMap;
use std::sync::Arc;

use rsalt_value::{Args, Dict, Value};

use crate::{Rendered, Result, Syntax, Template, run};

/// Finds the templates that `include`, `import` and `extends` name.
pub trait Loader: Send + Sync {
    /// The full name for `name` as written in the template `from`.
    fn resolve(&self, name: &str, _from: &str) -> String {
        name.to_owned()
    }

    /// `None` if there is no such template. Asked once per render for each full name that exists.
    /// It may change the environment's globals, which a template copies when it starts.
    fn load(&self, name: &str, environment: &Environment) -> Result<Option<Arc<Template>>>;
}

/// Template texts by name.
impl Loader for HashMap<String, String> {
    fn load(&self, name: &str, environment: &Environment) -> Result<Option<Arc<Template>>> {
        self.get(name)
            .map(|text| Template::parse(name, text, &environment.syntax))
            .transpose()
    }
}

type Callback<T> = Arc<dyn Fn(&Environment, Value, Args) -> Result<T> + Send + Sync>;
pub(crate) type Misses = Arc<dyn Fn() -> usize + Send + Sync>;
type Finalize = Arc<dyn Fn(Value) -> Result<Value> + Send + Sync>;

/// What templates are rendered with. A clone is cheap, and shares `globals` until they are replaced.
#[derive(Clone, Default)]
pub struct Environment {
    pub syntax: Syntax,
    /// Jinja2's `StrictUndefined`: printing, testing or looping over an undefined value fails.
    pub strict_undefined: bool,
    pub autoescape: bool,
    /// Variables that every template sees, even one imported without context.
    pub globals: Dict,
    /// For the added filters and tests, so that one set of them serves renders of many subjects.
    pub subject: Option<Arc<dyn Any + Send + Sync>>,
    pub(crate) loader: Option<Arc<dyn Loader>>,
    pub(crate) finalize: Option<Finalize>,
    pub(crate) misses: Option<Misses>,
    pub(crate) filters: Arc<HashMap<String, Callback<Value>>>,
    pub(crate) tests: Arc<HashMap<String, Callback<bool>>>,
}

impl Environment {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn set_loader(&mut self, loader: impl Loader + 'static) {
        self.loader = Some(Arc::new(loader));
    }

    /// Passes the value of every `{{ … }}` through `finalize` before it is printed.
    pub fn set_finalize(
        &mut self,
        finalize: impl Fn(Value) -> Result<Value> + Send + Sync + 'static,
    ) {
        self.finalize = Some(Arc::new(finalize));
    }

    /// For a caller that lacks some values, and wants to know which templates are loaded whatever
    /// they are. `misses` counts the times that one was wanted. The statement that wanted it is
    /// skipped, as are those that read what it sets, and the render fails only at its end. One that
    /// may change data in place ends it at once.
    pub fn look_ahead(&mut self, misses: impl Fn() -> usize + Send + Sync + 'static) {
        self.misses = Some(Arc::new(misses));
    }

    /// Adds a filter, or replaces a built-in one. Its input may be [undefined](crate::is_undefined).
    pub fn add_filter(
        &mut self,
        name: &str,
        filter: impl Fn(&Self, Value, Args) -> Result<Value> + Send + Sync + 'static,
    ) {
        Arc::make_mut(&mut self.filters).insert(name.to_owned(), Arc::new(filter));
    }

    /// Adds a test, or replaces a built-in one.
    pub fn add_test(
        &mut self,
        name: &str,
        test: impl Fn(&Self, Value, Args) -> Result<bool> + Send + Sync + 'static,
    ) {
        Arc::make_mut(&mut self.tests).insert(name.to_owned(), Arc::new(test));
    }

    pub fn render(&self, template: &Arc<Template>, variables: &Dict) -> Result<Rendered> {
        run::render(self, template, variables)
    }

    /// Parses and renders `text`.
    pub fn render_str(&self, text: &str, variables: &Dict) -> Result<String> {
        let template = Template::parse("<template>", text, &self.syntax)?;
        Ok(self.render(&template, variables)?.into_text())
    }
}
