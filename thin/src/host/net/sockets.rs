//! The sockets of `/proc/net`.

use std::net::{IpAddr, SocketAddr};

use crate::host::probe;

/// By their numbers in `/proc/net/tcp`, from 1.
const STATES: [&str; 11] = [
    "ESTABLISHED",
    "SYN_SENT",
    "SYN_RECV",
    "FIN_WAIT1",
    "FIN_WAIT2",
    "TIME_WAIT",
    "CLOSE",
    "CLOSE_WAIT",
    "LAST_ACK",
    "LISTEN",
    "CLOSING",
];

pub struct Socket {
    pub protocol: &'static str,
    pub local: SocketAddr,
    pub remote: SocketAddr,
    pub state: &'static str,
    pub send_queue: u64,
    pub receive_queue: u64,
    pub uid: String,
    pub inode: String,
}

pub fn sockets(protocols: &[&'static str]) -> Vec<Socket> {
    let table = |&protocol: &&'static str| {
        let text = probe::read(format!("/proc/net/{protocol}")).unwrap_or_default();
        text.lines()
            .filter_map(|line| socket(protocol, line))
            .collect::<Vec<_>>()
    };
    protocols.iter().flat_map(table).collect()
}

fn socket(protocol: &'static str, line: &str) -> Option<Socket> {
    let [_, local, remote, state, queues, _, _, uid, _, inode, ..] =
        line.split_whitespace().collect::<Vec<_>>()[..]
    else {
        return None;
    };
    let (send, receive) = queues.split_once(':')?;
    Some(Socket {
        protocol,
        local: endpoint(local)?,
        remote: endpoint(remote)?,
        state: STATES.get(usize::from_str_radix(state, 16).ok()?.checked_sub(1)?)?,
        send_queue: u64::from_str_radix(send, 16).ok()?,
        receive_queue: u64::from_str_radix(receive, 16).ok()?,
        uid: uid.to_owned(),
        inode: inode.to_owned(),
    })
}

/// The kernel prints an address as 32-bit words in its own byte order.
fn endpoint(text: &str) -> Option<SocketAddr> {
    let (address, port) = text.split_once(':')?;
    let words = hex::decode(address).ok()?;
    let bytes: Vec<u8> = words
        .as_chunks()
        .0
        .iter()
        .flat_map(|word| u32::from_be_bytes(*word).to_ne_bytes())
        .collect();
    let short = <[u8; 4]>::try_from(&bytes[..]).map(IpAddr::from);
    let address = short
        .or_else(|_| <[u8; 16]>::try_from(&bytes[..]).map(IpAddr::from))
        .ok()?;
    Some((address, u16::from_str_radix(port, 16).ok()?).into())
}
