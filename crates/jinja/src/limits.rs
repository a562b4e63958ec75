//! How much one template or render may use. Passing a limit is an [`ErrorKind::Limit`].

use std::cell::Cell;

use crate::{Error, ErrorKind, Result};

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

thread_local! {
    static STACK_BASE: Cell<Option<usize>> = const { Cell::new(None) };
}

fn stack_address() -> usize {
    let local = 0u8;
    std::ptr::from_ref(std::hint::black_box(&local)).addr()
}

/// Marks where the outermost parse or render on this thread began.
pub(crate) struct StackBase(Option<usize>);

impl StackBase {
    pub fn mark() -> Self {
        let outer = STACK_BASE.get();
        STACK_BASE.set(outer.or(Some(stack_address())));
        Self(outer)
    }
}

impl Drop for StackBase {
    fn drop(&mut self) {
        STACK_BASE.set(self.0);
    }
}

pub(crate) fn check_stack() -> Result<()> {
    match STACK_BASE.get() {
        Some(base) if base.abs_diff(stack_address()) > MAX_STACK => Err(exceeded(
            "macros, includes and expressions are nested too deeply".into(),
        )),
        _ => Ok(()),
    }
}
