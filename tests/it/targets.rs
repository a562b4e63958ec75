//! Which hosts a target means.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;

use rsalt_testkit::{Host, Ran, Site, repository};
use serde_json::json;

const ROSTER: &str = "
web1: {host: 127.0.1.1, groups: [eu], grains: {role: web, zone: {name: 'a:1'}}}
web2: {host: 127.0.1.2, groups: [EU], grains: {role: web}}
db1: {host: 127.0.2.1, groups: [eu], grains: {role: db}}
";

const MASTER: &str = "
nodegroups: {front: 'web* and not N@eu', shapes: ['w.b[2]', 'db[0-9]'], globs: ['web*', db1]}
ssh_list_nodegroups: {pair: [web2, db1]}
";

fn preview(site: &Site, line: &str) -> Ran {
    let words = shlex::split(line).unwrap();
    Ran::of(site.command().args(words).arg("--preview-target"))
}

fn matched(site: &Site, line: &str) -> String {
    preview(site, line)
        .ok()
        .stdout
        .lines()
        .map(|line| &line[2..])
        .collect::<Vec<_>>()
        .join(" ")
}

fn site() -> Site {
    let site = Site::new(&[]);
    site.write("roster", ROSTER).append("master", MASTER);
    site
}

#[test]
fn every_kind_of_target() {
    let site = site();
    site.write("pillar/top.sls", "base: {'G@role:db': [db]}")
        .write("pillar/db.sls", "tier: gold");
    for (line, expected) in [
        ("'*1'", "web1 db1"),
        ("deploy@web2", "web2"),
        ("-C 'not N@shapes'", "web1"),
        ("-C 'web[1,2]'", "web1 web2"),
        ("-E 'w.b[2-9]'", "web2"),
        ("-L db1,web1", "db1 web1"),
        ("-N eu", "web1 db1"),
        ("-N pair", "web2 db1"),
        ("-N front", "web2"),
        ("-G 'role:w*'", "web1 web2"),
        ("-G 'zone|name|a:1' --delimiter '|'", "web1"),
        ("-P 'role:(db|cache)'", "db1"),
        ("-I tier:gold", "db1"),
        ("-J 'tier:g.ld'", "db1"),
        ("-S 127.0.1.0/24", "web1 web2"),
        ("-C 'N@pair and not G@role:db or S@127.0.1.1'", "web1 web2"),
    ] {
        assert_eq!(matched(&site, line), expected, "{line}");
    }
}

#[test]
fn a_bad_target_says_why() {
    let site = site();
    for (line, code, message) in [
        ("'mail*'", 2, "No matching targets found in roster."),
        ("-L web1,wbe2", 0, "Not in the roster: wbe2"),
        ("-N frnot", 1, "did you mean `front`?"),
        ("-G role", 1, "`KEY:VALUE`"),
        ("-E '('", 1, "error: "),
        ("-C 'web1 or'", 1, "expected a target at the end"),
        ("-C '* and not (web1 or db1)'", 1, "a space on each side"),
        ("-C '* and not web1,web2'", 1, "`L@a,b`"),
        ("-C '* and not web*,db*'", 1, "`L@a,b`"),
        ("-C '* and not l@web1'", 1, "a prefix is one of"),
        ("-C '* and not G@ role:db'", 1, "a prefix is one of"),
        ("-N globs", 1, "expected `and` or `or` before `db1`"),
        ("-R %web", 1, "range_server"),
        ("--roster scan 127.0.0.0/8", 1, "too large to scan"),
        ("--roster falt '*'", 1, "did you mean `flat`?"),
    ] {
        let ran = preview(&site, line).exits(code);
        assert!(ran.stderr.contains(message), "{line}: {ran}");
    }
}

#[test]
fn grain_targets_use_the_cache_and_never_guess() {
    let host = Host::debian();
    let mut site = Site::new(&[]);
    site.add("seen", &host, json!({}))
        .add("unseen", &host, json!({}));
    site.rsalt(&["seen", "grains.items", "--out", "quiet"]).ok();
    assert_eq!(matched(&site, "-G shell:/*"), "seen");
    assert_eq!(matched(&site, "-C 'not G@shell:none'"), "seen");
    assert!(
        preview(&site, "-G shell:/*")
            .stderr
            .contains("such as unseen")
    );
}

#[test]
fn a_scan_finds_the_addresses_that_answer() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    let line = format!("127.0.0.0/29 --roster scan --scan-ports 1,{port} --scan-timeout 5");
    assert_eq!(matched(&site(), &line), "127.0.0.1");
}

#[test]
fn a_range_server_names_the_hosts() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let site = site();
    site.append(
        "master",
        &format!("range_server: {}\n", listener.local_addr().unwrap()),
    );
    let server = std::thread::spawn(move || {
        let (mut stream, _) = listener.accept().unwrap();
        let head = BufReader::new(&stream)
            .lines()
            .map(Result::unwrap)
            .take_while(|line| !line.is_empty());
        let request = head.collect::<Vec<_>>().remove(0);
        stream
            .write_all(b"HTTP/1.0 200 OK\r\n\r\ndb1\nweb2\n")
            .unwrap();
        request
    });
    assert_eq!(matched(&site, "-R %eu"), "web2 db1");
    assert_eq!(server.join().unwrap(), "GET /range/list?%25eu HTTP/1.0");
}

#[test]
fn update_roster_adds_an_address_once_with_its_password_intact() {
    let host = Host::builder(rsalt_testkit::Kind::Debian)
        .setup("echo 'fred:{{ 012 #\"' | chpasswd")
        .start();
    let site = Site::new(&[&host]);
    site.write("roster", "other: 127.0.0.9");
    std::fs::set_permissions(site.path("roster"), PermissionsExt::from_mode(0o600)).unwrap();
    site.append(
        "master",
        &format!(
            "ssh_port: {}\nssh_priv: {}\n",
            host.port(),
            rsalt_testkit::client_key().display()
        ),
    );
    for _ in 0..2 {
        site.rsalt(&[
            "fred@127.0.0.1",
            "-r",
            "true",
            "--update-roster",
            "--passwd",
            "{{ 012 #\"",
        ])
        .ok();
    }
    assert_eq!(matched(&site, "'*'"), "other 127.0.0.1");
    let ran = site
        .rsalt(&["127.0.0.1", "-r", "whoami", "--out", "json"])
        .ok();
    assert_eq!(ran.json()["127.0.0.1"]["stdout"], "fred\n");
}

#[test]
fn the_example_roster_holds_only_loopback_addresses() {
    let path = repository()
        .join("roster.example.yaml")
        .display()
        .to_string();
    let listed = site()
        .rsalt(&["-H", "--roster-file", &path, "--out", "json"])
        .ok()
        .json();
    let hosts = listed[&path].as_object().unwrap();
    assert_eq!(hosts.len(), 6);
    assert!(
        hosts
            .values()
            .all(|address| address.as_str().unwrap().starts_with("127."))
    );
}

#[test]
fn files_read_the_same_however_they_were_saved() {
    let site = site();
    let utf16 = |text: &str| {
        format!("\u{feff}{text}")
            .encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect::<Vec<_>>()
    };
    site.write("roster", utf16(&ROSTER.replace('\n', "\r\n")));
    site.write(
        "master.d/groups.conf",
        "\u{feff}ssh_list_nodegroups:\r\n  one: [db1]\r\n",
    );
    assert_eq!(matched(&site, "-N one"), "db1");
}
