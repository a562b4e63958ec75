//! The data that a pillar's templates read. A pillar that fails has no result to tell its secrets
//! by, so its faults are masked by this.

use std::cell::RefCell;

use rsalt_diagnostic::Diagnostics;
use rsalt_secrets::PillarRules;
use rsalt_value::{Dict, Value};

use crate::Context;

thread_local! {
    /// `None` unless this thread is compiling a pillar.
    static SEEN: RefCell<Option<Vec<Value>>> = const { RefCell::new(None) };
}

pub(crate) fn note(data: &Value) {
    SEEN.with_borrow_mut(|seen| {
        if let Some(seen) = seen {
            seen.push(data.clone());
        }
    });
}

/// The result of `work`, and what it noted.
pub(crate) fn during<T>(work: impl FnOnce() -> T) -> (T, Vec<Value>) {
    let outer = SEEN.replace(Some(Vec::new()));
    let result = work();
    (result, SEEN.replace(outer).unwrap_or_default())
}

/// Takes what `compile` noted out of its faults.
pub(crate) fn masking_faults(
    context: &Context,
    compile: impl FnOnce() -> Result<Dict, Diagnostics>,
) -> Result<Dict, Diagnostics> {
    let (compiled, seen) = during(compile);
    compiled.map_err(|mut faults| {
        let (rules, data) = (PillarRules::of(&context.opts), Dict::new());
        data.insert("", Value::from(seen));
        for fault in faults.iter_mut() {
            fault.mask_pillar(&rules, &data);
        }
        faults
    })
}
