//! Keeps what was last read whole, so that its next page costs no second reading.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::Mutex;

/// Each may be as large as a result.
const KEPT: usize = 2;

pub struct Recent<T>(Mutex<VecDeque<(String, Arc<T>)>>);

impl<T> Default for Recent<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T> Recent<T> {
    /// `version` must change whenever `read` would give something else. Without one, nothing is kept.
    pub fn get_or<E>(
        &self,
        version: Option<String>,
        read: impl FnOnce() -> Result<T, E>,
    ) -> Result<Arc<T>, E> {
        let Some(version) = version else {
            return read().map(Arc::new);
        };
        if let Some((_, kept)) = self.0.lock().iter().find(|it| it.0 == version) {
            return Ok(Arc::clone(kept));
        }
        let fresh = Arc::new(read()?);
        let mut all = self.0.lock();
        all.push_front((version, Arc::clone(&fresh)));
        all.truncate(KEPT);
        Ok(fresh)
    }
}

#[cfg(test)]
mod tests {
    use super::Recent;

    #[test]
    fn only_the_newest_versions_are_spared_a_reading() {
        let (recent, mut readings) = (Recent::default(), 0);
        let versions = ["a", "a", "", "", "b", "a", "c", "a"];
        let seen = versions.map(|version| {
            let version = (!version.is_empty()).then(|| version.to_owned());
            let read = || {
                readings += 1;
                Ok::<_, ()>(readings)
            };
            *recent.get_or(version, read).unwrap()
        });
        assert_eq!(seen, [1, 1, 2, 3, 4, 1, 5, 6]);
    }
}
