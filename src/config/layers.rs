//! One source of settings over another.

use rsalt_value::{Dict, Value};

use super::as_texts;

/// Each of `stronger` replaces its namesake, but `ssh_options` are merged option by option. An
/// empty list takes them all back.
pub fn lay_over(settings: &Dict, stronger: &Dict) {
    let options = |source: &Dict| {
        let listed = source.get("ssh_options").and_then(|it| as_texts(&it));
        listed.unwrap_or_default()
    };
    let (mut old, new) = (options(settings), options(stronger));
    settings.update(stronger);
    if !new.is_empty() {
        old.retain(|option| new.iter().all(|it| keyword(it) != keyword(option)));
        settings.insert("ssh_options", new.into_iter().chain(old).collect::<Value>());
    }
}

fn keyword(option: &str) -> String {
    let letters = option.trim_start_matches([' ', '"', '\'']).chars();
    let word = letters.take_while(char::is_ascii_alphanumeric);
    word.collect::<String>().to_ascii_lowercase()
}
