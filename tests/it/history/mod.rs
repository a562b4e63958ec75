//! What changed on which host, who did it, and how the fleet stands.

mod odd_jobs;
mod status;

use std::process::Command;

use rsalt_testkit::{Host, Ran, Site};
use serde_json::{Value, json};

use crate::jobs::{ask, runner};

const MOTD: &str = "/etc/motd:\n  file.managed:\n    - contents: ";

/// Oldest first.
pub fn changes(site: &Site, words: &[&str]) -> Vec<Value> {
    let answer = ask(site, &[&["jobs.changes"], words].concat());
    Vec::from_iter(answer["changes"].as_array().unwrap().iter().rev().cloned())
}

pub fn lines(changes: &[Value]) -> Vec<String> {
    let line = |it: &Value| {
        let (state, job) = (&it["state"], &it["job"]);
        let words = [
            &it["host"],
            &job["kind"],
            &state["function"],
            &state["name"],
            &it["result"],
        ];
        words.map(|it| it.as_str().unwrap()).join(" ")
    };
    changes.iter().map(line).collect()
}

fn git(site: &Site, line: &str) -> String {
    let mut git = Command::new("git");
    git.args(["-c", "user.name=test", "-c", "user.email=test@localhost"]);
    let git = git.args(line.split(' ')).current_dir(site.path("salt"));
    Ran::of(git).ok().stdout.trim().to_owned()
}

fn commit(site: &Site) -> String {
    for line in ["init -q -b master", "add .", "commit -qm states"] {
        git(site, line);
    }
    git(site, "rev-parse HEAD")
}

#[test]
fn a_change_has_its_person_commit_note_and_diff() {
    let host = Host::busybox();
    let mut site = Site::new(&[]);
    site.add("web1", &host, json!({}));
    host.write("/etc/motd", "old\n");
    site.append("master", "keep_jobs_seconds: 0.001\n")
        .pillar("db_password: hunter2hunter2")
        .write("salt/motd.sls", format!("{MOTD}one"));
    let head = commit(&site);
    site.rsalt(&["web1", "state.apply", "motd", "test=True"])
        .ok();
    let mut as_ada = site.command();
    as_ada.env("SUDO_USER", "ada");
    Ran::of(as_ada.args(["web1", "state.apply", "motd", "--note", "CHG-1: greet"])).ok();
    for call in [
        "state.apply motd",
        "test.ping",
        "pillar.get x",
        "grains.items",
        "state.show_sls motd",
        "test.pnig",
    ] {
        site.rsalt(&Vec::from_iter(["web1"].into_iter().chain(call.split(' '))));
    }
    let [change] = &changes(&site, &["web*", "since=7d"])[..] else {
        panic!("{:?}", lines(&changes(&site, &[])));
    };
    let job = &change["job"];
    assert_eq!(
        json!([
            job["user"],
            job["person"],
            job["commit"],
            job["dirty"],
            job["note"]
        ]),
        json!(["sudo_ada", "ada", head, false, "CHG-1: greet"])
    );
    assert!(
        change["diff"].as_str().unwrap().ends_with("-old\n+one"),
        "{change}"
    );
    let text = runner(&site, &["jobs.changes", "web1"]).ok().stdout;
    for part in [
        "web1  ada (sudo)  state.apply motd\n",
        &head[..12],
        "note: CHG-1: greet\n",
        "      +one",
    ] {
        assert!(text.contains(part), "{text}");
    }

    site.write(
        "salt/motd.sls",
        format!("{MOTD}key {{{{ pillar.db_password }}}}"),
    );
    site.rsalt(&["web1", "state.apply", "motd", "--no-undo"])
        .ok();
    site.rsalt(&["web1", "cmd.run", "echo $((6001 * 7))"]).ok();
    site.rsalt(&["web1", "-r", "echo $((6001 * 7)); false"]);
    let all = changes(&site, &[]);
    assert_eq!(
        lines(&all[1..]),
        [
            "web1 states file.managed /etc/motd changed",
            "web1 function cmd.run echo … changed",
            "web1 command ssh._raw echo …; false failed",
        ]
    );
    assert_eq!(all[1]["job"]["dirty"], true);
    let diffs = json!(Vec::from_iter(all.iter().map(|it| &it["diff"]))).to_string();
    assert!(
        !diffs.contains("hunter2") && !diffs.contains("42007"),
        "{diffs}"
    );
    for (filter, count) in [
        ("user=ada", 1),
        ("path=/etc", 2),
        ("state=cmd.*", 1),
        ("until=1h", 0),
        ("jid=last", 1),
    ] {
        assert_eq!(changes(&site, &[filter]).len(), count, "{filter}");
    }
    for (slip, said) in [
        (["web1", "since=7"], "such as 90m"),
        (["wbe1", "since=7d"], "no host in the roster or in history"),
        (["since=1h", "until=2h"], "since is later than until"),
    ] {
        let refusal = runner(&site, &["jobs.changes", slip[0], slip[1]]).stderr;
        assert!(refusal.contains(said), "{refusal}");
    }

    let mut other = Site::new(&[]);
    other.add("www", &host, json!({}));
    let own = other
        .rsalt(&["www", "jobs.history", "--out=json"])
        .ok()
        .json();
    let own = own["www"].as_array().unwrap();
    let calls = Vec::from_iter(own.iter().map(|it| it["call"].as_str().unwrap()));
    assert_eq!(
        calls,
        ["state.apply motd", "state.apply motd", "cmd.run echo …"]
    );
    assert!(own[0]["user"].as_str().unwrap().starts_with("sudo_ada@"));
    assert_eq!(own[0]["note"], "CHG-1: greet");
    assert_eq!(own[0]["changed"], json!(["file.managed /etc/motd"]));
}

#[test]
fn an_edit_leaves_no_content_and_a_plan_passes_on_its_note() {
    let host = Host::busybox();
    let mut site = Site::new(&[]);
    site.add("web1", &host, json!({}));
    site.write("salt/motd.sls", format!("{MOTD}private one"));
    site.rsalt(&["web1", "state.apply", "motd", "--plan", "--note=007"])
        .ok();
    site.rsalt(&["--apply-plan", "last"]).ok();
    for _ in 0..2 {
        site.rsalt(&["web1", "file.replace", "/etc/motd", "one", "private"])
            .ok();
    }
    let all = changes(&site, &["path=/etc/motd"]);
    assert_eq!(
        lines(&all)[1..],
        ["web1 function file.replace /etc/motd changed"]
    );
    assert_eq!(all[0]["job"]["note"], "007");
    let own = site.rsalt(&["web1", "jobs.history"]).ok().stdout;
    assert!(!format!("{all:?}{own}").contains("private"), "{all:?}{own}");
}

#[test]
fn undos_and_rollbacks_are_history() {
    let hosts = [Host::busybox(), Host::busybox()];
    let mut site = Site::new(&[]);
    site.add("a", &hosts[0], json!({}))
        .add("b", &hosts[1], json!({}));
    site.write("salt/motd.sls", format!("{MOTD}one"));
    site.rsalt(&["*", "state.apply", "motd", "--jid", "first"])
        .ok();
    let store = rusqlite::Connection::open(site.path("cache/jobs.sqlite")).unwrap();
    let counts = "SELECT (SELECT count(*) FROM changes), (SELECT count(*) FROM change_diffs)";
    let counts = store.query_row(counts, [], |row| <(i64, i64)>::try_from(row));
    assert_eq!(counts.unwrap(), (2, 1));
    site.rsalt(&["--undo", "first", "--note", "too early"]).ok();
    assert_eq!(ask(&site, &["fleet.status"])["counts"]["drifted"], 2);
    hosts[0].sh("touch /tmp/well");
    let guards = [
        "--rollback-all",
        "-b1",
        "--health",
        "test -e /tmp/well || ! grep -q one /etc/motd",
        "--health-timeout=1",
    ];
    site.rsalt(
        &[
            &["-L", "a,b", "state.apply", "motd", "--note=again"],
            &guards[..],
        ]
        .concat(),
    );
    let [a, b] = ["a", "b"].map(|id| changes(&site, &[id]));
    let rolled_back = [
        "states file.managed /etc/motd changed",
        "undo file.managed /etc/motd changed",
        "states file.managed /etc/motd rolled-back",
        "states rollout.rolled_back rollback changed",
    ];
    assert_eq!(lines(&b), rolled_back.map(|it| format!("b {it}")));
    assert_eq!(
        json!([b[1]["job"]["undo_of"], b[1]["job"]["note"]]),
        json!(["first", "too early"])
    );
    assert_eq!(
        lines(&a)[2..],
        [rolled_back[2], rolled_back[3], rolled_back[1]].map(|it| format!("a {it}"))
    );
    assert_eq!(a[4]["job"]["note"], "again");
}

#[test]
fn a_collected_result_has_the_commit_that_it_ran_from() {
    let host = Host::busybox();
    let mut site = Site::new(&[]);
    site.add("web1", &host, json!({}));
    let gated = "touch /tmp/begun; until [ -e /tmp/go ]; do sleep 0.05; done";
    site.write(
        "salt/app.sls",
        format!("slow:\n  cmd.run:\n    - name: {gated}"),
    );
    let head = commit(&site);
    let mut controller = site.command();
    let mut controller = (controller
        .args(["web1", "state.apply", "app", "--jid=cut"])
        .spawn())
    .unwrap();
    host.sh("until [ -e /tmp/begun ]; do sleep 0.05; done; sleep 0.5");
    controller.kill().unwrap();
    controller.wait().unwrap();
    git(&site, "commit -qm later --allow-empty");
    host.sh("touch /tmp/go");
    runner(&site, &["jobs.collect", "cut"]).ok();
    let all = changes(&site, &[]);
    assert_eq!(
        lines(&all),
        [format!("web1 states cmd.run {gated} changed")]
    );
    assert_eq!(all[0]["job"]["commit"], head);
}

#[test]
fn the_commit_is_known_for_a_remote_and_for_another_users_checkout() {
    let host = Host::busybox();
    let mut site = Site::new(&[]);
    site.add("web1", &host, json!({}));
    site.write("salt/app.sls", "app: test.succeed_with_changes");
    let (head, tree) = (commit(&site), site.path("salt"));
    let remote = format!(
        "fileserver_backend: [gitfs]\ngitfs_remotes: [file://{}]",
        tree.display()
    );
    site.write("master.d/git.conf", remote);
    site.rsalt(&["web1", "state.apply", "app"]).ok();
    site.write("master.d/git.conf", "");
    Ran::of(Command::new("chown").args(["-R", "nobody"]).arg(&tree)).ok();
    Ran::of(Command::new("chmod").arg("o+x").arg(site.folder())).ok();
    site.rsalt(&["web1", "state.apply", "app"]).ok();
    let commits = changes(&site, &[])
        .into_iter()
        .map(|it| it["job"]["commit"].clone());
    assert_eq!(Value::from_iter(commits), json!([head, head]));
}

#[test]
fn format_1s_results_become_history() {
    let mut site = Site::new(&[]);
    for id in ["a", "c", "down", "web1"] {
        site.add_entry(id, json!({"host": "127.0.0.1", "port": 1}));
    }
    site.append("master", "keep_changes_days: 0\n");
    let migrated = |sql| {
        let _ = std::fs::remove_dir_all(site.path("cache"));
        site.write("cache/jobs.sqlite", "");
        let store = rusqlite::Connection::open(site.path("cache/jobs.sqlite")).unwrap();
        store.execute_batch(sql).unwrap();
        drop(store);
        (changes(&site, &[]), status::statuses(&site))
    };
    let (all, fleet) = migrated(include_str!("../compatibility/format-1/jobs.sql"));
    assert_eq!(
        lines(&all),
        ["web1 states test.succeed_with_changes a changed"]
    );
    assert_eq!(all[0]["time"], "2026-12-25T08:43:40Z");
    assert_eq!(
        all[0]["diff"],
        "testing: Unchanged -> Something pretended to change"
    );
    assert_eq!(
        fleet,
        "down unreachable, a never-checked, c never-checked, web1 in-step"
    );
    let (all, fleet) = migrated(include_str!("../compatibility/format-1/family.sql"));
    let jids = Vec::from_iter(all.iter().map(|it| it["job"]["jid"].as_str().unwrap()));
    assert_eq!(
        jids.join(" "),
        "first first first second second third third raw"
    );
    assert!(
        fleet.starts_with("c failed,") && fleet.ends_with("a in-step"),
        "{fleet}"
    );
}
