//! Finds a word's lines in the hosts file. A job keeps one index, so that thousands of states
//! do not each parse thousands of lines.

use std::collections::HashMap;
use std::ops::Range;

use parking_lot::Mutex;

#[derive(Default)]
pub struct WordIndex(Mutex<Indexed>);

#[derive(Default)]
struct Indexed {
    text: String,
    /// In bytes, and in order.
    lines_by_word: HashMap<String, Vec<Range<usize>>>,
}

impl WordIndex {
    pub fn lines_with(&self, word: &str, text: &str) -> Vec<Range<usize>> {
        let mut indexed = self.0.lock();
        if indexed.text != text {
            indexed.update(text);
        }
        indexed.lines_by_word.get(word).cloned().unwrap_or_default()
    }
}

impl Indexed {
    /// Reads again from the first line that differs.
    fn update(&mut self, text: &str) {
        let kept = shared_lines(self.text.as_bytes(), text.as_bytes());
        for word in self.text[kept..].lines().flat_map(words) {
            if let Some(lines) = self.lines_by_word.get_mut(word) {
                lines.truncate(lines.partition_point(|line| line.start < kept));
            }
        }
        let mut start = kept;
        for line in text[kept..].split_inclusive('\n') {
            let place = start..start + line.len();
            for word in words(line) {
                let lines = self.lines_by_word.entry(word.to_owned()).or_default();
                if lines.last() != Some(&place) {
                    lines.push(place.clone());
                }
            }
            start = place.end;
        }
        self.text.replace_range(kept.., &text[kept..]);
    }
}

fn words(line: &str) -> impl Iterator<Item = &str> {
    line.split('#').take(1).flat_map(str::split_whitespace)
}

/// The length of the whole lines with which both start.
pub(super) fn shared_lines(left: &[u8], right: &[u8]) -> usize {
    let mut same = 0;
    // Long strides first, since slices compare far faster than single bytes.
    for stride in [4096, 64, 1] {
        let pairs = left[same..]
            .chunks_exact(stride)
            .zip(right[same..].chunks_exact(stride));
        same += stride * pairs.take_while(|(left, right)| left == right).count();
    }
    let last_end = left[..same].iter().rposition(|&byte| byte == b'\n');
    last_end.map_or(0, |end| end + 1)
}
