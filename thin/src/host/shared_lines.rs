//! The lines that an edit touched in a file which others edit too, such as `/etc/hosts`. An undo
//! puts back only those, and only a change to one of them counts as a move.

use std::collections::BTreeSet;
use std::fmt;
use std::path::{Path, PathBuf};

use memchr::{memchr_iter, memmem};
use serde::{Deserialize, Serialize};

use super::fs::{self, Perms};
use super::resource::{self, Restorable};
use super::user_file::UserFile;
use super::{Changer, Host, edit_lock, word_index};
use crate::error::Result;

/// So many lines are searched for one by one.
const FEW_LINES: usize = 8;

/// The texts of some lines.
#[derive(Clone, Serialize, Deserialize)]
pub struct Lines(pub BTreeSet<String>);

/// Where a line stands.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Placed {
    pub text: String,
    index: usize,
    previous: Option<String>,
}

fn split(text: &str) -> Vec<&str> {
    text.split_terminator('\n').collect()
}

fn line_at(text: &str, start: usize) -> &str {
    text[start..].split('\n').next().unwrap_or_default()
}

impl Lines {
    /// Those from the first difference to the last.
    pub fn between(old: &str, new: &str) -> Self {
        let kept = word_index::shared_lines(old.as_bytes(), new.as_bytes());
        let (old, new) = (split(&old[kept..]), split(&new[kept..]));
        let start = old.iter().zip(&new).take_while(|(a, b)| a == b).count();
        let (old, new) = (&old[start..], &new[start..]);
        let pairs = old.iter().rev().zip(new.iter().rev());
        let end = pairs.take_while(|(a, b)| a == b).count();
        let middle = old[..old.len() - end].iter().chain(&new[..new.len() - end]);
        Self(middle.map(|line| (*line).to_owned()).collect())
    }

    pub fn find(&self, text: &str) -> Vec<Placed> {
        let (mut index, mut counted) = (0, 0);
        let place = |start: usize| {
            index += memchr_iter(b'\n', &text.as_bytes()[counted..start]).count();
            counted = start;
            let above = text[..start].strip_suffix('\n');
            Placed {
                text: line_at(text, start).to_owned(),
                index,
                previous: above.and_then(|it| it.rsplit('\n').next().map(str::to_owned)),
            }
        };
        self.starts_in(text).into_iter().map(place).collect()
    }

    /// In order. Thousands of states may each look for their own line in one file.
    fn starts_in(&self, text: &str) -> Vec<usize> {
        let bytes = text.as_bytes();
        let mut ends = Vec::new();
        if self.0.len() > FEW_LINES || self.0.contains("") {
            ends.extend(memchr_iter(b'\n', bytes));
        } else {
            for line in &self.0 {
                ends.extend(memmem::find_iter(bytes, &format!("\n{line}")));
            }
            ends.sort_unstable();
            ends.dedup();
        }
        let starts = [0].into_iter().chain(ends.into_iter().map(|end| end + 1));
        let is_ours = |at: &usize| *at < text.len() && self.0.contains(line_at(text, *at));
        starts.filter(is_ours).collect()
    }

    /// `text`, with these lines as they stood `before`.
    pub fn put_back(&self, text: &str, before: &[Placed]) -> String {
        let others = self.removed_from(text);
        let ours = Vec::from_iter(before.iter().filter(|it| self.0.contains(&it.text)));
        if ours.is_empty() {
            return others;
        }
        let mut lines = split(&others);
        for placed in ours {
            let at = placed.previous.as_ref().map_or(0, |previous| {
                let alike = (0..lines.len()).filter(|at| lines[*at] == previous.as_str());
                let nearest = alike.min_by_key(|at| (at + 1).abs_diff(placed.index));
                nearest.map_or(placed.index.min(lines.len()), |at| at + 1)
            });
            lines.insert(at, &placed.text);
        }
        lines.iter().flat_map(|line| [*line, "\n"]).collect()
    }

    /// Each line that remains ends with a line break.
    fn removed_from(&self, text: &str) -> String {
        let (mut others, mut from) = (String::with_capacity(text.len()), 0);
        for start in self.starts_in(text) {
            others.push_str(&text[from..start]);
            from = text.len().min(start + line_at(text, start).len() + 1);
        }
        others.push_str(&text[from..]);
        if !others.is_empty() && !others.ends_with('\n') {
            others.push('\n');
        }
        others
    }
}

/// Whether they are other lines, wherever they stand.
pub fn differ(left: &[Placed], right: &[Placed]) -> bool {
    !(left.iter().map(|it| &it.text)).eq(right.iter().map(|it| &it.text))
}

#[derive(Serialize, Deserialize)]
pub struct SharedLines {
    path: PathBuf,
    /// It is in a folder that a user controls.
    is_users: bool,
    lines: Lines,
}

impl Changer {
    /// Runs `write`, which takes an existing file from `old` to `new`.
    pub fn editing_lines<T>(
        &self,
        path: &Path,
        is_users: bool,
        [old, new]: [&str; 2],
        write: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        // The journal keeps any other file whole.
        let is_plain = old.ends_with('\n') && path.to_str().is_some();
        if !is_plain || resource::is_covered() {
            return write();
        }
        let key = SharedLines {
            path: path.to_owned(),
            is_users,
            lines: Lines::between(old, new),
        };
        self.tracked(&key, write)
    }
}

impl SharedLines {
    fn text(&self) -> Result<String> {
        let bytes = match self.is_users {
            true => UserFile::open(&self.path, None)?.content(),
            false if self.path.exists() => fs::read(&self.path)?,
            false => Vec::new(),
        };
        Ok(String::from_utf8(bytes)?)
    }
}

impl fmt::Display for SharedLines {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.path.display().fmt(formatter)
    }
}

impl Restorable for SharedLines {
    const KIND: &'static str = "lines";
    type State = Vec<Placed>;

    fn read(&self, _: &Host) -> Result<Self::State> {
        Ok(self.lines.find(&self.text()?))
    }

    fn restore(
        &self,
        changer: &Changer,
        before: &Self::State,
        _: Option<&Self::State>,
    ) -> Result<Vec<String>> {
        edit_lock::claim(&self.path)?;
        if !self.path.exists() {
            return Ok(vec![format!("{self} is gone")]);
        }
        let now = self.text()?;
        let text = self.lines.put_back(&now, before);
        if text != now && self.is_users {
            let mut file = UserFile::open(&self.path, None)?;
            file.remove(|_| true);
            for line in split(&text) {
                file.push(line.to_owned());
            }
            file.save(changer)?;
        } else if text != now {
            changer.write(&self.path, text.as_bytes(), Perms::KEEP)?;
        }
        Ok(Vec::new())
    }

    fn moved(
        &self,
        host: &Host,
        _: &Self::State,
        _: &Self::State,
        left: &Self::State,
    ) -> Result<Vec<String>> {
        Ok(self.named_if(differ(&self.read(host)?, left)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Every text of up to four lines, each one of three, has a number.
    fn text(mut number: usize) -> String {
        let mut text = String::new();
        while number > 0 {
            text += ["a\n", "b\n", "\n"][(number - 1) % 3];
            number = (number - 1) / 3;
        }
        text
    }

    #[test]
    fn only_whole_lines_are_found() {
        let ours = Lines(["a", "ab"].map(str::to_owned).into());
        let found = ours.find("ab\nabc\nca\n\na\na");
        let found = Vec::from_iter(found.iter().map(|it| (it.index, it.previous.as_deref())));
        assert_eq!(found, [(0, None), (4, Some("")), (5, Some("a"))]);
    }

    #[test]
    fn added_lines_are_removed_from_a_text_with_no_last_line_break() {
        let ours = Lines(["a".to_owned()].into());
        assert_eq!(ours.put_back("a\nb\na", &[]), "b\n");
        assert_eq!(ours.put_back("a\na\nab", &[]), "ab\n");
        assert_eq!(ours.put_back("a", &[]), "");
    }

    #[test]
    fn any_edit_is_taken_back_and_a_later_line_stays() {
        for pair in 0..121 * 121 {
            let (old, new) = (text(pair / 121), text(pair % 121));
            let lines = Lines::between(&old, &new);
            let before = lines.find(&old);
            assert_eq!(lines.put_back(&new, &before), old, "from {new:?}");
            let later = lines.put_back(&(new + "later\n"), &before);
            assert_eq!(later, old + "later\n");
        }
    }
}
