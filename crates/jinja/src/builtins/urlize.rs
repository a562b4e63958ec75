//! `urlize`, which turns addresses in text into links.

use std::collections::BTreeSet;
use std::net::Ipv6Addr;

use rsalt_value::{Args, Value};

use crate::objects::{Markup, escape_html};
use crate::params::{self, bind, size};
use crate::python::{is_space, is_word, iterate};
use crate::run::Run;
use crate::{Result, limits};

/// Endings that make a name a link even without `http://` or `www.`.
const BARE_DOMAINS: [&str; 8] = ["com", "net", "int", "edu", "gov", "org", "info", "mil"];

struct Linker {
    attributes: String,
    longest_label: Option<usize>,
    schemes: Vec<String>,
}

pub(super) fn urlize(run: &mut Run<'_>, value: Value, args: Args) -> Result<Value> {
    let [limit, nofollow, target, rel, schemes] = bind(
        args,
        [
            "trim_url_limit",
            "nofollow",
            "target",
            "rel",
            "extra_schemes",
        ],
    )?;
    let given = rel.optional_text()?.unwrap_or("").split_whitespace();
    let relations: BTreeSet<&str> = given
        .chain(["noopener"])
        .chain(nofollow.flag().then_some("nofollow"))
        .collect();
    let mut attributes = format!(
        " rel=\"{}\"",
        escape_html(&Vec::from_iter(relations).join(" "))
    );
    attributes.extend(
        target
            .given()
            .filter(|target| target.is_truthy())
            .map(|target| format!(" target=\"{}\"", Markup::escaped_text(target))),
    );
    let schemes = schemes
        .given()
        .map(iterate)
        .transpose()?
        .unwrap_or_default();
    let linker = Linker {
        attributes,
        longest_label: limit.optional_int()?.map(size),
        schemes: schemes
            .iter()
            .map(|scheme| params::text(scheme).map(str::to_owned))
            .collect::<Result<_>>()?,
    };
    let mut out = String::new();
    for piece in Markup::escaped_text(&value).split_inclusive(is_space) {
        let (start, end) = without_punctuation(piece.trim_end_matches(is_space));
        let word = &piece[start..end];
        out.extend([
            &piece[..start],
            linker.link(word).as_deref().unwrap_or(word),
            &piece[end..],
        ]);
        limits::check_text(out.len())?;
    }
    Ok(if run.autoescape {
        Markup::value(out)
    } else {
        out.into()
    })
}

/// Where a word starts and ends without the marks around it; brackets that it opened stay.
fn without_punctuation(word: &str) -> (usize, usize) {
    let mut core = word;
    while let Some(rest) = ["(", "<", "&lt;"]
        .iter()
        .find_map(|mark| core.strip_prefix(mark))
    {
        core = rest;
    }
    let start = word.len() - core.len();
    while let Some(rest) = [")", ">", ".", ",", "&gt;"]
        .iter()
        .find_map(|mark| core.strip_suffix(mark))
    {
        core = rest;
    }
    let mut end = start + core.len();
    for (open, close) in [("(", ")"), ("<", ">"), ("&lt;", "&gt;")] {
        let opened = word[start..end].matches(open).count();
        if opened > word[start..end].matches(close).count() {
            end += word[end..]
                .match_indices(close)
                .take(opened)
                .last()
                .map_or(0, |(at, _)| at + close.len());
        }
    }
    (start, end)
}

impl Linker {
    fn link(&self, word: &str) -> Option<String> {
        let attributes = &self.attributes;
        if is_web_address(&word.to_lowercase()) {
            let scheme = if word.starts_with("http://") || word.starts_with("https://") {
                ""
            } else {
                "https://"
            };
            let cut = self
                .longest_label
                .and_then(|limit| word.char_indices().nth(limit));
            let label = cut.map_or_else(
                || word.to_owned(),
                |(end, _)| format!("{}...", &word[..end]),
            );
            return Some(format!(
                "<a href=\"{scheme}{word}\"{attributes}>{label}</a>"
            ));
        }
        let bare = Some(word).filter(|word| {
            !word.starts_with("www.") && !word.starts_with('@') && !word.contains(':')
        });
        if let Some(address) = word
            .strip_prefix("mailto:")
            .or(bare)
            .filter(|address| is_mail_address(address))
        {
            return Some(format!("<a href=\"mailto:{address}\">{address}</a>"));
        }
        let has_scheme = self
            .schemes
            .iter()
            .any(|scheme| word != scheme && word.starts_with(scheme));
        has_scheme.then(|| format!("<a href=\"{word}\"{attributes}>{word}</a>"))
    }
}

fn is_digits(text: &str, most: usize) -> bool {
    (1..=most).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_digit())
}

fn is_web_address(word: &str) -> bool {
    let after_scheme = word
        .strip_prefix("http://")
        .or_else(|| word.strip_prefix("https://"));
    let after_prefix = after_scheme.or_else(|| word.strip_prefix("www."));
    let authority = after_prefix
        .unwrap_or(word)
        .split(['/', '?', '#'])
        .next()
        .unwrap_or_default();
    let host = authority
        .rsplit_once(':')
        .filter(|(_, port)| is_digits(port, 5))
        .map_or(authority, |(host, _)| host);
    let labels: Vec<&str> = host.split('.').collect();
    let is_ipv4 = labels.len() == 4 && labels.iter().all(|label| is_digits(label, 3));
    let is_ipv6 = host
        .strip_prefix('[')
        .and_then(|host| host.strip_suffix(']'))
        .is_some_and(|host| host.parse::<Ipv6Addr>().is_ok());
    let is_label = |label: &&str| {
        !label.is_empty()
            && label
                .chars()
                .all(|letter| is_word(letter) || matches!(letter, '%' | '-'))
    };
    let has_label_length = |label: &str| (2..=63).contains(&label.len());
    let top = labels.last().copied().unwrap_or_default();
    let is_domain = match after_prefix {
        Some(_) => {
            has_label_length(top)
                && (top.starts_with("xn--") || top.bytes().all(|byte| byte.is_ascii_lowercase()))
        }
        None => {
            labels.len() > 1
                && BARE_DOMAINS.contains(&top)
                && labels.iter().all(|label| has_label_length(label))
        }
    };
    (is_domain && labels.iter().all(is_label)) || (after_scheme.is_some() && (is_ipv4 || is_ipv6))
}

fn is_mail_address(word: &str) -> bool {
    let Some((user, host)) = word.rsplit_once('@') else {
        return false;
    };
    let has_ending = host
        .rsplit_once('.')
        .is_some_and(|(_, top)| !top.is_empty() && top.chars().all(is_word));
    !user.is_empty()
        && has_ending
        && host.starts_with(is_word)
        && host
            .chars()
            .all(|letter| is_word(letter) || matches!(letter, '.' | '-'))
}
