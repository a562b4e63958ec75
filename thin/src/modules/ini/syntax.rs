//! What each line of an INI file is. Programs disagree about indented lines: to Python one goes on
//! with the value above it, and to Samba, git and MySQL it is an option of its own.

pub enum Role<'a> {
    Header(&'a str),
    Option(Pair<'a>),
    /// More of the last option's value.
    Continuation,
    Comment,
    Blank,
    /// Such as `!includedir`, or an option with no value.
    Other,
}

#[derive(Clone, Copy)]
pub struct Pair<'a> {
    pub key: &'a str,
    pub value: &'a str,
    /// All of the line that stands before the value.
    pub lead: &'a str,
}

impl<'a> Pair<'a> {
    pub fn parse(line: &'a str, separator: &str) -> Option<Self> {
        let line = line.trim_end_matches(['\r', '\n']);
        let (key, value) = match separator.trim() {
            "" => line.trim_start().split_once([' ', '\t'])?,
            separator => line.split_once(separator)?,
        };
        let pair = Self {
            key: key.trim(),
            value: value.trim(),
            lead: &line[..line.len() - value.trim_start().len()],
        };
        (!pair.key.is_empty()).then_some(pair)
    }

    /// The option that a comment such as `#port = 22` shows.
    pub fn in_comment(line: &'a str, separator: &str) -> Option<Self> {
        let shown = line.strip_prefix('#')?.trim_start_matches('#');
        // With no sign between key and value, any sentence would pass for an option.
        let is_prose = separator.trim().is_empty() && shown.starts_with(char::is_whitespace);
        Self::parse(shown, separator).filter(|_| !is_prose)
    }

    /// Not so `requests>=2` or `flask==3` in a list, nor `--port=22` or `mail[to=root]`.
    fn is_plain(self) -> bool {
        let is_plain = |c: char| c.is_alphanumeric() || " _-.:/[]".contains(c);
        let is_balanced = self.key.matches('[').count() == self.key.matches(']').count();
        self.key.chars().all(is_plain)
            && is_balanced
            && !self.key.starts_with(['-', '/'])
            && !self.value.starts_with('=')
    }
}

pub fn margin(line: &str) -> &str {
    &line[..line.len() - line.trim_start().len()]
}

fn header<'a>(bare: &'a str, separator: &str) -> Option<&'a str> {
    let inner = bare.strip_prefix('[')?;
    let mut ends = inner.match_indices(']').map(|(end, _)| end);
    let is_last = |&end: &usize| {
        let rest = inner[end + 1..].trim_start();
        rest.is_empty() || rest.starts_with(['#', ';'])
    };
    match ends.find(is_last) {
        Some(end) => Some(&inner[..end]),
        None if Pair::parse(bare, separator).is_some() => None,
        None => Some(inner.rsplit_once(']')?.0),
    }
}

/// The option that the next line may go on with.
struct Open {
    depth: usize,
    /// Its value starts or goes on below it.
    is_list: bool,
    has_continued: bool,
}

/// Each line with its role.
pub fn roles<'a>(text: &'a str, separator: &str) -> Vec<(&'a str, Role<'a>)> {
    let mut open: Option<Open> = None;
    let classify = |line: &'a str| {
        let (bare, depth) = (line.trim(), margin(line).len());
        if bare.is_empty() || bare.starts_with(['#', ';']) {
            if let Some(open) = &mut open {
                open.is_list = open.has_continued;
            }
            return (
                line,
                if bare.is_empty() {
                    Role::Blank
                } else {
                    Role::Comment
                },
            );
        }
        if let Some(name) = header(bare, separator) {
            open = None;
            return (line, Role::Header(name));
        }
        let pair = Pair::parse(line, separator);
        if let Some(open) = &mut open
            && depth > open.depth
            && (open.is_list || !pair.is_some_and(Pair::is_plain))
        {
            (open.is_list, open.has_continued) = (true, true);
            return (line, Role::Continuation);
        }
        open = pair.map(|pair| Open {
            depth,
            is_list: pair.value.is_empty() || pair.value.ends_with(" \\"),
            has_continued: false,
        });
        (line, pair.map_or(Role::Other, Role::Option))
    };
    text.split_inclusive('\n').map(classify).collect()
}
