//! Command lines that every login shell reads alike: sh, bash, zsh, csh and fish.

use std::sync::LazyLock;

use super::AttemptError;
use crate::model::{Cause, Host};

pub static SHIM: LazyLock<String> = LazyLock::new(|| one_line(include_str!("../../shim/shim.sh")));
pub static BECOME: LazyLock<String> =
    LazyLock::new(|| one_line(include_str!("../../shim/become.sh")));

/// Runs `script` under `/bin/sh`, with `arguments` as `$1` and on.
pub fn sh<'a>(
    script: &'a str,
    arguments: impl IntoIterator<Item = &'a str>,
) -> Result<String, AttemptError> {
    let words = ["-c", script, "sh"].into_iter().chain(arguments);
    words
        .map(quote)
        .try_fold("exec /bin/sh".to_owned(), |line, word| {
            Ok(line + " " + &word?)
        })
}

/// A script that runs `script` with `arguments` and then its own `$1`, and has no `$` in it.
/// `sudo -i` hands its command to a login shell, which expands each `$` and drops empty words.
pub fn without_expansions<'a>(
    script: &'a str,
    arguments: impl IntoIterator<Item = &'a str>,
) -> Result<String, AttemptError> {
    let words = arguments.into_iter().map(quote);
    let words = words.collect::<Result<Vec<_>, _>>()?.join(" ");
    let mut format = String::new();
    for character in format!("set -- {words} \"$1\"; {script}").chars() {
        match character {
            '$' | '`' | '\\' | '\'' | '"' | '%' => format += &format!("\\{:03o}", character as u8),
            _ => format.push(character),
        }
    }
    Ok(format!("eval \"`printf '{format}'`\""))
}

/// Puts the roster's `ssh_pre_hook`, which is shell code by definition, before a command.
pub fn after_hook(host: &Host, command: &str) -> String {
    match &host.ssh_pre_hook {
        Some(hook) => format!("{hook}; {command}"),
        None => command.to_owned(),
    }
}

fn quote(word: &str) -> Result<String, AttemptError> {
    let mut quoted = String::from("'");
    for character in word.chars() {
        match character {
            // Inside quotes csh still reads `!` and fish still reads `\`, so these go outside.
            '\'' | '!' | '\\' => quoted.extend(['\'', '\\', character, '\'']),
            _ if character.is_control() => {
                let message =
                    format!("the roster value {word:?} holds a control character; remove it");
                return Err(AttemptError::permanent(Cause::Config, message));
            }
            _ => quoted.push(character),
        }
    }
    Ok(quoted + "'")
}

fn one_line(script: &str) -> String {
    const OPENERS: [&str; 6] = ["{", " then", " do", " in", "else", ";;"];
    let lines = script
        .lines()
        .map(str::trim)
        .filter(|line| !line.is_empty() && !line.starts_with('#'));
    let ending = |line: &str| {
        if OPENERS.iter().any(|opener| line.ends_with(opener)) {
            " "
        } else {
            "; "
        }
    };
    lines.flat_map(|line| [line, ending(line)]).collect()
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;

    #[test]
    fn arguments_stay_text() {
        let words = ["", "a b", "it's", "!!", "\\'\\", "$(id)`id`;*", "\"é\""];
        let line = sh("printf '%s\\n' \"$@\"", words).unwrap();
        let output = Command::new("/bin/sh")
            .args(["-c", &line])
            .output()
            .unwrap();
        assert_eq!(
            Vec::from_iter(String::from_utf8(output.stdout).unwrap().lines()),
            words
        );
        assert!(sh("true", ["two\nlines"]).is_err());
    }

    #[test]
    fn the_longest_command_fits_dropbears_limit() {
        let line = sh(&BECOME, [SHIM.as_str()]).unwrap();
        assert!(line.len() < 9000 - 1000, "{}", line.len());
        let line = sh(&BECOME, [without_expansions(&SHIM, []).unwrap().as_str()]).unwrap();
        assert!(line.len() < 9000 - 1000, "{}", line.len());
    }
}
