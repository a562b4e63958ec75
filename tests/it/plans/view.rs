//! How a plan reads.

use insta::assert_snapshot;
use serde_json::json;

use super::{apply, assert_says, fleet, plan, port};
use crate::jobs::{ask, runner};

/// Without the time at which it expires.
fn timeless(text: &str) -> String {
    let (before, rest) = text.split_once("before ").unwrap();
    format!("{before}before TIME{}", &rest[16..])
}

#[test]
fn each_different_change_is_shown_once_in_every_form() {
    let (hosts, mut site) = fleet(6);
    hosts[3].sh("sed -i s/80/81/ /tmp/app.conf");
    hosts[4].sh("sed -i s/80/8080/ /tmp/app.conf");
    site.append(
        "salt/app.sls",
        "{% if grains.id == 'web6' %}odd: test.fail_without_changes{% endif %}\n",
    );
    hosts[5].sh("sed -i s/80/8080/ /tmp/app.conf");
    site.append("master", "ssh_retries: 0\n");
    let closed = std::net::TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap();
    site.add("db1", &hosts[0], json!({"port": closed.port()}));

    // The pace is for the real run, and does not cut the plan short.
    let shown = plan(&site, "p", &["-b1", "--failhard"]).exits(20).stdout;
    assert_snapshot!(timeless(&shown), @r#"
    Plan p: state.apply app on *

    ~ file.managed app config (/tmp/app.conf)
      on 3 hosts: web[1-3]
        -port 80
        +port 8080

    ~ file.managed app config (/tmp/app.conf)
      on 1 host: web4
         name web4
        -port 81
        +port 8080

    ~ cmd.run reload (echo reloaded >>/tmp/reloads)
      on 4 hosts: web[1-4]
      ! Cannot be undone: a command without `undo`
      ! Cannot be predicted: a command
          Command "echo reloaded >>/tmp/reloads" would have been executed
          cmd: echo reloaded >>/tmp/reloads

    Failed: test.fail_without_changes odd
      on 1 host: web6
          If we weren't testing, this would be a failure!

    A state that fails here may succeed after an earlier change. Those that require it would then run, and are not shown.

    Unreachable (refused): db1
    To see why: rsalt-run jobs.report p
    3 changes on 4 hosts, 1 host unchanged, 1 host with failed states, 1 host unreachable.
    To apply it, before TIME UTC: rsalt-ssh --apply-plan p
    "#);
    assert_eq!(runner(&site, &["jobs.plan", "p"]).ok().stdout, shown);
    let markdown = runner(&site, &["jobs.plan", "p", "--out=markdown"])
        .ok()
        .stdout;
    for part in [
        "## Plan `p`: `state.apply app` on `*`\n\n**3 changes on 4 hosts, 1 host unchanged, ",
        "\n### `file.managed app config (/tmp/app.conf)`\n\nOn 3 hosts: `web[1-3]`\n\n```diff\n-port 80\n+port 8080\n```\n",
        "\n**Cannot be undone: a command without `undo`**\n",
        "\n### Failed: `test.fail_without_changes odd`\n",
        "\n### Unreachable\n\n- refused: `db1`\n",
    ] {
        assert_says(&markdown, part);
    }
    let data = ask(&site, &["jobs.plan", "p"]);
    assert_eq!(data["changed"], json!(["web1", "web2", "web3", "web4"]));
    assert_eq!(data["changes"][2]["cannot_be_undone"], "command");

    assert_says(
        &apply(&site, "p", &[]).ok().stderr,
        "nothing for 1 host: db1",
    );
    assert!(hosts.iter().all(|host| port(host) == "8080"));
}

#[test]
fn one_changed_value_on_500_hosts_fits_a_screen() {
    let (_hosts, site) = fleet(2);
    plan(&site, "p", &[]).ok();
    // The others answer as these two did, under names that do not fold into a range.
    let more = "WITH RECURSIVE n (i) AS (SELECT 1 UNION SELECT i + 1 FROM n WHERE i < 249)
        INSERT INTO hosts (jid, id, place, outcome, open, result)
        SELECT jid, id || '-' || (i * 7) || '.example.org', i + 1, outcome, 0, result FROM hosts, n";
    crate::store::open(&site).execute(more, []).unwrap();
    let shown = runner(&site, &["jobs.plan", "p"]).ok().stdout;
    assert_says(&shown, "2 changes on 500 hosts.");
    let rows: usize = shown.lines().map(|line| line.len() / 80 + 1).sum();
    assert!(rows <= 24, "{shown}");
}

#[test]
fn an_undo_is_shown_by_change_too() {
    let (hosts, site) = fleet(3);
    site.write("salt/app.sls", super::APP.split("reload:").next().unwrap());
    plan(&site, "p", &[]).ok();
    apply(&site, "p", &["--jid=a"]).ok();
    let shown = site
        .rsalt(&["--undo", "a", "--plan", "--jid=u"])
        .ok()
        .stdout;
    assert_says(&shown, "web[1-3]\n      /tmp/app.conf: restored\n");
    assert_says(
        &site.rsalt(&["--undo", "p"]).exits(1).stderr,
        "Job a applied that plan",
    );
    assert!(shown.ends_with("1 change on 3 hosts.\n"), "{shown}");
    assert_says(
        &apply(&site, "u", &[]).exits(1).stderr,
        "only shows what an undo",
    );
    assert_eq!(port(&hosts[0]), "8080");
    site.rsalt(&["--undo", "a"]).ok();
    assert_eq!(port(&hosts[0]), "80");
}

#[test]
fn a_file_state_says_its_change_once() {
    let (_hosts, site) = fleet(1);
    let sls = "/tmp/d: file.directory\n/tmp/r: {file.recurse: [source: 'salt://r']}\n";
    site.write("salt/app.sls", sls).write("salt/r/a", "a");
    let shown = plan(&site, "p", &[]).ok().stdout;
    assert_says(&shown, "web1\n      /tmp/d: directory: new\n\n");
    assert_says(
        &shown,
        "web1\n      /tmp/r: directory: new\n      /tmp/r/a: newfile: 1 line\n      /tmp/r/a:\n    +a\n\n",
    );
}

#[test]
fn a_hosts_text_stays_text() {
    let (hosts, site) = fleet(1);
    hosts[0].write("/tmp/app.conf", "```\n# Heading\n\x1b[2J<b>\rNo changes.\n");
    site.append("salt/app.sls", "\"a`b\\n# c\": test.succeed_with_changes\n");
    let shown = plan(&site, "p", &[]).ok().stdout;
    assert_says(&shown, "    -?[2J<b>");
    assert!(!shown.contains(['\x1b', '\r']), "{shown}");
    let markdown = runner(&site, &["jobs.plan", "p", "--out=markdown"])
        .ok()
        .stdout;
    assert_says(&markdown, "\n````diff\n-```\n-# Heading\n");
    assert_says(&markdown, "\n### `` test.succeed_with_changes a`b # c ``\n");
}

#[test]
fn the_clock_and_chance_are_warned_of_and_a_broken_tree_has_no_plan() {
    let (_hosts, site) = fleet(1);
    let steady = "{{ 0 | strftime }} {{ salt['random.rand_int'](seed='a') }}\n";
    site.append("salt/app.jinja", steady);
    let warnings = |jid| {
        let plan = plan(&site, jid, &["--out=json"]).ok().json();
        let all = plan["warnings"].as_array().unwrap().iter();
        Vec::from_iter(all.map(|it| {
            it["message"]
                .as_str()
                .unwrap()
                .split(". ")
                .next()
                .unwrap()
                .to_owned()
        }))
    };
    assert_eq!(warnings("1"), [""; 0]);
    site.pillar("port: 8080\nsalt: '{{ 8 | random_str }} {{ [1] | random }}'\n");
    site.append(
        "salt/app.sls",
        "# {{ None | strftime }} {{ salt['cmd.run']('date') }}\n",
    )
    .append(
        "salt/app.jinja",
        "{{ [1, 2] | random }} {{ 20 | random_str }} {{ 99 | random_hash }}\n",
    );
    assert_eq!(
        warnings("2"),
        [
            "A template uses the time (strftime)",
            "A template uses the time (date, in cmd.run)",
            "A template uses a random number (random)",
            "A template uses a random number (random_str)",
            "A template uses a random number (random_hash)",
            "The pillar uses a random number (random)",
            "The pillar uses a random number (random_str)",
        ]
    );
    apply(&site, "2", &[]).exits(20);

    site.append("salt/app.sls", "{{ missing }}\n");
    let shown = plan(&site, "3", &[]).exits(20).stdout;
    assert_says(&shown, "No plan for 1 host: web1\n    Rendering SLS");
    assert_says(&apply(&site, "3", &[]).ok().stderr, "has no changes");
}
