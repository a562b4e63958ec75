//! Python's format specifications, such as `>8.2f`.

use rsalt_value::{Value, float_repr};

use crate::error::bail;
use crate::python::{Number, repeat};
use crate::{Result, limits};

const MAX_PRECISION: usize = 10_000;

#[derive(Default)]
pub(super) struct Spec {
    pub fill: Option<char>,
    pub align: Option<char>,
    pub sign: Option<char>,
    pub alternate: bool,
    pub zero: bool,
    pub width: usize,
    pub grouping: Option<char>,
    pub precision: Option<usize>,
    pub kind: Option<char>,
}

/// Takes the next character if it is one of `allowed`.
pub(super) fn take(rest: &mut &str, allowed: &str) -> Option<char> {
    let letter = rest
        .chars()
        .next()
        .filter(|letter| allowed.contains(*letter))?;
    *rest = &rest[letter.len_utf8()..];
    Some(letter)
}

pub(super) fn take_number(rest: &mut &str) -> Option<usize> {
    let (digits, after) = rest.split_at(rest.bytes().take_while(u8::is_ascii_digit).count());
    *rest = after;
    (!digits.is_empty()).then(|| digits.parse().unwrap_or(usize::MAX))
}

/// Python's `ascii`.
pub(super) fn ascii(value: &Value) -> String {
    let escape = |letter: char| match u32::from(letter) {
        ..0x80 => letter.to_string(),
        code @ 0x80..0x100 => format!("\\x{code:02x}"),
        code @ 0x100..0x10000 => format!("\\u{code:04x}"),
        code => format!("\\U{code:08x}"),
    };
    value.repr().chars().map(escape).collect()
}

impl Spec {
    pub fn parse(text: &str) -> Result<Self> {
        let mut letters = text.chars();
        let fill = letters
            .next()
            .filter(|_| letters.as_str().starts_with(['<', '>', '^', '=']));
        let rest = &mut if fill.is_some() {
            letters.as_str()
        } else {
            text
        };
        let spec = Self {
            fill,
            align: take(rest, "<>^="),
            sign: take(rest, "+- "),
            alternate: take(rest, "#").is_some(),
            zero: take(rest, "0").is_some(),
            width: take_number(rest).unwrap_or(0),
            grouping: take(rest, ",_"),
            precision: take(rest, ".")
                .map(|_| take_number(rest).ok_or("Format specifier missing precision"))
                .transpose()?,
            kind: take(rest, "bcdeEfFgGnosxX%"),
        };
        if rest.is_empty() {
            Ok(spec)
        } else {
            bail!("Invalid format specifier '{text}'")
        }
    }

    pub fn format(&self, value: &Value) -> Result<String> {
        let is_textual = self.sign.is_none() && self.grouping.is_none() && !self.alternate;
        match (Number::of(value), value.as_str(), self.kind) {
            (_, Some(text), None | Some('s')) if is_textual && self.align != Some('=') => {
                self.text(text)
            }
            (Some(Number::Int(code)), _, Some('c')) if is_textual => {
                self.pad("", &character(code)?.to_string(), '>')
            }
            (Some(Number::Int(number)), _, None | Some('b' | 'd' | 'n' | 'o' | 'x' | 'X'))
                if self.precision.is_none() =>
            {
                self.integer(number)
            }
            (Some(number), _, Some('e' | 'E' | 'f' | 'F' | 'g' | 'G' | '%'))
            | (Some(number @ Number::Float(_)), _, None | Some('n')) => self.float(number.float()),
            _ => bail!(
                "the format specifier does not suit a value of type '{}'",
                value.type_name()
            ),
        }
    }

    pub fn text(&self, text: &str) -> Result<String> {
        let end = self
            .precision
            .and_then(|count| text.char_indices().nth(count))
            .map_or(text.len(), |(end, _)| end);
        self.pad("", &text[..end], '<')
    }

    pub fn integer(&self, number: i128) -> Result<String> {
        let size = number.unsigned_abs();
        let (base, digits) = match self.kind {
            Some('b') => ("0b", format!("{size:b}")),
            Some('o') => ("0o", format!("{size:o}")),
            Some('x') => ("0x", format!("{size:x}")),
            Some('X') => ("0X", format!("{size:X}")),
            _ => ("", size.to_string()),
        };
        if self.grouping == Some(',') && !base.is_empty() {
            bail!("Cannot specify ',' with a binary, octal or hexadecimal format");
        }
        let digits = repeat(
            "0",
            self.precision.unwrap_or(0).saturating_sub(digits.len()),
        )? + &digits;
        self.number(
            number < 0,
            if self.alternate { base } else { "" },
            &digits,
            "",
            if base.is_empty() { 3 } else { 4 },
        )
    }

    pub fn float(&self, number: f64) -> Result<String> {
        let (size, precision) = (number.abs(), self.precision.unwrap_or(6));
        limits::check(precision, MAX_PRECISION, "digits of precision")?;
        let mut text = match self.kind.map(|kind| kind.to_ascii_lowercase()) {
            _ if !number.is_finite() => float_repr(size),
            Some('f') => format!("{size:.precision$}"),
            Some('%') => format!("{:.precision$}", size * 100.0),
            Some('e') => with_exponent(scientific(size, precision)),
            None if self.precision.is_none() => float_repr(size),
            _ => self.general(size, precision.max(1)),
        };
        if self.alternate && number.is_finite() && !text.contains('.') {
            text.insert(text.find('e').unwrap_or(text.len()), '.');
        }
        match self.kind {
            Some('%') => text.push('%'),
            Some('E' | 'F' | 'G') => text.make_ascii_uppercase(),
            _ => {}
        }
        let (whole, rest) = text.split_at(text.bytes().take_while(u8::is_ascii_digit).count());
        self.number(
            number.is_sign_negative() && !number.is_nan(),
            "",
            whole,
            rest,
            3,
        )
    }

    /// `g`, or a precision with no kind, which always shows a point or an exponent.
    fn general(&self, size: f64, digits: usize) -> String {
        let trim = |text: String| {
            if self.alternate || !text.contains('.') {
                text
            } else {
                text.trim_end_matches('0').trim_end_matches('.').to_owned()
            }
        };
        let (mantissa, exponent) = scientific(size, digits - 1);
        if exponent < -4 || exponent >= digits as i32 - i32::from(self.kind.is_none()) {
            return with_exponent((trim(mantissa), exponent));
        }
        let text = trim(format!(
            "{size:.*}",
            (digits as i32 - 1 - exponent) as usize
        ));
        if self.kind.is_none() && !text.contains('.') {
            text + ".0"
        } else {
            text
        }
    }

    fn number(
        &self,
        negative: bool,
        base: &str,
        whole: &str,
        rest: &str,
        group_size: usize,
    ) -> Result<String> {
        let sign = if negative {
            Some('-')
        } else {
            self.sign.filter(|sign| *sign != '-')
        };
        let prefix: String = sign.into_iter().chain(base.chars()).collect();
        let default_align = if self.zero { '=' } else { '>' };
        let Some(separator) = self.grouping.filter(|_| !whole.is_empty()) else {
            return self.pad(&prefix, &[whole, rest].concat(), default_align);
        };
        limits::check_text(self.width)?;
        // Zeros that fill the width are grouped like the digits.
        let fills_with_zeros = self.fill() == '0' && self.align.unwrap_or(default_align) == '=';
        let width = if fills_with_zeros {
            self.width.saturating_sub(prefix.len() + rest.len())
        } else {
            0
        };
        let mut grouped = Vec::new();
        for (index, digit) in whole
            .chars()
            .rev()
            .chain(std::iter::repeat('0'))
            .enumerate()
        {
            if index >= whole.len() && grouped.len() >= width {
                break;
            }
            grouped.extend((index > 0 && index % group_size == 0).then_some(separator));
            grouped.push(digit);
        }
        self.pad(
            &prefix,
            &(String::from_iter(grouped.iter().rev()) + rest),
            default_align,
        )
    }

    fn fill(&self) -> char {
        self.fill.unwrap_or(if self.zero { '0' } else { ' ' })
    }

    fn pad(&self, prefix: &str, body: &str, default_align: char) -> Result<String> {
        let missing = self
            .width
            .saturating_sub(prefix.len() + body.chars().count());
        let (before, inside) = match self.align.unwrap_or(default_align) {
            '>' => (missing, 0),
            '^' => (missing / 2, 0),
            '=' => (0, missing),
            _ => (0, 0),
        };
        let fill = |count| repeat(self.fill().encode_utf8(&mut [0; 4]), count);
        Ok(fill(before)? + prefix + &fill(inside)? + body + &fill(missing - before - inside)?)
    }
}

pub(super) fn character(code: i128) -> Result<char> {
    u32::try_from(code)
        .ok()
        .and_then(char::from_u32)
        .ok_or_else(|| format!("{code} is not a character's code").into())
}

fn scientific(size: f64, precision: usize) -> (String, i32) {
    let text = format!("{size:.precision$e}");
    let (mantissa, exponent) = text.split_once('e').unwrap_or((&text, "0"));
    (mantissa.to_owned(), exponent.parse().unwrap_or(0))
}

fn with_exponent((mantissa, exponent): (String, i32)) -> String {
    format!("{mantissa}e{exponent:+03}")
}
