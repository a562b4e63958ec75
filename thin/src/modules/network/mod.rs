//! `network.*`, and the lookups of `dnsutil.*` and `dig.*`.

mod interfaces;
pub mod lookups;
mod routes;
mod sockets;

use crate::prelude::*;

pub static FUNCTIONS: Family<Function> = Family::new(
    "network",
    &[
        interfaces::HW_ADDR,
        interfaces::HW_ADDR.named("hwaddr"),
        interfaces::INTERFACE,
        interfaces::INTERFACES,
        interfaces::INTERFACE_IP,
        interfaces::IN_SUBNET,
        interfaces::IP_ADDRS,
        interfaces::IP_ADDRS.named("ipaddrs"),
        interfaces::IP_ADDRS6,
        interfaces::IP_ADDRS6.named("ipaddrs6"),
        interfaces::IP_NETWORKS,
        interfaces::IP_NETWORKS6,
        interfaces::SUBNETS,
        interfaces::SUBNETS6,
        lookups::FQDNS,
        lookups::GET_FQDN,
        lookups::GET_HOSTNAME,
        lookups::REVERSE_IP,
        routes::ARP,
        routes::DEFAULT_ROUTE,
        routes::GET_ROUTE,
        routes::ROUTES,
        sockets::ACTIVE_TCP,
        sockets::CONNECT,
        sockets::NETSTAT,
        sockets::PING,
    ],
);

/// A name that a program will not take for an option.
fn host_name(name: &str) -> Result<&str> {
    if name.is_empty() || name.starts_with(['-', '+', '@']) || name.contains(char::is_whitespace) {
        bail!("'{name}' is not a host name");
    }
    Ok(name)
}
