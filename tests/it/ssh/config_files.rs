//! ssh_config leads to the host, port and user that OpenSSH's `ssh -G` names.

use std::os::unix::fs::chown;
use std::process::Command;

use rsalt_testkit::{Ran, Site, test_home};

/// It notes where the connection would go, and makes none.
const PROXY: &str = "ProxyCommand=sh -c 'echo %h %p %r >seen'";
const NOBODY: u32 = 65534;

fn site(config: &str) -> Site {
    let site = Site::new(&[]);
    let top = site.folder().display().to_string();
    site.write(
        "config",
        format!("{}\nHost *\nUser root\n", config.replace("$SITE", &top)),
    )
    .write("d/1a.conf", "HostName one\nPort 1\n")
    .write("d/2b.conf", "Port 2\nUser two\n")
    .write("d/web.host", "HostName named\n")
    .write("d/real.host", "Port 3\n")
    .write("d/block", "Host other\nPort 4\n")
    .write("roster", "web: {priv: agent-forwarding}")
    .append("master", "ssh_config_file: config\nssh_retries: 0\n");
    site
}

fn ours(site: &Site, flags: &[&str]) -> Result<String, Ran> {
    let _ = std::fs::remove_file(site.path("seen"));
    let line = ["--ssh-option", PROXY, "web", "-r", "true"];
    let ran = site.rsalt(&[flags, &line].concat());
    let seen = std::fs::read_to_string(site.path("seen")).map_err(|_| ran)?;
    Ok(seen.trim().to_owned())
}

fn openssh(site: &Site) -> Option<String> {
    let mut ssh = Command::new(test_home().join("openssh/bin/ssh"));
    ssh.current_dir(site.folder()).env("HOME", site.folder());
    let ran = Ran::of(ssh.args(["-G", "-F", "config", "web", "true"]));
    let value = |name| ran.stdout.lines().find_map(|line| line.strip_prefix(name));
    Some([value("hostname ")?, value("port ")?, value("user ")?].join(" "))
}

#[test]
fn a_config_means_what_it_does_to_openssh() {
    for (config, expected) in [
        ("Include $SITE/d/[0-9]*.conf", "one 1 two"),
        ("Include $SITE/d/[!1]?.conf", "web 2 two"),
        ("Include $SITE/d/[[:digit:]]a.conf", "one 1 root"),
        ("Include $SITE/d/1\\a.conf $SITE/d/none", "one 1 root"),
        ("Include ${HOME}/d/1a.conf", "one 1 root"),
        ("Include ~root/..$SITE/d/1a.conf", "one 1 root"),
        ("Include $SITE/d/%h.host", "named 22 root"),
        ("HostName real\nInclude $SITE/d/%h.host", "real 3 root"),
        ("HostName real\nInclude $SITE/d/%n.host", "real 22 root"),
        ("Host other\nInclude $SITE/d/*.conf", "web 22 root"),
        ("Host web\nInclude $SITE/d/block\nPort 5", "web 5 root"),
        ("Include $SITE/d/block $SITE/d/real.host", "web 3 root"),
        ("User %u", "web 22 root"),
        ("Port 7\nUser %u-%h-%p", "web 7 root-web-7"),
        ("HostName %h.%%h", "web.%h 22 root"),
        ("PubkeyAuthentication host-bound", "web 22 root"),
        ("Match final\nHostName late\nPort 6", "web 6 root"),
        (
            "HostName real\nMatch final host real\nPort 6",
            "real 6 root",
        ),
        (
            "Match originalhost web # the shop\nUser=\"ada\" # not root",
            "web 22 ada",
        ),
    ] {
        let site = site(config);
        assert_eq!(openssh(&site).as_deref(), Some(expected), "{config}");
        let found = ours(&site, &[]).unwrap_or_else(|ran| panic!("{config}: {ran}"));
        assert_eq!(found, expected, "{config}");
    }
}

#[test]
fn a_named_config_may_be_another_users_but_what_it_includes_may_not() {
    let site = site("Include $SITE/d/1a.conf");
    chown(site.path("config"), Some(NOBODY), None).unwrap();
    assert_eq!(ours(&site, &[]).ok(), Some(openssh(&site).unwrap()));
    chown(site.path("d/1a.conf"), Some(NOBODY), None).unwrap();
    assert_eq!(openssh(&site), None);
    assert!(ours(&site, &[]).unwrap_err().stdout.contains("Bad owner"));
}

#[test]
fn what_cannot_be_read_or_expanded_is_not_passed_over() {
    for (config, message) in [
        (
            "Include ${UNSET}/config",
            "config:1: Include uses ${UNSET}, which is not set",
        ),
        ("Include %z", "config:1: Include has an unknown token"),
    ] {
        let ran = ours(&site(config), &[]).unwrap_err();
        assert!(ran.stdout.contains(message), "{ran}");
    }
    let site = site("");
    std::fs::remove_file(site.path("config")).unwrap();
    assert!(ours(&site, &[]).unwrap_err().stdout.contains("Cannot read"));
}

#[test]
fn the_roster_made_of_a_config_follows_it_too() {
    let site = site("Include ${HOME}/d/[h]osts");
    site.write(
        "d/hosts",
        "Match originalhost web\nUser %u-%h\nHost web\nUser other\nPort 8\n",
    );
    let found = ours(&site, &["--roster", "sshconfig", "--user", "default"]);
    assert_eq!(found.ok(), Some(openssh(&site).unwrap()));
}

#[test]
fn a_user_from_the_roster_has_no_tokens() {
    let found = ours(&site(""), &["--user", "ada%h"]);
    assert_eq!(found.ok().as_deref(), Some("web 22 ada%h"));
}
