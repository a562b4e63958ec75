//! One option, as written in ssh_config or after `ssh -o`.

use std::fmt::Display;
use std::sync::Arc;

use crate::model::{Host, HostKeyPolicy};
use crate::ssh::error::{ConnectError, Result};

#[derive(Clone, Debug)]
pub struct Directive {
    /// In lower case, and under its current name.
    pub keyword: String,
    /// The keyword as the user spelt it.
    pub spelling: String,
    /// All that follows the keyword.
    pub text: String,
    /// The file and line, or `None` for `ssh_options`.
    pub position: Option<(Arc<str>, usize)>,
    /// Whether it stands for a roster key, so that a `%` in a user's name is no token.
    pub is_literal: bool,
}

impl Directive {
    pub fn new(spelling: &str, text: impl Display) -> Self {
        let keyword = match spelling.to_lowercase().as_str() {
            "challengeresponseauthentication" => "kbdinteractiveauthentication".into(),
            "pubkeyacceptedkeytypes" => "pubkeyacceptedalgorithms".into(),
            "keepalive" => "tcpkeepalive".into(),
            other => other.into(),
        };
        Self {
            keyword,
            spelling: spelling.into(),
            text: text.to_string(),
            position: None,
            is_literal: false,
        }
    }

    /// A directive with one argument, which may hold any character.
    pub fn literal(spelling: &str, word: &str) -> Self {
        let quoted = format!("\"{}\"", word.replace('\\', "\\\\").replace('"', "\\\""));
        Self {
            is_literal: true,
            ..Self::new(spelling, quoted)
        }
    }

    /// `None` for a blank line or a comment.
    pub fn parse(line: &str) -> Option<Self> {
        let line = line.trim();
        if line.is_empty() || line.starts_with('#') {
            return None;
        }
        let end = line
            .find(|c: char| c == '=' || c.is_whitespace())
            .unwrap_or(line.len());
        let rest = line[end..].trim_start();
        Some(Self::new(
            &line[..end],
            rest.strip_prefix('=').unwrap_or(rest).trim_start(),
        ))
    }

    pub fn words(&self) -> Result<Vec<String>> {
        match split(&self.text) {
            None => Err(self.error("has an unclosed quote")),
            Some(words) if words.is_empty() => Err(self.error("needs a value")),
            Some(words) => Ok(words),
        }
    }

    pub fn word(&self) -> Result<String> {
        let [word] = self
            .words()?
            .try_into()
            .map_err(|_| self.error("takes one value"))?;
        Ok(word)
    }

    pub fn error(&self, problem: impl Display) -> ConnectError {
        let place = match &self.position {
            Some((file, line)) => format!("{file}:{line}"),
            None => "ssh_options".into(),
        };
        ConnectError::config(format!("{place}: {} {problem}", self.spelling))
    }
}

/// Splits at blanks, with quotes and a trailing comment. `None` if a quote is left open.
fn split(text: &str) -> Option<Vec<String>> {
    let mut words = Vec::new();
    let mut word: Option<String> = None;
    let mut quote = None;
    let mut chars = text.chars().peekable();
    while let Some(c) = chars.next() {
        match c {
            '#' if word.is_none() => break,
            '\\' => {
                let escaped = chars
                    .next_if(|&next| "\\\"'".contains(next) || (next == ' ' && quote.is_none()));
                word.get_or_insert_default().push(escaped.unwrap_or(c));
            }
            '"' | '\'' if quote.is_none() => {
                quote = Some(c);
                word.get_or_insert_default();
            }
            _ if quote == Some(c) => quote = None,
            _ if c.is_whitespace() && quote.is_none() => words.extend(word.take()),
            _ => word.get_or_insert_default().push(c),
        }
    }
    words.extend(word);
    quote.is_none().then_some(words)
}

/// What the roster and the command line say, strongest first.
pub fn from_roster(host: &Host, known_hosts_file: Option<&str>) -> Vec<Directive> {
    let mut given = Vec::new();
    given.extend(
        host.user
            .iter()
            .map(|user| Directive::literal("User", user)),
    );
    given.extend(host.port.map(|port| Directive::new("Port", port)));
    if host.host_keys != HostKeyPolicy::Check {
        given.push(Directive::new("StrictHostKeyChecking", "no"));
    }
    if host.host_keys == HostKeyPolicy::Off {
        given.push(Directive::new("UserKnownHostsFile", "/dev/null"));
        given.push(Directive::new("GlobalKnownHostsFile", "/dev/null"));
    }
    if host.identities_only {
        given.push(Directive::new("IdentitiesOnly", "yes"));
    }
    given.extend(host.ssh_options.iter().filter_map(|option| {
        // salt-ssh splits an option as a shell would, so rosters hold `ProxyCommand="ssh -W ..."`.
        match split(option).as_deref() {
            Some([unquoted]) => Directive::parse(unquoted),
            _ => Directive::parse(option),
        }
    }));
    given.extend(known_hosts_file.map(|file| Directive::literal("UserKnownHostsFile", file)));
    given.extend(
        host.timeout
            .map(|t| Directive::new("ConnectTimeout", t.as_secs_f64().ceil())),
    );
    let interval = if host.keepalive.enabled {
        host.keepalive.interval.map(|i| i.as_secs())
    } else {
        Some(0)
    };
    given.extend(interval.map(|seconds| Directive::new("ServerAliveInterval", seconds)));
    given.extend(
        host.keepalive
            .count_max
            .map(|count| Directive::new("ServerAliveCountMax", count)),
    );
    given
}
