//! Secrets that a text gives away by its shape, and values that are plainly none.

use percent_encoding::percent_decode_str;
use rsalt_value::Value;

use super::is_secret_name;
use super::names::among;

/// As a URL's user, a word this long is a token.
const TOKEN_LENGTH: usize = 20;
/// Under a key such as `ssl_key`, these start a file's name or a public key.
const OPEN_STARTS: &str = "/etc/ /home/ /opt/ /root/ /run/ /srv/ /tmp/ /usr/ /var/ ~/ salt:// \
    sdb:// ssh-rsa ssh-ed25519 ecdsa-sha2-";
const KEY_FILE_ENDINGS: &str = "asc crt gpg jks json key p12 pem pfx pub";
/// What nsswitch, PAM and a list of packages say of `passwd` or `password`.
const SETTING_WORDS: &str = "absent compat disabled enabled files installed latest ldap nis \
    optional present required sss systemd winbind";

/// Whether a value is no secret, though its key looks so.
pub(super) fn is_open(text: &str) -> bool {
    let is_one_word = !text.contains(char::is_whitespace);
    // Base64 may start with a slash too, but not without capitals.
    let is_path = text.strip_prefix('/').is_some_and(|it| it.contains('/'))
        && !text.contains(char::is_uppercase);
    let is_key_file = (text.rsplit_once('.')).is_some_and(|(_, end)| among(KEY_FILE_ENDINGS, end));
    OPEN_STARTS.split(' ').any(|start| text.starts_with(start))
        || (is_one_word && (is_path || is_key_file))
        || text.split(' ').all(|word| among(SETTING_WORDS, word))
}

/// A private key, the logins of URLs and curl, bearer tokens, and the values of `password=` and its kin.
pub(super) fn by_shape(text: &str) -> Vec<Value> {
    if super::holds_private_key(text) {
        return vec![text.into()];
    }
    let mut secrets = Vec::new();
    // Each of these shapes has a blank or one of two signs.
    if (text.bytes()).all(|byte| byte.is_ascii_graphic() && byte != b'=' && byte != b'@') {
        return secrets;
    }
    for login in text.split("://").skip(1).filter_map(login_of) {
        let decoded = percent_decode_str(login).decode_utf8_lossy();
        secrets.push(login.into());
        secrets.extend((decoded != login).then(|| Value::from(&*decoded)));
    }
    let bearers = text.split("Bearer ").skip(1).map(first_value);
    let bearers = bearers.filter(|it| it.contains(|c: char| c.is_ascii_digit()) && is_literal(it));
    secrets.extend(bearers.chain(assigned(text)).map(Value::from));
    secrets.extend(super::curl::logins(text).into_iter().map(Value::from));
    secrets
}

/// The password or token in what follows a URL's scheme.
fn login_of(rest: &str) -> Option<&str> {
    let authority = rest.split(|c: char| c == '/' || c.is_whitespace()).next()?;
    let (login, _) = authority.rsplit_once('@')?;
    match login.split_once(':') {
        Some((_, password)) => Some(password),
        None => (login.len() >= TOKEN_LENGTH).then_some(login),
    }
}

/// As in an environment, an option, a query and a connection string.
fn assigned(mut text: &str) -> Vec<&str> {
    let is_in_name = |c: char| c.is_ascii_alphanumeric() || "_-.".contains(c);
    let mut values = Vec::new();
    while let Some((before, rest)) = text.split_once('=') {
        text = rest;
        if is_secret_name(&before[before.trim_end_matches(is_in_name).len()..]) {
            let value = first_value(rest);
            text = &rest[rest.ceil_char_boundary(value.len())..];
            values.extend(is_literal(value).then_some(value));
        }
    }
    values
}

/// Without its quotes.
pub(super) fn first_value(text: &str) -> &str {
    let value = match text.chars().next() {
        Some(quote @ ('"' | '\'')) => text[1..].split([quote, '\n']).next(),
        _ => (text.split(|c: char| c.is_whitespace() || "&;,\"'".contains(c))).next(),
    };
    value.unwrap_or_default()
}

/// Not a variable, a pattern, a switch, or code such as `password=args.password`.
pub(super) fn is_literal(value: &str) -> bool {
    let is_name = (value.chars()).all(|c| c.is_ascii_alphabetic() || "_.()".contains(c));
    let is_code = is_name && (value.contains('(') || is_secret_name(value));
    let is_computed = value.starts_with(|c| "$`{%<([.*^=\\".contains(c));
    !(value.len() < 4
        || is_code
        || is_computed
        || is_open(value)
        || super::forms::is_constant(value.as_bytes()))
}
