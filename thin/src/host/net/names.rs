//! Name lookups. A static program must not load the host's NSS modules, so it reads `/etc/hosts`
//! and asks DNS itself, and leaves other sources, such as `myhostname`, to `getent`.

use std::collections::BTreeSet;
use std::net::IpAddr;

use dns_lookup::AddrInfoHints;
use indexmap::IndexSet;

use crate::host::probe;

#[derive(Default)]
pub struct Answer {
    pub canonical_name: Option<String>,
    pub addresses: IndexSet<IpAddr>,
}

pub fn hostname() -> String {
    rustix::system::uname()
        .nodename()
        .to_string_lossy()
        .into_owned()
}

/// The addresses of a name, of one IP version or of both. Empty if it has none.
pub fn resolve(name: &str, version: Option<u8>) -> Answer {
    rsalt_net::avoid_nss_modules();
    let family = version.map_or(libc::AF_UNSPEC, |version| {
        if version == 4 {
            libc::AF_INET
        } else {
            libc::AF_INET6
        }
    });
    let hints = AddrInfoHints {
        flags: libc::AI_CANONNAME,
        address: family,
        socktype: libc::SOCK_STREAM,
        protocol: 0,
    };
    let mut answer = Answer::default();
    for entry in dns_lookup::getaddrinfo(Some(name), None, Some(hints))
        .into_iter()
        .flatten()
        .flatten()
    {
        answer.canonical_name = answer.canonical_name.or(entry.canonname);
        answer.addresses.insert(entry.sockaddr.ip());
    }
    if answer.addresses.is_empty() {
        for line in ask_other_sources("ahosts", name)
            .unwrap_or_default()
            .lines()
        {
            let mut words = line.split_whitespace();
            let address = words.next().and_then(|word| word.parse::<IpAddr>().ok());
            answer.addresses.extend(address.filter(|address| {
                version.is_none_or(|version| address.is_ipv4() == (version == 4))
            }));
            answer.canonical_name = answer.canonical_name.or(words.nth(1).map(str::to_owned));
        }
    }
    answer
}

fn ask_other_sources(database: &str, key: &str) -> Option<String> {
    let settings = probe::read("/etc/nsswitch.conf")?;
    let (_, sources) = probe::fields(&settings, ':').find(|(name, _)| *name == "hosts")?;
    let mut sources = sources.split('#').next()?.split_whitespace();
    let has_others =
        sources.any(|source| !matches!(source, "files" | "dns") && !source.contains(['[', ']']));
    (has_others && !key.starts_with('-')).then(|| probe::output("getent", &[database, key]))?
}

fn reverse(address: IpAddr) -> Option<String> {
    rsalt_net::avoid_nss_modules();
    let named = dns_lookup::getnameinfo(&(address, 0).into(), libc::NI_NAMEREQD).ok();
    named.map(|(name, _service)| name).or_else(|| {
        Some(
            ask_other_sources("hosts", &address.to_string())?
                .split_whitespace()
                .nth(1)?
                .to_owned(),
        )
    })
}

/// The canonical name of this host, or else its plain name.
pub fn fqdn() -> String {
    resolve(&hostname(), None)
        .canonical_name
        .unwrap_or_else(hostname)
}

/// The names that this host's addresses, other than loopback, resolve back to.
pub fn fqdns() -> BTreeSet<String> {
    /// A lookup with no answer takes seconds, so several run at once.
    const AT_ONCE: usize = 16;
    let interfaces = super::interfaces().unwrap_or_default();
    let mut networks = [4, 6]
        .map(|version| super::addresses(&interfaces, version))
        .concat();
    networks.retain(|network| !network.address.is_loopback());
    let mut names = BTreeSet::new();
    for batch in networks.chunks(AT_ONCE) {
        std::thread::scope(|scope| {
            let lookups: Vec<_> = batch
                .iter()
                .map(|network| scope.spawn(|| reverse(network.address)))
                .collect();
            names.extend(lookups.into_iter().filter_map(|lookup| lookup.join().ok()?));
        });
    }
    names
}
