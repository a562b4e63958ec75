//! Secrets that a file spells out, and that the job therefore never handled as values.

use super::shapes::{by_shape, first_value, is_literal};
use super::{MASK, is_secret_name, names::among};

/// What sudoers and PAM write in the place of a secret's name or value.
const RULE_WORDS: &str = "NOPASSWD PASSWD include requisite substack sufficient";

/// Masks a line from the first value on that its name or its shape gives away.
pub fn without_spelt_secret(line: &str) -> String {
    let shaped = by_shape(line).into_iter();
    let shaped =
        shaped.filter_map(|secret| line.find(secret.as_str().filter(|it| !it.is_empty())?));
    match shaped.chain(named_value(line)).min() {
        Some(start) => format!("{}{MASK}", &line[..start]),
        None => line.to_owned(),
    }
}

/// Where the value of a secret name starts: `name value` as a line's start, or `name: value`,
/// `"name" => value` and `<name>value` anywhere.
fn named_value(line: &str) -> Option<usize> {
    let is_in_name = |c: char| c.is_ascii_alphanumeric() || "_-.".contains(c);
    let is_gap = |c: char| c.is_whitespace() || "\"'=:>,]".contains(c);
    let mut rest = line.trim_start();
    let mut is_first = true;
    while !rest.is_empty() {
        let (name, after) = rest.split_at(rest.find(|c| !is_in_name(c)).unwrap_or(rest.len()));
        let value = after.trim_start_matches(is_gap);
        let gap = &after[..after.len() - value.len()];
        let is_assigned = gap.contains(['=', ':', '>', '"', '\'']) || (is_first && !gap.is_empty());
        let word = first_value(value);
        let is_rule = among(RULE_WORDS, name) || among(RULE_WORDS, word);
        if is_assigned && is_secret_name(name) && is_literal(word) && !is_rule {
            return Some(line.len() - value.len());
        }
        (rest, is_first) = (after.trim_start_matches(|c| !is_in_name(c)), false);
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_is_masked_by_its_name_or_shape_and_rules_stay() {
        for (line, shown) in [
            ("db_password = some words", "db_password = #"),
            ("  requirepass hunter2", "  requirepass #"),
            (
                r#"{"a": 1, "apiKey": "abcd12"}"#,
                r##"{"a": 1, "apiKey": "#"##,
            ),
            (
                "define('DB_PASSWORD', 'hunter2');",
                "define('DB_PASSWORD', '#",
            ),
            ("<password>hunter2</password>", "<password>#"),
            ("url: https://ada:hunter2@db/x", "url: https://ada:#"),
        ] {
            assert_eq!(without_spelt_secret(line).replace(MASK, "#"), shown);
        }
        for line in [
            "ops ALL=(ALL) NOPASSWD: /bin/ls",
            "password requisite pam_deny.so",
            "PasswordAuthentication no",
            "ssl_certificate_key /etc/ssl/web.key;",
            "# é: the password comes later",
        ] {
            assert_eq!(without_spelt_secret(line), line);
        }
    }
}
