//! The syntax of a template: `jinja_env`, `jinja_sls_env` and the `#jinja2:` line.

use std::ops::Range;

use rsalt_jinja::{Syntax, Tag};
use rsalt_value::{Dict, Value};

use crate::Context;

const TAGS: [Tag; 7] = [
    Tag::Import {
        name: "import_yaml",
        filter: "load_yaml",
    },
    Tag::Import {
        name: "import_json",
        filter: "load_json",
    },
    Tag::Import {
        name: "import_text",
        filter: "load_text",
    },
    Tag::Capture {
        name: "load_yaml",
        end: "endload",
        filter: "load_yaml",
    },
    Tag::Capture {
        name: "load_json",
        end: "endload",
        filter: "load_json",
    },
    Tag::Capture {
        name: "load_text",
        end: "endload",
        filter: "load_text",
    },
    Tag::Group {
        name: "profile",
        end: "endprofile",
    },
];

/// The syntax for a template and all that it imports, and the bytes of its `#jinja2:` line.
pub(super) fn syntax(context: &Context, text: &str, is_sls: bool) -> (Syntax, Range<usize>) {
    let mut syntax = Syntax {
        tags: TAGS.into(),
        ..Syntax::default()
    };
    let setting = if is_sls { "jinja_sls_env" } else { "jinja_env" };
    apply(
        &mut syntax,
        &context.opts.get_dict(setting).unwrap_or_default(),
    );
    syntax.trim_blocks |= context.flag("jinja_trim_blocks", false);
    syntax.lstrip_blocks |= context.flag("jinja_lstrip_blocks", false);
    let (options, line) = header(text).unwrap_or_default();
    apply(&mut syntax, &options);
    (syntax, line)
}

/// It is the first line, or the second after a renderer line. Unless it holds a JSON object, it
/// is plain text.
fn header(text: &str) -> Option<(Dict, Range<usize>)> {
    let has_renderers = text.starts_with("#!") && !text.starts_with("#!/");
    let start = if has_renderers {
        text.find('\n')? + 1
    } else {
        0
    };
    let line = text[start..].split_inclusive('\n').next()?;
    let options = rsalt_value::json::parse(line.strip_prefix("#jinja2:")?).ok()?;
    Some((options.as_dict()?.clone(), start..start + line.len()))
}

fn apply(syntax: &mut Syntax, options: &Dict) {
    for (name, value) in options {
        let text = value.to_string();
        let prefix = Some(text.clone()).filter(|_| !matches!(value, Value::None));
        match name.to_string().to_lowercase().as_str() {
            "block_start_string" => syntax.block_start_string = text,
            "block_end_string" => syntax.block_end_string = text,
            "variable_start_string" => syntax.variable_start_string = text,
            "variable_end_string" => syntax.variable_end_string = text,
            "comment_start_string" => syntax.comment_start_string = text,
            "comment_end_string" => syntax.comment_end_string = text,
            "newline_sequence" => syntax.newline_sequence = text,
            "line_statement_prefix" => syntax.line_statement_prefix = prefix,
            "line_comment_prefix" => syntax.line_comment_prefix = prefix,
            "trim_blocks" => syntax.trim_blocks = value.is_truthy(),
            "lstrip_blocks" => syntax.lstrip_blocks = value.is_truthy(),
            "keep_trailing_newline" => syntax.keep_trailing_newline = value.is_truthy(),
            // Salt passes over all other names.
            _ => {}
        }
    }
}
