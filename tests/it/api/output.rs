//! The output of running commands.

use rsalt_testkit::{Host, Site};
use serde_json::json;

use super::Api;

#[test]
fn lines_are_events_of_their_job_and_for_nobody_else() {
    let (host, mut site) = (Host::busybox(), Site::new(&[]));
    site.add("web1", &host, json!({}));
    let api = Api::of(&site);
    let (admin, pinger) = (api.login("admin"), api.login("pinger"));
    let job = json!({"tgt": "web1", "fun": "cmd.run", "arg": ["printf '<b>\\n'"], "stream": true});
    let jid = api.submit(&admin, job);
    let events = api.events(&admin, &jid, &[]);
    let tag = format!("rsalt/job/{jid}/out/web1/0");
    let event = events.iter().find(|event| event["tag"] == tag).unwrap();
    let lines = json!([{"stream": "stdout", "text": "<b>"}]);
    assert_eq!(event["data"]["lines"], lines);

    let path = format!("/jobs/{jid}/output?host=web1");
    let polled = api.get(&admin, &path).is(200);
    assert_eq!(polled, json!({"lines": lines, "skipped": 0, "next": 1}));
    let polled = api.get(&admin, &format!("{path}&after=1")).is(200);
    assert_eq!(polled, json!({"lines": [], "skipped": 0, "next": 1}));
    api.get(&pinger, &path).is(404);
    api.get(&pinger, &format!("/jobs/{jid}/events")).is(404);
}
