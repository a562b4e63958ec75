use std::collections::BTreeMap;
use std::sync::Arc;

use crate::object::Function;
use crate::{Args, Dict, List, MAX_DEPTH, Object, Result};

/// A Python value. Cloning is cheap, and a cloned list or dict is the same list or dict.
#[derive(Clone, Default)]
pub enum Value {
    #[default]
    None,
    Bool(bool),
    Int(i128),
    Float(f64),
    Str(Arc<str>),
    Bytes(Arc<[u8]>),
    List(List),
    Tuple(Arc<[Value]>),
    Dict(Dict),
    Object(Arc<dyn Object>),
}

impl Value {
    pub fn object(object: impl Object) -> Self {
        Self::Object(Arc::new(object))
    }

    pub fn function(call: impl Fn(Args) -> Result<Value> + Send + Sync + 'static) -> Self {
        Self::object(Function(call))
    }

    pub fn bytes(bytes: impl Into<Arc<[u8]>>) -> Self {
        Self::Bytes(bytes.into())
    }

    pub fn tuple(items: impl IntoIterator<Item = impl Into<Value>>) -> Self {
        Self::Tuple(items.into_iter().map(Into::into).collect())
    }

    /// The name of the Python type.
    pub fn type_name(&self) -> &str {
        match self {
            Self::None => "NoneType",
            Self::Bool(_) => "bool",
            Self::Int(_) => "int",
            Self::Float(_) => "float",
            Self::Str(_) => "str",
            Self::Bytes(_) => "bytes",
            Self::List(_) => "list",
            Self::Tuple(_) => "tuple",
            Self::Dict(_) => "dict",
            Self::Object(object) => object.type_name(),
        }
    }

    pub fn is_none(&self) -> bool {
        matches!(self, Self::None)
    }

    pub fn is_truthy(&self) -> bool {
        match self {
            Self::None => false,
            Self::Bool(flag) => *flag,
            Self::Int(number) => *number != 0,
            Self::Float(number) => *number != 0.0,
            Self::Str(text) => !text.is_empty(),
            Self::Bytes(bytes) => !bytes.is_empty(),
            Self::List(list) => !list.is_empty(),
            Self::Tuple(items) => !items.is_empty(),
            Self::Dict(dict) => !dict.is_empty(),
            Self::Object(object) => object.is_truthy(),
        }
    }

    pub fn as_str(&self) -> Option<&str> {
        match self {
            Self::Str(text) => Some(text),
            Self::Object(object) => object.as_str(),
            _ => None,
        }
    }

    /// Bytes, or text as UTF-8.
    pub fn as_bytes(&self) -> Option<&[u8]> {
        match self {
            Self::Bytes(bytes) => Some(bytes),
            _ => self.as_str().map(str::as_bytes),
        }
    }

    pub fn as_bool(&self) -> Option<bool> {
        match self {
            Self::Bool(flag) => Some(*flag),
            _ => None,
        }
    }

    pub fn as_i64(&self) -> Option<i64> {
        self.as_i128()?.try_into().ok()
    }

    pub fn as_u64(&self) -> Option<u64> {
        self.as_i128()?.try_into().ok()
    }

    pub fn as_i128(&self) -> Option<i128> {
        match self {
            Self::Int(number) => Some(*number),
            _ => None,
        }
    }

    /// A float, or an int as one.
    pub fn as_f64(&self) -> Option<f64> {
        match self {
            Self::Int(number) => Some(*number as f64),
            Self::Float(number) => Some(*number),
            _ => None,
        }
    }

    pub fn as_list(&self) -> Option<&List> {
        match self {
            Self::List(list) => Some(list),
            _ => None,
        }
    }

    pub fn as_dict(&self) -> Option<&Dict> {
        match self {
            Self::Dict(dict) => Some(dict),
            _ => None,
        }
    }

    pub fn downcast_ref<T: Object>(&self) -> Option<&T> {
        match self {
            Self::Object(object) => object.downcast_ref(),
            _ => None,
        }
    }

    /// The items of a list, a tuple or an iterable object; not of text or a dict.
    pub fn to_vec(&self) -> Option<Vec<Value>> {
        match self {
            Self::List(list) => Some(list.to_vec()),
            Self::Tuple(items) => Some(items.to_vec()),
            Self::Object(object) => object.iterate(),
            _ => None,
        }
    }

    /// The entry `key`, if this is a dict that has it.
    pub fn get(&self, key: &str) -> Option<Value> {
        self.as_dict()?.get(key)
    }

    /// Python's `len`.
    pub fn length(&self) -> Option<usize> {
        match self {
            Self::Bytes(bytes) => Some(bytes.len()),
            Self::List(list) => Some(list.len()),
            Self::Tuple(items) => Some(items.len()),
            Self::Dict(dict) => Some(dict.len()),
            _ => match self.as_str() {
                Some(text) => Some(text.chars().count()),
                None => self.to_vec().map(|items| items.len()),
            },
        }
    }

    /// Python's `copy.deepcopy`: what appears twice in the original is one object in the copy too.
    /// Deferred keys stay deferred. Objects, and levels past [`MAX_DEPTH`], are shared.
    #[must_use]
    pub fn deep_copy(&self) -> Value {
        match self {
            Self::List(_) | Self::Dict(_) | Self::Tuple(_) => {
                self.copy_with(&mut BTreeMap::new(), 0)
            }
            _ => self.clone(),
        }
    }

    /// The address of a container, which is Python's `id`.
    pub fn identity(&self) -> Option<usize> {
        match self {
            Self::List(list) => Some(list.id()),
            Self::Dict(dict) => Some(dict.id()),
            Self::Tuple(items) => Some(Arc::as_ptr(items).addr()),
            Self::Object(object) => Some(Arc::as_ptr(object).addr()),
            _ => None,
        }
    }

    fn copy_with(&self, copies: &mut BTreeMap<usize, Value>, depth: usize) -> Value {
        let Some(identity) = self.identity().filter(|_| depth <= MAX_DEPTH) else {
            return self.clone();
        };
        if let Some(copy) = copies.get(&identity) {
            return copy.clone();
        }
        match self {
            Self::List(list) => {
                let copy = List::new();
                copies.insert(identity, copy.clone().into());
                copy.extend(list.iter().map(|item| item.copy_with(copies, depth + 1)));
                copy.into()
            }
            Self::Dict(dict) => {
                let copy = dict.shallow_copy();
                copies.insert(identity, copy.clone().into());
                for (key, value) in copy.loaded_entries() {
                    if value.identity().is_some() {
                        copy.insert(key, value.copy_with(copies, depth + 1));
                    }
                }
                copy.into()
            }
            Self::Tuple(items) => {
                let copy = Self::tuple(items.iter().map(|item| item.copy_with(copies, depth + 1)));
                copies.insert(identity, copy.clone());
                copy
            }
            _ => self.clone(),
        }
    }
}
