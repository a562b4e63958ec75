use crate::{Error, Position, Result};

/// The text of a file as editors save it: UTF-8 or UTF-16, with or without a byte order mark.
/// Every line ends in `\n`.
pub fn decode(bytes: &[u8]) -> Result<String> {
    let text = match bytes {
        [0xff, 0xfe, 0, 0, ..] | [0, 0, 0xfe, 0xff, ..] => {
            return Err(Error::new(
                "the file is UTF-32; save it as UTF-8",
                Position::default(),
            ));
        }
        [0xef, 0xbb, 0xbf, rest @ ..] => utf8(rest)?,
        [0xff, 0xfe, rest @ ..] => utf16(rest, u16::from_le_bytes)?,
        [0xfe, 0xff, rest @ ..] => utf16(rest, u16::from_be_bytes)?,
        [1..=0x7f, 0, ..] => utf16(bytes, u16::from_le_bytes)?,
        [0, 1..=0x7f, ..] => utf16(bytes, u16::from_be_bytes)?,
        _ => utf8(bytes)?,
    };
    Ok(if text.contains('\r') {
        text.replace("\r\n", "\n").replace('\r', "\n")
    } else {
        text
    })
}

fn utf8(bytes: &[u8]) -> Result<String> {
    std::str::from_utf8(bytes)
        .map(str::to_owned)
        .map_err(|error| {
            let (good, bad) = bytes.split_at(error.valid_up_to());
            Error::new(
                format!("byte 0x{:02x} is not UTF-8; save the file as UTF-8", bad[0]),
                Position::after(&String::from_utf8_lossy(good)),
            )
        })
}

fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Result<String> {
    let broken = |text: &str| {
        Error::new(
            "the file is broken UTF-16; save it as UTF-8",
            Position::after(text),
        )
    };
    let (units, rest) = bytes.as_chunks::<2>();
    let mut text = String::with_capacity(units.len());
    for decoded in char::decode_utf16(units.iter().copied().map(unit)) {
        let character = decoded.map_err(|_| broken(&text))?;
        text.push(character);
    }
    if rest.is_empty() {
        Ok(text)
    } else {
        Err(broken(&text))
    }
}
