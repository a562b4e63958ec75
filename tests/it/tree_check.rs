//! `rsalt-run tree.check`

use rsalt_testkit::{Host, Ran, Site, program};
use serde_json::json;

fn check(site: &Site, args: &[&str]) -> Ran {
    Ran::of(
        site.command_for(program("rsalt-run"))
            .arg("tree.check")
            .args(args),
    )
}

/// A site whose hosts cannot be reached.
fn site(ids: &[&str]) -> Site {
    let mut site = Site::new(&[]);
    for id in ids {
        site.add_entry(
            id,
            json!({"host": "127.0.0.1", "port": 1, "grains": {"role": "web"}}),
        );
    }
    site.write("salt/top.sls", "base: {'*': [app]}");
    site
}

#[test]
fn every_fault_is_told_once_for_all_hosts() {
    let site = site(&["web1", "web2", "web3", "web4"]);
    site.write("salt/app/conf.j2", "port={{ prot }}\n").write(
        "salt/app/init.sls",
        "\
/etc/app.conf:
  file.managed:
    - source: salt://app/conf.j2
    - template: jinja
    - context: {port: 80}
    - makedir: true
/etc/other:
  file.managed:
    - source: salt://app/conf.j3
/srv/app:
  file.directroy
/srv/link:
  file.symlink:
    - require: [{file: /srv/ap}]
",
    );
    let told = check(&site, &["grains={os: Debian}"]).exits(1).stdout;
    for expected in [
        "warning: 'makedir' is not an argument of file.managed itself. Did you mean 'makedirs'?\n  --> salt://app/init.sls:6:7",
        "error: The state 'file.directroy' is not available. Did you mean 'file.directory'?\n  --> salt://app/init.sls:10:1",
        "error: file.symlink needs the argument 'target'\n  --> salt://app/init.sls:13:3",
        "hint: did you mean `/srv/app`, declared at salt://app/init.sls:10?",
        "error: Jinja variable 'prot' is undefined\n  --> salt://app/conf.j2:1:9",
        "hint: did you mean `app/conf.j2`?",
        "= affects web1, web2 and 2 more hosts",
        "Checked 16 states on 4 hosts: 5 errors, 1 warning\n",
    ] {
        assert!(told.contains(expected), "{expected}\nis not in:\n{told}");
    }
}

#[test]
fn no_command_runs_and_unanswered_calls_are_named() {
    let site = site(&["web1"]);
    let touch = format!(
        "salt['cmd.run']('touch {}')",
        site.path("touched").display()
    );
    site.pillar(&format!("made: '{{{{ {touch} }}}}'")).write(
        "salt/app.sls",
        format!("{{% set words = {touch}.split() %}}\n{{{{ words[0] }}}}: test.nop\n"),
    );
    let report = check(&site, &["grains={os: Debian}", "--out", "json"])
        .ok()
        .json();
    assert_eq!(report["unanswered"], json!(["cmd.run"]));
    assert_eq!(report["warnings"][0]["line"], 2, "{report}");

    let answered = [
        "grains={os: Debian}",
        "answers={cmd.run: a b}",
        "--out",
        "json",
    ];
    let report = check(&site, &answered).ok().json();
    let expected = json!({"result": true, "states": {"web1": 1}, "errors": [], "warnings": [],
        "unanswered": [], "native": ["cmd.run", "test.nop"], "bridge": {}});
    assert_eq!(report, expected);
    assert!(!site.path("touched").exists());
}

#[test]
fn forgeable_grains_and_private_keys_are_warned_of() {
    let site = site(&["web1"]);
    let key = "-----BEGIN OPENSSH PRIVATE KEY-----\nb3BlbnNzaC1rZXktdjEAAAAABG5vbmUAAAAEbm9uZQAAAAAAAAABAAAAMwAAAAtzc2gtZW\n-----END OPENSSH PRIVATE KEY-----\n";
    site.write("salt/app.sls", "a: test.nop")
        .write("salt/keys/loose", key)
        .write("salt/keys/granted", key)
        .append("master", "file_scope: all\nfile_access: {keys/granted: db1}\n")
        .write("pillar/p.sls", "a: 1")
        .write(
            "pillar/top.sls",
            "base:\n  'G@role:web and G@id:web1': [p]\n  'site:ams': [{match: grain}, p]\n{% if grains.get('tier') %}{% endif %}\n",
        );
    let report = check(&site, &["grains={os: Debian}", "--out", "json"])
        .ok()
        .json();
    let warnings = report["warnings"].as_array().unwrap();
    assert_eq!(warnings.len(), 3, "{report}");
    for (warning, text) in warnings.iter().zip([
        "grain `site`",
        "grain `tier`",
        "keys/loose holds a private key",
    ]) {
        assert!(
            warning["message"].as_str().unwrap().contains(text),
            "{warning}"
        );
    }
}

#[test]
fn cached_grains_stand_in_for_the_host() {
    let host = Host::debian();
    let site = Site::new(&[&host]);
    site.write("salt/plain.sls", "{{ grains.os }}: test.nop")
        .write("salt/costly.sls", "{{ grains.osarch }}: test.nop");
    assert!(
        check(&site, &["web1", "plain"])
            .exits(1)
            .stdout
            .contains("no grains are known")
    );

    site.rsalt(&["web1", "pillar.items"]).ok();
    check(&site, &["web1", "plain"]).ok();
    let told = check(&site, &["web1", "costly"]).ok().stdout;
    assert!(
        told.contains("Not answered without a host: the grain osarch"),
        "{told}"
    );

    site.rsalt(&["web1", "grains.items"]).ok();
    let connections = host.connections();
    let told = check(&site, &["web1", "plain,costly"]).ok().stdout;
    assert_eq!(
        told,
        "Native: test.nop\nChecked 2 states on 1 host: 0 errors, 0 warnings\n"
    );
    assert_eq!(host.connections(), connections);
}

#[test]
fn bad_arguments_are_refused() {
    let site = site(&["web1"]);
    assert!(
        check(&site, &["grain={}"])
            .exits(1)
            .stderr
            .contains("did you mean `grains`?")
    );
    assert!(
        check(&site, &["grains=missing.yaml"])
            .exits(1)
            .stderr
            .contains("grains=missing.yaml")
    );
    assert!(
        check(&site, &["db*"])
            .exits(1)
            .stderr
            .contains("no host in the roster matches")
    );
}

#[test]
fn a_strict_check_fails_on_warnings() {
    let site = site(&["web1"]);
    site.write("salt/app.sls", "/a: {file.managed: [mdoe: '0600']}");
    check(&site, &["grains={os: Debian}"]).ok();
    let told = check(&site, &["--strict", "grains={os: Debian}"]).exits(1);
    assert!(told.stdout.contains("'mdoe'"), "{told}");
    let told = check(&site, &["strict=True", "grains={os: Debian}", "--out=json"]);
    assert_eq!(told.exits(1).json()["result"], false);
    site.write("salt/app.sls", "/a: {file.managed: [mode: '0600']}");
    check(&site, &["--strict", "grains={os: Debian}"]).ok();
}

#[test]
fn the_output_of_grains_items_is_taken_as_it_is() {
    let host = Host::busybox();
    let mut real = Site::new(&[]);
    real.add("web1", &host, json!({"grains": {"disks": 1}}));
    real.add("web2", &host, json!({"grains": {"disks": 2}}));
    real.add_entry("down", json!({"host": "127.0.0.1", "port": 1}));
    let ci = site(&[]);
    std::fs::remove_file(ci.path("roster")).unwrap();
    ci.write(
        "salt/app.sls",
        "{% for n in range(grains.get('disks', 0)) %}\nd{{ n }}: test.nop\n{% endfor %}",
    );
    let save = |flags: &str| {
        let mut command = real.command();
        command
            .args(["*", "grains.items", "--retries=0"])
            .args(flags.split(' '));
        ci.write("grains", Ran::of(&mut command).stdout);
    };
    for flags in ["--out=json", "--out=json -s", "--out=yaml", "--no-color"] {
        save(flags);
        let report = check(&ci, &["grains=grains", "--out=json"]).ok().json();
        assert_eq!(
            report["states"],
            json!({"web1": 1, "web2": 2, "down": 0}),
            "{flags}"
        );
        assert_eq!(report["warnings"][0]["hosts"], json!(["down"]));
    }
    check(&ci, &["web*", "grains=grains", "--strict"]).ok();
}

#[test]
fn a_fault_in_a_map_is_told_once() {
    let site = site(&["web1", "web2"]);
    let import = "{% from 'map.jinja' import map %}\n";
    site.write("salt/map.jinja", "{% set map = {'a': 1} | mrege %}")
        .write(
            "salt/app.sls",
            "include: [one, two]\n/a: {file.managed: [source: 'salt://a.j2', template: jinja]}",
        );
    for name in ["one.sls", "two.sls", "a.j2"] {
        site.write(&format!("salt/{name}"), import);
    }
    let told = check(&site, &["grains={os: Debian}"]).exits(1).stdout;
    for expected in [
        "it also stops base:two",
        "affects web1, web2",
        ": 1 error, 0 warnings",
    ] {
        assert!(told.contains(expected), "{expected}\nis not in:\n{told}");
    }
}

#[test]
fn a_cycle_says_when_its_files_include_each_other() {
    let site = site(&["web1"]);
    let needing =
        |own: &str, other: &str| format!("{own}: {{test.nop: [require: [sls: {other}]]}}\n");
    site.write("salt/app.sls", needing("a", "db") + "include: [db]")
        .write("salt/db.sls", needing("d", "app"));
    let told = || check(&site, &["grains={os: Debian}"]).exits(1).stdout;
    assert!(told().contains("Recursive requisites") && !told().contains("each other"));
    site.append("salt/db.sls", "include: [app]");
    assert!(told().contains("` include each other"), "{}", told());
}
