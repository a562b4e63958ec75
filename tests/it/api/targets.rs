//! Targets that name unknown hosts, or need grains.

use rsalt_testkit::{Host, Site, client_key};
use serde_json::json;

use super::Api;

#[test]
fn only_hosts_in_a_users_reach_are_asked_for_grains_or_named() {
    let host = Host::busybox();
    let mut site = Site::new(&[]);
    site.add("web1", &host, json!({})).add_entry(
        "db1",
        json!({"host": "127.0.0.1", "port": 1, "priv": client_key()}),
    );
    let api = Api::of(&site);
    let outcomes = |user, kind, target| {
        let token = api.login(user);
        let job = json!({"tgt": target, "tgt_type": kind, "fun": "test.ping"});
        api.outcomes(&token, &api.submit(&token, job))
    };
    assert_eq!(
        outcomes("webmaster", "grain", "kernel:Linux"),
        json!({"web1": "ok"})
    );
    assert_eq!(
        outcomes("admin", "grain", "kernel:Linux"),
        json!({"web1": "ok", "db1": "not-connected"})
    );
    assert_eq!(
        outcomes("admin", "list", "web1,wbe2"),
        json!({"web1": "ok", "wbe2": "not-connected"})
    );
}
