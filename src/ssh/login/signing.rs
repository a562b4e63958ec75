//! Signs logins with a private key.
//!
//! russh can sign a request outright, which saves a round trip, but its RSA takes about four
//! times the CPU of ring's. So an RSA key signs outright now and then, and by ring in a rush.

use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use ring::signature::{RSA_PKCS1_SHA256, RSA_PKCS1_SHA512, RsaEncoding, RsaKeyPair};
use russh::keys::signature::Signer;
use russh::keys::ssh_encoding::Encode;
use russh::keys::ssh_key::Signature;
use russh::keys::{Algorithm, HashAlg, PrivateKey, PublicKey, pkcs8};

const SLOW_SIGNATURE_GAP: Duration = Duration::from_millis(30);

pub struct SigningKey {
    key: Arc<PrivateKey>,
    /// `None` for other types of key, and for sizes that ring does not take.
    fast_rsa: OnceLock<Option<RsaKeyPair>>,
    last_outright: parking_lot::Mutex<Option<Instant>>,
}

impl SigningKey {
    pub fn new(key: PrivateKey) -> Arc<Self> {
        Arc::new(Self {
            key: Arc::new(key),
            fast_rsa: OnceLock::new(),
            last_outright: None.into(),
        })
    }

    pub fn public_key(&self) -> &PublicKey {
        self.key.public_key()
    }

    /// The key for russh to sign with, unless [`Self::append_signature`] is the better way now.
    pub fn for_outright_use(&self) -> Option<Arc<PrivateKey>> {
        let mut last = self.last_outright.lock();
        if last.is_some_and(|last| last.elapsed() < SLOW_SIGNATURE_GAP) && self.fast_rsa().is_some()
        {
            return None;
        }
        *last = Some(Instant::now());
        Some(self.key.clone())
    }

    pub fn append_signature(
        &self,
        hash: Option<HashAlg>,
        mut data: Vec<u8>,
    ) -> Result<Vec<u8>, russh::Error> {
        let signature: Signature = match (self.sign_fast(hash, &data), self.key.key_data().rsa()) {
            (Some(signature), _) => signature,
            (None, Some(pair)) => (pair, hash).try_sign(&data)?,
            (None, None) => self.key.try_sign(&data)?,
        };
        signature.encode_prefixed(&mut data)?;
        Ok(data)
    }

    fn sign_fast(&self, hash: Option<HashAlg>, data: &[u8]) -> Option<Signature> {
        let padding: &dyn RsaEncoding = match hash? {
            HashAlg::Sha256 => &RSA_PKCS1_SHA256,
            HashAlg::Sha512 => &RSA_PKCS1_SHA512,
            _ => return None,
        };
        let pair = self.fast_rsa()?;
        let mut signature = vec![0; pair.public().modulus_len()];
        pair.sign(
            padding,
            &ring::rand::SystemRandom::new(),
            data,
            &mut signature,
        )
        .ok()?;
        Signature::new(Algorithm::Rsa { hash }, signature).ok()
    }

    fn fast_rsa(&self) -> Option<&RsaKeyPair> {
        let convert = || {
            self.key.key_data().rsa()?;
            RsaKeyPair::from_pkcs8(&pkcs8::encode_pkcs8(&self.key).ok()?).ok()
        };
        self.fast_rsa.get_or_init(convert).as_ref()
    }
}

#[cfg(test)]
mod tests {
    use rand::SeedableRng;
    use russh::keys::ssh_key::private::RsaKeypair;

    use super::*;

    #[test]
    fn ring_gives_the_signatures_that_russh_gives() {
        let pair = RsaKeypair::random(&mut rand::rngs::StdRng::seed_from_u64(1), 2048).unwrap();
        let key = SigningKey::new(pair.clone().into());
        for hash in [Some(HashAlg::Sha256), Some(HashAlg::Sha512)] {
            assert_eq!(
                key.sign_fast(hash, b"login"),
                Some((&pair, hash).try_sign(b"login").unwrap())
            );
        }
    }
}
