//! How commands behave where Salt gives no answer to compare with.

use rsalt_testkit::{Host, Site};
use serde_json::{Value, json};

fn call(site: &Site, args: &[&str]) -> Value {
    let ran = site.rsalt(&[&["--out=json", "--static", "web1"], args].concat());
    ran.ok().json()["web1"].take()
}

#[test]
fn a_command_returns_when_it_exits_and_its_daemon_may_go_on_printing() {
    for host in [Host::debian(), Host::busybox()] {
        let mut site = Site::new(&[]);
        site.add("web1", &host, json!({}));
        let daemon = "until test -e /tmp/go; do sleep 0.05; done; echo late; touch /tmp/alive";
        assert_eq!(
            call(&site, &["cmd.run", &format!("({daemon}) & echo early")]),
            "early"
        );
        host.sh("touch /tmp/go");
        host.wait_until("test -e /tmp/alive");
    }
}

#[test]
fn a_child_gets_no_descriptor_and_no_ignored_signal_of_ours() {
    let host = Host::debian();
    let site = Site::new(&[&host]);
    site.write(
        "salt/look.sls",
        "look: {cmd.run: [name: 'ls /proc/$$/fd; grep SigIgn /proc/self/status; cat']}",
    );
    let report = call(&site, &["state.apply", "look"]);
    let entry = report.as_object().unwrap().values().next().unwrap();
    let stdout = entry["changes"]["stdout"].as_str().unwrap();
    let (descriptors, ignored) = stdout.split_once("SigIgn:\t").unwrap();
    assert_eq!(descriptors, "0\n1\n2\n");
    // The signals from 32 up are the C library's own.
    assert_eq!(u64::from_str_radix(ignored, 16).unwrap() & 0x7fff_ffff, 0);
}

#[test]
fn a_timeout_ends_the_commands_children_too() {
    let host = Host::debian();
    let site = Site::new(&[&host]);
    let line = "sleep 600 & echo $! > /tmp/pid; wait";
    let output = call(
        &site,
        &["cmd.run", line, "timeout=1", "ignore_retcode=True"],
    );
    assert_eq!(output, format!("{line} : Timed out after 1 seconds"));
    host.wait_until("! grep -qs sleeping /proc/$(cat /tmp/pid)/status");
}

#[test]
fn large_input_and_output_do_not_block_each_other_and_endless_output_is_capped() {
    let host = Host::debian();
    let site = Site::new(&[&host]);
    site.write(
        "salt/big.sls",
        "{% set echoed = salt['cmd.run']('cat', stdin='x' * 1000000) %}
size: {test.show_notification: [text: 'echoed {{ echoed | length }}']}",
    );
    let ran = site.rsalt(&["web1", "state.apply", "big"]).ok();
    assert!(ran.stdout.contains("echoed 1000000"), "{}", ran.stdout);
    let flood = "head -c 40000000 /dev/zero | tr '\\0' x";
    let ran = site.rsalt(&["web1", "cmd.run", flood, "--out=json"]).ok();
    assert_eq!(ran.json()["web1"].as_str().map(str::len), Some(16 << 20));
    assert!(ran.stderr.contains("more than 16 MiB"), "{}", ran.stderr);
}

#[test]
fn a_script_runs_from_a_noexec_tmp_and_leaves_nothing_behind() {
    let host = Host::debian();
    host.sh("mount -t tmpfs -o noexec tmp /tmp");
    let site = Site::new(&[&host]);
    site.write(
        "salt/hello.sh",
        "#!/usr/bin/env bash\necho \"$1 ${BASH_VERSION:+from bash}\"\n",
    );
    let result = call(
        &site,
        &["cmd.script", "salt://hello.sh", "hello", "runas=deploy"],
    );
    assert_eq!(result["stdout"], "hello from bash");
    assert_eq!(host.sh("find /tmp -name '__salt*'"), "");
}

#[test]
fn stored_grains_outlive_the_thin_and_rank_between_the_static_file_and_the_roster() {
    let host = Host::debian();
    host.sh("mkdir -p /etc/salt && echo '{a: file, b: file, c: file}' > /etc/salt/grains");
    let mut site = Site::new(&[]);
    site.add("web1", &host, json!({"grains": {"c": "roster"}}));
    call(
        &site,
        &["-w", "grains.setvals", "{b: stored, c: stored, id: other}"],
    );
    let grains = call(&site, &["grains.item", "a", "b", "c", "id"]);
    assert_eq!(
        grains,
        json!({"a": "file", "b": "stored", "c": "roster", "id": "web1"})
    );
}

#[test]
fn a_disabled_state_fails_until_it_is_enabled() {
    let host = Host::debian();
    let site = Site::new(&[&host]);
    let touch = ["web1", "state.single", "cmd.run", "touch /srv/ran"];
    call(&site, &["state.disable", "cmd.*"]);
    assert!(
        site.rsalt(&touch)
            .stdout
            .contains("is currently disabled by \"cmd.*\"")
    );
    assert_eq!(host.sh("ls /srv"), "");
    call(&site, &["state.enable", "cmd.*"]);
    site.rsalt(&touch).ok();
    assert_eq!(host.sh("ls /srv"), "ran\n");
}

#[test]
fn one_id_runs_with_what_it_depends_on_and_nothing_else() {
    let host = Host::debian();
    let site = Site::new(&[&host]);
    site.write(
        "salt/app.sls",
        "base: {cmd.run: [name: touch /srv/base]}
other: {cmd.run: [name: touch /srv/other]}
drain: {cmd.run: [name: touch /srv/drain, require: [base], prereq: [deploy]]}
deploy: {cmd.run: [name: touch /srv/deploy]}",
    );
    call(&site, &["state.sls_id", "drain", "app"]);
    assert_eq!(host.sh("ls /srv"), "base\ndrain\n");
}

#[test]
fn the_manual_is_there_for_native_and_pure_functions_and_for_states() {
    let host = Host::busybox();
    let mut site = Site::new(&[]);
    site.add("web1", &host, json!({}));
    let docs = call(&site, &["sys.doc", "test.echo", "pillar.g*"]);
    assert_eq!(
        docs["test.echo"],
        "test.echo(text)\n\nReturns its argument.\n"
    );
    assert!(
        docs["pillar.get"]
            .as_str()
            .unwrap()
            .starts_with("pillar.get(key, ")
    );
    assert_eq!(
        call(&site, &["sys.list_state_functions", "module"]),
        json!(["module.run", "module.wait", "module.watch"])
    );
}

#[test]
fn a_command_under_setsid_is_waited_for() {
    for host in [Host::debian(), Host::busybox()] {
        let site = Site::new(&[&host]);
        let command = "exec setsid sh -c 'sleep 0.3; echo done; exit 3'";
        let ran = site.rsalt(&["*", "cmd.run_all", command, "--out=json"]);
        let result = ran.exits(20).json()[host.name()].take();
        assert_eq!(result["retcode"], 3, "{result}");
        assert_eq!(result["stdout"], "done");
    }
}
