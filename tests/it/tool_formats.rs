//! Packages, repositories, clones and accounts, as their tools really have them.

use std::process::Command;

use rsalt_testkit::{Host, Kind, Ran, Site};
use serde_json::{Value, json};

use crate::outcome::{Ended, run};

/// Adds a package to the repository in /srv/more: NAME VERSION [CONTROL_LINE].
const ADD_PACKAGE: &str = r#"add() {
  mkdir -p /tmp/$1/DEBIAN /srv/more
  printf '%s\n' "Package: $1" "Version: $2" 'Architecture: all' 'Maintainer: The test suite' \
    'Description: a package to test with' ${3:+"$3"} > /tmp/$1/DEBIAN/control
  dpkg-deb -Znone --build /tmp/$1 /srv/more >/dev/null
  (cd /srv/more; apt-ftparchive packages . > Packages)
  echo 'deb [trusted=yes] file:/srv/more ./' > /etc/apt/sources.list
}
"#;

const COMMIT: &str = "commit() { echo $1 > file; git add -A
  git -c user.name=test -c user.email=test@example.com commit -qm $1; }\n";

fn apply(site: &Site, sls: &str) -> Ended {
    site.write("salt/case.sls", sls);
    run(site, &["*", "state.apply", "case"])
}

/// The first run succeeds, and the second changes nothing.
#[track_caller]
fn converges(site: &Site, sls: &str) {
    apply(site, sls).ok();
    let second = apply(site, sls);
    let mut entries = second.ok().as_object().unwrap().values();
    let is_unchanged = |entry: &Value| entry["changes"] == json!({});
    assert!(entries.all(is_unchanged), "{:#}", second.0);
}

#[test]
fn a_version_is_the_text_that_was_typed() {
    let host = Host::debian();
    host.sh(&format!(
        "{ADD_PACKAGE}for name in one two three four; do add $name 1.1; add $name 1.10; done; add five 1:20
         git init -q /srv/origin; cd /srv/origin; {COMMIT}commit old; git tag 1.1; commit new; git tag 1.10"
    ));
    let site = Site::new(&[&host]);
    converges(
        &site,
        "one: {pkg.installed: [version: 1.10]}
more:
  pkg.installed:
    - pkgs:
      - two: 1.10
      - five: 1:20
/srv/origin: {git.latest: [target: /srv/clone, rev: 1.10]}",
    );
    run(&site, &["web1", "pkg.install", "three", "version=1.10"]).ok();
    run(&site, &["web1", "pkg.install", "pkgs=[{four: 1.10}]"]).ok();
    assert_eq!(
        host.sh("dpkg-query -Wf '${Version} ' one two three four five; cat /srv/clone/file"),
        "1:20 1.10 1.10 1.10 1.10 new\n"
    );
    assert_eq!(
        run(&site, &["web1", "pkg.version_cmp", "1.10", "1.9"]).ok(),
        1
    );
}

#[test]
fn a_virtual_package_stands_for_its_provider_and_a_real_one_for_itself() {
    let host = Host::debian();
    host.sh(&format!(
        "{ADD_PACKAGE}add tool 1.0 'Provides: tooling (= 3), classic'; add classic 1.0
         add only 1.0 'Provides: single, many'; add other 1.0 'Provides: many'"
    ));
    let site = Site::new(&[&host]);
    let undecided = apply(&site, "many: pkg.latest");
    assert!(undecided.0.to_string().contains("No information found"));
    converges(&site, "single: pkg.latest");
    host.sh("dpkg -s only");
    converges(&site, "tooling: {pkg.installed: [hold: true]}");
    assert_eq!(host.sh("apt-mark showhold"), "tool\n");
    apply(&site, "tooling: pkg.latest").is("ok", "tool is already up-to-date");
    host.sh("rm -r /var/lib/apt/lists/*");
    converges(&site, "classic: pkg.installed");
    host.sh("dpkg -s classic");
}

#[test]
fn rpm_knows_virtual_packages_and_levels_of_a_cpu() {
    let host = Host::builder(Kind::Debian)
        .layer("rpm-repo")
        .layer("dnf")
        .start();
    host.sh(
        r#"printf '%s\n' 'Name: tool' 'Version: 1' 'Release: 1' 'Summary: a' 'License: none' \
  'Provides: tooling' '%description' '%files' > /tmp/spec
rpmbuild --quiet -bb /tmp/spec --define '_rpmdir /srv/rpm/stable'
createrepo_c /srv/rpm/stable"#,
    );
    let site = Site::new(&[&host]);
    converges(&site, "tooling: pkg.latest");
    host.sh("rpm -e tool");
    converges(&site, "tooling: pkg.installed");
    // Debian's rpm is older than the levels.
    host.write(
        "/usr/local/bin/rpm",
        "#!/bin/bash\nset -o pipefail; /usr/bin/rpm \"$@\" | sed 's/[.]x86_64/&_v2/'\n",
    );
    host.sh("chmod +x /usr/local/bin/rpm");
    converges(&site, "tool: pkg.removed");
    assert_ne!(host.run("/usr/bin/rpm -q tool").code, 0);
}

#[test]
fn sources_for_other_architectures_stay_and_a_stanza_keeps_its_lines() {
    let host = Host::debian();
    let stanza = "Types: deb\n# Ask the team first.\nURIs: file:/srv/b\n#URIs: file:/srv/old\n\
                  Suites: stable\nComponents: main\n";
    host.write(
        "/etc/apt/sources.list.d/b.sources",
        format!("{stanza}Enabled: disable\n"),
    );
    host.sh(": > /etc/apt/sources.list");
    let site = Site::new(&[&host]);
    let state = |options: &str, folder: &str, file: &str| {
        format!(
            "deb {options} file:/srv/{folder} stable main:
  pkgrepo.managed: [file: /etc/apt/sources.list.d/{file}, refresh: false]\n"
        )
    };
    let sls = [
        state("[arch=amd64]", "a", "amd64.list"),
        state("[arch=i386]", "a", "foreign.list"),
        state("[arch=armhf]", "a", "foreign.list"),
        state("[arch+=s390x]", "b", "b.sources"),
    ];
    converges(&site, &sls.concat());
    assert_eq!(
        host.read("/etc/apt/sources.list.d/b.sources"),
        format!("{stanza}Architectures-Add: s390x\n")
    );
    let fetched = "apt-get indextargets --no-release-info --format '$(REPO_URI) $(ARCHITECTURE)' \
                   'Identifier: Packages' | grep -v all$ | sort | xargs";
    assert_eq!(
        host.sh(fetched),
        "file:/srv/a/ amd64 file:/srv/a/ armhf file:/srv/a/ i386 file:/srv/b/ amd64 file:/srv/b/ s390x\n"
    );
}

#[test]
fn a_shallow_clone_changes_branch_and_stays_shallow() {
    let host = Host::debian();
    host.sh(&format!(
        "git init -qb main /srv/origin; cd /srv/origin; {COMMIT}commit a; commit b; git branch side
         commit c; git checkout -qb ahead; commit d; git checkout -q side; commit e; commit f"
    ));
    let site = Site::new(&[&host]);
    for (target, then, expected) in [
        ("one", "rev: side, branch: side", "f origin/side 1"),
        ("two", "rev: side, force_reset: true", "f origin/side 1"),
        ("three", "rev: ahead", "d origin/ahead 2"),
    ] {
        let sls = |more: &str| {
            format!("file:///srv/origin: {{git.latest: [target: /srv/{target}, depth: 1, {more}]}}")
        };
        apply(&site, &sls("rev: main")).ok();
        converges(&site, &sls(then));
        let state = "echo $(cat file; git rev-parse --abbrev-ref @{u}; git rev-list --count HEAD)";
        assert_eq!(
            host.sh(&format!("cd /srv/{target}; {state}")).trim(),
            expected
        );
    }
}

#[test]
fn gitfs_uses_the_hash_of_its_remote_whatever_git_is_set_to() {
    let host = Host::busybox();
    for (remote, ours) in [("sha1", "sha256"), ("sha256", "sha1")] {
        let site = Site::new(&[&host]);
        let shell = |script: &str| {
            let mut shell = Command::new("sh");
            Ran::of(shell.args(["-ec", script]).current_dir(site.folder())).ok()
        };
        shell(&format!(
            "git init -qb master --object-format={remote} repo; cd repo; {COMMIT}commit hello"
        ));
        let remotes = format!("gitfs_remotes: ['file://{}']", site.path("repo").display());
        site.append(
            "master",
            &format!("fileserver_backend: [gitfs]\n{remotes}\n"),
        );
        let read = || {
            let mut command = site.command();
            command.env("GIT_DEFAULT_HASH", ours);
            let ran = Ran::of(command.args(["box1", "cp.get_file_str", "salt://file"])).ok();
            assert!(ran.stdout.contains("hello"), "{ran}");
        };
        read();
        for mark in ["rm $cache/fetched", ":"] {
            shell(&format!(
                "cache=$(dirname $(find . -name repo.git)); rm -r $cache/repo.git; {mark}
                 git init -q --bare --object-format={ours} $cache/repo.git"
            ));
            read();
        }
    }
}

#[test]
fn a_user_on_busybox_is_finished_after_a_full_disk_at_any_step() {
    let host = Host::busybox();
    host.sh("mkdir -p /etc/skel /home /disk; touch /etc/shadow
             echo one > /etc/skel/.profile; echo two > /etc/skel/.rc
             mount -t tmpfs -o size=1m disk /disk; cp -a /etc /home /disk
             mount --bind /disk/etc /etc; mount --bind /disk/home /home");
    let site = Site::new(&[&host]);
    let mut failures = 0;
    for free_pages in 0..6 {
        // A file that was written anew gives no room back while this link to it stays.
        host.sh(&format!(
            "cd /disk; for file in passwd group shadow; do ln etc/$file kept-$file; done
             dd if=/dev/zero of=room bs=4096 count={free_pages}; cat /dev/zero > fill || true; rm room"
        ));
        let name = format!("user{free_pages}");
        let sls = format!("{name}: {{user.present: [password: hash]}}");
        failures += usize::from(apply(&site, &sls).outcome() != "ok");
        host.sh("rm /disk/fill /disk/kept-*");
        converges(&site, &sls);
        let id = 1000 + free_pages;
        assert_eq!(
            host.sh(&format!(
                "cd /home/{name}; echo $(id -u {name}; id -gn {name}; stat -c %u . .rc; cat .profile .rc
                 grep -c ^{name}:hash: /etc/shadow)"
            )),
            format!("{id} {name} {id} {id} one two 1\n")
        );
    }
    assert!(failures >= 5, "{failures}");
}
