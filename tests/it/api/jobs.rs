//! Submitting, following, cancelling and retrying jobs.

use rsalt_testkit::{Host, Site};
use serde_json::{Value, json};

use super::Api;

const AWAIT_GO: &str = "echo once >>/srv/ran; until [ -e /srv/go ]; do sleep 0.05; done";

#[test]
fn a_job_is_submitted_once_and_followed_from_any_event() {
    let host = Host::debian();
    let site = Site::new(&[&host]);
    site.write(
        "salt/app.sls",
        "echo {{ pillar.version }} >>/srv/deployed: cmd.run\nsecond: test.nop\n",
    );
    let api = Api::of(&site);
    let token = api.login("admin");
    let submit = |version: u32| {
        let job = json!({"tgt": "web1", "fun": "state.apply", "arg": ["app"], "pillar": {"version": version}});
        let headers = ["Content-Type: application/json", "Idempotency-Key: release"];
        api.send(&token, "/jobs", &headers, Some(&job.to_string()))
    };
    let replies = std::thread::scope(|scope| {
        [(); 4]
            .map(|()| scope.spawn(|| submit(7).is(202)))
            .map(|thread| thread.join().unwrap())
    });
    assert!(
        replies.iter().all(|reply| *reply == replies[0]),
        "{replies:?}"
    );
    submit(8).is(409);

    let jid = replies[0]["jid"].as_str().unwrap();
    let events = api.events(&token, jid, &[]);
    let tags = events.iter().map(|event| event["tag"].as_str().unwrap());
    let tags = Vec::from_iter(tags.map(|tag| tag.replace(&format!("salt/job/{jid}/"), "")));
    let salts = tags.iter().filter(|tag| {
        ["new", "prog/", "ret/"]
            .iter()
            .any(|it| tag.starts_with(it))
    });
    assert_eq!(
        Vec::from_iter(salts),
        ["new", "prog/web1/0", "prog/web1/1", "ret/web1"]
    );
    let resume = format!("Last-Event-ID: {}", events[1]["id"].as_str().unwrap());
    assert_eq!(api.events(&token, jid, &[&resume]), events[2..]);
    assert_eq!(host.read("/srv/deployed"), "7\n");
}

#[test]
fn a_rollout_is_cancelled_and_its_rest_is_retried() {
    let host = Host::debian();
    let mut site = Site::new(&[&host]);
    site.add("web2", &host, json!({}));
    let api = Api::of(&site);
    let token = api.login("admin");
    let jid = api.submit(
        &token,
        json!({"tgt": "*", "fun": "cmd.run", "arg": [AWAIT_GO], "batch": 1}),
    );
    host.wait_until("test -e /srv/ran");
    api.post(&token, &format!("/jobs/{jid}/retry"), json!({}))
        .is(409);
    api.post(&token, &format!("/jobs/{jid}/cancel"), json!({}))
        .is(202);
    host.sh("touch /srv/go");
    assert_eq!(
        api.outcomes(&token, &jid),
        json!({"web1": "ok", "web2": "not-connected"})
    );

    let retry = || {
        api.post(&token, &format!("/jobs/{jid}/retry"), json!({}))
            .is(202)
    };
    assert_eq!(
        api.outcomes(&token, retry()["jid"].as_str().unwrap()),
        json!({"web2": "ok"})
    );
    assert_eq!(retry()["jid"], Value::Null);
    assert_eq!(host.read("/srv/ran"), "once\nonce\n");
}

#[test]
fn a_job_outlives_the_server_and_is_collected_by_the_next() {
    let host = Host::debian();
    let site = Site::new(&[&host]);
    let api = Api::of(&site);
    let command = format!("{AWAIT_GO}; echo finished");
    let jid = api.submit(
        &api.login("admin"),
        json!({"tgt": "*", "fun": "cmd.run", "arg": [command]}),
    );
    host.wait_until("test -e /srv/ran");
    drop(api);
    host.sh("touch /srv/go");

    let api = Api::start(&site);
    let token = api.login("admin");
    assert_eq!(api.outcomes(&token, &jid), json!({"web1": "ok"}));
    let job = api.get(&token, &format!("/jobs/{jid}")).is(200);
    assert_eq!(job["return"], json!([{"web1": "finished"}]));
    assert_eq!(host.read("/srv/ran"), "once\n");
}

#[test]
fn the_server_holds_connections_when_it_is_told_to() {
    let host = Host::debian();
    let site = Site::new(&[&host]);
    site.append("master", "ssh_persist: 10m\n");
    let api = Api::of(&site);
    let token = api.login("admin");
    for _ in 0..3 {
        let reply = api.post(
            &token,
            "/",
            json!({"client": "local", "tgt": "*", "fun": "test.ping"}),
        );
        assert_eq!(reply.is(200), json!({"return": [{"web1": true}]}));
    }
    assert_eq!(host.connections(), 1);
}
