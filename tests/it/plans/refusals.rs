//! What stops a plan, and what does not.

use rsalt_testkit::Site;

use super::{apply, assert_says, fleet, moved, plan, port};

const PILLAR: &str = "port: 8080\nmotd: hello\ngreeting: hi\nextra: [one, two]\n";
const MORE: &str = "
/tmp/new: {file.managed: [contents: '{% raw %}{{ pillar.greeting }}{% endraw %}', template: jinja]}
/tmp/motd: {file.managed: [contents_pillar: motd, show_changes: False]}
/tmp/copy: {file.managed: [source: /tmp/original]}
setup: {cmd.script: [source: 'salt://setup.sh']}
{% for name in pillar.extra %}
{{ name }}: test.nop
{% endfor %}
";

#[test]
fn whatever_moves_is_named_even_where_a_dry_run_does_not_show_it() {
    let (hosts, site) = fleet(1);
    let host = &hosts[0];
    site.append("salt/app.sls", MORE);
    let pillar = |old: &str, new: &str| _ = site.pillar(&PILLAR.replace(old, new));
    let cases: [(&dyn Fn(), &str); 9] = [
        (
            &|| pillar("hi\n", "ho\n"),
            "file.managed /tmp/new has other content, or reads other data",
        ),
        (
            &|| pillar("hello", "bye"),
            "file.managed /tmp/motd has other content, or reads other data",
        ),
        (
            &|| drop(host.sh("echo b >/tmp/original")),
            "file.managed /tmp/copy has other content, or reads other data",
        ),
        (
            &|| _ = site.write("salt/setup.sh", "#!/bin/sh\nfalse\n"),
            "salt://setup.sh has changed",
        ),
        (
            &|| pillar("one,", "zero, one,"),
            "the state test.nop zero is new",
        ),
        (&|| pillar("one, ", ""), "the state test.nop one is gone"),
        (
            &|| pillar("one, two", "two, one"),
            "the states run in another order",
        ),
        (
            &|| drop(host.sh("echo hello >/tmp/motd")),
            "file.managed /tmp/motd no longer has its change to make",
        ),
        (
            &|| drop(host.sh("rm /var/lib/rsalt/plan-1.key")),
            "this is not the machine, or not the state folder, that the plan was made on",
        ),
    ];
    let plan_afresh = |jid: &str| {
        site.pillar(PILLAR)
            .write("salt/setup.sh", "#!/bin/sh\ntrue\n");
        host.sh("echo a >/tmp/original; rm -f /tmp/motd");
        plan(&site, jid, &[]).ok();
    };
    for (number, (edit, expected)) in cases.iter().enumerate() {
        let jid = number.to_string();
        plan_afresh(&jid);
        edit();
        let answers = apply(&site, &jid, &[]).exits(20).json();
        assert_eq!(moved(&answers["web1"]), [*expected]);
        assert_eq!(port(host), "80");
    }

    plan_afresh("last");
    site.pillar(&format!("{PILLAR}unread: 1\n"))
        .append("salt/app.sls", "# A comment.\n");
    apply(&site, "last", &[]).ok();
    assert_eq!(host.sh("cat /tmp/new /tmp/motd"), "hi\nhello\n");
}

#[test]
fn the_check_leaves_nothing_behind_and_admits_no_state_that_a_dry_run_lacks() {
    let (hosts, site) = fleet(1);
    let sls = "{% do pillar.names.append('b') %}
line: {file.accumulated: [filename: /tmp/all, text: once, require_in: [file: /tmp/all]]}
/tmp/all: {file.managed: [source: 'salt://all.jinja', template: jinja]}
{% if pillar.sly and not opts.test %}/tmp/sly: file.touch{% endif %}\n";
    site.write("salt/app.sls", sls)
        .write(
            "salt/all.jinja",
            "{{ accumulator.line | join }} {{ pillar.names | join }}",
        )
        .pillar("{names: [a], sly: True}");
    plan(&site, "1", &[]).ok();
    assert_eq!(
        moved(&apply(&site, "1", &[]).exits(20).json()["web1"]),
        ["outside a dry run, the state file.touch /tmp/sly is new"]
    );
    site.pillar("{names: [a], sly: False}");
    plan(&site, "2", &[]).ok();
    apply(&site, "2", &[]).ok();
    site.rsalt(&["*", "state.apply", "app", "--drift"]).ok();
    assert_says(&hosts[0].sh("cat /tmp/all"), "once a");
}

#[test]
fn a_secret_is_neither_shown_nor_stored_and_must_be_given_again() {
    const SECRET: &str = "pillar={db_password: hunter2hunter2}";
    let (hosts, site) = fleet(1);
    site.append("salt/app.jinja", "password {{ pillar.db_password }}\n")
        .append("salt/app.sls", "check {{ pillar.db_password }}: test.nop\n");
    let shown = plan(&site, "1", &[SECRET]).ok().stdout;
    assert_says(&shown, "+password ****");
    plan(&site, "2", &[SECRET]).ok();
    assert_says(
        &apply(&site, "1", &[]).exits(64).stderr,
        "--apply-plan JID pillar=VALUE",
    );
    let wrong = apply(&site, "1", &["pillar={db_password: hunter3hunter3}"]).exits(20);
    assert!(!wrong.stdout.contains("hunter"), "{}", wrong.stdout);
    apply(&site, "2", &[SECRET]).ok();
    hosts[0].sh("grep -q hunter2hunter2 /tmp/app.conf");

    let store = crate::store::open(&site);
    let all = |jid: &str| -> String {
        let sql = "SELECT group_concat(data) FROM events WHERE jid GLOB ?";
        store.query_row(sql, [jid], |row| row.get(0)).unwrap()
    };
    assert!(!all("*").contains("hunter"));
    // Whoever can make a plan with a guess learns nothing from its seals.
    let (first, second) = (all("1"), all("2"));
    let seals = Vec::from_iter(first.split("\"seal\": \"").skip(1).map(|rest| &rest[..24]));
    assert!(seals.len() > 3 && seals.iter().all(|seal| !second.contains(seal)));
}

#[test]
fn what_has_no_dry_run_cannot_be_planned() {
    let (hosts, site) = fleet(1);
    let refusals: [(&[&str], &str); 6] = [
        (
            &["*", "cmd.run", "touch /tmp/ran", "--plan"],
            "only a state run",
        ),
        (&["--plan", "-r", "*", "touch /tmp/ran"], "only a state run"),
        (
            &["*", "state.apply", "app", "Test=False", "--plan"],
            "test=False",
        ),
        (&["*", "state.apply", "app", "--review"], "needs a terminal"),
        (&["--apply-plan", "1", "--plan"], "does not go with"),
        (&["--retry-failed", "1", "--plan"], "does not go with"),
    ];
    for (words, expected) in refusals {
        assert_says(&site.rsalt(words).exits(64).stderr, expected);
    }
    site.rsalt(&["*", "state.apply", "app", "test=True", "--jid=1"])
        .ok();
    assert_says(
        &apply(&site, "1", &[]).exits(1).stderr,
        "job 1 is not a plan",
    );
    hosts[0].sh("test ! -e /tmp/ran && test ! -e /tmp/reloads");
}

#[test]
fn salts_shortened_flags_keep_their_meaning() {
    let site = Site::new(&[]);
    for short in [
        "--pa=x", "--pre", "--a", "--su", "--rel", "--con=.", "--del=:", "--dr",
    ] {
        site.rsalt(&[short, "--version"]).ok();
    }
    // salt-ssh has two flags that start so.
    site.rsalt(&["--u", "--version"]).exits(64);
    assert_says(&site.rsalt(&["--he"]).ok().stdout, "Usage:");
    assert_says(&site.rsalt(&["--pa"]).exits(64).stderr, "--passwd");
}
