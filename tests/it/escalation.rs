//! sudo, su and doas, with and without a password or a terminal.

use rsalt_testkit::{Host, PASSWORD, Site};
use serde_json::{Value, json};

use crate::outcome::{run, run_all};

fn as_fred(settings: Value) -> Value {
    let mut entry = json!({"user": "fred", "passwd": PASSWORD, "priv": null});
    entry
        .as_object_mut()
        .unwrap()
        .extend(settings.as_object().unwrap().clone());
    entry
}

fn sudo_defaults(host: &Host, defaults: &str) {
    host.sh(&format!(
        "echo 'Defaults {defaults}' >/etc/sudoers.d/zz && rm -rf /tmp/.salt* /run/sudo"
    ));
}

#[test]
fn each_way_to_become_another_user_carries_binary_data() {
    let host = Host::debian();
    host.sh("echo root:r00t-word | chpasswd");
    let cases = [
        ("!use_pty", json!({"user": "deploy", "tty": true}), "deploy"),
        ("!use_pty", json!({"user": "deploy", "sudo": true}), "root"),
        (
            "!use_pty",
            json!({"user": "deploy", "sudo": true, "sudo_user": "fred"}),
            "fred",
        ),
        ("!use_pty", as_fred(json!({"sudo": true})), "root"),
        (
            "requiretty,!use_pty",
            as_fred(json!({"sudo": true, "tty": true})),
            "root",
        ),
        (
            "requiretty,use_pty",
            as_fred(json!({"sudo": true, "tty": true})),
            "root",
        ),
        (
            "use_pty",
            json!({"user": "deploy", "sudo": true, "tty": true}),
            "root",
        ),
        (
            "log_input,log_output",
            as_fred(json!({"sudo": true})),
            "root",
        ),
        (
            "rootpw,lecture=always",
            as_fred(json!({"sudo": true, "sudo_password": "r00t-word"})),
            "root",
        ),
        (
            "!use_pty",
            json!({"user": "deploy", "become": "doas"}),
            "root",
        ),
        ("!use_pty", as_fred(json!({"become": "doas"})), "root"),
        (
            "!use_pty",
            json!({"user": "deploy", "become": "su", "sudo_password": "r00t-word"}),
            "root",
        ),
        (
            "!use_pty",
            json!({"become": "su", "sudo_user": "fred"}),
            "fred",
        ),
    ];
    for (defaults, settings, user) in cases {
        sudo_defaults(&host, defaults);
        let mut site = Site::new(&[]);
        site.add("web1", &host, settings.clone());
        // Each of these bytes means something to a terminal.
        let ended = run(
            &site,
            &["web1", "cmd.run", r"id -un; printf '\3\4\r\21\23\32\177.'"],
        );
        assert_eq!(
            ended.0["return"],
            format!("{user}\n\x03\x04\r\x11\x13\x1a\x7f."),
            "{defaults} {settings}"
        );
    }
}

#[test]
fn a_refusal_names_its_cause_at_once() {
    let host = Host::debian();
    host.sh("install -D -o fred /root/.ssh/authorized_keys /home/fred/.ssh/authorized_keys
             useradd -m -p '*' plain && install -D -o plain /root/.ssh/authorized_keys /home/plain/.ssh/authorized_keys");
    let cases = [
        (
            "!requiretty",
            json!({"user": "fred", "sudo": true}),
            "wants a password",
        ),
        (
            "!requiretty",
            json!({"user": "fred", "become": "doas"}),
            "wants a password",
        ),
        (
            "!requiretty",
            json!({"user": "fred", "become": "su"}),
            "wants a password",
        ),
        (
            "!requiretty",
            as_fred(json!({"sudo": true, "sudo_password": "wrong"})),
            "refused the password",
        ),
        (
            "requiretty",
            json!({"user": "deploy", "sudo": true}),
            "tty: True",
        ),
        (
            "!authenticate",
            json!({"user": "plain", "sudo": true}),
            "sudoers",
        ),
    ];
    for (defaults, settings, text) in cases {
        sudo_defaults(&host, defaults);
        let mut site = Site::new(&[]);
        site.add("web1", &host, settings);
        run(&site, &["web1", "test.ping"]).is("not-connected/sudo", text);
    }
}

#[test]
fn a_host_whose_key_has_changed_gets_no_sudo_password() {
    let host = Host::debian();
    host.sh("cp -r /home/deploy/.ssh /home/fred && chown -R fred /home/fred/.ssh");
    let mut site = Site::new(&[]);
    site.add(
        "web1",
        &host,
        json!({"user": "fred", "passwd": PASSWORD, "sudo": true}),
    );
    run(&site, &["-i", "*", "test.ping"]).ok();
    let other_key =
        std::fs::read_to_string(rsalt_testkit::client_key().with_extension("pub")).unwrap();
    site.write(
        ".ssh/known_hosts",
        format!("[127.0.0.1]:{} {other_key}", host.port()),
    );
    run(&site, &["-i", "*", "test.ping"]).is("not-connected/sudo", "password");
}

#[test]
fn output_that_looks_like_a_prompt_gets_no_password() {
    let host = Host::debian();
    // The login script echoes our command line, prompt included, and then listens.
    host.sh(r#"usermod -s /bin/bash fred
               echo 'printf "%s\n[sudo] password for fred: " "$BASH_EXECUTION_STRING"; read -t 0.3 heard; echo "$heard" >>/tmp/heard' >/home/fred/.bashrc"#);
    let mut site = Site::new(&[]);
    site.add("web1", &host, as_fred(json!({"sudo": true})));
    let ask = "printf 'Password: '; cat";
    assert_eq!(run(&site, &["web1", "cmd.run", ask]).ok(), "Password:");
    assert!(
        !run(&site, &["web1", "-r", ask])
            .ok()
            .to_string()
            .contains(PASSWORD)
    );
    assert_eq!(host.read("/tmp/heard").trim(), "");
}

#[test]
fn a_wrong_sudo_password_is_not_tried_on_the_whole_fleet() {
    let host = Host::debian();
    let mut site = Site::new(&[]);
    for number in 0..6 {
        site.add(
            &format!("h{number}"),
            &host,
            as_fred(json!({"sudo": true, "sudo_password": "wrong"})),
        );
    }
    let all = run_all(&site, &["*", "test.ping"]);
    let saying = |text| {
        all.values()
            .filter(|ended| ended.0["return"].to_string().contains(text))
            .count()
    };
    assert_eq!(
        (
            saying("refused the password"),
            saying("not to lock the account")
        ),
        (3, 3),
        "{all:?}"
    );
}
