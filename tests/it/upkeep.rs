//! The mine's last answers, and the runners that bring the controller up to date.

use std::process::Command;

use rsalt_testkit::{Host, Kind, Ran, Site, program};
use serde_json::{Value, json};

use crate::secrets::assert_not_stored;

const ADDRESS: &str = "mine_functions: {address: [mine_function: file.read, /address]}\n";

#[track_caller]
fn runner(site: &Site, line: &str) -> Ran {
    let mut command = site.command_for(program("rsalt-run"));
    Ran::of(command.arg("--out=json").args(line.split(' ')))
}

/// A balancer, and a web host whose pillar offers its address.
fn pool() -> (Host, Host, Site) {
    let [lb, web] = ["lb", "web1"].map(|name| Host::builder(Kind::Debian).name(name).start());
    web.write("/address", "10.0.0.1");
    let site = Site::new(&[&lb, &web]);
    site.append("master", "ssh_retries: 0\n")
        .write("pillar/top.sls", "base: {'web*': [data]}")
        .write("pillar/data.sls", ADDRESS);
    (lb, web, site)
}

fn ask(site: &Site) -> Ran {
    site.rsalt(&["lb", "mine.get", "web*", "address", "--out=json"])
}

#[track_caller]
fn is_refused(site: &Site, why: &str) {
    let told = ask(site).exits(20).stdout;
    assert!(told.contains(why), "no {why:?} in {told}");
}

#[track_caller]
fn is_old(site: &Site) {
    let ran = ask(site).ok();
    assert_eq!(ran.json()["lb"], json!({"web1": "10.0.0.1"}));
    let warning = "mine.get uses the last address of web1, which is ";
    assert!(
        ran.stderr.contains(warning) && ran.stderr.contains("s old"),
        "{ran}"
    );
}

#[test]
fn the_last_answer_stands_in_while_nothing_has_changed() {
    let (_lb, web, mut site) = pool();
    assert_eq!(ask(&site).ok().stderr, "");
    site.add("web1", &web, json!({"user": "nobody-at-all"}));
    is_old(&site);
    site.add("web1", &web, json!({}));
    web.set_link(false);
    is_old(&site);

    site.write("pillar/data.sls", ADDRESS.replace("/address", "/other"));
    is_refused(&site, "definition has changed");
    site.write("pillar/data.sls", ADDRESS);
    site.add("web1", &web, json!({"port": 1}));
    is_refused(&site, "address or key has changed");
    site.add("web1", &web, json!({}));
    site.write("master.d/age.conf", "mine_max_age: 0");
    is_refused(&site, "mine_max_age is 0");
    site.write("master.d/age.conf", "mine_max_age: 2h");
    is_old(&site);
    let keys = std::fs::read_to_string(site.path(".ssh/known_hosts")).unwrap();
    site.write(
        ".ssh/known_hosts",
        keys.replace(&web.known_hosts_line(), ""),
    );
    is_refused(&site, "address or key has changed");
}

#[test]
fn a_failure_another_key_or_a_secret_leaves_no_answer() {
    let (_lb, web, mut site) = pool();
    let mut leaves_none = |spoil: &dyn Fn(&Site)| {
        web.write("/address", "10.0.0.1");
        site.add("web1", &web, json!({}));
        ask(&site).ok();
        spoil(&site);
        site.add("web1", &web, json!({"user": "nobody-at-all"}));
        is_refused(&site, "none is kept");
    };
    leaves_none(&|site| {
        web.sh("rm /address");
        is_refused(site, "got no address from web1");
    });
    leaves_none(&|site| {
        let keys = std::fs::read_to_string(site.path(".ssh/known_hosts")).unwrap();
        let other = std::fs::read_to_string(rsalt_testkit::client_key().with_extension("pub"));
        let line = format!("[127.0.0.1]:{} {}", web.port(), other.unwrap());
        site.write(
            ".ssh/known_hosts",
            keys.replace(&web.known_hosts_line(), &line),
        );
        site.rsalt(&["web1", "test.ping"]).exits(20);
        site.write(".ssh/known_hosts", keys);
    });
    leaves_none(&|site| {
        site.append("pillar/data.sls", "token: mined-Secret");
        web.write("/address", "join with mined-Secret");
        ask(site).ok();
        assert_not_stored(site, "mined-Secret");
    });
}

#[test]
fn no_host_is_left_out_in_silence() {
    let (_lb, _web, mut site) = pool();
    site.add_entry("gone", json!({"host": "127.0.0.1", "port": 1}));
    let ran = site
        .rsalt(&[
            "lb",
            "mine.get",
            "kernel:Linux",
            "address",
            "grain",
            "--out=json",
        ])
        .ok();
    assert_eq!(ran.json()["lb"], json!({"web1": "10.0.0.1"}));
    for warning in [
        "leaves out gone, whose grains",
        "leaves out lb, with no address",
    ] {
        assert!(ran.stderr.contains(warning), "{ran}");
    }
    let ran = site
        .rsalt(&["lb", "mine.get", "web1,web7", "address", "list"])
        .ok();
    assert!(ran.stderr.contains("web7, which the roster lacks"), "{ran}");
    let ran = site.rsalt(&["lb", "mine.get", "token:a*", "address", "pillar"]);
    assert!(ran.exits(20).stdout.contains("cannot target by pillar"));
}

#[test]
fn mine_update_fills_the_mine_ahead() {
    let (_lb, web, site) = pool();
    let answer = runner(&site, "mine.update *").ok().json();
    assert_eq!(answer, json!({"lb": null, "web1": true}));
    runner(&site, "mine.update web1 clear=True mine_functions=other").ok();
    web.set_link(false);
    is_refused(&site, "none is kept");
    web.set_link(true);
    runner(&site, "mine.update web1,lb list mine_functions=[address]").ok();
    web.set_link(false);
    assert_eq!(
        runner(&site, "mine.update web1 clear=True")
            .exits(20)
            .json(),
        json!({"web1": false})
    );
    is_old(&site);
    runner(&site, "mine.update").exits(64);
    runner(&site, "mine.update db*").exits(2);
}

#[test]
fn a_host_updates_its_own_answers() {
    let (_lb, web, site) = pool();
    site.rsalt(&["*", "mine.update"]).ok();
    let none = site.rsalt(&["lb", "mine.get", "wbe*", "address"]).ok();
    assert!(none.stderr.contains("no host matches \"wbe*\""), "{none}");
    web.set_link(false);
    is_old(&site);
}

#[test]
fn git_remotes_are_fetched_and_answer_as_in_salt() {
    let site = Site::new(&[]);
    let git = |script: &str| {
        let script = format!(
            "git() {{ command git -c user.name=t -c user.email=t@example.com \"$@\"; }}; {script}"
        );
        Ran::of(
            Command::new("sh")
                .args(["-ec", &script])
                .current_dir(site.folder()),
        )
        .ok()
    };
    assert!(
        runner(&site, "git_pillar.update")
            .exits(1)
            .stderr
            .contains("No git_pillar remotes")
    );
    site.write("repo/app.sls", "")
        .write("repo/_runners/own.py", "");
    git("cd repo; git init -qb master; git add .; git commit -qm one");
    let url = format!("file://{}", site.path("repo").display());
    site.append(
        "master",
        &format!(
            "git_allow_stale: True\nfileserver_backend: [roots, gitfs]\ngitfs_remotes: ['{url}']\n\
         ext_pillar: [git: ['master {url}': [name: own]]]\n"
        ),
    );
    let update = |line: &str, code, expected: Value| {
        let answer = runner(&site, format!("git_pillar.update {line}").trim())
            .exits(code)
            .json();
        assert_eq!(answer, json!({format!("master {url}"): expected}));
    };
    update("", 0, true.into());
    update("master repo=own", 0, Value::Null);
    runner(&site, "git_pillar.update branch=dev").exits(1);
    git("git -C repo commit -qm two --allow-empty");
    assert_eq!(runner(&site, "fileserver.update").ok().json(), true);
    // They share one copy.
    update("", 0, Value::Null);
    let synced = runner(&site, "saltutil.sync_all saltenv=base").ok();
    assert_eq!(synced.json()["modules"], json!([]));
    assert!(synced.stderr.contains("salt://_runners is not used"));

    git("mv repo gone");
    update("", 20, false.into());
    assert_eq!(
        runner(&site, "fileserver.update backend=git")
            .exits(20)
            .json(),
        false
    );
    for spared in ["roots", "backend=-git"] {
        runner(&site, &format!("fileserver.update {spared}")).ok();
    }
    runner(&site, "fileserver.update remotes=other").exits(1);
    assert_eq!(
        crate::completion::offered(&site, "rsalt-ssh web1 state.apply "),
        "app"
    );
}
