//! What an operator reads after a common slip, word for word. After a change that is meant, run
//! with `INSTA_UPDATE=always` and read the diff of `snapshots/`.

use fancy_regex::Regex;
use rsalt_testkit::{Host, Ran, Site, program};
use serde_json::json;

use crate::outcome::run;

/// The commands with all that they print, less what differs from run to run.
fn transcript(site: &Site, commands: &[&str]) -> String {
    let varying = Regex::new(r"\d{20}|\d\d:\d\d:\d\d\.\d+| +[\d.]+ +m?s\b").unwrap();
    let play = |line: &&str| {
        let words = shlex::split(line).unwrap();
        let ran = Ran::of(site.command_for(program(&words[0])).args(&words[1..]));
        format!("$ {line}\n{}{}[{}]\n\n", ran.stdout, ran.stderr, ran.code)
    };
    let text = String::from_iter(commands.iter().map(play));
    let text = text.replace(site.folder().to_str().unwrap(), "SITE");
    varying.replace_all(&text, "…").into_owned()
}

#[test]
fn slips_on_the_command_line() {
    let mut site = Site::new(&[]);
    site.add_entry("down", json!({"host": "127.0.0.1", "port": 1}));
    let printed = transcript(
        &site,
        &[
            "rsalt-ssh dwon test.ping",
            "rsalt-ssh down test.ping --retries 0",
            "rsalt-ssh down test.ping -b some",
            "rsalt-ssh down test.ping --out jsno",
            "rsalt-ssh -C 'down and ( G@os:Debian' test.ping",
            "rsalt-ssh -N nobody test.ping",
            "rsalt-ssh -E 'do(wn' test.ping",
            "rsalt-ssh --retry-failed nothing",
            "rsalt-run jobs.lokup_jid",
            "rsalt-run jobs.report",
            "rsalt-run jobs.report a b c",
        ],
    );
    insta::assert_snapshot!(printed);
}

#[test]
fn slips_in_a_call() {
    let host = Host::debian();
    let printed = transcript(
        &Site::new(&[&host]),
        &[
            "rsalt-ssh web1 test.pnig",
            "rsalt-ssh web1 test.echo",
            "rsalt-ssh web1 test.echo a b",
            "rsalt-ssh web1 test.echo a text=b",
            "rsalt-ssh web1 grains.get key=os defualt=x",
            "rsalt-ssh web1 test.sleep soon",
            "rsalt-ssh web1 cmd.run 'exit 3'",
            "rsalt-ssh web1 state.apply nothing",
            "rsalt-ssh web1 state.apply app tset=True",
        ],
    );
    insta::assert_snapshot!(printed);
}

#[test]
fn slips_in_a_tree() {
    let host = Host::debian();
    let site = Site::new(&[&host]);
    let files = [
        ("yaml", "a:\n  test.nop:\n   - name: b\n  - comment: c\n"),
        ("jinja", "a:\n  test.nop:\n    - name: {{ pillar.prot }}\n"),
        ("function", "/tmp/a:\n  file.manged: []\n"),
        ("twice", "a: test.nop\nb: test.nop\na: test.nop\n"),
        ("include", "include: [yml]\n"),
        (
            "requisite",
            "nginx: test.nop\nb:\n  test.nop:\n    - require:\n      - test: ngnix\n",
        ),
        (
            "circle",
            "a:\n  test.nop:\n    - require: [b]\nb:\n  test.nop:\n    - require: [a]\n",
        ),
        (
            "states",
            "/tmp/a:\n  file.managed:\n    - source: salt://missing\n\
             /tmp/b:\n  file.directory:\n    - mdoe: '0700'\n\
             c:\n  test.nop:\n    - require: [/tmp/a]\n",
        ),
    ];
    let commands = files.map(|(name, text)| {
        site.write(&format!("salt/{name}.sls"), text);
        format!("rsalt-ssh web1 state.apply {name}")
    });
    let printed = transcript(&site, &commands.each_ref().map(String::as_str));
    insta::assert_snapshot!(printed);
}

#[test]
fn a_script_gets_salts_message_and_a_person_gets_the_line() {
    let host = Host::debian();
    let site = Site::new(&[&host]);
    site.write("pillar/top.sls", "base: {'*': [db]}")
        .write("pillar/db.sls", "db_password: correct-horse-9")
        .write("salt/slip.sls", "a: test.nop\nb: {{ grain.os }}\n")
        .write("salt/call.sls", "{{ salt['disk.usage']('z') }}")
        .write(
            "salt/leak.sls",
            "a: {test.nop: [require: ['{{ pillar.db_password }}']]}",
        );
    let slip = run(&site, &["web1", "state.apply", "slip"]);
    assert_eq!(
        slip.0["return"],
        json!(["Rendering SLS 'base:slip' failed: Jinja variable 'grain' is undefined; line 2"])
    );
    slip.explains("--> salt://slip.sls:2:7")
        .explains("did you mean `grains`?");
    let jid = slip.0["jid"].as_str().unwrap();
    let mut runner = site.command_for(program("rsalt-run"));
    let report = Ran::of(runner.args(["jobs.report", jid]));
    assert!(report.stdout.contains("salt://slip.sls:2:7"), "{report}");

    run(&site, &["web1", "state.apply", "call"]).is(
        "failed",
        "failed: Problem running salt function in Jinja template: The command resulted in a \
         non-zero exit code: Error running 'disk.usage': Invalid flag passed to disk.usage",
    );
    let leak = run(&site, &["web1", "state.apply", "leak"]);
    leak.explains("--> salt://leak.sls:1");
    assert!(!leak.0.to_string().contains("horse"), "{:#}", leak.0);

    let touch = run(&site, &["web1", "file.touch", "/no/such/file"]);
    assert_eq!(
        touch.0["return"]["stderr"],
        "Error running 'file.touch': No such file or directory: /no/such/file"
    );

    site.write("pillar/db.sls", "db_password: {{ unset }}");
    let pillar = run(&site, &["web1", "state.apply", "slip"]);
    assert_eq!(
        pillar.0["return"],
        json!([
            "Pillar failed to render with the following messages:",
            "Rendering SLS 'db' failed. Please see master log for details."
        ])
    );
    pillar.explains("pillar://db.sls:1");
}

#[test]
fn a_failed_pre_flight_script_answers_with_its_output() {
    let host = Host::debian();
    let mut site = Site::new(&[]);
    site.write("check.sh", "echo out; echo full >&2; exit 4");
    let script = site.folder().join("check.sh");
    site.add("web1", &host, json!({"ssh_pre_flight": script}));
    let ended = run(&site, &["web1", "test.ping"]);
    ended
        .is("not-connected/pre-flight", "")
        .explains("check.sh exited with 4");
    let answer = &ended.0["return"];
    assert_eq!(
        json!([answer["stdout"], answer["stderr"], answer["retcode"]]),
        json!(["out\n", "full", 4])
    );
}
