//! `rsalt-cp`

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::Stdio;

use rsalt_testkit::{Host, Kind, Ran, Site, program};
use serde_json::json;

use crate::outcome::run;

#[track_caller]
fn cp(site: &Site, line: &str) -> Ran {
    let mut command = site.command_for(program("rsalt-cp"));
    Ran::of(command.args(["--out=json", "-s"]).args(line.split(' ')))
}

fn chmod(site: &Site, path: &str, mode: u32) {
    fs::set_permissions(site.path(path), fs::Permissions::from_mode(mode)).unwrap();
}

/// No two of its pieces are alike.
fn large(mib: u32) -> Vec<u8> {
    (0..mib << 18).flat_map(u32::to_le_bytes).collect()
}

#[test]
fn files_land_where_salt_cp_puts_them() {
    let host = Host::busybox();
    host.sh(
        "mkdir -p /srv; cd /srv; echo old > kept; chown 7 kept; chmod 640 kept; ln -s kept via",
    );
    let site = Site::new(&[&host]);
    site.write("a", "A").write("key", "K");
    chmod(&site, "key", 0o600);
    for (line, paths) in [
        ("a /srv", json!({"/srv/a": true})),
        ("key /srv/b", json!({"/srv/b": true})),
        ("a /srv/via", json!({"/srv/via": true})),
        (
            "-n -t 9 a key /srv/",
            json!({"/srv/a": true, "/srv/key": true}),
        ),
        ("-C a /srv/new/c", json!({"/srv/new/c": true})),
        (
            "--dry-run a key /srv/new",
            json!({"/srv/new/a": "Would be written", "/srv/new/key": "Would be written"}),
        ),
    ] {
        assert_eq!(
            cp(&site, &format!("* {line}")).ok().json()[host.name()],
            paths
        );
    }
    let look = "cd /srv; stat -c '%n %a %u' b kept new/*; cat b kept";
    assert_eq!(host.sh(look), "b 600 0\nkept 640 7\nnew/c 644 0\nKA");
    cp(&site, "* -C a /srv/b").ok();
    assert_eq!(host.sh("stat -c %a /srv/b"), "644\n");

    for (line, code, text) in [
        (
            "* a /svr/a",
            20,
            "Destination unavailable: /svr does not exist",
        ),
        ("* a key /srv/a", 20, "/srv/a is not a folder"),
        (
            "* a /dev/null",
            20,
            "a device, pipe or socket is in the way",
        ),
        ("* a missing /srv", 1, "missing: No such file"),
        ("* a salt/../a /srv", 1, "would land in one place"),
        ("* a srv", 64, "must start with /"),
        ("* a", 64, "Insufficient arguments"),
        ("* --fetch /srv/a a", 1, "is not a folder"),
        ("mail* a /srv", 2, "No matching targets"),
    ] {
        let told = cp(&site, line).exits(code).to_string();
        assert!(told.contains(text), "{line}: {told}");
    }
}

#[test]
fn a_folder_goes_there_and_back_under_sudo() {
    let host = Host::debian();
    let mut site = Site::new(&[]);
    for id in ["web1", "../web2"] {
        site.add(id, &host, json!({"user": "deploy", "sudo": true}));
    }
    site.write("app/big", large(3))
        .write("app/bin/run me", "#!/bin/sh")
        .write("app/none", "");
    for number in 0..300 {
        site.write(&format!("app/many/{number}"), number.to_string());
    }
    fs::create_dir(site.path("app/empty")).unwrap();
    chmod(&site, "app/bin/run me", 0o4755);
    symlink("/etc/shadow", site.path("app/link")).unwrap();
    cp(&site, "web1 app/ /root/in").ok();
    let look = "cd /root/in/app; stat -c '%a %U' bin/*; readlink link; stat -c %i big";
    let first = host.sh(look);
    assert!(first.starts_with("755 root\n/etc/shadow\n"), "{first}");
    cp(&site, "web1 app /root/in").ok();
    assert_eq!(host.sh(look), first, "what is the same is left alone");

    let fetched = cp(&site, "--fetch * /root/in/a* /proc/version /nowhere out").exits(20);
    assert!(fetched.stderr.contains("not fetched: /root/in/app/link"));
    let answer = &fetched.json()["web1"];
    assert_eq!(
        answer["/root/in/app/big"],
        json!(site.path("out/web1/root/in/app/big"))
    );
    assert!(answer["/nowhere"].to_string().contains("No such file"));
    fs::remove_file(site.path("app/link")).unwrap();
    let same = "for h in web1 %2E.%2Fweb2; do diff -r app out/$h/root/in/app; grep Linux out/$h/proc/version; done";
    let mut shell = std::process::Command::new("sh");
    Ran::of(shell.args(["-ec", same]).current_dir(site.folder())).ok();
}

#[test]
fn a_failed_file_leaves_the_old_one_and_a_retry_brings_it() {
    let host = Host::builder(Kind::Debian)
        .setup("mkdir /small /other; mount -t tmpfs -o size=1m t /small; mkdir /small/d; echo old > /small/d/big; ln -s /other /small/d/sub")
        .start();
    let site = Site::new(&[&host]);
    site.write("d/big", large(4))
        .write("d/last", "fits")
        .write("d/sub/x", "x");
    let answer = &cp(&site, "web1 d /small --jid first").exits(20).json()["web1"];
    assert!(
        answer["/small/d/big"].to_string().contains("No space left"),
        "{answer}"
    );
    assert!(
        answer["/small/d/sub"]
            .to_string()
            .contains("a link is in the way")
    );
    assert_eq!(
        host.sh("cd /small/d; cat big last; ls -A . /other"),
        "old\nfits.:\nbig\nlast\nsub\n\n/other:\n"
    );

    host.sh("mount -o remount,size=9m /small; rm /small/d/sub");
    site.rsalt(&["--retry-failed", "first"]).ok();
    assert!(fs::read(host.path("/small/d/big")).unwrap() == large(4));
}

#[test]
fn a_copy_outlasts_a_lost_link() {
    let host = Host::debian();
    let site = Site::new(&[&host]);
    site.write("d/a", "first").write("d/big", large(32));
    let mut command = site.command_for(program("rsalt-cp"));
    let mut copy = command
        .args(["web1", "d", "/srv"])
        .stdout(Stdio::null())
        .spawn()
        .unwrap();
    while !host.path("/srv/d/a").exists() && copy.try_wait().unwrap().is_none() {
        std::thread::sleep(std::time::Duration::from_millis(2));
    }
    host.cut_connections();
    assert!(copy.wait().unwrap().success());
    assert!(fs::read(host.path("/srv/d/big")).unwrap() == fs::read(site.path("d/big")).unwrap());
}

#[test]
fn no_other_job_reaches_the_controllers_files() {
    let host = Host::busybox();
    let site = Site::new(&[&host]);
    let folder = site.folder().to_str().unwrap();
    let roster = format!("[{folder}/roster]");
    run(&site, &["*", "cp.copy_in", &roster, "/tmp"]).is("failed", "only a job of rsalt-cp");
    run(&site, &["*", "cp.copy_out", "[/etc/passwd]", folder])
        .is("failed", "only a job of rsalt-cp");
    assert!(!host.path("/tmp/roster").exists() && !site.path(host.name()).exists());
}

#[test]
fn a_dot_is_what_a_folder_holds_and_the_saltfile_has_a_section() {
    let host = Host::busybox();
    host.sh("mkdir -p /srv; echo kept >/kept; ln -s /kept /srv/.env");
    let mut site = Site::new(&[]);
    site.add("web1", &host, json!({})).write("app/.env", "E");
    for dest in ["/srv", "/new"] {
        let ran = cp(&site, &format!("web1 app/. {dest}")).ok();
        assert_eq!(ran.json()["web1"], json!({format!("{dest}/.env"): true}));
    }
    assert_eq!(host.sh("cat /kept /srv/.env /new/.env"), "kept\nEE");

    site.write("flags", "salt-cp: {chunked: True}");
    cp(&site, "web1 app/.env /a/b").exits(20);
    cp(&site, "--saltfile flags web1 app/.env /a/b").ok();
    let slip = cp(&site, "app/.env web1:/srv").exits(64);
    assert!(slip.stderr.contains("the target comes first"), "{slip}");
}
