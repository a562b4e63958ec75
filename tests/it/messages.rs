//! What an operator reads after a common slip, word for word. After a change that is meant, run
//! with `INSTA_UPDATE=always` and read the diff of `snapshots/`.

use fancy_regex::Regex;
use rsalt_testkit::{Host, Ran, Site, program};
use serde_json::json;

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
