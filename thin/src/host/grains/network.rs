//! Addresses, gateways and names.

use std::net::IpAddr;

use indexmap::IndexSet;
use rsalt_sls::functions::ip::{Network, parse_address};
use rsalt_value::{Dict, Value, dict};

use crate::host::net::{self, names};
use crate::host::probe;

fn texts(addresses: impl IntoIterator<Item = IpAddr>) -> Value {
    addresses
        .into_iter()
        .map(|address| address.to_string())
        .collect()
}

pub(super) fn addresses() -> Dict {
    let interfaces = net::interfaces().unwrap_or_default();
    let all = |version| {
        texts(
            net::addresses(&interfaces, version)
                .iter()
                .map(|network| network.address),
        )
    };
    let by_interface = |is_wanted: fn(&IpAddr) -> bool| -> Dict {
        let own = |interface: &net::Interface| {
            texts(
                interface
                    .addresses
                    .iter()
                    .map(|own| own.network.address)
                    .filter(is_wanted),
            )
        };
        interfaces
            .iter()
            .map(|interface| (interface.name.as_str(), own(interface)))
            .collect()
    };
    let hardware = interfaces.iter().filter_map(|interface| {
        Some((interface.name.as_str(), interface.hardware_address.clone()?))
    });
    dict! {
        "ipv4" => all(4),
        "ipv6" => all(6),
        "ip_interfaces" => by_interface(|_| true),
        "ip4_interfaces" => by_interface(IpAddr::is_ipv4),
        "ip6_interfaces" => by_interface(IpAddr::is_ipv6),
        "hwaddr_interfaces" => hardware.collect::<Dict>(),
    }
}

/// Each is the gateway's address, true for a default route that has none, or false.
pub(super) fn gateways() -> Dict {
    let mut routes = net::routes().unwrap_or_default();
    routes.retain(|route| route.destination.prefix == 0);
    let gateway = |version| match routes
        .iter()
        .find(|route| route.destination.version() == version)
    {
        Some(net::Route {
            gateway: Some(address),
            ..
        }) => Value::from(address.to_string()),
        route => route.is_some().into(),
    };
    dict! { "ip_gw" => !routes.is_empty(), "ip4_gw" => gateway(4), "ip6_gw" => gateway(6) }
}

pub(super) fn own_name() -> Dict {
    let fqdn = names::fqdn();
    let (host, domain) = fqdn.split_once('.').unwrap_or((&fqdn, ""));
    dict! { "fqdn" => fqdn.as_str(), "host" => host, "domain" => domain }
}

pub(super) fn own_addresses() -> Dict {
    let (fqdn, interfaces) = (names::fqdn(), net::interfaces().unwrap_or_default());
    let resolved = |version| {
        let is_used = !net::addresses(&interfaces, version).is_empty();
        texts(match is_used {
            true => names::resolve(&fqdn, Some(version)).addresses,
            false => Default::default(),
        })
    };
    dict! { "fqdn_ip4" => resolved(4), "fqdn_ip6" => resolved(6) }
}

pub(super) fn reverse_names() -> Dict {
    dict! { "fqdns" => names::fqdns() }
}

pub(super) fn resolver() -> Dict {
    // With systemd-resolved, the usual file names only its local stub.
    let text =
        probe::read("/run/systemd/resolve/resolv.conf").or_else(|| probe::read("/etc/resolv.conf"));
    text.map(|text| ("dns", resolver_settings(&text)))
        .into_iter()
        .collect()
}

fn resolver_settings(text: &str) -> Dict {
    let (mut servers, mut sorted, mut options) =
        (IndexSet::new(), IndexSet::new(), IndexSet::new());
    let (mut domain, mut search) = ("", Vec::new());
    for line in text.lines() {
        let words: Vec<_> = line
            .split_whitespace()
            .take_while(|word| !word.starts_with(['#', ';']))
            .collect();
        let [directive, first, ..] = words[..] else {
            continue;
        };
        match directive.to_lowercase().as_str() {
            "nameserver" => servers.extend(parse_address(first)),
            "domain" => domain = first,
            "search" => search = words[1..].to_vec(),
            "options" => options.extend([first]),
            "sortlist" => sorted.extend(words[1..].iter().copied().filter_map(sort_entry)),
            _ => {}
        }
    }
    dict! {
        "nameservers" => texts(servers.clone()),
        "ip4_nameservers" => texts(servers.iter().copied().filter(IpAddr::is_ipv4)),
        "ip6_nameservers" => texts(servers.iter().copied().filter(IpAddr::is_ipv6)),
        "sortlist" => Value::from_iter(sorted),
        "domain" => domain,
        "search" => search,
        "options" => Value::from_iter(options),
    }
}

/// Without a netmask, an IPv4 network has that of its class.
fn sort_entry(text: &str) -> Option<String> {
    let mut network = Network::strict(text).ok()?;
    if let IpAddr::V4(address) = network.address
        && !text.contains('/')
    {
        network.prefix = 8 * (address.to_bits().leading_ones().min(2) as u8 + 1);
    }
    Some(format!(
        "{}/{}",
        network.truncated().address,
        network.netmask()
    ))
}
