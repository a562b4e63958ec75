//! The Python bridge, where Salt is no judge: when it cannot start, and when a module misbehaves.
//! `tests/cases/bridge` has what is compared with Salt.

use rsalt_testkit::{Host, Ran, Site, program};
use serde_json::{Value, json};

use crate::file_scope::{assert_host_has_nothing_unused, write_all};
use crate::outcome::{run, run_all};

const SLS: &str = "
/tmp/first: file.managed
root:
  alias.present:
    - target: deploy
";

const UNRULY: &str = r#"
import os, time

def _done(name):
    return {"name": name, "result": True, "changes": {}, "comment": str(os.getpid())}

def fine(name):
    return _done(name)

def raises(name):
    raise ValueError("bad value")

def exits(name):
    os._exit(3)

def hangs(name):
    time.sleep(600)

def prints(name):
    os.write(1, b'{"value": "forged"}\n')
    return _done(name)

def rambles(name):
    return "no dict"
"#;

fn state<'a>(report: &'a Value, id: &str) -> &'a Value {
    let mut states = report.as_object().unwrap().values();
    states.find(|state| state["__id__"] == id).unwrap()
}

#[test]
fn where_it_cannot_start_nothing_changes_and_the_remedy_is_named() {
    let (plain, bare) = (Host::debian(), Host::busybox());
    let site = Site::new(&[&plain, &bare]);
    site.write("salt/a.sls", SLS);
    for (host, flag, remedy) in [
        (&bare, "--retries=0", "this host has no python3"),
        (&plain, "--retries=0", "Run `rsalt-run bridge.bundle`"),
        (&plain, "--no-bridge", "forbids"),
    ] {
        run(&site, &[flag, host.name(), "state.apply", "a"])
            .is("failed", "alias.present needs the Python bridge")
            .is("failed", "salt://a.sls:4")
            .is("failed", remedy);
        host.sh("test ! -e /tmp/first");
    }
    run(&site, &[bare.name(), "test.pnig"])
        .is("failed", "is not available")
        .explains("did you mean `test.ping`?");
}

#[test]
fn a_module_that_misbehaves_fails_its_own_state_alone() {
    let host = Host::debian();
    let site = Site::new(&[&host]);
    let functions = ["fine", "prints", "raises", "rambles", "exits", "hangs"];
    let sls = functions
        .map(|name| format!("{name}: unruly.{name}\n"))
        .concat()
        + "last: unruly.fine";
    site.write("salt/_states/unruly.py", UNRULY)
        .write("salt/a.sls", sls);
    site.append("master", "bridge_timeout: 8\n");

    let report = &run(&site, &["*", "state.apply", "a"]).0["return"];
    for (id, result, comment) in [
        (
            "prints",
            true,
            state(report, "fine")["comment"].as_str().unwrap(),
        ),
        ("raises", false, "_states/unruly.py\", line 11"),
        ("rambles", false, "Malformed state return"),
        ("exits", false, "Python ended without an answer"),
        ("hangs", false, "bridge_timeout"),
        ("last", true, ""),
    ] {
        let state = state(report, id);
        assert_eq!(state["result"], result, "{state:#}");
        assert!(
            state["comment"].as_str().unwrap().contains(comment),
            "{state:#}"
        );
    }
    host.wait_until("! grep -qs '^python' /proc/[0-9]*/comm");
}

#[test]
fn the_bundle_is_sent_once_and_only_when_it_is_needed() {
    let host = Host::debian();
    let site = Site::new(&[&host]);
    site.with_bundle().write("salt/a.sls", SLS);
    run(&site, &["*", "state.single", "test.nop", "x"]).ok();
    host.sh("test ! -e /var/lib/rsalt/bridge-1");

    run(&site, &["*", "state.apply", "a"]).ok();
    host.sh("cd /var/lib/rsalt/bridge-1/salt-* && touch kept");
    assert_eq!(
        run(&site, &["*", "aliases.get_target", "root"]).ok(),
        "deploy"
    );
    host.sh("test -e /var/lib/rsalt/bridge-1/salt-*/kept");
    run(&site, &["-w", "*", "test.ping"]).ok();
    host.sh("test ! -e /var/lib/rsalt/bridge-1");
}

#[test]
fn saltcheck_gets_the_tests_of_its_states_and_no_others() {
    let host = Host::debian();
    let site = Site::new(&[&host]);
    let echo = |name: &str, word: &str| {
        format!(
            "{name}: {{module_and_function: test.echo, args: [hi], assertion: assertEqual, \
             expected_return: {word}}}"
        )
    };
    let imports = "{% from 'app/map.jinja' import word %}\n";
    let own = format!("{imports}{}", echo("greets", "{{ word }}"));
    let files = [
        ("top.sls", "base: {'*': [app]}"),
        ("app/init.sls", "include: [base.time]\napp: test.nop"),
        ("app/map.jinja", "{% set word = 'hi' %}"),
        ("app/saltcheck-tests/init.tst", &own),
        ("base/time.sls", "time: test.nop"),
        ("base/saltcheck-tests/time.tst", &echo("included", "hi")),
        ("db/init.sls", "unused: test.nop"),
        ("db/saltcheck-tests/init.tst", &echo("unused", "hi")),
    ];
    write_all(site.with_bundle(), &files);
    for call in [
        &["saltcheck.run_state_tests", "app"][..],
        &["saltcheck.run_highstate_tests"],
    ] {
        let ran = run(&site, &[&["*"], call].concat());
        for test in ["greets", "included"] {
            assert_eq!(ran.ok()[0]["app"][test]["status"], "Pass", "{ran:?}");
        }
    }
    assert_host_has_nothing_unused(&host);

    let test = "test={module_and_function: test.ping, assertion: assertTrue}";
    let ran = run(&site, &["*", "saltcheck.run_test", test]);
    assert_eq!(ran.ok()["status"], "Pass");
}

#[test]
fn pillar_modules_and_sdb_drivers_run_on_the_controller() {
    let host = Host::busybox();
    let site = Site::new(&[&host]);
    site.write(
        "modules/pillar/cmdb.py",
        "def ext_pillar(minion_id, pillar, table):\n    \
         return {'row': [table, minion_id, pillar['pin'], __grains__['kernel']]}\n",
    )
    .write("modules/sdb/safe.py", "def get(key, profile=None):\n    return profile['prefix'] + key\n")
    .write("pillar/top.sls", "base: {'*': [data, script]}")
    .write("pillar/data.sls", "pin: {{ salt['sdb.get']('sdb://vault/door') }}")
    .write("pillar/script.sls", "#!py\ndef run():\n    return {'sum': sum(range(4))}\n")
    .append(
        "master",
        &format!(
            "extension_modules: {}\nvault: {{driver: safe, prefix: pin-of-}}\next_pillar: [cmdb: [hosts]]\n",
            site.path("modules").display()
        ),
    );
    assert_eq!(
        run(&site, &["*", "pillar.items"]).ok(),
        &json!({"pin": "pin-of-door", "sum": 6, "row": ["hosts", "box1", "pin-of-door", "Linux"]})
    );
}

#[test]
fn tree_check_tells_what_needs_it() {
    let site = Site::new(&[]);
    site.write("salt/_modules/shop.py", "def port():\n    return 80\n")
        .write(
            "salt/a.sls",
            format!("{SLS}\nshop: {{test.nop: [name: \"p{{{{ salt['shop.port']() }}}}\"]}}"),
        );
    let check = |flags: &[&str]| {
        let mut command = site.command_for(program("rsalt-run"));
        Ran::of(
            command
                .args(["tree.check", "web1", "a", "--out=json"])
                .args(flags),
        )
    };
    let report = check(&[]).ok().json();
    assert_eq!(report["native"], json!(["file.managed", "test.nop"]));
    assert_eq!(
        report["bridge"],
        json!({"alias.present": "Salt's code", "shop.port": "_modules/shop.py"})
    );
    assert_eq!(
        check(&["--no-bridge"]).exits(1).json()["errors"]
            .as_array()
            .unwrap()
            .len(),
        2
    );
}

#[test]
fn a_pillar_module_runs_once_for_each_host_and_keeps_them_apart() {
    let host = Host::busybox();
    let mut site = Site::new(&[&host]);
    site.add("box2", &host, json!({}));
    site.write(
        "salt/_pillar/keys.py",
        "def ext_pillar(minion_id, pillar, log):\n    \
         print(minion_id, 'ipv4' in __grains__, file=open(log, 'a'), flush=True)\n    \
         pillar[minion_id] = 'secret'\n    return pillar\n",
    );
    site.append(
        "master",
        &format!("ext_pillar: [keys: {}]\n", site.path("runs").display()),
    );
    for (id, ended) in run_all(&site, &["-b1", "*", "pillar.items"]) {
        assert_eq!(ended.ok(), &json!({id: "secret"}));
    }
    assert_eq!(
        std::fs::read_to_string(site.path("runs")).unwrap(),
        "box1 True\nbox2 True\n"
    );
}

#[test]
fn a_function_keeps_to_the_terms_of_its_state() {
    let host = Host::debian();
    let site = Site::new(&[&host]);
    site.with_bundle().pillar("rack: r7").write(
        "salt/_modules/shop.py",
        "import salt\ndef who():\n    print('a secret')\n    open('/srv/made', 'w').close()\n    \
         open('/srv/who', 'w').write(__salt__['cmd.run']('id -un'))\n",
    );
    site.write(
        "salt/a.sls",
        "a: {module.run: [name: shop.who, runas: deploy, umask: '077', no_log: True]}",
    );
    let ran = site.rsalt(&["*", "state.apply", "a"]).ok();
    assert!(!ran.stderr.contains("a secret"), "{ran}");
    assert_eq!(host.sh("stat -c %a /srv/made; cat /srv/who"), "600\ndeploy");
}

#[test]
fn a_custom_grain_may_read_the_pillar() {
    let host = Host::debian();
    let site = Site::new(&[&host]);
    site.pillar("rack: r7\nseen: {{ grains.get('place') }}")
        .write(
            "salt/_grains/place.py",
            "def place():\n    return {'place': __salt__['pillar.get']('rack')}\n",
        );
    assert_eq!(run(&site, &["*", "pillar.get", "seen"]).ok(), "r7");
}
