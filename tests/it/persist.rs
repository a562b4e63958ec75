//! `--persist`: what is held, and what is never served stale.

use std::os::unix::process::CommandExt;
use std::process::Command;

use rsalt_testkit::{Host, Ran, Site, program};
use serde_json::{Value, json};

use crate::outcome::run;

/// Lets the holder go when the test ends, however it ends.
struct Held<'a>(&'a Site);

impl Held<'_> {
    fn ask(&self, function: &str) -> Ran {
        Ran::of(
            self.0
                .command_for(program("rsalt-run"))
                .args([function, "--out=json"]),
        )
    }

    fn call(&self, args: &[&str]) -> Value {
        run(self.0, &[&["--persist=60", "web1"], args].concat())
            .ok()
            .clone()
    }
}

impl Drop for Held<'_> {
    fn drop(&mut self) {
        self.ask("persist.stop");
    }
}

#[test]
fn one_login_serves_many_commands_and_nothing_is_stale() {
    let host = Host::debian();
    let site = Site::new(&[&host]);
    let held = Held(&site);
    for round in ["one", "two"] {
        site.pillar(&format!("word: {round}"));
        let sls =
            format!("/srv/said: {{file.managed: [contents: '{round} {{{{ pillar.word }}}}']}}");
        site.write("salt/a.sls", sls);
        held.call(&["state.apply", "a"]);
        assert_eq!(
            held.call(&["-r", "cat /srv/said"])["stdout"],
            format!("{round} {round}\n")
        );
    }
    assert_eq!(host.connections(), 1);
    assert_eq!(held.ask("persist.list").ok().json(), json!(["web1"]));

    run(&site, &["web1", "test.ping"]).ok();
    assert_eq!(
        host.connections(),
        2,
        "without the flag, nothing is borrowed"
    );
    held.ask("persist.stop").ok();
    host.wait_until("! grep -qs '^sshd' /proc/[0-9]*/comm");
}

#[test]
fn a_new_roster_a_lost_link_or_old_age_brings_a_new_login() {
    let host = Host::debian();
    let mut site = Site::new(&[&host]);
    assert_eq!(
        run(&site, &["--persist=60", "web1", "cmd.run", "id -un"]).ok(),
        "root"
    );
    site.add("web1", &host, json!({"user": "deploy"}));
    let held = Held(&site);
    assert_eq!(held.call(&["cmd.run", "id -un"]), "deploy");

    host.cut_connections();
    held.call(&["cmd.run", "echo once >>/tmp/ran"]);
    assert_eq!((host.connections(), &*host.read("/tmp/ran")), (3, "once\n"));

    host.sh("rm /home/deploy/.ssh/authorized_keys; sleep 1");
    held.call(&["test.ping"]);
    run(
        &site,
        &["--persist=60", "--persist-max-age=1", "web1", "test.ping"],
    )
    .is("not-connected/auth", "");
}

#[test]
fn another_user_cannot_reach_a_held_connection() {
    let host = Host::debian();
    let site = Site::new(&[&host]);
    let held = Held(&site);
    held.call(&["test.ping"]);
    let mut open_up = Command::new("chmod");
    Ran::of(
        open_up
            .arg("755")
            .args([site.folder(), &site.path("cache")]),
    )
    .ok();
    let list_as = |user: u32| Ran::of(Command::new("ls").arg(site.path("cache/persist")).uid(user));
    assert_ne!(list_as(0).ok().stdout, "");
    assert!(list_as(65534).exits(2).stderr.contains("cache/persist"));
}
