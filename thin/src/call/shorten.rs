//! Makes a reply fit in a frame. Only its largest values are cut, and each cut is marked.

use rsalt_value::{Dict, Value};
use rsalt_wire::{FrameError, FromHost, MAX_FRAME_LEN, Reply};

/// Names, comments and the fields of a state's result stay whole below these.
const LEAST: Limits = Limits {
    bytes: 256,
    items: 16,
};
/// How far a cut moves to fall between lines.
const LINE_REACH: usize = 4096;

/// What one text, and one list or dict, may keep.
#[derive(Clone, Copy)]
struct Limits {
    bytes: usize,
    items: usize,
}

/// The retcode always survives.
pub fn to_fit(whole: Reply) -> Reply {
    let Err(mut error) = fits(&whole) else {
        return whole;
    };
    let notice = format!("The result was cut, since {error}");
    let mut limits = Limits {
        bytes: MAX_FRAME_LEN,
        items: 1 << 21,
    };
    // Each state of a run keeps its entry.
    let keeps_entries = whole.outputter.as_deref() == Some("highstate");
    loop {
        match error {
            FrameError::TooLong(_) if limits.bytes > LEAST.bytes => {
                limits.bytes -= limits.bytes / 4
            }
            FrameError::TooLong(_) | FrameError::TooManyValues if limits.items > LEAST.items => {
                limits.items /= 2;
            }
            _ => {
                let message = format!("The function ran, but its result cannot be sent: {error}");
                return Reply {
                    retcode: whole.retcode,
                    journal: whole.journal,
                    setback: whole.setback,
                    ..super::failure(message)
                };
            }
        }
        let warnings = whole.warnings.iter().take(limits.items);
        let warnings = warnings.map(|warning| limits.cut_text(warning));
        let reply = Reply {
            details: Vec::from_iter(whole.details.iter().map(|it| limits.cut_text(it))),
            value: match &whole.value {
                Value::Dict(states) if keeps_entries => limits.cut_dict(states, usize::MAX),
                value => limits.cut(value),
            },
            warnings: warnings.chain([notice.clone()]).collect(),
            ..whole.clone()
        };
        match fits(&reply) {
            Ok(()) => return reply,
            Err(next) => error = next,
        }
    }
}

fn fits(reply: &Reply) -> Result<(), FrameError> {
    rsalt_wire::encode(&FromHost::Reply(reply.clone())).map(drop)
}

impl Limits {
    fn cut(self, value: &Value) -> Value {
        match value {
            Value::Str(text) if text.len() > self.bytes => self.cut_text(text).into(),
            Value::Bytes(bytes) if bytes.len() > self.bytes => {
                self.cut_text(&String::from_utf8_lossy(bytes)).into()
            }
            Value::List(items) => self.cut_items(&items.to_vec()),
            Value::Tuple(items) => self.cut_items(items),
            Value::Dict(dict) => self.cut_dict(dict, self.items),
            _ => value.clone(),
        }
    }

    /// Keeps both ends, since a command says last what went wrong.
    fn cut_text(self, text: &str) -> String {
        if text.len() <= self.bytes {
            return text.to_owned();
        }
        let head = &text[..text.floor_char_boundary(self.bytes / 2)];
        let tail = &text[text.ceil_char_boundary(text.len() - self.bytes / 2)..];
        let head = (head.rsplit_once('\n'))
            .filter(|(_, unfinished)| unfinished.len() < LINE_REACH)
            .map_or(head, |(lines, _)| lines);
        let tail = (tail.split_once('\n'))
            .filter(|(unfinished, lines)| unfinished.len() < LINE_REACH && !lines.is_empty())
            .map_or(tail, |(_, lines)| lines);
        let mark = mark(text.len() - head.len() - tail.len(), "bytes");
        format!("{head}\n{mark}\n{tail}")
    }

    fn cut_items(self, items: &[Value]) -> Value {
        let kept = items.iter().take(self.items).map(|item| self.cut(item));
        let lost = items.len().saturating_sub(self.items);
        kept.chain((lost > 0).then(|| Value::from(mark(lost, "items"))))
            .collect()
    }

    fn cut_dict(self, dict: &Dict, most: usize) -> Value {
        let entries = dict.iter().take(most);
        let kept = Dict::from_iter(entries.map(|(key, value)| (key, self.cut(&value))));
        if dict.len() > most {
            kept.insert(mark(dict.len() - most, "entries"), Value::None);
        }
        kept.into()
    }
}

fn mark(count: usize, unit: &str) -> String {
    format!("[{count} {unit} cut: the result was too large]")
}
