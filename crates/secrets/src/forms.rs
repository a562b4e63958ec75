//! The ways in which one secret may be written.

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_NO_PAD};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use rsalt_value::{Value, json, str_repr};

/// Nothing shorter is masked within a text: it would star out half of any report.
pub(super) const SHORTEST: usize = 4;
/// From this length on a secret is masked inside longer words too, unless it is a plain word.
const DISTINCT: usize = 6;
/// No word of a language or usual number is this long.
const LONGER_THAN_A_WORD: usize = 12;
const IN_URL: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'_')
    .remove(b'.')
    .remove(b'-')
    .remove(b'~');
const NEVER_MASKED: [&str; 4] = ["true", "false", "none", "null"];

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Reach {
    /// Only where no letter or digit touches it: `postgres` leaves `postgresql` alone.
    WholeWord,
    Anywhere,
}

pub(super) fn forms(secret: &[u8]) -> Vec<(Vec<u8>, Reach)> {
    let mut forms = Vec::new();
    if is_constant(secret.trim_ascii()) {
        return forms;
    }
    match str::from_utf8(secret).map(str::trim) {
        Ok(text) if text.contains(['\n', '\r']) => {
            // Lines such as `-----BEGIN …` and `end` stand in many texts that are no secret.
            let lines = text.split(['\n', '\r']).map(str::trim);
            let lines = lines.filter(|line| !is_armor(line.as_bytes()));
            for line in lines.filter(|line| line.len() >= DISTINCT) {
                forms.extend(written(line));
            }
        }
        Ok(text) => forms.extend(written(text)),
        Err(_) => forms.push((secret.to_vec(), Reach::Anywhere)),
    }
    if secret.len() >= DISTINCT {
        let encoded = in_base64(secret)
            .into_iter()
            .chain(in_base64(secret.trim_ascii()));
        forms.extend(encoded.map(|text| (text.into_bytes(), Reach::Anywhere)));
    }
    forms.retain(|(form, _)| form.len() >= SHORTEST);
    forms
}

pub(super) fn is_constant(text: &[u8]) -> bool {
    (NEVER_MASKED.iter()).any(|word| text.eq_ignore_ascii_case(word.as_bytes()))
}

pub(super) fn is_armor(line: &[u8]) -> bool {
    line.starts_with(b"-----BEGIN ") || line.starts_with(b"-----END ")
}

pub(super) fn reach_of(text: &str) -> Reach {
    let is_plain = text.bytes().all(|byte| byte.is_ascii_lowercase())
        || text.bytes().all(|byte| byte.is_ascii_digit());
    match text.len()
        < if is_plain {
            LONGER_THAN_A_WORD
        } else {
            DISTINCT
        } {
        true => Reach::WholeWord,
        false => Reach::Anywhere,
    }
}

/// One line as it is, and as JSON, Python, a shell, YAML, XML, a pattern and a URL escape it.
fn written(line: &str) -> Vec<(Vec<u8>, Reach)> {
    if line.len() < SHORTEST || !line.contains(char::is_alphanumeric) {
        return Vec::new();
    }
    let mut forms = vec![line.to_owned()];
    if !line.bytes().all(|byte| byte.is_ascii_alphanumeric()) {
        let quoted = [
            json::dump(&Value::from(line)).ok(),
            serde_json::to_string(line).ok(),
            Some(str_repr(line)),
        ];
        let unquoted = |text: &String| Some(text.get(1..text.len() - 1)?.to_owned());
        forms.extend(quoted.iter().flatten().filter_map(unquoted));
        let for_html =
            |json: &String| replaced(json, "<>&'", [r"\u003c", r"\u003e", r"\u0026", r"\u0027"]);
        forms.extend(forms.get(1).map(for_html));
        for [single, double] in [["&#39;", "&#34;"], ["&apos;", "&quot;"], ["'", "\""]] {
            forms.push(replaced(
                line,
                "<>&'\"",
                ["&lt;", "&gt;", "&amp;", single, double],
            ));
        }
        forms.push(rsalt_pattern::escape(line));
        forms.extend([r#"'"'"'"#, r"'\''", "''"].map(|quote| line.replace('\'', quote)));
        let whole = utf8_percent_encode(line, IN_URL).to_string();
        for in_url in [whole.replace("%2F", "/"), whole] {
            forms.extend([in_url.replace("%20", "+"), in_url]);
        }
    }
    forms.sort();
    forms.dedup();
    let reach = reach_of(line);
    Vec::from_iter(forms.into_iter().map(|form| (form.into_bytes(), reach)))
}

/// With each of `signs` written as the escape in its place.
fn replaced<const N: usize>(text: &str, signs: &str, escapes: [&str; N]) -> String {
    let written = |letter| {
        signs
            .find(letter)
            .map_or_else(|| String::from(letter), |at| escapes[at].into())
    };
    text.chars().map(written).collect()
}

/// Alone, and as part of a longer text such as `user:SECRET`. There it may start at any of three
/// places in a group, and the letters at its ends depend on its neighbours.
fn in_base64(secret: &[u8]) -> Vec<String> {
    let mut forms = vec![STANDARD.encode(secret)];
    for shift in 0..3_usize {
        let encoded = STANDARD_NO_PAD.encode([&[0; 2][..shift], secret].concat());
        let own = (shift * 8).div_ceil(6)..(shift + secret.len()) * 8 / 6;
        forms.extend(encoded.get(own).map(str::to_owned));
    }
    let for_urls = |form: &String| form.replace('+', "-").replace('/', "_");
    forms.extend(Vec::from_iter(forms.iter().map(for_urls)));
    forms
}
