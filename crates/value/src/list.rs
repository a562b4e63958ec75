use std::sync::Arc;

use parking_lot::Mutex;

use crate::Value;
use crate::release::release;

/// A handle to a mutable list. A clone is the same list; iteration is over a snapshot.
#[derive(Clone, Default)]
pub struct List(Arc<Items>);

#[derive(Default)]
struct Items(Mutex<Vec<Value>>);

impl Drop for Items {
    fn drop(&mut self) {
        release(std::mem::take(self.0.get_mut()), |items| items);
    }
}

impl List {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn from_vec(items: Vec<Value>) -> Self {
        Self(Arc::new(Items(Mutex::new(items))))
    }

    fn items(&self) -> parking_lot::MutexGuard<'_, Vec<Value>> {
        self.0.0.lock()
    }

    pub fn len(&self) -> usize {
        self.items().len()
    }

    pub fn is_empty(&self) -> bool {
        self.items().is_empty()
    }

    pub fn get(&self, index: usize) -> Option<Value> {
        self.items().get(index).cloned()
    }

    pub fn first(&self) -> Option<Value> {
        self.get(0)
    }

    pub fn last(&self) -> Option<Value> {
        self.items().last().cloned()
    }

    /// Replaces an item and returns the old one; does nothing past the end.
    pub fn set(&self, index: usize, item: impl Into<Value>) -> Option<Value> {
        let item = item.into();
        Some(std::mem::replace(self.items().get_mut(index)?, item))
    }

    pub fn push(&self, item: impl Into<Value>) {
        let item = item.into();
        self.items().push(item);
    }

    pub fn pop(&self) -> Option<Value> {
        self.items().pop()
    }

    /// Inserts before `index`, or at the end if the list is shorter.
    pub fn insert(&self, index: usize, item: impl Into<Value>) {
        let item = item.into();
        let mut items = self.items();
        let index = index.min(items.len());
        items.insert(index, item);
    }

    pub fn remove(&self, index: usize) -> Option<Value> {
        let mut items = self.items();
        (index < items.len()).then(|| items.remove(index))
    }

    pub fn extend(&self, more: impl IntoIterator<Item = impl Into<Value>>) {
        let more: Vec<Value> = more.into_iter().map(Into::into).collect();
        self.items().extend(more);
    }

    /// Replaces all items and returns the old ones.
    pub fn replace(&self, items: Vec<Value>) -> Vec<Value> {
        std::mem::replace(&mut self.items(), items)
    }

    pub fn clear(&self) {
        self.replace(Vec::new());
    }

    pub fn contains(&self, item: &Value) -> bool {
        self.to_vec().contains(item)
    }

    pub fn to_vec(&self) -> Vec<Value> {
        self.items().clone()
    }

    pub fn iter(&self) -> std::vec::IntoIter<Value> {
        self.to_vec().into_iter()
    }

    /// A new list with the same items.
    #[must_use]
    pub fn shallow_copy(&self) -> Self {
        Self::from_vec(self.to_vec())
    }

    /// See [`Value::deep_copy`].
    #[must_use]
    pub fn deep_copy(&self) -> Self {
        Value::from(self)
            .deep_copy()
            .as_list()
            .cloned()
            .unwrap_or_default()
    }

    /// Whether both handles are the same list.
    pub fn ptr_eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    /// Python's `id`.
    pub fn id(&self) -> usize {
        Arc::as_ptr(&self.0).addr()
    }
}

impl<T: Into<Value>> FromIterator<T> for List {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        Self::from_vec(items.into_iter().map(Into::into).collect())
    }
}

impl<T: Into<Value>> From<Vec<T>> for List {
    fn from(items: Vec<T>) -> Self {
        items.into_iter().collect()
    }
}

impl IntoIterator for &List {
    type Item = Value;
    type IntoIter = std::vec::IntoIter<Value>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

impl IntoIterator for List {
    type Item = Value;
    type IntoIter = std::vec::IntoIter<Value>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}
