//! A command line as far as it is typed. Unlike the parser, this takes whatever is there.

use rsalt_arguments::words::split_named;
use rsalt_value::Dict;

use crate::cli::flags::{Flag, Takes};
use crate::cli::parser::Program;

#[derive(Default)]
pub struct Line {
    /// What the flags so far set.
    pub settings: Dict,
    /// The other words before the one being typed.
    pub words: Vec<String>,
    /// The word being typed.
    pub whole: String,
    /// Its part that is settled, such as `--out=`, `mods=` or `web1,`.
    pub start: String,
    /// The flag whose value it is.
    pub awaited: Option<&'static Flag>,
    /// The argument whose value it is.
    pub named: Option<String>,
    pub is_a_flag: bool,
}

/// The words of a shell's line after the program, with the last one perhaps empty or in an open quote.
pub fn split(line: &str) -> Vec<String> {
    let mut closed = ["", "'", "\""].into_iter();
    let words = closed.find_map(|quote| shlex::split(&format!("{line}_{quote}")));
    let mut words = Vec::from_iter(words.into_iter().flatten().skip(1));
    words.last_mut().map(String::pop);
    words
}

impl Line {
    /// The last of `typed` is the word being typed.
    pub fn read(program: &Program, typed: &[String]) -> Self {
        let mut line = Self::default();
        let Some((whole, before)) = typed.split_last() else {
            return line;
        };
        let mut has_flags = true;
        for word in before {
            match line.awaited.take() {
                Some(flag) => line.set(flag, Some(word)),
                None if has_flags && word == "--" => has_flags = false,
                None if has_flags && word.starts_with('-') => line.take_flags(program, word),
                None => line.words.push(word.clone()),
            }
        }
        let mut value = whole.as_str();
        if line.awaited.is_none() {
            line.is_a_flag = has_flags && whole.starts_with('-');
            if let Some((name, rest)) = whole.split_once('=').filter(|_| line.is_a_flag) {
                line.take_flags(program, name);
                value = rest;
            } else if let Some((name, rest)) = split_named(whole) {
                (line.named, value) = (Some(name.to_owned()), rest);
            }
        }
        let item = value.rsplit([',', ' ']).next().unwrap_or(value);
        line.start = whole[..whole.len() - item.len()].to_owned();
        line.whole = whole.clone();
        line
    }

    fn take_flags(&mut self, program: &Program, word: &str) {
        if let Some(long) = word.strip_prefix("--") {
            let (name, value) = long.split_once('=').unzip();
            let name = name.unwrap_or(long);
            let exact = program.flags().find(|it| it.longs().any(|it| it == name));
            let begun = || program.flags().find(|it| it.name().starts_with(name));
            if let Some(flag) = exact.or_else(begun) {
                self.set(flag, value);
            }
            return;
        }
        for (place, letter) in word.char_indices().skip(1) {
            let Some(flag) = program.flags().find(|it| program.short(it) == Some(letter)) else {
                return;
            };
            let rest = &word[place + letter.len_utf8()..];
            self.set(flag, Some(rest).filter(|it| !it.is_empty()));
            if matches!(flag.takes, Takes::One(_) | Takes::Many(_)) {
                return;
            }
        }
    }

    fn set(&mut self, flag: &'static Flag, value: Option<&str>) {
        match (flag.takes, value) {
            (Takes::On | Takes::Off, _) => drop(self.settings.insert(flag.setting, true)),
            (Takes::Choice(word), _) => drop(self.settings.insert(flag.setting, word)),
            (_, Some(value)) => drop(self.settings.insert(flag.setting, expanded(value))),
            (_, None) => self.awaited = Some(flag),
        }
    }
}

/// With a leading variable's value, since the shell has not put it in yet: `-c $SITE/prod`.
fn expanded(value: &str) -> String {
    let (head, rest) = value.split_at(value.find('/').unwrap_or(value.len()));
    let name = head.strip_prefix('$').map(|it| it.trim_matches(['{', '}']));
    let known = name.and_then(|name| std::env::var(name).ok());
    known.map_or_else(|| value.to_owned(), |head| head + rest)
}
