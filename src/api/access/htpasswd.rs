//! Apache's password file, read again whenever it changes.

use std::collections::HashMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use md5::{Digest, Md5};
use parking_lot::Mutex;
use rsalt_diagnostic::Diagnostic;
use sha_crypt::{PasswordVerifier, ShaCrypt};
use subtle::ConstantTimeEq;

use crate::config::file;

const APR1: &str = "$apr1$";
const SCHEMES: [&str; 6] = ["$2y$", "$2b$", "$2a$", "$5$", "$6$", APR1];
/// The cost of some schemes grows with its square.
const MAX_PASSWORD: usize = 255;

type Hashes = Arc<HashMap<String, String>>;
type Stamp = Option<(u64, u64, i64, i64)>;

pub struct Htpasswd {
    path: PathBuf,
    read: Mutex<(Stamp, Hashes)>,
}

impl Htpasswd {
    pub fn open(path: PathBuf) -> Result<Self, Diagnostic> {
        let read = Mutex::new((stamp(&path), read(&path)?));
        Ok(Self { path, read })
    }

    pub fn hash_of(&self, user: &str) -> Option<String> {
        self.hashes().get(user).cloned()
    }

    /// The user's hash, if the password is theirs. It is slow on purpose.
    pub fn check(&self, user: &str, password: &str) -> Option<String> {
        let hashes = self.hashes();
        // An unknown name takes as long as a known one.
        let hash = hashes.get(user).or_else(|| hashes.values().next())?;
        let fits = password.len() <= MAX_PASSWORD && verify(password, hash);
        (fits && hashes.contains_key(user)).then(|| hash.clone())
    }

    /// A file that has become unreadable lets nobody in.
    fn hashes(&self) -> Hashes {
        let (now, mut known) = (stamp(&self.path), self.read.lock());
        if now != known.0 {
            let hashes = read(&self.path).inspect_err(|fault| log::error!("{}", fault.summary()));
            *known = (now, hashes.unwrap_or_default());
        }
        Arc::clone(&known.1)
    }
}

fn stamp(path: &Path) -> Stamp {
    let file = path.metadata().ok()?;
    Some((file.ino(), file.size(), file.ctime(), file.ctime_nsec()))
}

fn read(path: &Path) -> Result<Hashes, Diagnostic> {
    let mut hashes = HashMap::new();
    for (number, line) in (1..).zip(file::text(path)?.lines().map(str::trim)) {
        if line.is_empty() || line.starts_with('#') {
            continue;
        }
        let is_strong = |hash: &str| SCHEMES.iter().any(|scheme| hash.starts_with(scheme));
        let Some((user, hash)) = line.split_once(':').filter(|(_, hash)| is_strong(hash)) else {
            let place = format!("{}:{number}", path.display());
            let fault = format!("{place}: expected NAME:HASH, with bcrypt, SHA-2 crypt or apr1");
            return Err(Diagnostic::error(fault).hint("set the password with `htpasswd -B`"));
        };
        hashes.entry(user.to_owned()).or_insert(hash.to_owned());
    }
    Ok(Arc::new(hashes))
}

fn verify(password: &str, hash: &str) -> bool {
    if let Some(rest) = hash.strip_prefix(APR1) {
        let (salt, digest) = rest.split_once('$').unwrap_or_default();
        apr1(password.as_bytes(), salt.as_bytes())
            .ct_eq(digest.as_bytes())
            .into()
    } else if hash.starts_with("$2") {
        bcrypt::verify(password, hash).unwrap_or(false)
    } else {
        let checked = ShaCrypt::default().verify_password(password.as_bytes(), hash);
        checked.is_ok()
    }
}

/// What `htpasswd` makes with no flag.
fn apr1(password: &[u8], salt: &[u8]) -> Vec<u8> {
    const DIGITS: &[u8; 64] = b"./0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
    const ORDER: [usize; 16] = [12, 6, 0, 13, 7, 1, 14, 8, 2, 15, 9, 3, 5, 10, 4, 11];
    let inner = Md5::digest([password, salt, password].concat());
    let mut first = [password, APR1.as_bytes(), salt].concat();
    first.extend(inner.iter().cycle().take(password.len()));
    let bits = std::iter::successors(Some(password.len()), |len| Some(len >> 1));
    let bits = bits.take_while(|len| *len > 0);
    first.extend(bits.map(|len| if len & 1 == 1 { 0 } else { password[0] }));
    let digest = (0..1000).fold(Md5::digest(first), |last, round| {
        let unless_divides = |by: i32, bytes| if round % by == 0 { &[][..] } else { bytes };
        let mut parts = [
            &last[..],
            unless_divides(3, salt),
            unless_divides(7, password),
            password,
        ];
        if round % 2 == 1 {
            parts.swap(0, 3);
        }
        Md5::digest(parts.concat())
    });
    let packed = u128::from_le_bytes(ORDER.map(|place| digest[place]));
    Vec::from_iter((0..22).map(|place| DIGITS[(packed >> (6 * place)) as usize & 63]))
}
