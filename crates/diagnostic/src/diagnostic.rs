//! Errors and warnings that point at the line a user wrote.

use std::fmt;

use rsalt_secrets::{Mask, PillarRules, Secrets};
use rsalt_value::Dict;

use crate::{Location, closest};

/// The most faults that one run describes. The rest are counted.
const MAX_DIAGNOSTICS: usize = 100;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Severity {
    Error,
    Warning,
}

/// One fault. `Display` gives the full form with a snippet, [`Diagnostic::summary`] one line.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Diagnostic {
    pub severity: Severity,
    pub message: String,
    pub location: Option<Box<Location>>,
    /// How the faulty file was reached, and other places that take part.
    pub notes: Vec<String>,
    pub hint: Option<String>,
    /// Salt's words, where they are not those of `message`. Scripts match them in returned data.
    pub returned: Option<String>,
}

impl Diagnostic {
    pub fn error(message: impl ToString) -> Self {
        Self {
            severity: Severity::Error,
            message: message.to_string(),
            location: None,
            notes: Vec::new(),
            hint: None,
            returned: None,
        }
    }

    pub fn warning(message: impl ToString) -> Self {
        Self {
            severity: Severity::Warning,
            ..Self::error(message)
        }
    }

    #[must_use]
    pub fn at(mut self, location: impl Into<Option<Location>>) -> Self {
        self.location = location.into().map(Box::new);
        if let Some(location) = &self.location {
            location.conceal(&mut self.message);
        }
        self
    }

    #[must_use]
    pub fn note(mut self, note: impl Into<String>) -> Self {
        self.notes.push(note.into());
        self
    }

    #[must_use]
    pub fn hint(mut self, hint: impl Into<String>) -> Self {
        self.hint = Some(hint.into());
        self
    }

    #[must_use]
    pub fn returned_as(mut self, salts_words: impl Into<String>) -> Self {
        self.returned = Some(salts_words.into());
        self
    }

    /// Hints at the candidate that `wrong` is most likely a slip for, if there is one.
    #[must_use]
    pub fn suggest<S: AsRef<str>>(self, wrong: &str, known: impl IntoIterator<Item = S>) -> Self {
        match closest(wrong, known) {
            Some(name) => self.hint(format!("did you mean `{}`?", name.as_ref())),
            None => self,
        }
    }

    #[must_use]
    pub fn prefixed(mut self, prefix: &str) -> Self {
        for text in [&mut self.message].into_iter().chain(&mut self.returned) {
            text.insert_str(0, prefix);
        }
        self
    }

    /// Takes out the pillar's secrets, and all else that is quoted of the pillar.
    pub fn mask_pillar(&mut self, rules: &PillarRules, pillar: &Dict) {
        let (pillar, mut secrets) = (pillar.into(), Secrets::default());
        secrets.extend(&rules.secrets(&pillar, &[]));
        secrets.extend(&rules.quoted_in(&self.detail(), &pillar));
        let mask = Mask::new([&secrets]);
        let texts = [&mut self.message].into_iter().chain(&mut self.notes);
        for text in texts.chain(&mut self.hint).chain(&mut self.returned) {
            *text = mask.text(text);
        }
    }

    /// The message and its position, with no text from any file.
    pub fn summary(&self) -> String {
        match &self.location {
            Some(location) => format!("{} ({location})", self.message),
            None => self.message.clone(),
        }
    }

    /// The full form without the leading `error: `.
    pub fn detail(&self) -> String {
        let mut text = self.message.clone();
        let margin = self
            .location
            .as_ref()
            .map_or(2, |location| location.margin());
        if let Some(location) = &self.location {
            text.push_str(&location.snippet());
        }
        for note in &self.notes {
            text.push_str(&format!("\n{:margin$} = {note}", ""));
        }
        if let Some(hint) = &self.hint {
            text.push_str(&format!("\n\nhint: {hint}"));
        }
        text
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let label = match self.severity {
            Severity::Error => "error",
            Severity::Warning => "warning",
        };
        write!(f, "{label}: {}", self.detail())
    }
}

impl std::error::Error for Diagnostic {}

/// All the faults of one run, in the order they were found.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Diagnostics {
    listed: Vec<Diagnostic>,
    unlisted: usize,
}

impl Diagnostics {
    pub fn is_empty(&self) -> bool {
        self.listed.is_empty()
    }

    pub fn iter(&self) -> std::slice::Iter<'_, Diagnostic> {
        self.listed.iter()
    }

    pub fn iter_mut(&mut self) -> std::slice::IterMut<'_, Diagnostic> {
        self.listed.iter_mut()
    }

    /// What Salt returns as a list of errors.
    pub fn messages(&self) -> Vec<String> {
        let faults = self.clone().into_iter();
        faults.map(|it| it.returned.unwrap_or(it.message)).collect()
    }

    /// One [`Diagnostic::detail`] for each fault.
    pub fn details(&self) -> Vec<String> {
        self.clone()
            .into_iter()
            .map(|diagnostic| diagnostic.detail())
            .collect()
    }

    pub fn push(&mut self, diagnostic: Diagnostic) {
        self.report(|| diagnostic);
    }

    /// Finding a position and a suggestion can cost as much as the tree is large, so faults past
    /// the limit are only counted.
    pub fn report(&mut self, describe: impl FnOnce() -> Diagnostic) {
        if self.listed.len() == MAX_DIAGNOSTICS {
            self.unlisted += 1;
            return;
        }
        let diagnostic = describe();
        if !self.listed.contains(&diagnostic) {
            self.listed.push(diagnostic);
        }
    }

    pub fn or_ok<T>(self, value: T) -> Result<T, Self> {
        if self.is_empty() {
            Ok(value)
        } else {
            Err(self)
        }
    }
}

impl From<Diagnostic> for Diagnostics {
    fn from(diagnostic: Diagnostic) -> Self {
        Self {
            listed: vec![diagnostic],
            unlisted: 0,
        }
    }
}

impl IntoIterator for Diagnostics {
    type Item = Diagnostic;
    type IntoIter = std::vec::IntoIter<Diagnostic>;

    fn into_iter(mut self) -> Self::IntoIter {
        if let (Some(last), unlisted @ 1..) = (self.listed.last(), self.unlisted) {
            let rest = Diagnostic::error(format!("{unlisted} more are not shown"));
            self.listed.push(Diagnostic {
                severity: last.severity,
                ..rest
            });
        }
        self.listed.into_iter()
    }
}

impl fmt::Display for Diagnostics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let texts: Vec<_> = self
            .clone()
            .into_iter()
            .map(|fault| fault.to_string())
            .collect();
        f.write_str(&texts.join("\n\n"))
    }
}

impl std::error::Error for Diagnostics {}
