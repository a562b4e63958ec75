//! Python's requirements and versions (PEP 508 and PEP 440).

use pep440_rs::{Version, VersionSpecifier};

use crate::prelude::*;

/// The one spelling of a project's name.
pub fn normalize(name: &str) -> String {
    let parts = name.split(['-', '_', '.']).filter(|part| !part.is_empty());
    parts.collect::<Vec<_>>().join("-").to_lowercase()
}

/// A local part, after `+`, is dropped.
pub fn public_version(text: &str) -> Option<Version> {
    text.parse().ok().map(Version::without_local)
}

fn split_while(text: &str, test: impl Fn(char) -> bool) -> (&str, &str) {
    text.split_at(text.find(|letter| !test(letter)).unwrap_or(text.len()))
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

fn holds(text: &str, operator: &str, bound: &str) -> Option<bool> {
    if operator == "===" {
        return Some(text.eq_ignore_ascii_case(bound));
    }
    let clause: VersionSpecifier = format!("{operator}{bound}").parse().ok()?;
    let (version, bound) = (text.parse::<Version>().ok()?, clause.version());
    // Unlike pip, the crate takes 1 for `==1.2.*`, and neither 1a1 for `<1b1` nor 1.post1 for `>1a1`.
    let mut release = version.release().to_vec();
    release.resize(release.len().max(bound.release().len()), 0);
    Some(match operator {
        "<" if bound.any_prerelease() || bound.is_post() => version < *bound,
        ">" if bound.is_dev() || version.pre() != bound.pre() => version.without_local() > *bound,
        _ => clause.contains(&version.with_release(release)),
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
            .map(|text| public_version(text).unwrap())
            .collect();
        assert!(
            versions.is_sorted_by(|low, high| low < high),
            "{versions:?}"
        );
        assert_eq!(public_version("v1.0.0+local"), public_version("1"));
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
            ("a==1.2.*", "a", "1.2.1", "1"),
            ("a<1b1", "a", "1a1", "1b1"),
            ("a>1a1", "a", "1.post1", "1a1.post1"),
            ("a==1+x", "a", "1.0+x", "1+y"),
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
