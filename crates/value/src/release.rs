//! Frees deeply nested containers without deep recursion.

use std::cell::{Cell, RefCell};

use crate::Value;

const MAX_RECURSION: usize = 32;

thread_local! {
    static DEPTH: Cell<usize> = const { Cell::new(0) };
    static POSTPONED: RefCell<Vec<Value>> = const { RefCell::new(Vec::new()) };
}

/// `contents` gives the values that a container holds.
pub(crate) fn release<T>(container: T, contents: fn(T) -> Vec<Value>) {
    let depth = DEPTH.get();
    if depth >= MAX_RECURSION {
        let values = contents(container);
        // While the thread ends the queue may be gone; the values are then freed in place.
        let _ = POSTPONED.try_with(|queue| queue.borrow_mut().extend(values));
        return;
    }
    DEPTH.set(depth + 1);
    drop(container);
    if depth == 0 {
        while let Ok(Some(value)) = POSTPONED.try_with(|queue| queue.borrow_mut().pop()) {
            drop(value);
        }
    }
    DEPTH.set(depth);
}
