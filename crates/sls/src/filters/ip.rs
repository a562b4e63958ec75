//! Filters on IP addresses. Most take one address or a list, and `options` such as `private`.

use rsalt_value::{Dict, Result, Value};

use crate::functions::ip::{Network, parse_address};
use crate::functions::{Call, Function, MAX_ITEMS, function, items_of};

const CHECK: &str = "value, options=None";
const CONVERT: &str = "value, options=None, version=None";

#[rustfmt::skip]
pub(super) const FILTERS: &[Function] = &[
    function("is_ip", CHECK, "Whether this is an IP address.", |call| is_address(call, None)),
    function("is_ipv4", CHECK, "Whether this is an IPv4 address.", |call| is_address(call, Some(4))),
    function("is_ipv6", CHECK, "Whether this is an IPv6 address.", |call| is_address(call, Some(6))),
    function("ipaddr", CHECK, "Keeps the IP addresses.", |call| keep(call, None)),
    function("ipv4", CHECK, "Keeps the IPv4 addresses.", |call| keep(call, Some(4))),
    function("ipv6", CHECK, "Keeps the IPv6 addresses.", |call| keep(call, Some(6))),
    function("ip_host", CONVERT, "Addresses with their prefix lengths.", |call| convert(call, |network| Ok(network.to_string().into()))),
    function("network_hosts", CONVERT, "The usable addresses of a network.", |call| convert(call, hosts)),
    function("network_size", CONVERT, "The number of addresses in a network.", |call| convert(call, size)),
    function("ipwrap", "data", "Puts IPv6 addresses in square brackets.", wrap),
    function("filter_by_networks", "values, networks", "Keeps the addresses that are in these networks.", in_networks),
    function("mac_str_to_bytes", "mac_str", "A MAC address as six bytes.", mac_bytes),
];

/// An address that passes, and its normal spelling.
fn accept(
    call: &Call<'_>,
    value: &Value,
    version: Option<u8>,
) -> Result<Option<(Network, String)>> {
    let text = value.as_str().unwrap_or_default();
    let network = Network::parse(text).ok();
    let Some(network) =
        network.filter(|network| version.is_none_or(|version| version == network.version()))
    else {
        return Ok(None);
    };
    if call.flag("options") {
        for class in call.text("options")?.split(',') {
            if !network.is(class.trim())? {
                return Ok(None);
            }
        }
    }
    Ok(Some((
        network,
        if text.contains('/') {
            network.to_string()
        } else {
            network.address.to_string()
        },
    )))
}

fn is_address(call: &Call<'_>, version: Option<u8>) -> Result<Value> {
    Ok(accept(call, &call.get("value"), version)?.is_some().into())
}

/// Applies `show` to the input, or to each item of it, IPv4 first.
fn each(
    call: &Call<'_>,
    version: Option<u8>,
    show: impl Fn((Network, String)) -> Result<Value>,
) -> Result<Value> {
    let Some(items) = call.get("value").to_vec() else {
        return accept(call, &call.get("value"), version)?.map_or(Ok(Value::None), show);
    };
    let accepted = items
        .iter()
        .filter_map(|item| accept(call, item, version).transpose());
    let mut accepted = accepted.collect::<Result<Vec<_>>>()?;
    accepted.sort_by_key(|(network, _)| network.version());
    accepted.into_iter().map(show).collect()
}

fn keep(call: &Call<'_>, version: Option<u8>) -> Result<Value> {
    each(call, version, |(_, text)| Ok(text.into()))
}

fn convert(call: &Call<'_>, show: fn(Network) -> Result<Value>) -> Result<Value> {
    let version = call
        .optional("version", Call::int)?
        .map(|version| version as u8);
    let converted = each(call, version, |(network, _)| show(network))?;
    Ok(if converted.is_truthy() {
        converted
    } else {
        Value::None
    })
}

fn size(network: Network) -> Result<Value> {
    network
        .size()
        .map(Value::Int)
        .ok_or_else(|| format!("{network} is too large to count").into())
}

fn hosts(network: Network) -> Result<Value> {
    if network
        .size()
        .is_none_or(|size| size - 1 > MAX_ITEMS as i128)
    {
        return Err(format!("{network} has more than {MAX_ITEMS} hosts").into());
    }
    // Python leaves out the first address of an IPv6 network too.
    let first = usize::from(network.version() == 6 && network.prefix < 127);
    let hosts = network.range().hosts().skip(first);
    Ok(hosts.map(|host| host.to_string()).collect())
}

fn wrap(call: &Call<'_>) -> Result<Value> {
    let wrapped = |value: Value| match value.as_str().map(parse_address) {
        Some(Ok(address)) if address.is_ipv6() => format!("[{address}]").into(),
        _ => value,
    };
    let data = call.get("data");
    Ok(data.to_vec().map_or_else(
        || wrapped(data),
        |items| items.into_iter().map(wrapped).collect(),
    ))
}

fn in_networks(call: &Call<'_>) -> Result<Value> {
    let Some(networks) = call.optional("networks", Call::items)? else {
        return Ok(call.get("values"));
    };
    let networks = networks
        .iter()
        .map(|text| Network::strict(&text.to_string()))
        .collect::<Result<Vec<_>>>()?;
    let keep = |addresses: &Value| {
        let mut kept = Vec::new();
        for item in items_of(addresses)? {
            let address = parse_address(&item.to_string())?;
            kept.extend(
                networks
                    .iter()
                    .filter(|network| network.contains(address))
                    .map(|_| item.clone()),
            );
        }
        Ok(Value::from(kept))
    };
    match call.get("values") {
        Value::Dict(lists) => Ok(lists
            .iter()
            .map(|(name, list)| Ok((name, keep(&list)?)))
            .collect::<Result<Dict>>()?
            .into()),
        list => keep(&list),
    }
}

fn mac_bytes(call: &Call<'_>) -> Result<Value> {
    let bytes = hex::decode(call.text("mac_str")?.replace([':', '-', '.', ' '], "")).ok();
    Ok(Value::bytes(
        bytes
            .filter(|bytes| bytes.len() == 6)
            .ok_or("Invalid MAC address")?,
    ))
}
