//! Python's requirements and versions (PEP 508 and PEP 440).

use std::cmp::Ordering;

use crate::prelude::*;

/// The one spelling of a project's name.
pub fn normalize(name: &str) -> String {
    let parts = name.split(['-', '_', '.']).filter(|part| !part.is_empty());
    parts.collect::<Vec<_>>().join("-").to_lowercase()
}

/// The fields are in the order in which they are compared.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version {
    epoch: u64,
    /// Without its trailing zeros.
    release: Vec<u64>,
    stage: (Stage, u64),
    post: Option<u64>,
    /// `u64::MAX` if it is no development release.
    dev: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Stage {
    Development,
    Alpha,
    Beta,
    Candidate,
    Final,
}

impl Version {
    /// A local part, after `+`, is dropped.
    pub fn parse(text: &str) -> Option<Self> {
        let text = text.split('+').next()?.trim().to_lowercase();
        let text = text.trim_start_matches('v');
        let (epoch, text) = text.split_once('!').unwrap_or(("0", text));
        let (release, mut rest) =
            split_while(text, |letter| letter.is_ascii_digit() || letter == '.');
        let mut release = numbers(release.trim_end_matches('.'))?;
        while release.pop_if(|last| *last == 0).is_some() {}
        let mut version = Self {
            epoch: epoch.parse().ok()?,
            release,
            stage: (Stage::Final, 0),
            post: None,
            dev: u64::MAX,
        };
        while !rest.is_empty() {
            let (word, tail) = split_while(rest.trim_start_matches(['.', '-', '_']), |letter| {
                letter.is_ascii_alphabetic()
            });
            let (digits, tail) = split_while(tail.trim_start_matches(['.', '-', '_']), |letter| {
                letter.is_ascii_digit()
            });
            let number = digits.parse().unwrap_or(0);
            match word {
                "a" | "alpha" => version.stage = (Stage::Alpha, number),
                "b" | "beta" => version.stage = (Stage::Beta, number),
                "c" | "rc" | "pre" | "preview" => version.stage = (Stage::Candidate, number),
                "post" | "rev" | "r" => version.post = Some(number),
                "" if !digits.is_empty() => version.post = Some(number),
                "dev" => version.dev = number,
                _ => return None,
            }
            rest = tail;
        }
        if version.dev != u64::MAX && version.stage.0 == Stage::Final && version.post.is_none() {
            version.stage.0 = Stage::Development;
        }
        Some(version)
    }

    fn starts_with(&self, prefix: &[u64]) -> bool {
        prefix
            .iter()
            .enumerate()
            .all(|(index, number)| self.release.get(index).unwrap_or(&0) == number)
    }
}

fn split_while(text: &str, test: impl Fn(char) -> bool) -> (&str, &str) {
    text.split_at(text.find(|letter| !test(letter)).unwrap_or(text.len()))
}

fn numbers(text: &str) -> Option<Vec<u64>> {
    text.split('.').map(|part| part.parse().ok()).collect()
}

pub struct Requirement {
    /// As it was written.
    pub text: String,
    /// `None` for an address or a path that does not say what it holds.
    pub project: Option<String>,
    /// Each an operator and a version.
    clauses: Vec<(String, String)>,
}

impl Requirement {
    pub fn parse(text: &str) -> Result<Self> {
        let is_name = |letter: char| letter.is_ascii_alphanumeric() || "-_.".contains(letter);
        let of = |name: Option<&str>| Self {
            text: text.to_owned(),
            project: name.map(normalize),
            clauses: Vec::new(),
        };
        let (name, rest) = split_while(text.trim(), is_name);
        if let Some((_, egg)) = text.split_once("#egg=") {
            return Ok(of(Some(split_while(egg, is_name).0)));
        }
        let rest = rest.split(';').next().unwrap_or_default();
        let rest = rest.split_once(']').map_or(rest, |(_, after)| after).trim();
        if rest.starts_with('@') {
            return Ok(of(Some(name)));
        }
        if text.ends_with(".whl") {
            let mut fields = text.rsplit('/').next().unwrap_or_default().split('-');
            let (name, version) = (
                fields.next(),
                fields
                    .next()
                    .map(|version| ("==".to_owned(), version.to_owned())),
            );
            return Ok(Self {
                clauses: version.into_iter().collect(),
                ..of(name)
            });
        }
        if rest.contains('/') || name.starts_with('.') || name.ends_with(".tar.gz") {
            return Ok(of(None));
        }
        let clause = |clause: &str| match split_while(clause.trim(), |letter| {
            "<>=!~".contains(letter)
        }) {
            (operator @ ("==" | "===" | "!=" | "<" | "<=" | ">" | ">=" | "~="), version) => {
                Ok((operator.to_owned(), version.trim().to_owned()))
            }
            ("=", _) => bail!(
                "Invalid version specification in package {text}. '=' is not supported, use '==' instead."
            ),
            _ => bail!("'{text}' is not a valid requirement"),
        };
        if !name.starts_with(|letter: char| letter.is_ascii_alphanumeric()) {
            bail!("'{text}' is not a valid requirement");
        }
        let clauses = rest
            .trim_matches(['(', ')'])
            .split(',')
            .filter(|clause| !clause.trim().is_empty());
        Ok(Self {
            clauses: clauses.map(clause).collect::<Result<_>>()?,
            ..of(Some(name))
        })
    }

    pub fn allows(&self, version: &str) -> bool {
        self.clauses
            .iter()
            .all(|(operator, bound)| holds(version, operator, bound).unwrap_or(false))
    }
}

fn holds(text: &str, operator: &str, bound_text: &str) -> Option<bool> {
    if operator == "===" || (operator == "==" && bound_text.contains('+')) {
        return Some(text.eq_ignore_ascii_case(bound_text));
    }
    let version = Version::parse(text)?;
    if let Some(prefix) = bound_text.strip_suffix(".*") {
        return Some(version.starts_with(&numbers(prefix)?) == (operator == "=="));
    }
    let bound = Version::parse(bound_text)?;
    let (order, same_release) = (version.cmp(&bound), version.release == bound.release);
    Some(match operator {
        "==" => order.is_eq(),
        "!=" => order.is_ne(),
        "<=" => order.is_le(),
        ">=" => order.is_ge(),
        // A release's own pre-releases are not below it, nor its post-releases above it.
        "<" => {
            order.is_lt()
                && !(same_release && bound.stage.0 == Stage::Final && bound.post.is_none())
        }
        ">" => {
            order.is_gt()
                && !(same_release
                    && version.stage == bound.stage
                    && version.post.is_some()
                    && bound.post.is_none())
        }
        _ => {
            let written = numbers(
                split_while(bound_text, |letter| {
                    letter.is_ascii_digit() || letter == '.'
                })
                .0
                .trim_end_matches('.'),
            )?;
            order != Ordering::Less && version.starts_with(written.split_last()?.1)
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_are_ordered_as_pip_orders_them() {
        let rising =
            "0.9 1.0.dev1 1.0a1.dev2 1.0a1 1.0b2 1.0rc1 1.0 1.0.post1.dev1 1.0-2 1.0.1 1.10 1!0.1";
        let versions: Vec<_> = rising
            .split(' ')
            .map(|text| Version::parse(text).unwrap())
            .collect();
        assert!(
            versions.is_sorted_by(|low, high| low < high),
            "{versions:?}"
        );
        assert_eq!(Version::parse("v1.0.0+local"), Version::parse("1"));
    }

    #[test]
    fn a_requirement_names_its_project_and_versions() {
        for (text, project, allowed, refused) in [
            (
                "Foo_Bar[extra] >= 1.0, < 2; os_name == 'posix'",
                "foo-bar",
                "1.5",
                "2.0rc1",
            ),
            ("a~=1.4.0", "a", "1.4.9", "1.5"),
            ("a==1.*", "a", "1", "10.0"),
            ("a!=1.1,>1", "a", "1.2", "1.0.post1"),
            ("/srv/a_b-2.0-py3-none-any.whl", "a-b", "2.0", "1.0"),
        ] {
            let requirement = Requirement::parse(text).unwrap();
            assert_eq!(requirement.project.as_deref(), Some(project));
            assert!(
                requirement.allows(allowed) && !requirement.allows(refused),
                "{text}"
            );
        }
        let project = |text| {
            Requirement::parse(text)
                .map(|it| it.project)
                .map_err(|_| ())
        };
        assert_eq!(
            project("git+file:///srv/x@v1#egg=X&subdirectory=y"),
            Ok(Some("x".into()))
        );
        assert_eq!(project("git+file:///srv/x@v1"), Ok(None));
        assert_eq!(project("--pre"), Err(()));
    }
}
