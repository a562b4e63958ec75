use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use rsalt_value::{Args, Dict, List, Object, Value};

use crate::Rendered;

/// An imported template.
pub(crate) struct Module {
    pub name: Arc<str>,
    pub exports: Dict,
    pub body: Rendered,
}

impl Object for Module {
    fn type_name(&self) -> &str {
        "TemplateModule"
    }

    fn repr(&self) -> String {
        format!("<TemplateModule '{}'>", self.name)
    }

    fn display(&self) -> String {
        self.body.text().to_owned()
    }

    fn attr(&self, name: &str) -> Option<Value> {
        self.exports.get(name)
    }
}

pub(crate) struct Namespace(pub Dict);

impl Object for Namespace {
    fn type_name(&self) -> &str {
        "Namespace"
    }

    fn repr(&self) -> String {
        format!("<Namespace {}>", self.0)
    }

    fn attr(&self, name: &str) -> Option<Value> {
        self.0.get(name)
    }
}

pub(crate) struct Cycler {
    pub items: List,
    pub position: AtomicUsize,
}

impl Cycler {
    pub const METHODS: [&str; 2] = ["next", "reset"];

    pub fn call_method(&self, name: &str) -> Value {
        if name == "reset" {
            self.position.store(0, Ordering::Relaxed);
            return Value::None;
        }
        self.at(self.position.fetch_add(1, Ordering::Relaxed))
            .unwrap_or_default()
    }

    fn at(&self, position: usize) -> Option<Value> {
        self.items.get(position.checked_rem(self.items.len())?)
    }
}

impl Object for Cycler {
    fn type_name(&self) -> &str {
        "Cycler"
    }

    fn attr(&self, name: &str) -> Option<Value> {
        match name {
            "current" => self.at(self.position.load(Ordering::Relaxed)),
            "items" => Some(Value::tuple(&self.items)),
            _ => None,
        }
    }
}

pub(crate) struct Joiner {
    pub separator: Value,
    pub used: AtomicBool,
}

impl Object for Joiner {
    fn type_name(&self) -> &str {
        "Joiner"
    }

    fn is_callable(&self) -> bool {
        true
    }

    fn call(&self, _args: Args) -> rsalt_value::Result<Value> {
        Ok(if self.used.swap(true, Ordering::Relaxed) {
            self.separator.clone()
        } else {
            "".into()
        })
    }
}
