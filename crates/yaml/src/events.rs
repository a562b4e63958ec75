//! The parser's events, with its rough edges covered.

use std::cell::Cell;
use std::io::{Chain, Read};
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

use libyaml_safer::{Encoding, EventData, Mark, Parser, ScalarStyle};

use crate::{Error, MAX_BYTES, Position, Result};

/// The parser panics on a block scalar whose last line has no line break. So we end such a text
/// with this break, which a block scalar keeps as it is, and take it off again.
const ADDED_BREAK: &str = "\u{2028}";

pub(crate) struct Events<'a> {
    parser: Parser<Chain<&'a [u8], &'static [u8]>>,
    text: &'a str,
    /// The length of a byte order mark, which the parser does not see.
    skipped: usize,
    last: Position,
    last_end: usize,
}

impl<'a> Events<'a> {
    pub(crate) fn new(text: &'a str) -> Result<Self> {
        if text.len() > MAX_BYTES {
            let message = format!("the document is larger than {} MiB", MAX_BYTES >> 20);
            return Err(Error::new(message, Position::default()));
        }
        let is_usual = |byte| matches!(byte, b' '..=b'~' | b'\n');
        let usual = text.bytes().take_while(|byte| is_usual(*byte)).count();
        let mut others = text[usual..].char_indices();
        if let Some((offset, control)) = others.find(|&(_, c)| is_forbidden(c)) {
            let message = format!("control character U+{:04X} is not allowed", control as u32);
            return Err(Error::new(
                message,
                Position::after(&text[..usual + offset]),
            ));
        }
        let body = text.strip_prefix('\u{feff}').unwrap_or(text);
        let ending = if body.ends_with('\n') {
            ""
        } else {
            ADDED_BREAK
        };
        let mut parser = Parser::new();
        parser.set_encoding(Encoding::Utf8);
        parser.set_input(body.as_bytes().chain(ending.as_bytes()));
        Ok(Self {
            parser,
            text,
            skipped: text.len() - body.len(),
            last: Position::default(),
            last_end: 0,
        })
    }

    pub(crate) fn next(&mut self) -> Result<(EventData, Position)> {
        // One panic is known to remain: a comma straight after a tag, as in `[!a,b]`.
        let Some(parsed) = catch_quietly(|| self.parser.parse()) else {
            return Err(Error::new(
                "cannot read what follows; quote it if it is text",
                self.last,
            ));
        };
        let mut event = parsed.map_err(|error| self.explain(&error))?;
        if event.end_mark.index as usize + self.skipped > self.text.len()
            && let EventData::Scalar {
                value,
                style: ScalarStyle::Literal | ScalarStyle::Folded,
                ..
            } = &mut event.data
            && value.ends_with(ADDED_BREAK)
        {
            value.pop();
        }
        self.last = self.position(event.start_mark);
        self.last_end = event.end_mark.index as usize + self.skipped;
        Ok((event.data, self.last))
    }

    /// The bytes of the last event.
    pub(crate) fn last_span(&self) -> std::ops::Range<usize> {
        self.last.offset..self.last_end.min(self.text.len())
    }

    fn position(&self, mark: Mark) -> Position {
        let offset = mark.index as usize + self.skipped;
        if offset > self.text.len() {
            return Position::after(self.text);
        }
        Position {
            line: mark.line as usize + 1,
            column: mark.column as usize + 1,
            offset,
        }
    }

    fn explain(&self, error: &libyaml_safer::Error) -> Error {
        let position = error
            .problem_mark()
            .map_or(self.last, |mark| self.position(mark));
        if self.text.as_bytes().get(position.offset) == Some(&b'\t') {
            return Error::new(
                "Illegal tab character: YAML is indented with spaces",
                position,
            );
        }
        let explained = Error::new(error.problem(), position);
        match (
            error.context(),
            error.context_mark().map(|mark| self.position(mark)),
        ) {
            (Some(context), Some(start)) if !context.is_empty() && start != position => {
                explained.related(context, start)
            }
            _ => explained,
        }
    }
}

fn is_forbidden(character: char) -> bool {
    !matches!(character, ' '..='~' | '\t' | '\n' | '\r' | '\u{85}' | '\u{a0}'..='\u{fffd}' | '\u{10000}'..)
}

/// Runs `work`, and gives `None` with nothing printed if it panics.
fn catch_quietly<T>(work: impl FnOnce() -> T) -> Option<T> {
    thread_local!(static QUIET: Cell<bool> = const { Cell::new(false) });
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let report = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            if !QUIET.get() {
                report(panic);
            }
        }));
    });
    QUIET.set(true);
    let outcome = panic::catch_unwind(AssertUnwindSafe(work));
    QUIET.set(false);
    outcome.ok()
}
