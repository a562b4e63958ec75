//! The cluster key, and what it does: it seals, signs and names what goes into a database that is
//! not trusted. Each use is bound to a purpose and a context, so nothing serves in another's place.

mod key_file;

use std::fmt;

use ring::aead::{AES_256_GCM, Aad, LessSafeKey, Nonce, UnboundKey};
use ring::hmac;
use subtle::ConstantTimeEq;

const FINGERPRINT: usize = 8;
const SALT: usize = 24;

/// The secret that a cluster's submitters and workers share.
#[derive(Clone)]
pub struct ClusterKey {
    root: hmac::Key,
    fingerprint: [u8; FINGERPRINT],
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum SealError {
    #[error(
        "it was sealed with another cluster key (fingerprint {theirs}; this machine's is {ours}). \
         Give every machine the same cluster_key_file"
    )]
    OtherKey { theirs: String, ours: String },
    #[error("it was altered in the database, or put in the place of another")]
    Altered,
}

impl ClusterKey {
    pub fn from_bytes(bytes: [u8; 32]) -> Self {
        let mut key = Self {
            root: hmac::Key::new(hmac::HMAC_SHA256, &bytes),
            fingerprint: [0; FINGERPRINT],
        };
        let derived = key.derive("fingerprint", "", &[], &[]);
        key.fingerprint.copy_from_slice(&derived[..FINGERPRINT]);
        key
    }

    /// Tells keys apart, and tells nothing of them.
    pub fn fingerprint(&self) -> String {
        hex::encode(self.fingerprint)
    }

    /// The fingerprint, a random salt, then the ciphertext and its tag.
    pub fn seal(&self, purpose: &str, context: &[&str], plain: &[u8]) -> Vec<u8> {
        let salt: [u8; SALT] = rand::random();
        let mut sealed = [&self.fingerprint, &salt[..], plain].concat();
        let (cipher, nonce) = self.cipher(purpose, context, &salt);
        let text = &mut sealed[FINGERPRINT + SALT..];
        let tag = cipher.seal_in_place_separate_tag(nonce, Aad::empty(), text);
        sealed.extend(tag.expect("AES-GCM takes 64 GiB").as_ref());
        sealed
    }

    pub fn open(
        &self,
        purpose: &str,
        context: &[&str],
        sealed: &[u8],
    ) -> Result<Vec<u8>, SealError> {
        let (theirs, rest) = (sealed.split_at_checked(FINGERPRINT)).ok_or(SealError::Altered)?;
        let (salt, text) = rest.split_at_checked(SALT).ok_or(SealError::Altered)?;
        if theirs != self.fingerprint {
            let (theirs, ours) = (hex::encode(theirs), self.fingerprint());
            return Err(SealError::OtherKey { theirs, ours });
        }
        let (cipher, nonce) = self.cipher(purpose, context, salt);
        let mut text = text.to_vec();
        let plain = cipher.open_in_place(nonce, Aad::empty(), &mut text);
        let length = plain.or(Err(SealError::Altered))?.len();
        text.truncate(length);
        Ok(text)
    }

    /// For what may be read, but not forged.
    pub fn mac(&self, purpose: &str, context: &[&str], bytes: &[u8]) -> [u8; 32] {
        self.derive("mac", purpose, context, bytes)
    }

    pub fn verify(&self, purpose: &str, context: &[&str], bytes: &[u8], mac: &[u8]) -> bool {
        self.mac(purpose, context, bytes).ct_eq(mac).into()
    }

    /// A name for some content, by which nobody without the key can confirm a guess at it.
    pub fn digest(&self, bytes: &[u8]) -> [u8; 32] {
        self.derive("digest", "", &[], bytes)
    }

    /// Each seal has a key of its own, so the nonce may be fixed, and there is no limit to how
    /// many one cluster key makes.
    fn cipher(&self, purpose: &str, context: &[&str], salt: &[u8]) -> (LessSafeKey, Nonce) {
        let key = UnboundKey::new(&AES_256_GCM, &self.derive("seal", purpose, context, salt));
        let key = LessSafeKey::new(key.expect("SHA-256 gives as many bytes as AES-256 takes"));
        (key, Nonce::assume_unique_for_key([0; 12]))
    }

    fn derive(&self, kind: &str, purpose: &str, context: &[&str], bytes: &[u8]) -> [u8; 32] {
        let mut state = hmac::Context::with_key(&self.root);
        state.update(&(context.len() as u64).to_be_bytes());
        for word in [kind, purpose].iter().chain(context) {
            state.update(&(word.len() as u64).to_be_bytes());
            state.update(word.as_bytes());
        }
        state.update(bytes);
        let mut derived = [0; 32];
        derived.copy_from_slice(state.sign().as_ref());
        derived
    }
}

impl fmt::Debug for ClusterKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "ClusterKey({})", self.fingerprint())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_seal_opens_only_unchanged_and_in_its_own_place() {
        let key = ClusterKey::from_bytes([1; 32]);
        let sealed = key.seal("turn", &["run", "web1"], b"hunter2");
        assert_eq!(
            key.open("turn", &["run", "web1"], &sealed).unwrap(),
            b"hunter2"
        );
        assert_ne!(key.seal("turn", &["run", "web1"], b"hunter2"), sealed);
        let elsewhere: [(&str, &[&str]); 4] = [
            ("letter", &["run", "web1"]),
            ("turn", &["run", "web2"]),
            ("turn", &["runweb", "1"]),
            ("turn", &["run", "web1", ""]),
        ];
        for (purpose, context) in elsewhere {
            assert_eq!(key.open(purpose, context, &sealed), Err(SealError::Altered));
        }
        for at in 0..sealed.len() {
            let mut edited = sealed.clone();
            edited[at] ^= 1;
            assert!(key.open("turn", &["run", "web1"], &edited).is_err());
            assert!(key.open("turn", &["run", "web1"], &sealed[..at]).is_err());
        }
    }

    #[test]
    fn another_key_is_named_and_signs_otherwise() {
        let [key, other] = [[1; 32], [2; 32]].map(ClusterKey::from_bytes);
        let (theirs, ours) = (key.fingerprint(), other.fingerprint());
        assert_eq!(
            other.open("turn", &[], &key.seal("turn", &[], b"")),
            Err(SealError::OtherKey { theirs, ours })
        );
        let mac = key.mac("job", &["1"], b"spec");
        assert!(key.verify("job", &["1"], b"spec", &mac));
        assert!(!key.verify("job", &["2"], b"spec", &mac));
        assert!(!key.verify("job", &["1"], b"spec", &[]));
        assert!(!other.verify("job", &["1"], b"spec", &mac));
        assert_ne!(key.digest(b"top.sls"), other.digest(b"top.sls"));
    }
}
