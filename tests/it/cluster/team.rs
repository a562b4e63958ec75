//! Several sites on one store: their imports, each other's jobs, and rows that somebody has edited.

use std::fs;
use std::process::{Child, Stdio};
use std::time::Duration;

use rsalt_testkit::{Host, Postgres, Ran, Site, program, repository};
use serde_json::{Value, json};

use super::fixtures::{give_key, join};

const NOT_VOUCHED: &str = "was not written with this cluster key";

fn runner(site: &Site, args: &[&str]) -> Ran {
    let mut command = site.command_for(program("rsalt-run"));
    Ran::of(command.arg("--out=json").args(args))
}

/// Its hosts `a` and `b` are one machine. `app` writes `word`, and fails on `b` until it is mended.
fn site_of(host: &Host, word: &str) -> Site {
    let mut site = Site::new(&[]);
    site.add("a", host, json!({})).add("b", host, json!({}));
    let app = format!(
        "/tmp/app-{{{{ grains.id }}}}:\n  file.managed:\n    - contents: {word}\n\
         test {{{{ grains.id }}}} = a -o -e /tmp/mended: cmd.run\n"
    );
    site.write("salt/app.sls", app)
        .write(
            "salt/motd.sls",
            "/tmp/motd:\n  file.managed:\n    - contents: hello\n",
        )
        .append(
            "master",
            "keep_jobs_seconds: 0\nkeep_changes_days: 0\nssh_max_procs: 1\n",
        );
    site
}

/// A job that is at work on `a` until the host has `/tmp/JID.go`.
fn start_held(site: &Site, host: &Host, jid: &str) -> Child {
    let script =
        format!("touch /tmp/{jid}; until test -e /tmp/{jid}.go; do sleep 0.05; done; echo went");
    let mut command = site.command();
    command.args(["--jid", jid, "-b", "1", "*", "cmd.run", &script]);
    let child = command
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    host.sh(&format!(
        "timeout 60 sh -c 'until test -e /tmp/{jid}; do sleep 0.05; done'"
    ));
    child
}

#[track_caller]
fn refused(ran: Ran, words: &str) {
    assert!(ran.code != 0 && ran.stderr.contains(words), "{ran}");
}

#[test]
fn stores_are_imported_whole_and_once() {
    let (host, db) = (Host::busybox(), Postgres::shared());
    let ada = site_of(&host, "ada");
    ada.rsalt(&["--jid", "first", "*", "state.apply", "app"]);
    ada.rsalt(&["--jid", "again", "--retry-failed", "first"]);
    ada.rsalt(&["--jid", "plan", "--plan", "a", "state.apply", "motd"]);
    ada.rsalt(&["--jid", "done", "a", "test.ping"]).ok();
    let questions: [&[&str]; 6] = [
        &["jobs.list_job", "first"],
        &["jobs.report", "again"],
        &["jobs.plan", "plan"],
        &["jobs.changes", "path=/tmp"],
        &["jobs.changes", "jid=again"],
        &["fleet.status"],
    ];
    let answers = || {
        let mut all = questions.map(|question| runner(&ada, question).json());
        for host in all[5]["hosts"].as_array_mut().unwrap() {
            host["age_seconds"].take();
        }
        all
    };
    let before = answers();
    assert!(
        before[3].to_string().contains("/tmp/app-b"),
        "{}",
        before[3]
    );
    let mut running = start_held(&ada, &host, "held");
    let own_master = fs::read(ada.path("master")).unwrap();
    join(&ada, &db);
    give_key(&ada);
    let is_warned = |site| {
        runner(site, &["jobs.active"])
            .stderr
            .contains("jobs.import")
    };
    assert!(is_warned(&ada));

    let done = runner(&ada, &["jobs.import"]).exits(20).json();
    assert_eq!(done["jobs"], 4);
    assert!(
        done["left_out"]["held"]
            .as_str()
            .unwrap()
            .contains("running")
    );
    assert_eq!(answers(), before);
    assert!(is_warned(&ada));
    host.sh("touch /tmp/held.go");
    running.wait().unwrap();
    let done = runner(&ada, &["jobs.import"]).ok().json();
    assert_eq!([&done["jobs"], &done["jobs_already_there"]], [1, 4]);
    assert_eq!(runner(&ada, &["jobs.import"]).ok().json()["changes"], 0);
    assert_eq!(answers(), before);
    assert!(!is_warned(&ada));
    assert_eq!(
        db.sql("SELECT count(*) FROM rsalt.events WHERE number > 0")
            .trim(),
        "0"
    );
    assert!(
        runner(&ada, &["jobs.follow", "held"])
            .ok()
            .stdout
            .contains("went")
    );

    // A store of the first release, with a jid that is taken.
    let old = site_of(&host, "old");
    let sql = fs::read_to_string(repository().join("tests/it/compatibility/format-1/jobs.sql"));
    crate::store::open(&old)
        .execute_batch(&sql.unwrap())
        .unwrap();
    join(&old, &db);
    let done = runner(&old, &["jobs.import"]).exits(20).json();
    assert!(
        done["left_out"]["done"]
            .as_str()
            .unwrap()
            .contains("another job")
    );
    assert_eq!(
        runner(&ada, &["jobs.report", "left"]).json()["State"],
        "interrupted"
    );
    assert_eq!(
        runner(&old, &["jobs.lookup_jid", "done"]).json(),
        json!({"a": true})
    );

    ada.rsalt(&["--apply-plan", "plan"]).ok();
    assert_eq!(host.read("/tmp/motd"), "hello\n");
    ada.rsalt(&["--undo", "first"]);
    host.run("test ! -e /tmp/app-a -a ! -e /tmp/app-b").ok();
    ada.write("master", own_master);
    assert_eq!(runner(&ada, questions[0]).json(), before[0]);
}

#[test]
fn colleagues_go_on_with_each_others_jobs() {
    let (host, db) = (Host::busybox(), Postgres::shared());
    let [ada, bob] = ["ada", "bob"].map(|word| site_of(&host, word));
    for site in [&ada, &bob] {
        join(site, &db);
        give_key(site);
    }
    let mut cancelled = start_held(&ada, &host, "cancelled");
    runner(&bob, &["jobs.cancel", "cancelled", "terminate=True"]).ok();
    cancelled.wait().unwrap();
    assert_eq!(
        runner(&bob, &["jobs.report", "cancelled"]).json()["State"],
        "cancelled"
    );
    let mut killed = start_held(&ada, &host, "killed");
    refused(runner(&bob, &["jobs.collect", "killed"]), "another process");
    killed.kill().unwrap();
    killed.wait().unwrap();
    host.sh("touch /tmp/killed.go");

    fs::copy(ada.path("roster"), ada.path("staging")).unwrap();
    ada.rsalt(&[
        "--jid",
        "staged",
        "--roster-file",
        "staging",
        "a",
        "cmd.run",
        "test -e /tmp/mended",
    ]);
    ada.rsalt(&["--jid", "first", "*", "state.apply", "app"]);
    ada.rsalt(&["--jid", "plan", "--plan", "a", "state.apply", "motd"]);
    ada.write(
        "salt/remote.sls",
        "later:\n  salt.state:\n    - tgt: b\n    - sls: app\n",
    );
    runner(&ada, &["--jid", "steps", "state.orchestrate", "remote"]);
    bob.write(
        "salt/remote.sls",
        fs::read(ada.path("salt/remote.sls")).unwrap(),
    );
    // Nothing of the other site's can be read from here.
    drop(ada);
    refused(bob.rsalt(&["--undo", "last"]), "there is no job last");

    while runner(&bob, &["jobs.report", "killed"]).json()["State"] == "running" {
        std::thread::sleep(Duration::from_millis(50));
    }
    runner(&bob, &["jobs.collect", "killed"]);
    assert_eq!(
        runner(&bob, &["jobs.lookup_jid", "killed"]).json()["a"],
        "went"
    );
    assert!(
        runner(&bob, &["jobs.follow", "killed"])
            .stdout
            .contains("went")
    );

    host.sh("touch /tmp/mended");
    refused(
        bob.rsalt(&["--retry-failed", "staged"]),
        "its own `roster_file`",
    );
    bob.rsalt(&["--retry-failed", "staged", "--roster-file", "roster"])
        .ok();
    let retry = bob.rsalt(&["--retry-failed", "first"]).ok();
    assert!(retry.stderr.contains("this site's roster"), "{retry}");
    assert_eq!(host.sh("cat /tmp/app-a /tmp/app-b"), "ada\nbob\n");
    runner(&bob, &["--retry-failed", "steps"]).ok();
    bob.rsalt(&["--apply-plan", "plan"]).ok();
    assert_eq!(host.read("/tmp/motd"), "hello\n");
    bob.rsalt(&["--undo", "first"]);
    host.run("test ! -e /tmp/app-a -a ! -e /tmp/app-b").ok();
}

#[test]
fn an_edited_record_runs_nothing() {
    let (host, db) = (Host::busybox(), Postgres::shared());
    let site = site_of(&host, "word");
    join(&site, &db);
    let counted = "echo run >>/tmp/runs; test -e /tmp/mended";
    site.rsalt(&["--jid", "early", "a", "cmd.run", counted]);
    give_key(&site);
    site.rsalt(&["--jid", "first", "*", "state.apply", "app"]);
    site.rsalt(&["--jid", "other", "a", "cmd.run", counted]);
    site.rsalt(&["--jid", "plan", "--plan", "a", "state.apply", "motd"]);
    site.write(
        "salt/steps.sls",
        "later:\n  salt.state:\n    - tgt: b\n    - sls: app\n",
    );
    runner(&site, &["--jid", "steps", "state.orchestrate", "steps"]);
    host.sh("touch /tmp/mended; rm /tmp/runs");

    let sql = |text: &str| db.sql(&format!("SET search_path = rsalt; {text}"));
    let tables = ["jobs", "hosts", "events"];
    sql(&tables
        .map(|it| format!("CREATE TABLE public.{it} AS TABLE {it};"))
        .concat());
    let back =
        tables.map(|it| format!("INSERT INTO {it} OVERRIDING SYSTEM VALUE TABLE public.{it};"));
    let (retry, undo) = (["--retry-failed", "first"], ["--undo", "first"]);
    for (edit, command) in [
        (
            "UPDATE jobs SET (spec, mac) = (SELECT spec, mac FROM jobs WHERE jid = 'other') WHERE jid = 'first'",
            retry,
        ),
        ("UPDATE jobs SET mac = NULL", undo),
        ("UPDATE jobs SET site = 'elsewhere'", retry),
        (
            "UPDATE jobs SET family = 'first', turn = 1 WHERE jid = 'other'",
            retry,
        ),
        (
            "UPDATE jobs SET started = started + 1",
            ["--apply-plan", "plan"],
        ),
        (
            "INSERT INTO hosts (jid, id, place) VALUES ('other', 'b', 1)",
            ["--retry-failed", "other"],
        ),
        ("UPDATE hosts SET outcome = 'failed' WHERE id = 'a'", retry),
        (
            "UPDATE hosts SET journal_at = 'moved' WHERE jid = 'first'",
            undo,
        ),
        (
            "UPDATE events SET data = replace(data, 'hello', 'howdy')",
            ["--apply-plan", "plan"],
        ),
    ] {
        sql(edit);
        refused(site.rsalt(&command), NOT_VOUCHED);
        sql(&format!("DELETE FROM jobs; {}", back.concat()));
    }
    sql(
        "UPDATE events SET data = replace(data, '\"result\": false', '\"result\": true') WHERE jid = 'steps'",
    );
    let steps = runner(&site, &["--retry-failed", "steps"]);
    assert!(
        steps.code != 0 && steps.to_string().contains(NOT_VOUCHED),
        "{steps}"
    );
    host.run("test ! -e /tmp/runs -a ! -e /tmp/motd -a -e /tmp/app-a")
        .ok();

    // A job from before the key can be read, and is run again only once it has been reviewed.
    assert_eq!(
        runner(&site, &["jobs.report", "early"]).json()["State"],
        "failed"
    );
    refused(site.rsalt(&["--retry-failed", "early"]), "jobs.vouch early");
    let digest = || {
        let review: Value = runner(&site, &["jobs.vouch", "early"]).ok().json();
        assert!(
            review["jobs"]["early"].to_string().contains(counted),
            "{review}"
        );
        review["to_vouch"]
            .as_str()
            .unwrap()
            .rsplit(' ')
            .next()
            .unwrap()
            .to_owned()
    };
    let outdated = digest();
    sql("UPDATE hosts SET journal_at = 'moved' WHERE jid = 'early'");
    refused(
        runner(&site, &["jobs.vouch", "early", &outdated]),
        "review it again",
    );
    refused(site.rsalt(&["--retry-failed", "early"]), NOT_VOUCHED);
    runner(&site, &["jobs.vouch", "early", &digest()]).ok();
    site.rsalt(&["--retry-failed", "early"]).ok();
    assert_eq!(host.read("/tmp/runs"), "run\n");
}
