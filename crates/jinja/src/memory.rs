//! Counts the memory that each thread holds, so that a render can be stopped before it takes all.
//! Limits on single strings and lists cannot do that: a template may make any number of them.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

thread_local! {
    static HELD: Cell<isize> = const { Cell::new(0) };
}

/// The bytes that this thread has taken, less those that it gave back. Only the difference of
/// two readings has a meaning.
pub(crate) fn held() -> isize {
    HELD.get()
}

fn count(taken: usize, freed: usize) {
    HELD.set(
        HELD.get()
            .wrapping_add_unsigned(taken)
            .wrapping_sub_unsigned(freed),
    );
}

/// The system's allocator, with counting. [`MAX_MEMORY`](crate::limits::MAX_MEMORY) holds only in
/// a program that makes this its `#[global_allocator]`.
pub struct CountingAllocator;

// SAFETY: each call goes to `System` unchanged. Counting neither allocates nor unwinds, since the
// counter has a constant initialiser and no destructor.
unsafe impl GlobalAlloc for CountingAllocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        count(layout.size(), 0);
        // SAFETY: the caller keeps this method's contract, which is the same.
        unsafe { System.alloc(layout) }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        count(layout.size(), 0);
        // SAFETY: as for `alloc`.
        unsafe { System.alloc_zeroed(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        count(0, layout.size());
        // SAFETY: as for `alloc`.
        unsafe { System.dealloc(block, layout) }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, new_size: usize) -> *mut u8 {
        count(new_size, layout.size());
        // SAFETY: as for `alloc`.
        unsafe { System.realloc(block, layout, new_size) }
    }
}
