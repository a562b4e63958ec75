//! Which proxy a request goes through: that of Salt's settings, else that which curl would take.

use rsalt_sls::functions::ip::Network;
use rsalt_value::Dict;
use ureq::http::Uri;
use ureq::{Proxy, ProxyProtocol};

use super::address::origin;

/// `None` for a direct connection. The error names the setting, and never shows its value.
pub(super) fn choose(
    uri: &Uri,
    opts: &Dict,
    environment: impl Fn(&str) -> Option<String>,
) -> Result<Option<Proxy>, String> {
    let (is_secure, host, _) = origin(uri);
    let host = host.trim_matches(['[', ']']);
    let option = |name: &str| opts.get(name).filter(|value| value.is_truthy());
    let text = |name: &str| option(name).map(|value| value.to_string());
    if let Some(server) = text("proxy_host") {
        let listed = option("no_proxy").and_then(|hosts| hosts.to_vec());
        let mut exempt = listed
            .map_or_else(
                || text("no_proxy").into_iter().collect::<Vec<_>>(),
                |hosts| hosts.iter().map(ToString::to_string).collect(),
            )
            .into_iter();
        if exempt.any(|list| is_exempt(host, &list)) {
            return Ok(None);
        }
        let port = text("proxy_port").and_then(|port| port.parse().ok());
        let port = port.ok_or("proxy_host needs a number in proxy_port")?;
        let mut proxy = Proxy::builder(ProxyProtocol::Http).host(&server).port(port);
        if let (Some(user), Some(password)) = (text("proxy_username"), text("proxy_password")) {
            proxy = proxy.username(&user).password(&password);
        }
        return proxy
            .build()
            .map(Some)
            .map_err(|_| "proxy_host is not a host's name".to_owned());
    }
    let first_set = |names: &[&'static str]| {
        let value = |name| environment(name).filter(|value| !value.is_empty());
        names.iter().find_map(|&name| Some((name, value(name)?)))
    };
    // Not HTTP_PROXY, which a web server sets from a request's header.
    let names: &[&'static str] = if is_secure {
        &["https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY"]
    } else {
        &["http_proxy", "all_proxy", "ALL_PROXY"]
    };
    let is_direct =
        first_set(&["no_proxy", "NO_PROXY"]).is_some_and(|(_, list)| is_exempt(host, &list));
    let Some((name, address)) = first_set(names).filter(|_| !is_direct) else {
        return Ok(None);
    };
    match Proxy::new(&address) {
        Ok(proxy) if matches!(proxy.protocol(), ProxyProtocol::Http | ProxyProtocol::Https) => {
            Ok(Some(proxy))
        }
        _ => Err(format!(
            "{name} is not the address of an HTTP or HTTPS proxy"
        )),
    }
}

/// The list holds domains, addresses and networks.
fn is_exempt(host: &str, list: &str) -> bool {
    let mut entries = list.split([',', ' ']).filter(|entry| !entry.is_empty());
    entries.any(|entry| match host.parse() {
        _ if entry == "*" => true,
        Ok(address) => Network::parse(entry).is_ok_and(|network| network.contains(address)),
        Err(_) => {
            let domain = entry
                .trim_start_matches('*')
                .trim_matches('.')
                .to_lowercase();
            let rest = host.trim_end_matches('.').strip_suffix(&domain);
            rest.is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_environment_is_read_as_curl_reads_it() {
        for (url, variables, expected) in [
            ("http://a.test", "https_proxy=s HTTP_PROXY=h", None),
            (
                "http://a.test",
                "https_proxy=s http_proxy=h all_proxy=x",
                Some("h"),
            ),
            (
                "https://a.test",
                "HTTPS_PROXY=s http_proxy=h all_proxy=x",
                Some("s"),
            ),
            ("https://a.test", "https_proxy= all_proxy=x", Some("x")),
            ("http://b.a.test", "http_proxy=h no_proxy=z,a.test", None),
            ("http://ba.test", "http_proxy=h no_proxy=a.test", Some("h")),
            (
                "http://127.1.2.3",
                "http_proxy=h no_proxy=127.0.0.0/8",
                None,
            ),
            (
                "http://127.1.2.3",
                "http_proxy=h no_proxy=127.0.0.0/16,2.3",
                Some("h"),
            ),
            ("http://[::1]:81", "http_proxy=h NO_PROXY=::1", None),
        ] {
            let environment = |name: &str| {
                let mut pairs = variables.split(' ').filter_map(|pair| pair.split_once('='));
                pairs
                    .find(|pair| pair.0 == name)
                    .map(|pair| pair.1.to_owned())
            };
            let proxy = choose(&url.parse().unwrap(), &Dict::new(), environment).unwrap();
            assert_eq!(
                proxy.as_ref().map(Proxy::host),
                expected,
                "{url} {variables}"
            );
        }
    }
}
