//! Questions to the kernel's routing tables. They need no `ip` program.

use std::io;
use std::net::IpAddr;

use rustix::net::{self, AddressFamily, RecvFlags, SendFlags, SocketFlags, SocketType};

const MESSAGE_HEADER: usize = 16;
const ATTRIBUTE_HEADER: usize = 4;

/// One link, address or route: a fixed header, then attributes.
pub(super) struct Record {
    pub header: Vec<u8>,
    attributes: Vec<(u16, Vec<u8>)>,
}

pub(super) fn word(bytes: &[u8], offset: usize) -> Option<u32> {
    Some(u32::from_ne_bytes(*bytes.get(offset..)?.first_chunk()?))
}

fn half_word(bytes: &[u8], offset: usize) -> Option<u16> {
    Some(u16::from_ne_bytes(*bytes.get(offset..)?.first_chunk()?))
}

pub(super) fn address(bytes: &[u8]) -> Option<IpAddr> {
    let short = <[u8; 4]>::try_from(bytes).map(IpAddr::from);
    short
        .or_else(|_| <[u8; 16]>::try_from(bytes).map(IpAddr::from))
        .ok()
}

impl Record {
    pub(super) fn parse(body: &[u8], header_length: usize) -> Option<Self> {
        let (header, mut rest) = body.split_at_checked(header_length)?;
        let mut attributes = Vec::new();
        while let Some(length) = half_word(rest, 0).map(usize::from) {
            attributes.push((
                half_word(rest, 2)?,
                rest.get(ATTRIBUTE_HEADER..length)?.to_vec(),
            ));
            rest = rest.get(length.next_multiple_of(4)..).unwrap_or_default();
        }
        Some(Self {
            header: header.to_vec(),
            attributes,
        })
    }

    pub(super) fn bytes(&self, kind: u16) -> Option<&[u8]> {
        self.attributes
            .iter()
            .find(|(found, _)| *found == kind)
            .map(|(_, bytes)| bytes.as_slice())
    }

    pub(super) fn text(&self, kind: u16) -> Option<String> {
        Some(
            String::from_utf8_lossy(self.bytes(kind)?)
                .trim_end_matches('\0')
                .to_owned(),
        )
    }

    pub(super) fn number(&self, kind: u16) -> Option<u32> {
        word(self.bytes(kind)?, 0)
    }

    pub(super) fn address(&self, kind: u16) -> Option<IpAddr> {
        address(self.bytes(kind)?)
    }
}

/// Sends a request that starts with the fixed `header` of its kind, and passes each record of the
/// answer to `read`. Without an attribute it asks for the whole table.
pub(super) fn ask<T>(
    kind: u16,
    header: &[u8],
    attribute: Option<(u16, &[u8])>,
    mut read: impl FnMut(&Record) -> Option<T>,
) -> io::Result<Vec<T>> {
    let socket = net::socket_with(
        AddressFamily::NETLINK,
        SocketType::RAW,
        SocketFlags::CLOEXEC,
        None,
    )?;
    net::send(
        &socket,
        &request(kind, header, attribute),
        SendFlags::empty(),
    )?;
    let (mut found, mut buffer) = (Vec::new(), vec![0; 64 << 10]);
    loop {
        let (received, _) =
            rustix::io::retry_on_intr(|| net::recv(&socket, &mut buffer[..], RecvFlags::empty()))?;
        let mut rest = &buffer[..received];
        while let Some(length) = word(rest, 0).map(|length| length as usize) {
            let body = rest
                .get(MESSAGE_HEADER..length)
                .ok_or(io::ErrorKind::InvalidData)?;
            match half_word(rest, 4).map(i32::from) {
                Some(libc::NLMSG_DONE) => return Ok(found),
                Some(libc::NLMSG_ERROR) => {
                    return Err(io::Error::from_raw_os_error(
                        -word(body, 0).unwrap_or(0).cast_signed(),
                    ));
                }
                _ => found.extend(
                    Record::parse(body, header.len())
                        .as_ref()
                        .and_then(&mut read),
                ),
            }
            rest = rest.get(length.next_multiple_of(4)..).unwrap_or_default();
        }
        if attribute.is_some() {
            return Ok(found);
        }
    }
}

fn request(kind: u16, header: &[u8], attribute: Option<(u16, &[u8])>) -> Vec<u8> {
    let mut body = header.to_vec();
    let mut flags = libc::NLM_F_REQUEST;
    match attribute {
        Some((kind, bytes)) => {
            let length = (ATTRIBUTE_HEADER + bytes.len()) as u16;
            body.extend([&length.to_ne_bytes(), &kind.to_ne_bytes(), bytes].concat());
        }
        None => flags |= libc::NLM_F_DUMP,
    }
    let length = (MESSAGE_HEADER + body.len()) as u32;
    let sequence_and_sender = [0; 8];
    [
        &length.to_ne_bytes()[..],
        &kind.to_ne_bytes(),
        &(flags as u16).to_ne_bytes(),
        &sequence_and_sender,
        &body,
    ]
    .concat()
}
