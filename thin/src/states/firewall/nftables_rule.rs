//! A state's arguments as a rule of `nft`, and whether two texts mean one rule.

use super::listed;
use crate::prelude::*;

/// Each is one or more names of an argument, and its clause. In that, `$` is the value, `F` the
/// family and `P` the protocol.
const CLAUSES: [(&str, &str); 18] = [
    ("if", "meta iifname $"),
    ("of", "meta oifname $"),
    ("connstate", "ct state { $ }"),
    ("icmp-type", "icmp type { $ }"),
    ("icmpv6-type", "icmpv6 type { $ }"),
    ("pkttype", "meta pkttype { $ }"),
    ("counter", "counter"),
    ("saddr source", "F saddr $"),
    ("daddr destination", "F daddr $"),
    ("dport", "P dport { $ }"),
    ("sport", "P sport { $ }"),
    ("dports", "P dport { $ }"),
    ("sports", "P sport { $ }"),
    ("target jump j", "$"),
    ("redirect-to to-port", "redirect to $"),
    ("to-source", "$"),
    ("to-destination", "$"),
    ("reject-with", "reject with $"),
];

pub fn build(host: &Host, family: &str, arguments: &Dict) -> Result<String> {
    let left = arguments.shallow_copy();
    let protocol = left
        .remove("proto")
        .unwrap_or_else(|| "".into())
        .to_string();
    let (mut clauses, mut names_protocol) = (Vec::new(), false);
    for (names, clause) in CLAUSES {
        let given = Vec::from_iter(names.split(' ').filter_map(|name| left.remove(name)));
        let Some(mut value) = given.first().map(listed) else {
            continue;
        };
        if names == "counter" && given[0] == Value::Bool(false) {
            continue;
        }
        if names.ends_with("ports") {
            let ports = Words::from_value(given[0].clone())?;
            let ports = ports
                .iter()
                .map(|port| port.parse())
                .collect::<Result<Vec<u16>, _>>();
            let mut ports = ports.explain(|| format!("Invalid value for '{names}'"))?;
            ports.sort();
            value = Vec::from_iter(ports.iter().rev().map(u16::to_string)).join(", ");
        }
        if clause.starts_with('P') {
            if protocol.is_empty() {
                bail!("'{names}' needs 'proto', such as tcp");
            }
            value = value.replace(':', "-");
        }
        names_protocol |= clause.starts_with('P') || clause.starts_with("icmp");
        let family = match family {
            "ip" | "ip6" | "arp" => family,
            _ if value.contains(':') => "ip6",
            _ => "ip",
        };
        if value.contains(',') && !value.contains('{') && clause.contains("addr") {
            value = format!("{{ {value} }}");
        }
        clauses.push(
            clause
                .replace('F', family)
                .replace('P', &protocol)
                .replace('$', &value),
        );
    }
    if !names_protocol && !matches!(protocol.as_str(), "" | "all") {
        clauses.insert(0, format!("meta l4proto {protocol}"));
    }
    if left.remove("comment").is_some() {
        host.warn("'comment' has no effect on a rule of nftables");
    }
    if let Some(key) = left.keys().first() {
        bail!("A rule of nftables has no '{key}', and without it would be wider than is meant");
    }
    Ok(clauses.join(" "))
}

/// A rule without what `nft` may print otherwise: quotes, braces, and the order within a set.
pub fn essence(rule: &str) -> Vec<String> {
    let rule = rule.split(" # handle ").next().unwrap_or(rule);
    let rule = rule.replace(['"', '{', '}'], "").replace(", ", ",");
    let words = rule.split_whitespace().filter(|word| *word != "meta");
    let sorted = |word: &str| {
        let mut members = Vec::from_iter(word.split(','));
        members.sort();
        members.join(",")
    };
    words.map(sorted).collect()
}
