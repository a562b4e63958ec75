//! `cp.*`: cached files under their own names, and sources that are missing.

use rsalt_testkit::{Host, Site};
use serde_json::json;

use crate::file_scope::{assert_host_has_nothing_unused, write_all};
use crate::outcome::run;

const NAMED: &str = "/var/lib/rsalt/named-1";

#[test]
fn a_cached_file_has_its_name_and_follows_the_tree() {
    let host = Host::busybox();
    let site = Site::new(&[&host]);
    let files = [
        ("app/run.sh", "one"),
        ("app/lib/text", "{{ word }}"),
        ("other", "unused"),
    ];
    write_all(&site, &files);
    let call = |args: &[&str]| run(&site, &[&["*"], args].concat()).ok().clone();
    let script = format!("{NAMED}/files/base/app/run.sh");

    assert_eq!(call(&["cp.cache_dest", "salt://app/run.sh"]), script);
    assert_eq!(call(&["cp.is_cached", "salt://app/run.sh"]), "");
    assert_eq!(call(&["cp.cache_file", "salt://app/run.sh"]), script);
    assert_eq!(call(&["cp.is_cached", "salt://app/run.sh"]), script);
    assert_eq!(call(&["cp.convert_cache_path", &script]), script);
    assert_eq!(call(&["cp.is_cached", "/etc/passwd"]), "");

    host.sh(&format!("echo spoilt >> {script}"));
    call(&["cp.cache_file", "salt://app/run.sh"]);
    assert_eq!(host.read(&script), "one");
    site.write("salt/app/run.sh", "two");
    let text = format!("{NAMED}/files/base/app/lib/text");
    assert_eq!(call(&["cp.cache_dir", "salt://app"]), json!([text, script]));
    assert_eq!(host.read(&script), "two");

    let rendered = call(&["cp.get_template", "salt://app/lib/text", "", "word=hi"]);
    assert_eq!(rendered, format!("{NAMED}/extrn_files/base/app/lib/text"));
    assert_eq!(host.read(rendered.as_str().unwrap()), "hi");
    assert_eq!(host.read(&text), "{{ word }}");

    std::fs::remove_dir_all(site.path("salt/app")).unwrap();
    site.write("salt/app", "a file by now");
    let path = call(&["cp.cache_file", "salt://app"]);
    assert_eq!(host.read(path.as_str().unwrap()), "a file by now");

    run(&site, &["*", "cp.cache_dest", "salt://../../x"]).is("failed", "outside the cache");
    assert_host_has_nothing_unused(&host);
    run(&site, &["--wipe", "*", "test.ping"]).ok();
    host.wait_until(&format!("test ! -e {NAMED}"));
}

#[test]
fn a_name_goes_with_the_file_that_the_cache_drops() {
    let host = Host::busybox();
    let site = Site::new(&[&host]);
    write_all(&site, &[("old", "old"), ("new", "new")]);
    run(&site, &["*", "cp.cache_file", "salt://old"]).ok();
    host.sh(&format!("touch -t 200001010000 {NAMED}/files/base/old"));
    run(&site, &["*", "cp.cache_file", "salt://new"]).ok();
    assert_eq!(host.sh(&format!("ls {NAMED}/files/base")), "new\n");
}

#[test]
fn a_missing_source_has_salts_answer_and_a_warning() {
    let host = Host::busybox();
    let site = Site::new(&[&host]);
    for (call, answer) in [
        (["cp.get_file", "salt://gone", "/tmp/a"], json!("")),
        (["cp.get_template", "salt://gone", "/tmp/a"], json!("")),
        (["cp.get_url", "salt://gone", "/tmp/a"], json!(false)),
        (["cp.cache_file", "salt://gone", "base"], json!(false)),
        (["cp.get_dir", "salt://gone", ""], json!([])),
    ] {
        let ran = site
            .rsalt(&[&["--out", "json", "*"], &call[..]].concat())
            .ok();
        assert_eq!(ran.json()[host.name()], answer, "{call:?}");
        assert!(ran.stderr.contains("salt://gone"), "{ran}");
    }
}

#[test]
fn a_script_is_rendered_with_the_pillar_of_its_call() {
    let host = Host::busybox();
    let site = Site::new(&[&host]);
    site.pillar("{part: a, kept: k}");
    let script = "echo {{ pillar.kept }} {% include 'parts/' ~ pillar.part %}";
    let files = [("run", script), ("parts/a", "unused"), ("parts/b", "bee")];
    write_all(&site, &files);
    let call = ["*", "cmd.script", "salt://run", "template=jinja"];
    let ran = run(&site, &[&call[..], &["pillar={part: b}"]].concat());
    assert_eq!(ran.ok()["stdout"], "k bee");
}
