//! The keys that apt's sources are signed with. They are kept as files, since `apt-key` is gone
//! from current releases.

use std::path::{Path, PathBuf};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use sha2::{Digest, Sha256};

use super::apt_sources::Source;
use super::{Definition, write_public};
use crate::host::{fs, http, scratch};
use crate::modules::file::source::Origin;
use crate::prelude::*;

/// apt trusts the keys in here for every source that has no `signed-by`.
const TRUSTED: &str = "/etc/apt/trusted.gpg.d";

const ARMOR_START: &str = "-----BEGIN PGP PUBLIC KEY BLOCK-----";

enum KeyOrigin {
    Url(String),
    Text(String),
    Server { address: String, ids: Vec<String> },
}

pub struct Key {
    origin: KeyOrigin,
    /// The source's `signed-by` file.
    keyring: Option<PathBuf>,
    /// With `aptkey`, a `signed-by` file that is there belongs to someone else.
    replaces_keyring: bool,
}

impl Key {
    pub fn of(definition: &Definition, source: &Source) -> Result<Option<Self>> {
        let from_server = !definition.keyid.is_empty() || definition.keyserver.is_some();
        let origin = match (&definition.key_url, &definition.key_text, from_server) {
            (None, None, false) => return Ok(None),
            (Some(_), Some(_), _) => {
                bail!("You may not use both \"key_url\" and \"key_text\" argument.")
            }
            (Some(_), _, true) => {
                bail!("You may not use both \"keyid\"/\"keyserver\" and \"key_url\" argument.")
            }
            (_, Some(_), true) => {
                bail!("You may not use both \"keyid\"/\"keyserver\" and \"key_text\" argument.")
            }
            (Some(url), ..)
                if url.trim().starts_with("http:") && !definition.allow_insecure_key =>
            {
                bail!("Cannot have 'key_url' using http with 'allow_insecure_key' set to False")
            }
            (Some(url), ..) => KeyOrigin::Url(url.trim().to_owned()),
            (_, Some(text), _) => KeyOrigin::Text(text.clone()),
            (None, None, true) => match &definition.keyserver {
                Some(address) if !definition.keyid.is_empty() => {
                    let ids = definition
                        .keyid
                        .iter()
                        .map(|id| key_id(id))
                        .collect::<Result<_>>()?;
                    KeyOrigin::Server {
                        address: address.clone(),
                        ids,
                    }
                }
                _ => bail!("both keyserver and keyid options required."),
            },
        };
        let keyring = source
            .option("signed-by")
            .filter(|it| it.starts_with('/') && !it.contains(','));
        if keyring.is_none() && !definition.aptkey {
            bail!("With 'aptkey: False', the source needs the option signed-by=FILE");
        }
        Ok(Some(Self {
            origin,
            keyring: keyring.map(PathBuf::from),
            replaces_keyring: !definition.aptkey,
        }))
    }

    pub fn missing_keyring(&self) -> Option<&Path> {
        self.keyring.as_deref().filter(|keyring| !keyring.exists())
    }

    pub fn install(&self, host: &Changer) -> Result<()> {
        if self.keyring.is_some() && self.missing_keyring().is_none() && !self.replaces_keyring {
            return Ok(());
        }
        let keys = self.fetch(host)?;
        let Some(keyring) = &self.keyring else {
            return keys
                .iter()
                .try_for_each(|(name, packets)| write_public(host, &trusted_file(name), packets));
        };
        let packets: Vec<u8> = keys.into_iter().flat_map(|(_, packets)| packets).collect();
        match keyring.extension() == Some("asc".as_ref()) {
            true => write_public(host, keyring, armor(&packets).as_bytes()),
            false => write_public(host, keyring, &packets),
        }
    }

    /// Binary keys, each with a name for its file.
    fn fetch(&self, host: &Host) -> Result<Vec<(String, Vec<u8>)>> {
        let packets = match &self.origin {
            KeyOrigin::Server { address, ids } => {
                return ids
                    .iter()
                    .map(|id| Ok((id.clone(), receive(host, address, id)?)))
                    .collect();
            }
            KeyOrigin::Text(text) => dearmor(text.as_bytes()).explain(|| "key_text")?,
            KeyOrigin::Url(url) => {
                let origin = Origin::new(host, url)?;
                dearmor(&fs::read(&*origin.fetch(host)?)?).explain(|| &origin)?
            }
        };
        Ok(vec![(hex::encode(&Sha256::digest(&packets)[..8]), packets)])
    }
}

fn trusted_file(name: &str) -> PathBuf {
    Path::new(TRUSTED).join(format!("pkgrepo-{name}.gpg"))
}

fn key_id(text: &str) -> Result<String> {
    let id = text
        .trim_start_matches("0x")
        .replace(' ', "")
        .to_uppercase();
    if id.len() < 8 || !id.bytes().all(|byte| byte.is_ascii_hexdigit()) {
        bail!("'{text}' is not a key ID: give 8 or more hexadecimal digits, in quotes");
    }
    Ok(id)
}

fn receive(host: &Host, server: &str, id: &str) -> Result<Vec<u8>> {
    if host.which("gpg").is_none() {
        bail!("Getting a key from a keyserver needs gpg: install gnupg first, or use key_url");
    }
    let home = scratch::folder().explain(|| "Cannot make a temporary folder")?;
    let gpg = || {
        host.command("gpg").env("GNUPGHOME", home.path()).args([
            "--batch",
            "--keyserver-options",
            "honor-http-proxy",
        ])
    };
    if server.contains(['\n', '\r']) {
        bail!("'keyserver' cannot hold a line break");
    }
    // The address may hold a login.
    let settings = format!("keyserver {server}\n");
    let config = home.path().join("gpg.conf");
    scratch::write(config, settings.as_bytes(), fs::Perms::KEEP).explain(|| "Cannot set up gpg")?;
    let received = gpg().args(["--recv-keys", id]).read();
    let exported = received.and_then(|_| gpg().args(["--export", id]).run_bytes());
    // gpg leaves its helpers running.
    host.command("gpgconf")
        .env("GNUPGHOME", home.path())
        .args(["--kill", "all"])
        .run()
        .ok();
    let packets = exported.explain(|| "Error: key retrieval failed")?.stdout;
    if packets.is_empty() {
        let server = http::redact(server);
        bail!("Error: key retrieval failed: {server} sent no usable key {id}");
    }
    Ok(packets)
}

/// Removes a key that a state, or `apt-key`, added by its ID.
pub fn remove(host: &Changer, id: &str) -> Result<()> {
    let id = key_id(id)?;
    if !host.remove(trusted_file(&id))? && host.which("apt-key").is_some() {
        host.command("apt-key").args(["del", &id]).read()?;
    }
    Ok(())
}

/// The binary form of keys that are given in either form.
fn dearmor(content: &[u8]) -> Result<Vec<u8>> {
    let text = String::from_utf8_lossy(content);
    let mut packets = Vec::new();
    for block in text.split(ARMOR_START).skip(1) {
        let body = block
            .lines()
            .map(str::trim)
            .take_while(|line| !line.starts_with(['=', '-']));
        let encoded: String = body.filter(|line| !line.contains(':')).collect();
        packets.extend(
            BASE64_STANDARD
                .decode(encoded)
                .explain(|| "the key is damaged")?,
        );
    }
    let packets = if packets.is_empty() {
        content.to_vec()
    } else {
        packets
    };
    // The first packet must be a public key, in the old or the new framing.
    match packets.first() {
        Some(0x98..=0x9b | 0xc6) => Ok(packets),
        _ => bail!("this is not an OpenPGP public key"),
    }
}

fn armor(packets: &[u8]) -> String {
    let mut sum: u32 = 0xb7_04ce;
    for byte in packets {
        sum ^= u32::from(*byte) << 16;
        for _ in 0..8 {
            sum = (sum << 1) ^ if sum & 0x80_0000 == 0 { 0 } else { 0x186_4cfb };
        }
    }
    let body: String = packets
        .chunks(48)
        .map(|chunk| BASE64_STANDARD.encode(chunk) + "\n")
        .collect();
    let sum = BASE64_STANDARD.encode(&sum.to_be_bytes()[1..]);
    format!("{ARMOR_START}\n\n{body}={sum}\n-----END PGP PUBLIC KEY BLOCK-----\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn armor_comes_off_however_the_file_was_saved() {
        let packets: Vec<u8> = [0x99].into_iter().chain(0..100).collect();
        let saved = format!(
            "\u{feff}{}",
            armor(&packets)
                .replacen("\n\n", "\nComment: a key\n\n", 1)
                .replace('\n', "\r\n")
        );
        assert_eq!(dearmor(saved.as_bytes()).unwrap(), packets);
        assert_eq!(dearmor(&packets).unwrap(), packets);
        assert!(dearmor(b"<html>Not found</html>").is_err());
    }
}
