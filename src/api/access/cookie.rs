//! The login's cookie. A browser sends it whichever page made the request, so it counts only with a
//! sign that the page is ours.

use axum::http::{HeaderMap, Method};

use crate::api::exchange::{Peer, text_of};

const NAME: &str = "session_id";

#[derive(PartialEq)]
enum Sender {
    /// No browser.
    Program,
    OurPage,
    /// A link or a form of our page, or an address that the user typed.
    OurLink,
    Unknown,
}

/// `None` for another site's form, which could log a browser in as someone else. With no `Path`, it
/// holds for the folder of `/login`, so under a proxy's prefix no other application gets it.
pub fn setting(token: &str, headers: &HeaderMap, peer: Peer) -> Option<String> {
    let is_https = text_of(headers, "origin").is_some_and(|it| it.starts_with("https:"));
    let secure = if peer.has_tls || is_https {
        "; Secure"
    } else {
        ""
    };
    (sender(headers) != Sender::Unknown)
        .then(|| format!("{NAME}={token}; HttpOnly; SameSite=Strict{secure}"))
}

pub fn token<'a>(method: &Method, headers: &'a HeaderMap) -> Option<&'a str> {
    let counts = match sender(headers) {
        Sender::Program | Sender::OurPage => true,
        Sender::OurLink => method == Method::GET,
        Sender::Unknown => false,
    };
    let mut cookies = text_of(headers, "cookie").filter(|_| counts)?.split(';');
    cookies.find_map(|cookie| cookie.trim().strip_prefix(NAME)?.strip_prefix('='))
}

/// Another origin can set a header only with a leave that we never give.
fn sender(headers: &HeaderMap) -> Sender {
    let has_own_header = text_of(headers, "x-requested-with") == Some("rsalt");
    match text_of(headers, "sec-fetch-site") {
        Some("same-origin") | None if has_own_header => Sender::OurPage,
        Some("same-origin" | "none") => Sender::OurLink,
        None if !headers.contains_key("origin") => Sender::Program,
        _ => Sender::Unknown,
    }
}
