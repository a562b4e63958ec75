//! What passes a limit fails, and says so.

use rsalt_testkit::{Host, Kind, Site};
use serde_json::Value;

fn apply(site: &Site, sls: &str) -> Value {
    site.write("salt/case.sls", sls);
    let ran = site.rsalt(&["web1", "state.apply", "case", "--out", "json"]);
    ran.json()["web1"].take()
}

fn only_state(report: &Value) -> &Value {
    let states = Vec::from_iter(report.as_object().unwrap().values());
    assert_eq!(states.len(), 1, "{report}");
    states[0]
}

#[test]
fn cut_output_never_becomes_a_file() {
    let host = Host::builder(Kind::BusyBox).name("web1").start();
    let site = Site::new(&[&host]);
    host.sh("head -c 17000000 /dev/zero | tr '\\0' x >/tmp/large");
    let cause = "The command printed more than 16 MiB";

    let slot = "/tmp/copy: {file.managed: [contents: '__slot__:salt:cmd.run(\"cat /tmp/large\")']}";
    let report = apply(&site, slot);
    assert_eq!(only_state(&report)["result"], false);
    assert!(report.to_string().contains(cause), "{report}");

    site.write("salt/copy.j2", "{{ salt['cmd.run']('cat /tmp/large') }}");
    let template = "/tmp/copy: {file.managed: [source: 'salt://copy.j2', template: jinja]}";
    let report = apply(&site, template);
    assert_eq!(only_state(&report)["result"], false);
    assert!(report.to_string().contains(cause), "{report}");
    host.sh("test ! -e /tmp/copy");

    let status = "'{{ salt['cmd.retcode']('cat /tmp/large') }}': test.nop";
    assert_eq!(only_state(&apply(&site, status))["name"], "0");
}

#[test]
fn a_nested_run_that_cannot_start_fails_the_runs_around_it() {
    let host = Host::builder(Kind::BusyBox).name("web1").start();
    let site = Site::new(&[&host]);
    for call in ["state.apply: [case]", "name: state.apply, mods: case"] {
        let report = apply(&site, &format!("again: {{module.run: [{call}]}}"));
        assert_eq!(only_state(&report)["result"], false, "{report}");
        assert!(
            report.to_string().contains("nested more than 16 deep"),
            "{report}"
        );
    }
    let report = apply(&site, "other: {module.run: [state.apply: [missing]]}");
    let comment = only_state(&report)["comment"].as_str().unwrap();
    assert!(
        comment.contains("No matching sls found for 'missing'"),
        "{report}"
    );
    assert_eq!(only_state(&report)["result"], false);
}

#[test]
fn data_that_shares_its_parts_is_compared_by_its_size_in_memory() {
    let host = Host::builder(Kind::BusyBox).name("web1").start();
    let site = Site::new(&[&host]);
    let sls = "
{% set it = namespace(a=[1], b=[1], c=[2], d={}, e={}) %}
{% for _ in range(60) %}
{% set it.a = [it.a, it.a] %}{% set it.b = [it.b, it.b] %}{% set it.c = [it.b, it.c] %}
{% set it.d = dict(l=it.d, r=it.d) %}{% set it.e = dict(l=it.e, r=it.e) %}
{% endfor %}
'{{ it.a == it.b }} {{ it.a == it.c }} {{ it.a in [it.c, it.b] }} {{ salt.slsutil.merge(it.d, it.e) == it.d }}':
  test.nop: [name: {{ '😀' | tojson }}]";
    let report = apply(&site, sls);
    assert_eq!(only_state(&report)["__id__"], "True False True True");
    assert_eq!(only_state(&report)["name"], "😀");
}
