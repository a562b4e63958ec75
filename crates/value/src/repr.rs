//! Python's `str` and `repr`.

use std::cell::RefCell;
use std::fmt::{self, Write};

use crate::{Dict, List, MAX_DEPTH, MAX_TEXT, Value};

thread_local! {
    /// The containers being printed. Not an argument, as a cycle may pass through an object.
    static OPEN: RefCell<Vec<usize>> = const { RefCell::new(Vec::new()) };
}

/// A float as Python prints it.
pub fn float_repr(number: f64) -> String {
    if number.is_nan() {
        return "nan".into();
    }
    // Rust's debug form switches to an exponent at the same sizes as Python.
    let text = format!("{number:?}");
    match text.split_once('e') {
        Some((digits, exponent)) => match exponent.strip_prefix('-') {
            Some(exponent) => format!("{digits}e-{exponent:0>2}"),
            None => format!("{digits}e+{exponent:0>2}"),
        },
        None => text,
    }
}

/// Python's `str.isprintable` for one character.
pub fn is_printable(letter: char) -> bool {
    if letter.is_ascii() {
        return !letter.is_ascii_control();
    }
    // After a first character, Rust escapes the same Unicode categories as Python.
    String::from_iter(['a', letter]).escape_debug().count() == 2
}

/// Text in quotes, as Python prints it.
pub fn str_repr(text: &str) -> String {
    let mut out = String::new();
    write_text(text, &mut out);
    out
}

fn write_text(text: &str, out: &mut String) {
    let stands_as_it_is = |byte| matches!(byte, b' '..=b'~') && byte != b'\'' && byte != b'\\';
    if !text.bytes().all(stands_as_it_is) {
        return out.push_str(&quote(text.chars(), is_printable));
    }
    out.reserve(text.len() + 2);
    out.push('\'');
    out.push_str(text);
    out.push('\'');
}

fn quote(letters: impl Iterator<Item = char> + Clone, printable: fn(char) -> bool) -> String {
    let has = |wanted| letters.clone().any(|letter| letter == wanted);
    let mark = if has('\'') && !has('"') { '"' } else { '\'' };
    let mut out = String::from(mark);
    for letter in letters {
        match letter {
            '\n' => out.push_str("\\n"),
            '\r' => out.push_str("\\r"),
            '\t' => out.push_str("\\t"),
            _ if letter == mark || letter == '\\' => out.extend(['\\', letter]),
            _ if printable(letter) => out.push(letter),
            '\0'..='\u{ff}' => out.push_str(&format!("\\x{:02x}", letter as u32)),
            '\u{100}'..='\u{ffff}' => out.push_str(&format!("\\u{:04x}", letter as u32)),
            _ => out.push_str(&format!("\\U{:08x}", letter as u32)),
        }
    }
    out.push(mark);
    out
}

fn write_repr(value: &Value, out: &mut String) {
    match value {
        Value::Str(text) => write_text(text, out),
        Value::Bytes(bytes) => {
            out.push('b');
            out.push_str(&quote(bytes.iter().map(|&byte| char::from(byte)), |c| {
                matches!(c, ' '..='~')
            }));
        }
        Value::List(list) => nested(value, ("[", "]"), out, |out| {
            join(list.iter(), out, |v, out| write_repr(&v, out))
        }),
        Value::Tuple(items) => nested(value, ("(", ")"), out, |out| {
            join(items.iter(), out, write_repr);
            if items.len() == 1 {
                out.push(',');
            }
        }),
        Value::Dict(dict) => nested(value, ("{", "}"), out, |out| {
            join(dict.iter(), out, |(key, value), out| {
                write_repr(&key, out);
                out.push_str(": ");
                write_repr(&value, out);
            });
        }),
        Value::Object(object) => nested(value, ("", ""), out, |out| out.push_str(&object.repr())),
        // Writing to a string cannot fail.
        _ => _ = write!(out, "{value}"),
    }
}

fn nested(value: &Value, brackets: (&str, &str), out: &mut String, body: impl FnOnce(&mut String)) {
    let identity = value.identity().unwrap_or_default();
    out.push_str(brackets.0);
    if OPEN.with_borrow(|open| open.len() >= MAX_DEPTH || open.contains(&identity)) {
        out.push_str("...");
    } else {
        OPEN.with_borrow_mut(|open| open.push(identity));
        body(out);
        OPEN.with_borrow_mut(Vec::pop);
    }
    out.push_str(brackets.1);
}

fn join<T>(items: impl Iterator<Item = T>, out: &mut String, write: impl Fn(T, &mut String)) {
    for (index, item) in items.enumerate() {
        if index > 0 {
            out.push_str(", ");
        }
        if out.len() > MAX_TEXT {
            return out.push_str("...");
        }
        write(item, out);
    }
}

impl Value {
    /// Python's `repr`. A cycle, and what lies past [`MAX_DEPTH`] or [`MAX_TEXT`], prints as `...`.
    pub fn repr(&self) -> String {
        let mut out = String::new();
        write_repr(self, &mut out);
        out
    }
}

/// Python's `str`.
impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Value::None => f.pad("None"),
            Value::Bool(flag) => f.pad(if *flag { "True" } else { "False" }),
            Value::Int(number) => fmt::Display::fmt(number, f),
            Value::Float(number) => f.pad(&float_repr(*number)),
            Value::Str(text) => f.pad(text),
            Value::Object(object) => f.pad(&object.display()),
            _ => f.pad(&self.repr()),
        }
    }
}

macro_rules! print_as_repr {
    ($($format:ident for $container:ty),*) => {$(
        impl fmt::$format for $container {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(&Value::from(self).repr())
            }
        }
    )*};
}

print_as_repr!(Debug for Value, Debug for List, Debug for Dict, Display for List, Display for Dict);
