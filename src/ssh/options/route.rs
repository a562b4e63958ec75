//! The way to a host, and the ways back: `ProxyJump`, `ProxyCommand` and `RemoteForward`.

use super::file::Chosen;
use super::tokens::{Tokens, unbracketed};
use crate::ssh::error::{ConnectError, Result};

pub enum Route {
    Direct,
    Command {
        command: String,
        template: String,
    },
    /// Nearest first. Never empty.
    Jumps(Vec<Jump>),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Jump {
    pub user: Option<String>,
    pub host: String,
    pub port: Option<u16>,
}

impl Route {
    /// The two options compete, and the first one given wins.
    pub(super) fn choose(chosen: &Chosen, names: &Tokens) -> Result<Self> {
        let proxy = chosen
            .0
            .iter()
            .find(|directive| matches!(&*directive.keyword, "proxyjump" | "proxycommand"));
        match proxy {
            None => Ok(Self::Direct),
            Some(proxy) if proxy.text.eq_ignore_ascii_case("none") => Ok(Self::Direct),
            Some(proxy) if proxy.keyword == "proxycommand" => Ok(Self::Command {
                command: names.command(proxy, &proxy.text)?,
                template: proxy.text.clone(),
            }),
            Some(proxy) => {
                let hops = names.command(proxy, &proxy.word()?)?;
                let jumps: Option<_> = hops.split(',').map(Jump::parse).collect();
                jumps.map(Self::Jumps).ok_or_else(|| {
                    proxy.error("must be [user@]host[:port], or several with commas")
                })
            }
        }
    }
}

impl Jump {
    fn parse(text: &str) -> Option<Self> {
        let text = text.strip_prefix("ssh://").unwrap_or(text);
        let (user, address) = text
            .rsplit_once('@')
            .map_or((None, text), |(user, rest)| (Some(user.into()), rest));
        let (host, port) = match fields(address)[..] {
            [host] => (host, None),
            [host, port] => (host, Some(port.parse().ok()?)),
            _ => return None,
        };
        (!host.is_empty()).then(|| Self {
            user,
            host: host.into(),
            port,
        })
    }
}

/// A port on the host that leads to an address which the controller can reach.
#[derive(Clone, Debug)]
pub struct RemoteForward {
    pub listen_address: String,
    pub listen_port: u16,
    pub host: String,
    pub port: u16,
}

impl RemoteForward {
    pub fn parse(text: &str) -> Result<Self> {
        let parse = || {
            let (address, listen_port, host, port) = match fields(text.trim())[..] {
                [listen, host, port] => ("localhost", listen, host, port),
                ["*", listen, host, port] => ("", listen, host, port),
                [address, listen, host, port] => (address, listen, host, port),
                _ => return None,
            };
            let listen_port = listen_port.parse().ok().filter(|&port| port != 0)?;
            Some(Self {
                listen_address: address.into(),
                listen_port,
                host: host.into(),
                port: port.parse().ok()?,
            })
        };
        parse().ok_or_else(|| {
            ConnectError::config(format!(
                "The remote forward `{text}` is not [address:]port:host:port"
            ))
            .hint("to forward sockets, port 0 or SOCKS, set `transport: openssh` for this host")
        })
    }
}

/// Splits at the colons outside of brackets, which enclose an IPv6 address.
fn fields(text: &str) -> Vec<&str> {
    let mut enclosed = false;
    let separates = |c| {
        enclosed = (enclosed || c == '[') && c != ']';
        c == ':' && !enclosed
    };
    text.split(separates).map(unbracketed).collect()
}
