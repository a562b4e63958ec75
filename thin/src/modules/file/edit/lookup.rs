//! Tells which of many texts a file has, in one pass over it.

use std::collections::HashMap;

use aho_corasick::AhoCorasick;

use crate::prelude::*;

pub fn verbatim(text: &str, chunks: &[String]) -> Result<Vec<bool>> {
    let mut found = vec![false; chunks.len()];
    for place in AhoCorasick::new(chunks)?.find_overlapping_iter(text) {
        found[place.pattern().as_usize()] = true;
    }
    Ok(found)
}

/// For each chunk, whether whole lines of `text` hold its words, however they are spaced.
pub fn however_spaced(text: &str, chunks: &[String]) -> Vec<bool> {
    // Each way that a chunk can start, by its hash, with the chunks that end there.
    let mut beginnings = HashMap::<u64, Vec<usize>>::new();
    for (index, chunk) in chunks.iter().enumerate() {
        let mut hash = SEED;
        for word in chunk.split_whitespace() {
            hash = extended(hash, word);
            beginnings.entry(hash).or_default();
        }
        beginnings.entry(hash).or_default().push(index);
    }
    let mut found = vec![false; chunks.len()];
    let mut start = 0;
    for first in text.split('\n') {
        let rest = &text[start..];
        start += first.len() + 1;
        let mut hash = extended(SEED, first);
        let mut further = rest.split('\n').skip(1);
        while let Some(ending) = beginnings.get(&hash) {
            for &index in ending {
                found[index] = found[index] || starts_with_words(rest, &chunks[index]);
            }
            // Going on from a blank line would scan a file full of them again and again.
            match further.next().filter(|_| hash != SEED) {
                Some(line) => hash = extended(hash, line),
                None => break,
            }
        }
    }
    found
}

const SEED: u64 = 0xcbf2_9ce4_8422_2325;

/// FNV-1a over all but white space, so that it does not matter where a text is cut.
fn extended(hash: u64, text: &str) -> u64 {
    let letters = text.chars().filter(|letter| !letter.is_whitespace());
    letters.fold(hash, |hash, letter| {
        (hash ^ u64::from(letter)).wrapping_mul(0x0100_0000_01b3)
    })
}

fn starts_with_words(text: &str, chunk: &str) -> bool {
    let mut words = chunk.split_whitespace();
    let after = words.try_fold(text, |rest, word| rest.trim_start().strip_prefix(word));
    after.is_some_and(|after| after.lines().take(1).all(|rest| rest.trim().is_empty()))
}
