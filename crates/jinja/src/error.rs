use std::fmt::{self, Display};
use std::sync::Arc;

use crate::source::Location;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Returns a runtime error with a formatted message.
macro_rules! bail {
    ($($format:tt)*) => {
        return Err($crate::Error::new(format!($($format)*)))
    };
}
pub(crate) use bail;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    Syntax,
    Undefined,
    TemplateNotFound,
    /// One of [`limits`](crate::limits) was passed.
    Limit,
    Runtime,
}

/// How rendering came to the place of an error.
#[derive(Debug, Clone)]
pub struct Step {
    pub kind: StepKind,
    pub location: Location,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum StepKind {
    Include,
    Import,
    Extends,
    Call,
}

impl Display for StepKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Include => "included from",
            Self::Import => "imported from",
            Self::Extends => "extended by",
            Self::Call => "called from",
        })
    }
}

/// Why a template could not be parsed or rendered.
#[derive(Debug, Clone)]
pub struct Error(Box<Details>);

#[derive(Debug, Clone)]
struct Details {
    kind: ErrorKind,
    message: String,
    hint: Option<String>,
    location: Option<Location>,
    trace: Vec<Step>,
    /// An undefined variable, and the offset at which it was read.
    variable: Option<(Arc<str>, usize)>,
}

impl Error {
    /// A runtime error. The engine adds the location.
    pub fn new(message: impl Display) -> Self {
        Self::of_kind(ErrorKind::Runtime, message)
    }

    pub(crate) fn of_kind(kind: ErrorKind, message: impl Display) -> Self {
        let message = message.to_string();
        Self(Box::new(Details {
            kind,
            message,
            hint: None,
            location: None,
            trace: Vec::new(),
            variable: None,
        }))
    }

    #[must_use]
    pub fn with_hint(mut self, hint: impl Display) -> Self {
        self.0.hint = Some(hint.to_string());
        self
    }

    /// Sets the location, unless there is one.
    #[must_use]
    pub fn at(mut self, location: Location) -> Self {
        self.0.location.get_or_insert(location);
        self
    }

    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// What to try, such as "did you mean `name`?".
    pub fn hint(&self) -> Option<&str> {
        self.0.hint.as_deref()
    }

    pub fn location(&self) -> Option<&Location> {
        self.0.location.as_ref()
    }

    /// The includes, imports and calls that led to the error, innermost first.
    pub fn trace(&self) -> &[Step] {
        &self.0.trace
    }

    pub(crate) fn variable(&self) -> Option<(Arc<str>, usize)> {
        self.0.variable.clone()
    }

    pub(crate) fn about_variable(mut self, name: Arc<str>, offset: usize) -> Self {
        self.0.variable = Some((name, offset));
        self
    }

    /// Names the built-in that failed, in an error that would not say.
    pub(crate) fn inside(mut self, kind: &str, name: &str) -> Self {
        if self.0.kind == ErrorKind::Runtime && self.0.location.is_none() {
            self.0.message = format!("{kind} `{name}`: {}", self.0.message);
        }
        self
    }

    /// Notes that the error passed through `location`; one with no place yet happened there.
    pub(crate) fn through(mut self, kind: StepKind, location: Location) -> Self {
        if self.0.location.is_none() {
            return self.at(location);
        }
        // Recursion would repeat its steps hundreds of times.
        let is_same = |step: &Step| {
            step.location.offset == location.offset && step.location.template == location.template
        };
        if !self.0.trace.iter().any(is_same) {
            self.0.trace.push(Step { kind, location });
        }
        self
    }

    /// Adds a hint naming the candidate that is most like `wrong`, if one is close.
    pub(crate) fn suggest(
        self,
        wrong: &str,
        candidates: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Self {
        let mut others = Vec::from_iter(candidates);
        others.retain(|name| name.as_ref() != wrong);
        others.sort_by(|a, b| a.as_ref().cmp(b.as_ref()));
        match rsalt_diagnostic::closest(wrong, others) {
            Some(name) => self.with_hint(format!("did you mean `{}`?", name.as_ref())),
            None => self,
        }
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(location) = self.location() {
            write!(f, "{location}: ")?;
        }
        f.write_str(self.message())?;
        for step in self.trace() {
            write!(f, "\n  {} {}", step.kind, step.location)?;
        }
        self.hint()
            .map_or(Ok(()), |hint| write!(f, "\nhint: {hint}"))
    }
}

impl std::error::Error for Error {}

impl From<rsalt_value::Error> for Error {
    fn from(error: rsalt_value::Error) -> Self {
        Self::new(error)
    }
}

impl From<String> for Error {
    fn from(message: String) -> Self {
        Self::new(message)
    }
}

impl From<&str> for Error {
    fn from(message: &str) -> Self {
        Self::new(message)
    }
}
