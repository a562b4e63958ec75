//! apt's two formats for a source: one line in a `.list` file, or a stanza in a `.sources` file.

use std::collections::BTreeSet;
use std::ops::Range;
use std::path::Path;

/// Options whose field in a stanza has another name than their key on a line.
const FIELD_NAMES: [(&str, &str); 11] = [
    ("arch", "Architectures"),
    ("arch+", "Architectures-Add"),
    ("arch-", "Architectures-Remove"),
    ("lang", "Languages"),
    ("lang+", "Languages-Add"),
    ("lang-", "Languages-Remove"),
    ("target", "Targets"),
    ("target+", "Targets-Add"),
    ("target-", "Targets-Remove"),
    ("signed-by", "Signed-By"),
    ("trusted", "Trusted"),
];

/// The words that apt reads as false.
const NO: [&str; 6] = ["no", "false", "without", "off", "disable", "0"];

/// A stanza stands for every combination of its types, addresses and suites. A line has one each.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Source {
    pub disabled: bool,
    pub types: Vec<String>,
    pub uris: Vec<String>,
    pub suites: Vec<String>,
    pub components: Vec<String>,
    /// Spelt as on a line: `arch=amd64,i386`.
    pub options: Vec<(String, String)>,
    pub comment: String,
    /// The stanza as it was read. What has not changed is written back as it stood.
    pub written: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Format {
    Line,
    Stanza,
}

impl Format {
    pub fn of(path: &Path) -> Self {
        if path.extension() == Some("sources".as_ref()) {
            Self::Stanza
        } else {
            Self::Line
        }
    }

    /// The sources in a file, each with the lines that it takes up.
    pub fn parse(self, lines: &[String]) -> Vec<(Range<usize>, Source)> {
        if self == Self::Line {
            return lines
                .iter()
                .enumerate()
                .filter_map(|(at, line)| Some((at..at + 1, Source::from_line(line)?)))
                .collect();
        }
        let mut start = 0;
        let mut sources = Vec::new();
        for stanza in lines.split(|line| line.trim().is_empty()) {
            let heading = stanza
                .iter()
                .take_while(|line| line.starts_with('#'))
                .count();
            sources.extend(
                Source::from_stanza(&stanza[heading..])
                    .map(|it| (start + heading..start + stanza.len(), it)),
            );
            start += stanza.len() + 1;
        }
        sources
    }

    pub fn write(self, sources: &[Source]) -> Vec<String> {
        match self {
            Self::Line => sources.iter().map(Source::to_line).collect(),
            Self::Stanza => sources
                .iter()
                .map(Source::to_stanza)
                .collect::<Vec<_>>()
                .join(&String::new()),
        }
    }
}

fn words(text: &str) -> Vec<String> {
    text.split_whitespace().map(str::to_owned).collect()
}

/// The line that sets the same field as `line`.
fn field_like<'a>(lines: &'a [String], line: &str) -> Option<&'a String> {
    let (name, _) = line.split_once(':')?;
    lines.iter().find(|other| {
        (other.split_once(':')).is_some_and(|(its, _)| its.eq_ignore_ascii_case(name))
    })
}

pub fn same_uri(left: &str, right: &str) -> bool {
    left.trim_end_matches('/') == right.trim_end_matches('/')
}

impl Source {
    /// A line that is commented out is a disabled source.
    pub fn from_line(line: &str) -> Option<Self> {
        let line = line.trim();
        let active = line.trim_start_matches('#').trim_start();
        let (definition, comment) = active.split_once('#').unwrap_or((active, ""));
        let (kind, rest) = definition.split_once(char::is_whitespace)?;
        let (options, rest) = match rest.trim_start().strip_prefix('[') {
            Some(bracketed) => bracketed.split_once(']')?,
            None => ("", rest),
        };
        let mut rest = words(rest).into_iter();
        let (uri, suite) = (rest.next()?, rest.next()?);
        let options = options
            .split_whitespace()
            .filter_map(|option| option.split_once('='));
        (matches!(kind, "deb" | "deb-src") && uri.contains(':')).then(|| Self {
            disabled: line.starts_with('#'),
            types: vec![kind.to_owned()],
            uris: vec![uri],
            suites: vec![suite],
            components: rest.collect(),
            options: options
                .map(|(key, value)| (key.to_owned(), value.to_owned()))
                .collect(),
            comment: comment.trim().to_owned(),
            written: Vec::new(),
        })
    }

    fn from_stanza(lines: &[String]) -> Option<Self> {
        let mut fields: Vec<(&str, String)> = Vec::new();
        let mut source = Self {
            written: lines.to_vec(),
            ..Self::default()
        };
        for line in lines {
            if let Some(comment) = line.strip_prefix('#') {
                source.comment = comment.trim().to_owned();
            } else if line.starts_with([' ', '\t']) {
                fields.last_mut()?.1 += &format!("\n{line}");
            } else {
                let (field, value) = line.split_once(':')?;
                fields.push((field, value.trim().to_owned()));
            }
        }
        for (field, value) in fields {
            match field.to_ascii_lowercase().as_str() {
                "types" => source.types = words(&value),
                "uris" => source.uris = words(&value),
                "suites" => source.suites = words(&value),
                "components" => source.components = words(&value),
                "enabled" => source.disabled = NO.contains(&value.to_lowercase().as_str()),
                lower => match FIELD_NAMES
                    .iter()
                    .find(|(_, name)| name.eq_ignore_ascii_case(field))
                {
                    // A key may stand in the stanza itself, over several lines.
                    Some((key, _)) if !value.contains("-----BEGIN") => {
                        source.set_option(key, &words(&value).join(","))
                    }
                    _ => source.set_option(lower, &value),
                },
            }
        }
        (!source.types.is_empty() && !source.uris.is_empty() && !source.suites.is_empty())
            .then_some(source)
    }

    pub fn to_line(&self) -> String {
        let options: Vec<_> = self
            .options
            .iter()
            .map(|(key, value)| format!("{key}={value}"))
            .collect();
        let parts = [
            if self.disabled {
                "#".to_owned()
            } else {
                String::new()
            },
            self.types.join(" "),
            if options.is_empty() {
                String::new()
            } else {
                format!("[{}]", options.join(" "))
            },
            self.uris.join(" "),
            self.suites.join(" "),
            self.components.join(" "),
            if self.comment.is_empty() {
                String::new()
            } else {
                format!("#{}", self.comment)
            },
        ];
        parts
            .into_iter()
            .filter(|part| !part.is_empty())
            .collect::<Vec<_>>()
            .join(" ")
    }

    /// Each field, which may take several lines.
    fn fields(&self) -> Vec<String> {
        let lists = [
            ("Types", &self.types),
            ("URIs", &self.uris),
            ("Suites", &self.suites),
            ("Components", &self.components),
        ];
        let lists = lists.into_iter().filter(|(_, list)| !list.is_empty());
        let mut lines: Vec<String> = lists
            .map(|(field, list)| format!("{field}: {}", list.join(" ")))
            .collect();
        for (key, value) in &self.options {
            lines.push(match FIELD_NAMES.iter().find(|(its, _)| its == key) {
                Some((_, field)) if value.starts_with('\n') => format!("{field}:{value}"),
                Some((_, field)) => format!("{field}: {}", value.replace(',', " ")),
                None => format!("{key}: {value}"),
            });
        }
        lines.extend(self.disabled.then(|| "Enabled: no".to_owned()));
        lines
    }

    fn to_stanza(&self) -> Vec<String> {
        let old = Self::from_stanza(&self.written).map_or_else(Vec::new, |old| old.fields());
        let new = self.fields();
        let (mut lines, mut is_kept) = (Vec::new(), true);
        for line in &self.written {
            if !line.starts_with(['#', ' ', '\t']) {
                let field = field_like(&new, line);
                is_kept = field == field_like(&old, line);
                lines.extend(field.filter(|_| !is_kept).cloned());
            }
            if is_kept || line.starts_with('#') {
                lines.push(line.clone());
            }
        }
        let is_added = |field: &&String| field_like(&self.written, field).is_none();
        lines.extend(new.iter().filter(is_added).cloned());
        if !self.comment.is_empty() && !self.has_comment(&self.comment) {
            lines.push(format!("# {}", self.comment));
        }
        lines
    }

    /// Whether the stanza was read with this comment.
    pub fn has_comment(&self, text: &str) -> bool {
        let mut comments = self.written.iter().filter_map(|it| it.strip_prefix('#'));
        comments.any(|comment| comment.trim() == text)
    }

    /// Those that it is fetched for. If it names none, that is taken to be the host's own.
    pub fn architectures<'a>(&'a self, native: &'a str) -> BTreeSet<&'a str> {
        let listed = |key| self.option(key).into_iter().flat_map(|it| it.split(','));
        let named = self.option("arch").unwrap_or(native).split(',');
        let all = named.chain(listed("arch+"));
        all.filter(|it| listed("arch-").all(|removed| removed != *it))
            .collect()
    }

    pub fn option(&self, key: &str) -> Option<&str> {
        self.options
            .iter()
            .find(|(its, _)| its == key)
            .map(|(_, value)| value.as_str())
    }

    pub fn set_option(&mut self, key: &str, value: &str) {
        match self.options.iter_mut().find(|(its, _)| its == key) {
            Some((_, old)) => value.clone_into(old),
            None => self.options.push((key.to_owned(), value.to_owned())),
        }
    }

    /// Each combination that it stands for.
    pub fn singles(&self) -> Vec<Self> {
        let mut singles = Vec::new();
        for uri in &self.uris {
            for suite in &self.suites {
                for kind in &self.types {
                    let (types, uris, suites) =
                        (vec![kind.clone()], vec![uri.clone()], vec![suite.clone()]);
                    singles.push(Self {
                        types,
                        uris,
                        suites,
                        ..self.clone()
                    });
                }
            }
        }
        singles
    }

    /// Whether two single sources name the same repository, or overlapping parts of it.
    pub fn overlaps(&self, other: &Self) -> bool {
        self.types == other.types
            && self.suites == other.suites
            && self
                .uris
                .iter()
                .zip(&other.uris)
                .all(|(ours, theirs)| same_uri(ours, theirs))
            && (other.components.is_empty()
                || other
                    .components
                    .iter()
                    .any(|it| self.components.contains(it)))
    }

    /// The sources that stand for every combination but `single`.
    pub fn without(&self, single: &Self) -> Vec<Self> {
        let others = |all: &[String], one: &[String]| {
            all.iter().filter(|it| !one.contains(it)).cloned().collect()
        };
        let same_type = Self {
            types: single.types.clone(),
            ..self.clone()
        };
        let same_uri = Self {
            uris: single.uris.clone(),
            ..same_type.clone()
        };
        let rest = [
            Self {
                types: others(&self.types, &single.types),
                ..self.clone()
            },
            Self {
                uris: others(&self.uris, &single.uris),
                ..same_type
            },
            Self {
                suites: others(&self.suites, &single.suites),
                ..same_uri
            },
        ];
        rest.into_iter()
            .filter(|source| !source.singles().is_empty())
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lines(text: &str) -> Vec<String> {
        text.lines().map(str::to_owned).collect()
    }

    #[test]
    fn a_line_is_written_as_it_was_read() {
        for line in [
            "deb [arch=amd64,i386 signed-by=/k.gpg] http://h.test/d stable main x #why",
            "# deb-src file:/srv ./",
        ] {
            assert_eq!(Source::from_line(line).unwrap().to_line(), line);
        }
        for prose in [
            "# deb packages come from here",
            "deb",
            "deb [arch=amd64 http://h.test s",
            "",
        ] {
            assert_eq!(Source::from_line(prose), None);
        }
    }

    #[test]
    fn an_edit_of_a_stanza_leaves_its_other_lines() {
        let text = "X-Name: Ours\ntypes:  deb\n# The mirror.\nURIs: file:/a\n#URIs: file:/b\n\
                    Suites: s\nComponents:\n main\n# contrib\nEnabled: disable\n\
                    Architectures:\n amd64\n armhf\nArchitectures-Remove: armhf";
        let (_, mut source) = Format::Stanza.parse(&lines(text)).remove(0);
        assert!(source.disabled);
        assert_eq!(source.architectures("arm64"), BTreeSet::from(["amd64"]));
        source.disabled = false;
        source.components.push("extra".into());
        source.set_option("arch+", "i386,x32");
        let edited = text.replace(":\n main", ": main extra");
        assert_eq!(
            source.to_stanza().join("\n"),
            edited.replace("Enabled: disable\n", "") + "\nArchitectures-Add: i386 x32"
        );
    }

    #[test]
    fn taking_one_suite_out_of_a_stanza_keeps_the_rest_and_its_key() {
        let key = "Signed-By:\n -----BEGIN PGP PUBLIC KEY BLOCK-----\n .\n abc";
        let file = lines(&format!(
            "# Kept.\n\n# Ours.\nTypes: deb deb-src\nURIs: file:/a\nSuites: s t\nComponents: main\n{key}"
        ));
        let (span, source) = Format::Stanza.parse(&file).remove(0);
        assert_eq!(span, 3..file.len());
        let rest = Format::Stanza
            .write(&source.without(&source.singles()[0]))
            .join("\n");
        let stanza = |types, suites| {
            format!("Types: {types}\nURIs: file:/a\nSuites: {suites}\nComponents: main\n{key}")
        };
        assert_eq!(
            rest,
            [stanza("deb-src", "s t"), stanza("deb", "t")].join("\n\n")
        );
    }
}
