//! Requests, single templates, `whitelist=`, `state.running` and salt-ssh's own packages.

use rsalt_testkit::{Host, Salt, Site};
use serde_json::{Value, json};

use crate::file_scope::{assert_host_has_nothing_unused, write_all};
use crate::outcome::{finish, run, start};

const MOTD: &str = "/tmp/motd: {file.managed: [source: 'salt://motd', template: jinja]}";

/// Each state's ID, name, result and changed keys, in run order.
fn outline(report: &Value) -> Vec<String> {
    let mut states = Vec::from_iter(report.as_object().unwrap().values());
    states.sort_by_key(|state| state["__run_num__"].as_u64());
    let line = |state: &&Value| {
        let has_changed = state["changes"] != json!({});
        let (id, name, result) = (&state["__id__"], &state["name"], &state["result"]);
        format!("{id} {name} {result} {has_changed}")
    };
    states.iter().map(line).collect()
}

#[test]
fn a_request_runs_later_once_and_with_its_own_files() {
    let host = Host::busybox();
    let site = Site::new(&[&host]);
    let files = [
        ("app.sls", MOTD),
        ("motd", "{{ pillar.password }}"),
        ("other.sls", "unused: test.nop"),
        ("bad.sls", "a: test.fail_without_changes"),
    ];
    write_all(&site, &files);
    let call = |args: &[&str]| run(&site, &[&["*"], args].concat());

    call(&["state.request", "app", "pillar={password: Tr0ub4dor-3}"]).ok();
    call(&["state.request", "bad", "name=second"]).is("failed", "would be a failure");
    let shown = call(&["state.check_request"]).ok().clone();
    assert_eq!(shown["default"]["mods"], "app");
    let dry = outline(&shown["default"]["test_run"]);
    assert_eq!(dry, [r#""/tmp/motd" "/tmp/motd" null true"#]);
    assert!(!shown.to_string().contains("Tr0ub4dor"), "{shown}");

    call(&["state.run_request", "test=True"]).ok();
    call(&["state.run_request", "tset=True"]).is("failed", "tset");
    let stranger = Site::new(&[&host]);
    run(&stranger, &["*", "state.run_request"]).is("failed", "run state.request again");
    host.sh("test ! -e /tmp/motd");

    call(&["state.run_request"]).ok();
    assert_eq!(host.read("/tmp/motd"), "Tr0ub4dor-3");
    assert_eq!(call(&["state.run_request"]).ok(), &json!({}));
    assert_host_has_nothing_unused(&host);

    call(&["state.run_request", "second"]).is("failed", "Failure!");
    assert_eq!(call(&["state.check_request", "second"]).ok()["mods"], "bad");
    assert_eq!(call(&["state.clear_request", "third"]).ok(), false);
    assert_eq!(call(&["state.clear_request"]).ok(), true);
    assert_eq!(call(&["state.check_request"]).ok(), &json!({}));
}

#[test]
fn a_template_runs_as_it_is_written_and_includes_nothing() {
    let host = Host::busybox();
    let site = Site::new(&[&host]);
    write_all(&site, &[("motd", "{{ 6 * 7 }}"), ("other", "unused")]);
    let text = format!("z{{{{ 1 + 1 }}}}: test.nop\n{MOTD}\n");
    run(&site, &["*", "state.template_str", &text, "test=True"]).ok();
    host.sh("test ! -e /tmp/motd");
    let ran = outline(run(&site, &["*", "state.template_str", &text]).ok());
    let wanted = [
        r#""z2" "z2" true false"#,
        r#""/tmp/motd" "/tmp/motd" true true"#,
    ];
    assert_eq!(ran, wanted);
    assert_eq!(host.read("/tmp/motd"), "42");
    run(&site, &["*", "state.template_str", "include:\n  - other\n"])
        .is("failed", "invalid when rendering single templates");

    host.write("/tmp/own.sls", MOTD.replace("motd'", "other'"));
    run(&site, &["*", "state.template", "/tmp/own"]).is("failed", "--extra-filerefs");
    assert_host_has_nothing_unused(&host);
    let named = "extra_filerefs=salt://other";
    run(&site, &["*", "state.template", "/tmp/own.sls", named]).ok();
}

#[test]
fn a_whitelist_picks_from_the_top_file() {
    let host = Host::busybox();
    let site = Site::new(&[&host]);
    let files = [
        ("top.sls", "base: {'*': [a, b]}"),
        ("a.sls", "unused: test.nop"),
        ("b.sls", "b: saltutil.sync_all"),
        ("c.sls", "unused too: test.nop"),
    ];
    write_all(&site, &files);
    let ran = run(&site, &["*", "state.highstate", "whitelist=b,c"]);
    assert_eq!(outline(ran.ok()), [r#""b" "b" true false"#]);
    run(&site, &["*", "state.apply", "whitelist=,"]).is("failed", "is empty");
    run(&site, &["*", "state.apply", "whitlist=b"]).is("failed", "Did you mean");
    assert_host_has_nothing_unused(&host);
}

#[test]
fn a_host_without_python_syncs_and_tells_of_its_runs() {
    let host = Host::busybox();
    let site = Site::new(&[&host]);
    let call = |args: &[&str]| run(&site, &[&["*"], args].concat()).ok().clone();
    assert_eq!(call(&["saltutil.sync_all"])["modules"], json!([]));
    assert_eq!(call(&["saltutil.sync_grains", "base"]), json!([]));
    assert_eq!(call(&["config.items"])["grains"]["id"], host.name());
    let thin_dir = call(&["config.get", "thin_dir"]);
    let thin_dir = thin_dir.as_str().unwrap();
    host.sh(&format!("test -x {thin_dir}/rsalt-*/salt-call"));

    let wait = "touch /tmp/begun; until test -e /tmp/end; do sleep 0.1; done";
    let job = start(&site, &["*", "state.single", "cmd.run", wait]);
    host.wait_until("test -e /tmp/begun");
    let running = call(&["state.running"]).to_string();
    assert!(running.contains(r#"\"state.single\" is running as PID"#));
    host.sh("touch /tmp/end");
    finish(job).ok();
}

const PACKED: &str = "
include: [outer]
dirs:
  file.directory:
    - names: [/srv/z, /srv/a: [mode: 700]]
    - require: [sls: outer]
before:
  cmd.run:
    - name: test ! -e /srv/a/motd
    - prereq: [file: motd]
motd:
  file.managed:
    - name: /srv/a/motd
    - source: salt://motd
    - template: jinja
    - watch_in: [cmd: reload]
    - listen_in: [cmd: late]
reload: {cmd.wait: [name: 'true']}
late: {cmd.wait: [name: touch /srv/late]}
like: {file.managed: [name: /srv/like, use: [file: motd]]}
";

#[test]
fn the_package_that_salt_ssh_made_runs_as_it_did_there() {
    let (theirs, ours) = (Host::debian(), Host::debian());
    let mut site = Site::new(&[&ours]);
    site.add("theirs", &theirs, json!({"thin_dir": "/tmp/thin"}));
    site.pillar("word: hello");
    let files = [
        ("app.sls", PACKED),
        ("outer.sls", "include: [inner]"),
        (
            "inner.sls",
            "inner: {test.succeed_with_changes: [order: last]}",
        ),
        ("motd", "{{ pillar.word }} {{ grains.id }}"),
    ];
    write_all(&site, &files);
    let by_salt = site.salt(Salt::V3008, &["--out=json", "theirs", "state.sls", "app"]);
    let by_salt = by_salt.ok().json()["theirs"].clone();
    let package = std::fs::read(theirs.path("/tmp/thin/salt_state.tgz")).unwrap();
    let sum = format!("pkg_sum={}", rsalt_tree::Digest::of(&package));
    ours.write("/tmp/state.tgz", package);
    ours.sh("mkdir -p /srv");

    let call = [
        ours.name(),
        "state.pkg",
        "/tmp/state.tgz",
        "hash_type=sha256",
    ];
    run(&site, &[&call[..], &["pkg_sum=ab"]].concat()).is("failed", "checksum");
    run(&site, &[&call[..], &[&sum, "test=True"]].concat()).ok();
    ours.sh("test ! -e /srv/a");
    // The config file and the command line of salt-ssh's shim.
    ours.write("/tmp/.salt/minion", "id: theirs");
    let printed = ours.sh(&format!(
        "/tmp/.salt/rsalt-*/salt-call --retcode-passthrough --local --metadata --out json \
         -l quiet -c /tmp/.salt -- state.pkg /tmp/state.tgz test=None {sum} hash_type=sha256"
    ));
    let answer = &serde_json::from_str::<Value>(&printed).unwrap()["local"];
    assert_eq!(answer["retcode"], 0);
    assert_eq!(outline(&answer["return"]), outline(&by_salt));
    let probe = "cat /srv/a/motd /srv/like /srv/late; stat -c %a /srv/a /srv/z";
    assert_eq!(ours.sh(probe), theirs.sh(probe));
}
