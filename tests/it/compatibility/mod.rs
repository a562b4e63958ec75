//! What programs and stored data may count on. The files beside this one may be added to, and
//! what is in them never changes. `library.rs` and `command_line.rs` fix the events and exit codes.

use std::fs;
use std::time::Duration;

use rsalt_ssh::{
    Canceller, Controller, ControllerBuilder, Error, ErrorKind, Job, Outcome, Run, StateOutcome,
    Target,
};
use rsalt_testkit::{Host, Ran, Site, program, repository};
use serde_json::{Value, json};

use crate::outcome::run;

fn sample(name: &str) -> Vec<u8> {
    fs::read(repository().join("tests/it/compatibility").join(name)).unwrap()
}

fn text(name: &str) -> String {
    String::from_utf8(sample(name)).unwrap()
}

/// What `names.txt` gives for a program, for `routes` or for `native`.
pub fn names_of(owner: &str) -> Vec<String> {
    let (text, label) = (text("names.txt"), format!("{owner}: "));
    let lines = text.lines().filter_map(|line| line.strip_prefix(&label));
    let names = Vec::from_iter(lines.flat_map(|line| line.split(' ')).map(str::to_owned));
    assert!(!names.is_empty(), "names.txt has no {owner}");
    names
}

fn runner(site: &Site, args: &[&str]) -> Ran {
    Ran::of(
        site.command_for(program("rsalt-run"))
            .arg("--out=json")
            .args(args),
    )
}

/// Every key of `old` is in `new`. With `exact` the values are equal, and else their types are.
#[track_caller]
fn assert_kept(old: &Value, new: &Value, exact: bool, place: &str) {
    match (old, new) {
        (Value::Object(old), Value::Object(new)) => {
            for (key, value) in old {
                let found = new
                    .get(key)
                    .unwrap_or_else(|| panic!("{place}/{key} is gone"));
                assert_kept(value, found, exact, &format!("{place}/{key}"));
            }
        }
        (Value::Array(old), Value::Array(new)) if old.len() == new.len() => {
            for (old, new) in old.iter().zip(new) {
                assert_kept(old, new, exact, place);
            }
        }
        _ if exact || old.is_array() => assert_eq!(old, new, "{place}"),
        _ => assert_eq!(
            std::mem::discriminant(old),
            std::mem::discriminant(new),
            "{place}"
        ),
    }
}

#[test]
fn every_flag_and_runner_is_still_there() {
    let site = Site::new(&[]);
    for owner in ["rsalt-ssh", "rsalt-run", "rsalt-api"] {
        let help = Ran::of(site.command_for(program(owner)).arg("--help")).ok();
        let words = Vec::from_iter(help.stdout.split([' ', ',', ':', '\n', '(', '[', ']']));
        for name in names_of(owner) {
            assert!(words.contains(&&*name), "{owner} has lost {name}");
        }
    }
}

#[test]
fn every_native_function_is_still_there() {
    let host = Host::debian();
    let site = Site::new(&[&host]);
    let lists = ["sys.list_functions", "sys.list_state_functions"];
    let lists = lists.map(|list| run(&site, &["web1", list]).ok().clone());
    let native = Vec::from_iter(lists.iter().flat_map(|list| list.as_array().unwrap()));
    for name in names_of("native") {
        assert!(native.contains(&&json!(name)), "{name} is lost");
    }
}

#[test]
fn json_keeps_its_shapes() {
    let host = Host::debian();
    let mut site = Site::new(&[&host]);
    site.add_entry("down", json!({"host": "127.0.0.1", "port": 1}));
    site.write("salt/top.sls", "base: {'*': [app]}")
        .write("salt/app.sls", "a: test.succeed_with_changes");
    let shapes: Value = serde_json::from_str(&text("shapes.json")).unwrap();
    for (command, old) in shapes.as_object().unwrap() {
        let mut words = command.split(' ');
        let ran = Ran::of(site.command_for(program(words.next().unwrap())).args(words));
        let documents = serde_json::Deserializer::from_str(&ran.stdout).into_iter::<Value>();
        let new =
            json!({"exit": ran.code, "stdout": Vec::from_iter(documents.map(Result::unwrap))});
        assert_eq!(old["exit"], new["exit"], "{command}: {ran}");
        assert_kept(old, &new, false, command);
    }
}

#[test]
fn what_format_1_stored_still_opens() {
    let host = Host::debian();
    let site = Site::new(&[&host]);
    site.append("master", "keep_jobs_seconds: 0\n");
    let store = rusqlite::Connection::open(site.path("cache/jobs.sqlite")).unwrap();
    store.execute_batch(&text("format-1/jobs.sql")).unwrap();
    drop(store);
    site.write(
        "cache/grains-1/web1.json",
        sample("format-1/cached-grains.json"),
    );
    host.sh("mkdir -m 700 /var/lib/rsalt /var/lib/rsalt/jobs");
    host.write("/var/lib/rsalt/grains.json", sample("format-1/grains.json"));
    for ending in ["job", "reply"] {
        let record = sample(&format!("format-1/left.{ending}"));
        host.write(
            &format!("/var/lib/rsalt/jobs/left@659a7fb2af47.{ending}"),
            record,
        );
    }

    let report = serde_json::from_str(&text("format-1/report.json")).unwrap();
    assert_kept(
        &report,
        &runner(&site, &["jobs.report", "done"]).json(),
        true,
        "report",
    );
    assert_eq!(
        site.rsalt(&["-G", "os:Debian", "--preview-target", "--out=json"])
            .ok()
            .json(),
        json!(["web1"])
    );
    let state = |jid| runner(&site, &["jobs.report", jid]).json()["State"].take();
    assert_eq!([state("done"), state("left")], ["failed", "interrupted"]);
    runner(&site, &["jobs.collect", "left"]).ok();
    assert_eq!(state("left"), "ok");
    assert_eq!(
        runner(&site, &["jobs.lookup_jid", "left"]).ok().json(),
        json!({"web1": "finished"})
    );
    assert_eq!(run(&site, &["web1", "grains.get", "role"]).ok(), "shop");
}

#[test]
fn a_family_that_format_1_stored_is_retried_where_it_left_off() {
    let host = Host::busybox();
    let mut site = Site::new(&[]);
    for id in ["a", "b", "c"] {
        site.add(id, &host, json!({}));
    }
    site.append("master", "keep_jobs_seconds: 0\n").write(
        "salt/app.sls",
        "work:\n  cmd.run:\n    - name: echo {{ grains.id }} {{ pillar.x }} >>/tmp/runs\n",
    );
    let store = crate::store::open(&site);
    store.execute_batch(&text("format-1/family.sql")).unwrap();
    // The try that mended `b` ran under a clock that had stepped back.
    crate::store::age(&site, "third", 1);

    let listed = runner(&site, &["jobs.list_jobs"]).ok().json();
    let mut old: Value = serde_json::from_str(&text("format-1/family.json")).unwrap();
    old["third"]["StartTime"] = listed["third"]["StartTime"].clone();
    assert_eq!(listed, old);
    let retry = run(&site, &["--retry-failed", "first", "pillar={x: z}"]);
    assert_eq!(retry.0["fun_args"][1]["queue"], true);
    assert_eq!(host.read("/tmp/runs"), "c z\n");

    let new = Site::new(&[]);
    runner(&new, &["jobs.list_jobs"]).ok();
    let layout = |store: &rusqlite::Connection| -> String {
        let sql = "SELECT group_concat(line, char(10)) FROM (
            SELECT concat_ws(' ', it.name, it.tbl_name, info.name, info.type, info.dflt_value, link.\"table\") AS line
            FROM sqlite_schema AS it LEFT JOIN pragma_table_info(it.name) AS info
            LEFT JOIN pragma_foreign_key_list(it.name) AS link ORDER BY line)";
        store.query_row(sql, [], |row| row.get(0)).unwrap()
    };
    assert_eq!(layout(&store), layout(&crate::store::open(&new)));
}

#[test]
fn a_dry_run_that_format_1_stored_is_not_retried_for_real() {
    let host = Host::busybox();
    let site_with = |result: &str| {
        let mut site = Site::new(&[]);
        site.add("c", &host, json!({}));
        site.append("master", "keep_jobs_seconds: 0\n")
            .write("salt/app.sls", "echo run >>/tmp/runs: cmd.run");
        let sql = text("format-1/family.sql").replace(r#""result": true"#, result);
        crate::store::open(&site).execute_batch(&sql).unwrap();
        site
    };
    let retry = ["--retry-failed", "first", "pillar={x: z}"];
    let for_real = [&retry[..], &["test=False"]].concat();

    let dry = site_with(r#""result": null"#);
    let refused = dry.rsalt(&for_real);
    assert!(refused.stderr.contains("was a dry run"), "{refused}");
    assert_eq!(run(&dry, &retry).0["fun_args"][1]["test"], true);

    let unknown = site_with(r#""result": false"#);
    let refused = unknown.rsalt(&retry);
    assert!(
        refused.stderr.contains("test=True or test=False"),
        "{refused}"
    );
    host.run("test ! -e /tmp/runs").ok();
    unknown.rsalt(&for_real).ok();
    assert_eq!(host.read("/tmp/runs"), "run\n");
}

#[test]
fn the_library_keeps_its_items() {
    fn is_shareable<T: Send + Sync + 'static>() {}
    is_shareable::<(Controller, ControllerBuilder, Job, Run, Canceller, Error)>();
    let _: fn(&Run) -> &str = Run::jid;
    let _: [fn(&Canceller); 3] = [Canceller::cancel, Canceller::terminate, Canceller::abandon];
    let _: fn(&Error) -> ErrorKind = Error::kind;
    let _: [Target; 4] = [
        Target::glob("*"),
        Target::list(["a"]),
        Target::group("a"),
        Target::compound("a"),
    ];
    let host = rsalt_ssh::Host::new("a")
        .address("a")
        .port(22)
        .user("a")
        .password("a");
    let host = host
        .key_file("a")
        .sudo(true)
        .group("a")
        .var("a", 1)
        .roster_key("a", 1);
    let job = Job::new("*", "a.b")
        .arg(1)
        .kwarg("a", 1)
        .pillar(json!({}))
        .hosts([host]);
    let _: Job = job
        .batch(1)
        .batch_percent(1.0)
        .batch_wait(Duration::ZERO)
        .max_failures(1);
    let _: Job = Job::shell("*", "true");

    let outcomes = [
        Outcome::Ok,
        Outcome::Failed,
        Outcome::NoReturn,
        Outcome::NotConnected,
    ];
    assert_eq!(
        outcomes.map(Outcome::as_str),
        ["ok", "failed", "no-return", "not-connected"]
    );
    let outcomes = [
        StateOutcome::Ok,
        StateOutcome::Changed,
        StateOutcome::Failed,
        StateOutcome::Skipped,
    ];
    assert_eq!(
        outcomes.map(StateOutcome::as_str),
        ["ok", "changed", "failed", "skipped"]
    );
}
