//! Logins that outlast a server, and several servers on one store.

use std::thread::{scope, sleep};
use std::time::Duration;

use rsalt_testkit::{Host, Postgres, Site};
use serde_json::{Value, json};

use super::{Api, configure};

#[test]
fn a_restart_logs_nobody_out_and_nobody_back_in() {
    let site = Site::new(&[]);
    let api = Api::of(&site);
    let [stays, leaves] = ["admin"; 2].map(|user| api.login(user));
    api.post(&leaves, "/logout", json!({})).is(200);
    drop(api);
    let api = Api::start(&site);
    assert_eq!(api.get(&stays, "/me").is(200)["user"], "admin");
    api.get(&leaves, "/me").is(401);
}

fn wait_for(api: &Api, token: &str, jid: &str, is_there: impl Fn(&Value) -> bool) {
    let path = format!("/jobs/{jid}/report");
    for _ in 0..600 {
        if is_there(&api.get(token, &path).is(200)) {
            return;
        }
        sleep(Duration::from_millis(50));
    }
    panic!("{:?}", api.get(token, &path));
}

#[test]
fn two_servers_share_logins_keys_and_jobs() {
    let (host, db) = (Host::busybox(), Postgres::shared());
    let [site, other_site] = [(); 2].map(|()| {
        let mut site = Site::new(&[]);
        site.add("a", &host, json!({})).add("b", &host, json!({}));
        site.append("master", &format!("job_store: {}\n", db.url()));
        configure(&site);
        site
    });
    let passwords = std::fs::read_to_string(site.path("htpasswd")).unwrap();
    other_site.write("htpasswd", &passwords);
    let one = Api::start(&site);
    let token = one.login("admin");

    // A server that starts leaves alone what another is running, and can steer it.
    let staged = json!({"tgt": "*", "fun": "test.ping", "batch": [1, 1], "pause": true});
    let jid = one.submit(&token, staged);
    wait_for(&one, &token, &jid, |it| it["Paused"]["stage"] == 2);
    let other = Api::start(&other_site);
    wait_for(&other, &token, &jid, |it| {
        it["Paused"]["minions"] == json!(["b"])
    });
    let go_on = format!("/jobs/{jid}/continue");
    other.post(&token, &go_on, json!({"stage": 3})).is(409);
    assert_eq!(other.post(&token, &go_on, json!({"stage": 2})).0 / 100, 2);
    assert_eq!(other.outcomes(&token, &jid), json!({"a": "ok", "b": "ok"}));

    // Both wait for the one job.
    let command = json!([{"client": "local", "tgt": "a", "fun": "cmd.run",
        "arg": ["echo run >>/tmp/runs; sleep 0.5; echo done"], "idempotency_key": "once"}]);
    let answers = scope(|threads| {
        let asking =
            [&one, &other].map(|api| threads.spawn(|| api.post(&token, "/", command.clone())));
        asking.map(|thread| thread.join().unwrap().is(200))
    });
    assert_eq!(
        answers,
        [(); 2].map(|()| json!({"return": [{"a": "done"}]}))
    );
    assert_eq!(host.read("/tmp/runs"), "run\n");

    let failing = json!({"tgt": "a", "fun": "cmd.run", "arg": ["test -e /tmp/mended"]});
    let jid = one.submit(&token, failing);
    assert_eq!(other.outcomes(&token, &jid), json!({"a": "failed"}));
    host.sh("touch /tmp/mended");
    let retry = other
        .post(&token, &format!("/jobs/{jid}/retry"), json!({}))
        .is(202);
    assert_eq!(
        one.outcomes(&token, retry["jid"].as_str().unwrap()),
        json!({"a": "ok"})
    );

    assert!(!db.dump().contains(&token));
    let pinger = one.login("pinger");
    for (edit, back) in [
        ("name = 'admin'", "name = 'pinger'"),
        ("expiry = expiry + 1", "expiry = expiry - 1"),
    ] {
        let newest = "WHERE start = (SELECT max(start) FROM rsalt.logins)";
        db.sql(&format!("UPDATE rsalt.logins SET {edit} {newest}"));
        other.get(&pinger, "/me").is(401);
        db.sql(&format!("UPDATE rsalt.logins SET {back} {newest}"));
        other.get(&pinger, "/me").is(200);
    }
    db.sql(
        "INSERT INTO rsalt.logins SELECT encode(sha256('made-up'), 'hex'), name, start, expiry, proof
         FROM rsalt.logins WHERE name = 'admin'",
    );
    other.get("made-up", "/me").is(401);
    other_site.write("htpasswd", passwords.replace("pinger:", "gone:"));
    other.get(&pinger, "/me").is(401);
    other.post(&token, "/logout", json!({})).is(200);
    one.get(&token, "/me").is(401);

    // The one that lives collects the other's job.
    let token = one.login("admin");
    let script = "touch /tmp/begun; until test -e /tmp/gate; do sleep 0.05; done";
    let jid = other.submit(
        &token,
        json!({"tgt": "a", "fun": "cmd.run", "arg": [script]}),
    );
    host.wait_until("test -e /tmp/begun");
    drop(other);
    host.sh("touch /tmp/gate");
    wait_for(&one, &token, &jid, |it| it["State"] == "ok");
}
