//! A file in which some lines end in CRLF and some in LF. An edit sees LF alone.

use std::collections::{HashMap, VecDeque};

use crate::host::fs::text::lines;

/// `new`, each line with the end that it had in `original`. A changed line has the end of the line
/// that stood in its place.
pub fn restore(original: &str, new: &str) -> String {
    let (old, new) = (lines(original), lines(new));
    let same = |(old, new): &(&&str, &&str)| bare(old) == bare(new);
    let head = old.iter().zip(&new).take_while(same).count();
    let backwards = old[head..].iter().rev().zip(new[head..].iter().rev());
    let tail = backwards.take_while(same).count();
    let mut places = HashMap::<&str, VecDeque<usize>>::new();
    for (index, line) in old[..old.len() - tail].iter().enumerate().skip(head) {
        places.entry(bare(line)).or_default().push_back(index);
    }
    let (mut text, mut next) = (String::new(), 0);
    for (index, line) in new.iter().enumerate() {
        let place = if index < head {
            index
        } else if new.len() - index <= tail {
            old.len() - (new.len() - index)
        } else {
            let kept = places.get_mut(bare(line)).and_then(VecDeque::pop_front);
            kept.unwrap_or(next)
        };
        next = place + 1;
        match line.strip_suffix('\n') {
            Some(line) if old.get(place).is_some_and(|old| old.ends_with("\r\n")) => {
                text.extend([line, "\r\n"]);
            }
            _ => text.push_str(line),
        }
    }
    text
}

fn bare(line: &str) -> &str {
    line.trim_end_matches(['\r', '\n'])
}
