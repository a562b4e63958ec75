//! Jobs that the server gives to the cluster.

use rsalt_testkit::Postgres;
use serde_json::json;

use super::Api;
use crate::cluster::fixtures::{Cluster, until};

#[test]
fn a_job_for_the_cluster_is_steered_and_retried_as_any_other() {
    let cluster = Cluster::on(Postgres::shared());
    let api = Api::of(&cluster.site);
    let token = api.login("admin");
    let job = json!({
        "tgt": "id:h[123]", "tgt_type": "grain", "fun": "cmd.run", "arg": ["true"],
        "batch": [1, 1], "pause": true, "cluster": true,
    });
    api.post(&token, "/jobs", job.clone()).is(503);
    let _worker = cluster.worker("w");
    let jid = api.submit(&token, job);
    let act = |action: &str, body| api.post(&token, &format!("/jobs/{jid}/{action}"), body);
    let wait_for = |stage: u32| {
        let report = || api.get(&token, "/jobs/last/report").is(200);
        until(
            || report()["Paused"]["stage"] == stage,
            || report().to_string(),
        );
    };
    wait_for(2);
    act("continue", json!({"stage": 2})).is(202);
    wait_for(3);
    act("cancel", json!({})).is(202);
    let outcomes = json!({"h1": "ok", "h2": "ok", "h3": "not-connected"});
    assert_eq!(api.outcomes(&token, &jid), outcomes);
    let retry = act("retry", json!({})).is(202);
    assert_eq!(
        api.outcomes(&token, retry["jid"].as_str().unwrap()),
        json!({"h3": "ok"})
    );

    let lowstate = json!([{"client": "local", "tgt": "h1", "fun": "test.ping", "cluster": true}]);
    assert_eq!(
        api.post(&token, "/", lowstate).is(200)["return"][0]["h1"],
        true
    );
    let up = json!({"client": "runner", "fun": "manage.up", "tgt": "h1", "cluster": true});
    assert_eq!(
        api.post(&token, "/", up).is(200)["return"][0],
        json!(["h1"])
    );
}
