//! The disposable hosts keep their promises, on which the safety of every other test rests.

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Command, Stdio};

use rsalt_testkit::{Host, Kind, Ran, Site, client_key};

fn ssh(site: &Site, host: &Host, remote: &str) -> Command {
    let known_hosts = site.path(".ssh/known_hosts");
    let mut command = Command::new("ssh");
    command
        .args([
            "-F",
            "none",
            "-o",
            "BatchMode=yes",
            "-o",
            "KexAlgorithms=curve25519-sha256",
        ])
        .arg(format!("-oUserKnownHostsFile={}", known_hosts.display()))
        .arg(format!("-p{}", host.port()))
        .arg("-i")
        .arg(client_key())
        .args(["root@127.0.0.1", remote]);
    command
}

#[test]
fn every_kind_answers_openssh() {
    for kind in [Kind::Debian, Kind::Systemd, Kind::TinySsh, Kind::BusyBox] {
        let host = Host::builder(kind).name("db7").start();
        let site = Site::new(&[&host]);
        assert_eq!(
            Ran::of(&mut ssh(&site, &host, "hostname")).ok().stdout,
            "db7\n"
        );
        assert_eq!(host.connections(), 1);
    }
}

#[test]
fn a_host_shares_nothing() {
    let (host, other) = (Host::debian(), Host::debian());
    host.write("/etc/written-by-a-test-host", "yes");
    assert_eq!(host.read("/etc/written-by-a-test-host"), "yes");
    assert!(!other.path("/etc/written-by-a-test-host").exists());
    assert!(!Path::new("/etc/written-by-a-test-host").exists());
    assert_eq!(host.sh("ls /sys/class/net"), "lo\n");
    for space in ["user", "mnt", "pid", "net", "uts", "ipc", "cgroup"] {
        let link = format!("/proc/self/ns/{space}");
        let ours = fs::read_link(&link).unwrap();
        assert_ne!(Path::new(host.sh(&format!("readlink {link}")).trim()), ours);
    }
}

#[test]
fn a_host_has_no_handle_on_the_kernel() {
    let host = Host::debian();
    assert_eq!(host.sh("find /dev -type b"), "");
    for path in ["/proc/sys", "/sys"] {
        let options = host.sh(&format!("findmnt -n -o VFS-OPTIONS {path}"));
        assert!(
            options.lines().all(|line| line.starts_with("ro,")),
            "{path}: {options}"
        );
    }
    // Mounts of its own are allowed: tests make full and `noexec` disks this way.
    host.sh("mount -t tmpfs -o size=64k,noexec tmp /tmp");
}

#[test]
fn faults_end_an_open_connection() {
    let host = Host::debian();
    let site = Site::new(&[&host]);
    for fault in [Host::cut_connections, Host::kill_sshd, |host: &Host| {
        host.set_link(false)
    }] {
        let mut command = ssh(&site, &host, "echo started; sleep 600");
        let mut client = command
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let first_line = BufReader::new(client.stdout.take().unwrap()).lines().next();
        assert_eq!(first_line.unwrap().unwrap(), "started");
        fault(&host);
        assert_eq!(client.wait().unwrap().code(), Some(255));
    }
    Ran::of(&mut ssh(&site, &host, "true")).exits(255);
    host.set_link(true);
    Ran::of(&mut ssh(&site, &host, "true")).ok();
}

#[test]
fn dropping_a_host_ends_its_processes() {
    let host = Host::debian();
    let mut command = Command::new("sleep");
    command.arg("600");
    let mut sleeper = host.spawn(command);
    drop(host);
    assert!(!sleeper.wait().unwrap().success());
}
