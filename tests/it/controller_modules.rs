//! Custom wrappers and `master_tops`, which run on the controller. The hosts have no Python.

use rsalt_testkit::{Host, Site};
use serde_json::json;

use crate::file_scope::{assert_host_has_nothing_unused, write_all};
use crate::outcome::run;

const WRAPPER: &str = r#"
import os

def __virtual__():
    return "site"

def facts(key):
    return [__grains__.value()["id"], __pillar__[key], os.path.isdir(__opts__["cachedir"])]

def deliver(name):
    __salt__["cp.get_file"]("salt://files/" + name, "/tmp/" + name)
    return __salt__.cmd.run("cat /tmp/" + name)

def mark(name):
    with open(os.path.join(__opts__["cachedir"], name), "a") as file:
        file.write("x")
    return name

def careless():
    return "went on after %s" % __salt__["cmd.run"]("exit 3")

def careful():
    try:
        return careless()
    except Exception:
        return "caught"
"#;

#[test]
fn a_wrapper_runs_on_the_controller_and_calls_its_host() {
    let host = Host::busybox();
    let site = Site::new(&[&host]);
    site.pillar("word: hello");
    let files = [
        ("_wrapper/mine.py", WRAPPER),
        ("files/a", "sent"),
        ("files/b", "unused"),
    ];
    write_all(&site, &files);
    let call = |args: &[&str]| run(&site, &[&["*"], args].concat());
    let facts = json!([host.name(), "hello", true]);
    assert_eq!(call(&["site.facts", "word"]).ok(), &facts);
    assert_eq!(call(&["site.deliver", "a"]).ok(), "sent");
    assert_eq!(call(&["site.careful"]).ok(), "caught");
    call(&["site.careless"]).is("failed", "non-zero exit code");
    call(&["site.mark", "dry", "test=True"]).is("failed", "no dry run");
    call(&["--no-bridge", "site.mark", "dry"]).is("failed", "forbids");
    assert!(!site.path("cache/dry").exists());

    call(&["site.mark", "once"]).ok();
    assert_eq!(std::fs::read(site.path("cache/once")).unwrap(), b"x");
    assert_host_has_nothing_unused(&host);
    assert_eq!(
        host.run("grep -rl careless /var/lib/rsalt/files-2").stdout,
        ""
    );
}

#[test]
fn only_the_jobs_own_templates_can_call_a_wrapper() {
    let host = Host::busybox();
    let site = Site::new(&[&host]);
    let folder = site.path("extensions");
    site.append(
        "master",
        &format!("extension_modules: {}\n", folder.display()),
    );
    site.write("extensions/wrapper/mine.py", WRAPPER);
    let sls = "include: [{{ salt.site.mark(salt['site.deliver']('a')) }}]";
    let files = [
        ("app.sls", sls),
        ("files/a", "sent"),
        ("sent.sls", "reached: test.nop"),
    ];
    write_all(&site, &files);
    run(&site, &["*", "state.apply", "app"]).is("ok", "reached");
    assert_eq!(std::fs::read(site.path("cache/sent")).unwrap(), b"x");

    host.write("/tmp/own.sls", "{{ salt.site.mark('own') }}: test.nop");
    run(&site, &["*", "state.template", "/tmp/own"]).is("failed", "the controller refuses");
    assert!(!site.path("cache/own").exists());
}

#[test]
fn master_tops_add_to_the_top_file() {
    let host = Host::busybox();
    let site = Site::new(&[&host]);
    let classifier = site.path("classify");
    site.write("classify", "echo \"classes: {$1: , common: }\"");
    let setting = format!("{{ext_nodes: sh {}, by_grain: True}}", classifier.display());
    site.append("master", &format!("master_tops: {setting}\n"));
    let module = "def top(opts, grains):\n    return {'base': [grains['kernel'].lower()]}\n";
    let own = format!("{}.sls", host.name());
    let files = [
        ("_tops/by_grain.py", module),
        ("top.sls", "base: {'*': [common]}"),
        ("common.sls", "common: test.nop"),
        ("linux.sls", "linux: test.nop"),
        (&own, "own: test.nop"),
        ("other.sls", "unused: test.nop"),
    ];
    write_all(&site, &files);
    let shown = || run(&site, &["*", "state.show_top"]).ok()["base"].clone();
    assert_eq!(shown(), json!(["common", host.name(), "linux"]));
    let ran = run(&site, &["*", "state.apply"]);
    assert_eq!(ran.ok().as_object().unwrap().len(), 3);
    assert_host_has_nothing_unused(&host);
    site.append("master", "master_tops_first: True\n");
    assert_eq!(shown(), json!([host.name(), "common", "linux"]));

    site.write("classify", "echo the database is down >&2; exit 1");
    let ran = site.rsalt(&["*", "state.apply"]).exits(20);
    assert!(ran.stderr.contains("the database is down"), "{ran}");
    assert!(!ran.stdout.contains("database"), "{ran}");
}
