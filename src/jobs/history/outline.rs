//! A command line less every word that could be a secret. No mask can know that `-pX` holds a
//! password, so a word is kept only if it is known to be harmless.

pub const LEFT_OUT: &str = "…";
const OPERATORS: &str = ";&|<>";
/// The word after one of these is a program too.
const WRAPPERS: &str = "! command do doas else env exec if nice nohup sudo then time until while";
/// These take no secret, so their plain words are kept.
const HARMLESS: &str = "apk apt apt-get cat cd chgrp chmod chown cp df dnf dpkg du exit groupadd \
    groupdel journalctl kill killall ln ls mkdir modprobe mv pacman pkill rc-service rc-update \
    reboot rm rmdir rpm service shutdown sleep sysctl systemctl tail tar touch truncate umount \
    userdel yum zypper";
/// Their first word says what they are to do.
const WITH_SUBCOMMAND: &str = "certbot docker git helm ip kubectl nft npm pip pip3 podman snap ufw";

#[derive(Clone, Copy, PartialEq)]
enum Expected {
    Program,
    Subcommand,
    Harmless,
    Anything,
}

pub fn of(command: &str) -> String {
    // A later line may be a here-document's.
    let (line, rest) = (command.trim().split_once('\n')).unwrap_or((command.trim(), ""));
    let (mut text, mut expected) = (String::new(), Expected::Program);
    let mut add = |is_spaced: bool, word: &str| {
        if word != LEFT_OUT || !text.ends_with(LEFT_OUT) {
            text.extend(is_spaced.then_some(' '));
            text += word;
        }
    };
    for (is_spaced, word) in words(line) {
        let (kept, next) = judge(word, expected);
        add(is_spaced, &kept);
        expected = next;
    }
    if !rest.is_empty() {
        add(true, LEFT_OUT);
    }
    text
}

fn judge(word: &str, expected: Expected) -> (String, Expected) {
    let among = |list: &str, word: &str| list.split_whitespace().any(|it| it == word);
    let is_made_of = |word: &str, signs: &str| {
        (word.chars()).all(|it| it.is_ascii_alphanumeric() || signs.contains(it))
    };
    let is_name = |word: &str| is_made_of(word, "_-./!");
    let assigned = word.split_once('=').filter(|(name, _)| is_name(name));
    let (kept, other) = (word.to_owned(), Expected::Anything);
    match (expected, assigned) {
        _ if word.starts_with(['<', '>']) || word.ends_with('>') && word.starts_with('&') => {
            (kept, other)
        }
        _ if word.starts_with([';', '&', '|']) => (kept, Expected::Program),
        (Expected::Harmless, _) if is_made_of(word, "_-./:=+@*,") => (kept, expected),
        (Expected::Harmless, _) => (LEFT_OUT.to_owned(), expected),
        (Expected::Program, Some((name, _))) if !name.starts_with('-') => {
            (format!("{name}={LEFT_OUT}"), expected)
        }
        (_, Some((name, _))) if name.starts_with("--") => (format!("{name}={LEFT_OUT}"), other),
        _ if word.starts_with("--") && is_name(word) => (kept, other),
        _ if word.starts_with('-') && word.chars().count() > 2 => {
            (format!("{word:.2}{LEFT_OUT}"), other)
        }
        (Expected::Program, _) if is_name(word) && !word.starts_with('-') => {
            let next = match word.rsplit('/').next().unwrap_or_default() {
                program if among(WRAPPERS, program) => Expected::Program,
                program if among(HARMLESS, program) => Expected::Harmless,
                program if among(WITH_SUBCOMMAND, program) => Expected::Subcommand,
                _ => other,
            };
            (kept, next)
        }
        (Expected::Subcommand, _) if is_name(word) => (kept, other),
        // Base64 may start with a slash too, but not without capitals.
        _ if word.starts_with('/') && is_name(word) && !word.contains(char::is_uppercase) => {
            (kept, other)
        }
        _ if word.len() <= 2 && is_name(word) => (kept, other),
        _ => (LEFT_OUT.to_owned(), other),
    }
}

/// The shell's words and operators with their quotes, each with whether a space comes before it.
fn words(mut line: &str) -> Vec<(bool, &str)> {
    let mut words = Vec::new();
    loop {
        let rest = line.trim_start();
        let is_operator = rest.starts_with(|it| OPERATORS.contains(it));
        let (mut quote, mut is_escaped) = (None, false);
        let ends_word = |sign: char| {
            let is_literal = std::mem::take(&mut is_escaped);
            let is_open = quote.is_none() && !is_literal;
            match sign {
                _ if is_literal => {}
                '\\' if quote != Some('\'') => is_escaped = true,
                '\'' | '"' if is_open => quote = Some(sign),
                _ if quote == Some(sign) => quote = None,
                _ => {}
            }
            is_open && (sign.is_whitespace() || OPERATORS.contains(sign) != is_operator)
        };
        let end = rest.find(ends_word).unwrap_or(rest.len());
        if end == 0 {
            return words;
        }
        words.push((rest.len() < line.len(), &rest[..end]));
        line = &rest[end..];
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_harmless_words_are_kept() {
        for (command, outline) in [
            ("mysql -uroot -pSECRET -e 'a; SECRET'", "mysql -u… -p… -e …"),
            ("sshpass -p SECRET ssh somewhere", "sshpass -p …"),
            ("echo root:SECRET|chpasswd", "echo …|chpasswd"),
            (
                "X=SECRET app --key SECRET --k=SECRET",
                "X=… app --key … --k=…",
            ),
            ("app \"a\\\"; SECRET\" a\\;SECRET 'SECRET", "app …"),
            ("cat >/etc/key <<END\nSECRET\nEND", "cat >/etc/key <<…"),
            (
                "cat <<< SECRET; app /SECRET/b -é=SECRET",
                "cat <<< …; app … -é…",
            ),
            ("sudo -u app redis-cli auth SECRET", "sudo -u …"),
            ("docker login -p SECRET", "docker login -p …"),
            ("", ""),
        ] {
            assert_eq!(super::of(command), outline);
        }
        for harmless in [
            "sudo systemctl restart nginx && rm -rf /var/cache/App/*",
            "/usr/local/bin/deploy --now /srv/app >/dev/null 2>&1",
        ] {
            assert_eq!(super::of(harmless), harmless);
        }
    }
}
