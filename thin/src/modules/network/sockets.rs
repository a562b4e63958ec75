//! Open sockets, and whether another host answers.

use std::collections::HashMap;
use std::net::{SocketAddr, TcpStream};
use std::time::Duration;

use super::host_name;
use crate::host::net::names;
use crate::host::net::sockets::{Socket, sockets};
use crate::host::probe;
use crate::host::usage::Task;
use crate::prelude::*;

/// The established TCP connections.
#[function(read_only)]
pub fn active_tcp() -> Result<Dict> {
    let describe = |socket: Socket| {
        dict! {
            "local_addr" => socket.local.ip().to_canonical().to_string(),
            "local_port" => socket.local.port(),
            "remote_addr" => socket.remote.ip().to_canonical().to_string(),
            "remote_port" => socket.remote.port(),
        }
    };
    let established = sockets(&["tcp", "tcp6"])
        .into_iter()
        .filter(|socket| socket.state == "ESTABLISHED");
    Ok(established.map(describe).enumerate().collect())
}

/// Every TCP and UDP socket, with the program that holds it.
#[function(read_only)]
pub fn netstat() -> Result<Vec<Dict>> {
    let mut holders = HashMap::new();
    for task in Task::all() {
        let folder = format!("/proc/{}/fd", task.pid);
        for target in probe::names(&folder)
            .iter()
            .filter_map(|fd| std::fs::read_link(format!("{folder}/{fd}")).ok())
        {
            holders
                .entry(target.into_os_string())
                .or_insert_with(|| format!("{}/{}", task.pid, task.name));
        }
    }
    let shown = |end: SocketAddr| match end.port() {
        0 => format!("{}:*", end.ip()),
        port => format!("{}:{port}", end.ip()),
    };
    let describe = |socket: Socket| {
        let holder = holders.get(std::ffi::OsStr::new(&format!("socket:[{}]", socket.inode)));
        let row = dict! {
            "proto" => socket.protocol,
            "recv-q" => socket.receive_queue.to_string(),
            "send-q" => socket.send_queue.to_string(),
            "local-address" => shown(socket.local),
            "remote-address" => shown(socket.remote),
            "user" => socket.uid,
            "inode" => socket.inode,
            "program" => holder.map_or("-", String::as_str),
        };
        row.extend(
            socket
                .protocol
                .starts_with("tcp")
                .then_some(("state", socket.state)),
        );
        row
    };
    Ok(sockets(&["tcp", "tcp6", "udp", "udp6"])
        .into_iter()
        .map(describe)
        .collect())
}

/// Whether a TCP port accepts a connection. `family` is `ipv4` or `ipv6`.
#[function(read_only)]
pub fn connect(
    #[arg(name = "host")] name: String,
    port: u16,
    #[arg(default = 5)] timeout: Duration,
    family: Option<String>,
    #[arg(default = "tcp")] proto: String,
) -> Result<Dict> {
    if proto != "tcp" {
        bail!("network.connect can test only tcp, not {proto}");
    }
    let version = match family.as_deref() {
        None => None,
        Some("ipv4") => Some(4),
        Some("ipv6") => Some(6),
        Some(other) => bail!("Invalid address family {other}: use ipv4 or ipv6"),
    };
    let (result, outcome) = match names::resolve(&name, version).addresses.first() {
        None => (false, format!("Unable to resolve host {name}")),
        Some(&address) => match TcpStream::connect_timeout(&(address, port).into(), timeout) {
            Ok(_) => (
                true,
                format!("Successfully connected to {name} ({address})"),
            ),
            Err(_) => (false, format!("Unable to connect to {name} ({address})")),
        },
    };
    Ok(dict! { "result" => result, "comment" => format!("{outcome} on tcp port {port}") })
}

/// Pings a host four times.
#[function(read_only)]
pub fn ping(
    host: &Host,
    #[arg(name = "host")] name: String,
    timeout: Option<u32>,
    return_boolean: bool,
) -> Result<Value> {
    let wait = timeout
        .into_iter()
        .flat_map(|seconds| ["-W".to_owned(), seconds.to_string()]);
    let output = host
        .command("ping")
        .args(wait)
        .args(["-c", "4", host_name(&name)?])
        .merge_stderr(true)
        .run()?;
    Ok(if return_boolean {
        output.succeeded().into()
    } else {
        output.stdout.trim_end().into()
    })
}
