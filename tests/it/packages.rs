//! What `pkg` and `pkgrepo` do beyond Salt. What they do alike is in `tests/cases`.

use std::io::{BufRead, BufReader, Write};
use std::process::Command;
use std::thread;

use rsalt_testkit::{Host, Kind, Site};

use crate::outcome::{finish, run, start};

/// Notes each use of the package tools in `/run/calls`.
pub const SPIES: &str = r#"
touch /run/calls
for tool in apt-get apt-cache apt-mark dpkg dpkg-query; do
  printf '#!/bin/sh\n/usr/bin/%s "$@"; code=$?\necho %s "$@" >> /run/calls; exit $code\n' $tool $tool > /usr/local/bin/$tool
  chmod +x /usr/local/bin/$tool
done"#;

const HOLD_THE_LOCK: &str = "
import fcntl, pathlib, time
lock = open('/var/lib/dpkg/lock-frontend', 'w')
fcntl.lockf(lock, fcntl.LOCK_EX)
pathlib.Path('/run/locked').touch()
while pathlib.Path('/run/locked').exists(): time.sleep(0.02)";

pub fn apt_host(setup: &str) -> (Host, Site) {
    let host = Host::builder(Kind::Debian)
        .layer("apt-repo")
        .setup(setup)
        .start();
    let site = Site::new(&[&host]);
    (host, site)
}

pub fn apply(site: &Site, sls: &str) -> crate::outcome::Ended {
    site.write("salt/case.sls", sls);
    run(site, &["web1", "state.apply", "case"])
}

#[test]
fn a_held_lock_is_waited_for() {
    let (host, site) = apt_host(SPIES);
    let mut command = Command::new("python3");
    command.args(["-c", HOLD_THE_LOCK]);
    let mut holder = host.spawn(command);
    host.wait_until("test -e /run/locked");

    run(&site, &["web1", "pkg.install", "alpha", "lock_timeout=0"])
        .is("failed", "It is held by process");

    host.sh(": > /run/calls");
    let job = start(&site, &["web1", "pkg.install", "alpha"]);
    host.wait_until("grep -q 'apt-get.* install' /run/calls");
    host.sh("rm /run/locked");
    assert_eq!(finish(job).ok()["alpha"]["new"], "2.0-1");
    assert!(holder.wait().unwrap().success());
}

#[test]
fn a_name_never_means_a_removal_or_a_pattern() {
    let (host, site) = apt_host("");
    run(&site, &["web1", "pkg.install", "alph."]).is("failed", "alph.");
    run(&site, &["web1", "pkg.install", "tar-"]).is("failed", "is not a package name");
    host.sh("! dpkg -s alpha && dpkg -s tar");
}

#[test]
fn a_run_refreshes_once_and_an_unchanged_one_starts_no_tool() {
    let (host, site) = apt_host(SPIES);
    let sls = "alpha: pkg.installed\nbravo: {pkg.installed: [version: 1.0-1, hold: true]}\npapa: pkg.purged";
    apply(&site, sls).ok();
    assert_eq!(
        host.sh("grep -c 'apt-get.* update' /run/calls; : > /run/calls"),
        "1\n"
    );
    apply(&site, sls).ok();
    assert_eq!(
        host.sh("grep -v -e --print-architecture /run/calls || true"),
        ""
    );
}

#[test]
fn a_package_file_comes_from_the_state_tree() {
    let (host, site) = apt_host("");
    let package = std::fs::read(host.path("/srv/apt/pool/stable/needy_1.0-1_all.deb")).unwrap();
    site.write("salt/needy.deb", package)
        .write("salt/page.deb", "<html>");
    apply(
        &site,
        "a: {pkg.installed: [sources: [needy: 'salt://page.deb']]}",
    )
    .is("failed", "salt://page.deb is not a package");
    let sls = "a: {pkg.installed: [sources: [needy: 'salt://needy.deb']]}";
    apply(&site, sls).is("ok", "libneed");
    apply(&site, sls).is("ok", "already installed");
}

#[test]
fn a_package_that_broke_can_be_removed() {
    let (host, site) = apt_host("");
    apply(&site, "broken: pkg.installed").is("failed", "the disk is on fire");
    apply(&site, "broken: pkg.purged").is("ok", "All targeted packages were purged");
    assert_eq!(host.sh("dpkg --audit"), "");
}

#[test]
fn a_name_is_never_an_option() {
    let (host, site) = apt_host(SPIES);
    apply(&site, "a: {pkg.installed: [pkgs: [alpha, --simulate]]}")
        .is("failed", "is not a package name");
    assert_eq!(host.sh("grep apt /run/calls || true"), "");
}

#[test]
fn a_lost_keyring_comes_back_and_a_bad_key_writes_nothing() {
    let (host, site) = apt_host(": > /etc/apt/sources.list");
    let sls = "deb [signed-by=/etc/apt/keyrings/k.asc] file:/srv/apt stable main:
  pkgrepo.managed: [file: /etc/apt/sources.list.d/k.list, key_url: 'salt://key']";
    site.write("salt/key", "<html>Not found</html>");
    apply(&site, sls).is("failed", "not an OpenPGP public key");
    assert_eq!(host.sh("find /etc/apt -name 'k.*'"), "");

    site.write(
        "salt/key",
        std::fs::read(host.path("/srv/apt/key.gpg")).unwrap(),
    );
    apply(&site, sls).is("ok", "Configured");
    assert_eq!(
        host.read("/etc/apt/keyrings/k.asc"),
        host.read("/srv/apt/key.asc")
    );
    host.sh("rm /etc/apt/keyrings/k.asc");
    apply(&site, sls).is("ok", "Configured");
    apply(&site, sls).is("ok", "already configured");
}

#[test]
fn a_key_comes_from_a_keyserver_and_goes_with_its_source() {
    let (host, site) =
        apt_host(": > /etc/apt/sources.list; echo nameserver 127.0.0.1 > /etc/resolv.conf");
    let id =
        host.sh("gpg --with-colons --show-keys /srv/apt/key.gpg | awk -F: '/^fpr/ {printf $10}'");
    let (key, keyserver) = (host.read("/srv/apt/key.asc"), host.listen(11371));
    thread::spawn(move || {
        let (mut client, _) = keyserver.accept().unwrap();
        BufReader::new(&client)
            .lines()
            .map_while(Result::ok)
            .find(String::is_empty);
        write!(
            client,
            "HTTP/1.0 200 OK\r\nContent-Length: {}\r\n\r\n{key}",
            key.len()
        )
        .unwrap();
    });
    let source = "deb file:/srv/apt stable main";
    apply(
        &site,
        &format!("{source}: {{pkgrepo.managed: [keyid: '{id}', keyserver: 'hkp://127.0.0.1']}}"),
    )
    .ok();
    apply(&site, "alpha: pkg.installed").ok();
    apply(
        &site,
        &format!("{source}: {{pkgrepo.absent: [keyid: '{id}']}}"),
    )
    .ok();
    assert_eq!(
        host.sh("cat /etc/apt/sources.list; find /etc/apt -name 'pkgrepo*'"),
        ""
    );
}

#[test]
fn a_host_without_a_package_manager_says_so() {
    let host = Host::busybox();
    run(&Site::new(&[&host]), &["box1", "pkg.install", "alpha"])
        .is("failed", "no supported package manager");
}

/// Versions that are alike enough for their small differences to decide the order.
fn seeded_versions(separators: &[&str]) -> Vec<String> {
    let mut seed: u64 = 7;
    let mut pick = |choices: &[&str]| {
        seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        choices[(seed >> 33) as usize % choices.len()].to_owned()
    };
    let mut version = || {
        let mut text = pick(&["1", "1", "1", "01", "1:1"]);
        for _ in 0..pick(&["", "x", "xx", "xx"]).len() {
            text += &(pick(separators) + &pick(&["0", "1", "10", "9", "a", "rc", "B"]));
        }
        text + &pick(&["-1", "-1", "-1.1", "-2"])
    };
    (0..600).map(|_| version()).collect()
}

#[test]
fn versions_are_ordered_as_the_real_tools_do() {
    let dpkg = "if dpkg --compare-versions $a lt $b; then echo -1; elif dpkg --compare-versions $a eq $b; then echo 0; else echo 1; fi";
    let rpm = r#"rpm --eval "%{lua: a, b = rpm.ver('$a'), rpm.ver('$b'); print(a < b and -1 or b < a and 1 or 0)}""#;
    for (layers, separators, judge) in [
        (&[][..], &["", ".", "~", "+"][..], dpkg),
        (&["rpm-repo", "dnf"], &["", ".", "~", "^", "_"], rpm),
        (&["pacman"], &["", ".", "_", "+"], "vercmp $a $b"),
    ] {
        let host = layers
            .iter()
            .fold(Host::builder(Kind::Debian), |host, layer| host.layer(layer))
            .start();
        let pairs: Vec<String> = seeded_versions(separators)
            .chunks(2)
            .map(|pair| pair.join(" "))
            .collect();
        host.write("/pairs", pairs.join("\n") + "\n");
        let expected = host.sh(&format!(
            "while read a b; do echo $a $b $({judge}); done < /pairs"
        ));
        let sls = "/ours:
  file.managed:
    - contents: |
        {%- for pair in salt['file.read']('/pairs').splitlines() %}
        {{ pair }} {{ salt['pkg.version_cmp'](*pair.split()) }}
        {%- endfor %}\n";
        apply(&Site::new(&[&host]), sls).ok();
        let ours = host.read("/ours");
        let wrong: Vec<_> = expected
            .lines()
            .filter(|line| !ours.lines().any(|it| it == *line))
            .collect();
        assert_eq!(expected.lines().count(), pairs.len());
        assert!(wrong.is_empty(), "{judge} says: {wrong:#?}");
    }
}
