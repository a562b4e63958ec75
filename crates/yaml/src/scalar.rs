//! The types of YAML 1.1 scalars.

use std::sync::Arc;

use base64::Engine;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use rsalt_value::Value;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Type {
    Str,
    Null,
    Bool,
    Int,
    Float,
    Timestamp,
    Binary,
    /// `<<`
    Merge,
    /// `=`
    Default,
}

impl Type {
    /// The type of a tag, given without its `!!`.
    pub(crate) fn named(name: &str) -> Option<Self> {
        Some(match name {
            "str" | "python/unicode" => Self::Str,
            "null" => Self::Null,
            "bool" => Self::Bool,
            "int" => Self::Int,
            "float" => Self::Float,
            "timestamp" => Self::Timestamp,
            "binary" => Self::Binary,
            "merge" => Self::Merge,
            _ => return None,
        })
    }

    /// The type of text that has no quotes and no tag.
    pub(crate) fn of_plain(text: &str) -> Self {
        match text {
            "" | "~" | "null" | "Null" | "NULL" => Self::Null,
            "yes" | "Yes" | "YES" | "no" | "No" | "NO" | "true" | "True" | "TRUE" | "false"
            | "False" | "FALSE" | "on" | "On" | "ON" | "off" | "Off" | "OFF" => Self::Bool,
            "<<" => Self::Merge,
            "=" => Self::Default,
            _ if !matches!(text.as_bytes()[0], b'0'..=b'9' | b'-' | b'+' | b'.') => Self::Str,
            _ if is_int(text) => Self::Int,
            _ if is_float(text) => Self::Float,
            _ if is_timestamp(text).is_some() => Self::Timestamp,
            _ => Self::Str,
        }
    }

    /// The value of `text`, or `None` if it is not of this type.
    pub(crate) fn value(self, text: &Arc<str>, leading_zero: LeadingZero) -> Option<Value> {
        match self {
            Self::Str | Self::Timestamp | Self::Merge | Self::Default => {
                Some(Value::Str(text.clone()))
            }
            Self::Null => Some(Value::None),
            Self::Bool => match text.to_ascii_lowercase().as_str() {
                "yes" | "true" | "on" => Some(Value::Bool(true)),
                "no" | "false" | "off" => Some(Value::Bool(false)),
                _ => None,
            },
            Self::Int => int(text, leading_zero),
            Self::Float => float(text).map(Value::Float),
            Self::Binary => binary(text),
        }
    }
}

/// What `0644` means.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum LeadingZero {
    Ignored,
    Octal,
}

fn unsigned(text: &str) -> &str {
    text.strip_prefix(['-', '+']).unwrap_or(text)
}

fn only_digits(text: &str, radix: u32) -> bool {
    text.chars().all(|c| c == '_' || c.is_digit(radix))
}

fn is_decimal(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_digit()) && only_digits(text, 10)
}

/// Whether this is a decimal, followed by any number of `:59`.
fn is_base_60(text: &str) -> bool {
    let mut places = text.split(':');
    places.next().is_some_and(is_decimal)
        && places
            .all(|place| matches!(place.as_bytes(), [b'0'..=b'9'] | [b'0'..=b'5', b'0'..=b'9']))
}

fn is_int(text: &str) -> bool {
    let text = unsigned(text);
    match text.as_bytes() {
        [b'0', b'b', _, ..] => only_digits(&text[2..], 2),
        [b'0', b'x', _, ..] => only_digits(&text[2..], 16),
        [b'0', ..] => only_digits(text, 8),
        _ => is_base_60(text),
    }
}

fn is_float(text: &str) -> bool {
    if matches!(text, ".nan" | ".NaN" | ".NAN")
        || matches!(unsigned(text), ".inf" | ".Inf" | ".INF")
    {
        return true;
    }
    let Some((whole, rest)) = text.split_once('.') else {
        return false;
    };
    let fraction = match rest.split_once(['e', 'E']) {
        None => rest,
        Some((fraction, exponent)) => {
            let digits = exponent.strip_prefix(['-', '+']).unwrap_or_default();
            if whole.contains(':') || !is_decimal(digits) || digits.contains('_') {
                return false;
            }
            fraction
        }
    };
    if whole.is_empty() {
        is_decimal(fraction)
    } else {
        is_base_60(unsigned(whole)) && only_digits(fraction, 10)
    }
}

fn is_timestamp(text: &str) -> Option<()> {
    fn digits(text: &str, least: usize, most: usize) -> Option<&str> {
        let count = text
            .bytes()
            .take(most)
            .take_while(u8::is_ascii_digit)
            .count();
        (count >= least).then(|| &text[count..])
    }
    let rest = digits(text, 4, 4)?.strip_prefix('-')?;
    let rest = digits(digits(rest, 1, 2)?.strip_prefix('-')?, 1, 2)?;
    if rest.is_empty() {
        return (text.len() == "2001-01-01".len()).then_some(());
    }
    let rest = match rest.strip_prefix(['T', 't']) {
        Some(time) => time,
        None => rest
            .strip_prefix([' ', '\t'])?
            .trim_start_matches([' ', '\t']),
    };
    let rest = digits(rest, 1, 2)?.strip_prefix(':')?;
    let mut rest = digits(digits(rest, 2, 2)?.strip_prefix(':')?, 2, 2)?;
    if let Some(fraction) = rest.strip_prefix('.') {
        rest = digits(fraction, 0, usize::MAX)?;
    }
    let zone = rest.trim_start_matches([' ', '\t']);
    if rest.is_empty() || zone == "Z" {
        return Some(());
    }
    let rest = digits(zone.strip_prefix(['-', '+'])?, 1, 2)?;
    (rest.is_empty() || digits(rest.strip_prefix(':')?, 2, 2)?.is_empty()).then_some(())
}

fn int(written: &Arc<str>, leading_zero: LeadingZero) -> Option<Value> {
    let mut text = &**written;
    if leading_zero == LeadingZero::Ignored
        && text.starts_with('0')
        && !text.starts_with("0b")
        && !text.starts_with("0x")
    {
        text = text.trim_start_matches('0');
        if text.is_empty() {
            return Some(Value::Int(0));
        }
    }
    let text = text.replace('_', "");
    let digits = unsigned(&text);
    let magnitude = match digits.as_bytes() {
        [b'0', b'b', ..] => i128::from_str_radix(&digits[2..], 2).ok(),
        [b'0', b'x', ..] => i128::from_str_radix(&digits[2..], 16).ok(),
        [b'0', ..] => i128::from_str_radix(digits, 8).ok(),
        _ => digits.split(':').try_fold(0i128, |sum, place| {
            sum.checked_mul(60)?.checked_add(place.parse().ok()?)
        }),
    };
    match magnitude {
        Some(number) if text.starts_with('-') => number.checked_neg().map(Value::Int),
        Some(number) => Some(Value::Int(number)),
        // Too large for an integer: as text, it still prints as it was written.
        None if digits.len() > 20 && is_int(written) => Some(Value::Str(written.clone())),
        None => None,
    }
}

fn float(text: &str) -> Option<f64> {
    let text = text.replace('_', "").to_ascii_lowercase();
    let magnitude = match unsigned(&text) {
        ".inf" => f64::INFINITY,
        ".nan" => f64::NAN,
        digits => {
            let (mut sum, mut weight) = (0.0, 1.0);
            for place in digits.rsplit(':') {
                sum += place.parse::<f64>().ok()? * weight;
                weight *= 60.0;
            }
            sum
        }
    };
    Some(if text.starts_with('-') {
        -magnitude
    } else {
        magnitude
    })
}

fn binary(text: &str) -> Option<Value> {
    let lenient = GeneralPurposeConfig::new()
        .with_decode_allow_trailing_bits(true)
        .with_decode_padding_mode(DecodePaddingMode::Indifferent);
    let digits: Vec<u8> = text
        .bytes()
        .filter(|b| !b.is_ascii_whitespace() && *b != b'=')
        .collect();
    let bytes = GeneralPurpose::new(&base64::alphabet::STANDARD, lenient)
        .decode(digits)
        .ok()?;
    Some(Value::Bytes(bytes.into()))
}
