//! A plan shows what Salt's dry run leaves out: new text, values, and what would be deleted.

use super::{apply, assert_says, fleet, moved, plan};

const NEW_FILES: &str = "
/tmp/new: {file.managed: [source: 'salt://new', template: jinja, mode: 640]}
/tmp/long: {file.managed: [source: 'salt://long']}
/tmp/own: {file.managed: [contents: unseen1, mode: 600]}
/tmp/hidden: {file.managed: [contents: unseen2, show_changes: false]}
/tmp/quiet: {file.managed: [contents: unseen3, no_log: true]}
/tmp/key: {file.managed: [source: 'salt://key']}
";

#[test]
fn a_new_file_is_shown_masked_and_bounded() {
    let (_hosts, site) = fleet(2);
    let new = "name {{ grains.id }}\ndsn {{ pillar.db_password }}\ntoken = unseen4\na\nb\n";
    let key = format!("-----BEGIN PRIVATE KEY-----\n{}\n", "unseen".repeat(11));
    site.pillar("db_password: unseen5unseen5\n")
        .write("salt/app.sls", NEW_FILES)
        .write("salt/new", new)
        .write("salt/long", "line\n".repeat(250))
        .write("salt/key", key);
    let shown = plan(&site, "p", &[]).ok().stdout;
    for part in [
        "newfile: 5 lines, mode 0640\n    +name web1\n    +dsn **********\n    +token = **********\n",
        "web2\n      As in its first entry, but for these lines:\n    +name web2\n\n",
        "newfile: only 200 of its 250 lines are shown\n",
        "newfile: hidden, as its mode keeps it private, mode 0600\n",
        "newfile: hidden, as it holds a private key\n",
    ] {
        assert_says(&shown, part);
    }
    let sql = "SELECT group_concat(data) FROM events";
    let stored: String = (crate::store::open(&site).query_row(sql, [], |row| row.get(0))).unwrap();
    assert!(
        stored.contains("name web1") && !stored.contains("unseen"),
        "{stored}"
    );
    apply(&site, "p", &[]).ok();
}

const VAGUE: &str = "
/tmp/r: {file.recurse: [source: 'salt://r', clean: true]}
/tmp/link: {file.symlink: [target: '/tmp/{{ grains.id }}']}
/tmp/i: {ini.options_present: [sections: {a: {port: 2}}, strict: true]}
/tmp/dos: {file.managed: [contents: a]}
ann: {user.present: [groups: [root], password: unseen1]}
";

#[test]
fn deletions_values_and_line_ends_are_shown() {
    let (hosts, site) = fleet(2);
    for host in &hosts {
        host.sh("cd /tmp; mkdir r; echo a > r/a; printf 'a\\r\\n' > dos");
        host.write("/tmp/i", "[a]\nport = 1\npassword = unseen2\n");
    }
    hosts[1].write("/tmp/r/data", "mine");
    site.write("salt/app.sls", VAGUE).write("salt/r/a", "a\n");
    let shown = plan(&site, "p", &[]).ok().stdout;
    for part in [
        "on 1 host: web2\n      removed: /tmp/r/data\n",
        "on 1 host: web2\n      Symlink /tmp/link to /tmp/web2 ",
        "a: port: 1 -> 2\n",
        "-a^M\n    +a\n",
        "groups: ['root']\n",
    ] {
        assert_says(&shown, part);
    }
    assert!(!shown.contains("unseen"), "{shown}");
}

#[test]
fn an_edit_by_hand_stops_a_plan_also_where_no_diff_shows_it() {
    let (hosts, site) = fleet(1);
    let sls = "/tmp/app.conf: {file.managed: [contents: new, show_changes: false]}";
    site.write("salt/app.sls", sls);
    plan(&site, "p", &[]).ok();
    hosts[0].write("/tmp/app.conf", "by hand");
    assert_eq!(
        moved(&apply(&site, "p", &[]).exits(20).json()["web1"]),
        ["file.managed /tmp/app.conf would make another change than was planned"]
    );
}
