//! No secret is printed or stored, and what states write is never masked.

mod habits;
mod indirect;
mod planted;
pub mod sops;

use std::fs;
use std::path::Path;

use rsalt_testkit::{Gpg, Host, Ran, Site, program};
use serde_json::json;

use crate::outcome::{run, start};

const MASK: &str = "**********";
/// Runs until the test lets it go on.
const GATE: &str = "touch /tmp/begun; until test -e /tmp/go; do sleep 0.05; done";

/// The text of all files under a path, but for our own program.
fn all_text(path: &Path) -> String {
    let is_program = path.to_string_lossy().contains("/salt-call");
    match fs::read_dir(path) {
        Ok(entries) => entries.flatten().map(|it| all_text(&it.path())).collect(),
        Err(_) if is_program || !path.is_file() => String::new(),
        Err(_) => {
            let text = String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).into_owned();
            match path.ends_with("jobs.sqlite") {
                true => text + &packed_text(path),
                false => text,
            }
        }
    }
}

/// What a job store holds deflated.
fn packed_text(store: &Path) -> String {
    use base64::prelude::{BASE64_STANDARD_NO_PAD, Engine};
    let store =
        rusqlite::Connection::open_with_flags(store, rusqlite::OpenFlags::SQLITE_OPEN_READ_ONLY)
            .unwrap();
    let sql = "SELECT substr(data, 2) FROM events WHERE data GLOB '[PR]*'";
    let mut select = store.prepare(sql).unwrap();
    let rows = select.query_map([], |row| row.get::<_, String>(0)).unwrap();
    let inflated = |row: rusqlite::Result<String>| {
        let deflated = BASE64_STANDARD_NO_PAD.decode(row.unwrap()).unwrap();
        std::io::read_to_string(flate2::read::ZlibDecoder::new(deflated.as_slice())).unwrap()
    };
    rows.map(inflated).collect()
}

fn printed(ran: &Ran) -> String {
    format!("{}{}", ran.stdout, ran.stderr)
}

fn runner(site: &Site, args: &[&str]) -> Ran {
    Ran::of(site.command_for(program("rsalt-run")).args(args))
}

#[track_caller]
pub fn assert_not_stored(site: &Site, secret: &str) {
    let stored = all_text(&site.path("cache"));
    assert!(stored.contains("web1"), "no job was stored");
    assert!(!stored.contains(secret), "{secret} is stored");
}

#[test]
fn a_diff_shows_what_changed_and_no_secret_old_or_new() {
    let host = Host::debian();
    let site = Site::new(&[&host]);
    let gpg = Gpg::of(&site);
    site.write(
        "salt/conf.j2",
        "workers = {{ pillar.workers }}\ndb = {{ pillar.db }}\n",
    )
    .write(
        "salt/a.sls",
        "/srv/conf: {file.managed: [source: 'salt://conf.j2', template: jinja]}",
    );
    let diff = |workers: u8, secret: &str, flags: &[&str]| {
        site.pillar(&format!(
            "#!yaml|gpg\nworkers: {workers}\ndb: {}",
            gpg.scalar(secret)
        ));
        let ended = run(&site, &[flags, &["*", "state.apply", "a"]].concat());
        assert_eq!(
            host.read("/srv/conf"),
            format!("workers = {workers}\ndb = {secret}\n")
        );
        let diff = &ended.ok()["file_|-/srv/conf_|-/srv/conf_|-managed"]["changes"]["diff"];
        let lines = diff.as_str().unwrap().rsplit("@@\n").next().unwrap();
        lines.replace(MASK, "#")
    };
    diff(2, "first-Secret", &[]);
    assert_eq!(
        diff(4, "first-Secret", &[]),
        "-workers = 2\n+workers = 4\n db = #\n"
    );
    assert_eq!(
        diff(4, "second-Secret", &[]),
        " workers = 4\n-db = #\n+db = #\n"
    );
    assert_eq!(
        diff(4, "third-Secret", &["--show-secrets"]),
        " workers = 4\n-db = second-Secret\n+db = third-Secret\n"
    );
    assert_not_stored(&site, "-Secret");
}

#[test]
fn the_operator_who_asks_for_pillar_gets_it_and_the_store_does_not() {
    let host = Host::debian();
    let site = Site::new(&[&host]);
    site.append("master", "mask_pillar: ['db:dsn']\n");
    let pillar =
        json!({"db": {"dsn": "named-Secret", "password": "abc", "private_ip": "10.0.0.9"}});
    site.pillar(&pillar.to_string());
    assert_eq!(run(&site, &["--jid=1", "*", "pillar.items"]).ok(), &pillar);
    let stored = runner(&site, &["jobs.lookup_jid", "1", "--out=json"])
        .ok()
        .json();
    assert_eq!(
        stored["web1"],
        json!({"db": {"dsn": MASK, "password": MASK, "private_ip": "10.0.0.9"}})
    );
    assert_not_stored(&site, "named-Secret");
}

#[test]
fn texts_of_the_pillar_argument_are_shown_and_stored_only_if_unmasked() {
    let host = Host::debian();
    let site = Site::new(&[&host]);
    site.append("master", "unmask_pillar: [release]\n").write(
        "salt/a.sls",
        "a: {cmd.run: [name: 'echo {{ pillar.p }} {{ pillar.release }} {{ pillar.token }}']}",
    );
    let given = "pillar={p: typed-text, release: v2026.12.1, token: typed-token}";
    let shown = run(&site, &["--jid=1", "*", "state.apply", "a", given]);
    shown.is("ok", &format!("echo typed-text v2026.12.1 {MASK}"));
    let stored = runner(&site, &["jobs.lookup_jid", "1"]).ok().stdout;
    assert!(
        stored.contains(&format!("echo {MASK} v2026.12.1 {MASK}")),
        "{stored}"
    );
    assert_not_stored(&site, "typed-t");

    site.append("master", "show_secrets: True\n");
    run(&site, &["*", "state.apply", "a", given]).is("ok", "typed-token");
    assert_not_stored(&site, "typed-t");
}

#[test]
fn no_log_keeps_a_command_out_of_the_key_and_the_states_apart() {
    let host = Host::debian();
    let site = Site::new(&[&host]);
    site.write(
        "salt/a.sls",
        "a: {cmd.run: [names: [echo hunter2, echo hunter2 again], no_log: True]}
echo hunter2; false: {cmd.run: [no_log: True]}
b: {test.nop: [require: [cmd: echo hunter2; false]]}"
            // The cache has a copy of the tree.
            .replace("hunter2", "hunter{{ 2 }}"),
    );
    let ran = site.rsalt(&["*", "state.apply", "a", "--out=events"]);
    assert!(!printed(&ran).contains("hunter2"), "{ran}");
    let ended = &crate::outcome::endings(&ran.stdout)["web1"];
    assert_eq!(ended.0["return"].as_object().unwrap().len(), 4, "{ran}");
    assert_not_stored(&site, "hunter2");
}

#[test]
fn a_positional_password_is_not_stored() {
    let host = Host::debian();
    let site = Site::new(&[&host]);
    let ended = run(
        &site,
        &["*", "mysql.user_create", "ada", "localhost", "hunter2"],
    );
    assert_eq!(ended.0["fun_args"], json!(["ada", "localhost", MASK]));
    assert_not_stored(&site, "hunter2");
}

#[test]
fn an_error_quotes_no_value_of_the_pillar() {
    let host = Host::debian();
    host.write("/srv/conf", "a\n");
    let site = Site::new(&[&host]);
    site.pillar("p: hunter2(\nd: {a: 1}\n");
    for (sls, is_compiled) in [
        (
            "a:\n  user.present:\n    - password:{{ pillar.p }}\n",
            false,
        ),
        ("a: {test.nop: [name: {{ pillar.d[pillar.p] }}]}", false),
        (
            "/srv/conf: {file.line: [mode: replace, content: b, match: '{{ pillar.p }}', show_changes: False]}",
            true,
        ),
    ] {
        site.write("salt/a.sls", sls);
        let mut runs = vec![site.rsalt(&["*", "state.apply", "a"])];
        runs.extend((!is_compiled).then(|| runner(&site, &["tree.check", "web1", "a"])));
        for ran in runs {
            assert!(ran.code != 0 && !printed(&ran).contains("hunter2"), "{ran}");
        }
    }
    assert_not_stored(&site, "hunter2");
}

#[test]
fn the_mine_gives_states_the_real_value() {
    let (web, db) = (Host::debian(), Host::debian());
    let mut site = Site::new(&[]);
    site.add("web1", &web, json!({})).add("db1", &db, json!({}));
    site.write("pillar/top.sls", "base: {db1: [db]}").write(
        "pillar/db.sls",
        "token: mined-Secret\nmine_functions: {join: [mine_function: pillar.get, token]}",
    );
    site.write(
        "salt/a.sls",
        "a: {cmd.run: [name: 'echo {{ salt['mine.get']('db1', 'join').db1 }} | tee /srv/got']}",
    );
    run(&site, &["web1", "state.apply", "a"]).is("ok", &format!("echo {MASK} |"));
    assert_eq!(web.read("/srv/got"), "mined-Secret\n");
    assert_not_stored(&site, "mined-Secret");
}

#[test]
fn a_collected_job_is_masked_whether_it_has_ended_or_not() {
    for has_ended in [true, false] {
        let host = Host::debian();
        let site = Site::new(&[&host]);
        site.pillar("token: kept-Secret").write(
            "salt/a.sls",
            format!("a: {{cmd.run: [name: '{GATE}; echo said {{{{ pillar.token }}}}']}}"),
        );
        let mut job = start(&site, &["--jid=1", "*", "state.apply", "a"]);
        host.wait_until("test -e /tmp/begun");
        job.kill().unwrap();
        job.wait().unwrap();
        let processes = "test $(grep -lx salt-call /proc/[0-9]*/comm | wc -l)";
        host.wait_until(&format!("{processes} = 1"));
        let collected = std::thread::scope(|threads| {
            if has_ended {
                host.sh("touch /tmp/go");
                host.wait_until("grep -rq said /var/lib/rsalt/jobs");
                assert!(!all_text(&host.path("/var/lib/rsalt/jobs")).contains("kept-Secret"));
            }
            let collecting = threads.spawn(|| runner(&site, &["jobs.collect", "1"]));
            if !has_ended {
                // The worker, and the front that has attached to it.
                host.wait_until(&format!("{processes} -ge 2"));
            }
            host.sh("touch /tmp/go");
            collecting.join().unwrap().ok()
        });
        assert!(
            collected.stdout.contains(&format!("said {MASK}")),
            "{collected}"
        );
        assert_not_stored(&site, "kept-Secret");
    }
}
