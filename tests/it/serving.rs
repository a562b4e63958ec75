//! What a host can and cannot get from the controller.

use std::os::unix::fs::symlink;

use rsalt_testkit::{Gpg, Host, Site};
use serde_json::json;

use crate::outcome::run;

fn two_entries(host: &Host) -> Site {
    let mut site = Site::new(&[]);
    site.add("web1", host, json!({"grains": {"role": "web"}}));
    site.add(
        "db1",
        host,
        json!({"mine_functions": {"who": [{"mine_function": "grains.get"}, "id"]}}),
    );
    site
}

#[test]
fn a_host_with_the_whole_tree_gets_only_the_files_that_are_open_to_it() {
    let host = Host::debian();
    let site = two_entries(&host);
    let key = format!(
        "-----BEGIN PRIVATE KEY-----\n{}\n-----END PRIVATE KEY-----\n",
        "A".repeat(64)
    );
    site.append(
        "master",
        "file_scope: all\nfile_ignore_glob: ['*.bak']\nfile_access: {db: 'db*', 'web.key': [web1]}\n",
    );
    for path in ["open", "old.bak", ".git/config", "db/secret"] {
        site.write(&format!("salt/{path}"), format!("text of {path}"));
    }
    site.write("salt/web.key", &key)
        .write("salt/stray.key", key.replace("AA", "AB"));
    symlink("db/secret", site.path("salt/alias")).unwrap();
    let cases = [
        ("web1", "open", true),
        ("web1", "old.bak", false),
        ("web1", ".git/config", false),
        ("web1", "../master", false),
        ("web1", "db/secret", false),
        ("web1", "alias", false),
        ("db1", "db/secret", true),
        ("web1", "web.key", true),
        ("db1", "web.key", false),
        ("web1", "stray.key", false),
    ];
    for (id, path, is_served) in cases {
        let content = std::fs::read_to_string(site.path(&format!("salt/{path}"))).unwrap();
        let ended = run(&site, &[id, "cp.get_file_str", &format!("salt://{path}")]);
        assert_eq!(
            ended.0["return"] == content,
            is_served,
            "{id} {path}: {ended:?}"
        );
    }
    run(&site, &["web1", "cp.get_file_str", "salt://stray.key"]).is("failed", "file_access");
}

#[test]
fn a_changed_or_spoilt_file_is_fetched_again() {
    let host = Host::debian();
    let site = Site::new(&[&host]);
    let fetch = || {
        run(&site, &["*", "cp.get_file_str", "salt://motd"])
            .ok()
            .as_str()
            .unwrap()
            .to_owned()
    };
    for size in [3, 300_000] {
        for letter in ["a", "b"] {
            site.write("salt/motd", letter.repeat(size));
            assert_eq!(fetch(), letter.repeat(size));
        }
        host.sh("for file in /var/lib/rsalt/files-2/*; do printf xyz 1<>$file; done");
        assert_eq!(fetch(), "b".repeat(size));
    }
}

#[test]
fn pillar_follows_the_roster_and_not_what_a_host_claims() {
    let host = Host::debian();
    host.sh("mkdir -p /etc/salt && printf 'id: db1\nrole: db\n' >/etc/salt/grains");
    let site = two_entries(&host);
    site.write(
        "pillar/top.sls",
        "base: {'*': [all], db1: [db], 'G@id:db1 or G@role:db': [db]}\n",
    );
    site.write("pillar/db.sls", "password: hunter2\n")
        .write("note", "from the controller");
    let note = site.path("note").display().to_string();
    site.write(
        "pillar/all.sls",
        format!("me: {{{{ grains.id }}}} {{{{ grains.role }}}}\nfqdn: {{{{ grains.fqdn }}}}\nnote: {{{{ salt['cmd.run']('cat {note}') }}}}\n"),
    );
    let fqdn = run(&site, &["web1", "grains.get", "fqdn"]).ok().clone();
    let expected = json!({"me": "web1 web", "fqdn": fqdn, "note": "from the controller"});
    assert_eq!(run(&site, &["web1", "pillar.items"]).ok(), &expected);
}

#[test]
fn a_broken_pillar_stops_the_run_and_shows_the_host_none_of_itself() {
    let host = Host::debian();
    let site = Site::new(&[&host]);
    site.pillar("fine: 1\npassword: {{ hunter2 }}\n")
        .write("salt/a.sls", "touch /tmp/ran: cmd.run\n");
    let ran = site.rsalt(&["*", "state.apply", "a"]);
    assert_ne!(ran.code, 0);
    assert!(
        ran.stdout.contains("Rendering SLS 'data' failed.") && !ran.stdout.contains("hunter2"),
        "{ran}"
    );
    assert!(
        ran.stderr.contains("data.sls:2") && ran.stderr.contains("hunter2"),
        "{ran}"
    );
    host.sh("test ! -e /tmp/ran");
}

#[test]
fn pgp_messages_are_decrypted_only_from_a_hosts_own_files() {
    let host = Host::debian();
    let site = Site::new(&[&host]);
    let gpg = Gpg::of(&site);
    let sealed = |plain: &str| gpg.encrypt(plain).replace('\n', "\n      ");
    site.pillar(&format!(
        "#!yaml|gpg\nword: |\n      {}",
        sealed("in-pillar")
    ));
    site.write(
        "salt/a.sls",
        format!(
            "#!yaml|gpg\na:\n  test.nop:\n  - name: |\n      {}",
            sealed("in-state")
        ),
    );
    host.write(
        "/tmp/stolen.sls",
        format!("#!yaml|gpg\nword: |\n      {}", sealed("of-another")),
    );

    let pillar = run(&site, &["*", "pillar.get", "word"]);
    let state = run(&site, &["*", "state.show_sls", "a"]);
    let shown = run(&site, &["*", "state.show_sls", "a", "--show-secrets"]);
    let stolen = run(&site, &["*", "slsutil.renderer", "/tmp/stolen.sls"]);

    assert_eq!(pillar.ok(), "in-pillar");
    state.is("ok", r#""name":"**********""#);
    shown.is("ok", "in-state");
    stolen.is("failed", "decrypts only");
}

#[test]
fn the_mine_gives_only_what_its_hosts_offer() {
    let host = Host::debian();
    let mut site = two_entries(&host);
    site.pillar("mine_functions: {test.ping: []}\n");
    assert_eq!(
        run(&site, &["web1", "mine.get", "*", "who"]).ok(),
        &json!({"db1": "db1"})
    );
    assert_eq!(
        run(&site, &["web1", "mine.get", "*", "test.ping"]).ok(),
        &json!({"db1": true, "web1": true})
    );
    run(&site, &["web1", "mine.get", "db1", "pillar.items"]).is("failed", "mine_functions");
    site.add("db2", &host, json!({"user": "nobody-at-all"}));
    run(&site, &["web1", "mine.get", "*", "who"]).is("failed", "from db2");
}

#[test]
fn a_push_is_opt_in_capped_and_kept_in_the_hosts_folder() {
    let host = Host::debian();
    host.sh("seq 200000 >/tmp/log && head -c 3000000 /dev/zero >/tmp/big");
    let site = Site::new(&[&host]);
    run(&site, &["*", "cp.push", "/tmp/log"]).is("failed", "file_recv");
    site.append("master", "file_recv: True\nfile_recv_max_size: 2\n");
    run(&site, &["*", "cp.push", "/tmp/log"]).ok();
    let pushed = std::fs::read_to_string(site.path("cache/minions/web1/files/tmp/log")).unwrap();
    assert_eq!(pushed, host.read("/tmp/log"));
    run(&site, &["*", "cp.push", "/tmp/big"]).is("failed", "file_recv_max_size");
    assert_eq!(
        run(
            &site,
            &["*", "cp.push", "/tmp/log", "upload_path=../../../x"]
        )
        .outcome(),
        "failed"
    );
    assert!(
        !site.path("cache/minions/web1/files/tmp/big").exists() && !site.path("cache/x").exists()
    );
}

#[test]
fn what_a_template_imports_is_fetched_before_the_first_state() {
    let host = Host::busybox();
    let site = Site::new(&[&host]);
    let sls = "
look:
  cmd.run:
    - name: grep -rh ^innermost /var/lib/rsalt/files-2
/srv/out:
  file.managed: [source: salt://app/files/out.conf, template: jinja, makedirs: True]";
    site.write("salt/app/init.sls", sls)
        .write("salt/app/files/out.conf", "{% include 'app/head.txt' %}")
        .write("salt/app/head.txt", "{% include 'app' ~ '/inner.txt' %}")
        .write("salt/app/inner.txt", "innermost")
        .write("salt/app/unused.txt", "unused");
    site.rsalt(&["*", "state.apply", "app"]).ok();
    assert_eq!(host.read("/srv/out").trim(), "innermost");
    assert_eq!(
        host.run("grep -r ^unused /var/lib/rsalt/files-2").stdout,
        ""
    );
}
