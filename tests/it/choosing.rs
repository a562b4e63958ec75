//! A job's target leaves no host out in silence, and goes by grains as they are.

use rsalt_ssh::{Controller, Job, Outcome, Target};
use rsalt_testkit::{Host, Ran, Site, client_key};
use serde_json::{Value, json};

fn run(site: &Site, line: &str) -> Ran {
    Ran::of(site.command().args(shlex::split(line).unwrap()))
}

/// The exit code, then each host with its cause or its outcome.
fn ended(site: &Site, line: &str) -> String {
    let ran = run(site, &format!("--out events {line}"));
    let events = ran
        .stdout
        .lines()
        .map(|line| serde_json::from_str::<Value>(line).unwrap());
    let told = |event: Value| {
        let data = &event["data"];
        let how = data["cause"].as_str().or(data["outcome"].as_str())?;
        Some(format!(" {}={how}", data["id"].as_str()?))
    };
    let mut hosts = Vec::from_iter(events.filter_map(told));
    hosts.sort();
    format!("{}{}", ran.code, hosts.concat())
}

/// `web1` answers, and `db1` is a closed port.
fn site(host: &Host) -> Site {
    let mut site = Site::new(&[]);
    site.add("web1", host, json!({})).add_entry(
        "db1",
        json!({"host": "127.0.0.1", "port": 1, "priv": client_key()}),
    );
    site.append("master", "ssh_retries: 0\n");
    site
}

#[test]
fn an_unknown_name_in_a_list_is_not_connected() {
    let host = Host::busybox();
    let site = site(&host);
    assert_eq!(
        ended(&site, "-L web1,wbe2,wbe2 test.ping"),
        "20 wbe2=not-in-roster web1=ok"
    );
    assert_eq!(
        ended(&site, "-L web1,localhost -b 1 --failhard test.ping"),
        "20 localhost=not-in-roster web1=untouched"
    );
    assert_eq!(ended(&site, "-L wbe2 test.ping"), "2");
}

#[test]
fn an_unknown_name_in_a_compound_target_or_a_group_is_not_dropped() {
    let host = Host::busybox();
    let site = site(&host);
    site.append("master", "ssh_list_nodegroups: {listed: 'web1, wbe2,'}\n")
        .append(
            "master",
            "nodegroups: {shared: [web1, wbe2], outer: N@listed}\n",
        );
    let missed = "20 wbe2=not-in-roster web1=ok";
    for (target, expected) in [
        ("-C L@web1,wbe2", missed),
        ("-C 'web1 or wbe2'", missed),
        ("-C 'not ( db1 or not L@web1,wbe2 )'", missed),
        ("-C '( not db1 ) or wbe2'", missed),
        ("-N listed", missed),
        ("-N outer", missed),
        ("-N shared", "0 web1=ok"),
        ("-C 'web1 or ( wbe* and not N@listed )'", "0 web1=ok"),
        ("-C 'web* and not L@wbe2'", "1"),
        ("-C 'web* not ( db1 or wbe2 )'", "1"),
    ] {
        assert_eq!(
            ended(&site, &format!("{target} test.ping")),
            expected,
            "{target}"
        );
        let preview = run(&site, &format!("{target} --preview-target"));
        assert!(preview.stderr.contains("wbe2"), "{target}: {preview}");
    }
}

#[test]
fn hosts_whose_grains_are_not_cached_are_asked_first() {
    let host = Host::busybox();
    let site = site(&host);
    site.append("master", "nodegroups: {shop: 'web* and G@kernel:Linux'}\n");
    run(&site, "-G kernel:Linux --preview-target").exits(2);
    run(&site, "-G kernel test.ping").exits(1);
    assert_eq!(host.connections(), 0);
    assert_eq!(ended(&site, "-N shop test.ping"), "0 web1=ok");
    assert_eq!(host.connections(), 2);
    assert_eq!(
        ended(&site, "-G kernel:Linux test.ping"),
        "20 db1=unknown-grains web1=ok"
    );
    assert_eq!(host.connections(), 3);
    assert_eq!(
        ended(&site, "-C 'not G@kernel:Linux' test.ping"),
        "20 db1=unknown-grains"
    );

    std::fs::remove_dir_all(site.path("cache/grains-1")).unwrap();
    run(&site, "-N shop --async cmd.run 'touch /mark'").ok();
    host.wait_until("test -e /mark");
}

#[test]
fn a_retry_runs_on_a_host_that_gave_no_grains_only_if_it_matches() {
    let host = Host::busybox();
    let mut site = site(&host);
    for (jid, kernel) in [("other", "SunOS"), ("same", "Linux")] {
        let line =
            format!("--jid {jid} -C 'db1 and G@kernel:{kernel}' cmd.run 'echo {jid} >>/ran'");
        assert_eq!(ended(&site, &line), "20 db1=unknown-grains");
    }
    site.add("db1", &host, json!({}));
    assert_eq!(ended(&site, "--retry-failed other"), "2");
    assert_eq!(ended(&site, "--retry-failed same"), "0 db1=ok");
    assert_eq!(host.read("/ran"), "same\n");
}

#[test]
fn the_cache_follows_every_change_of_a_grain() {
    let host = Host::busybox();
    let mut site = Site::new(&[]);
    site.add("web1", &host, json!({}));
    let tier = |site: &Site| {
        let is_picked = |it: &&str| run(site, &format!("-G tier:{it} --preview-target")).code == 0;
        Vec::from_iter(["old", "new"].into_iter().filter(is_picked)).join(" ")
    };
    for (change, expected) in [
        ("grains.setval tier old", "old"),
        ("grains.setval tier new", "new"),
        ("state.single grains.present tier value=old", "old"),
        ("grains.delkey tier", ""),
        (
            "cmd.run 'mkdir -p /etc/salt; echo \"tier: new\" >/etc/salt/grains'",
            "new",
        ),
    ] {
        run(&site, &format!("web1 {change}")).ok();
        assert_eq!(tier(&site), expected, "{change}");
    }
    site.add("web1", &host, json!({"grains": {"tier": "old"}}));
    assert_eq!(ended(&site, "-G tier:old grains.items"), "0 web1=ok");
    site.add("web1", &host, json!({}));
    assert_eq!(tier(&site), "");
    assert_eq!(ended(&site, "-G tier:new test.ping"), "0 web1=ok");
}

#[tokio::test]
async fn the_library_chooses_as_the_command_does() {
    let host = Host::busybox();
    let site = site(&host);
    let builder = Controller::builder().config_dir(site.folder());
    let builder = builder.setting("ssh_config_file", "/dev/null");
    let controller = builder.open().await.unwrap();
    for (target, absent) in [
        (Target::list(["web1", "wbe2"]), "wbe2"),
        (Target::compound("G@kernel:Linux"), "db1"),
    ] {
        let run = controller.start(Job::new(target, "test.ping")).await;
        let hosts = run.unwrap().finish().await.hosts;
        assert_eq!(hosts["web1"].outcome, Outcome::Ok);
        assert_eq!(hosts[absent].outcome, Outcome::NotConnected);
    }
}
