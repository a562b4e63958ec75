//! The fleet, its changes and its metrics, as each user may see them.

use rsalt_testkit::Host;

use super::*;

#[test]
fn history_is_paged_and_held_to_each_users_rights() {
    let hosts = [Host::busybox(), Host::busybox()];
    let mut site = Site::new(&[]);
    site.add("web1", &hosts[0], json!({}))
        .add("db1", &hosts[1], json!({}));
    site.add_entry("web\"2", json!({"host": "127.0.0.1", "port": 1}));
    site.write("salt/top.sls", "base: {'*': [app]}").write(
        "salt/app.sls",
        "/tmp/a: {file.managed: [contents: a]}\n/tmp/b: {file.managed: [contents: b]}",
    );
    configure(&site);
    site.append("master", "      - 'web*': [state.test]\n");
    site.rsalt(&["*1", "state.apply"]).ok();
    let api = Api::start(&site);
    let [admin, webmaster, pinger] = ["admin", "webmaster", "pinger"].map(|it| api.login(it));
    let own = json!({"tgt": "web1", "fun": "cmd.run", "arg": ["uptime"], "note": "slow?"});
    api.outcomes(&webmaster, &api.submit(&webmaster, own));

    let fleet = api
        .get(&admin, "/fleet?status=in-step&limit=1&offset=1&host=")
        .is(200);
    assert_eq!(fleet["counts"]["never-checked"], 1);
    assert_eq!(
        json!([fleet["total"], fleet["hosts"][0]["host"]]),
        json!([2, "web1"])
    );
    let first = api.get(&admin, "/changes?path=/tmp&limit=3").is(200);
    let rest = api
        .get(
            &admin,
            &format!("/changes?path=/tmp&before={}", first["next"]),
        )
        .is(200);
    assert_eq!(rest["changes"].as_array().unwrap().len(), 1);
    assert_eq!(rest["next"], Value::Null);
    let change = format!("/changes/{}", rest["changes"][0]["id"]);
    assert_eq!(api.get(&admin, &change).is(200)["diff"], "New file");
    let timeline = api.get(&admin, "/fleet/web1/timeline").is(200);
    assert_eq!(timeline["entries"][0]["job"]["note"], "slow?");
    assert_eq!(
        timeline["entries"][1]["changes"][1]["state"]["name"],
        "/tmp/b"
    );
    for slip in [
        "/fleet?status=fine",
        "/changes?since=x",
        "/changes?limit=1001",
        "/changes?hots=a",
    ] {
        api.get(&admin, slip).is(400);
    }

    let ask = |token, function| {
        let command = json!({"client": "runner", "fun": function});
        api.post(token, "/", command).is(200).to_string()
    };
    for token in [&webmaster, &pinger] {
        let routes = [
            "/fleet",
            "/changes",
            "/changes?user=root",
            "/fleet/web1/timeline",
            "/metrics",
        ];
        let mut seen = String::from_iter(routes.map(|it| api.get(token, it).is(200).to_string()));
        seen.extend(["jobs.changes", "fleet.status"].map(|it| ask(token, it)));
        assert!(!seen.contains("db1") && !seen.contains("/tmp/"), "{seen}");
        assert_eq!(seen.contains("uptime"), token == &webmaster);
        assert_eq!(seen.contains("highstate"), token == &webmaster);
        api.get(token, &change).is(404);
        api.get(token, "/fleet/db1").is(404);
    }

    let scrape = |login: &str| curl(&format!("{}/metrics", api.url), &["-u", login], None);
    scrape("admin:wrong").is(401);
    let metrics = scrape(&format!("admin:{PASSWORD}")).is(200);
    for line in [
        r#"rsalt_hosts{status="in-step"} 2"#,
        r#"rsalt_host_status{host="web\"2",status="never-checked"} 1"#,
        r#"rsalt_host_states{host="db1",finding="drifted"} 0"#,
        r#"rsalt_jobs_last_hour{state="ok"} 2"#,
    ] {
        assert!(
            metrics.as_str().unwrap().lines().any(|it| it == line),
            "{metrics}"
        );
    }

    drop(api);
    site.append("master", "      - '@runner': [fleet.status]\n");
    let api = Api::start(&site);
    let webmaster = api.login("webmaster");
    api.get(&webmaster, "/fleet/db1").is(200);
    api.get(&webmaster, &change).is(404);
}
