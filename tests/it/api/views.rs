//! The routes that show jobs in pieces, and the login that a browser keeps.

use std::time::{Duration, Instant};

use rsalt_testkit::{Host, Site};
use serde_json::{Value, json};

use super::{Api, PASSWORD, curl};

const APP: &str = r#"
motd:
  file.managed: [name: /motd, contents: "new\n"]
{% for number in range(60) %}
fine-{{ number }}: test.nop
{% endfor %}
after:
  test.nop: [require: [checks]]
checks:
  cmd.run:
    - names:
      - "true"
      - echo working; echo first >&2; echo last {{ grains.id }} >&2; [ {{ grains.id }} != web3 ] || exit 3
warned:
  test.configurable_test_state: [changes: False, warnings: [Mind the gap]]
"#;

/// `web1` to `web3`, all on one host.
pub fn three_names(host: &Host) -> Site {
    let mut site = Site::new(&[]);
    for id in ["web1", "web2", "web3"] {
        site.add(id, host, json!({}));
    }
    site
}

/// One field of each entry, with spaces between.
pub fn each(entries: &Value, field: &str) -> String {
    let texts = entries.as_array().unwrap().iter();
    Vec::from_iter(texts.map(|it| it[field].as_str().unwrap())).join(" ")
}

impl Api {
    /// Waits for the job to have that state, and gives its summary.
    #[track_caller]
    pub fn once(&self, token: &str, jid: &str, state: &str) -> Value {
        let began = Instant::now();
        loop {
            let summary = self.get(token, &format!("/jobs/{jid}/summary")).is(200);
            if summary["state"] == state {
                return summary;
            }
            assert!(began.elapsed() < Duration::from_secs(60), "{summary}");
            std::thread::sleep(Duration::from_millis(20));
        }
    }
}

#[test]
fn hosts_and_states_come_in_pages_with_failures_first() {
    let host = Host::busybox();
    host.sh("echo old >/motd");
    let mut site = three_names(&host);
    site.add_entry("db/1", json!({"host": "127.0.0.1", "port": 1}));
    site.write("salt/app.sls", APP);
    let api = Api::of(&site);
    site.rsalt(&["--jid=1", "-b1", "*", "state.apply", "app"])
        .exits(20);
    let token = api.login("admin");
    let get = |path: &str| api.get(&token, &format!("/jobs/1/{path}")).is(200);

    let all = get("hosts");
    assert_eq!(each(&all["hosts"], "id"), "web3 db/1 web1 web2");
    assert_eq!(
        each(&all["hosts"], "status"),
        "failed not-connected changed changed"
    );
    let why = all["hosts"][0]["why"].as_str().unwrap();
    assert!(why.starts_with("checks (echo working;"), "{why}");
    assert!(why.ends_with("): exit code 3: last web3"), "{why}");
    assert_eq!(all["counts"], get("summary")["counts"]);
    let some = get("hosts?match=W*2,B3,nothing&limit=1&offset=1");
    assert_eq!(each(&some["hosts"], "id"), "web2");
    assert_eq!([&some["matched"], &some["next"]], [&json!(2), &Value::Null]);
    let changed = get("hosts?match=eb&status=changed&limit=1");
    assert_eq!([&changed["counts"]["total"], &changed["next"]], [3, 1]);
    assert_eq!(get("hosts?match=mail")["hosts"], json!([]));
    for slip in ["limit=0", "status=fine", "glob=*", "offset=-1"] {
        api.get(&token, &format!("/jobs/1/hosts?{slip}")).is(400);
    }

    let result = get("hosts/web3?limit=3");
    assert_eq!(each(&result["states"], "id"), "checks after checks");
    assert_eq!(
        result["counts"],
        json!({"total": 65, "failed": 2, "changed": 1, "skipped": 0, "ok": 62})
    );
    assert_eq!(
        result["states"][0]["command"],
        json!({"retcode": 3, "stdout": "working", "stderr": "first\nlast web3"})
    );
    assert_eq!(result["states"][2]["name"], "true");
    assert_eq!(result["next"], 3);
    let warned = get("hosts/web3?match=warn");
    assert_eq!(warned["states"][0]["warnings"], json!(["Mind the gap"]));
    let diff = &get("hosts/web1?order=run&limit=1")["states"][0]["diff"];
    assert!(diff.as_str().unwrap().contains("-old\n+new\n"), "{diff}");
    let down = get("hosts/db%2F1");
    assert!(down["errors"][0].to_string().contains("refused"), "{down}");
    api.get(&token, "/jobs/1/hosts/web4").is(404);

    for path in ["summary", "hosts", "hosts/web1", "hosts/web1?format=text"] {
        let hidden = api.get(&api.login("pinger"), &format!("/jobs/1/{path}"));
        assert!(hidden.is(404).to_string().contains("that pinger may see"));
    }
}

#[test]
fn a_long_answer_loses_its_middle_and_can_be_had_whole() {
    let host = Host::busybox();
    let site = three_names(&host);
    let api = Api::of(&site);
    site.rsalt(&["--jid=1", "web1", "-r", "seq 100000; exit 4"]);
    let token = api.login("admin");
    let result = api.get(&token, "/jobs/1/hosts/web1").is(200);
    let stdout = result["command"]["stdout"].as_str().unwrap();
    assert!(stdout.len() < 33_000 && stdout.contains(" bytes left out "));
    assert!(stdout.starts_with("1\n2\n") && stdout.ends_with("\n100000\n"));
    assert_eq!(result["is_cut"], true);
    assert_eq!(result["host"]["why"], "exit code 4: 100000");
    let whole = api.get(&token, "/jobs/1/hosts/web1?format=text").is(200);
    assert!(whole.as_str().unwrap().contains(" 50000\n"));
}

#[test]
fn the_list_is_filtered_and_paged_and_has_only_what_the_user_may_see() {
    let host = Host::busybox();
    let site = three_names(&host);
    site.write("salt/app.sls", "a: test.succeed_with_changes");
    let api = Api::of(&site);
    let [admin, pinger] = ["admin", "pinger"].map(|user| api.login(user));
    site.rsalt(&["--jid=1", "web1", "cmd.run", "false"]);
    site.rsalt(&["--jid=2", "web2", "state.apply", "app", "test=True"]);
    let own = api.submit(&pinger, json!({"tgt": "web*", "fun": "test.ping"}));
    api.once(&pinger, &own, "ok");
    site.append("master", "test: True\n");
    site.rsalt(&["--jid=4", "web3", "state.apply", "app"]);

    let list = |query: &str| api.get(&admin, &format!("/job-list?{query}")).is(200);
    let first = list("limit=2");
    assert_eq!(each(&first["jobs"], "jid"), format!("4 {own}"));
    site.rsalt(&["--jid=5", "web3", "test.ping"]);
    let rest = list(&format!(
        "limit=2&cursor={}",
        first["next"].as_str().unwrap()
    ));
    assert_eq!(each(&rest["jobs"], "state"), "ok failed");
    assert_eq!(rest["next"], Value::Null);
    assert_eq!(rest["jobs"][0]["kwargs"], json!({"test": true}));
    for (query, jids) in [
        ("state=failed,cancelled", "1"),
        ("dry_run=true", "4 2"),
        ("function=state.*&target=2", "2"),
        ("host=web1&user=&plan=false", &format!("{own} 1")),
        ("user=pinger", &own),
        ("until=2020-01-01T00:00:00Z", ""),
    ] {
        assert_eq!(each(&list(query)["jobs"], "jid"), jids, "{query}");
    }
    let seen = api.get(&pinger, "/job-list").is(200);
    assert_eq!(each(&seen["jobs"], "jid"), own);
}

#[test]
fn a_browsers_cookie_counts_only_from_our_own_page() {
    let site = Site::new(&[]);
    let api = Api::of(&site);
    let cookie = format!("Cookie: session_id={}", api.login("webmaster"));
    let status = |path: &str, headers: &[&str], body| {
        let headers = headers.iter().copied().chain([&*cookie]);
        let options = Vec::from_iter(headers.flat_map(|header| ["-H", header]));
        curl(&format!("{}{path}", api.url), &options, body)
    };
    let (ours, origin) = ("X-Requested-With: rsalt", "Origin: http://127.0.0.1:1");
    let [same, near, far] =
        ["same-origin", "same-site", "cross-site"].map(|it| format!("Sec-Fetch-Site: {it}"));

    let me = status("/me", &[&same], None).is(200);
    assert_eq!(
        me["rules"][1],
        json!({"target": "web*", "function": "cmd.run", "any_arguments": false, "args": ["uptime"], "kwargs": {}})
    );
    let functions = me["functions"].as_array().unwrap();
    assert!(functions.contains(&json!("test.ping")) && !functions.contains(&json!("state.apply")));
    for headers in [&[origin][..], &[&same], &[&near, ours], &[&far, ours]] {
        status("/logout", headers, Some("")).is(401);
    }
    status("/me", &[&far], None).is(401);
    status("/logout", &[&same, origin, ours], Some("")).is(200);
    status("/me", &[&same], None).is(401);

    let form = format!("username=admin&eauth=file&password={PASSWORD}");
    for (site, is_set) in [(&same, true), (&far, false)] {
        let reply = curl(
            &format!("{}/login", api.url),
            &["-i", "-H", site],
            Some(&form),
        );
        assert_eq!(reply.is(200).to_string().contains("set-cookie"), is_set);
    }
}
