//! Number and string literals. Each function returns the value and its length in the source.

use rsalt_value::Value;

/// The length of the digits that `text` starts with, single underscores between them included.
fn digits(text: &str, radix: u32) -> usize {
    let is_digit = |at: usize| {
        text.as_bytes()
            .get(at)
            .is_some_and(|&byte| char::from(byte).is_digit(radix))
    };
    let mut end = 0;
    while is_digit(end) || (end > 0 && text[end..].starts_with('_') && is_digit(end + 1)) {
        end += 1;
    }
    end
}

/// After a dot, `0.1` is two indexes and not a float.
pub(super) fn number(text: &str, after_dot: bool) -> Result<(Value, usize), String> {
    let integer = |start: usize, end: usize, radix| match i128::from_str_radix(
        &text[start..end].replace('_', ""),
        radix,
    ) {
        Ok(number) => Ok((number.into(), end)),
        Err(_) => Err("the integer does not fit in 128 bits".to_owned()),
    };
    for (prefix, radix) in [("0x", 16), ("0o", 8), ("0b", 2)] {
        if text
            .get(..2)
            .is_some_and(|start| start.eq_ignore_ascii_case(prefix))
        {
            let start = 2 + usize::from(text[2..].starts_with('_'));
            match digits(&text[start..], radix) {
                0 => {}
                length => return integer(start, start + length, radix),
            }
        }
    }
    let whole = digits(text, 10);
    let mut end = whole;
    for marks in [&["."][..], &["e", "e+", "e-", "E", "E+", "E-"]] {
        let after = marks
            .iter()
            .filter_map(|mark| text[end..].strip_prefix(mark))
            .find(|after| digits(after, 10) > 0);
        end = after.map_or(end, |after| text.len() - after.len() + digits(after, 10));
    }
    if end > whole && !after_dot {
        let number: f64 = text[..end]
            .replace('_', "")
            .parse()
            .map_err(|_| "invalid number")?;
        return Ok((number.into(), end));
    }
    if text.starts_with('0') && text[..whole].contains(|c| !matches!(c, '0' | '_')) {
        let written = &text[..whole];
        return Err(format!(
            "a number cannot start with 0: write '{written}' in quotes, or 0o{} for octal",
            &written[1..]
        ));
    }
    integer(0, whole, 10)
}

pub(super) fn string(text: &str, newline: &str) -> Result<(Value, usize), String> {
    let mut letters = text.chars();
    let quote = letters.next();
    let mut out = String::new();
    while let Some(letter) = letters.next() {
        match letter {
            _ if Some(letter) == quote => {
                return Ok((out.into(), text.len() - letters.as_str().len()));
            }
            '\n' => out.push_str(newline),
            '\\' => escape(&mut letters, &mut out)?,
            _ => out.push(letter),
        }
    }
    Err("the string has no closing quote".into())
}

fn escape(letters: &mut std::str::Chars<'_>, out: &mut String) -> Result<(), String> {
    let rest = letters.as_str();
    let Some(letter) = letters.next() else {
        return Ok(());
    };
    let (start, length, radix) = match letter {
        'x' => (1, 2, 16),
        'u' => (1, 4, 16),
        'U' => (1, 8, 16),
        '0'..='7' => (
            0,
            rest.chars().take(3).take_while(|c| c.is_digit(8)).count(),
            8,
        ),
        'N' => {
            return Err(
                "\\N escapes are not supported: write the character or its \\u code".into(),
            );
        }
        '\n' => return Ok(()),
        _ => {
            match "\\'\"abfnrtv".find(letter) {
                Some(index) => out.push(char::from(b"\\'\"\x07\x08\x0c\n\r\t\x0b"[index])),
                None => out.extend(['\\', letter]),
            }
            return Ok(());
        }
    };
    let code = rest
        .get(start..start + length)
        .filter(|code| code.chars().all(|c| c.is_digit(radix)));
    let decoded = code.and_then(|code| char::from_u32(u32::from_str_radix(code, radix).ok()?));
    out.push(
        decoded.ok_or_else(|| format!("invalid \\{letter} escape: write \\\\ for a backslash"))?,
    );
    *letters = rest[start + length..].chars();
    Ok(())
}
