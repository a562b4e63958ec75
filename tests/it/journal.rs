//! A host's journal over SSH: secrets, a full disk and a killed worker. `thin/tests/undo` has the rest.

use rsalt_testkit::{Host, Site};

use crate::outcome::{finish, start};

const KILL_WORKER: &str =
    r#"kill -9 $(sed -n 's/.*"pid":\([0-9]*\).*/\1/p' /var/lib/rsalt/jobs/1@*.job)"#;

#[test]
fn an_undo_shows_no_secret_of_the_job_or_of_the_old_file() {
    let host = Host::debian();
    host.sh("echo old-Secret-1 > /srv/config");
    let site = Site::new(&[&host]);
    site.pillar("{db_password: job-Secret-2, api_token: unused-Secret-3}");
    site.write(
        "salt/app.sls",
        "/srv/config: {file.managed: [contents: new]}\n\
         'true {{ pillar.db_password }}': cmd.run\n\
         reload: {cmd.wait: [name: 'echo said {{ pillar.db_password }}', watch: [file: /srv/config]]}",
    );
    site.rsalt(&["--jid", "1", "*", "state.apply", "app"]).ok();
    host.sh("! grep -r -e unused-Secret -e 'true job-Secret' /var/lib/rsalt/undo-1");

    site.pillar("{}");
    let ran = site.rsalt(&["*", "state.undo", "1"]);
    let said = format!("{}{}", ran.stdout, ran.stderr);
    assert!(
        said.contains("said ") && said.contains("Not undone"),
        "{said}"
    );
    assert!(!said.contains("Secret"), "{said}");
    assert_eq!(host.sh("cat /srv/config"), "old-Secret-1\n");
}

#[test]
fn a_full_disk_does_not_block_its_own_clean_up() {
    let host = Host::debian();
    host.sh("mkdir /var/lib/rsalt && mount -t tmpfs -o size=4m,mode=700 small /var/lib/rsalt");
    host.sh("head -c 3500000 /dev/zero > /var/lib/rsalt/junk");
    let site = Site::new(&[&host]);
    let remove = [
        "--jid",
        "1",
        "*",
        "state.single",
        "file.absent",
        "/var/lib/rsalt/junk",
    ];
    site.rsalt(&remove).ok();
    host.sh("test $(du -sk /var/lib/rsalt | cut -f1) -lt 200");

    let said = site.rsalt(&["*", "state.undo", "1"]).stdout;
    assert!(
        said.contains("was not kept: the disk of the state folder has no room"),
        "{said}"
    );
}

#[test]
fn a_killed_run_is_undone() {
    let host = Host::debian();
    host.sh("echo old > /srv/config");
    let site = Site::new(&[&host]);
    site.write(
        "salt/app.sls",
        "/srv/config: {file.managed: [contents: new]}\n\
         key: {ssh_auth.present: [name: AAAAB3NzaC1yc2E=, user: fred]}\n\
         wait: {cmd.run: [name: 'touch /tmp/begun; until test -e /tmp/go; do sleep 0.05; done']}",
    );
    let job = start(&site, &["--jid", "1", "*", "state.apply", "app"]);
    host.wait_until("test -e /tmp/begun");
    host.sh(&format!("{KILL_WORKER}; touch /tmp/go"));
    finish(job).is("no-return/killed", "");
    host.wait_until("! ps -e -o args= | grep -q '[u]ntil'");

    let said = site.rsalt(&["*", "state.undo", "1"]).stdout;
    assert!(
        said.contains("The command has no `undo` argument"),
        "{said}"
    );
    assert_eq!(
        host.sh("cat /srv/config; test ! -e /home/fred/.ssh"),
        "old\n"
    );
}

#[test]
fn a_run_killed_in_a_tool_is_undone_once_that_has_ended() {
    let host = Host::debian();
    host.write(
        "/usr/sbin/slow",
        "#!/bin/sh\ntouch /tmp/begun; until test -e /tmp/go; do sleep 0.05; done\n/usr/sbin/real \"$@\"\n",
    );
    host.sh("cd /usr/sbin; chmod +x slow; mv useradd real; mv slow useradd");
    let accounts = "cd /etc; cat passwd group shadow gshadow; ls /home";
    let (before, site) = (host.sh(accounts), Site::new(&[&host]));
    site.write(
        "salt/app.sls",
        "ops: group.present\nann: {user.present: [groups: [ops]]}",
    );
    let job = start(&site, &["--jid", "1", "*", "state.apply", "app"]);
    host.wait_until("test -e /tmp/begun");
    host.sh(KILL_WORKER);
    finish(job).is("no-return/killed", "");
    let said = site.rsalt(&["--undo", "1"]).exits(20).stdout;
    assert!(said.contains("its command still runs as PID"), "{said}");

    host.sh("touch /tmp/go");
    host.wait_until("id ann && ! ps -e -o args= | grep -q '[u]seradd'");
    let said = site.rsalt(&["--undo", "1", "--plan"]).ok().stdout;
    assert!(said.contains("user ann: removed"), "{said}");
    site.rsalt(&["--undo", "1"]).ok();
    assert_eq!(host.sh(accounts), before);
}

#[test]
fn a_plain_user_gets_back_the_content_of_files_that_were_not_theirs() {
    let host = Host::debian();
    host.sh("cd /home/deploy; mkdir d; echo mine > d/f; chmod 2664 d/f; chown deploy d");
    let mut site = Site::new(&[]);
    site.add("web1", &host, serde_json::json!({"user": "deploy"}));
    site.rsalt(&[
        "--jid=1",
        "*",
        "state.single",
        "file.absent",
        "/home/deploy/d",
    ])
    .ok();
    let said = site.rsalt(&["--undo", "1"]).exits(20).stdout;
    assert!(said.contains("d/f is back, but only root can"), "{said}");
    assert_eq!(
        host.sh("cd /home/deploy/d; cat f; stat -c '%U %a' f"),
        "mine\ndeploy 644\n"
    );
}

#[test]
fn an_undo_command_runs_once_however_often_its_undo_is_undone() {
    let host = Host::busybox();
    let site = Site::new(&[&host]);
    let sls = "/tmp/f: file.touch\nc: {cmd.run: [name: 'true', undo: echo once >> /tmp/log]}";
    site.write("salt/app.sls", sls);
    site.rsalt(&["--jid=1", "*", "state.apply", "app"]).ok();
    site.rsalt(&["--jid=2", "--undo", "1"]).ok();
    let said = site.rsalt(&["--undo", "2"]).exits(20).stdout;
    assert!(said.contains("Apply the state again"), "{said}");
    site.rsalt(&["--undo", "1"]).ok();
    assert_eq!(host.sh("test ! -e /tmp/f && cat /tmp/log"), "once\n");
}

#[test]
fn under_a_rollback_what_cannot_be_kept_fails_first() {
    let host = Host::debian();
    host.sh("truncate -s 51M /srv/big");
    let site = Site::new(&[&host]);
    let remove = ["--rollback", "*", "state.single", "file.absent", "/srv/big"];
    let ran = site.rsalt(&remove);
    let said = format!("{}{}", ran.stdout, ran.stderr);
    assert!(
        said.contains("a rollback could not restore it: it replaces more than 50 MB"),
        "{said}"
    );
    host.sh("test -e /srv/big");

    site.rsalt(&[&remove[..], &["undo=False"]].concat());
    host.sh("test ! -e /srv/big");
}

#[test]
fn a_job_with_no_journal_keeps_nothing_and_says_so() {
    let host = Host::debian();
    host.sh("echo old > /srv/config");
    let site = Site::new(&[&host]);
    site.rsalt(&[
        "--jid",
        "1",
        "--no-undo",
        "*",
        "state.single",
        "file.absent",
        "/srv/config",
    ])
    .ok();
    assert_eq!(host.sh("cat /var/lib/rsalt/undo-1/*"), "");
    let ran = site.rsalt(&["*", "state.undo", "1"]);
    assert!(
        ran.code != 0 && ran.stdout.contains("it ran with --no-undo"),
        "{}",
        ran.stdout
    );
}

#[test]
fn a_run_inside_a_state_that_keeps_nothing_keeps_nothing() {
    let host = Host::debian();
    host.sh("echo destroy-me > /srv/key");
    let site = Site::new(&[&host]);
    site.write("salt/inner.sls", "/srv/key: file.absent");
    site.write(
        "salt/app.sls",
        "outer: {module.run: [state.sls: [mods: inner], undo: false]}",
    );
    site.rsalt(&["*", "state.apply", "app"]).ok();
    host.sh("test ! -e /srv/key; ! grep -r destroy-me /var/lib/rsalt/undo-1");
}
