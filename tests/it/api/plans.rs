//! Plans, under the API's rules.

use serde_json::json;

use super::{Api, configure};
use crate::plans::{fleet, port};

#[test]
fn one_user_plans_and_only_one_who_may_run_it_applies() {
    let (hosts, site) = fleet(1);
    configure(&site);
    let dry_only = "pinger: ['*': [{state.apply: {args: [app], kwargs: {test: 'True'}}}]]";
    let only_app = "admin: ['*': [{state.apply: {args: [app]}}], test.ping, '@runner']";
    let master = std::fs::read_to_string(site.path("master")).unwrap();
    site.write(
        "master",
        master
            .replace("pinger: [test.ping]", dry_only)
            .replace("admin: ['.*', '@runner', '@hosts']", only_app),
    );
    let api = Api::start(&site);
    let [admin, planner, other] = ["admin", "pinger", "webmaster"].map(|user| api.login(user));
    let job = json!({"tgt": "*", "fun": "state.apply", "arg": ["app"], "plan": true});
    let jid = api.submit(&planner, job);
    api.events(&planner, &jid, &[]);
    let (read, apply) = (format!("/jobs/{jid}/plan"), format!("/jobs/{jid}/apply"));
    assert_eq!(api.get(&planner, &read).is(200)["changed"], json!(["web1"]));
    let markdown = api.get(&admin, &format!("{read}?format=markdown")).is(200);
    assert!(markdown.as_str().unwrap().contains("\n+port 8080\n"));

    api.get(&other, &read).is(404);
    api.post(&other, &apply, json!({})).is(404);
    api.post(&planner, &apply, json!({})).is(403);
    api.post(&admin, &apply, json!({"tgt": "*"})).is(400);
    api.post(&admin, &apply, json!({"kwarg": {"exclude": "x"}}))
        .is(400);
    api.post(
        &admin,
        "/jobs",
        json!({"tgt": "*", "fun": "test.ping", "plan": true}),
    )
    .is(400);
    assert_eq!(port(&hosts[0]), "80");

    let keyed = json!({"batch": 1, "idempotency_key": "once"});
    let started = api.post(&admin, &apply, keyed.clone()).is(202);
    api.events(&admin, started["jid"].as_str().unwrap(), &[]);
    assert_eq!(port(&hosts[0]), "8080");
    assert_eq!(api.post(&admin, &apply, keyed).is(202), started);
    api.post(&admin, &apply, json!({})).is(409);
}
