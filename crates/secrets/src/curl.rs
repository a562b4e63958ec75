//! The secrets on a command line of curl, which most health checks are.

use super::is_secret_name;
use super::shapes::{first_value, is_literal};

/// The passwords of `-u USER:PASSWORD`, and the values of headers that log in.
pub(super) fn logins(text: &str) -> Vec<&str> {
    let Some(start) = text.find("curl") else {
        return Vec::new();
    };
    let (mut secrets, mut rest, mut is_curls) = (Vec::new(), &text[start..], false);
    for spaced in text[start..].split_inclusive(char::is_whitespace) {
        rest = &rest[spaced.len()..];
        let word = spaced.trim_end();
        let is_option = |short: char, long: &str| {
            let is_cluster = word.starts_with('-') && !word.starts_with("--");
            is_curls && (word == long || (is_cluster && word.ends_with(short)))
        };
        let pair = || first_value(rest.trim_start()).split_once(':');
        if is_option('u', "--user") || is_option('U', "--proxy-user") {
            secrets.extend(pair().map(|(_, password)| password));
        } else if is_option('H', "--header") {
            let logs_in =
                |name: &str| name.eq_ignore_ascii_case("authorization") || is_secret_name(name);
            let header = pair().filter(|(name, _)| logs_in(name));
            secrets.extend(header.and_then(|(_, value)| value.split_whitespace().next_back()));
        }
        let ends_command =
            word.ends_with([';', '|', '&']) || (spaced.ends_with('\n') && word != "\\");
        is_curls = (is_curls || word.ends_with("curl")) && !ends_command;
    }
    secrets.retain(|secret| is_literal(secret));
    secrets
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_what_logs_curl_in_is_found() {
        for (command, found) in [
            ("curl -fsu ada:hunter2 localhost", "hunter2"),
            ("x=$(/bin/curl \\\n --user 'ada:a b:c1' db)", "a b:c1"),
            ("curl -H 'X-Api-Key: k3y-k3y' -H 'Host: shop1'", "k3y-k3y"),
            ("curl -H \"Authorization: Basic YTpi\" db", "YTpi"),
            ("curl -u ada:$PASSWORD -u ada db", ""),
            ("curl -f db && docker run -u 1000:1000 app", ""),
            ("curl -f db\ndocker run -u 1000:1000 app", ""),
        ] {
            assert_eq!(super::logins(command).join(","), found, "{command}");
        }
    }
}
