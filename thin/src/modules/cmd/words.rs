//! Python's `shlex.split`. The `shlex` crate drops `#words`, and the backslash of `"\$"`.

use crate::prelude::*;

/// Splits a line at blanks, with a shell's quotes and backslashes but none of its expansions.
pub fn split_words(line: &str) -> Result<Vec<String>> {
    let mut words = Vec::new();
    let mut word: Option<String> = None;
    let mut quote = None;
    let mut letters = line.chars();
    while let Some(letter) = letters.next() {
        if quote.is_none() && matches!(letter, ' ' | '\t' | '\r' | '\n') {
            words.extend(word.take());
            continue;
        }
        let word = word.get_or_insert_default();
        match (quote, letter) {
            (None, '\'' | '"') => quote = Some(letter),
            (Some(open), _) if open == letter => quote = None,
            (None | Some('"'), '\\') => {
                let escaped = letters
                    .next()
                    .ok_or_else(|| Error::new("No escaped character"))?;
                if quote.is_some() && !matches!(escaped, '"' | '\\') {
                    word.push('\\');
                }
                word.push(escaped);
            }
            _ => word.push(letter),
        }
    }
    if quote.is_some() {
        bail!("No closing quotation");
    }
    words.extend(word);
    Ok(words)
}
