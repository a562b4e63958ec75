//! Readers, other controllers and a host's own rules neither stall a job nor lock the operator out.

use std::io::{BufRead, BufReader, Read};
use std::process::{Command, Stdio};

use rsalt_testkit::{Host, Kind, PASSWORD, Ran, Site, program};
use serde_json::json;

use crate::lifetime::{BEGUN, GATED};
use crate::outcome::{endings, finish, run, start};

#[test]
fn work_goes_on_while_nobody_reads_the_output() {
    let host = Host::busybox();
    let mut site = Site::new(&[]);
    site.add("h1", &host, json!({})).add("h2", &host, json!({}));
    site.write(
        "salt/many.sls",
        "{% for number in range(200) %}
s{{ number }}: {test.configurable_test_state: [comment: {{ 'x' * 4000 }}]}
{% endfor %}
/tmp/done-{{ grains.id }}: file.touch",
    );
    // As with `2>&1 | less`.
    let (mut pager, pipe) = std::io::pipe().unwrap();
    let mut job = (site.command())
        .args([
            "--out=events",
            "-l",
            "debug",
            "-b",
            "1",
            "*",
            "state.apply",
            "many",
        ])
        .stdout(pipe.try_clone().unwrap())
        .stderr(pipe)
        .spawn()
        .unwrap();
    host.wait_until("test -e /tmp/done-h2");

    let mut text = String::new();
    pager.read_to_string(&mut text).unwrap();
    assert!(job.wait().unwrap().success());
    let events = Vec::from_iter(text.lines().filter(|line| line.starts_with('{')));
    assert_eq!(
        events.iter().filter(|it| it.contains("/prog/")).count(),
        402
    );
    assert!(events.last().unwrap().contains("/ret/h2"));
    for ended in endings(&events.join("\n")).values() {
        assert_eq!(ended.ok().as_object().unwrap().len(), 201);
    }
}

#[test]
fn a_wipe_spares_the_files_of_a_job_at_work() {
    let host = Host::debian();
    let site = Site::new(&[&host]);
    site.write("salt/payload", "kept\n");
    site.write(
        "salt/a.sls",
        format!("gated: {{cmd.run: [name: '{GATED}']}}\n/srv/f: {{file.managed: [source: salt://payload]}}"),
    );
    let mut job = start(&site, &["*", "state.apply", "a"]);
    host.wait_until(BEGUN);
    job.kill().unwrap();
    job.wait().unwrap();

    run(&Site::new(&[&host]), &["-w", "*", "cmd.run", "true"]).ok();
    host.sh("touch /tmp/go");
    host.wait_until("ls /var/lib/rsalt/jobs/*.reply");
    assert_eq!(host.read("/srv/f"), "kept\n");
    assert_eq!(
        host.sh("find /var/lib/rsalt -name 'files*' -o -name 'wipe*'"),
        ""
    );
}

#[test]
fn a_real_run_waits_for_a_drift_check() {
    let host = Host::debian();
    let site = Site::new(&[&host]);
    site.write(
        "salt/slow.sls",
        format!("x: {{cmd.run: [unless: '{GATED}']}}"),
    );
    site.write("salt/real.sls", "/srv/f: file.touch");
    let check = start(&site, &["--jid=1", "--drift", "*", "state.apply", "slow"]);
    host.wait_until(BEGUN);

    let mut command = site.command();
    command.args(["-l", "info", "*", "state.apply", "real"]);
    let mut real = command
        .stdout(Stdio::null())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let mut said = BufReader::new(real.stderr.take().unwrap()).lines();
    assert!(said.any(|line| line.unwrap().contains("Waiting for the dry run 1")));
    host.sh("test ! -e /srv/f && touch /tmp/go");
    finish(check).ok();
    assert!(real.wait().unwrap().success());
    host.sh("test -e /srv/f");
}

#[test]
fn a_thin_dir_that_salt_ssh_made_under_sudo_gets_a_private_folder() {
    let host = Host::debian();
    host.sh("install -d -m 770 -g deploy /opt/thin && touch /opt/thin/salt-call");
    let mut site = Site::new(&[]);
    for (sudo, user) in [(true, "root"), (false, "deploy")] {
        let entry = json!({"user": "deploy", "sudo": sudo, "thin_dir": "/opt/thin"});
        site.add("web1", &host, entry);
        assert_eq!(run(&site, &["*", "cmd.run", "id -un"]).ok(), user);
        assert_eq!(
            host.sh("stat -c '%U %a' /opt/thin/.rsalt-*"),
            format!("{user} 700\n")
        );
        run(&site, &["-w", "*", "test.ping"]).ok();
        assert_eq!(host.sh("ls -A /opt/thin"), "salt-call\n");
    }
    host.sh("install -d -o deploy /opt/thin/.rsalt-0");
    site.add("web1", &host, json!({"thin_dir": "/opt/thin"}));
    run(&site, &["*", "test.ping"]).is("not-connected/thin", ".rsalt-0: belongs to another user");
}

#[test]
fn the_prompt_of_sudo_rs_is_answered() {
    let host = Host::debian();
    host.write(
        "/usr/local/bin/sudo",
        r#"#!/bin/bash
words=("$@")
for at in "${!words[@]}"; do
  [ "${words[at]}" != -p ] || words[at + 1]="[sudo: ${words[at + 1]}] Password: "
done
exec /usr/bin/sudo "${words[@]}"
"#,
    );
    host.sh("chmod +x /usr/local/bin/sudo");
    let mut site = Site::new(&[]);
    let mut entry = json!({"user": "fred", "passwd": PASSWORD, "priv": null, "sudo": true});
    site.add("web1", &host, entry.clone());
    assert_eq!(run(&site, &["*", "cmd.run", "id -un"]).ok(), "root");
    assert_eq!(
        run(&site, &["*", "-r", "command -v sudo"]).ok()["stdout"],
        "/usr/local/bin/sudo\n"
    );
    entry["sudo_password"] = "wrong".into();
    site.add("web1", &host, entry);
    run(&site, &["*", "test.ping"]).is("not-connected/sudo", "refused the password");
}

#[test]
fn an_expired_password_is_named_on_a_terminal_too() {
    let host = Host::builder(Kind::Debian)
        .sshd_config("UsePAM yes")
        .start();
    host.sh("echo deploy:old-word | chpasswd && chage -d 0 deploy");
    let mut site = Site::new(&[]);
    site.add("web1", &host, json!({"user": "deploy", "tty": true}));
    for work in [&["*", "test.ping"][..], &["*", "-r", "true"]] {
        run(&site, work).is("not-connected/account-expired", "expired");
    }

    // Without PAM, sshd lets a key in, and sudo is the one to ask.
    let host = Host::debian();
    host.sh(
        "cp -r /home/deploy/.ssh /home/fred && chown -R fred /home/fred/.ssh && chage -d 0 fred",
    );
    for tty in [true, false] {
        let entry = json!({"user": "fred", "sudo": true, "sudo_password": PASSWORD, "tty": tty});
        site.add("web1", &host, entry);
        run(&site, &["*", "test.ping"]).is("not-connected/account-expired", "expired");
    }
}

#[test]
fn become_flags_reach_a_user_who_may_only_be_logged_in_as() {
    let host = Host::debian();
    host.sh(r#"useradd -m -s /bin/bash app && echo 'echo Welcome; export FROM=profile' >/home/app/.profile
               useradd -m -p '*' ops && install -D -o ops /root/.ssh/authorized_keys /home/ops/.ssh/authorized_keys
               echo ops:ops-word | chpasswd
               echo 'ops ALL=(app) /bin/bash, /bin/zsh, /bin/tcsh' >/etc/sudoers.d/ops"#);
    let mut site = Site::new(&[]);
    let mut entry = json!({
        "user": "ops", "sudo": true, "sudo_user": "app", "sudo_password": "ops-word",
        "thin_dir": r#"/tmp/it's! $a \"100%`"#,
    });
    site.add("web1", &host, entry.clone());
    run(&site, &["*", "test.ping"]).is("not-connected/sudo", "become_flags: -i");
    entry["become_flags"] = "-i".into();
    site.add("web1", &host, entry.clone());
    assert_eq!(
        run(&site, &["*", "cmd.run", "echo $(id -un) $FROM"]).ok(),
        "app profile"
    );
    for shell in ["zsh", "tcsh"] {
        host.sh(&format!("usermod -s /bin/{shell} app"));
        run(&site, &["*", "test.ping"]).ok();
    }
    assert_eq!(host.sh("ls -d /tmp/it*").trim(), entry["thin_dir"]);
}

#[test]
fn a_pre_flight_script_runs_where_one_session_is_allowed() {
    let host = Host::builder(Kind::Debian)
        .sshd_config("MaxSessions 1")
        .start();
    let mut site = Site::new(&[]);
    site.write("ready.sh", "echo >>/tmp/flights\n");
    for transport in ["embedded", "openssh"] {
        let entry = json!({"ssh_pre_flight": site.path("ready.sh"), "transport": transport});
        site.add("web1", &host, entry);
        for _ in 0..3 {
            run(&site, &["--retries=0", "-w", "*", "test.ping"]).ok();
        }
        run(&site, &["--retries=0", "--pre-flight", "*", "test.ping"]).ok();
        // This gives up a session in which salt-call is waiting.
        run(&site, &["--retries=0", "-t", "-w", "*", "test.ping"]).ok();
    }
    assert_eq!(host.read("/tmp/flights").len(), 8);
}

#[test]
fn on_a_colour_terminal_the_summary_is_clean_and_errors_are_red() {
    let host = Host::busybox();
    let mut site = Site::new(&[&host]);
    site.add(
        "locked",
        &host,
        json!({"user": "nobody-here", "passwd": "wrong"}),
    );
    site.write("salt/a.sls", "x: test.nop");
    for words in [
        "cmd.run 'echo fine'",
        "--static cmd.run 'echo fine'",
        "--static state.apply a",
    ] {
        let (rsalt, folder) = (program("rsalt-ssh"), site.folder().display());
        let line = format!("{} -c {folder} '*' {words}", rsalt.display());
        let mut script = Command::new("script");
        script
            .env_clear()
            .env("TERM", "xterm")
            .env("HOME", site.folder());
        let shown = Ran::of(script.args(["-qc", &line, "/dev/null"])).stdout;
        assert!(shown.contains("\x1b[0;32m1 ok\x1b[0;0m"), "{shown}");
        assert!(!shown.contains("?["), "{shown}");
        let has_color = |text, code| {
            let line = shown.lines().find(|line| line.contains(text));
            line.is_some_and(|line| line.contains(code))
        };
        assert!(has_color("Permission denied", "\x1b[0;31m"), "{shown}");
        assert!(
            has_color("fine", "\x1b[0;32m") || has_color("Succeeded", "\x1b[0;32m"),
            "{shown}"
        );
    }
}
