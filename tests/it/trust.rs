//! The promises of `docs/security.md` that no other module's tests already keep.

use std::fs;
use std::process::Command;

use rsalt_testkit::{Host, PASSWORD, Ran, Site};
use serde_json::json;

use crate::outcome::run;

#[test]
fn roster_fields_stay_text_on_both_machines() {
    let host = Host::debian();
    host.sh("mkdir -m 1777 /marks");
    let mut site = Site::new(&[&host]);
    site.write("marks/.keep", "").write("flight", "true\n");
    let local = site.path("marks").display().to_string();
    // Each of these makes a file if any shell reads it, however it was quoted.
    let touch = format!("touch {local}/x");
    let remote = "touch /marks/x";
    let traps = |command: &str| format!("a$({command})`{command}`';{command};'\";{command};\"");

    let mut reached = 0;
    for transport in ["embedded", "openssh"] {
        let proxied = ["ProxyCommand=true %h %r %n"];
        let cases = [
            json!({"host": traps(&touch), "ssh_options": proxied}),
            json!({"host": format!("-oProxyCommand={touch}"), "ssh_options": proxied}),
            json!({"user": traps(&touch), "ssh_options": proxied}),
            json!({"user": format!("-oProxyCommand={touch}")}),
            json!({"priv": traps(&touch)}),
            json!({"priv": null, "user": "fred", "passwd": traps(&touch)}),
            json!({"ssh_options": [format!("SetEnv=A={}", traps(&touch).replace(' ', "${IFS}"))]}),
            json!({"thin_dir": format!("/tmp/{}", traps(remote))}),
            json!({"state_dir": format!("/tmp/s{}", traps(remote))}),
            json!({"set_path": format!("{}:/bin", traps(remote))}),
            json!({"user": "deploy", "sudo": true, "sudo_user": traps(remote)}),
            json!({"ssh_pre_flight": site.path("flight"), "ssh_pre_flight_args": [traps(remote)]}),
        ];
        for mut fields in cases {
            fields["transport"] = transport.into();
            site.add(&traps(remote), &host, fields);
            let args = ["a*", "cmd.run", "true", "--pre-flight", "--retries=0"];
            reached += usize::from(site.rsalt(&args).code == 0);
        }
    }
    assert!(
        reached >= 8,
        "the texts reached the host only {reached} times"
    );
    assert_eq!(host.sh("ls /marks"), "");
    assert!(!site.path("marks/x").exists());
}

#[test]
fn secrets_are_in_no_log_event_record_or_process_list() {
    let secrets = [
        PASSWORD,
        "from-the-pillar",
        "from-the-argument",
        "from-the-env",
    ];
    let host = Host::debian();
    let mut site = Site::new(&[]);
    let login = json!({"user": "fred", "passwd": PASSWORD, "priv": null, "sudo": true});
    site.add("web1", &host, login);
    site.pillar("key: from-the-pillar\n").write(
        "salt/a.sls",
        r#"
/srv/secret:
  file.managed:
    - contents: "{{ pillar.key }} {{ pillar.token }}"
    - mode: '0600'
    - show_changes: False
cat /proc/[0-9]*/cmdline >/srv/processes; true:
  cmd.run:
    - runas: root
    - env: {TOKEN: {{ 'from-the' ~ '-env' }} }
"#,
    );
    host.sh("echo old >/srv/secret");
    let log = site.path("log").display().to_string();
    let ran = site.rsalt(&[
        "web1",
        "state.apply",
        "a",
        "pillar={token: from-the-argument}",
        "--out=events",
        "--log-level=all",
        "--log-file-level=all",
        "--log-file",
        &log,
    ]);
    let ran = ran.ok();
    assert_eq!(
        host.read("/srv/secret"),
        "from-the-pillar from-the-argument\n"
    );

    let mut kept = Command::new("sh");
    kept.args([
        "-c",
        "find log cache -type f -exec cat {} + | tr -cd '[:print:]'",
    ]);
    let places = [
        ("the output", format!("{}{}", ran.stdout, ran.stderr)),
        (
            "the log and the store",
            Ran::of(kept.current_dir(site.folder())).ok().stdout,
        ),
        (
            "the host's processes",
            host.sh("tr -cd '[:print:]' </srv/processes"),
        ),
        (
            "the host's records",
            host.sh("cat /var/lib/rsalt/jobs/* | tr -cd '[:print:]'"),
        ),
    ];
    for (place, text) in places {
        assert!(text.len() > 20, "nothing was read from {place}");
        for secret in secrets {
            assert!(!text.contains(secret), "{secret} is in {place}");
        }
    }
}

#[test]
fn what_is_kept_is_closed_to_other_users_whatever_the_umask() {
    let host = Host::debian();
    host.sh("sed -i '1i umask 0' /root/.bashrc");
    let mut site = Site::new(&[&host]);
    site.add("keyless", &host, json!({"priv": null}));
    site.append("master", "file_recv: True\n").write(
        "salt/a.sls",
        "cp.push:\n  module.run:\n    - path: /etc/shadow\n",
    );
    fs::remove_dir(site.path("cache")).unwrap();
    let mut command = Command::new("sh");
    command
        .env("HOME", site.folder())
        .env_remove("SSH_AUTH_SOCK");
    let script = format!(
        "umask 0; {} -c . '*' state.apply a --log-file log --log-file-level debug
         find cache/minions/web1/files/etc/shadow pki/ssh/salt-ssh.rsa cache/jobs.sqlite log >&2 &&
         find cache pki/* log -type d ! -perm /011 -prune -o -perm /022 -print -o -type f -perm /044 ! -name '*.pub' -print >open",
        rsalt_testkit::program("rsalt-ssh").display()
    );
    Ran::of(command.args(["-c", &script]).current_dir(site.folder())).ok();

    assert_eq!(fs::read_to_string(site.path("open")).unwrap(), "");
    assert_eq!(
        host.sh("stat -c %a /tmp/.salt /var/lib/rsalt"),
        "700\n700\n"
    );
}

#[test]
fn a_grain_is_never_run_as_a_template_by_the_pillar() {
    let host = Host::debian();
    let site = Site::new(&[&host]);
    let mark = site.path("mark");
    let claim = format!(
        "{{{{ salt['cmd.run']('touch {}') }}}}\nadmin: true",
        mark.display()
    );
    host.sh("mkdir -p /etc/salt");
    host.write(
        "/etc/salt/grains",
        json!({"role": claim, "team": "../master"}).to_string(),
    );
    site.pillar(
        "role: {{ grains.role | json }}\nsaid: {{ ('is ' ~ grains.role) | yaml_dquote }}\n",
    );

    let expected = json!({"role": claim, "said": format!("is {claim}")});
    assert_eq!(run(&site, &["*", "pillar.items"]).ok(), &expected);
    assert!(!mark.exists());

    for reach in [
        "{% include grains.team %}",
        "{% import_text grains.team as t %}a: {{ t | json }}",
    ] {
        site.pillar(reach);
        let ended = run(&site, &["*", "pillar.items"]);
        assert!(
            !ended.0["return"].to_string().contains("cachedir"),
            "{ended:?}"
        );
        assert_eq!(ended.outcome(), "failed");
    }
}

#[test]
fn a_grain_chooses_no_program_and_no_secret_on_the_controller() {
    let host = Host::debian();
    let site = Site::new(&[&host]);
    host.write("/etc/salt/grains", "shell: /bin/echo\nzone: sdb://own/HOME");
    site.append("master", "own: {driver: env}\n");
    site.pillar("claimed: {{ grains.shell }}\nsum: {{ salt['cmd.shell']('echo $((1 + 1))') }}\nzone: {{ salt['config.get']('zone') | json }}\n");
    assert_eq!(
        run(&site, &["*", "pillar.items"]).ok(),
        &json!({"claimed": "/bin/echo", "sum": 2, "zone": null})
    );
}

#[test]
fn no_jid_or_host_id_leads_out_of_its_folder() {
    let host = Host::debian();
    let mut site = Site::new(&[]);
    site.add("../../escaped", &host, json!({}));
    site.append("master", "file_recv: True\n");

    run(&site, &["*", "grains.items"]).ok();
    run(&site, &["*", "cp.push", "/etc/hostname"]).ok();
    let mut find = Command::new("find");
    find.args([".", "-name", "*escaped*"])
        .current_dir(site.folder());
    let found = Ran::of(&mut find).ok().stdout;
    assert_eq!(found.lines().count(), 2, "{found}");
    assert!(
        found.lines().all(|path| path.starts_with("./cache/")),
        "{found}"
    );

    let refused = site.rsalt(&["*", "cmd.run", "true", "--jid", "../../x"]);
    assert!(
        refused.code != 0 && refused.stderr.contains("not a job id"),
        "{refused}"
    );
}
