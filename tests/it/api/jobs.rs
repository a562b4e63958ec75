//! Submitting, following, cancelling and retrying jobs.

use rsalt_testkit::{Host, PASSWORD, Ran, Site};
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
fn many_states_are_stored_packed_and_told_while_the_job_runs() {
    let host = Host::debian();
    let site = Site::new(&[&host]);
    let quick = "{% for n in range(60) %}\nquick{{ n }}: test.nop\n{% endfor %}";
    let gate = "until [ -e /srv/go ]; do sleep 0.1; done: cmd.run";
    site.write("salt/many.sls", format!("{quick}\n{gate}\n"));
    let api = Api::of(&site);
    let token = api.login("admin");
    let job = json!({"tgt": "web1", "fun": "state.apply", "arg": ["many"]});
    let jid = api.submit(&token, job);
    let packed = |kind: &str| -> bool {
        let sql = "SELECT count(*) > 0 FROM events WHERE data GLOB ?";
        (crate::store::open(&site).query_row(sql, [kind], |row| row.get(0))).unwrap()
    };
    crate::cluster::fixtures::until(|| packed("P*"), || "no states were stored".to_owned());
    host.sh("touch /srv/go");

    let events = api.events(&token, &jid, &[]);
    let with = |part: &str| {
        let has_part = |it: &&serde_json::Value| it["tag"].as_str().unwrap().contains(part);
        Vec::from_iter(events.iter().filter(has_part).map(|it| &it["data"]))
    };
    let reports = Vec::from_iter(with("/prog/").into_iter().map(|it| &it["data"]["ret"]));
    let states = with("/ret/")[0]["return"].as_object().unwrap();
    assert_eq!((reports.len(), with("/state/").len()), (61, 61));
    assert_eq!(reports, Vec::from_iter(states.values()));
    assert!(packed("R*"));
    let resume = format!("Last-Event-ID: {}", events[30]["id"].as_str().unwrap());
    assert_eq!(api.events(&token, &jid, &[&resume]), events[31..]);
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

#[test]
fn a_request_with_a_bad_command_runs_none() {
    let host = Host::debian();
    let site = Site::new(&[&host]);
    let api = Api::of(&site);
    let good = json!({"client": "local", "tgt": "*", "fun": "cmd.run", "arg": ["touch /srv/ran"]});
    api.post(
        &api.login("admin"),
        "/",
        json!([good, {"client": "local", "tgt": "*"}]),
    )
    .is(400);
    host.sh("test ! -e /srv/ran");
}

#[test]
fn a_retry_takes_a_hosts_password_again_and_collects_with_it() {
    let host = Host::debian();
    let site = Site::new(&[&host]);
    let api = Api::of(&site);
    let login =
        json!({"host": "127.0.0.1", "port": host.port(), "user": "fred", "passwd": PASSWORD});
    let command = "echo once >>/tmp/ran; until [ -e /tmp/go ]; do sleep 0.05; done";
    let job = json!({"tgt": "*", "fun": "cmd.run", "arg": [command], "hosts": {"new1": login}});
    let jid = api.submit(&api.login("admin"), job);
    host.wait_until("test -e /tmp/ran");
    drop(api);
    host.sh("touch /tmp/go");

    let api = Api::start(&site);
    let token = api.login("admin");
    api.events(&token, &jid, &[]);
    let retry = |keys: Value| {
        api.post(
            &token,
            &format!("/jobs/{jid}/retry"),
            json!({"hosts": {"new1": keys}}),
        )
    };
    retry(json!({})).is(400);
    retry(json!({"passwd": PASSWORD, "port": 1})).is(400);
    assert_eq!(
        retry(json!({"passwd": PASSWORD})).is(202),
        json!({"jid": null, "minions": [], "left_out": []})
    );
    assert_eq!(host.read("/tmp/ran"), "once\n");
    let mut search = std::process::Command::new("grep");
    Ran::of(search.args(["-r", PASSWORD]).arg(site.path("cache"))).exits(1);
}

#[test]
fn a_host_that_one_retry_mended_is_left_alone_by_its_siblings() {
    let host = Host::debian();
    let site = Site::new(&[&host]);
    let api = Api::of(&site);
    let token = api.login("admin");
    let retry = |jid: &str| {
        api.events(&token, jid, &[]);
        api.post(&token, &format!("/jobs/{jid}/retry"), json!({}))
            .is(202)["jid"]
            .as_str()
            .map(str::to_owned)
    };
    let first = api.submit(
        &token,
        json!({"tgt": "*", "fun": "cmd.run", "arg": ["test -e /srv/mended"]}),
    );
    let failed_again = retry(&first).unwrap();
    assert_eq!(
        api.outcomes(&token, &failed_again),
        json!({"web1": "failed"})
    );
    host.sh("touch /srv/mended");
    assert_eq!(
        api.outcomes(&token, &retry(&first).unwrap()),
        json!({"web1": "ok"})
    );
    assert_eq!(retry(&failed_again), None);
}

#[test]
fn a_commands_dry_run_stays_one_when_the_server_retries_it() {
    let host = Host::debian();
    let site = Site::new(&[&host]);
    site.write("Saltfile", "salt-ssh: {test: True}\n");
    host.set_link(false);
    let job = [
        "--jid=1",
        "--retries=0",
        "*",
        "state.single",
        "file.touch",
        "/srv/made",
    ];
    site.rsalt(&job).exits(20);
    host.set_link(true);
    let api = Api::of(&site);
    let token = api.login("admin");
    let retry = api.post(&token, "/jobs/1/retry", json!({})).is(202);
    let outcomes = api.outcomes(&token, retry["jid"].as_str().unwrap());
    assert_eq!(outcomes, json!({"web1": "ok"}));
    host.sh("test ! -e /srv/made");
}

#[test]
fn a_server_keeps_no_pillar_from_one_job_to_the_next() {
    let host = Host::debian();
    let site = Site::new(&[&host]);
    let api = Api::of(&site);
    let token = api.login("admin");
    for word in ["one", "two"] {
        crate::shared_pillar::set_word(&site, word);
        let jid = api.submit(
            &token,
            json!({"tgt": "web1", "fun": "pillar.get", "arg": ["word"]}),
        );
        let events = api.events(&token, &jid, &[]);
        let answer = events.iter().find_map(|it| it["data"].get("return"));
        assert_eq!(answer, Some(&json!(word)));
    }
}
