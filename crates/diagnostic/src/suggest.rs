//! "Did you mean".

/// The candidate within a typing slip or two of `wrong`.
pub fn closest<S: AsRef<str>>(wrong: &str, known: impl IntoIterator<Item = S>) -> Option<S> {
    let slips = (wrong.len() / 3).clamp(1, 3);
    let slips = slips.min(wrong.len().checked_sub(1)?);
    within(slips, wrong, known, str::to_lowercase)
}

/// The same among functions or arguments. It is stricter, since a call is refused for some slips;
/// but `_` and `-` do not count.
pub fn closest_name<S: AsRef<str>>(wrong: &str, known: impl IntoIterator<Item = S>) -> Option<S> {
    let plain = |name: &str| name.to_lowercase().replace(['_', '-'], "");
    let last_part = plain(wrong.rsplit('.').next()?);
    within((last_part.len() / 4).clamp(1, 3), wrong, known, plain)
}

fn within<S: AsRef<str>>(
    slips: usize,
    wrong: &str,
    known: impl IntoIterator<Item = S>,
    plain: fn(&str) -> String,
) -> Option<S> {
    const LONGEST: usize = 200;
    let wrong = Some(plain(wrong)).filter(|wrong| wrong.len() <= LONGEST)?;
    let measured = known.into_iter().filter_map(|name| {
        let text = plain(name.as_ref());
        let distance = (text.len().abs_diff(wrong.len()) <= slips)
            .then(|| strsim::osa_distance(&wrong, &text))?;
        (distance <= slips).then_some((distance, name))
    });
    Some(measured.min_by_key(|(distance, _)| *distance)?.1)
}
