//! The same commands as `salt-run` was given, with the same answers. `RSALT_RECORD=1` asks it again.

use rsalt_testkit::{Host, Kind, Ran, Salt, repository};
use serde_json::{Value, json};

use super::{run, site_of};

const RECORDING: &str = "tests/it/orchestration/salt-run.json";

const TREE: [(&str, &str); 8] = [
    (
        "app",
        "/tmp/app: {file.managed: [contents: \"{{ pillar.get('v', 1) }}\"]}",
    ),
    (
        "bad",
        "{% if grains.id == 'web1' %}bad: test.fail_without_changes{% else %}good: test.nop{% endif %}",
    ),
    (
        "states",
        "
all: {salt.state: [tgt: 'web*', ssh: True, sls: app, pillar: {v: {{ pillar.get('v', 2) }} }]}
again: {salt.state: [tgt: 'web1,web2', tgt_type: list, ssh: True, sls: [app], pillar: {v: 2}]}
fails: {salt.state: [tgt: 'web*', ssh: True, sls: bad]}
allowed: {salt.state: [tgt: web1, ssh: True, sls: bad, allow_fail: 1]}
spared: {salt.state: [tgt: web1, ssh: True, sls: bad, fail_minions: web1]}
nobody: {salt.state: [tgt: none, ssh: True, sls: app]}
unexpected: {salt.state: [tgt: none, ssh: True, sls: app, expect_minions: False]}
nothing: {salt.state: [tgt: web1, ssh: True]}
miscounted: {salt.state: [tgt: web1, ssh: True, sls: app, allow_fail: some]}
tried: {salt.state: [tgt: web1, ssh: True, sls: app, test: True, pillar: {v: 9}]}
blocked: {test.nop: [require: [salt: fails]]}
handler: {test.succeed_with_changes: [onfail: [salt: fails]]}
idle: {test.nop: [onchanges: [salt: again]]}
",
    ),
    (
        "functions",
        "
echo: {salt.function: [name: test.echo, tgt: 'web*', ssh: True, arg: [hi]]}
words: {salt.function: [name: cmd.run, tgt: web1, ssh: True, arg: [pwd, cwd=/etc]]}
named: {salt.function: [name: cmd.run, tgt: web1, ssh: True, kwarg: {cmd: pwd, cwd: /etc}]}
exits: {salt.function: [name: cmd.run, tgt: web1, ssh: True, arg: ['echo no; exit 3']]}
nobody: {salt.function: [name: test.ping, tgt: none, ssh: True]}
unless: {salt.function: [name: test.ping, tgt: web1, ssh: True, unless: 'true']}
again: {salt.function: [name: test.ping, tgt: none, ssh: True, retry: {attempts: 2, interval: 0}]}
",
    ),
    (
        "runners",
        "
active: {salt.runner: [name: jobs.lookup_jid, jid: '{{ pillar.jid }}']}
",
    ),
    (
        "waits",
        "wait: {salt.wait_for_event: [name: salt/job/*/ret/*, id_list: [web1], timeout: 1]}",
    ),
    (
        "local",
        "
include: [waits]
'{{ grains.id }} {{ pillar.get(\"v\") }}': test.succeed_with_changes
reacts: {test.nop: [onchanges: [test: ctl*]]}
",
    ),
    (
        "nested",
        "inner: {salt.runner: [name: state.orchestrate, mods: local, exclude: waits]}",
    ),
];

const COMMANDS: [&[&str]; 11] = [
    &["state.orchestrate", "states"],
    &["state.orchestrate", "functions"],
    &[
        "state.orch",
        "functions,runners",
        "test=True",
        "pillar={jid: x}",
    ],
    &["state.orchestrate", "waits"],
    &["state.orchestrate", "waits", "test=True"],
    &[
        "state.orchestrate",
        "local",
        "exclude=waits",
        "pillar={v: 3}",
    ],
    &["state.orchestrate", "nested"],
    &["state.orchestrate", "missing"],
    &["state.orchestrate_show_sls", "nested"],
    &[
        "state.orchestrate_high",
        "{a: {salt: [function, {name: test.ping}, {tgt: web1}, {ssh: True}]}}",
    ],
    &[
        "state.orchestrate_single",
        "salt.function",
        "test.ping",
        "tgt=web2",
        "ssh=True",
    ],
];

/// Salt lists hosts in the order in which they answered.
fn steady(value: &Value) -> Value {
    let Some(entries) = value.as_object() else {
        return value.clone();
    };
    let is_kept = |key: &str| !["start_time", "duration", "__jid__"].contains(&key);
    let entries = entries.iter().filter(|(key, _)| is_kept(key));
    let entry = |(key, it): (&String, &Value)| match it.as_str() {
        Some(text) => (key.clone(), text.replace("web2, web1", "web1, web2").into()),
        None => (key.clone(), steady(it)),
    };
    entries.map(entry).collect()
}

/// Salt prints events before the answer.
fn answer(ran: &Ran) -> Value {
    let documents = serde_json::Deserializer::from_str(&ran.stdout).into_iter::<Value>();
    let last = documents.last().unwrap_or_else(|| panic!("{}", ran.stderr));
    json!({"code": ran.code, "answer": steady(&last.unwrap())})
}

fn play(is_salt: bool) -> Vec<Value> {
    let hosts = ["web1", "web2"].map(|name| Host::builder(Kind::Debian).name(name).start());
    let site = site_of(&hosts);
    site.write("cache/proc/.keep", "");
    for (name, text) in TREE {
        site.write(&format!("salt/{name}.sls"), text);
    }
    let ask = |words: &&[&str]| match is_salt {
        true => Ran::of(
            site.salt_program(Salt::V3008, "salt-run")
                .args(*words)
                .arg("--out=json"),
        ),
        false => run(&site, words),
    };
    COMMANDS.iter().map(|words| answer(&ask(words))).collect()
}

#[test]
fn the_answers_are_salts() {
    let (path, asked) = (repository().join(RECORDING), json!([TREE, COMMANDS]));
    if std::env::var_os("RSALT_RECORD").is_some() {
        let recording = json!({"asked": asked, "answers": play(true)});
        std::fs::write(&path, format!("{recording:#}\n")).unwrap();
    }
    let recording: Value = serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
    assert_eq!(recording["asked"], asked, "record it again");
    for (place, ours) in play(false).iter().enumerate() {
        assert_eq!(*ours, recording["answers"][place], "{:?}", COMMANDS[place]);
    }
}
