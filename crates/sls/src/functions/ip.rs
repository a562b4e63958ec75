//! IP addresses and networks, with the rules of Python's `ipaddress`.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr};

use ipnet::{IpNet, ipv4_mask_to_prefix};
use rsalt_value::{Result, Value, dict};

use super::{Call, Function, function};

#[rustfmt::skip]
pub(super) const FUNCTIONS: &[Function] = &[
    function("network.calc_net", "ip_addr, netmask=None", "The network of an address.", calc_net),
    function("network.convert_cidr", "cidr", "The address, netmask and broadcast address of a network.", convert_cidr),
    function("network.ip_in_subnet", "ip_addr, cidr", "Whether an address is in a network.", ip_in_subnet),
    function("network.is_private", "ip_addr", "Whether an address is private.", |call| is(call, "private")),
    function("network.is_loopback", "ip_addr", "Whether an address is a loopback address.", |call| is(call, "loopback")),
];

const PRIVATE: &str = "0.0.0.0/8 10.0.0.0/8 127.0.0.0/8 169.254.0.0/16 172.16.0.0/12 192.0.0.0/29 \
    192.0.0.170/31 192.0.2.0/24 192.168.0.0/16 198.18.0.0/15 198.51.100.0/24 203.0.113.0/24 240.0.0.0/4 \
    ::/127 ::ffff:0:0/96 100::/64 2001::/23 2001:db8::/32 fc00::/7 fe80::/10";
const RESERVED: &str =
    "240.0.0.0/4 ::/3 4000::/2 8000::/2 c000::/3 e000::/4 f000::/5 f800::/6 fe00::/9";

/// An address with a prefix length. The address may have host bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Network {
    pub address: IpAddr,
    pub prefix: u8,
}

/// An address, without the `%eth0` that an IPv6 address may end in.
pub fn parse_address(text: &str) -> Result<IpAddr> {
    let unscoped = text
        .split_once('%')
        .filter(|_| text.contains(':'))
        .map_or(text, |(address, _)| address);
    unscoped
        .parse()
        .map_err(|_| format!("'{text}' is not an IPv4 or IPv6 address").into())
}

impl Network {
    /// `10.0.0.5`, `10.0.0.5/24` or `10.0.0.5/255.255.255.0`.
    pub fn parse(text: &str) -> Result<Self> {
        let (address, mask) = text
            .split_once('/')
            .map_or((text, None), |(a, b)| (a, Some(b)));
        let address = parse_address(address)?;
        let prefix = match mask {
            None => Some(IpNet::from(address).prefix_len()),
            Some(digits) if digits.bytes().all(|byte| byte.is_ascii_digit()) => digits.parse().ok(),
            Some(mask) => {
                (mask.parse().ok().filter(|_| address.is_ipv4())).and_then(|mask: Ipv4Addr| {
                    ipv4_mask_to_prefix(mask)
                        .or(ipv4_mask_to_prefix(!mask))
                        .ok()
                })
            }
        };
        let prefix = prefix.filter(|prefix| IpNet::new(address, *prefix).is_ok());
        let prefix = prefix.ok_or_else(|| format!("'{text}' has no valid netmask"))?;
        Ok(Self { address, prefix })
    }

    /// As [`Network::parse`], but host bits are an error.
    pub fn strict(text: &str) -> Result<Self> {
        let network = Self::parse(text)?;
        if network != network.truncated() {
            return Err(format!(
                "'{text}' has host bits set; did you mean {}?",
                network.truncated()
            )
            .into());
        }
        Ok(network)
    }

    pub fn version(self) -> u8 {
        if self.address.is_ipv4() { 4 } else { 6 }
    }

    pub fn range(self) -> IpNet {
        IpNet::new(self.address, self.prefix).unwrap_or(self.address.into())
    }

    /// The number of addresses, if an integer holds it.
    pub fn size(self) -> Option<i128> {
        let range = self.range();
        2_i128.checked_pow((range.max_prefix_len() - range.prefix_len()).into())
    }

    pub fn netmask(self) -> IpAddr {
        self.range().netmask()
    }

    #[must_use]
    pub fn truncated(self) -> Self {
        let address = self.range().network();
        Self { address, ..self }
    }

    pub fn contains(self, address: IpAddr) -> bool {
        self.range().contains(&address)
    }

    /// Whether the address is `private`, `public`, `loopback` and so on.
    pub fn is(self, class: &str) -> Result<bool> {
        let ranges = match class {
            "global" | "public" => return Ok(!self.is("private")?),
            "private" => PRIVATE,
            "reserved" => RESERVED,
            "link-local" | "link_local" | "linklocal" | "ll" => "169.254.0.0/16 fe80::/10",
            "site-local" | "site_local" | "sl" => "fec0::/10",
            "loopback" | "lo" => "127.0.0.0/8 ::1",
            "multicast" => "224.0.0.0/4 ff00::/8",
            "unspecified" => "0.0.0.0 ::",
            _ => {
                return Err(format!(
                    "`{class}` is not a class of addresses, such as private or public"
                )
                .into());
            }
        };
        Ok(ranges
            .split(' ')
            .filter_map(|range| Self::parse(range).ok())
            .any(|range| range.contains(self.address)))
    }
}

impl fmt::Display for Network {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.address, self.prefix)
    }
}

fn is(call: &Call<'_>, class: &str) -> Result<Value> {
    Ok(Network::parse(&call.text("ip_addr")?)?.is(class)?.into())
}

fn calc_net(call: &Call<'_>) -> Result<Value> {
    let text = match call.get("netmask") {
        Value::None => call.text("ip_addr")?,
        netmask => format!("{}/{netmask}", call.text("ip_addr")?),
    };
    Ok(Network::parse(&text)?.truncated().to_string().into())
}

fn convert_cidr(call: &Call<'_>) -> Result<Value> {
    let network = Network::parse(&call.text("cidr")?)?.range();
    let parts = dict! {
        "network" => network.network().to_string(),
        "netmask" => network.netmask().to_string(),
        "broadcast" => network.broadcast().to_string(),
    };
    Ok(parts.into())
}

fn ip_in_subnet(call: &Call<'_>) -> Result<Value> {
    let Ok(network) = Network::strict(&call.text("cidr")?) else {
        return Ok(false.into());
    };
    for address in call
        .get("ip_addr")
        .to_vec()
        .unwrap_or_else(|| vec![call.get("ip_addr")])
    {
        if network.contains(parse_address(&address.to_string())?) {
            return Ok(true.into());
        }
    }
    Ok(false.into())
}
