//! Rewrites Python's syntax as fancy-regex's.
//!
//! The two differ in small ways that change matches silently: `$` before a final line break, `\Z`,
//! `\<`, a `{` that is no repeat, and `[` or `&&` inside a set. So every literal is written anew.

use std::collections::HashMap;
use std::fmt::Write;
use std::str::Chars;

use super::Flags;

type Result<T> = std::result::Result<T, String>;

/// Python's `$` also matches before a final line break.
const END: &str = r"(?=\n?\z)";

/// The new pattern, and the number of each named group.
pub(super) fn translate(pattern: &str, flags: Flags) -> Result<(String, HashMap<String, usize>)> {
    let mut translator = Translator {
        input: pattern.chars(),
        output: String::new(),
        flags,
        outer_flags: Vec::new(),
        groups: 0,
        names: HashMap::new(),
    };
    if flags.ignore_case {
        translator.output.push_str("(?i)");
    }
    while let Some(c) = translator.input.next() {
        translator.item(c)?;
    }
    if !translator.outer_flags.is_empty() {
        return Err("missing ), unterminated subpattern".to_owned());
    }
    Ok((translator.output, translator.names))
}

pub(super) fn control_escape(letter: char) -> Option<char> {
    "abfnrtv"
        .find(letter)
        .map(|index| char::from(b"\x07\x08\x0c\n\r\t\x0b"[index]))
}

pub(super) enum Numbered {
    Char(char),
    Group(usize),
}

/// A backslash and digits are a character if they are three octal digits or start with 0.
pub(super) fn numbered_escape(first: char, input: &mut Chars<'_>) -> Result<Numbered> {
    let octal_follows = input.clone().take(2).filter(|c| c.is_digit(8)).count() == 2;
    if first == '0' || first.is_digit(8) && octal_follows {
        return octal(first, input).map(Numbered::Char);
    }
    Ok(Numbered::Group(digits(first, input, 10, 1) as usize))
}

fn octal(first: char, input: &mut Chars<'_>) -> Result<char> {
    u8::try_from(digits(first, input, 8, 2))
        .map(char::from)
        .map_err(|_| "bad octal escape".into())
}

/// The number that starts with `first` and has at most `more` further digits.
fn digits(first: char, input: &mut Chars<'_>, radix: u32, more: usize) -> u32 {
    let mut number = first.to_digit(radix).unwrap_or_default();
    for digit in input.clone().take(more).map_while(|c| c.to_digit(radix)) {
        number = number * radix + digit;
        input.next();
    }
    number
}

enum Escape {
    Char(char),
    Class(&'static str),
}

struct Translator<'a> {
    input: Chars<'a>,
    output: String,
    flags: Flags,
    /// The flags outside each open group.
    outer_flags: Vec<Flags>,
    groups: usize,
    names: HashMap<String, usize>,
}

impl<'a> Translator<'a> {
    fn take(&mut self, prefix: &str) -> bool {
        let rest = self.input.as_str().strip_prefix(prefix);
        rest.map(|rest| self.input = rest.chars()).is_some()
    }

    fn until(&mut self, end: char) -> Result<&'a str> {
        let (text, rest) = self
            .input
            .as_str()
            .split_once(end)
            .ok_or(format!("missing {end}"))?;
        self.input = rest.chars();
        Ok(text)
    }

    fn write(&mut self, text: impl std::fmt::Display) {
        // Writing to a string cannot fail.
        let _ = write!(self.output, "{text}");
    }

    fn literal(&mut self, c: char) {
        if c.is_alphabetic() {
            self.write(c);
        } else {
            self.write(format_args!("\\x{{{:x}}}", c as u32));
        }
    }

    fn expect_something_to_repeat(&self) -> Result<()> {
        let empty = [
            "(", "(?:", "|", "^", "(?m:^)", "(?m:$)", END, r"\A", r"\z", r"\b", r"\B", "(?i)",
        ];
        if self.output.is_empty() || empty.iter().any(|item| self.output.ends_with(item)) {
            return Err("nothing to repeat (is this a glob?)".to_owned());
        }
        Ok(())
    }

    fn item(&mut self, c: char) -> Result<()> {
        match c {
            '\\' => self.escape_outside_set()?,
            '[' => self.set()?,
            '(' => self.group()?,
            ')' => {
                self.flags = self.outer_flags.pop().ok_or("unbalanced parenthesis")?;
                self.write(c);
            }
            '{' => self.repeat()?,
            '^' if self.flags.multiline => self.write("(?m:^)"),
            '$' if self.flags.multiline => self.write("(?m:$)"),
            '$' => self.write(END),
            '.' if self.flags.dot_all => self.write("(?s:.)"),
            '^' | '.' | '|' => self.write(c),
            '*' | '+' | '?' => {
                self.expect_something_to_repeat()?;
                self.write(c);
            }
            '#' if self.flags.verbose => drop(self.input.find(|&c| c == '\n')),
            _ if self.flags.verbose && c.is_ascii_whitespace() => {}
            _ => self.literal(c),
        }
        Ok(())
    }

    fn repeat(&mut self) -> Result<()> {
        let rest = self.input.as_str();
        let end = rest
            .find(|c: char| !c.is_ascii_digit() && c != ',')
            .unwrap_or(rest.len());
        let bounds = &rest[..end];
        if end == 0 || !rest[end..].starts_with('}') || bounds.matches(',').count() > 1 {
            self.literal('{');
            return Ok(());
        }
        self.expect_something_to_repeat()?;
        self.input = rest[end + 1..].chars();
        self.write(format_args!(
            "{{{}{bounds}}}",
            if bounds.starts_with(',') { "0" } else { "" }
        ));
        Ok(())
    }

    fn escape_outside_set(&mut self) -> Result<()> {
        match self.input.next().ok_or("bad escape (end of pattern)")? {
            'Z' | 'z' => self.write(r"\z"),
            c @ ('A' | 'b' | 'B') => self.write(format_args!("\\{c}")),
            digit @ '0'..='9' => match numbered_escape(digit, &mut self.input)? {
                Numbered::Char(c) => self.literal(c),
                Numbered::Group(number) if number <= self.groups => {
                    self.write(format_args!("\\{number}"))
                }
                Numbered::Group(number) => return Err(format!("invalid group reference {number}")),
            },
            c => match self.escape(c)? {
                Escape::Char(c) => self.literal(c),
                Escape::Class(class) => self.write(class),
            },
        }
        Ok(())
    }

    fn escape(&mut self, c: char) -> Result<Escape> {
        let class = |unicode, ascii| {
            Ok(Escape::Class(if self.flags.ascii {
                ascii
            } else {
                unicode
            }))
        };
        let bad = || format!("bad escape \\{c}");
        let length = match c {
            'd' => return class(r"\d", "[0-9]"),
            'D' => return class(r"\D", "[^0-9]"),
            'w' => return class(r"\w", "[0-9A-Za-z_]"),
            'W' => return class(r"\W", "[^0-9A-Za-z_]"),
            's' => return class(r"\s", r"[\t-\r ]"),
            'S' => return class(r"\S", r"[^\t-\r ]"),
            'x' => 2,
            'u' => 4,
            'U' => 8,
            '0'..='7' => return octal(c, &mut self.input).map(Escape::Char),
            _ if c.is_ascii_alphanumeric() => {
                return control_escape(c).map(Escape::Char).ok_or_else(bad);
            }
            _ => return Ok(Escape::Char(c)),
        };
        let (code, rest) = self
            .input
            .as_str()
            .split_at_checked(length)
            .ok_or_else(bad)?;
        self.input = rest.chars();
        u32::from_str_radix(code, 16)
            .ok()
            .and_then(char::from_u32)
            .map(Escape::Char)
            .ok_or_else(bad)
    }

    fn set_member(&mut self) -> Result<Escape> {
        let unterminated = "unterminated character set";
        match self.input.next().ok_or(unterminated)? {
            '\\' => {
                let c = self.input.next().ok_or(unterminated)?;
                self.escape(c)
            }
            c => Ok(Escape::Char(c)),
        }
    }

    fn set(&mut self) -> Result<()> {
        let opening = if self.take("^") { "[^" } else { "[" };
        self.write(opening);
        loop {
            let low = self.set_member()?;
            let is_range = !self.input.as_str().starts_with("-]") && self.take("-");
            match (low, is_range.then(|| self.set_member()).transpose()?) {
                (Escape::Char(c), None) => self.literal(c),
                (Escape::Class(class), None) => self.write(class),
                (Escape::Char(low), Some(Escape::Char(high))) if low <= high => {
                    self.literal(low);
                    self.write('-');
                    self.literal(high);
                }
                _ => return Err("bad character range".to_owned()),
            }
            if self.take("]") {
                self.write(']');
                return Ok(());
            }
        }
    }

    fn group_number(&mut self) -> Result<usize> {
        let name = self.until(')')?;
        let number = name.parse().ok().or_else(|| self.names.get(name).copied());
        number.ok_or_else(|| format!("unknown group name '{name}'"))
    }

    fn group(&mut self) -> Result<()> {
        if self.take("?#") {
            return self.until(')').map(drop);
        }
        if self.take("?P=") {
            let number = self.group_number()?;
            self.write(format_args!("\\{number}"));
            return Ok(());
        }
        self.outer_flags.push(self.flags);
        if self.take("?P<") {
            // Names are dropped: fancy-regex refuses `\1` in a pattern that has them.
            let name = self.until('>')?;
            if self
                .names
                .insert(name.to_owned(), self.groups + 1)
                .is_some()
            {
                return Err(format!("redefinition of group name '{name}'"));
            }
        } else if self.take("?(") {
            let number = self.group_number()?;
            self.write(format_args!("(?({number})"));
            return Ok(());
        } else if self.take("?") {
            let Some(kind) = [":", "=", "!", "<=", "<!", ">"]
                .into_iter()
                .find(|kind| self.take(kind))
            else {
                return self.inline_flags();
            };
            self.write(format_args!("(?{kind}"));
            return Ok(());
        }
        self.groups += 1;
        self.write('(');
        Ok(())
    }

    fn inline_flags(&mut self) -> Result<()> {
        let mut on = true;
        loop {
            match self.input.next().ok_or("missing )")? {
                '-' => on = false,
                'i' => self.flags.ignore_case = on,
                'm' => self.flags.multiline = on,
                's' => self.flags.dot_all = on,
                'x' => self.flags.verbose = on,
                'a' => self.flags.ascii = true,
                'u' => self.flags.ascii = false,
                end @ (':' | ')') => {
                    if end == ')' {
                        self.outer_flags.pop();
                    }
                    let case = if self.flags.ignore_case { "i" } else { "-i" };
                    self.write(format_args!("(?{case}{end}"));
                    return Ok(());
                }
                c => return Err(format!("unknown extension ?{c}")),
            }
        }
    }
}
