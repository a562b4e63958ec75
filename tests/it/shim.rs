//! The thin finds a safe place on unfriendly hosts.

use std::process::Command;

use rsalt_testkit::{Host, Kind, Ran, Site, program};
use serde_json::json;

use crate::outcome::{finish, run, start};

const THINS: &str = "find /tmp /var /root /home /opt -name salt-call 2>/dev/null | sed 's|/rsalt-[0-9a-f]*/salt-call||'";
const PING: [&str; 2] = ["*", "test.ping"];

fn both_kinds() -> [Host; 2] {
    [Host::debian(), Host::busybox()]
}

#[test]
fn the_thin_moves_on_from_a_folder_that_is_unfit() {
    let cases = [
        ("true", "/tmp/.salt"),
        (
            "mkdir -m 700 /tmp/.salt && chown 1234 /tmp/.salt",
            "/tmp/.salt-0",
        ),
        ("mkdir -m 777 /tmp/.salt", "/tmp/.salt-0"),
        (
            "mkdir -m 700 /root/precious && ln -s /root/precious /tmp/.salt",
            "/tmp/.salt-0",
        ),
        (
            "ln -s /root/made /tmp/.salt && touch /tmp/.salt-0",
            "/var/tmp/.salt-0",
        ),
        ("mount -t tmpfs -o noexec tmp /tmp", "/var/tmp/.salt-0"),
        ("mount -t tmpfs -o size=64k tmp /tmp", "/var/tmp/.salt-0"),
        (
            "mount -t tmpfs -o ro tmp /tmp && mount -t tmpfs -o noexec tmp /var/tmp",
            "/root/.salt-thin",
        ),
    ];
    for (setup, expected) in cases {
        for host in both_kinds() {
            host.sh(&format!("mkdir -p /var/tmp && {setup}"));
            assert_eq!(run(&Site::new(&[&host]), &PING).ok(), true);
            assert_eq!(
                host.sh(THINS).trim(),
                expected,
                "{setup} on {}",
                host.name()
            );
            assert_eq!(host.sh("find /tmp /var/tmp -name '.rsalt-new*'"), "");
        }
    }
}

#[test]
fn a_planted_thin_is_never_run() {
    let host = Host::debian();
    let site = Site::new(&[&host]);
    run(&site, &PING).ok();
    host.sh(r"cd /tmp/.salt/rsalt-* && printf '#!/bin/sh\ntouch /root/owned\n' >salt-call && touch stamp && chown -R fred /tmp/.salt");
    run(&site, &PING).ok();
    host.sh("test ! -e /root/owned");
}

#[test]
fn every_folder_is_named_when_none_will_do() {
    let host = Host::debian();
    host.sh("cp -a /root/.ssh /run/ssh-keys
             for dir in /tmp /var/tmp /var/lib /root; do mount -t tmpfs -o noexec,mode=755 tmp $dir; done
             cp -a /run/ssh-keys /root/.ssh");
    let ended = run(&Site::new(&[&host]), &PING);
    for folder in [
        "/tmp/.salt:",
        "/var/tmp/.salt-0:",
        "/root/.salt-thin:",
        "noexec",
        "thin_dir",
    ] {
        ended.is("not-connected/thin", folder);
    }
}

#[test]
fn a_sound_thin_is_kept_and_a_damaged_one_replaced() {
    const INODE: &str = "ls -i /tmp/.salt/rsalt-*/salt-call";
    const SUM: &str = "sha256sum /tmp/.salt/rsalt-*/salt-call";
    let damage = [
        "echo junk >>salt-call",
        ": >salt-call && touch stamp",
        "head -c 5000 salt-call >cut && cat cut >salt-call && rm cut && touch stamp",
        "chmod 600 salt-call",
        "rm stamp",
    ];
    for host in both_kinds() {
        let site = Site::new(&[&host]);
        run(&site, &PING).ok();
        let (inode, sum) = (host.sh(INODE), host.sh(SUM));
        run(&site, &PING).ok();
        assert_eq!(host.sh(INODE), inode);
        run(&site, &["-t", "*", "test.ping"]).ok();
        assert_ne!(host.sh(INODE), inode);
        for script in damage {
            host.sh(&format!("cd /tmp/.salt/rsalt-* && {script}"));
            run(&site, &PING).ok();
            assert_eq!(host.sh(SUM), sum, "{script}");
        }
    }
}

#[test]
fn a_host_without_tar_gets_the_same_thin_and_keeps_it() {
    const THIN: &str = "cd /tmp/.salt/rsalt-* && sha256sum salt-call && stat -c %a salt-call";
    const INODE: &str = "ls -i /tmp/.salt/rsalt-*/salt-call";
    for host in both_kinds() {
        let site = Site::new(&[&host]);
        run(&site, &PING).ok();
        let sound = host.sh(THIN);
        host.sh("rm -r /tmp/.salt && rm -f /bin/tar /usr/bin/tar");
        run(&site, &PING).ok();
        assert_eq!(host.sh(THIN), sound);
        let inode = host.sh(INODE);
        run(&site, &PING).ok();
        assert_eq!(host.sh(INODE), inode);
        host.sh("cd /tmp/.salt/rsalt-* && echo junk >>salt-call");
        run(&site, &PING).ok();
        assert_eq!(host.sh(THIN), sound);
    }
}

#[test]
fn a_host_whose_xz_works_is_sent_that_archive() {
    const THINS: &str = "cd $(find /tmp -name 'rsalt-*') && basename $PWD && sha256sum salt-call";
    let [debian, busybox] = both_kinds();
    let mut site = Site::new(&[&debian, &busybox]);
    site.rsalt(&PING).ok();
    site.add("own_folder", &debian, json!({"thin_dir": "/tmp/.salt"}));
    let sound = debian.sh(THINS);
    let mut pack = Command::new("sh");
    let archive = program("salt-call").with_extension("tar.gz");
    pack.args(["-c", r#"gzip -dc "$0" | xz -0 -T2 >"$1""#]);
    Ran::of(pack.arg(archive).arg(site.path("thin.xz"))).ok();
    let contact_as = |id: &str, host: &Host, setup: &str| {
        host.sh(&format!("rm -r /tmp/.salt* && {setup}"));
        let mut command = site.command();
        command.env("RSALT_THIN_XZ", site.path("thin.xz"));
        Ran::of(command.args([id, "test.ping"])).ok();
        assert_eq!(host.sh(THINS), sound, "{setup}");
    };
    let first_contact = |host: &Host, setup: &str| contact_as(host.name(), host, setup);

    first_contact(&debian, "mv /usr/bin/gzip /root");
    first_contact(&debian, "mv /usr/bin/tar /root");
    let broken_xz = r#"cp -n /usr/bin/xz /root; printf '#!/bin/sh\n[ "$1" = -V ]' >/usr/bin/xz"#;
    first_contact(&debian, &format!("mv /root/gzip /usr/bin && {broken_xz}"));
    contact_as("own_folder", &debian, broken_xz);
    first_contact(&busybox, "command -v xz");
    busybox.sh("test -d /tmp/.salt/rsalt-*");

    let only_xz = "mv /root/xz /usr/bin && mv /usr/bin/gzip /root && mv /root/tar /usr/bin";
    debian.sh(&format!("{only_xz} && mount -t tmpfs -o size=64k tmp /tmp"));
    let ping = |id: &str| {
        let mut command = site.command();
        command.env("RSALT_THIN_XZ", site.path("thin.xz"));
        Ran::of(command.args([id, "test.ping"]))
    };
    ping(debian.name()).ok();
    debian.sh("test -d /var/tmp/.salt-0/rsalt-*");

    let room_for_archive = std::fs::metadata(site.path("thin.xz")).unwrap().len() + 100_000;
    debian.sh(&format!("mount -o remount,size={room_for_archive} /tmp"));
    let said = ping("own_folder").stdout;
    assert!(said.contains("no folder on the host can hold"), "{said}");
    assert_eq!(said.matches("No space left on device").count(), 1, "{said}");
    assert!(said.contains("no `gzip`"), "{said}");
}

#[test]
fn only_our_own_old_thins_are_pruned() {
    let host = Host::debian();
    host.sh(r"mkdir -p '/opt/it'\''s! $a \thin' && cd /opt/it*
              mkdir rsalt-old rsalt-recent py3 && touch salt-call rsalt-old/salt-call rsalt-old/stamp rsalt-recent/stamp
              touch -d '8 days ago' rsalt-old py3 salt-call");
    let mut site = Site::new(&[]);
    site.add("web1", &host, json!({"thin_dir": r"/opt/it's! $a \thin"}));
    run(&site, &PING).ok();
    assert_eq!(host.sh("ls /opt/it* | cut -c1-12 | grep -c ^rsalt-"), "2\n");
    run(&site, &["-w", "*", "test.ping"]).ok();
    assert_eq!(host.sh("ls /opt/it*"), "py3\nrsalt-recent\nsalt-call\n");
}

#[test]
fn wiping_leaves_no_thin_and_no_files() {
    for (flag, host) in ["-w", "-W"].into_iter().zip(both_kinds()) {
        let site = Site::new(&[&host]);
        site.write("salt/a.sls", "x: test.nop\n");
        run(&site, &[flag, "*", "state.apply", "a"]).ok();
        assert_eq!(
            host.sh("find /tmp /var/lib/rsalt -name '.salt*' -o -name 'files*' -o -name '*.reply'"),
            ""
        );
    }
}

#[test]
fn first_runs_at_once_do_not_hurt_each_other() {
    let host = Host::debian();
    let site = Site::new(&[&host]);
    let runs = Vec::from_iter((0..4).map(|_| start(&site, &PING)));
    for child in runs {
        finish(child).ok();
    }
    assert_eq!(host.sh("ls -A /tmp/.salt | wc -l"), "1\n");
}

#[test]
fn any_login_shell_will_do_however_noisy() {
    let host = Host::debian();
    host.sh(r#"cd /home/deploy && mkdir -p .config/fish
               for rc in .bashrc .zshenv .cshrc .config/fish/config.fish; do
                 echo 'echo Welcome; printf "Password: "; sh -c "echo oops >&2"' >$rc
               done
               chown -R deploy ."#);
    let mut site = Site::new(&[]);
    let thin_dir = r"/tmp/it's! $a \thin";
    site.add(
        "plain",
        &host,
        json!({"user": "deploy", "thin_dir": thin_dir}),
    );
    site.add("sudo", &host, json!({"user": "deploy", "sudo": true}));
    for shell in ["bash", "dash", "zsh", "tcsh", "fish"] {
        host.sh(&format!("usermod -s $(command -v {shell}) deploy"));
        assert_eq!(
            run(&site, &["plain", "cmd.run", "id -un", "shell=/bin/bash"]).ok(),
            "deploy",
            "{shell}"
        );
        assert_eq!(
            run(&site, &["sudo", "cmd.run", "id -un", "shell=/bin/bash"]).ok(),
            "root",
            "{shell}"
        );
        assert_eq!(host.sh("ls -d /tmp/it*").trim(), thin_dir, "{shell}");
    }
}

#[test]
fn a_host_with_no_thin_for_it_is_told_so_and_raw_mode_works() {
    for (uname, text) in [
        ("FreeBSD amd64", "needs Linux"),
        ("Linux s390x", "salt-call-s390x"),
    ] {
        let host = Host::builder(Kind::Debian).start();
        host.sh(&format!(r"printf '#!/bin/sh\necho {uname}\n' >/usr/local/bin/uname && chmod +x /usr/local/bin/uname"));
        let site = Site::new(&[&host]);
        run(&site, &PING).is("not-connected/thin", text);
        run(&site, &["*", "-r", "echo hi"]).is("ok", "hi");
    }
}

#[test]
fn salt_call_works_by_hand() {
    for host in both_kinds() {
        run(&Site::new(&[&host]), &PING).ok();
        host.sh("mkdir -p /srv/salt /srv/pillar
                 echo \"base: {'*': [site]}\" | tee /srv/salt/top.sls >/srv/pillar/top.sls
                 echo 'mark: /tmp/{{ grains.kernel }}' >/srv/pillar/site.sls
                 echo 'touch {{ pillar.mark }}: cmd.run' >/srv/salt/site.sls");
        let call = |words: &str| host.run(&format!("/tmp/.salt/rsalt-*/salt-call --local {words}"));
        assert_eq!(
            call("--out json test.ping").ok().json(),
            json!({"local": true})
        );
        assert!(
            call("state.apply")
                .ok()
                .stdout
                .contains("Succeeded: 1 (changed=1)")
        );
        host.sh("test -e /tmp/Linux");
        call("cmd.run false").exits(1);
        assert!(
            call("--bogus test.ping")
                .exits(2)
                .stderr
                .contains("--bogus")
        );
    }
}

#[test]
fn a_host_that_runs_no_uploaded_file_uses_the_packaged_thin() {
    let host = Host::debian();
    let mut site = Site::new(&[&host]);
    run(&site, &PING).ok();
    host.sh("mv /tmp/.salt/rsalt-*/salt-call /opt && mount -t tmpfs -o noexec tmp /tmp");
    site.add("web1", &host, json!({"thin_dir": "/tmp/thin"}));
    run(&site, &PING).is("not-connected/thin", "install the rsalt-ssh");

    let packaged = format!(
        "/usr/lib/rsalt/{}/salt-call-$(uname -m)",
        env!("CARGO_PKG_VERSION")
    );
    host.sh(&format!("install -D /opt/salt-call {packaged}"));
    run(&site, &["-w", "*", "cmd.run", "true"]).ok();
    host.sh(&format!("test -x {packaged}"));
}
