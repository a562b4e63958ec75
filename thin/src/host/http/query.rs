//! A request of any method, whose answer is read whole, whatever its status.

use std::io::{ErrorKind, Read};
use std::time::Duration;

use ureq::http::{HeaderMap, StatusCode};

use super::{HttpRequest, cause};

const MAX_BODY: usize = 16 << 20;

/// What is sent to an address.
#[derive(Clone, Copy, Default)]
pub struct Message<'a> {
    pub method: &'a str,
    /// They follow a redirect only to the same scheme, host and port.
    pub headers: &'a [(String, String)],
    pub body: Option<&'a [u8]>,
    pub timeout: Option<Duration>,
    /// Whether `http_proxy` and its kin count, beside the settings.
    pub takes_proxy_variables: bool,
}

pub struct Answer {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
}

impl HttpRequest<'_> {
    /// The error says why there is no answer.
    pub fn query(&self, message: Message) -> Result<Answer, String> {
        rsalt_net::avoid_nss_modules();
        let response = self
            .follow_redirects(message)
            .map_err(|error| match error {
                ureq::Error::Io(error) if error.kind() == ErrorKind::ConnectionRefused => {
                    format!("[Errno {}] Connection refused", libc::ECONNREFUSED)
                }
                other => cause(other),
            })?;
        let (head, content) = response.into_parts();
        let mut reader: Box<dyn Read> = Box::new(content.into_reader());
        if head
            .headers
            .get("content-encoding")
            .is_some_and(|it| it == "gzip")
        {
            reader = Box::new(flate2::read::GzDecoder::new(reader));
        }
        let mut body = Vec::new();
        let read = reader.take(MAX_BODY as u64 + 1).read_to_end(&mut body);
        if read.map_err(|error| error.to_string())? > MAX_BODY {
            return Err(format!("The answer is larger than {} MiB", MAX_BODY >> 20));
        }
        Ok(Answer {
            status: head.status,
            headers: head.headers,
            body,
        })
    }
}
