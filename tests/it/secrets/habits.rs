//! Secrets as people really type them: inside commands, lists and slips.

use rsalt_testkit::{Host, PASSWORD, Site};
use serde_json::json;

use super::{GATE, MASK, assert_not_stored, printed};
use crate::outcome::{endings, run, start};

#[test]
fn a_command_is_stored_without_its_secrets_and_retried_with_them() {
    let host = Host::debian();
    let mut site = Site::new(&[]);
    site.add("web1", &host, json!({"user": "fred", "passwd": PASSWORD}));
    let command = |[login, url, option]: [&str; 3]| {
        format!(
            "echo {login} https://ada:{url}@localhost --token={option} >/tmp/said; test -e /tmp/go"
        )
    };
    let real = command([PASSWORD, "url-Secret", "option-Secret"]);
    let ended = run(&site, &["--jid=1", "-r", "web1", &real]);
    assert_eq!(ended.0["fun_args"], json!([command([MASK; 3])]));

    host.sh("rm /tmp/said; touch /tmp/go");
    let refused = site.rsalt(&["--retry-failed", "1"]);
    assert!(refused.stderr.contains("Give it again"), "{refused}");
    site.rsalt(&["--retry-failed", "1", &real]).ok();
    assert!(
        host.read("/tmp/said")
            .contains("ada:url-Secret@localhost --token=option-Secret")
    );
    assert_not_stored(&site, "-Secret");
    assert_not_stored(&site, PASSWORD);
}

#[test]
fn a_slip_or_a_repeat_does_not_get_an_argument_stored() {
    let host = Host::debian();
    let site = Site::new(&[&host]);
    for words in [
        &["test.arg", "pilar={p: a-Secret}", "pasword=b-Secret"][..],
        &["test.arg", "pillar=", "{\"p\": \"c-Secret\"}"],
        &["test.arg", "key=db_password", "value=d-Secret"],
        &["cmd.run", "echo e-Secret", "env={TOKEN: e-Secret}"],
        &["state.single", "cmd.run", "echo f-Secret", "no_log=True"],
    ] {
        run(&site, &[&["web1"], words].concat()).ok();
    }
    assert_not_stored(&site, "-Secret");
    let open = run(
        &site,
        &["web1", "test.arg", "app", "pillarenv=base", "password=app"],
    );
    assert_eq!(
        open.0["fun_args"],
        json!(["app", {"__kwarg__": true, "pillarenv": "base", "password": MASK}])
    );
}

#[test]
fn a_states_lists_and_named_values_are_judged_too() {
    let host = Host::debian();
    let site = Site::new(&[&host]);
    site.write(
        "salt/a.sls",
        "a: {module.run: [test.arg: [password: a-{{ 'Secret' }}]]}
API_TOKEN: {environ.setenv: [value: b-{{ 'Secret' }}]}
secrets: {test.nop: [require: [module: a]]}
b: {test.nop: [require: [secrets]]}",
    );
    let ended = run(&site, &["*", "state.apply", "a"]);
    ended.is("ok", "test_|-secrets_|-secrets_|-nop");
    assert!(!ended.0.to_string().contains("-Secret"), "{}", ended.0);
    assert_not_stored(&site, "-Secret");
}

#[test]
fn a_password_that_jinja_takes_for_a_tag_is_not_quoted() {
    let host = Host::debian();
    let site = Site::new(&[&host]);
    for password in ["x{{hunter}}y", "x{%hunter%}", "{{hunter"] {
        site.pillar(&format!("password: {password}\n"));
        let said = printed(&site.rsalt(&["*", "pillar.items"]));
        assert!(
            said.contains("data.sls:1") && !said.contains("hunter"),
            "{said}"
        );
    }
    assert_not_stored(&site, "hunter");
}

#[test]
fn the_mine_gives_no_stars_after_a_lost_link() {
    let (web, db) = (Host::debian(), Host::debian());
    let mut site = Site::new(&[]);
    site.add("web1", &web, json!({})).add("db1", &db, json!({}));
    let function = json!([{"mine_function": "cmd.run"}, format!("{GATE}; echo mined-Secret")]);
    site.write("pillar/top.sls", "base: {db1: [db]}")
        .write(
            "pillar/db.sls",
            json!({"token": "mined-Secret", "mine_functions": {"join": function}}).to_string(),
        )
        .write(
            "salt/a.sls",
            "/srv/got: {file.managed: [contents: '{{ salt['mine.get']('db1', 'join').db1 }}']}",
        );
    let job = start(&site, &["web1", "state.apply", "a"]);
    db.wait_until("test -e /tmp/begun");
    db.set_link(false);
    db.cut_connections();
    db.sh("touch /tmp/go");
    db.wait_until("! grep -qx salt-call /proc/[0-9]*/comm");
    db.set_link(true);
    let output = job.wait_with_output().unwrap();
    endings(&String::from_utf8_lossy(&output.stdout))["web1"].is("failed", "the link was lost");
    assert!(!web.path("/srv/got").exists());
}
