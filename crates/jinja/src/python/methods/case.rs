//! The `str` methods that change letter case or ask about it.

use rsalt_value::is_printable;

use crate::python::{is_space, is_word};

fn is_cased(letter: char) -> bool {
    letter.is_lowercase() || letter.is_uppercase()
}

fn capitalize(text: &str) -> String {
    let (first, rest) = text.split_at(text.ceil_char_boundary(1));
    // One letter may become several, as ß does, and only the first of them is a capital.
    let upper = first.to_uppercase();
    let (capital, others) = upper.split_at(upper.ceil_char_boundary(1));
    [capital, &others.to_lowercase(), &rest.to_lowercase()].concat()
}

fn title(text: &str) -> String {
    text.split_inclusive(|letter| !is_cased(letter))
        .map(capitalize)
        .collect()
}

pub(super) fn convert(text: &str, name: &str) -> Option<String> {
    let swap = |letter: char| {
        if letter.is_uppercase() {
            letter.to_lowercase().to_string()
        } else {
            letter.to_uppercase().to_string()
        }
    };
    Some(match name {
        "lower" => text.to_lowercase(),
        "upper" => text.to_uppercase(),
        "casefold" => text
            .to_uppercase()
            .chars()
            .flat_map(char::to_lowercase)
            .collect(),
        "capitalize" => capitalize(text),
        "title" => title(text),
        "swapcase" => text.chars().map(swap).collect(),
        _ => return None,
    })
}

pub(super) fn classify(text: &str, name: &str) -> Option<bool> {
    let all = |test: fn(char) -> bool| !text.is_empty() && text.chars().all(test);
    Some(match name {
        "isalnum" => all(char::is_alphanumeric),
        "isalpha" => all(char::is_alphabetic),
        "isascii" => text.is_ascii(),
        "isdecimal" | "isdigit" => all(|letter| letter.is_ascii_digit()),
        "isnumeric" => all(char::is_numeric),
        "isidentifier" => all(is_word) && !text.starts_with(char::is_numeric),
        "islower" => text.contains(char::is_lowercase) && !text.contains(char::is_uppercase),
        "isupper" => text.contains(char::is_uppercase) && !text.contains(char::is_lowercase),
        "isprintable" => text.chars().all(is_printable),
        "isspace" => all(is_space),
        "istitle" => text.contains(is_cased) && title(text) == text,
        _ => return None,
    })
}
