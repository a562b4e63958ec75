//! The part of a store through which API servers share their logins.

use futures_util::future::BoxFuture;

use super::Result;

/// Past this, a user's oldest login ends.
pub const LOGINS_PER_USER: i64 = 1000;

/// It holds no token, and the store is not trusted with any of it: `proof` covers the rest.
#[derive(Clone, Debug, PartialEq)]
pub struct StoredLogin {
    /// Of the token.
    pub digest: String,
    pub name: String,
    /// In microseconds.
    pub start: i64,
    pub expiry: i64,
    pub proof: Vec<u8>,
}

pub trait LoginStore {
    /// Also drops the logins that had expired by its start, and its user's oldest past the limit.
    fn add_login(&self, login: StoredLogin) -> BoxFuture<'_, Result<()>>;
    fn login(&self, digest: &str) -> Result<Option<StoredLogin>>;
    /// It survives a power cut.
    fn end_login(&self, digest: String) -> BoxFuture<'_, Result<()>>;
}
