//! The read-only file systems that hosts start from.

use std::collections::BTreeMap;
use std::process::{Command, Stdio};

use parking_lot::Mutex;

use crate::paths;

/// The overlay `lowerdir` of a Debian root with `extra` layers on it. Builds what is missing.
pub(super) fn debian_with(extra: &[String]) -> String {
    static KNOWN: Mutex<BTreeMap<Vec<String>, String>> = Mutex::new(BTreeMap::new());
    if let Some(stack) = KNOWN.lock().get(extra) {
        return stack.clone();
    }
    let output = Command::new(paths::script("layers"))
        .args(["packages", "debian"])
        .args(extra)
        .stderr(Stdio::inherit())
        .output()
        .expect("run tests/support/shell/layers");
    assert!(
        output.status.success(),
        "cannot build the layers {extra:?}: the tests need root, and `scripts/setup` first"
    );
    let stack = String::from_utf8_lossy(&output.stdout).trim().to_owned();
    KNOWN.lock().insert(extra.to_vec(), stack.clone());
    stack
}

/// The root that the `busybox` layer leaves in a folder of its own.
pub(super) fn busybox() -> String {
    let stack = debian_with(&["busybox".to_owned()]);
    let top = stack.split(':').next().unwrap_or_default();
    format!("{top}/busybox")
}
