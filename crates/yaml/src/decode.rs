//! Files as editors save them: UTF-8, or what a byte order mark says, with any line ends.

use encoding_rs::UTF_8;

use crate::{Error, Position, Result};

/// The text of a file. Every line ends in `\n`.
pub fn decode(bytes: &[u8]) -> Result<String> {
    let (text, encoding, is_malformed) = UTF_8.decode(bytes);
    let text = plain(&text)?;
    if !is_malformed {
        return Ok(text);
    }
    let cause = match bytes.utf8_chunks().find_map(|it| it.invalid().first()) {
        Some(byte) if encoding == UTF_8 => format!("byte 0x{byte:02x} is not UTF-8"),
        _ => format!("this is not {}", encoding.name()),
    };
    let before = text.split(char::REPLACEMENT_CHARACTER).next();
    let position = Position::after(before.unwrap_or_default());
    Err(Error::new(cause + "; save the file as UTF-8", position))
}

/// As [`decode`], but a stray byte, as in a comment, does not spoil the rest.
pub fn decode_lossy(bytes: &[u8]) -> Result<String> {
    plain(&UTF_8.decode(bytes).0)
}

fn plain(text: &str) -> Result<String> {
    if text.chars().take(2).any(|letter| letter == '\0') {
        let cause =
            "the file is binary, UTF-32, or UTF-16 with no byte order mark; save it as UTF-8";
        return Err(Error::new(cause, Position::after("")));
    }
    Ok(match text.contains('\r') {
        true => text.replace("\r\n", "\n").replace('\r', "\n"),
        false => text.to_owned(),
    })
}
