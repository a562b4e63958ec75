/// Everything that decides how a template is parsed, with Jinja2's names and defaults.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Syntax {
    pub block_start_string: String,
    pub block_end_string: String,
    pub variable_start_string: String,
    pub variable_end_string: String,
    pub comment_start_string: String,
    pub comment_end_string: String,
    pub line_statement_prefix: Option<String>,
    pub line_comment_prefix: Option<String>,
    pub trim_blocks: bool,
    pub lstrip_blocks: bool,
    pub keep_trailing_newline: bool,
    pub newline_sequence: String,
    pub tags: Vec<Tag>,
}

impl Default for Syntax {
    fn default() -> Self {
        Self {
            block_start_string: "{%".into(),
            block_end_string: "%}".into(),
            variable_start_string: "{{".into(),
            variable_end_string: "}}".into(),
            comment_start_string: "{#".into(),
            comment_end_string: "#}".into(),
            line_statement_prefix: None,
            line_comment_prefix: None,
            trim_blocks: false,
            lstrip_blocks: false,
            keep_trailing_newline: false,
            newline_sequence: "\n".into(),
            tags: Vec::new(),
        }
    }
}

/// A tag added to the language. The filter of a tag gets an object whose `to_string` is the
/// rendered text, and whose source map [`Rendered::of`](crate::Rendered::of) gives.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Tag {
    /// `{% name "file" as target [with context] %}` imports a template and filters it.
    Import {
        name: &'static str,
        filter: &'static str,
    },
    /// `{% name as target %}…{% end %}` renders its body and filters it.
    Capture {
        name: &'static str,
        end: &'static str,
        filter: &'static str,
    },
    /// `{% name as label %}…{% end %}` renders its body in place.
    Group {
        name: &'static str,
        end: &'static str,
    },
}

impl Tag {
    pub(crate) fn name(&self) -> &'static str {
        match self {
            Self::Import { name, .. } | Self::Capture { name, .. } | Self::Group { name, .. } => {
                name
            }
        }
    }
}
