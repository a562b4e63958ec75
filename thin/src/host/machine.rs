//! What a job has learnt of its machine. All of it can be read again.

use std::any::{Any, TypeId};
use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::{Mutex, ReentrantMutex};
use rsalt_value::Dict;

use super::Host;
use super::word_index::WordIndex;
use crate::error::Result;

/// Something that is costly to read, such as the list of installed packages.
pub trait Fact: Any + Send + Sync + Sized {
    fn read(host: &Host) -> Result<Self>;
}

#[derive(Default)]
pub struct Machine {
    /// A site's grain may call a function that reads the grains so far.
    pub(super) grains: ReentrantMutex<RefCell<Option<Dict>>>,
    /// Why the site's `_grains` could not be read.
    pub(super) grain_failure: Mutex<Option<String>>,
    facts: Mutex<Facts>,
    pub hosts_file: Arc<WordIndex>,
}

#[derive(Default)]
struct Facts {
    known: HashMap<TypeId, Arc<dyn Any + Send + Sync>>,
    /// Counts the times that facts were dropped, so that a read which a parallel state's change
    /// overtook is not kept.
    generation: u64,
}

impl Host {
    /// Read once, and again after any state has applied a plan or a changing function has run.
    pub fn fact<T: Fact>(&self) -> Result<Arc<T>> {
        let facts = &self.machine.facts;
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
        let mut facts = self.machine.facts.lock();
        facts.known.remove(&TypeId::of::<T>());
        facts.generation += 1;
    }

    pub fn forget_facts(&self) {
        let mut facts = self.machine.facts.lock();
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
}
