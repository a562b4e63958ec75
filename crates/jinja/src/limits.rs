//! How much one template or render may use. Passing a limit is an [`ErrorKind::Limit`].

use std::cell::Cell;

use crate::{Error, ErrorKind, Result, memory};

/// Bytes in one template.
pub const MAX_TEMPLATE: usize = 16 << 20;
/// Tags inside tags plus brackets inside brackets.
pub const MAX_NESTING: usize = 100;
/// Operators, filters and calls applied to one another in one expression.
pub const MAX_CHAIN: usize = 300;
/// Macro calls, includes, imports and blocks inside one another.
pub const MAX_RECURSION: usize = 200;
/// Items in a `range`, as in Jinja2's sandbox.
pub const MAX_RANGE: usize = 100_000;
/// Items in a list that a template builds.
pub const MAX_ITEMS: usize = 2_000_000;
/// Loop passes, macro calls and includes in one render.
pub const MAX_STEPS: usize = 5_000_000;
/// Bytes in one string, and in the output.
pub const MAX_TEXT: usize = rsalt_value::MAX_TEXT;
/// Bytes that one render may hold at a time, in a program that has a
/// [`CountingAllocator`](crate::CountingAllocator).
pub const MAX_MEMORY: usize = 512 << 20;
/// Bytes of stack. The limits on depth multiply, and a thread has 2 MiB by default.
const MAX_STACK: usize = 1536 << 10;

pub(crate) fn exceeded(message: String) -> Error {
    Error::of_kind(ErrorKind::Limit, message)
}

pub(crate) fn check(amount: usize, limit: usize, what: &str) -> Result<()> {
    if amount > limit {
        Err(exceeded(format!("more than {limit} {what}")))
    } else {
        Ok(())
    }
}

fn check_size(bytes: usize, limit: usize, what: &str) -> Result<()> {
    if bytes > limit {
        Err(exceeded(format!(
            "{what} is longer than {} MiB",
            limit >> 20
        )))
    } else {
        Ok(())
    }
}

pub(crate) fn check_template(bytes: usize) -> Result<()> {
    check_size(bytes, MAX_TEMPLATE, "the template")
}

pub(crate) fn check_text(bytes: usize) -> Result<()> {
    check_size(bytes, MAX_TEXT, "the text")
}

pub(crate) fn check_items(count: usize) -> Result<()> {
    check(count, MAX_ITEMS, "items in one list")
}

/// The stack and the heap as the outermost parse or render on a thread found them.
#[derive(Clone, Copy)]
struct Usage {
    stack: usize,
    heap: isize,
}

thread_local! {
    static AT_START: Cell<Option<Usage>> = const { Cell::new(None) };
}

impl Usage {
    fn now() -> Self {
        let local = 0u8;
        Self {
            stack: std::ptr::from_ref(std::hint::black_box(&local)).addr(),
            heap: memory::held(),
        }
    }
}

/// While it lives, [`check_room`] measures from the outermost one on this thread.
pub(crate) struct Baseline(Option<Usage>);

impl Baseline {
    pub fn mark() -> Self {
        let outer = AT_START.get();
        AT_START.set(outer.or(Some(Usage::now())));
        Self(outer)
    }
}

impl Drop for Baseline {
    fn drop(&mut self) {
        AT_START.set(self.0);
    }
}

pub(crate) fn check_room() -> Result<()> {
    let (Some(start), now) = (AT_START.get(), Usage::now()) else {
        return Ok(());
    };
    if start.stack.abs_diff(now.stack) > MAX_STACK {
        return Err(exceeded(
            "macros, includes and expressions are nested too deeply".into(),
        ));
    }
    if now.heap.wrapping_sub(start.heap) > MAX_MEMORY as isize {
        let limit = MAX_MEMORY >> 20;
        return Err(exceeded(format!(
            "the template holds more than {limit} MiB of data"
        )));
    }
    Ok(())
}
