//! Python's `pprint.pformat`.

use std::cmp::Ordering;

use crate::{Dict, MAX_DEPTH, Value, str_repr};

const WIDTH: usize = 80;

/// A value on one line if it fits 80 columns, else one item a line. Keys are sorted.
pub fn pformat(value: &Value, indent: usize) -> String {
    let mut printer = Printer {
        out: String::new(),
        step: indent,
    };
    printer.value(
        value,
        Room {
            column: 0,
            closers: 0,
            depth: 0,
        },
    );
    printer.out
}

struct Printer {
    out: String,
    step: usize,
}

/// Where a value starts, and how much must still fit after it.
#[derive(Clone, Copy)]
struct Room {
    column: usize,
    closers: usize,
    depth: usize,
}

impl Printer {
    fn value(&mut self, value: &Value, room: Room) {
        let line = one_line(value, room.depth);
        if width(&line) + room.column + room.closers <= WIDTH || room.depth >= MAX_DEPTH {
            return self.out.push_str(&line);
        }
        match value {
            Value::Dict(dict) => {
                let labelled = |(key, value)| (format!("{}: ", one_line(&key, 0)), value);
                self.items(
                    "{",
                    sorted(dict).into_iter().map(labelled).collect(),
                    "}",
                    room,
                );
            }
            Value::List(list) => self.items("[", unlabelled(&list.to_vec()), "]", room),
            Value::Tuple(items) => self.items("(", unlabelled(items), tuple_end(items), room),
            Value::Str(text) if !text.is_empty() => self.text(text, room),
            _ => self.out.push_str(&line),
        }
    }

    fn items(&mut self, open: &str, items: Vec<(String, Value)>, close: &str, room: Room) {
        self.out.push_str(open);
        self.out.push_str(&" ".repeat(self.step.saturating_sub(1)));
        let column = room.column + self.step;
        for (index, (label, item)) in items.iter().enumerate() {
            if index > 0 {
                self.out.push(',');
                self.new_line(column);
            }
            self.out.push_str(label);
            let closers = if index + 1 == items.len() {
                room.closers + close.len()
            } else {
                1
            };
            self.value(
                item,
                Room {
                    column: column + width(label),
                    closers,
                    depth: room.depth + 1,
                },
            );
        }
        self.out.push_str(close);
    }

    /// A long string becomes adjacent literals, cut after line ends and then after spaces.
    fn text(&mut self, text: &str, room: Room) {
        let parentheses = usize::from(room.depth == 0);
        let column = room.column + parentheses;
        let fits = |piece: &str, ends_text: bool| {
            let closers = if ends_text {
                room.closers + parentheses
            } else {
                0
            };
            width(&str_repr(piece)) + column + closers <= WIDTH
        };
        let mut pieces = Vec::new();
        let mut lines = crate::lines_with_ends(text).peekable();
        while let Some(line) = lines.next() {
            let is_last = lines.peek().is_none();
            if fits(line, is_last) {
                pieces.push(line);
                continue;
            }
            let (mut start, mut end) = (0, 0);
            for next_end in word_ends(line) {
                if end > start && !fits(&line[start..next_end], is_last && next_end == line.len()) {
                    pieces.push(&line[start..end]);
                    start = end;
                }
                end = next_end;
            }
            pieces.push(&line[start..]);
        }
        let (open, close) = if parentheses == 1 && pieces.len() > 1 {
            ("(", ")")
        } else {
            ("", "")
        };
        self.out.push_str(open);
        for (index, piece) in pieces.iter().enumerate() {
            if index > 0 {
                self.new_line(column);
            }
            self.out.push_str(&str_repr(piece));
        }
        self.out.push_str(close);
    }

    fn new_line(&mut self, column: usize) {
        self.out.push('\n');
        self.out.push_str(&" ".repeat(column));
    }
}

/// The offset after each word and the spaces that follow it.
fn word_ends(line: &str) -> impl Iterator<Item = usize> {
    let pairs = line.chars().zip(line.char_indices().skip(1));
    pairs
        .filter(|(before, (_, after))| before.is_whitespace() && !after.is_whitespace())
        .map(|(_, (offset, _))| offset)
        .chain([line.len()])
}

fn one_line(value: &Value, depth: usize) -> String {
    let inner = |item: &Value| one_line(item, depth + 1);
    let joined = |items: &[Value]| items.iter().map(inner).collect::<Vec<_>>().join(", ");
    match value {
        _ if depth >= MAX_DEPTH => "...".to_owned(),
        Value::Dict(dict) => {
            let entry = |(key, value): &(Value, Value)| format!("{}: {}", inner(key), inner(value));
            format!(
                "{{{}}}",
                sorted(dict)
                    .iter()
                    .map(entry)
                    .collect::<Vec<_>>()
                    .join(", ")
            )
        }
        Value::List(list) => format!("[{}]", joined(&list.to_vec())),
        Value::Tuple(items) => format!("({}{}", joined(items), tuple_end(items)),
        _ => value.repr(),
    }
}

fn sorted(dict: &Dict) -> Vec<(Value, Value)> {
    let kind = |key: &Value| match key {
        Value::None => 0,
        Value::Bool(_) | Value::Int(_) | Value::Float(_) => 1,
        Value::Str(_) => 2,
        _ => 3,
    };
    let mut entries = dict.entries();
    entries.sort_by(|(a, _), (b, _)| {
        kind(a)
            .cmp(&kind(b))
            .then_with(|| match (a.as_f64(), b.as_f64(), kind(a)) {
                (Some(a), Some(b), _) => a.total_cmp(&b),
                (.., 3) => a.repr().cmp(&b.repr()),
                _ => a.compare(b).unwrap_or(Ordering::Equal),
            })
    });
    entries
}

fn unlabelled(items: &[Value]) -> Vec<(String, Value)> {
    items
        .iter()
        .map(|item| (String::new(), item.clone()))
        .collect()
}

fn tuple_end(items: &[Value]) -> &'static str {
    if items.len() == 1 { ",)" } else { ")" }
}

fn width(text: &str) -> usize {
    text.chars().count()
}
