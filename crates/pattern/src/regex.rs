use std::collections::HashMap;
use std::ops::Range;
use std::sync::{Arc, LazyLock, OnceLock};

use fancy_regex::{RegexBuilder, RuntimeError};
use parking_lot::Mutex;

use super::syntax::translate;
use super::template::Template;

/// A search that backtracks more often than this fails instead of hanging.
const MAX_BACKTRACKS: usize = 20_000_000;
/// Trying each place in a text is backtracking too, so a long text may take this many for a byte.
const BACKTRACKS_PER_BYTE: usize = 32;
const MAX_CACHED: usize = 256;

/// The flags of Python's `re`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Flags {
    pub ignore_case: bool,
    pub multiline: bool,
    pub dot_all: bool,
    pub verbose: bool,
    pub ascii: bool,
}

impl Flags {
    /// From the sum of Python's constants, such as 8 for `re.MULTILINE`.
    pub fn from_bits(bits: u64) -> Self {
        Self {
            ignore_case: bits & 2 != 0,
            multiline: bits & 8 != 0,
            dot_all: bits & 16 != 0,
            verbose: bits & 64 != 0,
            ascii: bits & 256 != 0,
        }
    }

    /// Python's constant for a name such as `MULTILINE` or `m`.
    pub fn bits_of(name: &str) -> Option<u64> {
        Some(match name.to_ascii_uppercase().as_str() {
            "NOFLAG" => 0,
            "I" | "IGNORECASE" => 2,
            "L" | "LOCALE" => 4,
            "M" | "MULTILINE" => 8,
            "S" | "DOTALL" => 16,
            "U" | "UNICODE" => 32,
            "X" | "VERBOSE" => 64,
            "A" | "ASCII" => 256,
            _ => return None,
        })
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("regular expression `{pattern}`: {cause}")]
pub struct PatternError {
    pub pattern: String,
    pub cause: String,
}

impl From<PatternError> for rsalt_value::Error {
    fn from(error: PatternError) -> Self {
        Self::new(error)
    }
}

/// A regular expression in Python's syntax. A clone is cheap.
#[derive(Clone, Debug)]
pub struct Regex(Arc<Compiled>);

#[derive(Debug)]
struct Compiled {
    pattern: String,
    engine: fancy_regex::Regex,
    never_empty: OnceLock<Option<fancy_regex::Regex>>,
    names: HashMap<String, usize>,
}

#[derive(Clone, Debug)]
pub struct Match<'t> {
    text: &'t str,
    groups: Vec<Option<Range<usize>>>,
}

impl<'t> Match<'t> {
    /// In bytes.
    pub fn range(&self) -> Range<usize> {
        self.groups.first().cloned().flatten().unwrap_or_default()
    }

    pub fn as_str(&self) -> &'t str {
        &self.text[self.range()]
    }

    /// Group 0 is the whole match. `None` if the group took no part.
    pub fn group(&self, number: usize) -> Option<&'t str> {
        Some(&self.text[self.groups.get(number)?.clone()?])
    }

    /// The groups from 1 on.
    pub fn groups(&self) -> Vec<Option<&'t str>> {
        (1..self.groups.len())
            .map(|number| self.group(number))
            .collect()
    }
}

impl Regex {
    /// Compiles a pattern, or takes it from a cache: templates use the same one in loops.
    pub fn with_flags(pattern: &str, flags: Flags) -> Result<Self, PatternError> {
        static CACHE: LazyLock<Mutex<HashMap<(String, Flags), Regex>>> =
            LazyLock::new(Mutex::default);
        let key = (pattern.to_owned(), flags);
        if let Some(regex) = CACHE.lock().get(&key) {
            return Ok(regex.clone());
        }
        let invalid = |cause: String| PatternError {
            pattern: pattern.to_owned(),
            cause,
        };
        let (source, names) = translate(pattern, flags).map_err(invalid)?;
        let engine = RegexBuilder::new(&source)
            .backtrack_limit(MAX_BACKTRACKS)
            .build();
        let engine = engine.map_err(|error| {
            invalid(match error {
                // Its position is in the translated pattern, and would mislead.
                fancy_regex::Error::ParseError(_, cause) => cause.to_string(),
                other => other.to_string(),
            })
        })?;
        let regex = Self(Arc::new(Compiled {
            pattern: pattern.to_owned(),
            engine,
            never_empty: OnceLock::new(),
            names,
        }));
        let mut cache = CACHE.lock();
        if cache.len() >= MAX_CACHED {
            cache.clear();
        }
        cache.insert(key, regex.clone());
        Ok(regex)
    }

    pub fn as_str(&self) -> &str {
        &self.0.pattern
    }

    fn error(&self, cause: impl ToString) -> PatternError {
        PatternError {
            pattern: self.0.pattern.clone(),
            cause: cause.to_string(),
        }
    }

    /// Searches `length` bytes, and again with a higher limit if they are too many for the usual.
    fn run<T>(
        &self,
        engine: &fancy_regex::Regex,
        length: usize,
        search: impl Fn(&fancy_regex::Regex) -> fancy_regex::Result<T>,
    ) -> Result<T, PatternError> {
        let limit = length.saturating_mul(BACKTRACKS_PER_BYTE);
        let found = search(engine).or_else(|error| match error {
            fancy_regex::Error::RuntimeError(RuntimeError::BacktrackLimitExceeded)
                if limit > MAX_BACKTRACKS =>
            {
                let mut builder = RegexBuilder::new(engine.as_str());
                let is_never_empty = !std::ptr::eq(engine, &self.0.engine);
                search(
                    &builder
                        .backtrack_limit(limit)
                        .find_not_empty(is_never_empty)
                        .build()?,
                )
            }
            other => Err(other),
        });
        found.map_err(|error| self.error(error))
    }

    /// Whether [`Regex::search`] finds anything.
    pub fn is_match(&self, text: &str) -> Result<bool, PatternError> {
        self.run(&self.0.engine, text.len(), |engine| engine.is_match(text))
    }

    /// Whether [`Regex::match_start`] finds anything.
    pub fn matches_start(&self, text: &str) -> Result<bool, PatternError> {
        Ok(self.match_start(text)?.is_some())
    }

    /// Python's `re.match`.
    pub fn match_start<'t>(&self, text: &'t str) -> Result<Option<Match<'t>>, PatternError> {
        Ok(self.search(text)?.filter(|found| found.range().start == 0))
    }

    /// Python's `re.search`.
    pub fn search<'t>(&self, text: &'t str) -> Result<Option<Match<'t>>, PatternError> {
        self.search_from(&self.0.engine, text, 0)
    }

    fn search_from<'t>(
        &self,
        engine: &fancy_regex::Regex,
        text: &'t str,
        from: usize,
    ) -> Result<Option<Match<'t>>, PatternError> {
        let found = self.run(engine, text.len() - from, |engine| {
            engine.captures_from_pos(text, from)
        })?;
        Ok(found.map(|groups| Match {
            text,
            groups: groups
                .iter()
                .map(|group| group.map(|group| group.range()))
                .collect(),
        }))
    }

    /// Python's `re.finditer`, up to `count` matches; 0 means all.
    pub fn find_all<'t>(
        &self,
        text: &'t str,
        count: usize,
    ) -> Result<Vec<Match<'t>>, PatternError> {
        let limit = if count == 0 { usize::MAX } else { count };
        let (mut matches, mut from) = (Vec::new(), 0);
        // No match with any text starts before this.
        let mut next_filled = 0;
        while from <= text.len()
            && matches.len() < limit
            && let Some(found) = self.search_from(&self.0.engine, text, from)?
        {
            let was_empty = found.range().is_empty();
            from = found.range().end;
            matches.push(found);
            if !was_empty {
                continue;
            }
            // After an empty match, Python tries for a longer one at the same place.
            let mut filled = None;
            if next_filled <= from
                && let Some(engine) = self.never_empty()
            {
                filled = self.search_from(engine, text, from)?;
                next_filled = filled
                    .as_ref()
                    .map_or(usize::MAX, |found| found.range().start);
            }
            match filled.filter(|_| next_filled == from) {
                Some(found) => {
                    from = found.range().end;
                    matches.push(found);
                }
                None => from += text[from..].chars().next().map_or(1, char::len_utf8),
            }
        }
        matches.truncate(limit);
        Ok(matches)
    }

    /// The same expression, but passing over empty matches. `None` if it has no others.
    fn never_empty(&self) -> Option<&fancy_regex::Regex> {
        let build = || {
            RegexBuilder::new(self.0.engine.as_str())
                .backtrack_limit(MAX_BACKTRACKS)
                .find_not_empty(true)
                .build()
                .ok()
        };
        self.0.never_empty.get_or_init(build).as_ref()
    }

    /// Python's `re.sub`. The template may hold `\1`, `\g<name>` and `\n`.
    pub fn sub(&self, template: &str, text: &str, count: usize) -> Result<String, PatternError> {
        Ok(self.subn(template, text, count)?.0)
    }

    /// Python's `re.subn`: the new text and the number of replacements.
    pub fn subn(
        &self,
        template: &str,
        text: &str,
        count: usize,
    ) -> Result<(String, usize), PatternError> {
        let template = Template::parse(template, self.0.engine.captures_len(), &self.0.names)
            .map_err(|cause| self.error(format!("{cause} in the replacement")))?;
        let matches = self.find_all(text, count)?;
        let (mut result, mut copied) = (String::with_capacity(text.len()), 0);
        for found in &matches {
            result.push_str(&text[copied..found.range().start]);
            template.expand(found, &mut result);
            copied = found.range().end;
            if result.len() > text.len() + rsalt_value::MAX_TEXT {
                return Err(self.error("the replacements make the text too large"));
            }
        }
        Ok((result + &text[copied..], matches.len()))
    }
}
