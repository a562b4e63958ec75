//! A mode as a state gives it: digits, or the clauses of `chmod`, such as `u=rwX,go-w`.

use std::fs::Metadata;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::str::FromStr;

use super::{Mode, stat};

const SET_IDS: u32 = 0o6000;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum WantedMode {
    Exact(Mode),
    Symbolic(Vec<Action>),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Action {
    /// The bits of `u`, `g` and `o`. With none named, the umask limits the action.
    classes: Option<u32>,
    operator: char,
    letters: String,
}

impl Action {
    fn apply(&self, mode: u32, is_folder: bool, umask: u32) -> u32 {
        let bits_of = |letter| match letter {
            'r' => 0o444,
            'w' => 0o222,
            'x' => 0o111,
            'X' if is_folder || mode & 0o111 != 0 => 0o111,
            's' => SET_IDS,
            't' => 0o1000,
            'u' => (mode >> 6 & 7) * 0o111,
            'g' => (mode >> 3 & 7) * 0o111,
            'o' => (mode & 7) * 0o111,
            _ => 0,
        };
        let named = self
            .letters
            .chars()
            .fold(0, |bits, letter| bits | bits_of(letter));
        let bits = named & self.classes.unwrap_or(!umask);
        // As with chmod, a folder keeps its set-ID bits unless `-s` takes them.
        let kept = if is_folder { SET_IDS } else { 0 };
        match self.operator {
            '+' => mode | bits,
            '-' => mode & !bits,
            _ => mode & (!self.classes.unwrap_or(0o7777) | kept) | bits,
        }
    }
}

fn actions_of(clause: &str) -> Option<Vec<Action>> {
    const OPERATORS: [char; 3] = ['+', '-', '='];
    let (who, rest) = clause.split_at(clause.find(OPERATORS)?);
    let mut classes = None;
    for letter in who.chars() {
        let bits = [0o4700, 0o2070, 0o1007, 0o7777]["ugoa".find(letter)?];
        classes = Some(classes.unwrap_or(0) | bits);
    }
    let operators = rest.chars().filter(|letter| OPERATORS.contains(letter));
    let action = |(operator, letters): (char, &str)| {
        let is_valid = matches!(letters, "u" | "g" | "o")
            || letters.chars().all(|letter| "rwxXst".contains(letter));
        is_valid.then(|| Action {
            classes,
            operator,
            letters: letters.to_owned(),
        })
    };
    operators
        .zip(rest.split(OPERATORS).skip(1))
        .map(action)
        .collect()
}

/// Asking by `umask()` would change it for a moment, for every thread.
fn umask() -> u32 {
    let status = std::fs::read_to_string("/proc/thread-self/status").unwrap_or_default();
    let digits = status.lines().find_map(|line| line.strip_prefix("Umask:"));
    digits
        .and_then(|digits| u32::from_str_radix(digits.trim(), 8).ok())
        .unwrap_or(0o022)
}

impl WantedMode {
    fn starting_at(&self, start: impl FnOnce() -> u32, is_folder: bool) -> Mode {
        match self {
            Self::Exact(mode) => *mode,
            Self::Symbolic(actions) => Mode::new(actions.iter().fold(start(), |mode, action| {
                action.apply(mode, is_folder, action.classes.map_or_else(umask, |_| 0))
            })),
        }
    }

    pub fn for_existing(&self, meta: &Metadata) -> Mode {
        self.starting_at(|| meta.mode() & 0o7777, meta.is_dir())
    }

    pub fn for_new_folder(&self) -> Mode {
        self.starting_at(|| 0o777 & !umask(), true)
    }

    /// For the file that `path` leads to, or else for a new one.
    pub fn for_file(&self, path: impl AsRef<Path>) -> io::Result<Mode> {
        Ok(match stat(path)? {
            Some(meta) => self.for_existing(&meta),
            None => self.starting_at(|| 0o666 & !umask(), false),
        })
    }
}

impl FromStr for WantedMode {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let clauses: Option<Vec<_>> = text.trim().split(',').map(actions_of).collect();
        match (text.parse(), clauses) {
            (Ok(mode), _) => Ok(Self::Exact(mode)),
            (_, Some(clauses)) => Ok(Self::Symbolic(clauses.concat())),
            (Err(complaint), None) => Err(format!("{complaint}, or clauses such as 'u=rw,go-w'")),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    #[test]
    fn clauses_do_what_chmod_does() {
        let folder = tempfile::tempdir().unwrap();
        let (file, inner) = (folder.path().join("file"), folder.path().join("inner"));
        std::fs::write(&file, "").unwrap();
        std::fs::create_dir(&inner).unwrap();
        let texts = "g+w +x =r o= u=rwX,go=rX a-x,a+X g=u ug+s g-s +t u+r-w go=,u+x";
        for text in texts.split(' ') {
            for (path, start) in [(&file, 0o640), (&file, 0o4755), (&inner, 0o2750)] {
                std::fs::set_permissions(path, PermissionsExt::from_mode(start)).unwrap();
                let ours = text.parse::<WantedMode>().unwrap().for_file(path).unwrap();
                let chmod = std::process::Command::new("chmod")
                    .arg(text)
                    .arg(path)
                    .status();
                assert!(chmod.unwrap().success());
                assert_eq!(
                    ours,
                    Mode::of(&path.metadata().unwrap()),
                    "{text} on {start:o}"
                );
            }
        }
        for text in ["", "g", "g+q", "z+r", "u+r,", "g=ur", "648", "rw-r--r--"] {
            assert!(text.parse::<WantedMode>().is_err(), "{text}");
        }
    }
}
