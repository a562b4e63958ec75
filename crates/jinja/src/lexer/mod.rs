//! Splits a template into text and the tokens of its tags, and applies whitespace control.

mod literal;

use rsalt_value::Value;

use crate::python::is_space;
use crate::source::Source;
use crate::{Error, ErrorKind, Result, Syntax};

#[derive(Clone, PartialEq)]
pub(crate) enum Token<'s> {
    Text(&'s str),
    PrintStart,
    PrintEnd,
    TagStart,
    TagEnd,
    Name(&'s str),
    Symbol(&'s str),
    Literal(Value),
    End,
}

impl Token<'_> {
    pub fn describe(&self) -> String {
        let words = match self {
            Self::Text(_) => "template data / text",
            Self::PrintStart => "begin of print statement",
            Self::PrintEnd => "end of print statement",
            Self::TagStart => "begin of statement block",
            Self::TagEnd => "end of statement block",
            Self::Name(text) | Self::Symbol(text) => text,
            Self::Literal(Value::Int(_)) => "integer",
            Self::Literal(Value::Float(_)) => "float",
            Self::Literal(_) => "string",
            Self::End => "end of template",
        };
        format!("'{words}'")
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Opener {
    Print,
    Tag,
    Comment,
    LineStatement,
    LineComment,
}

/// The tokens, each with its offset, and the error that cut them short if one did. It is returned
/// with them because the parser may find an earlier mistake that caused it.
pub(crate) fn tokenize<'s>(
    source: &'s Source,
    syntax: &Syntax,
) -> (Vec<(Token<'s>, usize)>, Result<()>) {
    let text = source
        .text
        .strip_suffix('\n')
        .filter(|_| !syntax.keep_trailing_newline)
        .unwrap_or(&source.text);
    let mut lexer = Lexer {
        source,
        syntax,
        text,
        at: 0,
        tokens: Vec::new(),
    };
    let mut openers = vec![
        (Opener::Print, &syntax.variable_start_string),
        (Opener::Tag, &syntax.block_start_string),
        (Opener::Comment, &syntax.comment_start_string),
    ];
    openers.extend(
        syntax
            .line_statement_prefix
            .iter()
            .map(|prefix| (Opener::LineStatement, prefix)),
    );
    openers.extend(
        syntax
            .line_comment_prefix
            .iter()
            .map(|prefix| (Opener::LineComment, prefix)),
    );
    let closers = [
        &syntax.variable_end_string,
        &syntax.block_end_string,
        &syntax.comment_end_string,
    ];
    if openers
        .iter()
        .map(|(_, mark)| *mark)
        .chain(closers)
        .any(String::is_empty)
    {
        return (
            Vec::new(),
            Err(lexer.error(0, "a delimiter or line prefix is set to an empty string")),
        );
    }
    openers.sort_by_key(|(_, mark)| std::cmp::Reverse(mark.len()));
    while let Some((opener, start, end)) = lexer.next_opener(&openers) {
        if let Err(error) = lexer.tag(opener, start, end) {
            return (lexer.tokens, Err(error));
        }
    }
    lexer.push_text(&text[lexer.at..]);
    lexer.tokens.push((Token::End, text.len()));
    (lexer.tokens, Ok(()))
}

struct Lexer<'s, 'c> {
    source: &'s Source,
    syntax: &'c Syntax,
    text: &'s str,
    at: usize,
    tokens: Vec<(Token<'s>, usize)>,
}

impl<'s> Lexer<'s, '_> {
    fn error(&self, at: usize, message: impl std::fmt::Display) -> Error {
        Error::of_kind(ErrorKind::Syntax, message).at(self.source.locate(at))
    }

    fn rest(&self) -> &'s str {
        &self.text[self.at..]
    }

    fn offset_of(&self, rest: &str) -> usize {
        self.text.len() - rest.len()
    }

    fn starts_line(&self, at: usize) -> bool {
        at == 0 || self.text.as_bytes()[at - 1] == b'\n'
    }

    /// The next opening mark, with where it starts and ends. A line prefix starts at its indent.
    fn next_opener(&self, openers: &[(Opener, &String)]) -> Option<(Opener, usize, usize)> {
        let bytes = self.text.as_bytes();
        let mut is_first_byte = [false; 256];
        for (_, mark) in openers {
            is_first_byte[usize::from(mark.as_bytes()[0])] = true;
        }
        let mut at = self.at;
        while at < bytes.len() {
            if is_first_byte[bytes[at] as usize] {
                let matching = openers
                    .iter()
                    .filter(|(_, mark)| bytes[at..].starts_with(mark.as_bytes()));
                let found = matching.filter_map(|&(opener, mark)| {
                    Some((opener, self.opener_start(opener, at)?, at + mark.len()))
                });
                if let Some(found) = found.min_by_key(|&(_, start, _)| start) {
                    return Some(found);
                }
            }
            at += 1;
        }
        None
    }

    fn opener_start(&self, opener: Opener, at: usize) -> Option<usize> {
        let indent = || {
            self.at
                + self.text[self.at..at]
                    .trim_end_matches(|c| c != '\n' && is_space(c))
                    .len()
        };
        match opener {
            Opener::LineStatement => Some(indent()).filter(|&start| self.starts_line(start)),
            Opener::LineComment => Some(indent()).filter(|&start| {
                self.starts_line(start) || !self.text[..start].ends_with(is_space)
            }),
            _ => Some(at),
        }
    }

    fn push_text(&mut self, text: &'s str) {
        if !text.is_empty() {
            self.tokens.push((Token::Text(text), self.at));
        }
    }

    /// Takes the text up to a mark, trimmed as the sign after the mark asks, and moves past both.
    fn text_before(&mut self, start: usize, end: usize, is_print: bool) {
        let mut text = &self.text[self.at..start];
        let sign = self.text[end..]
            .chars()
            .next()
            .filter(|sign| matches!(sign, '-' | '+'));
        if sign == Some('-') {
            text = text.trim_end_matches(is_space);
        } else if sign.is_none() && self.syntax.lstrip_blocks && !is_print {
            let unindented = text.trim_end_matches(|c| c != '\n' && is_space(c));
            if self.starts_line(self.at + unindented.len()) {
                text = unindented;
            }
        }
        self.push_text(text);
        self.at = end + usize::from(sign.is_some());
    }

    /// What follows the closing `mark`, if `rest` starts with it.
    fn after_closer(&self, rest: &'s str, mark: &str, is_block: bool) -> Option<&'s str> {
        let signed = |sign| rest.strip_prefix(sign)?.strip_prefix(mark);
        let trimmed = |after: &'s str| {
            after
                .strip_prefix('\n')
                .filter(|_| is_block && self.syntax.trim_blocks)
                .unwrap_or(after)
        };
        (signed('+').filter(|_| is_block))
            .or_else(|| signed('-').map(|after| after.trim_start_matches(is_space)))
            .or_else(|| rest.strip_prefix(mark).map(trimmed))
    }

    /// What follows a tag that holds only `word`.
    fn after_word(&self, rest: &'s str, word: &str, is_block: bool) -> Option<&'s str> {
        let rest = rest
            .trim_start_matches(is_space)
            .strip_prefix(word)?
            .trim_start_matches(is_space);
        self.after_closer(rest, &self.syntax.block_end_string, is_block)
    }

    fn tag(&mut self, opener: Opener, start: usize, end: usize) -> Result<()> {
        self.text_before(start, end, opener == Opener::Print);
        match opener {
            Opener::Comment => self.comment(start),
            Opener::LineComment => {
                self.at += self.rest().find('\n').unwrap_or(self.rest().len());
                Ok(())
            }
            Opener::Tag if self.after_word(self.rest(), "raw", false).is_some() => self.raw(start),
            _ => self.code(opener, start),
        }
    }

    fn comment(&mut self, start: usize) -> Result<()> {
        let (rest, mark) = (self.rest(), &self.syntax.comment_end_string);
        let after = rest.find(mark).and_then(|end| {
            let end = end - usize::from(rest[..end].ends_with(['-', '+']));
            self.after_closer(&rest[end..], mark, true)
        });
        self.at =
            self.offset_of(after.ok_or_else(|| self.error(start, "Missing end of comment tag"))?);
        Ok(())
    }

    fn raw(&mut self, start: usize) -> Result<()> {
        let body = self
            .after_word(self.rest(), "raw", false)
            .unwrap_or_default();
        self.at = self.offset_of(body);
        for (index, mark) in body.match_indices(&self.syntax.block_start_string) {
            let inside = &body[index + mark.len()..];
            if let Some(after) = self.after_word(
                inside.strip_prefix(['-', '+']).unwrap_or(inside),
                "endraw",
                true,
            ) {
                self.text_before(self.at + index, self.offset_of(inside), false);
                self.at = self.offset_of(after);
                return Ok(());
            }
        }
        Err(self.error(start, "Missing end of raw directive"))
    }

    fn code(&mut self, opener: Opener, start: usize) -> Result<()> {
        let (first, last) = match opener {
            Opener::Print => (Token::PrintStart, Token::PrintEnd),
            _ => (Token::TagStart, Token::TagEnd),
        };
        self.tokens.push((first, start));
        let mut brackets = Vec::new();
        loop {
            let (rest, code) = (self.rest(), self.rest().trim_start_matches(is_space));
            let after = match opener {
                _ if !brackets.is_empty() => None,
                Opener::Print => self.after_closer(rest, &self.syntax.variable_end_string, false),
                Opener::Tag => self.after_closer(rest, &self.syntax.block_end_string, true),
                _ if code.is_empty() => Some(code),
                _ => rest[..rest.len() - code.len()]
                    .rfind('\n')
                    .map(|end| &rest[end + 1..]),
            };
            if let Some(after) = after {
                self.tokens.push((last, self.at));
                self.at = self.offset_of(after);
                return Ok(());
            }
            if rest.is_empty() {
                return Err(self.error(
                    start,
                    format!("unexpected end of template, expected {}", last.describe()),
                ));
            }
            if code.len() < rest.len() {
                self.at = self.offset_of(code);
                continue;
            }
            let (token, length) = self
                .token()
                .map_err(|message| self.error(self.at, message))?;
            if let Token::Symbol(symbol) = token {
                balance(&mut brackets, symbol).map_err(|message| self.error(self.at, message))?;
            }
            self.tokens.push((token, self.at));
            self.at += length;
        }
    }

    fn token(&self) -> Result<(Token<'s>, usize), String> {
        let rest = self.rest();
        let literal = |(value, length)| (Token::Literal(value), length);
        match rest.chars().next().unwrap_or_default() {
            '0'..='9' => literal::number(rest, self.text[..self.at].ends_with('.')).map(literal),
            '"' | '\'' => literal::string(rest, &self.syntax.newline_sequence).map(literal),
            first if first.is_alphabetic() || first == '_' => {
                let length = rest
                    .find(|c: char| !c.is_alphanumeric() && c != '_')
                    .unwrap_or(rest.len());
                Ok((Token::Name(&rest[..length]), length))
            }
            _ if matches!(rest.get(..2), Some("//" | "**" | "==" | "!=" | "<=" | ">=")) => {
                Ok((Token::Symbol(&rest[..2]), 2))
            }
            first if "+-*/%~[](){}<>=.:|,;".contains(first) => Ok((Token::Symbol(&rest[..1]), 1)),
            first => Err(format!("unexpected char {first:?}")),
        }
    }
}

fn balance(expected: &mut Vec<&'static str>, symbol: &str) -> Result<(), String> {
    match symbol {
        "(" => expected.push(")"),
        "[" => expected.push("]"),
        "{" => expected.push("}"),
        ")" | "]" | "}" => match expected.pop() {
            Some(closer) if closer == symbol => {}
            Some(closer) => return Err(format!("unexpected '{symbol}', expected '{closer}'")),
            None => return Err(format!("unexpected '{symbol}'")),
        },
        _ => {}
    }
    Ok(())
}
