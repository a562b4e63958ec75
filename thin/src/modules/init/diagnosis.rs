//! Why a service did not start: its log, and who holds the port that it wanted.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use crate::host::net;

/// How much of a service's log a failure shows.
pub const LOG_LINES: usize = 15;

/// `problem`, then the log, then the holders of the ports that these say are taken.
pub fn explain(problem: &str, log: &[String], command_line: impl FnOnce() -> String) -> String {
    let mut text = problem.to_owned();
    if !log.is_empty() {
        text += &format!("\n\nThe last lines of its log:\n  {}", log.join("\n  "));
    }
    let complaints: Vec<&str> = text
        .lines()
        .filter(|line| says_port_is_taken(line))
        .collect();
    if complaints.is_empty() {
        return text;
    }
    let mut ports = ports_in(&complaints.join(" "), false);
    if ports.is_empty() {
        // Many programs do not say which port. Its other lines, or its arguments, may.
        ports = &ports_in(&text, false) | &ports_in(&command_line(), true);
    }
    let holders = holders(&ports);
    if !holders.is_empty() {
        text += &format!("\n\n{}", holders.join("\n"));
    }
    text
}

fn says_port_is_taken(line: &str) -> bool {
    let line = line.to_ascii_lowercase();
    ["already in use", "address in use", "eaddrinuse"]
        .iter()
        .any(|words| line.contains(words))
}

/// The numbers after `:`, an address or the word `port`, or else, with `any_number`, all that stand alone.
fn ports_in(text: &str, any_number: bool) -> BTreeSet<u16> {
    let words: Vec<&str> = text
        .split(|c: char| c.is_whitespace() || ",;=()'\"".contains(c))
        .filter(|word| !word.is_empty())
        .collect();
    let mut ports = BTreeSet::new();
    for (index, word) in words.iter().enumerate() {
        let word = word.trim_end_matches([':', '.', ']']);
        let after_port = index > 0 && comes_before_a_port(words[index - 1]);
        match word.rsplit_once(':') {
            Some((address, _)) if ends_like_a_time(address) => {}
            Some((_, number)) => ports.extend(number.parse::<u16>()),
            None if any_number || after_port => ports.extend(word.parse::<u16>()),
            None => {}
        }
    }
    ports
}

/// Python writes `address ('127.0.0.1', 80)`, or `address ('', 80)`.
fn comes_before_a_port(word: &str) -> bool {
    let lower = word.to_ascii_lowercase();
    word.parse::<std::net::IpAddr>().is_ok()
        || lower.trim_end_matches(':').ends_with("port")
        || ["address", "localhost"].contains(&lower.as_str())
}

fn ends_like_a_time(text: &str) -> bool {
    matches!(
        text.as_bytes(),
        [.., b'0'..=b'9', b':', b'0'..=b'9', b'0'..=b'9']
    )
}

/// A sentence for each of the ports that a process listens on.
fn holders(ports: &BTreeSet<u16>) -> Vec<String> {
    let mut sockets = BTreeMap::new();
    for socket in net::sockets::sockets(&["tcp", "tcp6", "udp", "udp6"]) {
        let (port, protocol) = match (&socket.protocol[..3], socket.state) {
            ("tcp", "LISTEN") => (socket.local.port(), "TCP"),
            // One that is only bound.
            ("udp", "CLOSE") => (socket.local.port(), "UDP"),
            _ => continue,
        };
        if ports.contains(&port) {
            sockets.insert(format!("socket:[{}]", socket.inode), (port, protocol));
        }
    }
    // Workers inherit their parent's socket. The lowest PID is most often the parent.
    let mut holders = BTreeMap::new();
    for pid in pids().collect::<BTreeSet<_>>() {
        for descriptor in fs::read_dir(format!("/proc/{pid}/fd"))
            .into_iter()
            .flatten()
            .flatten()
        {
            if let Some(port) = descriptor
                .path()
                .read_link()
                .ok()
                .and_then(|it| sockets.get(it.to_str()?))
            {
                holders.entry(*port).or_insert(pid);
            }
        }
    }
    let sentence =
        |((port, protocol), pid)| format!("{protocol} port {port} is held by {}.", describe(pid));
    holders.into_iter().map(sentence).collect()
}

/// By name, not by command line: another program's arguments may hold its secrets.
fn describe(pid: u32) -> String {
    let read = |file| fs::read_to_string(format!("/proc/{pid}/{file}")).unwrap_or_default();
    let (name, groups) = (read("comm"), read("cgroup"));
    match groups
        .split(['/', '\n'])
        .rfind(|part| part.ends_with(".service"))
    {
        Some(unit) => format!("{} (PID {pid}, {unit})", name.trim()),
        None => format!("{} (PID {pid})", name.trim()),
    }
}

pub fn pids() -> impl Iterator<Item = u32> {
    fs::read_dir("/proc")
        .into_iter()
        .flatten()
        .flatten()
        .filter_map(|entry| entry.file_name().to_str()?.parse().ok())
}

pub fn command_line(pid: u32) -> String {
    let bytes = fs::read(format!("/proc/{pid}/cmdline")).unwrap_or_default();
    String::from_utf8_lossy(&bytes)
        .trim_end_matches('\0')
        .replace('\0', " ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_port_is_found_in_a_complaint() {
        for (line, port) in [
            (
                "2025/01/02 10:11:22 [emerg] 7#7: bind() to 0.0.0.0:80 failed (98: Address already in use)",
                80,
            ),
            (
                "(98)Address already in use: AH00072: make_sock: could not bind to address [::]:443",
                443,
            ),
            (
                "error: Bind to port 2222 on 0.0.0.0 failed: Address already in use.",
                2222,
            ),
            (
                "Error: listen EADDRINUSE: address already in use :::3000",
                3000,
            ),
            (
                "listen tcp 127.0.0.1:9100: bind: address already in use",
                9100,
            ),
            (
                "[Errno 98] Address already in use (while attempting to bind on address ('::', 81))",
                81,
            ),
        ] {
            assert!(says_port_is_taken(line));
            assert_eq!(ports_in(line, false), BTreeSet::from([port]), "{line}");
        }
    }
}
