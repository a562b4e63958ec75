//! The scan roster: the target is addresses, and each one that answers on a port is a host.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpStream};
use std::time::Duration;

use rsalt_diagnostic::Diagnostic;

use super::entry::{Origin, RosterEntry, RosterKey};
use super::{Result, Target};
use crate::config::as_port;
use crate::model::Config;

const MAX_HOST_BITS: u32 = 16;
const MAX_AT_ONCE: usize = 64;
const DEFAULT_TIMEOUT: Duration = Duration::from_millis(10);

pub(super) fn run(config: &Config, target: &Target) -> Result<Vec<RosterEntry>> {
    let ports = ports(config)
        .ok_or_else(|| Diagnostic::error("--scan-ports takes ports with commas between"))?;
    let timeout = (config.settings.ssh_scan_timeout)
        .filter(|timeout| !timeout.is_zero())
        .unwrap_or(DEFAULT_TIMEOUT);
    let addresses = target
        .words()
        .map(addresses)
        .collect::<Result<Vec<_>>>()?
        .concat();

    // As in Salt, the last port that answers is the one to use.
    let probe = |address: &IpAddr| {
        let mut sockets = ports
            .iter()
            .rev()
            .map(|port| SocketAddr::new(*address, *port));
        sockets.find(|socket| TcpStream::connect_timeout(socket, timeout).is_ok())
    };
    let open: Vec<SocketAddr> = std::thread::scope(|scope| {
        let shares = addresses.chunks(addresses.len().div_ceil(MAX_AT_ONCE).max(1));
        let workers: Vec<_> = shares
            .map(|share| scope.spawn(move || share.iter().filter_map(probe).collect::<Vec<_>>()))
            .collect();
        workers
            .into_iter()
            .flat_map(|worker| worker.join().expect("a probe does not panic"))
            .collect()
    });
    let origin = Origin::named("the scan");
    let entry = |socket: SocketAddr| {
        let id = socket.ip().to_string();
        let settings = vec![
            RosterKey::new("host", id.as_str(), &origin),
            RosterKey::new("port", socket.port(), &origin),
        ];
        RosterEntry { id, settings }
    };
    Ok(open.into_iter().map(entry).collect())
}

fn ports(config: &Config) -> Option<Vec<u16>> {
    let Some(ports) = &config.settings.ssh_scan_ports else {
        return Some(vec![22]);
    };
    ports
        .iter()
        .map(|it| as_port(&it.as_str().into()))
        .collect()
}

/// One address, or the hosts of a network such as `127.0.0.0/29`.
fn addresses(text: &str) -> Result<Vec<IpAddr>> {
    let invalid = || {
        Diagnostic::error(format!(
            "the scan roster takes an address or a network, not `{text}`"
        ))
    };
    let (address, prefix) = text
        .split_once('/')
        .map_or((text, None), |(address, prefix)| (address, Some(prefix)));
    let address: IpAddr = address.parse().map_err(|_| invalid())?;
    let (number, bits) = match address {
        IpAddr::V4(address) => (u128::from(address.to_bits()), Ipv4Addr::BITS),
        IpAddr::V6(address) => (address.to_bits(), Ipv6Addr::BITS),
    };
    let host_bits = prefix
        .map_or(Some(0), |prefix| bits.checked_sub(prefix.parse().ok()?))
        .ok_or_else(invalid)?;
    if host_bits > MAX_HOST_BITS {
        let most = 1 << MAX_HOST_BITS;
        return Err(Diagnostic::error(format!(
            "{text} is too large to scan: the limit is {most} addresses"
        )));
    }
    let mask = (1 << host_bits) - 1;
    if number & mask != 0 {
        return Err(Diagnostic::error(format!(
            "{text} is not the start of a network"
        )));
    }
    // The network's own address is no host, nor is IPv4's broadcast address.
    let reserved = u128::from(host_bits > 1);
    let last = (number | mask) - if address.is_ipv4() { reserved } else { 0 };
    let host = |number: u128| match address {
        IpAddr::V4(_) => Ipv4Addr::from_bits(number as u32).into(),
        IpAddr::V6(_) => Ipv6Addr::from_bits(number).into(),
    };
    Ok((number + reserved..=last).map(host).collect())
}
