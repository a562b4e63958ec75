//! Hosts share the render of a pillar file, and nothing else of each other's pillars.

use std::fs::{self, File};

use rsalt_testkit::{Gpg, Host, Kind, Ran, Site, program};
use serde_json::{Value, json};

use crate::secrets::assert_not_stored;
use crate::secrets::sops::Sops;

const IDS: [&str; 6] = ["web1", "web2", "web3", "db1", "db2", "db3"];
const MASK: &str = "**********";

/// Writes a pillar whose `word` comes through an import, and changes it with its size and time kept.
pub fn set_word(site: &Site, word: &str) {
    let path = site.path("pillar/word.yaml");
    let time = fs::metadata(&path).and_then(|it| it.modified());
    site.pillar("{% import_yaml 'word.yaml' as it %}word: {{ it }}");
    site.write("pillar/word.yaml", word);
    if let Ok(time) = time {
        File::open(path).unwrap().set_modified(time).unwrap();
    }
}

fn site_of(host: &Host) -> Site {
    let mut site = Site::new(&[]);
    for id in IDS {
        let role = id.trim_end_matches(char::is_numeric);
        site.add(id, host, json!({"grains": {"role": role, "tags": []}}));
    }
    site
}

fn items(site: &Site, flags: &[&str]) -> Value {
    let mut command = site.command();
    command.env("PATH", Sops::path()).args(flags);
    let ran = Ran::of(command.args(["*", "pillar.items", "--out=json", "--static"]));
    ran.ok().json()
}

#[test]
fn what_one_host_adds_or_changes_reaches_no_other() {
    let host = Host::builder(Kind::BusyBox).start();
    let site = site_of(&host);
    let user = |number| format!("  u{number}: {{uid: {number}, groups: [staff]}}\n");
    let users = String::from_iter((0..2000).map(user));
    site.append("master", "pillar_merge_lists: true\n")
        .write(
            "pillar/top.sls",
            "base: {'*': [users, role, tagger, tags, table, drawn, 'own.{{ grains.id }}']}",
        )
        .write("pillar/users.sls", format!("users:\n{users}"))
        .write("pillar/role.sls", "role: {{ grains.role }}")
        .write("pillar/tagger.sls", "{% do grains.tags.append('seen') %}")
        .write("pillar/tags.sls", "tags: {{ grains.tags }}")
        .write("pillar/table.yaml", "hosts: []")
        .write(
            "pillar/table.sls",
            "{% import_yaml 'table.yaml' as it %}{% do it.hosts.append(grains.id) %}table: {{ it }}",
        )
        .write(
            "pillar/drawn.sls",
            "drawn: {{ salt['cmd.run']('cat /proc/sys/kernel/random/uuid') }}",
        );
    for (number, id) in IDS.iter().enumerate() {
        let own = format!("users: {{u{number}: {{groups: [{id}]}}, {id}: {{uid: 0}} }}");
        site.write(&format!("pillar/own/{id}.sls"), own);
    }

    let pillars = items(&site, &[]);
    for (number, id) in IDS.into_iter().enumerate() {
        let user = |n| (format!("u{n}"), json!({"uid": n, "groups": ["staff"]}));
        let mut users = Value::from_iter((0..2000).map(user));
        users[format!("u{number}")]["groups"] = json!(["staff", id]);
        users[id] = json!({"uid": 0});
        let drawn = &pillars[id]["drawn"];
        let expected = json!({
            "users": users, "role": id.trim_end_matches(char::is_numeric), "tags": ["seen"],
            "table": {"hosts": [id]}, "drawn": drawn,
        });
        assert!(pillars[id] == expected, "{id}");
        let alike = IDS.iter().filter(|other| pillars[other]["drawn"] == *drawn);
        assert_eq!(alike.count(), 1);
    }
}

#[test]
fn shared_secrets_are_masked_and_one_that_is_replaced_is_not_sent() {
    let host = Host::builder(Kind::BusyBox).start();
    let site = site_of(&host);
    let (gpg, sops) = (Gpg::of(&site), Sops::of(&site));
    let filler = String::from_iter((0..300).map(|number| format!("k{number}: v\n")));
    let (shared, own) = (gpg.scalar("Of-All-gpg"), gpg.scalar("Of-Db2-gpg"));
    site.write(
        "pillar/top.sls",
        "base: {'*': [common, locked], 'db*': [db], db2: [db2]}",
    )
    .write(
        "pillar/common.sls",
        format!("#!yaml|gpg\n{filler}word: {shared}\napp: {{password: Of-Webs-Only}}"),
    )
    .write("pillar/locked.sls", sops.encrypt("yaml", "a: Of-All-sops"))
    .write("pillar/db.sls", "app: {password: Of-Dbs-Only}")
    .write("pillar/db2.sls", format!("#!yaml|gpg\nown: {own}"));

    let pillars = items(&site, &["--jid=1"]);
    let lookup = ["jobs.lookup_jid", "1", "--out=json"];
    let stored = Ran::of(site.command_for(program("rsalt-run")).args(lookup));
    let stored = stored.ok().json();
    let picked = |it: &Value| json!([it["word"], it["a"], it["app"]["password"], it["own"]]);
    for id in IDS {
        let password = match id.starts_with("db") {
            true => "Of-Dbs-Only",
            false => "Of-Webs-Only",
        };
        let own = (id == "db2").then_some("Of-Db2-gpg");
        let plain = json!(["Of-All-gpg", "Of-All-sops", password, own]);
        assert_eq!(picked(&pillars[id]), plain);
        let masked = json!([MASK, MASK, MASK, own.map(|_| MASK)]);
        assert_eq!(picked(&stored[id]), masked);
    }
    for secret in ["Of-All", "-Only", "Of-Db2"] {
        assert_not_stored(&site, secret);
    }
}

#[test]
fn the_next_job_sees_a_change_that_keeps_size_and_time() {
    let host = Host::builder(Kind::BusyBox).start();
    let site = site_of(&host);
    for word in ["one", "two"] {
        set_word(&site, word);
        let expected = Value::from_iter(IDS.map(|id| (id, json!({"word": word}))));
        assert_eq!(items(&site, &[]), expected);
    }
}
