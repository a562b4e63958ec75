//! JSON writes a character past U+FFFF as two escapes, `"\ud83d\ude00"`, which libyaml refuses.
//! Templates put JSON in YAML all the time, so each pair is rewritten as the one escape of YAML.

use std::borrow::Cow;

use libyaml_safer::{EventData, ScalarStyle};

use crate::events::Events;

const PAIR_LEN: usize = r"\ud83d\ude00".len();

/// The text with the pairs in its double-quoted scalars joined. Everything after such a scalar
/// keeps its position.
pub(crate) fn join_pairs(text: &str) -> Cow<'_, str> {
    if !text.contains(r"\ud") && !text.contains(r"\uD") {
        return text.into();
    }
    // Only the parser knows which quotes open a scalar, so it first reads a harmless stand-in.
    let stand_in = text.replace(r"\ud", r"\u0").replace(r"\uD", r"\u0");
    let Ok(mut events) = Events::new(&stand_in) else {
        return text.into();
    };
    let (mut joined, mut copied) = (String::with_capacity(text.len()), 0);
    while let Ok((event, _)) = events.next() {
        match event {
            EventData::StreamEnd => break,
            EventData::Scalar {
                style: ScalarStyle::DoubleQuoted,
                ..
            } => {
                let span = events.last_span();
                joined.push_str(&text[copied..span.start]);
                copied = span.end;
                push_scalar(&mut joined, &text[span]);
            }
            _ => {}
        }
    }
    (joined + &text[copied..]).into()
}

fn push_scalar(out: &mut String, mut scalar: &str) {
    let end = out.len() + scalar.len();
    while let Some(at) = scalar.find('\\') {
        out.push_str(&scalar[..at]);
        scalar = &scalar[at..];
        if let Some(letter) = pair_at(scalar) {
            out.push_str(&format!(r"\U{:08x}", u32::from(letter)));
            scalar = &scalar[PAIR_LEN..];
        } else {
            let escape = if scalar.starts_with(r"\\") { 2 } else { 1 };
            out.push_str(&scalar[..escape]);
            scalar = &scalar[escape..];
        }
    }
    out.push_str(scalar);
    out.extend(std::iter::repeat_n(' ', end - out.len()));
}

fn pair_at(text: &str) -> Option<char> {
    let unit = |escape: &str| u16::from_str_radix(escape.strip_prefix(r"\u")?, 16).ok();
    let units = [unit(text.get(..6)?)?, unit(text.get(6..PAIR_LEN)?)?];
    let letter = char::decode_utf16(units).next()?.ok()?;
    (letter.len_utf16() == 2).then_some(letter)
}
