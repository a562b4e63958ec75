//! Routes and neighbours.

use rsalt_sls::functions::ip::parse_address;

use crate::host::net::{self, Route};
use crate::host::usage;
use crate::prelude::*;

fn select(family: Option<&str>) -> Result<Vec<Route>> {
    let version = match family {
        None => None,
        Some("inet") => Some(4),
        Some("inet6") => Some(6),
        Some(other) => bail!("Invalid address family {other}"),
    };
    let mut routes = net::routes().explain(|| "Cannot list the routes")?;
    routes.retain(|route| version.is_none_or(|version| version == route.destination.version()));
    Ok(routes)
}

fn describe(route: &Route) -> Dict {
    let network = route.destination;
    let (family, destination, netmask, no_gateway) = match network.version() {
        4 => (
            "inet",
            network.address.to_string(),
            network.netmask().to_string(),
            "0.0.0.0",
        ),
        _ => ("inet6", network.to_string(), String::new(), "::"),
    };
    dict! {
        "addr_family" => family,
        "destination" => destination,
        "gateway" => route.gateway.map_or(no_gateway.to_owned(), |address| address.to_string()),
        "netmask" => netmask,
        "flags" => if route.gateway.is_some() { "UG" } else { "U" },
        "interface" => route.interface.clone().unwrap_or_default(),
    }
}

/// The main routing table. `family` is `inet` or `inet6`.
#[function(read_only)]
pub fn routes(family: Option<String>) -> Result<Vec<Dict>> {
    Ok(select(family.as_deref())?.iter().map(describe).collect())
}

/// The default routes. `family` is `inet` or `inet6`.
#[function(read_only)]
pub fn default_route(family: Option<String>) -> Result<Vec<Dict>> {
    Ok(select(family.as_deref())?
        .iter()
        .filter(|route| route.destination.prefix == 0)
        .map(describe)
        .collect())
}

/// The gateway, interface and source address for a destination. Nothing is sent to it.
#[function(read_only)]
pub fn get_route(ip: String) -> Result<Dict> {
    let route = net::route_to(parse_address(&ip)?).explain(|| format!("No route to {ip}"))?;
    Ok(dict! {
        "destination" => ip,
        "gateway" => route.gateway.map(|address| address.to_string()),
        "interface" => route.interface,
        "source" => route.source.map(|address| address.to_string()),
    })
}

/// The IPv4 address of each known neighbour, by hardware address.
#[function(read_only)]
pub fn arp() -> Result<Dict> {
    let neighbour = |line: &str| match line.split_whitespace().collect::<Vec<_>>()[..] {
        [address, _, flags, hardware, ..] if flags != "0x0" => {
            Some((hardware.to_owned(), address.to_owned()))
        }
        _ => None,
    };
    Ok(usage::read("net/arp")?
        .lines()
        .skip(1)
        .filter_map(neighbour)
        .collect())
}
