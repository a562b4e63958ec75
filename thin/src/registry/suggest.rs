//! "Did you mean".

/// The known name that `written` is most likely a slip for.
pub fn closest<S: AsRef<str>>(written: &str, known: impl IntoIterator<Item = S>) -> Option<S> {
    let plain = |name: &str| name.to_lowercase().replace(['_', '-'], "");
    let written = plain(written);
    let last_part = written.rsplit('.').next().unwrap_or_default();
    let limit = (last_part.len() / 4).clamp(1, 3);
    known
        .into_iter()
        .map(|name| (strsim::osa_distance(&written, &plain(name.as_ref())), name))
        .filter(|(distance, _)| *distance <= limit)
        .min_by_key(|(distance, _)| *distance)
        .map(|(_, name)| name)
}
