use rsalt_testkit::{Host, Site};

use super::{Results, converge, debian};

const SLS: &str = "
ops: {group.present: [gid: 3000]}
ann: {user.present: [uid: 3001, groups: [ops], shell: /bin/sh, fullname: Ann, password: $6$salt$hash, maxdays: 90]}
/home/ann/note: {file.managed: [contents: text, user: ann, group: ops]}
/home/ann/link: {file.symlink: [target: note, user: ann]}
gone: {user.absent: [], group.absent: []}";

#[test]
fn a_hash_is_on_no_command_line_and_an_unchanged_run_starts_no_tool() {
    let (host, site) = debian(
        r#"
        for tool in useradd usermod groupadd gpasswd chpasswd chage passwd getent id; do
            path=$(command -v $tool) && mkdir -p /opt/real && mv $path /opt/real
            printf '#!/bin/sh\necho %s "$@" >> /opt/log\nexec /opt/real/%s "$@"\n' $tool $tool > $path
            chmod +x $path
        done"#,
    );
    let started = || host.sh("grep -v '^id -u' /opt/log || true; : > /opt/log");

    Results::of(&site, SLS, &[]).all_succeeded();
    let first = started();
    let again = Results::of(&site, SLS, &[]).all_succeeded();

    assert!(
        first.contains("chpasswd -e\n") && !first.contains("$hash"),
        "{first}"
    );
    assert_eq!(
        host.sh("grep ^ann /etc/shadow | cut -d: -f2,5"),
        "$6$salt$hash:90\n"
    );
    assert_eq!((again.changed(), started()), (vec![], String::new()));
}

#[test]
fn busybox_has_users_and_groups_too() {
    let host = Host::busybox();
    host.sh("echo 'root:*:1::::::' > /etc/shadow && chmod 600 /etc/shadow");
    let site = Site::new(&[&host]);
    let accounts = || {
        host.sh(
            "cd /etc; grep -h -e ann -e ops passwd group || true; grep ann shadow | cut -d: -f2,5",
        )
    };

    converge(&site, SLS);
    assert_eq!(
        accounts(),
        "ann:x:3001:3001:Ann:/home/ann:/bin/sh\nops:x:3000:ann\nann:x:3001:\n$6$salt$hash:90\n"
    );

    converge(
        &site,
        "
ops: {group.present: [gid: 3500, members: [root]]}
ann: {user.present: [shell: /bin/ash, roomnumber: 1, password_lock: true, maxdays: -1]}",
    );
    assert_eq!(
        accounts(),
        "ann:x:3001:3001:Ann,1:/home/ann:/bin/ash\nops:x:3500:root\nann:x:3001:\n!$6$salt$hash:\n"
    );

    converge(
        &site,
        "ann: {user.absent: [purge: true]}\nops: group.absent",
    );
    assert_eq!(accounts() + &host.sh("ls /home"), "");
}

#[test]
fn a_home_that_could_not_be_purged_is_no_success() {
    let (host, site) = super::debian(
        "useradd -m ann && mount -t tmpfs disk /home/ann && chown ann /home/ann && useradd -d /opt guest",
    );
    let sls = "ann: {user.absent: [purge: true]}\nguest: {user.absent: [purge: true]}";

    let results = super::Results::of(&site, sls, &[]);

    results.failed_with("ann", "/home/ann");
    assert_eq!(results.0["guest"]["result"], true);
    host.sh("test -d /opt");
}

#[test]
fn a_home_that_useradd_left_partial_fails_and_is_finished_by_the_next_run() {
    let (host, site) = debian(
        "mkdir /etc/skel/deep && seq 100000 >/etc/skel/deep/big && echo last >/etc/skel/deep/last
        ln -s deep /etc/skel/link && echo 'HOME_MODE 0750' >>/etc/login.defs
        mkdir /small && mount -t tmpfs -o size=64k disk /small",
    );
    let sls = "ann: {user.present: [home: /small/ann]}";
    for _ in 0..2 {
        Results::of(&site, sls, &[]).failed_with("ann", "/small/ann");
    }
    host.sh("mount -o remount,size=8m /small && echo mine >/small/ann/.bashrc");
    assert_eq!(converge(&site, sls).changed(), ["ann"]);
    host.sh("diff -r -x .bashrc /etc/skel /small/ann && grep -qx mine /small/ann/.bashrc");
    assert_eq!(host.sh("find /small/ann ! -user ann ! -name .bashrc"), "");

    // As a kill leaves it just after the folder was made.
    host.sh(r#"path=$(command -v useradd) && mv $path /opt/useradd
        printf '#!/bin/sh\n/opt/useradd bob; mkdir /home/bob; kill -9 $$\n' >$path
        chmod +x $path"#);
    Results::of(&site, "bob: user.present", &[]).failed_with("bob", "Failed to create");
    converge(&site, "bob: user.present");
    host.sh("diff -r /etc/skel /home/bob");
    assert_eq!(
        host.sh("find /home/bob ! -user bob; stat -c %a /home/bob"),
        "750\n"
    );
}
