//! Whether a name says that its value is secret. Names are judged by whole words.

const SECRET_WORDS: &str = "adminpass apikey authkey authorization bindpass bindpw cred \
    credential credentials creds dbpass keypass masterauth passcode passphrase passwords \
    privatekey privkey psk pw pwd requirepass rootpass rootpw secretkey secrets storepass tokens \
    userpass";
/// As in `rolepassword`, `PGPASSWORD` and `authtoken`.
const SECRET_ENDINGS: [&str; 4] = ["password", "passwd", "secret", "token"];
/// These are secret wherever they stand in a name, as in `api_key_prod`.
const SECRET_PAIRS: &str = "access,key admin,pass api,key db,pass encryption,key pass,phrase \
    private,key root,pass signing,key";
/// As a name's last word, these say that its value is about a secret: `password_file`.
const ABOUT_A_SECRET: &str = "age algorithm auth authentication backend cmd column command count \
    days dir directory enabled encryption endpoint engine expiration expires expiry file files \
    format header host id len length lifetime max method min mode name path policy port prompt \
    provider server size source timeout ttl type uri url user username version";
/// Before `pass`, these make a directive of nginx.
const PASSED_ON: &str = "fastcgi grpc memcached proxy scgi uwsgi";
/// Before `tokens`, these make a count or a directive of a web server.
const NO_TOKENS: &str = "max min num server";
/// Before `key`, these name one that is public or no key to anything.
const OPEN_KEYS: &str = "apt authorized cache foreign gpg hash host lookup partition pgp pillar \
    primary pub public repo routing rpm sort unique";

/// Each secret name holds one of these. Few others do, and those need not be split into words.
const STEMS: [&str; 8] = [
    "auth", "cred", "key", "pass", "psk", "pw", "secret", "token",
];

pub fn is_secret_name(name: &str) -> bool {
    let lower_case = name.to_ascii_lowercase();
    if !STEMS.iter().any(|stem| lower_case.contains(stem)) {
        return false;
    }
    let words = words(name);
    let is_secret = |word: &String| {
        among(SECRET_WORDS, word) || SECRET_ENDINGS.iter().any(|end| word.ends_with(end))
    };
    let is_secret_pair = |pair: &[String]| among(SECRET_PAIRS, &pair.join(","));
    let mut backwards = words.iter().rev().map(String::as_str);
    match (backwards.next().unwrap_or_default(), backwards.next()) {
        ("id", Some("secret")) | ("keys", Some("private" | "api")) | ("base", Some("key")) => true,
        ("pass", before) => !before.is_some_and(|word| among(PASSED_ON, word)),
        ("key", Some(before)) => !among(OPEN_KEYS, before),
        ("tokens", Some(before)) if among(NO_TOKENS, before) => false,
        (last, _) if among(ABOUT_A_SECRET, last) => false,
        _ => words.iter().any(is_secret) || words.windows(2).any(is_secret_pair),
    }
}

/// Whether `word` is in a list with spaces between its items.
pub(super) fn among(list: &str, word: &str) -> bool {
    list.split(' ').any(|known| known == word)
}

/// Whether secrets are what the function is asked for.
pub fn answers_with_secrets(function: &str) -> bool {
    function.starts_with("pillar.")
        || ["config.get", "config.option", "sdb.get"].contains(&function)
}

/// In lower case. A word ends at any sign or digit, and before the capital in `apiKey` or the
/// last one in `JWTSecret`.
fn words(name: &str) -> Vec<String> {
    let mut spaced = String::with_capacity(name.len() + 4);
    let mut follows_lower_case = false;
    let mut letters = name.chars().peekable();
    while let Some(letter) = letters.next() {
        let starts_word = follows_lower_case || letters.peek().is_some_and(|it| it.is_lowercase());
        if !letter.is_alphabetic() || (starts_word && letter.is_uppercase()) {
            spaced.push(' ');
        }
        if letter.is_alphabetic() {
            spaced.extend(letter.to_lowercase());
        }
        follows_lower_case = letter.is_lowercase();
    }
    spaced.split_whitespace().map(str::to_owned).collect()
}
