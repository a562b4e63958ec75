//! `-R`: asks a range server which names an expression such as `%cluster` stands for.

use std::io::{self, Read, Write};
use std::net::{TcpStream, ToSocketAddrs};
use std::time::Duration;

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use rsalt_diagnostic::Diagnostic;

use super::Result;
use crate::model::Config;

const TIMEOUT: Duration = Duration::from_secs(30);
const MAX_ANSWER: u64 = 16 << 20;

pub(super) fn expand(config: &Config, expression: &str) -> Result<Vec<String>> {
    let server = config.settings.range_server.clone();
    let server = server.ok_or_else(|| {
        Diagnostic::error("-R needs `range_server: HOST:PORT` in the master config")
    })?;
    let fault = |cause: &dyn std::fmt::Display| {
        Diagnostic::error(format!("the range server {server}: {cause}"))
    };
    let answer = ask(&server, expression).map_err(|error| fault(&error))?;
    let (head, body) = answer
        .split_once("\r\n\r\n")
        .ok_or_else(|| fault(&"its answer is not HTTP"))?;
    let status = head
        .lines()
        .next()
        .filter(|status| status.split(' ').nth(1) != Some("200"));
    let exception = head
        .lines()
        .find(|line| line.to_ascii_lowercase().starts_with("rangeexception:"));
    match exception.or(status) {
        Some(complaint) => Err(fault(&complaint)),
        None => Ok(body.split_whitespace().map(str::to_owned).collect()),
    }
}

fn ask(server: &str, expression: &str) -> io::Result<String> {
    let socket = if server.contains(':') {
        server.to_owned()
    } else {
        format!("{server}:80")
    };
    let address = socket
        .to_socket_addrs()?
        .next()
        .ok_or(io::ErrorKind::NotFound)?;
    let mut stream = TcpStream::connect_timeout(&address, TIMEOUT)?;
    stream.set_read_timeout(Some(TIMEOUT))?;
    let query = utf8_percent_encode(expression, NON_ALPHANUMERIC);
    stream.write_all(
        format!("GET /range/list?{query} HTTP/1.0\r\nHost: {server}\r\n\r\n").as_bytes(),
    )?;
    let mut answer = String::new();
    match stream.take(MAX_ANSWER).read_to_string(&mut answer)? as u64 {
        MAX_ANSWER => Err(io::Error::other("its answer is too long")),
        _ => Ok(answer),
    }
}
