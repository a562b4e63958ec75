//! Cancelling, collecting and retrying, for jobs of the command line too, and previews.

use rsalt_testkit::{Host, program};
use serde_json::{Value, json};

use super::Api;
use super::views::{each, three_names};
use crate::cluster::fixtures::until;
use crate::lifetime::{BEGUN, GATED};
use crate::outcome::start;

#[test]
fn a_rollout_of_the_command_line_is_cancelled_and_then_retried_with_a_preview() {
    let host = Host::busybox();
    let site = three_names(&host);
    let states = format!("quick: test.nop\ngated:\n  cmd.run:\n    - name: '{GATED}; false'\n");
    site.write("salt/app.sls", states);
    let api = Api::of(&site);
    let token = api.login("admin");
    let words = ["--jid=1", "-b1", "*", "state.apply", "app", "pillar={n: 1}"];
    let mut job = start(&site, &words);
    host.wait_until(BEGUN);
    let statuses = || each(&api.get(&token, "/jobs/1/hosts").is(200)["hosts"], "status");
    assert_eq!(statuses(), "running waiting waiting");
    assert_eq!(api.once(&token, "1", "running")["may"]["cancel"], true);

    api.post(&api.login("pinger"), "/jobs/1/cancel", json!({}))
        .is(404);
    api.post(&token, "/jobs/1/cancel", json!({})).is(202);
    while api.once(&token, "1", "cancelling")["counts"]["skipped"] != 2 {}
    // The events of states are stored a moment after they come.
    let so_far = || {
        each(
            &api.get(&token, "/jobs/1/hosts/web1").is(200)["states"],
            "id",
        )
    };
    until(|| so_far() == "quick", so_far);
    host.sh("touch /tmp/go");
    assert_eq!(job.wait().unwrap().code(), Some(20));
    let summary = api.once(&token, "1", "cancelled");
    assert_eq!(summary["cancelled"]["by"], "admin");
    assert_eq!(summary["secrets"]["kwarg"], json!(["pillar"]));
    assert_eq!(statuses(), "failed skipped skipped");
    api.post(&token, "/jobs/1/cancel", json!({})).is(409);

    let retry = |mut fields: Value| {
        fields["words"] = "pillar='{n: 1}'".into();
        api.post(&token, "/jobs/1/retry", fields)
    };
    let all = retry(json!({"preview": true})).is(200);
    assert_eq!(all["minions"], json!(["web1", "web2", "web3"]));
    assert_eq!(all["untouched"], json!(["web2", "web3"]));
    let one = retry(json!({"preview": true, "untouched": false})).is(200);
    retry(json!({"expect": one["expect"]})).is(409);
    assert_eq!(host.read("/tmp/runs"), "run\n");
    let started = retry(json!({"expect": one["expect"], "untouched": false})).is(202);
    assert_eq!(started["minions"], json!(["web1"]));
    let again = started["jid"].as_str().unwrap();
    assert_eq!(api.once(&token, again, "failed")["retry_of"], "1");
    let first = api.once(&token, "1", "cancelled");
    assert_eq!(first["retried_by"], json!([again]));
}

#[test]
fn a_job_whose_controller_died_says_so_and_is_collected() {
    let host = Host::busybox();
    let site = three_names(&host);
    let api = Api::of(&site);
    let token = api.login("admin");
    let mut job = start(&site, &["--jid=1", "-b1", "web[12]", "cmd.run", GATED]);
    host.wait_until(BEGUN);
    api.post(&token, "/jobs/1/collect", json!({})).is(409);
    job.kill().unwrap();
    job.wait().unwrap();

    let summary = api.once(&token, "1", "interrupted");
    assert_eq!(
        [&summary["counts"]["no-return"], &summary["uncollected"]],
        [2, 2]
    );
    assert_eq!(
        [&summary["may"]["collect"], &summary["may"]["cancel"]],
        [true, false]
    );
    let hosts = || api.get(&token, "/jobs/1/hosts").is(200)["hosts"].take();
    let report = api.get(&token, "/jobs/1/report").is(200);
    assert_eq!(
        hosts()[0]["why"],
        report["Hosts"]["no-return"]["web1"]["why"]
    );
    let refusal = api.post(&token, "/jobs/1/cancel", json!({})).is(409);
    assert!(refusal.to_string().contains("jobs.collect 1"), "{refusal}");
    let preview = api.post(&token, "/jobs/1/retry", json!({"preview": true}));
    assert_eq!(preview.is(200)["left_out"], json!(["web1", "web2"]));

    api.post(&token, "/jobs/1/collect", json!({})).is(202);
    api.once(&token, "1", "running");
    host.sh("touch /tmp/go");
    assert_eq!(api.once(&token, "1", "failed")["may"]["collect"], false);
    assert_eq!(each(&hosts(), "status"), "skipped ok");
    api.post(&token, "/jobs/1/collect", json!({})).is(409);
}

#[test]
fn a_request_is_held_to_the_hosts_of_its_preview() {
    let (hosts, mut site) = crate::undoing::fleet::<2>();
    let api = Api::of(&site);
    let token = api.login("admin");
    let post = |path: &str, fields: &Value, name: &str, value: &Value| {
        let mut fields = fields.clone();
        fields[name] = value.clone();
        api.post(&token, path, fields)
    };
    let preview = |path: &str, fields: &Value| post(path, fields, "preview", &json!(true));
    let held = |path: &str, fields: &Value, minions: Value| {
        let seen = preview(path, fields).is(200);
        assert_eq!(seen["minions"], minions);
        post(path, fields, "expect", &json!("0")).is(409);
        let started = post(path, fields, "expect", &seen["expect"]).is(202);
        let jid = started["jid"].as_str().unwrap().to_owned();
        (api.once(&token, &jid, "ok"), jid)
    };

    let mut job = json!({"tgt": "web*", "fun": "state.apply", "words": "app"});
    let seen = preview("/jobs", &job).is(200);
    assert_eq!(seen["dry_run"], false);
    site.add("web3", &hosts[0], json!({}));
    post("/jobs", &job, "expect", &seen["expect"]).is(409);
    let odd = json!({"tgt": ["web1", "gone"], "fun": "state.apply", "words": "app #1 test=True"});
    let odd = preview("/jobs", &odd).is(200);
    assert_eq!(
        [&odd["not_in_roster"][0], &odd["dry_run"]],
        [&json!("gone"), &json!(true)]
    );
    preview(
        "/jobs",
        &json!({"tgt": "*", "fun": "test.ping", "batch": "x"}),
    )
    .is(400);
    let twice =
        json!({"tgt": "*", "fun": "state.apply", "words": "test=True", "kwarg": {"test": false}});
    preview("/jobs", &twice).is(400);
    let forbidden = json!({"tgt": "*", "fun": "state.apply", "preview": true});
    api.post(&api.login("pinger"), "/jobs", forbidden).is(403);
    assert_eq!(api.get(&token, "/job-list").is(200)["jobs"], json!([]));

    hosts[1].sh("echo new >/conf");
    (job["tgt"], job["plan"]) = ("web[12]".into(), true.into());
    let (planned, plan) = held("/jobs", &job, json!(["web1", "web2"]));
    assert_eq!(
        [&planned["may"]["apply"], &planned["may"]["undo"]],
        [true, false]
    );
    let (applied, real) = held(&format!("/jobs/{plan}/apply"), &json!({}), json!(["web1"]));
    assert_eq!(
        [&applied["dry_run"], &applied["may"]["undo"]],
        [false, true]
    );
    let planned = api.once(&token, &plan, "ok");
    assert_eq!(planned["applied_by"], *real);
    assert_eq!(planned["may"]["apply"], false);
    let (_, undo) = held(&format!("/jobs/{real}/undo"), &json!({}), json!(["web1"]));
    assert_eq!(api.once(&token, &real, "ok")["undone_by"], json!([undo]));
    assert_eq!(crate::undoing::confs(&hosts), "old new");
}

#[test]
fn an_orchestration_is_listed_as_one_job_and_its_children_are_cancelled_with_it() {
    let host = Host::busybox();
    let site = three_names(&host);
    let step = format!("salt.function: [name: cmd.run, tgt: 'web*', batch: 1, arg: ['{GATED}']]");
    site.write(
        "salt/release.sls",
        format!("one:\n  {step}\ntwo:\n  {step}\n"),
    );
    super::configure(&site);
    site.append("master", "    'admi?': ['@orchestrate']\n");
    let api = Api::start(&site);
    let token = api.login("admin");
    let mut command = site.command_for(program("rsalt-run"));
    command.args(["state.orchestrate", "release", "--out=quiet"]);
    let mut job = command.spawn().unwrap();
    host.wait_until(BEGUN);
    let list = |query: &str| api.get(&token, &format!("/job-list?{query}")).is(200)["jobs"].take();
    let parent = each(&list("host=web3"), "jid");
    assert_eq!(each(&list(""), "jid"), parent);
    let child = each(&list(&format!("parent={parent}")), "jid");

    api.post(&token, &format!("/jobs/{parent}/cancel"), json!({}))
        .is(202);
    assert_eq!(
        api.once(&token, &child, "cancelling")["cancelled"]["by"],
        "admin"
    );
    host.sh("touch /tmp/go");
    job.wait().unwrap();
    let whole = api.once(&token, &parent, "cancelled");
    assert_eq!(
        [&whole["children"], &whole["may"]["retry"]],
        [&json!(1), &json!(true)]
    );
    assert_eq!(
        api.once(&token, &child, "cancelled")["counts"]["skipped"],
        2
    );
    let table = crate::jobs::runner(&site, &["jobs.list_jobs", "--out=table"]).ok();
    assert!(table.stdout.contains(&format!("\n  {child} ")), "{table}");
}
