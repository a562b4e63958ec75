//! Gates, patches, the cache and firewalls, where Salt's answer is no guide.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::thread::{self, JoinHandle};

use rsalt_testkit::{Host, Kind, Site};
use serde_json::{Value, json};

/// The return of a call that may not start Python.
fn call(site: &Site, words: &[&str]) -> Value {
    let flags = ["--out=json", "--static", "--no-bridge", "*"];
    only(&site.rsalt(&[&flags, words].concat()).json())
}

fn single(site: &Site, words: &[&str]) -> Value {
    only(&call(site, &[&["state.single"], words].concat()))
}

fn only(map: &Value) -> Value {
    let first = map.as_object().and_then(|map| map.values().next());
    first.unwrap_or_else(|| panic!("{map}")).clone()
}

fn comment(state: &Value) -> &str {
    state["comment"].as_str().unwrap()
}

/// Answers one request, and returns its head.
fn answer_once(listener: TcpListener, status: &'static str) -> JoinHandle<String> {
    thread::spawn(move || {
        let (mut stream, _) = listener.accept().unwrap();
        let lines = BufReader::new(&stream).lines().map(Result::unwrap);
        let head = Vec::from_iter(lines.take_while(|line| !line.is_empty())).join("\n");
        write!(stream, "HTTP/1.1 {status}\r\nContent-Length: 2\r\n\r\nok").unwrap();
        head.to_lowercase()
    })
}

#[test]
fn a_gate_keeps_its_secrets_from_another_server_and_says_why_it_fails() {
    let host = Host::busybox();
    let site = Site::new(&[&host]);
    let first = answer_once(
        host.listen(81),
        "302 Found\r\nLocation: http://127.0.0.1:82/",
    );
    let second = answer_once(host.listen(82), "200 OK");
    let gate = ["http.query", "http://127.0.0.1:81/", "match=ok"];
    let secrets = [
        "username=amy",
        "password=pw",
        "header_list=['X-Token: a:b']",
    ];
    assert_eq!(single(&site, &[gate, secrets].concat())["result"], true);
    let (first, second) = (first.join().unwrap(), second.join().unwrap());
    assert!(
        first.contains("x-token: a:b") && first.contains("authorization"),
        "{first}"
    );
    assert!(
        !second.contains("x-token") && !second.contains("authorization"),
        "{second}"
    );

    let refused = single(&site, &gate);
    assert_eq!(
        refused["warnings"],
        json!(["[Errno 111] Connection refused"])
    );

    let _silent = host.listen(83);
    let wait = [
        "http.wait_for_successful_query",
        "http://127.0.0.1:83/",
        "status=200",
    ];
    assert_eq!(
        single(&site, &[&wait[..], &["test=True"]].concat())["result"],
        Value::Null
    );
    let short = ["wait_for=0.3", "opts={http_request_timeout: 0.2}"];
    assert_eq!(
        single(&site, &[&wait[..], &short].concat())["result"],
        false
    );
}

#[test]
fn a_patch_that_fits_in_part_changes_nothing_and_keeps_its_rejects() {
    let host = Host::debian();
    let site = Site::new(&[&host]);
    host.sh("mkdir /srv/app; echo new > /srv/app/a; echo old > /srv/app/b");
    let hunk = |name| format!("--- {name}\n+++ {name}\n@@ -1 +1 @@\n-old\n+new\n");
    site.write("salt/fix.patch", hunk("a") + &hunk("b"));
    let patch = [
        "file.patch",
        "/srv/app",
        "source=salt://fix.patch",
        "reject_file=/srv/rejects",
    ];
    assert_eq!(
        single(&site, &[&patch[..], &["test=True"]].concat())["result"],
        false
    );
    assert_eq!(host.sh("ls /srv"), "app\n");

    let state = single(&site, &patch);
    assert!(
        comment(&state).starts_with("Patch would not apply cleanly"),
        "{state}"
    );
    assert!(
        comment(&state).contains("saving rejects to file /srv/rejects"),
        "{state}"
    );
    assert_eq!(host.sh("cat /srv/app/*"), "new\nold\n");
    assert!(host.read("/srv/rejects").contains("+new"));
}

#[test]
fn a_file_enters_and_leaves_the_cache_but_not_in_a_dry_run() {
    let host = Host::busybox();
    let site = Site::new(&[&host]);
    site.write("salt/data", "one\n");
    let run = |state, flag| single(&site, &[state, "salt://data", flag]);
    let wrong = run(
        "file.cached",
        "source_hash=ffffffffffffffffffffffffffffffff",
    );
    assert!(comment(&wrong).contains("does not match"), "{wrong}");
    let cached = run("file.cached", "test=False");
    let copy = comment(&cached).strip_prefix("File is cached to ").unwrap();
    assert_eq!(run("file.cached", "test=False")["changes"], json!({}));
    assert_eq!(run("file.not_cached", "test=True")["result"], Value::Null);
    assert_eq!(host.read(copy), "one\n");
    assert_eq!(
        run("file.not_cached", "test=False")["changes"],
        json!({"deleted": true})
    );
    assert!(!host.path(copy).exists());
}

#[test]
fn a_call_may_name_its_pillar_and_its_environment() {
    let host = Host::busybox();
    let site = Site::new(&[&host]);
    site.pillar("{kept: 1, changed: 2}");
    site.write("salt/say.sh", "echo {{ pillar.kept }} {{ pillar.changed }}");
    let script = [
        "cmd.script",
        "salt://say.sh",
        "template=jinja",
        "pillar={changed: 3}",
    ];
    assert_eq!(call(&site, &script)["stdout"], "1 3");

    site.write("prod/www/page", "live");
    let roots = json!({"file_roots": {"base": [site.path("salt")], "prod": [site.path("prod")]}});
    site.write("master.d/roots.conf", roots.to_string());
    let state = single(
        &site,
        &["file.recurse", "/www", "source=salt://www", "__env__=prod"],
    );
    assert_eq!(state["result"], true, "{state}");
    assert_eq!(host.read("/www/page"), "live");
}

#[test]
fn merged_trees_keep_a_deep_folder_over_a_file_and_links_that_only_a_host_can_follow() {
    let host = Host::busybox();
    let site = Site::new(&[&host]);
    site.write("salt/own/conf/deep/file", "own");
    site.write("salt/stock/conf", "stock");
    std::os::unix::fs::symlink("/run/only-on-hosts", site.path("salt/own/link")).unwrap();
    let sources = "source=['salt://own', 'salt://stock']";
    let state = single(
        &site,
        &[
            "file.recurse",
            "/app",
            sources,
            "merge=True",
            "keep_symlinks=True",
        ],
    );
    assert_eq!(state["result"], true, "{state}");
    assert_eq!(
        host.sh("cat /app/conf/deep/file; readlink /app/link"),
        "own/run/only-on-hosts\n"
    );
}

#[test]
fn a_kept_link_that_is_overridden_or_excluded_leaves_no_copy_of_its_target() {
    let host = Host::busybox();
    let site = Site::new(&[&host]);
    site.write("salt/own/conf/mine", "");
    site.write("salt/stock/real/theirs", "");
    for link in ["conf", "unwanted", "wanted"] {
        std::os::unix::fs::symlink("real", site.path("salt/stock").join(link)).unwrap();
    }
    let state = single(
        &site,
        &[
            "file.recurse",
            "/app",
            "source=['salt://own', 'salt://stock']",
            "merge=True",
            "keep_symlinks=True",
            "include_empty=True",
            "exclude_pat=unwanted",
        ],
    );
    assert_eq!(state["result"], true, "{state}");
    assert_eq!(
        host.sh("cd /app && find * | sort"),
        "conf\nconf/mine\nreal\nreal/theirs\nwanted\n"
    );
}

#[test]
fn a_rule_is_set_once_however_it_is_spelt_and_its_text_stays_text() {
    let host = Host::builder(Kind::Debian).layer("firewalls").start();
    let site = Site::new(&[&host]);
    let note = "comment=a\" -s 192.0.2.1 -m comment --comment \"b";
    single(
        &site,
        &[
            "iptables.append",
            "rule",
            "chain=FORWARD",
            "jump=DROP",
            note,
        ],
    );
    assert!(
        host.sh("iptables -S FORWARD")
            .contains("-A FORWARD -m comment")
    );
    let bad = single(
        &site,
        &["iptables.append", "rule", "chain=FORWARD", "dport=22"],
    );
    assert!(
        comment(&bad).contains("unknown option \"--dport\""),
        "{bad}"
    );

    host.sh("nft 'add table inet t; add chain inet t c'");
    let rule = |port| {
        let place = [
            "nftables.append",
            "rule",
            "family=inet",
            "table=t",
            "chain=c",
        ];
        single(
            &site,
            &[&place[..], &["proto=tcp", port, "jump=accept"]].concat(),
        )
    };
    assert_eq!(rule("dport=22")["changes"], json!({"locale": "rule"}));
    assert_eq!(rule("dport=ssh")["changes"], json!({}));
    assert_eq!(rule("dport=22 }; flush ruleset")["result"], false);
    assert_eq!(host.sh("nft list table inet t | grep -c accept"), "1\n");
}

#[test]
fn a_dry_run_goes_on_where_the_firewall_is_yet_to_be_installed() {
    let host = Host::busybox();
    let site = Site::new(&[&host]);
    for state in [
        "iptables.chain_present",
        "nftables.table_present",
        "firewalld.present",
    ] {
        assert_eq!(
            single(&site, &[state, "web", "test=True"])["result"],
            Value::Null
        );
        assert_eq!(single(&site, &[state, "web"])["result"], false);
    }
}
