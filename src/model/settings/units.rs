//! Numbers with units, as OpenSSH writes them.

use std::time::Duration;

/// Seconds, or a sum such as `1h30m`.
pub fn parse_duration(word: &str) -> Option<Duration> {
    const UNITS: [(char, u32); 5] = [
        ('s', 1),
        ('m', 60),
        ('h', 3600),
        ('d', 86_400),
        ('w', 604_800),
    ];
    if word == "none" {
        return Some(Duration::ZERO);
    }
    let mut parts = word.split_inclusive(char::is_alphabetic);
    let seconds = parts.try_fold(0, |total, part| scaled(part, &UNITS)?.checked_add(total))?;
    Some(Duration::from_secs(seconds.into()))
}

pub fn scaled(word: &str, units: &[(char, u32)]) -> Option<u32> {
    let with_unit = units
        .iter()
        .find_map(|&(unit, factor)| Some((word.strip_suffix(unit)?, factor)));
    let (digits, factor) = with_unit.unwrap_or((word, 1));
    Some(digits.parse::<u32>().ok()?.saturating_mul(factor))
}
