//! Ordering package versions, and matching them with what a state asks for.

use std::cmp::Ordering;

use rsalt_pattern::glob;

/// The rules by which a family of distributions orders versions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scheme {
    Debian,
    Rpm,
    Pacman,
    Apk,
}

impl Scheme {
    pub fn compare(self, left: &str, right: &str) -> Ordering {
        if self == Self::Apk {
            return Self::Debian.compare(&apk_as_debian(left), &apk_as_debian(right));
        }
        let (left, right) = (Parts::of(left), Parts::of(right));
        let part = |left, right| match self {
            Self::Debian | Self::Apk => compare_debian(left, right),
            Self::Rpm | Self::Pacman => compare_rpm(left, right, self == Self::Pacman),
        };
        compare_numbers(left.epoch, right.epoch)
            .then_with(|| part(left.upstream, right.upstream))
            .then_with(|| match (self, left.release, right.release) {
                // To rpm and pacman, a version without a release stands for any release.
                (Self::Rpm | Self::Pacman, "", _) | (Self::Rpm | Self::Pacman, _, "") => {
                    Ordering::Equal
                }
                (_, left, right) => part(left, right),
            })
    }

    pub fn compare_without_epoch(self, left: &str, right: &str) -> Ordering {
        self.compare(split_epoch(left).1, split_epoch(right).1)
    }
}

struct Parts<'a> {
    epoch: &'a str,
    upstream: &'a str,
    release: &'a str,
}

impl<'a> Parts<'a> {
    fn of(version: &'a str) -> Self {
        let (epoch, rest) = split_epoch(version);
        let (upstream, release) = rest.rsplit_once('-').unwrap_or((rest, ""));
        Self {
            epoch,
            upstream,
            release,
        }
    }
}

fn split_epoch(version: &str) -> (&str, &str) {
    let is_number = |(epoch, _): &(&str, &str)| epoch.bytes().all(|byte| byte.is_ascii_digit());
    version
        .split_once(':')
        .filter(is_number)
        .unwrap_or(("", version))
}

/// Cuts off the start of `text` that passes the test.
fn take<'a>(text: &mut &'a str, test: impl Fn(char) -> bool) -> &'a str {
    let (head, rest) = text.split_at(text.find(|c| !test(c)).unwrap_or(text.len()));
    *text = rest;
    head
}

/// Digits of any length.
fn compare_numbers(left: &str, right: &str) -> Ordering {
    let (left, right) = (left.trim_start_matches('0'), right.trim_start_matches('0'));
    left.len().cmp(&right.len()).then_with(|| left.cmp(right))
}

/// Text and numbers take turns. In text, `~` comes before the end, and letters before the rest.
fn compare_debian(mut left: &str, mut right: &str) -> Ordering {
    fn weights(text: &mut &str) -> Vec<i64> {
        let weight = |c: char| match c {
            '~' => -1,
            c if c.is_ascii_alphabetic() => c as i64,
            c => c as i64 + 256,
        };
        take(text, |c| !c.is_ascii_digit())
            .chars()
            .map(weight)
            .chain([0])
            .collect()
    }
    let digits = |c: char| c.is_ascii_digit();
    while !left.is_empty() || !right.is_empty() {
        let order = weights(&mut left)
            .cmp(&weights(&mut right))
            .then_with(|| compare_numbers(take(&mut left, digits), take(&mut right, digits)));
        if order.is_ne() {
            return order;
        }
    }
    Ordering::Equal
}

/// A run of letters or digits, or a mark. They are declared from oldest to newest.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Segment<'a> {
    Tilde,
    /// To pacman, `1.0rc1` comes before `1.0`.
    EarlyLetters(&'a str),
    End,
    Caret,
    Letters(&'a str),
    Number(usize, &'a str),
}

fn next_segment<'a>(text: &mut &'a str, pacman: bool) -> Segment<'a> {
    let is_mark = |c| !pacman && (c == '~' || c == '^');
    let separated = !take(text, |c| !c.is_ascii_alphanumeric() && !is_mark(c)).is_empty();
    match text.chars().next() {
        None => Segment::End,
        Some(mark @ ('~' | '^')) => {
            *text = &text[1..];
            if mark == '~' {
                Segment::Tilde
            } else {
                Segment::Caret
            }
        }
        Some('0'..='9') => {
            let number = take(text, |c| c.is_ascii_digit()).trim_start_matches('0');
            Segment::Number(number.len(), number)
        }
        Some(_) if pacman && !separated => {
            Segment::EarlyLetters(take(text, |c| c.is_ascii_alphabetic()))
        }
        Some(_) => Segment::Letters(take(text, |c| c.is_ascii_alphabetic())),
    }
}

fn compare_rpm(mut left: &str, mut right: &str, pacman: bool) -> Ordering {
    loop {
        let (ours, theirs) = (
            next_segment(&mut left, pacman),
            next_segment(&mut right, pacman),
        );
        if ours != theirs || ours == Segment::End {
            return ours.cmp(&theirs);
        }
    }
}

/// Rewrites apk's suffixes so that Debian's rules put them in apk's order.
fn apk_as_debian(version: &str) -> String {
    const SUFFIXES: [(&str, &str); 10] = [
        ("_alpha", "~a"),
        ("_beta", "~b"),
        ("_pre", "~c"),
        ("_rc", "~d"),
        ("_cvs", "A"),
        ("_svn", "B"),
        ("_git", "C"),
        ("_hg", "D"),
        ("_p", "E"),
        ("-r", "-"),
    ];
    SUFFIXES
        .iter()
        .fold(version.to_owned(), |text, (from, to)| {
            text.replace(from, to)
        })
}

/// Conditions that a version must all meet, such as `>=1.2,<2`.
#[derive(Clone, Debug)]
pub struct Constraint(Vec<Condition>);

#[derive(Clone, Debug)]
struct Condition {
    accepted: &'static [Ordering],
    version: String,
}

const EQUAL: &[Ordering] = &[Ordering::Equal];
const AT_LEAST: &[Ordering] = &[Ordering::Equal, Ordering::Greater];
const UNEQUAL: &[Ordering] = &[Ordering::Less, Ordering::Greater];

const OPERATORS: [(&str, &[Ordering]); 10] = [
    (">=", AT_LEAST),
    ("<=", &[Ordering::Less, Ordering::Equal]),
    ("!=", UNEQUAL),
    ("<>", UNEQUAL),
    ("==", EQUAL),
    (">>", &[Ordering::Greater]),
    ("<<", &[Ordering::Less]),
    (">", &[Ordering::Greater]),
    ("<", &[Ordering::Less]),
    ("=", EQUAL),
];

impl Constraint {
    pub fn parse(text: &str) -> Self {
        let condition = |text: &str| {
            let text = text.trim();
            let known = OPERATORS
                .iter()
                .find_map(|(sign, accepted)| Some((*accepted, text.strip_prefix(sign)?)));
            let (accepted, version) = known.unwrap_or((EQUAL, text));
            Condition {
                accepted,
                version: version.trim().to_owned(),
            }
        };
        Self(text.split(',').map(condition).collect())
    }

    /// The one version that is asked for, if it is no range or pattern.
    pub fn exact(&self) -> Option<&str> {
        match self.0.as_slice() {
            [only] if only.accepted == EQUAL && !only.version.contains('*') => Some(&only.version),
            _ => None,
        }
    }

    /// Lets a single version stand for itself and all that are newer.
    pub fn or_newer(mut self) -> Self {
        if let [only] = self.0.as_mut_slice()
            && only.accepted == EQUAL
        {
            only.accepted = AT_LEAST;
        }
        self
    }

    pub fn admits(&self, version: &str, scheme: Scheme, ignore_epoch: Option<bool>) -> bool {
        self.0.iter().all(
            |Condition {
                 accepted,
                 version: wanted,
             }| {
                let is_bound = *accepted != EQUAL && *accepted != UNEQUAL;
                let ignore_epoch = ignore_epoch.unwrap_or(!is_bound && !wanted.contains(':'));
                let (version, wanted) = match ignore_epoch {
                    true => (split_epoch(version).1, split_epoch(wanted).1),
                    false => (version, wanted.as_str()),
                };
                let order = if glob(wanted, version) {
                    Ordering::Equal
                } else {
                    scheme.compare(version, wanted)
                };
                // rpm's rules pass over a `*`, which would make `1.*` equal to `1`.
                accepted.contains(&order)
                    && (*accepted != EQUAL || !wanted.contains('*') || glob(wanted, version))
            },
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_ascend() {
        for (scheme, ascending) in [
            (
                Scheme::Debian,
                "1.0~~ 1.0~rc1 1.0 1.0-1 1.0-1+b1 1.0-2 1.0a 1.0+dfsg 1.0.1 1.9 1.10 99999999999999999999 1:0.1",
            ),
            (
                Scheme::Rpm,
                "1.0~rc1-1 1.0-1 1.0-1.el9 1.0-2 1.0^git1-1 1.0a-1 1.0.1-1 1.9-1 1.10-1 1:0.1-1",
            ),
            (
                Scheme::Pacman,
                "1.0a-1 1.0beta-1 1.0rc1-1 1.0-1 1.0-2 1.0.a-1 1.0.1-1 1.10-1 1:0.1-1",
            ),
            (
                Scheme::Apk,
                "1.0_alpha1-r0 1.0_rc2-r0 1.0-r0 1.0-r10 1.0_git1-r0 1.0_p1-r0 1.0a-r0 1.0.1-r0",
            ),
        ] {
            let versions: Vec<&str> = ascending.split(' ').collect();
            for (i, left) in versions.iter().enumerate() {
                for (j, right) in versions.iter().enumerate() {
                    assert_eq!(
                        scheme.compare(left, right),
                        i.cmp(&j),
                        "{scheme:?}: {left} and {right}"
                    );
                }
            }
        }
    }

    #[test]
    fn constraints_admit() {
        for (scheme, wanted, version, admitted) in [
            (Scheme::Debian, "1.0-1", "2:1.0-1", true),
            (Scheme::Debian, "1:1.0-1", "2:1.0-1", false),
            (Scheme::Debian, "1.0", "1.0-1", false),
            (Scheme::Rpm, "1.0", "1.0-1", true),
            (Scheme::Rpm, "1.*", "1:1.4-1", true),
            (Scheme::Rpm, "1.*", "1-1", false),
            (Scheme::Debian, ">=1.2, <2, !=1.5", "1.4", true),
            (Scheme::Debian, ">=1.2, <2, !=1.5", "1.5", false),
            (Scheme::Debian, "<2", "1:1.0", false),
        ] {
            assert_eq!(
                Constraint::parse(wanted).admits(version, scheme, None),
                admitted,
                "{wanted} and {version}"
            );
        }
    }
}
