//! The algorithms we offer, and options such as `Ciphers=+aes128-cbc` that change them.

use russh::keys::{Algorithm, HashAlg};
use russh::{Preferred, cipher, kex, mac};

use super::file::Chosen;
use super::matches_list;
use crate::ssh::error::Result;

struct Family {
    option: &'static str,
    /// Best first.
    usual: &'static str,
    /// Weak, and offered only on request.
    old: &'static str,
}

const KEX: Family = Family {
    option: "kexalgorithms",
    usual: "mlkem768x25519-sha256 curve25519-sha256 curve25519-sha256@libssh.org ecdh-sha2-nistp256 \
        ecdh-sha2-nistp384 ecdh-sha2-nistp521 diffie-hellman-group16-sha512 \
        diffie-hellman-group-exchange-sha256 diffie-hellman-group18-sha512 diffie-hellman-group14-sha256",
    old: "diffie-hellman-group14-sha1 diffie-hellman-group-exchange-sha1 diffie-hellman-group1-sha1",
};
const CIPHERS: Family = Family {
    option: "ciphers",
    usual: "aes256-gcm@openssh.com chacha20-poly1305@openssh.com aes128-gcm@openssh.com aes256-ctr \
        aes192-ctr aes128-ctr",
    old: "aes256-cbc aes192-cbc aes128-cbc",
};
const MACS: Family = Family {
    option: "macs",
    usual: "hmac-sha2-256-etm@openssh.com hmac-sha2-512-etm@openssh.com hmac-sha2-256 hmac-sha2-512",
    old: "hmac-sha1-etm@openssh.com hmac-sha1",
};
const HOST_KEYS: Family = Family {
    option: "hostkeyalgorithms",
    usual: "ssh-ed25519 ecdsa-sha2-nistp256 ecdsa-sha2-nistp384 ecdsa-sha2-nistp521 rsa-sha2-512 \
        rsa-sha2-256 sk-ssh-ed25519@openssh.com sk-ecdsa-sha2-nistp256@openssh.com \
        ssh-ed25519-cert-v01@openssh.com ecdsa-sha2-nistp256-cert-v01@openssh.com \
        ecdsa-sha2-nistp384-cert-v01@openssh.com ecdsa-sha2-nistp521-cert-v01@openssh.com \
        rsa-sha2-512-cert-v01@openssh.com rsa-sha2-256-cert-v01@openssh.com \
        sk-ssh-ed25519-cert-v01@openssh.com sk-ecdsa-sha2-nistp256-cert-v01@openssh.com",
    old: "ssh-rsa ssh-rsa-cert-v01@openssh.com",
};
const USER_KEYS: Family = Family {
    option: "pubkeyacceptedalgorithms",
    ..HOST_KEYS
};
const AUTHORITIES: Family = Family {
    option: "casignaturealgorithms",
    ..HOST_KEYS
};

impl Family {
    fn implemented(&self) -> impl Iterator<Item = &'static str> + use<> {
        self.usual.split(' ').chain(self.old.split(' '))
    }

    /// Names that we lack are left out: a narrower offer is never less safe.
    fn choose(&self, chosen: &Chosen) -> Result<Names> {
        let usual = self.usual.split(' ');
        let Some(directive) = chosen.first(self.option) else {
            return Ok(Names(usual.collect()));
        };
        let word = directive.word()?;
        let patterns = word.trim_start_matches(['+', '-', '^']).split(',');
        let named = patterns.clone().flat_map(|pattern| {
            self.implemented()
                .filter(move |name| matches_list([pattern], name))
        });
        let names: indexmap::IndexSet<_> = match word.chars().next() {
            Some('+') => usual.chain(named).collect(),
            Some('^') => named.chain(usual).collect(),
            Some('-') => usual
                .filter(|name| !matches_list(patterns.clone(), name))
                .collect(),
            _ => named.collect(),
        };
        if names.is_empty() {
            return Err(super::keywords::unsupported(directive, &word));
        }
        Ok(Names(names.into_iter().collect()))
    }
}

pub fn is_implemented(option: &str, name: &str) -> bool {
    let families = [KEX, CIPHERS, MACS, HOST_KEYS];
    families.iter().any(|family| {
        family.option.eq_ignore_ascii_case(option) && family.implemented().any(|ours| ours == name)
    })
}

pub struct Names(Vec<&'static str>);

impl Names {
    pub fn allows(&self, name: &str) -> bool {
        self.0.contains(&name)
    }

    /// The hashes of the RSA signatures, best first. `None` is SHA-1.
    pub fn rsa_hashes(&self) -> impl Iterator<Item = Option<HashAlg>> {
        self.0.iter().filter_map(
            |name| match name.trim_end_matches("-cert-v01@openssh.com") {
                "rsa-sha2-512" => Some(Some(HashAlg::Sha512)),
                "rsa-sha2-256" => Some(Some(HashAlg::Sha256)),
                "ssh-rsa" => Some(None),
                _ => None,
            },
        )
    }

    fn parsed<T: TryFrom<&'static str>>(&self) -> Vec<T> {
        self.0
            .iter()
            .filter_map(|&name| name.try_into().ok())
            .collect()
    }
}

pub struct Algorithms {
    kex: Names,
    ciphers: Names,
    macs: Names,
    host_keys: Names,
    pub user_keys: Names,
    pub authorities: Names,
}

impl Algorithms {
    pub fn choose(chosen: &Chosen) -> Result<Self> {
        Ok(Self {
            kex: KEX.choose(chosen)?,
            ciphers: CIPHERS.choose(chosen)?,
            macs: MACS.choose(chosen)?,
            host_keys: HOST_KEYS.choose(chosen)?,
            user_keys: USER_KEYS.choose(chosen)?,
            authorities: AUTHORITIES.choose(chosen)?,
        })
    }

    /// A host has several keys and shows one, so the types that we can check come first.
    pub fn offer(&self, is_known: impl Fn(&Algorithm) -> bool, knows_authority: bool) -> Preferred {
        let signatures = || {
            HOST_KEYS
                .implemented()
                .filter(|name| !name.contains('@'))
                .filter_map(|name| Algorithm::new(name).ok())
        };
        let plain = |name: &&str| signatures().find(|algorithm| algorithm.as_str() == *name);
        let certified =
            |name: &&str| signatures().find(|algorithm| algorithm.to_certificate_type() == *name);
        let mut keys: Vec<_> = self.host_keys.0.iter().filter_map(plain).collect();
        keys.sort_by_key(|algorithm| !is_known(algorithm));
        let wants_certificate = knows_authority || keys.is_empty();
        let mut exchanges = self.kex.parsed::<kex::Name>();
        exchanges.extend([
            kex::EXTENSION_SUPPORT_AS_CLIENT,
            kex::EXTENSION_OPENSSH_STRICT_KEX_AS_CLIENT,
        ]);
        Preferred {
            kex: exchanges.into(),
            key: keys.into(),
            host_key_certificates: self
                .host_keys
                .0
                .iter()
                .filter(|_| wants_certificate)
                .filter_map(certified)
                .collect(),
            cipher: self.ciphers.parsed::<cipher::Name>().into(),
            mac: self.macs.parsed::<mac::Name>().into(),
            ..Preferred::DEFAULT
        }
    }
}
