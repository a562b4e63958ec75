use std::sync::Arc;

use indexmap::IndexSet;
use parking_lot::{Mutex, MutexGuard};

use crate::deferred::{Deferred, Provider};
use crate::entries::{Entries, Wanted};
use crate::release::release;
use crate::{List, Value};

/// A handle to a mutable dict that keeps its order. A clone is the same dict; iteration is over
/// a snapshot.
#[derive(Clone, Default)]
pub struct Dict(Arc<Mutex<Table>>);

#[derive(Clone, Default)]
struct Table {
    map: Entries,
    deferred: Vec<Deferred>,
    ordered: bool,
    frozen: bool,
    /// The keys that were read since [`Dict::watch`].
    reads: Option<Box<IndexSet<String>>>,
}

impl Drop for Table {
    fn drop(&mut self) {
        if !self.map.is_empty() {
            release(std::mem::take(&mut self.map), |entries| {
                let pairs = entries.map(|key, value| [key.clone(), value.clone()]);
                pairs.into_flattened()
            });
        }
    }
}

impl Table {
    fn insert(&mut self, key: Value, value: Value) -> Option<Value> {
        debug_assert!(!self.frozen, "a frozen dict is changed");
        if !self.deferred.is_empty() {
            self.deferred.retain_mut(|group| {
                group
                    .names
                    .retain(|name| Some(name.as_str()) != key.as_str());
                !group.names.is_empty()
            });
        }
        self.map.insert(key, value)
    }
}

impl Dict {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn with_capacity(count: usize) -> Self {
        Self::of(Entries::with_capacity(count))
    }

    /// Python's `OrderedDict`, whose keys serialisers do not sort. Copies keep the mark.
    pub fn ordered() -> Self {
        let dict = Self::new();
        dict.set_ordered(true);
        dict
    }

    pub fn is_ordered(&self) -> bool {
        // Each lookup of an attribute asks this, and it tells nothing of the entries.
        self.0.lock().ordered
    }

    pub fn set_ordered(&self, ordered: bool) {
        self.table().ordered = ordered;
    }

    /// Marks a dict that has many owners, so that a merge into it works on a copy.
    pub fn freeze(&self) {
        self.table().frozen = true;
    }

    pub fn is_frozen(&self) -> bool {
        self.table().frozen
    }

    /// Starts to note which keys are read.
    pub fn watch(&self) {
        self.table().reads = Some(Box::default());
    }

    /// The keys that were read since [`Dict::watch`], in order. `None` after any other use.
    pub fn take_reads(&self) -> Option<Vec<String>> {
        Some(Vec::from_iter(*self.0.lock().reads.take()?))
    }

    pub fn get(&self, key: &str) -> Option<Value> {
        self.table_with(Some(key))
            .map
            .get(Wanted::Text(key))
            .cloned()
    }

    /// [`Dict::get`] for a key of any type.
    pub fn get_value(&self, key: &Value) -> Option<Value> {
        match key.as_str() {
            Some(text) => self.get(text),
            None => self.table().map.get(Wanted::Other(key)).cloned(),
        }
    }

    /// The entry, if it is text.
    pub fn get_str(&self, key: &str) -> Option<String> {
        self.get(key)?.as_str().map(str::to_owned)
    }

    /// The entry, if it is a dict.
    pub fn get_dict(&self, key: &str) -> Option<Dict> {
        self.get(key)?.as_dict().cloned()
    }

    /// The entry, if it is a list.
    pub fn get_list(&self, key: &str) -> Option<List> {
        self.get(key)?.as_list().cloned()
    }

    pub fn contains_key(&self, key: &str) -> bool {
        let table = self.table_with(Some(key));
        table.map.get(Wanted::Text(key)).is_some()
    }

    /// Sets an entry and returns the old value. A deferred key is overridden without being computed.
    pub fn insert(&self, key: impl Into<Value>, value: impl Into<Value>) -> Option<Value> {
        self.set(key.into(), value.into())
    }

    fn set(&self, key: Value, value: Value) -> Option<Value> {
        self.table().insert(key, value)
    }

    /// Removes an entry, keeping the order of the rest.
    pub fn remove(&self, key: &str) -> Option<Value> {
        drop(self.table_with(Some(key)));
        self.table().map.remove(Wanted::Text(key))
    }

    /// [`Dict::remove`] for a key of any type.
    pub fn remove_value(&self, key: &Value) -> Option<Value> {
        match key.as_str() {
            Some(text) => self.remove(text),
            None => self.table().map.remove(Wanted::Other(key)),
        }
    }

    /// Removes the last entry.
    pub fn pop(&self) -> Option<(Value, Value)> {
        self.table_with(None).map.pop()
    }

    pub fn first(&self) -> Option<(Value, Value)> {
        let table = self.table_with(None);
        let (key, value) = table.map.at(0)?;
        Some((key.clone(), value.clone()))
    }

    pub fn extend<K: Into<Value>, V: Into<Value>>(
        &self,
        entries: impl IntoIterator<Item = (K, V)>,
    ) {
        for (key, value) in entries {
            self.insert(key, value);
        }
    }

    /// Python's `dict.update`.
    pub fn update(&self, other: &Dict) {
        let entries = other.entries();
        let mut table = self.table();
        let replaced = (entries.into_iter()).filter_map(|(key, value)| table.insert(key, value));
        let replaced = Vec::from_iter(replaced);
        // Dropping a value may run other code.
        drop(table);
        drop(replaced);
    }

    pub fn clear(&self) {
        let old = std::mem::take(&mut *self.table());
        self.set_ordered(old.ordered);
    }

    pub fn len(&self) -> usize {
        self.table_with(None).map.len()
    }

    /// Computes deferred keys only if there is no other.
    pub fn is_empty(&self) -> bool {
        let none_loaded = self.table().map.is_empty();
        none_loaded && self.table_with(None).map.is_empty()
    }

    pub fn entries(&self) -> Vec<(Value, Value)> {
        self.table_with(None).map.map(cloned)
    }

    pub fn iter(&self) -> std::vec::IntoIter<(Value, Value)> {
        self.entries().into_iter()
    }

    pub fn keys(&self) -> Vec<Value> {
        self.table_with(None).map.map(|key, _| key.clone())
    }

    pub fn values(&self) -> Vec<Value> {
        self.table_with(None).map.map(|_, value| value.clone())
    }

    /// A new dict with the entries whose key passes the test.
    #[must_use]
    pub fn filtered(&self, keep: &dyn Fn(&Value) -> bool) -> Self {
        let mut map = self.table_with(None).map.clone();
        map.retain(keep);
        Self::of(map)
    }

    fn of(map: Entries) -> Self {
        Self(Arc::new(Mutex::new(Table {
            map,
            deferred: Vec::new(),
            ordered: false,
            frozen: false,
            reads: None,
        })))
    }

    /// A new dict with the same entries. Deferred keys stay deferred.
    #[must_use]
    pub fn shallow_copy(&self) -> Self {
        let mut table = self.table().clone();
        table.frozen = false;
        Self(Arc::new(Mutex::new(table)))
    }

    /// See [`Value::deep_copy`].
    #[must_use]
    pub fn deep_copy(&self) -> Self {
        Value::from(self)
            .deep_copy()
            .as_dict()
            .cloned()
            .unwrap_or_default()
    }

    /// Whether both handles are the same dict.
    pub fn ptr_eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    /// Promises the keys `names`, except those already set. `provider` runs once, when one of them
    /// or the whole dict is first read. Only `names` are taken from its result, and it may leave
    /// some out. To the provider itself, its own keys are absent.
    pub fn defer(
        &self,
        names: impl IntoIterator<Item = impl AsRef<str>>,
        provider: impl FnOnce() -> Dict + Send + 'static,
    ) {
        let mut names: Vec<String> = names
            .into_iter()
            .map(|name| name.as_ref().to_owned())
            .collect();
        let provider = Arc::new(Provider::new(provider));
        let mut table = self.table();
        names.retain(|name| table.map.get(Wanted::Text(name)).is_none());
        if !names.is_empty() {
            table.deferred.push(Deferred { names, provider });
        }
    }

    /// The keys that have not been computed yet.
    pub fn deferred_names(&self) -> Vec<String> {
        self.table()
            .deferred
            .iter()
            .flat_map(|group| group.names.clone())
            .collect()
    }

    /// A new dict with only the entries that are not deferred.
    #[must_use]
    pub fn loaded(&self) -> Self {
        self.loaded_entries().into_iter().collect()
    }

    /// The entries that are not deferred.
    pub fn loaded_entries(&self) -> Vec<(Value, Value)> {
        self.table().map.map(cloned)
    }

    /// Python's `id`.
    pub fn id(&self) -> usize {
        Arc::as_ptr(&self.0).addr()
    }

    /// For every use but the reading of one key.
    fn table(&self) -> MutexGuard<'_, Table> {
        let mut table = self.0.lock();
        table.reads = None;
        table
    }

    /// Locks the table once `key`, or else every key, is computed.
    fn table_with(&self, key: Option<&str>) -> MutexGuard<'_, Table> {
        let mut table = self.0.lock();
        match (&mut table.reads, key) {
            (Some(reads), Some(key)) => _ = reads.insert(key.to_owned()),
            (reads, _) => *reads = None,
        }
        if table.deferred.is_empty() {
            return table;
        }
        let needed: Vec<Arc<Provider>> = (table.deferred.iter())
            .filter(|group| key.is_none_or(|key| group.names.iter().any(|name| name == key)))
            .map(|group| group.provider.clone())
            .collect();
        if needed.is_empty() {
            return table;
        }
        drop(table);
        needed.iter().for_each(|provider| self.load(provider));
        self.0.lock()
    }

    fn load(&self, provider: &Arc<Provider>) {
        let Some(result) = provider.result() else {
            return;
        };
        let entries = result.deep_copy().entries();
        let mut table = self.0.lock();
        let is_ours = |group: &Deferred| Arc::ptr_eq(&group.provider, provider);
        let Some(index) = table.deferred.iter().position(is_ours) else {
            return;
        };
        let group = table.deferred.remove(index);
        for (key, value) in entries {
            if group
                .names
                .iter()
                .any(|name| Some(name.as_str()) == key.as_str())
            {
                table.map.insert(key, value);
            }
        }
    }
}

impl<K: Into<Value>, V: Into<Value>> FromIterator<(K, V)> for Dict {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(entries: I) -> Self {
        let entries = entries.into_iter();
        let mut map = Entries::with_capacity(entries.size_hint().0);
        for (key, value) in entries {
            map.insert(key.into(), value.into());
        }
        Self::of(map)
    }
}

fn cloned(key: &Value, value: &Value) -> (Value, Value) {
    (key.clone(), value.clone())
}

impl IntoIterator for &Dict {
    type Item = (Value, Value);
    type IntoIter = std::vec::IntoIter<(Value, Value)>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

impl IntoIterator for Dict {
    type Item = (Value, Value);
    type IntoIter = std::vec::IntoIter<(Value, Value)>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}
