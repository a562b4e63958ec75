//! What a run has learnt of its host, and what its states keep for each other.

use std::any::{Any, TypeId};
use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;

use super::Host;
use crate::error::Result;

/// Something that is costly to read, such as the list of installed packages.
pub trait Fact: Any + Send + Sync + Sized {
    fn read(host: &Host) -> Result<Self>;
}

type ByType = HashMap<TypeId, Arc<dyn Any + Send + Sync>>;

#[derive(Default)]
pub(super) struct Memory {
    facts: Mutex<Facts>,
    shared: Mutex<ByType>,
}

#[derive(Default)]
struct Facts {
    known: ByType,
    /// Counts the times that facts were dropped, so that a read which a parallel state's change
    /// overtook is not kept.
    generation: u64,
}

impl Host {
    /// Read once, and again after any state has applied a plan or a changing function has run.
    pub fn fact<T: Fact>(&self) -> Result<Arc<T>> {
        let facts = &self.common.memory.facts;
        let (known, generation) = {
            let facts = facts.lock();
            (
                facts.known.get(&TypeId::of::<T>()).cloned(),
                facts.generation,
            )
        };
        if let Some(known) = known.and_then(|known| known.downcast().ok()) {
            return Ok(known);
        }
        let fresh = Arc::new(T::read(self)?);
        let mut facts = facts.lock();
        if facts.generation == generation {
            facts.known.insert(TypeId::of::<T>(), fresh.clone());
        }
        Ok(fresh)
    }

    /// For code that changes the host and reads the outcome in the same call.
    pub fn forget<T: Fact>(&self) {
        let mut facts = self.common.memory.facts.lock();
        facts.known.remove(&TypeId::of::<T>());
        facts.generation += 1;
    }

    pub fn forget_facts(&self) {
        let mut facts = self.common.memory.facts.lock();
        facts.known.clear();
        facts.generation += 1;
    }

    /// Does work that may change anything. Facts are dropped after it, even if it panics.
    pub fn changing<T>(&self, work: impl FnOnce() -> T) -> T {
        struct Forget<'a>(&'a Host);
        impl Drop for Forget<'_> {
            fn drop(&mut self) {
                self.0.forget_facts();
            }
        }
        let _forget = Forget(self);
        work()
    }

    /// The job's one value of this type, which is never dropped. Give it a lock to change it.
    pub fn shared<T: Any + Default + Send + Sync>(&self) -> Arc<T> {
        let mut shared = self.common.memory.shared.lock();
        let known = shared.get(&TypeId::of::<T>()).cloned();
        known
            .and_then(|known| known.downcast().ok())
            .unwrap_or_else(|| {
                let fresh = Arc::new(T::default());
                shared.insert(TypeId::of::<T>(), fresh.clone());
                fresh
            })
    }
}
