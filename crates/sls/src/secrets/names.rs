//! Whether a name says that its value is secret. Names are judged by whole words.

const SECRET_WORDS: &str = "apikey authkey cred credential credentials creds dbpass masterauth \
    passcode passphrase passwords privatekey privkey psk pw pwd requirepass bindpw rootpw secret \
    secretkey secrets token tokens";
/// As in `rolepassword` and `PGPASSWORD`.
const SECRET_ENDINGS: [&str; 2] = ["password", "passwd"];
/// As a name's last word, these say that its value is about a secret: `password_file`.
const ABOUT_A_SECRET: &str = "age algorithm auth authentication backend cmd column command count \
    days dir directory enabled encryption endpoint engine expiration expires expiry file files \
    format header host id len length lifetime max method min mode name path policy port prompt \
    provider server size source timeout ttl type uri url user username version";
/// Before `pass`, these make a directive of nginx.
const PASSED_ON: &str = "fastcgi grpc memcached proxy scgi uwsgi";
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
    let among = |list: &str, word: &str| list.split(' ').any(|known| known == word);
    let is_secret = |word: &String| {
        among(SECRET_WORDS, word) || SECRET_ENDINGS.iter().any(|end| word.ends_with(end))
    };
    let mut backwards = words.iter().rev().map(String::as_str);
    match (backwards.next().unwrap_or_default(), backwards.next()) {
        ("id", Some("secret")) | ("keys", Some("private" | "api")) | ("base", Some("key")) => true,
        ("pass", before) => !before.is_some_and(|word| among(PASSED_ON, word)),
        ("key", Some(before)) => !among(OPEN_KEYS, before),
        (last, _) => !among(ABOUT_A_SECRET, last) && words.iter().any(is_secret),
    }
}

/// Whether secrets are what the function is asked for.
pub fn answers_with_secrets(function: &str) -> bool {
    function.starts_with("pillar.")
        || ["config.get", "config.option", "sdb.get"].contains(&function)
}

/// In lower case. A word ends at any sign or digit, and before the capital in `apiKey`.
fn words(name: &str) -> Vec<String> {
    let mut spaced = String::with_capacity(name.len() + 4);
    let mut follows_lower_case = false;
    for letter in name.chars() {
        if !letter.is_alphabetic() || (follows_lower_case && letter.is_uppercase()) {
            spaced.push(' ');
        }
        if letter.is_alphabetic() {
            spaced.extend(letter.to_lowercase());
        }
        follows_lower_case = letter.is_lowercase();
    }
    spaced.split_whitespace().map(str::to_owned).collect()
}
