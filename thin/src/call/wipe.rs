//! `--wipe`: takes the thin and the file cache off the host.

use std::fs;
use std::path::Path;

use super::cache::FileCache;

/// Removes only what we made. Job records stay, since they keep a job from running twice.
pub fn wipe(salt_call: Option<&Path>, state_dir: &Path) {
    let _ = FileCache::new(state_dir).remove();
    let _ = crate::bridge::remove_cache(state_dir);
    let is_uploaded = |dir: &&Path| {
        dir.file_name()
            .is_some_and(|name| name.as_encoded_bytes().starts_with(b"rsalt-"))
    };
    if let Some(version_dir) = salt_call.and_then(Path::parent).filter(is_uploaded) {
        let _ = fs::remove_file(version_dir.join("salt-call"));
        let _ = fs::remove_file(version_dir.join("stamp"));
        // Each of these stays if anything else is in it.
        for dir in version_dir.ancestors().take(2) {
            let _ = fs::remove_dir(dir);
        }
    }
}
