//! What every kind of store must do with the API's logins.

use super::*;
use crate::jobs::store::logins::LOGINS_PER_USER;

pub async fn old_logins_make_way(store: &Store) {
    let login = |name: &str, start: i64, expiry| StoredLogin {
        digest: format!("{name}{start}"),
        name: name.to_owned(),
        start,
        expiry,
        proof: vec![0, 1],
    };
    let has = |digest| store.login(digest).unwrap().is_some();
    for early in [
        login("brief", 0, 5),
        login("bob", 0, 9000),
        login("ada", 0, 9000),
    ] {
        store.add_login(early).await.unwrap();
    }
    let many = (1..LOGINS_PER_USER).map(|start| store.add_login(login("ada", start, 9000)));
    futures_util::future::try_join_all(many).await.unwrap();
    assert_eq!(["brief0", "ada0"].map(has), [false, true]);
    store.add_login(login("ada", 5000, 9000)).await.unwrap();
    store.end_login("ada2".into()).await.unwrap();
    assert_eq!(["ada0", "ada1", "ada2"].map(has), [false, true, false]);
    assert_eq!(store.login("bob0").unwrap(), Some(login("bob", 0, 9000)));
}
