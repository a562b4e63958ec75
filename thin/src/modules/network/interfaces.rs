//! Interfaces and their addresses.

use std::collections::BTreeSet;

use rsalt_pattern::glob;
use rsalt_sls::functions::ip::Network;

use crate::host::net::{self, Address, Interface};
use crate::prelude::*;

fn all() -> Result<Vec<Interface>> {
    net::interfaces().explain(|| "Cannot list the network interfaces")
}

/// Each interface with its addresses.
#[function(read_only)]
pub fn interfaces() -> Result<Dict> {
    Ok(all()?
        .iter()
        .map(|interface| (interface.name.as_str(), describe(interface)))
        .collect())
}

fn describe(interface: &Interface) -> Dict {
    let report = dict! { "up" => interface.up };
    report.extend(interface.parent.clone().map(|name| ("parent", name)));
    report.extend(
        interface
            .hardware_address
            .clone()
            .map(|address| ("hwaddr", address)),
    );
    for address in &interface.addresses {
        let (group, entry) = describe_address(address);
        let entries = report.get_list(group).unwrap_or_default();
        entries.push(entry);
        report.insert(group, entries);
    }
    report
}

fn describe_address(address: &Address) -> (&'static str, Dict) {
    let network = address.network;
    let entry = dict! { "address" => network.address.to_string() };
    if network.version() == 6 {
        entry.extend([
            ("prefixlen", network.prefix.to_string()),
            ("scope", address.scope.to_owned()),
        ]);
        return ("inet6", entry);
    }
    entry.insert("netmask", network.netmask().to_string());
    entry.insert(
        "broadcast",
        address.broadcast.map(|address| address.to_string()),
    );
    entry.insert("label", address.label.clone());
    entry.extend(address.secondary.then_some(("type", "inet")));
    (
        if address.secondary {
            "secondary"
        } else {
            "inet"
        },
        entry,
    )
}

/// As in Salt, a wrong name is answered with a sentence: templates compare it, or fall back on it.
fn part_of(name: &str, part: impl FnOnce(Dict) -> Option<Value>) -> Result<Value> {
    let interfaces = all()?;
    let Some(found) = interfaces.iter().find(|interface| interface.name == name) else {
        let names: Vec<_> = interfaces
            .iter()
            .map(|interface| interface.name.as_str())
            .collect();
        return Ok(format!(
            "Interface \"{name}\" not in available interfaces: \"{}\"",
            names.join("\", \"")
        )
        .into());
    };
    Ok(part(describe(found)).unwrap_or_else(|| "".into()))
}

/// The IPv4 addresses of one interface, with their netmasks.
#[function(read_only)]
pub fn interface(iface: String) -> Result<Value> {
    part_of(&iface, |report| report.get("inet"))
}

/// The first IPv4 address of an interface.
#[function(read_only)]
pub fn interface_ip(iface: String) -> Result<Value> {
    part_of(&iface, |report| {
        report.get_list("inet")?.first()?.get("address")
    })
}

/// The hardware address of an interface.
#[function(read_only)]
pub fn hw_addr(iface: String) -> Result<Value> {
    part_of(&iface, |report| report.get("hwaddr"))
}

/// The addresses of the interfaces whose names match any of some globs, or of all.
fn select(version: u8, names: &[String], include_loopback: bool) -> Result<Vec<Network>> {
    let globs = || {
        names
            .iter()
            .flat_map(|names| names.split(','))
            .map(str::trim)
    };
    let mut interfaces = all()?;
    interfaces.retain(|interface| {
        names.is_empty() || globs().any(|wanted| glob(wanted, &interface.name))
    });
    let mut networks = net::addresses(&interfaces, version);
    networks.retain(|network| include_loopback || !network.address.is_loopback());
    Ok(networks)
}

fn within(networks: Vec<Network>, cidr: Option<String>) -> Result<Value> {
    let range = cidr.as_deref().map(Network::strict).transpose()?;
    let addresses = networks.iter().map(|network| network.address);
    Ok(addresses
        .filter(|address| range.is_none_or(|range| range.contains(*address)))
        .map(|address| address.to_string())
        .collect())
}

/// The host's IPv4 addresses. `type` is `public` or `private`.
#[function(read_only)]
pub fn ip_addrs(
    interface: Vec<String>,
    include_loopback: bool,
    cidr: Option<String>,
    #[arg(name = "type")] class: Option<String>,
) -> Result<Value> {
    let mut networks = Vec::new();
    for network in select(4, &interface, include_loopback)? {
        if class.as_ref().map_or(Ok(true), |class| network.is(class))? {
            networks.push(network);
        }
    }
    within(networks, cidr)
}

/// The host's IPv6 addresses.
#[function(read_only)]
pub fn ip_addrs6(
    interface: Vec<String>,
    include_loopback: bool,
    cidr: Option<String>,
) -> Result<Value> {
    within(select(6, &interface, include_loopback)?, cidr)
}

/// Whether the host has an address in a network.
#[function(read_only)]
pub fn in_subnet(cidr: String) -> Result<bool> {
    let range = Network::strict(&cidr)?;
    Ok(select(range.version(), &[], false)?
        .iter()
        .any(|own| range.contains(own.address)))
}

fn networks(addresses: Vec<Network>, verbose: bool) -> Value {
    let networks: BTreeSet<_> = addresses.into_iter().map(Network::truncated).collect();
    if !verbose {
        return networks.iter().map(Network::to_string).collect();
    }
    let describe = |network: &Network| {
        dict! {
            "address" => network.address.to_string(),
            "netmask" => network.netmask().to_string(),
            "num_addresses" => network.size().unwrap_or(i128::MAX),
            "prefixlen" => network.prefix,
        }
    };
    networks
        .iter()
        .map(|network| (network.to_string(), describe(network)))
        .collect::<Dict>()
        .into()
}

/// The IPv4 networks that the host is in.
#[function(read_only)]
pub fn subnets(interfaces: Vec<String>) -> Result<Value> {
    ip_networks(interfaces, false, false)
}

/// The IPv6 networks that the host is in.
#[function(read_only)]
pub fn subnets6() -> Result<Value> {
    ip_networks6(Vec::new(), false, false)
}

/// The IPv4 networks that the host is in; with `verbose`, their sizes too.
#[function(read_only)]
pub fn ip_networks(interface: Vec<String>, include_loopback: bool, verbose: bool) -> Result<Value> {
    Ok(networks(select(4, &interface, include_loopback)?, verbose))
}

/// The IPv6 networks that the host is in; with `verbose`, their sizes too.
#[function(read_only)]
pub fn ip_networks6(
    interface: Vec<String>,
    include_loopback: bool,
    verbose: bool,
) -> Result<Value> {
    Ok(networks(select(6, &interface, include_loopback)?, verbose))
}
