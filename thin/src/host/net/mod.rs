//! Network interfaces, addresses and routes.

pub mod names;
mod netlink;
pub mod sockets;

use std::collections::HashMap;
use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use indexmap::IndexMap;
use rsalt_sls::functions::ip::Network;

use netlink::{Record, word};

/// The sizes of `ifinfomsg`, `ifaddrmsg`, `rtmsg` and `rtnexthop`.
const LINK_HEADER: usize = 16;
const ADDRESS_HEADER: usize = 8;
const ROUTE_HEADER: usize = 12;
const NEXT_HOP_HEADER: usize = 8;

pub struct Interface {
    pub name: String,
    pub up: bool,
    /// The interface that a VLAN or the like sits on.
    pub parent: Option<String>,
    pub hardware_address: Option<String>,
    /// IPv4 first, then IPv6, then secondary addresses.
    pub addresses: Vec<Address>,
}

pub struct Address {
    pub network: Network,
    pub broadcast: Option<IpAddr>,
    pub label: Option<String>,
    pub scope: &'static str,
    pub secondary: bool,
}

pub struct Route {
    pub destination: Network,
    pub gateway: Option<IpAddr>,
    pub source: Option<IpAddr>,
    pub interface: Option<String>,
}

pub fn interfaces() -> io::Result<Vec<Interface>> {
    let mut links = links()?;
    for (index, address) in netlink::ask(libc::RTM_GETADDR, &[0; ADDRESS_HEADER], None, address)? {
        if let Some(link) = links.get_mut(&index) {
            link.addresses.push(address);
        }
    }
    for link in links.values_mut() {
        link.addresses.sort_by_key(|address| address.secondary);
    }
    Ok(links.into_values().collect())
}

/// The addresses of one IP version, sorted and without repeats.
pub fn addresses<'a>(
    interfaces: impl IntoIterator<Item = &'a Interface>,
    version: u8,
) -> Vec<Network> {
    let all = interfaces
        .into_iter()
        .flat_map(|interface| &interface.addresses)
        .map(|address| address.network);
    let mut networks: Vec<_> = all.filter(|network| network.version() == version).collect();
    networks.sort();
    networks.dedup_by_key(|network| network.address);
    networks
}

fn links() -> io::Result<IndexMap<u32, Interface>> {
    let mut names = HashMap::new();
    let links = netlink::ask(libc::RTM_GETLINK, &[0; LINK_HEADER], None, |record| {
        let (index, name) = (word(&record.header, 4)?, record.text(libc::IFLA_IFNAME)?);
        names.insert(index, name.clone());
        let up = word(&record.header, 8)? & libc::IFF_UP as u32 != 0;
        let hardware_address = record.bytes(libc::IFLA_ADDRESS).map(hardware_text);
        let elsewhere = record.bytes(libc::IFLA_LINK_NETNSID).is_some();
        let interface = Interface {
            name,
            up,
            parent: None,
            hardware_address,
            addresses: Vec::new(),
        };
        Some((
            index,
            interface,
            record
                .number(libc::IFLA_LINK)
                .map(|parent| (parent, elsewhere)),
        ))
    })?;
    let parent_name = |(parent, elsewhere): (u32, bool)| match names.get(&parent) {
        _ if parent == 0 => "NONE".to_owned(),
        Some(name) if !elsewhere => name.clone(),
        _ => format!("if{parent}"),
    };
    let named = |(index, link, parent): (_, _, Option<_>)| {
        (
            index,
            Interface {
                parent: parent.map(parent_name),
                ..link
            },
        )
    };
    Ok(links.into_iter().map(named).collect())
}

/// A tunnel's hardware address is an IP address.
fn hardware_text(bytes: &[u8]) -> String {
    let octets = || {
        bytes
            .iter()
            .map(|byte| format!("{byte:02x}"))
            .collect::<Vec<_>>()
            .join(":")
    };
    netlink::address(bytes).map_or_else(octets, |address| address.to_string())
}

fn address(record: &Record) -> Option<(u32, Address)> {
    let &[_family, prefix, flags, scope, ..] = record.header.as_slice() else {
        return None;
    };
    let address = record
        .address(libc::IFA_LOCAL)
        .or(record.address(libc::IFA_ADDRESS))?;
    let address = Address {
        network: Network { address, prefix },
        broadcast: record.address(libc::IFA_BROADCAST),
        label: record.text(libc::IFA_LABEL),
        scope: match scope {
            libc::RT_SCOPE_HOST => "host",
            libc::RT_SCOPE_LINK => "link",
            libc::RT_SCOPE_SITE => "site",
            _ => "global",
        },
        // For IPv6 the same bit means a temporary address.
        secondary: address.is_ipv4() && u32::from(flags) & libc::IFA_F_SECONDARY != 0,
    };
    Some((word(&record.header, 4)?, address))
}

/// The routes of the main table that lead somewhere.
pub fn routes() -> io::Result<Vec<Route>> {
    let links = links()?;
    netlink::ask(libc::RTM_GETROUTE, &[0; ROUTE_HEADER], None, |record| {
        let is_wanted =
            record.header[4] == libc::RT_TABLE_MAIN && record.header[7] == libc::RTN_UNICAST;
        is_wanted.then(|| route(record, &links))?
    })
}

/// The route that a packet to this address would take. None is sent.
pub fn route_to(destination: IpAddr) -> io::Result<Route> {
    let (family, octets) = match destination {
        IpAddr::V4(address) => (libc::AF_INET, address.octets().to_vec()),
        IpAddr::V6(address) => (libc::AF_INET6, address.octets().to_vec()),
    };
    let mut header = [0; ROUTE_HEADER];
    (header[0], header[1]) = (family as u8, octets.len() as u8 * 8);
    let links = links()?;
    let mut routes = netlink::ask(
        libc::RTM_GETROUTE,
        &header,
        Some((libc::RTA_DST, &octets)),
        |record| route(record, &links),
    )?;
    routes.pop().ok_or(io::ErrorKind::NetworkUnreachable.into())
}

fn route(record: &Record, links: &IndexMap<u32, Interface>) -> Option<Route> {
    let anywhere = match i32::from(record.header[0]) {
        libc::AF_INET => Ipv4Addr::UNSPECIFIED.into(),
        libc::AF_INET6 => Ipv6Addr::UNSPECIFIED.into(),
        _ => return None,
    };
    let first_hop = record.bytes(libc::RTA_MULTIPATH).and_then(|hops| {
        Record::parse(
            hops.get(..usize::from(u16::from_ne_bytes(*hops.first_chunk()?)))?,
            NEXT_HOP_HEADER,
        )
    });
    let link = first_hop
        .as_ref()
        .map_or(record.number(libc::RTA_OIF), |hop| word(&hop.header, 4));
    Some(Route {
        destination: Network {
            address: record.address(libc::RTA_DST).unwrap_or(anywhere),
            prefix: record.header[1],
        },
        gateway: first_hop
            .as_ref()
            .unwrap_or(record)
            .address(libc::RTA_GATEWAY),
        source: record.address(libc::RTA_PREFSRC),
        interface: link
            .and_then(|index| links.get(&index))
            .map(|link| link.name.clone()),
    })
}
