//! Name lookups. As in Salt, `dnsutil` asks `dig` where the host has it, and else the resolver.

use std::net::IpAddr;
use std::path::PathBuf;

use rsalt_sls::functions::ip::{Network, parse_address};

use super::host_name;
use crate::host::net::names;
use crate::prelude::*;

pub static DNSUTIL: Family<Function> =
    Family::new("dnsutil", &[A, AAAA, CHECK_IP, MX, NS, PARSE_HOSTS, SERIAL]);

pub static DIG: Family<Function> =
    Family::new("dig", &[DIG_A, DIG_AAAA, CHECK_IP, CNAME, MX, NS, TXT]);

/// The host's plain name.
#[function(read_only)]
pub fn get_hostname() -> Result<String> {
    Ok(names::hostname())
}

/// The host's fully qualified name.
#[function(read_only)]
pub fn get_fqdn() -> Result<String> {
    Ok(names::fqdn())
}

/// The names that the host's addresses resolve back to.
#[function(read_only)]
pub fn fqdns() -> Result<Dict> {
    Ok(dict! { "fqdns" => names::fqdns() })
}

/// The name of an address's PTR record.
#[function(read_only)]
pub fn reverse_ip(ip_addr: String) -> Result<String> {
    let (labels, zone): (Vec<String>, _) = match parse_address(&ip_addr)? {
        IpAddr::V4(address) => (
            address.octets().iter().rev().map(u8::to_string).collect(),
            "in-addr",
        ),
        IpAddr::V6(address) => (
            hex::encode(address.octets())
                .chars()
                .rev()
                .map(String::from)
                .collect(),
            "ip6",
        ),
    };
    Ok(format!("{}.{zone}.arpa", labels.join(".")))
}

/// Whether a text is an IP address, with or without a prefix length.
#[function(read_only)]
pub fn check_ip(#[arg(alias = "addr")] ip_addr: String) -> Result<bool> {
    Ok(Network::parse(&ip_addr).is_ok_and(|network| network.prefix > 0))
}

/// The names in a hosts file, or in the text `hosts`, by address.
#[function(read_only)]
pub fn parse_hosts(
    #[arg(default = "/etc/hosts")] hostsfile: PathBuf,
    hosts: Option<String>,
) -> Result<Dict> {
    let read = || {
        std::fs::read_to_string(&hostsfile)
            .explain(|| format!("Cannot read {}", hostsfile.display()))
    };
    let table = Dict::new();
    for line in hosts.map_or_else(read, Ok)?.lines() {
        let mut words = line
            .split('#')
            .next()
            .unwrap_or_default()
            .split_whitespace();
        let Some(address) = words.next() else {
            continue;
        };
        let names = table.get_list(address).unwrap_or_default();
        names.extend(words);
        table.insert(address, names);
    }
    Ok(table)
}

/// The records of one type. As in Salt, a server that does not answer gives none.
fn dig(host: &Host, name: &str, kind: &str, nameserver: Option<&str>) -> Result<Vec<String>> {
    let command = host
        .command("dig")
        .args(["+short", "-q", host_name(name)?, "-t", kind]);
    let output = command
        .args(nameserver.map(|server| format!("@{server}")))
        .run()?;
    if !output.succeeded() {
        host.warn(format!(
            "dig found no {kind} record of {name}: {}",
            output.complaint()
        ));
        return Ok(Vec::new());
    }
    Ok(output.stdout.lines().map(str::to_owned).collect())
}

fn addresses(host: &Host, name: &str, version: u8, nameserver: Option<&str>) -> Result<Value> {
    if nameserver.is_some() || host.which("dig").is_some() {
        let records = dig(
            host,
            name,
            if version == 4 { "A" } else { "AAAA" },
            nameserver,
        )?;
        return Ok(records
            .into_iter()
            .filter(|record| parse_address(record).is_ok())
            .collect());
    }
    let found = names::resolve(name, Some(version)).addresses;
    Ok(if found.is_empty() {
        format!("Unable to resolve {name}").into()
    } else {
        found.iter().map(IpAddr::to_string).collect()
    })
}

/// The IPv4 addresses of a name.
#[function(read_only, name = "A")]
pub fn a(
    host: &Host,
    #[arg(name = "host")] name: String,
    nameserver: Option<String>,
) -> Result<Value> {
    addresses(host, &name, 4, nameserver.as_deref())
}

/// The IPv4 addresses of a name, always as a list.
#[function(read_only, name = "A")]
pub fn dig_a(
    host: &Host,
    #[arg(name = "host")] name: String,
    nameserver: Option<String>,
) -> Result<Vec<Value>> {
    Ok(a(host, name, nameserver)?.to_vec().unwrap_or_default())
}

/// The IPv6 addresses of a name, always as a list.
#[function(read_only, name = "AAAA")]
pub fn dig_aaaa(
    host: &Host,
    #[arg(name = "host")] name: String,
    nameserver: Option<String>,
) -> Result<Vec<Value>> {
    Ok(aaaa(host, name, nameserver)?.to_vec().unwrap_or_default())
}

/// The IPv6 addresses of a name.
#[function(read_only, name = "AAAA")]
pub fn aaaa(
    host: &Host,
    #[arg(name = "host")] name: String,
    nameserver: Option<String>,
) -> Result<Value> {
    addresses(host, &name, 6, nameserver.as_deref())
}

/// The name that an alias stands for. Needs `dig`.
#[function(read_only, name = "CNAME")]
pub fn cname(
    host: &Host,
    #[arg(name = "host")] name: String,
    nameserver: Option<String>,
) -> Result<String> {
    Ok(dig(host, &name, "CNAME", nameserver.as_deref())?.join("\n"))
}

/// The text records of a name. Needs `dig`.
#[function(read_only, name = "TXT")]
pub fn txt(
    host: &Host,
    #[arg(name = "host")] name: String,
    nameserver: Option<String>,
) -> Result<Vec<String>> {
    dig(host, &name, "TXT", nameserver.as_deref())
}

/// The addresses of a domain's name servers, or their names. Needs `dig`.
#[function(read_only, name = "NS")]
pub fn ns(
    host: &Host,
    domain: String,
    #[arg(default = true)] resolve: bool,
    nameserver: Option<String>,
) -> Result<List> {
    let found = List::new();
    for server in dig(host, &domain, "NS", nameserver.as_deref())? {
        if resolve {
            found.extend(
                addresses(host, &server, 4, nameserver.as_deref())?
                    .to_vec()
                    .unwrap_or_default(),
            );
        } else {
            found.push(server);
        }
    }
    Ok(found)
}

/// The preference and name of each mail server of a domain, or its address. Needs `dig`.
#[function(read_only, name = "MX")]
pub fn mx(host: &Host, domain: String, resolve: bool, nameserver: Option<String>) -> Result<List> {
    let found = List::new();
    for record in dig(host, &domain, "MX", nameserver.as_deref())? {
        let Some((preference, server)) = record.split_once(' ') else {
            continue;
        };
        let server = match resolve {
            true => addresses(host, server, 4, nameserver.as_deref())?
                .as_list()
                .and_then(List::first)
                .into(),
            false => Value::from(server),
        };
        found.push(list![preference, server]);
    }
    Ok(found)
}

/// A zone's serial number, `YYYYMMDDnn`. It is kept in a grain.
#[function(changing)]
pub fn serial(
    host: &Changer,
    #[arg(default = "")] zone: String,
    /// Move on to the next number, and store it.
    update: bool,
) -> Result<String> {
    let key = if zone.is_empty() {
        "dnsserial".to_owned()
    } else {
        format!("dnsserial_{zone}")
    };
    let stored = host.grain_text(&key).filter(|stored| !stored.is_empty());
    let today = jiff::Zoned::now().strftime("%Y%m%d01").to_string();
    if !update {
        return Ok(stored.unwrap_or(today));
    }
    let next = match stored.filter(|stored| *stored >= today) {
        Some(stored) => (u64::from(stored.parse::<u32>().explain(|| &key)?) + 1).to_string(),
        None => today,
    };
    host.store_grains(&[(key, Some(next.as_str().into()))])?;
    Ok(next)
}
