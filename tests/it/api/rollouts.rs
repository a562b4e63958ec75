//! Stages, safeguards and undo, under the API's rules.

use rsalt_testkit::{Host, Kind, Site};
use serde_json::json;

use super::{Api, configure};

#[test]
fn a_paused_job_goes_on_for_a_request_that_names_its_stage() {
    let host = Host::builder(Kind::BusyBox).start();
    let mut site = Site::new(&[&host]);
    site.add("web2", &host, json!({}))
        .add("web3", &host, json!({}));
    let api = Api::of(&site);
    let token = api.login("webmaster");
    let job = json!({"tgt": "web*", "fun": "test.ping", "batch": [1, 1], "pause": true});
    let jid = api.submit(&token, job);
    let wait_for = |stage: u32| loop {
        let report = api.get(&token, "/jobs/last/report").is(200);
        assert!(report["EndTime"].is_null(), "{report}");
        if report["Paused"]["stage"] == stage {
            return report;
        }
        std::thread::sleep(std::time::Duration::from_millis(20));
    };
    assert_eq!(wait_for(2)["Paused"]["minions"], json!(["web2"]));
    let go_on = format!("/jobs/{jid}/continue");
    api.post(&api.login("pinger"), &go_on, json!({"stage": 2}))
        .is(404);
    api.post(&token, &go_on, json!({"stage": 2})).is(202);
    wait_for(3);
    api.post(&token, &go_on, json!({"stage": 2})).is(409);
    api.post(&token, &format!("/jobs/{jid}/cancel"), json!({}))
        .is(202);
    assert_eq!(
        api.outcomes(&token, &jid),
        json!({"web1": "ok", "web2": "ok", "web3": "not-connected"})
    );

    let subset = json!({"tgt": "web*", "fun": "test.ping", "subset": 1});
    let started = api.post(&token, "/jobs", subset).is(202);
    assert_eq!(started["minions"].as_array().unwrap().len(), 1);
}

#[test]
fn a_health_command_needs_the_right_to_run_it() {
    let host = Host::builder(Kind::BusyBox).start();
    let site = Site::new(&[&host]);
    let api = Api::of(&site);
    let token = api.login("webmaster");
    let job =
        |health| json!({"tgt": "web1", "fun": "cmd.run", "arg": ["uptime"], "health": health});
    let refusal = api.post(&token, "/jobs", job("touch /made")).is(403);
    assert!(
        refusal.to_string().contains("may not run cmd.run"),
        "{refusal}"
    );
    let jid = api.submit(&token, job("uptime"));
    api.outcomes(&token, &jid);
    let retry = json!({"health": "touch /made", "outcomes": ["ok", "failed"]});
    api.post(&token, &format!("/jobs/{jid}/retry"), retry)
        .is(403);
    host.sh("test ! -e /made");

    let slip = json!({"tgt": "web1", "fun": "test.ping", "rollback": true});
    api.post(&token, "/jobs", slip).is(400);
}

#[test]
fn an_undo_needs_the_right_on_each_host_that_it_reaches() {
    let (hosts, site) = crate::undoing::fleet::<2>();
    configure(&site);
    site.append(
        "master",
        "      - '*': [state.apply]\n      - web1: [state.undo]\n",
    );
    let api = Api::start(&site);
    let token = api.login("webmaster");
    let jid = api.submit(
        &token,
        json!({"tgt": "*", "fun": "state.apply", "arg": ["app"]}),
    );
    assert_eq!(
        api.outcomes(&token, &jid),
        json!({"web1": "ok", "web2": "ok"})
    );

    let route = format!("/jobs/{jid}/undo");
    api.post(&api.login("pinger"), &route, json!({})).is(404);
    api.post(&token, &route, json!({})).is(403);
    api.post(&token, &route, json!({"tgt": "web1", "health": "id"}))
        .is(403);
    api.post(&token, &route, json!({"target": "web1"})).is(400);
    let undo = |token: &str, fields| {
        let started = api.post(token, &route, fields).is(202);
        api.outcomes(token, started["jid"].as_str().unwrap())
    };
    assert_eq!(undo(&token, json!({"tgt": "web1"})), json!({"web1": "ok"}));
    assert_eq!(crate::undoing::confs(&hosts), "old new");
    undo(&api.login("admin"), json!({"test": true}));
    assert_eq!(crate::undoing::confs(&hosts), "old new");
    undo(&api.login("admin"), json!({"batch": "1,100%"}));
    assert_eq!(crate::undoing::confs(&hosts), "old old");
}
