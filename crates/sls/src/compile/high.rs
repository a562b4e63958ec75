//! High data: state declarations by ID.

use std::sync::{Arc, OnceLock};

use indexmap::IndexMap;
use rsalt_diagnostic::Diagnostics;
use rsalt_value::{Dict, Value};

use crate::place::Place;

/// Every declared state, by ID.
#[derive(Default)]
pub struct High {
    pub(super) ids: IndexMap<String, Declaration>,
    /// Some file could not be read, so a name that is missing here may well exist.
    pub(super) incomplete: bool,
    pub(super) warnings: Diagnostics,
}

/// The SLS file that a declaration stands in.
pub(super) struct Origin {
    pub sls: String,
    pub env: String,
    /// The chain of includes that led to the file, nearest first.
    pub included_from: Vec<String>,
    /// The files that it includes itself, once they have been read.
    pub includes: OnceLock<Vec<String>>,
}

/// All that stands under one ID.
#[derive(Clone)]
pub(super) struct Declaration {
    pub origin: Arc<Origin>,
    /// By module, such as `pkg`.
    pub states: IndexMap<String, State>,
    pub place: Place,
}

#[derive(Clone)]
pub(super) struct State {
    pub items: Vec<Item>,
    pub place: Place,
}

/// One entry in the list under a state.
#[derive(Clone)]
pub(super) enum Item {
    Function(String),
    /// Mostly one `key: value`, but Salt takes all the keys of a longer dict too.
    Settings(Dict, Place),
    /// `require` and its kin. The `_in` forms are settings.
    Requisites(String, Vec<Reference>),
    /// Salt keeps a number or a list here, and never looks at it.
    Stray(Value),
}

/// One target of a requisite: `pkg: nginx`, or a bare ID.
#[derive(Clone)]
pub(super) struct Reference {
    pub written: Value,
    pub place: Place,
}

impl Reference {
    /// The items of a requisite's list.
    pub fn all(list: &Value, place: &Place) -> Vec<Self> {
        let items = list.as_list().map(|list| list.to_vec()).unwrap_or_default();
        let reference = |(index, written)| Self {
            written,
            place: place.index(index),
        };
        items.into_iter().enumerate().map(reference).collect()
    }

    /// The kind of target, which is `id` for a bare name, and its name.
    pub fn parts(&self) -> (String, Value) {
        match self.written.as_dict().and_then(first_entry) {
            Some((kind, name)) => (kind.to_string(), name),
            None => ("id".to_owned(), self.written.clone()),
        }
    }

    pub fn name_location(&self) -> Option<rsalt_diagnostic::Location> {
        match self.written.as_dict().and_then(first_entry) {
            Some((kind, _)) => self.place.key(kind).value_location(),
            None => self.place.location(),
        }
    }
}

pub(super) fn first_entry(dict: &Dict) -> Option<(Value, Value)> {
    dict.first()
}

pub(super) fn pair(key: impl Into<Value>, value: impl Into<Value>) -> Dict {
    let dict = Dict::with_capacity(1);
    dict.insert(key, value);
    dict
}

pub(super) fn list_of<T: Into<Value>>(items: impl IntoIterator<Item = T>) -> Value {
    items.into_iter().collect()
}

impl Item {
    /// The first key, by which `extend` and `use` tell items apart.
    pub fn key(&self) -> Option<String> {
        match self {
            Self::Settings(dict, _) => first_entry(dict).map(|(key, _)| key.to_string()),
            Self::Requisites(key, _) => Some(key.clone()),
            Self::Function(_) | Self::Stray(_) => None,
        }
    }

    fn to_value(&self) -> Value {
        match self {
            Self::Function(name) => name.as_str().into(),
            Self::Settings(dict, _) => dict.clone().into(),
            Self::Requisites(key, references) => {
                let written = references.iter().map(|reference| reference.written.clone());
                pair(key.as_str(), list_of(written)).into()
            }
            Self::Stray(value) => value.clone(),
        }
    }
}

impl State {
    pub fn functions(&self) -> impl Iterator<Item = &str> {
        self.items.iter().filter_map(|item| match item {
            Item::Function(name) => Some(name.as_str()),
            _ => None,
        })
    }

    /// The items that are one `key: value`.
    pub fn settings(&self) -> impl Iterator<Item = (Value, Value)> {
        self.items.iter().filter_map(|item| match item {
            Item::Settings(dict, _) if dict.len() == 1 => first_entry(dict),
            _ => None,
        })
    }
}

impl Declaration {
    pub fn to_dict(&self) -> Dict {
        let body = Dict::new();
        for (module, state) in &self.states {
            body.insert(
                module.as_str(),
                list_of(state.items.iter().map(Item::to_value)),
            );
        }
        self.origin.stamp(&body);
        body
    }
}

impl Origin {
    /// Adds the keys by which Salt's data tells where it came from.
    pub fn stamp(&self, data: &Dict) {
        if !self.sls.is_empty() {
            data.insert("__sls__", self.sls.as_str());
            data.insert("__env__", self.env.as_str());
        }
        if !self.included_from.is_empty() {
            let chain = self.included_from.iter().map(String::as_str);
            data.insert("__sls_included_from__", list_of(chain));
        }
    }
}

impl High {
    pub fn is_empty(&self) -> bool {
        self.ids.is_empty()
    }

    /// What Salt accepts in silence, although it has no effect.
    pub fn warnings(&self) -> &Diagnostics {
        &self.warnings
    }

    /// The data as `state.show_sls` shows it.
    pub fn to_value(&self) -> Value {
        self.to_dict().into()
    }

    pub(super) fn to_dict(&self) -> Dict {
        let data = Dict::new();
        for (id, declaration) in &self.ids {
            data.insert(id.as_str(), declaration.to_dict());
        }
        data
    }
}
