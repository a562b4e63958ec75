//! Orchestrations through the API.

use rsalt_testkit::{Host, Site};
use serde_json::{Value, json};

use super::{Api, configure};

#[test]
fn an_orchestration_needs_its_own_right_and_no_request_gives_its_text() {
    let host = Host::busybox();
    let mut site = Site::new(&[]);
    site.add("web1", &host, json!({}));
    configure(&site);
    let master = std::fs::read_to_string(site.path("master")).unwrap();
    let master = master.replace(
        "pinger: [test.ping]",
        "pinger: [{'@orchestrate': [release]}]",
    );
    site.write(
        "master",
        master.replace("runner, ssh]", "runner, runner_async]") + "id: ctl\n",
    )
    .write(
        "salt/app.sls",
        "/tmp/app: {file.managed: [contents: new]}\n'test -e /tmp/ok': {cmd.run: [undo: 'true']}",
    )
    .write(
        "salt/release.sls",
        "here: test.succeed_with_changes\ndeploy: {salt.state: [tgt: '*', sls: app, \
         before_each: [{salt.function: [name: test.ping, tgt: web1]}]]}",
    );
    let api = Api::start(&site);
    let (admin, releaser) = (api.login("admin"), api.login("pinger"));
    let runner = |token: &str, function: &str, argument: Value, more: Value| {
        let command =
            json!({"client": "runner", "fun": function, "arg": [argument], "kwarg": more});
        api.post(token, "/", command)
    };
    let command = json!({"client": "runner", "fun": "state.orchestrate", "arg": ["release"], "cluster": true});
    // This server has no cluster.
    api.post(&releaser, "/", command).is(500);
    let (release, steps) = (json!("release"), json!({"a": "test.nop"}));
    runner(&admin, "state.orchestrate", release.clone(), json!({})).is(403);
    runner(
        &admin,
        "state.orchestrate_show_sls",
        release.clone(),
        json!({}),
    )
    .is(403);
    api.post(
        &admin,
        "/jobs",
        json!({"tgt": "*", "fun": "runner.state.orchestrate", "arg": ["release"]}),
    )
    .is(403);
    runner(
        &releaser,
        "state.orchestrate",
        json!("release,app"),
        json!({}),
    )
    .is(403);
    runner(&releaser, "state.orchestrate_high", steps, json!({})).is(403);
    runner(
        &releaser,
        "state.orchestrate_single",
        json!("test.nop"),
        json!({"name": "a"}),
    )
    .is(403);
    runner(
        &releaser,
        "state.orchestrate",
        release.clone(),
        json!({"pillar": {"v": "1\nb: test.nop"}}),
    )
    .is(400);
    assert_eq!(host.connections(), 0);

    let dry = runner(
        &releaser,
        "state.orchestrate",
        release,
        json!({"test": true, "pillar": {"v": "1.2"}}),
    );
    assert!(dry.is(200)["return"][0]["data"]["ctl"].is_object());
    let command = json!({"client": "runner_async", "fun": "state.orchestrate", "mods": "release"});
    let started = api.post(&releaser, "/", command).is(200);
    let jid = started["return"][0]["jid"].as_str().unwrap();
    assert_eq!(api.outcomes(&releaser, jid), json!({"ctl": "failed"}));
    let steps = api.get(&releaser, &format!("/jobs/{jid}/steps")).is(200)["steps"].take();
    assert_eq!([&steps[0]["state"], &steps[1]["state"]], ["ok", "failed"]);

    // A retry names the hosts of the steps that are left, and is held to them.
    let retry = |fields: Value| api.post(&releaser, &format!("/jobs/{jid}/retry"), fields);
    let preview = || retry(json!({"preview": true})).is(200);
    let before = preview();
    assert_eq!(before["minions"], json!(["web1"]));
    let text = std::fs::read_to_string(site.path("salt/release.sls")).unwrap();
    let roster = std::fs::read(site.path("roster")).unwrap();
    site.add("db1", &host, json!({}));
    retry(json!({"expect": before["expect"]})).is(409);
    site.append(
        "salt/release.sls",
        "\nlook: {salt.runner: [name: manage.up]}",
    );
    let after = preview();
    assert_eq!(after["minions"], json!(["web1", "db1"]));
    assert_eq!(after["open_steps"], json!(["look"]));
    site.write("salt/release.sls", text).write("roster", roster);
    assert_eq!(preview(), before);

    let undo = api.post(
        &releaser,
        &format!("/jobs/{jid}/undo"),
        json!({"preview": true}),
    );
    assert_eq!(undo.is(200)["open_steps"], json!(["deploy"]));

    host.write("/tmp/ok", "");
    let act = |token: &str, jid: &str, verb: &str| {
        api.post(token, &format!("/jobs/{jid}/{verb}"), json!({}))
    };
    for verb in ["retry", "undo"] {
        act(&admin, jid, verb).is(403);
        let (path, preview) = (format!("/jobs/{jid}/{verb}"), json!({"preview": true}));
        api.post(&admin, &path, preview.clone()).is(403);
        let seen = api.post(&releaser, &path, preview).is(200);
        assert!(
            seen["minions"].as_array().unwrap().contains(&json!("web1")),
            "{seen}"
        );
        api.post(&releaser, &path, json!({"expect": "0"})).is(409);
        let next = api
            .post(&releaser, &path, json!({"expect": seen["expect"]}))
            .is(202);
        assert_eq!(
            api.outcomes(&releaser, next["jid"].as_str().unwrap()),
            json!({"ctl": "ok"})
        );
    }
    assert!(!host.path("/tmp/app").exists());
    act(
        &admin,
        steps[0]["children"][0]["jid"].as_str().unwrap(),
        "undo",
    )
    .is(403);
}
