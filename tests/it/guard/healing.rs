//! Changes that break a service or lock us out, on hosts that then heal.

use rsalt_testkit::{Host, Kind, Ran, Site};
use serde_json::json;

use super::assert_no_guard;
use crate::outcome::{Ended, endings, run};

const LOCKED_OUT: [&str; 5] = ["--rollback", "--confirm-timeout", "2", "*", "state.apply"];

/// A host whose own sshd listens behind its own firewall. The controller runs on its network.
struct Server {
    host: Host,
    site: Site,
}

impl Server {
    fn start() -> Self {
        let builder = Host::builder(Kind::Systemd).layer("guarded");
        let host = builder.setup("systemctl start ssh nginx nftables").start();
        let mut site = Site::new(&[]);
        let entry = json!({"port": 22, "keepalive_interval": 1, "keepalive_count_max": 2});
        site.add("web1", &host, entry);
        site.append(
            ".ssh/known_hosts",
            &format!("127.0.0.1 {}\n", host.public_key()),
        );
        Self { host, site }
    }

    /// Has `service` take a new `file`.
    fn breaking(&self, file: &str, contents: &str, service: &str) {
        let states = json!({
            file: {"file.managed": [{"contents": contents}]},
            service: {"service.running": [{"watch": [{"file": file}]}]},
        });
        self.site.write("salt/bad.sls", format!("#!json\n{states}"));
    }

    fn run(&self, args: &[&str]) -> Ended {
        let mut command = self.site.command();
        self.host.lend_network(&mut command);
        let ran = Ran::of(command.args(["--out", "events"]).args(args));
        (endings(&ran.stdout).remove("web1")).unwrap_or_else(|| panic!("{ran}"))
    }
}

#[test]
fn nginx_heals() {
    let server = Server::start();
    let file = "/etc/nginx/sites-available/default";
    let (before, health) = (server.host.read(file), "curl -fsS http://127.0.0.1/");
    // The first keeps nginx from starting. With the second it runs, and serves errors.
    for (config, why) in [
        ("server { lissen 80; }", "The run failed"),
        ("server { listen 80; return 503; }", "exit code 22"),
    ] {
        server.breaking(file, config, "nginx");
        let flags = ["--rollback", "--health", health, "--health-timeout", "2"];
        let ended = server.run(&[&["*", "state.apply", "bad"][..], &flags].concat());
        ended.is("failed/rolled-back", why);
        assert_eq!(server.host.read(file), before);
        server.host.sh(health);
    }
    assert_no_guard(&server.host);
}

#[test]
fn sshd_heals() {
    let server = Server::start();
    let file = "/etc/ssh/sshd_config";
    let before = server.host.read(file);
    server.breaking(file, "PermitRootLogin no", "ssh");
    let ended = server.run(&[&LOCKED_OUT[..], &["bad"]].concat());
    ended.is("failed/rolled-back", "No new login confirmed the job");
    assert_eq!(server.host.read(file), before);
    server.run(&["*", "test.ping"]).ok();
    assert_no_guard(&server.host);
    server
        .host
        .wait_until("test -z \"$(systemctl list-units --all --no-legend 'rsalt-*')\"");
}

#[test]
fn a_firewall_that_cuts_the_open_link_too_heals() {
    let server = Server::start();
    let rules = "flush ruleset\ntable inet filter {\n chain input {\n  \
                 type filter hook input priority 0;\n  tcp dport 22 drop\n  tcp sport 22 drop\n }\n}";
    server.breaking("/etc/nftables.conf", rules, "nftables");
    let ended = server.run(&[&LOCKED_OUT[..], &["bad"]].concat());
    ended.is("failed/rolled-back", "No new login confirmed the job");
    assert!(!server.host.sh("nft list ruleset").contains("drop"));
    server.run(&["*", "test.ping"]).ok();
    assert_no_guard(&server.host);
}

#[test]
fn sudo_heals() {
    let host = Host::debian();
    let mut site = Site::new(&[]);
    site.add("web1", &host, json!({"user": "deploy", "sudo": true}));
    site.write("salt/bad.sls", "/etc/sudoers.d/fleet: file.absent\n");
    run(&site, &[&LOCKED_OUT[..], &["bad"]].concat()).is("failed/rolled-back", "No new login");
    run(&site, &["*", "test.ping"]).ok();
}

#[test]
fn a_shared_connection_confirms_nothing_and_a_plain_user_heals() {
    let host = Host::debian();
    let mut site = Site::new(&[]);
    site.write(
        "salt/bad.sls",
        "/home/deploy/.ssh/authorized_keys: file.absent\n",
    );
    let path = format!("ControlPath={}", site.path("master.sock").display());
    let options = ["ControlMaster=auto", "ControlPersist=20", path.as_str()];
    let multiplexed = json!({"user": "deploy", "transport": "openssh", "ssh_options": options});
    let ways: [(_, &[&str]); 2] = [
        (json!({"user": "deploy"}), &["--persist", "20"]),
        (multiplexed, &[]),
    ];
    for (entry, flags) in ways {
        site.add("web1", &host, entry);
        run(&site, &[flags, &["*", "test.ping"]].concat()).ok();
        run(&site, &[flags, &LOCKED_OUT, &["bad"]].concat())
            .is("failed/rolled-back", "No new login");
        host.sh("test -s /home/deploy/.ssh/authorized_keys");
        assert_no_guard(&host);
    }
}
