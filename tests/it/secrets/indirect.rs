//! Secrets that reach a job by other ways than its finished pillar and its arguments.

use rsalt_testkit::{Host, Site};
use serde_json::json;

use super::{GATE, Gpg, MASK, all_text, assert_not_stored, printed, runner};
use crate::outcome::{run, start};

#[test]
fn a_failing_pillar_does_not_quote_what_it_read() {
    let host = Host::debian();
    let site = Site::new(&[&host]);
    site.write("pillar/p.yaml", "password: hunter2\nother: hunter3")
        .write("pillar/p.json", r#"{"password": "hunter4"}"#);
    for (read, key) in [
        ("import_yaml 'p.yaml' as p", "p.password"),
        ("import_yaml 'p.yaml' as p", "p.other"),
        ("import_json 'p.json' as p", "p.password"),
        (
            "set p = salt['hashutil.base64_b64decode']('aHVudGVyNQ==')",
            "p",
        ),
    ] {
        site.pillar(&format!(
            "{{% {read} %}}{{% set d = dict() %}}\na: {{{{ d[{key}] }}}}\n"
        ));
        for ran in [
            site.rsalt(&["*", "pillar.items"]),
            runner(&site, &["tree.check", "*"]),
        ] {
            let said = printed(&ran);
            assert!(
                said.contains(&format!("'{MASK}'")) && !said.contains("hunter"),
                "{said}"
            );
        }
    }
    assert_not_stored(&site, "hunter");
}

#[test]
fn what_the_roster_decrypts_or_looks_up_is_masked() {
    let host = Host::debian();
    let mut site = Site::new(&[]);
    let gpg = Gpg::of(&site);
    let encrypted = gpg.encrypt("a-Secret");
    let settings = json!({"grains": {"zone": encrypted}, "ssh_pre_hook": "sdb://own/hook"});
    site.add("web1", &host, settings);
    let roster = std::fs::read_to_string(site.path("roster")).unwrap();
    let store = site.path("store");
    site.write("roster", format!("#!yaml|gpg\n{roster}"))
        .write("store", "hook: true b-Secret")
        .append(
            "master",
            &format!("own: {{driver: yaml, files: [{}]}}\n", store.display()),
        );
    host.write("/tmp/said", "a-Secret, true b-Secret, root");
    let ended = run(&site, &["web1", "cmd.run", "cat /tmp/said"]);
    assert_eq!(ended.ok(), &json!(format!("{MASK}, {MASK}, root")));
}

#[test]
fn a_mined_secret_is_masked_in_the_asking_hosts_stored_reply() {
    let (web, db) = (Host::debian(), Host::debian());
    let mut site = Site::new(&[]);
    site.add("web1", &web, json!({})).add("db1", &db, json!({}));
    let mined = "{{ salt['mine.get']('db1', 'join').db1 }}";
    site.write("pillar/top.sls", "base: {db1: [db]}")
        .write(
            "pillar/db.sls",
            "token: mined-Secret\nmine_functions: {join: [mine_function: pillar.get, token]}",
        )
        .write(
            "salt/a.sls",
            format!("a: {{cmd.run: [name: '{GATE}; echo said {mined}']}}"),
        );
    let mut job = start(&site, &["--jid=1", "web1", "state.apply", "a"]);
    web.wait_until("test -e /tmp/begun");
    job.kill().unwrap();
    job.wait().unwrap();
    web.sh("touch /tmp/go");
    web.wait_until("grep -rq said /var/lib/rsalt/jobs");
    assert!(!all_text(&web.path("/var/lib/rsalt/jobs")).contains("mined-Secret"));
    let said = printed(&runner(&site, &["jobs.collect", "1"]).ok());
    assert!(said.contains(&format!("said {MASK}")), "{said}");
    assert!(!said.contains("link was lost"), "{said}");
    assert_not_stored(&site, "mined-Secret");
}

#[test]
fn a_secret_is_masked_when_a_short_one_replaces_it() {
    let host = Host::debian();
    let site = Site::new(&[&host]);
    host.write("/srv/conf", "workers = 2\ndb = old-Secret\n");
    site.pillar("password: x7z").write(
        "salt/a.sls",
        "/srv/conf: {file.managed: [contents: ['workers = 4', 'db = {{ pillar.password }}']]}",
    );
    let ended = run(&site, &["*", "state.apply", "a"]);
    let said = ended.ok().to_string();
    assert!(
        said.contains(&format!("-workers = 2\\n-db = {MASK}")),
        "{said}"
    );
    assert_not_stored(&site, "old-Secret");
}

#[test]
fn show_secrets_warns_of_the_stars_in_a_stored_reply() {
    let host = Host::debian();
    let site = Site::new(&[&host]);
    let command = format!("{GATE}; echo said $TOKEN");
    let words = [
        "--show-secrets",
        "*",
        "cmd.run",
        command.as_str(),
        "env={TOKEN: a-Secret}",
    ];
    let ran = std::thread::scope(|threads| {
        let job = threads.spawn(|| site.rsalt(&words));
        host.wait_until("test -e /tmp/begun");
        host.set_link(false);
        host.cut_connections();
        host.sh("touch /tmp/go");
        host.wait_until("! grep -qx salt-call /proc/[0-9]*/comm");
        host.set_link(true);
        job.join().unwrap()
    });
    assert!(ran.stdout.contains(&format!("said {MASK}")), "{ran}");
    assert!(ran.stderr.contains("secrets are masked"), "{ran}");
}

#[test]
fn an_argument_that_a_slot_fills_is_masked_by_its_name() {
    let host = Host::debian();
    let site = Site::new(&[&host]);
    host.write("/tmp/a", "hunter-A1");
    host.write("/tmp/b", "hunter-B2");
    let sls = "
c:
  cmd.run:
    - name: echo got $DB_PASSWORD
    - env: {DB_PASSWORD: '__slot__:salt:cmd.run(\"cat /tmp/a\")'}
/srv/f:
  file.managed:
    - contents: 'v {{ \"{{ api_token }}\" }}'
    - template: jinja
    - context: {api_token: '__slot__:salt:cmd.run(\"cat /tmp/b\")'}
";
    site.write("salt/a.sls", sls);
    let planned = printed(&site.rsalt(&["*", "state.apply", "a", "--plan"]).ok());
    assert!(planned.contains(&format!("+v {MASK}")), "{planned}");
    let applied = printed(&site.rsalt(&["*", "state.apply", "a"]).ok());
    assert!(applied.contains(&format!("got {MASK}")), "{applied}");
    assert_eq!(host.sh("cat /srv/f"), "v hunter-B2\n");
    assert_not_stored(&site, "hunter");
    assert_eq!(host.sh("grep -rl hunter /var/lib/rsalt/jobs || true"), "");
}

#[test]
fn an_undo_names_no_secret_path_and_nothing_under_no_log() {
    let host = Host::debian();
    let site = Site::new(&[&host]);
    let sls = "
by-argument: {file.managed: [name: /srv/a-hunter-A1, context: {api_token: hunter-A1}]}
file: {file.managed: [name: /srv/hunter-B2/in/f, makedirs: True, no_log: True]}
group: {group.present: [name: hunter-c3, no_log: True]}
/srv/open/f: {file.managed: [makedirs: True, no_log: True]}
";
    // The cache has a copy of the tree.
    site.write("salt/a.sls", sls.replace("hunter", "{{ 'hun' ~ 'ter' }}"));
    site.rsalt(&["--jid=1", "*", "state.apply", "a"]).ok();
    for words in [
        &["--undo", "1", "--plan"][..],
        &["--jid=2", "--undo", "1"],
        &["--undo", "2"],
    ] {
        let said = printed(&site.rsalt(words).ok());
        assert!(!said.contains("hunter"), "{said}");
        assert!(said.contains(&format!("/srv/a-{MASK}")), "{said}");
        assert!(said.contains("/srv/open/f"), "{said}");
    }
    host.sh("test -f /srv/hunter-B2/in/f && getent group hunter-c3");
    assert_not_stored(&site, "hunter");
}
