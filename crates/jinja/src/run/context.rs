use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;

use indexmap::IndexMap;
use rsalt_value::{Dict, Value};

use super::{Here, Run};
use crate::scope::ScopeId;
use crate::{Template, builtins};

/// What a template was given, and what it has defined at its top level.
pub(super) struct Context {
    given: Dict,
    /// Each value, and whether it is exported.
    defined: RefCell<IndexMap<Arc<str>, (Value, bool)>>,
    pub blocks: Rc<RefCell<Blocks>>,
}

/// Each block's definitions, from the child template's to the base template's.
pub(super) type Blocks = HashMap<Arc<str>, Vec<(Arc<Template>, usize)>>;

impl Context {
    pub fn new(given: Dict) -> Rc<Self> {
        Self::with_blocks(given, Rc::default())
    }

    pub fn with_blocks(given: Dict, blocks: Rc<RefCell<Blocks>>) -> Rc<Self> {
        Rc::new(Self {
            given,
            defined: RefCell::default(),
            blocks,
        })
    }

    pub fn get(&self, name: &str) -> Option<Value> {
        let defined = self
            .defined
            .borrow()
            .get(name)
            .map(|(value, _)| value.clone());
        defined
            .or_else(|| self.given.get(name))
            .or_else(|| builtins::global(name))
    }

    pub fn set(&self, name: &Arc<str>, value: &Value, export: bool) {
        self.defined.borrow_mut().insert(
            name.clone(),
            (value.clone(), export && !name.starts_with('_')),
        );
    }

    pub fn exports(&self) -> Dict {
        self.defined
            .borrow()
            .iter()
            .filter(|(_, (_, exported))| *exported)
            .map(|(name, (value, _))| (name, value))
            .collect()
    }

    pub fn all(&self) -> Dict {
        let all = self.given.shallow_copy();
        all.extend(
            self.defined
                .borrow()
                .iter()
                .map(|(name, (value, _))| (name, value)),
        );
        all
    }

    pub fn names(&self) -> Vec<String> {
        self.all()
            .keys()
            .iter()
            .map(Value::to_string)
            .chain(builtins::global_names().map(str::to_owned))
            .collect()
    }
}

impl Run<'_> {
    /// The context, and over it the variables assigned in and around `scope`.
    pub(super) fn visible(&self, here: Here<'_>, scope: ScopeId) -> Dict {
        let (visible, scopes) = (self.context(here).all(), &here.template.scopes);
        let inner_first: Vec<_> = scopes.chain(Some(scope)).collect();
        for var in inner_first
            .iter()
            .rev()
            .flat_map(|scope| &scope.vars)
            .map(|&var| &scopes.vars[var])
        {
            if var.assigned
                && let Some(value) = self.read(here, var.slot)
            {
                visible.insert(&var.name, value);
            }
        }
        visible
    }
}
