//! Masks output that comes line by line, where a secret may go on in a line that is yet to come.

use std::ops::Range;

use super::mask::merged;
use super::{MASK, Mask};

impl Mask<'_> {
    /// `lines` follow each other, after text that ended in `before`. Their end is masked too if a
    /// secret starts that way.
    pub fn lines(&self, before: &str, lines: &mut [&mut String]) {
        let (mut joined, mut starts) = (before.to_owned(), Vec::new());
        for line in lines.iter() {
            starts.push(joined.len());
            joined.push_str(line);
        }
        let is_broken = |place: &Range<usize>| {
            let next = starts.get(starts.partition_point(|start| *start <= place.start));
            next.is_some_and(|start| *start < place.end)
        };
        let (mut found, mut begun) = (Vec::new(), Vec::new());
        for set in &self.sets {
            set.find(joined.as_bytes(), &mut found);
            begun.extend(set.begun_at_the_end(joined.as_bytes()));
        }
        begun.retain(|place| !self.is_in_last_host_id(lines, place.len()));
        let is_open = |place: &Range<usize>| !begun.is_empty() && place.end == joined.len();
        let mut hidden = vec![false; joined.len()];
        // Merged, since stars in one piece of a secret would keep the next from being found.
        for place in merged([found, begun.clone()].concat()) {
            if is_broken(&place) || is_open(&place) {
                hidden[place].fill(true);
            }
        }
        // Together, since a diff or a block of base64 is known by its neighbours.
        let starred = (lines.iter().zip(starts)).map(|(line, at)| starred(line, &hidden[at..]));
        let masked = self.text(&Vec::from_iter(starred).join("\n"));
        let mut masked = masked.split('\n');
        for line in lines {
            masked.next().unwrap_or(MASK).clone_into(line);
        }
    }

    fn is_in_last_host_id(&self, lines: &[&mut String], len: usize) -> bool {
        lines.last().is_some_and(|line| {
            len <= line.len()
                && self.is_in_host_id(line.as_bytes(), &(line.len() - len..line.len()))
        })
    }
}

fn starred(line: &str, hidden: &[bool]) -> String {
    let mut text = String::with_capacity(line.len());
    for (at, letter) in line.char_indices() {
        match hidden[at] {
            true if at > 0 && hidden[at - 1] => {}
            true => text.push_str(MASK),
            false => text.push(letter),
        }
    }
    text
}

#[cfg(test)]
mod tests {
    use base64::Engine;
    use base64::engine::general_purpose::STANDARD;

    use crate::{Mask, Secrets};

    #[test]
    fn a_secret_is_masked_wherever_its_line_and_its_batch_end() {
        let secret = "Zq8-XK4w!Vm2-QY7p#Jd5-WT9r%Hb3-NC6s&Lf1-GU0t+Ry4-PE8x";
        let mut secrets = Secrets::default();
        secrets.add(&secret.into());
        let mask = Mask::new([&secrets]);
        for form in [secret.to_owned(), STANDARD.encode(secret)] {
            for at in 4..form.len() {
                let halves = || [format!("< {}", &form[..at]), format!("{} >", &form[at..])];
                let ([mut a, mut b], [mut c, mut d]) = (halves(), halves());
                mask.lines("", &mut [&mut a, &mut b]);
                let before = c[c.len().saturating_sub(48)..].to_owned();
                mask.lines("", &mut [&mut c]);
                mask.lines(&before, &mut [&mut d]);
                let whole = mask.text(&halves().join("\r\n")).replace("\r\n", "");
                for shown in [a + &b, c + &d, whole] {
                    assert_eq!(shown.replace('*', ""), "<  >", "{at}: {shown}");
                }
            }
        }
        let (mut a, mut b) = ("plain Zq8".to_owned(), String::new());
        mask.lines("", &mut [&mut a, &mut b]);
        assert_eq!([a, b], ["plain Zq8", ""]);
    }
}
