use std::cmp::Ordering;

use crate::{Error, MAX_DEPTH, MAX_TEXT, Result, Value};

/// The arguments of Python's `json.dumps`, with its defaults.
#[derive(Debug, Clone)]
pub struct DumpOptions {
    /// The text of one level of indentation; `None` writes one line.
    pub indent: Option<String>,
    pub sort_keys: bool,
    pub ensure_ascii: bool,
    /// What follows an item, and what follows a key.
    pub separators: Option<(String, String)>,
}

impl Default for DumpOptions {
    fn default() -> Self {
        Self {
            indent: None,
            sort_keys: false,
            ensure_ascii: true,
            separators: None,
        }
    }
}

/// `json.dumps(value)`. Bytes become text, lossily.
pub fn dump(value: &Value) -> Result<String> {
    dump_with(value, &DumpOptions::default())
}

pub fn dump_with(value: &Value, options: &DumpOptions) -> Result<String> {
    dump_up_to(MAX_TEXT, value, options)
}

/// For data whose size is bounded already, such as a host's result. Escapes can make its text six
/// times as long.
pub fn dump_whole(value: &Value, options: &DumpOptions) -> Result<String> {
    dump_up_to(usize::MAX, value, options)
}

fn dump_up_to(limit: usize, value: &Value, options: &DumpOptions) -> Result<String> {
    let (comma, colon) = match (&options.separators, &options.indent) {
        (Some((comma, colon)), _) => (comma.as_str(), colon.as_str()),
        (None, Some(_)) => (",", ": "),
        (None, None) => (", ", ": "),
    };
    let mut writer = Writer {
        out: String::new(),
        limit,
        options,
        comma,
        colon,
    };
    writer.value(value, 0)?;
    Ok(writer.out)
}

/// A scalar without its quotes.
pub(crate) fn key_text(key: &Value) -> Option<String> {
    Some(match key {
        Value::None => "null".into(),
        Value::Bool(flag) => flag.to_string(),
        Value::Float(number) if number.is_nan() => "NaN".into(),
        Value::Float(number) if number.is_infinite() => if *number < 0.0 {
            "-Infinity"
        } else {
            "Infinity"
        }
        .into(),
        Value::Int(_) | Value::Float(_) => key.to_string(),
        _ => String::from_utf8_lossy(key.as_bytes()?).into_owned(),
    })
}

struct Writer<'a> {
    out: String,
    limit: usize,
    options: &'a DumpOptions,
    comma: &'a str,
    colon: &'a str,
}

impl Writer<'_> {
    fn value(&mut self, value: &Value, depth: usize) -> Result<()> {
        if depth > MAX_DEPTH {
            return Err(Error::too_deep());
        }
        if self.out.len() > self.limit {
            return Err(Error::new(format!(
                "the JSON text is longer than {} MiB",
                self.limit >> 20
            )));
        }
        let item = |writer: &mut Self, item: &Value| writer.value(item, depth + 1);
        match value {
            Value::Str(text) => self.string(text),
            Value::Bytes(bytes) => self.string(&String::from_utf8_lossy(bytes)),
            Value::List(list) => self.container(['[', ']'], &list.to_vec(), depth, item)?,
            Value::Tuple(items) => self.container(['[', ']'], items, depth, item)?,
            Value::Dict(dict) => {
                let mut entries = dict.entries();
                if self.options.sort_keys {
                    entries.sort_by(|a, b| key_order(&a.0, &b.0));
                }
                self.container(['{', '}'], &entries, depth, |writer, (key, value)| {
                    match key {
                        Value::Str(text) => writer.string(text),
                        _ => writer.string(&key_text(key).ok_or_else(|| {
                            format!(
                                "keys must be str, int, float, bool or None, not {}",
                                key.type_name()
                            )
                        })?),
                    }
                    writer.out.push_str(writer.colon);
                    item(writer, value)
                })?;
            }
            Value::Object(object) => match object.to_plain() {
                Some(Value::Object(_)) | None => {
                    return Err(Error::new(format!(
                        "Object of type {} is not JSON serializable",
                        object.type_name()
                    )));
                }
                Some(plain) => self.value(&plain, depth)?,
            },
            _ => self.out.extend(key_text(value)),
        }
        Ok(())
    }

    fn container<T>(
        &mut self,
        [open, close]: [char; 2],
        items: &[T],
        depth: usize,
        write: impl Fn(&mut Self, &T) -> Result<()>,
    ) -> Result<()> {
        self.out.push(open);
        for (index, item) in items.iter().enumerate() {
            if index > 0 {
                self.out.push_str(self.comma);
            }
            self.new_line(depth + 1);
            write(self, item)?;
        }
        if !items.is_empty() {
            self.new_line(depth);
        }
        self.out.push(close);
        Ok(())
    }

    fn new_line(&mut self, depth: usize) {
        if let Some(indent) = &self.options.indent {
            self.out.push('\n');
            self.out.extend(std::iter::repeat_n(indent.as_str(), depth));
        }
    }

    fn string(&mut self, text: &str) {
        self.out.push('"');
        let may_be_escaped = |byte| !matches!(byte, b' '..=b'~') || byte == b'"' || byte == b'\\';
        let (plain, rest) =
            text.split_at(text.bytes().position(may_be_escaped).unwrap_or(text.len()));
        self.out.push_str(plain);
        for letter in rest.chars() {
            match letter {
                '"' | '\\' => self.out.extend(['\\', letter]),
                '\n' => self.out.push_str("\\n"),
                '\r' => self.out.push_str("\\r"),
                '\t' => self.out.push_str("\\t"),
                '\x08' => self.out.push_str("\\b"),
                '\x0c' => self.out.push_str("\\f"),
                _ if letter < ' ' || (letter > '~' && self.options.ensure_ascii) => {
                    for unit in letter.encode_utf16(&mut [0; 2]) {
                        self.out.push_str(&format!("\\u{unit:04x}"));
                    }
                }
                _ => self.out.push(letter),
            }
        }
        self.out.push('"');
    }
}

/// A total order: where Python refuses keys of mixed types, numbers come first.
fn key_order(left: &Value, right: &Value) -> Ordering {
    let is_number = |key: &Value| key.compare(&Value::Int(0)).is_some();
    match (is_number(left), is_number(right)) {
        (true, true) => left.compare(right).unwrap_or(Ordering::Equal),
        (false, false) => key_text(left).cmp(&key_text(right)),
        (left, right) => right.cmp(&left),
    }
}
