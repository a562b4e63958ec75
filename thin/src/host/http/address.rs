//! Web addresses: their parts, and where a `Location` leads.

use ureq::http::Uri;

/// The URL without its `user:password@`, and that part.
pub fn split_login(url: &str) -> (String, Option<&str>) {
    let parts = url.split_once("://").and_then(|(scheme, rest)| {
        let at = rest[..rest.find('/').unwrap_or(rest.len())].rfind('@')?;
        Some((format!("{scheme}://{}", &rest[at + 1..]), Some(&rest[..at])))
    });
    parts.unwrap_or_else(|| (url.to_owned(), None))
}

/// The URL as a report may show it.
pub fn redact(url: &str) -> String {
    match split_login(url) {
        (bare, Some(_)) => bare.replacen("://", "://<redacted>@", 1),
        (bare, None) => bare,
    }
}

pub fn percent_decode(text: &str) -> Vec<u8> {
    percent_encoding::percent_decode_str(text).collect()
}

/// Encodes what people and servers leave raw, and drops the fragment.
pub(super) fn escaped(raw: &[u8]) -> String {
    use percent_encoding::{AsciiSet, CONTROLS, percent_encode};
    const RAW: &AsciiSet = &CONTROLS.add(b' ').add(b'"').add(b'<').add(b'>').add(b'`');
    let wanted = raw.split(|&byte| byte == b'#').next().unwrap_or_default();
    percent_encode(wanted, RAW).to_string()
}

/// The scheme, host and port.
pub(super) fn origin(uri: &Uri) -> (bool, String, u16) {
    let is_secure = uri.scheme_str() == Some("https");
    let port = uri.port_u16().unwrap_or(if is_secure { 443 } else { 80 });
    (
        is_secure,
        uri.host().unwrap_or_default().to_lowercase(),
        port,
    )
}

pub(super) fn authority(uri: &Uri) -> &str {
    uri.authority().map_or("", |authority| authority.as_str())
}

/// Where `location` leads from `base`, by RFC 3986.
pub(super) fn follow(base: &Uri, location: &str) -> String {
    let scheme = base.scheme_str().unwrap_or_default();
    let (path, query) = location.split_at(location.find('?').unwrap_or(location.len()));
    if path
        .split('/')
        .next()
        .is_some_and(|first| first.contains(':'))
    {
        return location.to_owned();
    }
    if path.starts_with("//") {
        return format!("{scheme}:{location}");
    }
    let joined = match base.path().rsplit_once('/') {
        _ if path.is_empty() => base.path().to_owned(),
        Some((folder, _)) if !path.starts_with('/') => format!("{folder}/{path}"),
        _ => path.to_owned(),
    };
    let mut parts = Vec::new();
    for part in joined.split('/').skip(1) {
        match part {
            "." => {}
            ".." => drop(parts.pop()),
            _ => parts.push(part),
        }
    }
    if joined.ends_with("/.") || joined.ends_with("/..") {
        parts.push("");
    }
    format!("{scheme}://{}/{}{query}", authority(base), parts.join("/"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_location_is_relative_to_the_request() {
        let base = "http://a:81/b/c/d?q".parse().unwrap();
        for (location, expected) in [
            ("g", "http://a:81/b/c/g"),
            ("/g?u=http://x/../y", "http://a:81/g?u=http://x/../y"),
            ("//g/h", "http://g/h"),
            ("?y", "http://a:81/b/c/d?y"),
            ("../../../g", "http://a:81/g"),
            ("..", "http://a:81/b/"),
            ("é 1%2B#part", "http://a:81/b/c/%C3%A9%201%2B"),
            ("https://e/f", "https://e/f"),
        ] {
            assert_eq!(follow(&base, &escaped(location.as_bytes())), expected);
        }
    }
}
