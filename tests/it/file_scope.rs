//! A host gets the files that its job compiles to, and learns nothing of the others.

use rsalt_testkit::{Gpg, Host, Site};
use rsalt_tree::Digest;
use rsalt_value::{Args, Dict, dict};
use rsalt_wire::{
    Answer, CallId, Claims, FromHost, HostAnswer, PillarQuery, Question, Reply, ToHost,
};
use serde_json::json;

use crate::hostile::{GREET, add_user};
use crate::outcome::run;

/// In the name or the content of each file that no job here uses.
const MARK: &str = "unused";
const REFUSED: &str = "--extra-filerefs";

pub fn write_all(site: &Site, files: &[(&str, &str)]) {
    for (path, text) in files {
        site.write(&format!("salt/{path}"), text);
    }
}

pub fn assert_host_has_nothing_unused(host: &Host) {
    let found = host.run(&format!("grep -rla {MARK} /var/lib/rsalt/files-*"));
    assert_eq!(found.stdout, "");
}

const FORMULA: &[(&str, &str)] = &[
    ("top.sls", "base: {'*': [app], db1: [db]}"),
    ("db/init.sls", "password: unused"),
    ("db/unused.j2", "a template"),
    ("app/map.jinja", "{% import_yaml 'app/defaults.yaml' as app %}"),
    ("app/defaults.yaml", "port: 80"),
    ("app/unused.yaml", "port: 81"),
    ("app/parts/a.sls", "{% from '../map.jinja' import app %}\n/srv/a: {file.managed: [contents: '{{ app.port }}']}"),
    ("app/parts/unused.txt", "no SLS"),
    ("app/files/web1/conf", "{% include 'app/files/head' %} of {{ who }} on {{ grains.fqdn | length > 0 }}"),
    ("app/files/default/conf", "unused"),
    ("app/files/head", "conf"),
    ("app/files/Linux", "by command"),
    ("app/files/Plan9", "unused"),
    ("app/files/by_pillar", "by pillar"),
    ("app/late", "{% include 'app/files/late-' ~ salt['file.read']('/srv/a').strip() %}"),
    ("app/files/late-80", "late"),
    ("app/files/late-81", "unused"),
    ("app/tree/deep/leaf", "{% include 'app/files/head' %}"),
    ("app/tree2/unused", "a neighbour"),
    ("app/homes/ann/unused", "only its folder is listed"),
    ("app/nested.sls", "/srv/nested: {file.managed: [source: salt://app/files/nested]}"),
    ("app/files/nested", "nested"),
    ("app/run.sh", "echo $1 >/srv/script"),
    ("certs/web1.pem", "-----BEGIN PRIVATE KEY-----\nAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA\n-----END PRIVATE KEY-----"),
    ("certs/web2.pem", "unused"),
    ("_pillar/unused.py", "def ext_pillar(): pass"),
    (
        "app/init.sls",
        "
include: [.parts.*]
/srv/conf:
  file.managed:
    - source: [salt://app/files/none/conf, 'salt://app/files/{{ grains.id }}/conf', salt://app/files/default/conf]
    - template: jinja
    - context: {who: web}
/srv/command: {file.managed: [source: 'salt://app/files/{{ salt['cmd.run']('uname') }}']}
/srv/pillar: {file.managed: [source: '{{ pillar.address }}']}
/srv/late: {file.managed: [source: salt://app/late, template: jinja]}
/srv/key: {file.managed: [source: 'salt://{{ slspath }}/../certs/{{ grains.id }}.pem']}
/srv/tree: {file.recurse: [source: salt://app/tree, template: jinja]}
/srv/seen:
  file.managed:
    - contents: {{ salt['cp.list_master_dirs'](prefix='app/homes/a') | join }} {{ salt['slsutil.file_exists']('db/init.sls') }}
inner: {module.run: [state.apply: [app.nested]]}
salt://app/run.sh ran: {cmd.script: [creates: /srv/script]}
",
    ),
];

#[test]
fn a_formula_works_and_leaves_no_trace_of_other_files() {
    let host = Host::debian();
    host.sh("mkdir -p /srv /var/lib/rsalt/files-1 && chmod 700 /var/lib/rsalt && echo unused >/var/lib/rsalt/files-1/old");
    let site = Site::new(&[&host]);
    write_all(&site, FORMULA);
    site.pillar("address: salt://app/files/by_pillar\n");
    site.rsalt(&["*", "state.apply", "-l", "debug"]).ok();
    for (path, text) in [
        ("a", "80"),
        ("conf", "conf of web on True"),
        ("command", "by command"),
        ("pillar", "by pillar"),
        ("late", "late"),
        ("tree/deep/leaf", "conf"),
        ("seen", "app/homes/ann True"),
        ("nested", "nested"),
        ("script", "ran"),
    ] {
        assert_eq!(host.read(&format!("/srv/{path}")).trim(), text);
    }
    assert!(host.read("/srv/key").contains("PRIVATE KEY"));
    assert_host_has_nothing_unused(&host);

    // With no pillar yet there is next to nothing to compile; after it, nothing is.
    site.write("salt/db/init.sls", "password: unused, and changed");
    let again = site.rsalt(&["*", "state.apply", "-l", "debug"]).ok();
    assert_eq!(
        again.stderr.matches("compiling its job").count(),
        1,
        "{again}"
    );
    assert!(!again.stderr.contains("asks for its manifest"), "{again}");

    site.write("salt/app/files/head", "{% include 'app/files/Linux' %}");
    site.rsalt(&["*", "state.apply"]).ok();
    assert_eq!(host.read("/srv/tree/deep/leaf"), "by command");
}

#[test]
fn a_refusal_names_the_file_and_both_ways_out() {
    let host = Host::busybox();
    let site = Site::new(&[&host]);
    write_all(
        &site,
        &[
            (
                "a.sls",
                "/tmp/out: {file.managed: [source: /tmp/template, template: jinja]}",
            ),
            ("lib/part", "the part"),
            ("nginx.sls", ""),
        ],
    );
    // The same for a file that does not exist, so that a host cannot probe.
    for name in ["lib/none", "lib/part"] {
        host.write("/tmp/template", format!("{{% include '{name}' %}}"));
        let refused = run(&site, &["*", "state.apply", "a"]);
        for words in [
            format!("refuses salt://{name}").as_str(),
            REFUSED,
            "file_scope: all",
        ] {
            refused.is("failed", words);
        }
    }
    run(&site, &["*", "state.apply", "ngnix"])
        .is("failed", "No matching sls")
        .explains("did you mean `nginx`");
    assert_eq!(
        host.run("grep -rla nginx /var/lib/rsalt/files-2").stdout,
        ""
    );

    run(
        &site,
        &[
            "*",
            "state.apply",
            "a",
            "--extra-filerefs",
            "salt://x,salt://lib/part",
        ],
    )
    .ok();
    run(
        &site,
        &["*", "state.apply", "a", "extra_filerefs=salt://lib"],
    )
    .ok();
    run(&site, &["*", "state.apply", "a"]).is("failed", REFUSED);
    assert_eq!(
        run(&site, &["*", "cp.get_file_str", "salt://lib/part"]).ok(),
        "the part"
    );
    assert_eq!(
        run(&site, &["*", "cp.list_master", "prefix=lib"]).ok(),
        &json!(["lib/part"])
    );
    site.append("master", "file_scope: all\n");
    run(&site, &["*", "state.apply", "a"]).ok();
}

#[test]
fn a_claimed_name_cannot_climb() {
    let host = Host::busybox();
    let site = Site::new(&[&host]);
    write_all(
        &site,
        &[
            ("roles/web", "of web"),
            ("db/secret", "unused"),
            ("db/init.sls", "# unused"),
            (
                "source.sls",
                "/tmp/out: {file.managed: [source: 'salt://roles/{{ grains.role }}']}",
            ),
            (
                "folder.sls",
                "# ...\n/tmp/all: {file.recurse: [source: 'salt://roles/{{ grains.role }}']}",
            ),
            (
                "imports.sls",
                "{% import_text 'roles/' ~ grains.role as text %}",
            ),
            ("app/init.sls", "include: ['.{{ grains.role }}']"),
        ],
    );
    let apply = |role: &str, sls: &str| {
        host.sh(&format!(
            "mkdir -p /etc/salt && echo 'role: {role}' >/etc/salt/grains"
        ));
        run(&site, &["*", "state.apply", sls])
    };
    apply("web", "source").ok();
    for (role, sls) in [
        ("../db/secret", "source"),
        ("..", "folder"),
        ("../db/secret", "imports"),
        (".db", "app"),
    ] {
        apply(role, sls).is("failed", REFUSED);
    }
    assert_host_has_nothing_unused(&host);
}

#[test]
fn a_job_that_sets_grains_gets_the_files_of_before_and_after() {
    let host = Host::busybox();
    let site = Site::new(&[&host]);
    let sls = "
{% if not grains.get('is_set_up') %}
{% do salt['grains.setval']('is_set_up', True) %}
stage: {grains.present: [value: late]}
/tmp/out: {file.managed: [source: salt://first, template: jinja]}
{% else %}
/tmp/out: {file.managed: [source: salt://second]}
{% endif %}";
    write_all(
        &site,
        &[
            ("a.sls", sls),
            ("first", "{% include 'stages/' ~ grains.stage %}"),
            ("stages/late", "set by a state"),
            ("second", "unused"),
        ],
    );
    site.rsalt(&["*", "state.apply", "a"]).ok();
    assert_eq!(host.read("/tmp/out"), "set by a state");
    assert_host_has_nothing_unused(&host);
}

#[test]
fn python_gets_what_its_text_names() {
    let host = Host::debian();
    let site = Site::new(&[&host]);
    write_all(
        &site,
        &[
            (
                "py.sls",
                "#!py\ndef run():\n    return {'include': ['plain'], '/tmp/py': {'file.managed': [{'source': 'salt://files/py'}]}}\n",
            ),
            (
                "plain.sls",
                "/tmp/plain: {file.managed: [contents: {{ salt['site.read']() }}]}",
            ),
            (
                "_modules/site.py",
                "def read():\n    return __salt__['cp.get_file_str']('salt://files/module')\n",
            ),
            (
                "_modules/idle.py",
                "def read():\n    return __salt__['cp.get_file_str']('salt://files/idle')\n",
            ),
            ("files/py", "by py"),
            ("files/module", "by module"),
            ("files/idle", "unused"),
        ],
    );
    site.rsalt(&["*", "state.apply", "py"]).ok();
    assert_eq!(host.sh("cat /tmp/py /tmp/plain"), "by pyby module\n");
    let idle = Digest::of(b"unused");
    host.sh(&format!("test ! -e /var/lib/rsalt/files-2/{idle}"));
    assert_host_has_nothing_unused(&host);
}

/// Has a mock host ask these, and returns the bytes that it was sent and its answers.
fn ask_as_mock(
    site: &mut Site,
    host: &Host,
    sls: &str,
    questions: Vec<Question>,
) -> (String, Vec<Result<Answer, String>>) {
    let frame = |message: FromHost| rsalt_wire::encode(&message).unwrap();
    let mut asking = frame(FromHost::Started {
        pid: 1,
        recorded: false,
    });
    let last = Question::Push {
        path: "x".to_owned(),
        offset: 0,
        bytes: Vec::new(),
        last: true,
    };
    for (id, question) in (0..).zip(questions.into_iter().chain([last])) {
        asking.extend(frame(FromHost::Ask { id, question }));
    }
    let reply = Reply {
        value: true.into(),
        retcode: 0,
        plan: None,
        details: Vec::new(),
        outputter: None,
        warnings: Vec::new(),
        grains: None,
        journal: None,
        setback: None,
        divergences: Vec::new(),
    };
    host.write("/tmp/asking", asking);
    host.write("/tmp/reply", frame(FromHost::Reply(reply)));
    let script = format!(
        "{GREET}; exec 3<&0; cat <&3 >/tmp/heard & cat /tmp/asking
         until grep -qa file_recv /tmp/heard; do sleep 0.1; done; cat /tmp/reply; kill $!"
    );
    add_user(site, host, "mock", &script);
    run(site, &["mock", "state.apply", sls]).ok();
    let heard = hex::decode(host.sh("od -An -v -tx1 /tmp/heard | tr -d ' \n'")).unwrap();
    let mut frames = heard.as_slice();
    let messages = std::iter::from_fn(|| rsalt_wire::read_frame(&mut frames).ok());
    let answers = Vec::from_iter(messages.filter_map(|message| match message {
        ToHost::Answer { answer, .. } => Some(answer),
        _ => None,
    }));
    (String::from_utf8_lossy(&heard).into_owned(), answers)
}

#[test]
fn a_host_gets_no_more_by_asking() {
    let host = Host::debian();
    let mut site = Site::new(&[]);
    let gpg = Gpg::of(&site);
    let [own, others] = ["own-word", "unused-word"].map(|plain| gpg.encrypt(plain));
    site.write("local", "{% include 'certs/web2.pem' %}");
    let sls = format!(
        "#!jinja|yaml|gpg
include: [python]
{{% do salt['slsutil.renderer']('{}') %}}
cert: {{file.managed: [source: 'salt://certs/{{{{ grains.id }}}}.pem']}}
{{% if pillar.get('is_db') %}}db: {{file.managed: [source: salt://certs/web2.pem]}}{{% endif %}}
word: {{test.nop: [name: {{% if grains.id == 'mock' %}}{own:?}{{% else %}}{others:?}{{% endif %}}]}}
",
        site.path("local").display()
    );
    write_all(
        &site,
        &[
            ("app.sls", &sls),
            ("python.sls", "#!py\ndef run(): return {}"),
            ("certs/mock.pem", "its own"),
            ("certs/web2.pem", "unused"),
            ("unused.sls", ""),
        ],
    );
    let grains = dict! {"id" => "web2"};
    let pillar = |overrides: Option<Dict>| Question::Pillar {
        grains: grains.clone(),
        deferred: Vec::new(),
        query: PillarQuery {
            overrides,
            ..PillarQuery::default()
        },
    };
    let local = Args::new().arg(site.path("local").display().to_string());
    let python = dict! {"name" => "py", "saltenv" => "base", "path" => "python.sls"};
    let source = vec![dict! {"source" => "salt://certs/web2.pem"}];
    let forged = dict! {"include" => vec!["unused"], "x" => dict! {"file.managed" => source}};
    let answers = vec![
        HostAnswer {
            call: CallId::new("slsutil.renderer", &local),
            result: Ok(Dict::new().into()),
        },
        HostAnswer {
            call: CallId::bridge("render", &python),
            result: Ok(forged.into()),
        },
    ];
    let ranges = |content: &[u8], ranges: [_; 2]| Question::Ranges {
        file: Digest::of(content),
        ranges: ranges.into(),
        key: Digest::of(b""),
    };
    let questions = vec![
        pillar(None),
        pillar(Some(dict! {"is_db" => true})),
        Question::WiderManifest(Claims {
            grains: grains.clone(),
            deferred: Vec::new(),
            changed_grains: Some(grains.clone()),
            answers,
        }),
        Question::Files(vec![Digest::of(b"its own")]),
        Question::Files(vec![Digest::of(b"unused")]),
        Question::Decrypt(own),
        Question::Decrypt(others),
        Question::Chunks(Digest::of(b"its own")),
        Question::Chunks(Digest::of(b"unused")),
        ranges(b"its own", [0..1, 2..u64::MAX]),
        ranges(b"unused", [0..1, 2..6]),
        ranges(b"its own", [0..7, 0..7]),
    ];
    let (heard, answers) = ask_as_mock(&mut site, &host, "app", questions);

    let granted = Vec::from_iter(answers.iter().map(Result::is_ok));
    assert_eq!(granted[..7], [true, true, true, true, false, true, false]);
    assert_eq!(granted[7..], [true, false, true, false, false, false]);
    let Ok(Answer::Manifest { manifest, .. }) = &answers[2] else {
        panic!("no manifest came");
    };
    let files = Vec::from_iter(manifest.environments[0].files.keys());
    assert_eq!(files, ["app.sls", "certs/mock.pem", "python.sls"]);
    assert!(heard.contains("its own") && heard.contains("own-word"));
    assert!(
        !heard.contains(MARK) && !heard.contains("web2.pem"),
        "{heard}"
    );
}
