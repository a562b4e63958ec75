//! Logging in as people have it set up, against OpenSSH, Dropbear and TinySSH.

mod cases;
mod config_files;
mod many_hosts;
mod terminal;
mod traffic;

use std::process::{Child, Command, Stdio};

use rsalt_testkit::{Host, Ran, Site, client_key};
use serde_json::Value;

/// A script for the operator's machine, run in the site's folder.
fn script(site: &Site, text: &str) -> Command {
    const PRELUDE: &str =
        r#"key() { name=$1; shift; ssh-keygen -q -a 1 -t ed25519 -N '' -f "$name" "$@"; }"#;
    let mut sh = Command::new("sh");
    sh.args(["-ec", &format!("{PRELUDE}\n{text}")])
        .current_dir(site.folder());
    sh.env("HOME", site.folder())
        .env("SSH_AUTH_SOCK", site.path("agent"))
        .env("KEY", client_key());
    sh
}

#[track_caller]
fn sh(site: &Site, text: &str) -> String {
    Ran::of(&mut script(site, text)).ok().stdout
}

/// Runs a raw command on every host.
fn raw(site: &Site, command: &str) -> Command {
    let mut rsalt = site.command();
    rsalt.args(["*", "-r", command, "--out=json", "--static"]);
    rsalt
}

/// Each host's stdout, or the message that says why there is none.
#[track_caller]
fn answers(ran: &Ran) -> Vec<String> {
    let text = |answer: &Value| {
        answer
            .get("stdout")
            .unwrap_or(answer)
            .as_str()
            .unwrap()
            .trim_end()
            .to_owned()
    };
    ran.json().as_object().unwrap().values().map(text).collect()
}

fn logged(host: &Host, text: &str) -> usize {
    host.read("/run/sshd.log").matches(text).count()
}

/// An agent of the test's own, at `SITE/agent`.
struct Agent(Child);

impl Agent {
    fn start(site: &Site) -> Self {
        let agent = script(site, "ulimit -n 32; exec ssh-agent -D -a $SSH_AUTH_SOCK")
            .stdout(Stdio::null())
            .spawn();
        let agent = Self(agent.unwrap());
        sh(
            site,
            "for _ in $(seq 3000); do ssh-add -D && exit; sleep 0.01; done; exit 1",
        );
        agent
    }
}

impl Drop for Agent {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}
