//! Host patterns: `web[01:20].example.com:2222`.

use std::rc::Rc;

use super::inventory::Inventory;
use crate::roster::entry::{Origin, RosterKey};

const MAX_NAMES: usize = 1 << 20;
const BAD_RANGE: &str =
    "a range of hosts is written `[01:20]`, `[a:f]` or `[0:10:2]`, and has at most a million";

/// Puts each host that a pattern stands for in a group.
pub(super) fn add(
    inventory: &mut Inventory,
    group: &str,
    pattern: &str,
    variables: &[RosterKey],
    (origin, offset): (&Rc<Origin>, usize),
) -> Result<(), &'static str> {
    let (pattern, port) = split_port(pattern);
    for name in expand(pattern).ok_or(BAD_RANGE)? {
        let host = inventory.host(&name);
        host.parents.insert(group.to_owned());
        host.variables
            .extend(port.map(|port| RosterKey::at(offset, "ansible_port", port, origin)));
        host.variables.extend_from_slice(variables);
    }
    Ok(())
}

fn split_port(pattern: &str) -> (&str, Option<&str>) {
    let is_ipv6 = |text: &str| text.parse::<std::net::Ipv6Addr>().is_ok();
    match pattern.rsplit_once(':') {
        Some((host, port)) if port.parse::<u32>().is_ok() && !is_ipv6(pattern) => {
            let bracketed = host
                .strip_prefix('[')
                .and_then(|host| host.strip_suffix(']'));
            (
                bracketed.filter(|host| is_ipv6(host)).unwrap_or(host),
                Some(port),
            )
        }
        _ => (pattern, None),
    }
}

fn expand(mut pattern: &str) -> Option<Vec<String>> {
    let mut names = vec![String::new()];
    while let Some((before, rest)) = pattern.split_once('[') {
        let (range, after) = rest.split_once(']')?;
        let items = items(range).filter(|items| items.len() * names.len() <= MAX_NAMES)?;
        let longer = |name: &String| {
            items
                .iter()
                .map(|item| format!("{name}{before}{item}"))
                .collect::<Vec<_>>()
        };
        names = names.iter().flat_map(longer).collect();
        pattern = after;
    }
    Some(names.into_iter().map(|name| name + pattern).collect())
}

fn items(range: &str) -> Option<Vec<String>> {
    let (first, last, step) = match range.split(':').collect::<Vec<_>>()[..] {
        [first, last] => (first, last, 1),
        [first, last, step] => (first, last, step.parse().ok().filter(|step| *step > 0)?),
        _ => return None,
    };
    let letter = |text: &str| text.parse::<char>().ok().filter(char::is_ascii_alphabetic);
    let items: Vec<String> = if let (Some(first), Some(last)) = (letter(first), letter(last)) {
        (first..=last).step_by(step).map(String::from).collect()
    } else {
        let digits = if first.starts_with('0') {
            first.len().min(20)
        } else {
            0
        };
        let numbers = if first.is_empty() {
            0
        } else {
            first.parse().ok()?
        }..=last.parse::<u64>().ok()?;
        numbers
            .step_by(step)
            .take(MAX_NAMES + 1)
            .map(|number| format!("{number:0digits$}"))
            .collect()
    };
    Some(items).filter(|items| !items.is_empty())
}
