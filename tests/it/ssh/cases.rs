//! One login per case, from the YAML files beside this one.

use std::panic::{AssertUnwindSafe, catch_unwind};

use rsalt_testkit::{Host, Kind, PASSWORD, Ran, Site, client_key};
use serde::Deserialize;
use serde_json::{Map, Value};

use super::{Agent, answers, raw, sh};

/// Text may hold `@SITE`, `@PORT`, `@HOST_KEY` and `@CLIENT_KEY`.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Case {
    about: String,
    /// `dropbear` or `tinyssh`, if not OpenSSH.
    server: Option<String>,
    sshd: String,
    /// Runs on the host.
    setup: String,
    /// `~/.ssh/config`.
    config: String,
    /// Whether to look for ssh_config in the usual places, which include this machine's `/etc`.
    usual_files: bool,
    /// Whether the operator has an agent.
    agent: bool,
    /// Runs on the controller, with `key NAME [ssh-keygen options]`. What it leaves in `host/`
    /// goes to the host's `/etc/fleet`, and `authorized` replaces root's authorized_keys.
    prepare: String,
    roster: Map<String, Value>,
    args: Vec<String>,
    /// `id -un` by default.
    command: Option<String>,
    /// The command's output, `root` by default.
    stdout: Option<String>,
    /// Parts of the message, if the login is to fail.
    error: Vec<String>,
    /// Parts of what we log.
    log: Vec<String>,
    connections: Option<usize>,
    /// Must succeed afterwards, on the controller and on the host.
    check: String,
    check_host: String,
}

impl Case {
    fn run(&self) {
        let kind = match self.server.as_deref() {
            None => Kind::Debian,
            Some("dropbear") => Kind::BusyBox,
            Some("tinyssh") => Kind::TinySsh,
            Some(other) => panic!("unknown server {other}"),
        };
        let host = Host::builder(kind)
            .sshd_config(&self.sshd)
            .setup(&self.setup)
            .start();
        let mut site = Site::new(&[]);
        let folder = site.folder().display().to_string();
        let fill = |text: &str| {
            text.replace("@SITE", &folder)
                .replace("@PORT", &host.port().to_string())
                .replace("@HOST_KEY", &host.public_key())
                .replace("@CLIENT_KEY", &client_key().to_string_lossy())
        };
        let roster = fill(&serde_json::to_string(&self.roster).unwrap());
        site.add("web1", &host, serde_json::from_str(&roster).unwrap());
        site.write(".ssh/config", fill(&self.config));
        if !self.usual_files {
            site.append("master", &fill("ssh_config_file: @SITE/.ssh/config\n"));
        }
        let _agent = self.agent.then(|| Agent::start(&site));
        sh(&site, &format!("mkdir host\n{}", fill(&self.prepare)));
        for file in site.path("host").read_dir().unwrap().flatten() {
            let path = format!("/etc/fleet/{}", file.file_name().display());
            host.write(&path, std::fs::read(file.path()).unwrap());
            host.sh(&format!("chmod 600 {path}"));
        }
        if let Ok(keys) = std::fs::read(site.path("authorized")) {
            host.write("/root/.ssh/authorized_keys", keys);
        }

        let mut rsalt = raw(&site, self.command.as_deref().unwrap_or("id -un"));
        rsalt.args(self.args.iter().map(|arg| fill(arg)));
        let ran = Ran::of(rsalt.envs(self.agent.then(|| ("SSH_AUTH_SOCK", site.path("agent")))));
        let answer = &answers(&ran)[0];
        if self.error.is_empty() {
            assert_eq!(answer, self.stdout.as_deref().unwrap_or("root"), "{ran}");
        }
        assert_eq!(ran.code == 0, self.error.is_empty(), "{ran}");
        for (parts, text) in [(&self.error, answer), (&self.log, &ran.stderr)] {
            parts
                .iter()
                .for_each(|part| assert!(text.contains(&fill(part)), "no {part:?} in {ran}"));
        }
        assert!(!ran.to_string().contains(PASSWORD), "{ran}");
        assert_eq!(
            host.connections(),
            self.connections.unwrap_or(host.connections()),
            "connections"
        );
        sh(&site, &fill(&self.check));
        host.sh(&self.check_host);
    }
}

fn run_all(yaml: &str) {
    let cases: Vec<Case> = rsalt_value::from_value(rsalt_yaml::load(yaml).unwrap()).unwrap();
    let fails = |case: &&Case| {
        println!("case: {}", case.about);
        catch_unwind(AssertUnwindSafe(|| case.run())).is_err()
    };
    let failed: Vec<_> = cases.iter().filter(fails).map(|case| &case.about).collect();
    assert!(failed.is_empty(), "{failed:#?}");
}

#[test]
fn keys() {
    run_all(include_str!("keys.yaml"));
}

#[test]
fn passwords() {
    run_all(include_str!("passwords.yaml"));
}

#[test]
fn host_keys() {
    run_all(include_str!("host_keys.yaml"));
}

#[test]
fn options() {
    run_all(include_str!("options.yaml"));
}

#[test]
fn servers() {
    run_all(include_str!("servers.yaml"));
}

#[test]
fn system_ssh() {
    run_all(include_str!("system_ssh.yaml"));
}
