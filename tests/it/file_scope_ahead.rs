//! A host has its templates' imports before any state runs, and can get the rest from any controller.

use rsalt_testkit::{Host, Site};

use crate::file_scope::{assert_host_has_nothing_unused, write_all};
use crate::jobs::runner;
use crate::outcome::{run, start};

const JID: &str = "1";
const APP: &str = "
wait: {cmd.run: [name: 'touch /tmp/begun; until [ -e /tmp/go ]; do sleep 0.1; done']}
/tmp/out: {file.managed: [source: salt://conf, template: jinja]}";

/// Leaves the host at work on `app`, with no controller.
fn lose_the_controller(host: &Host, site: &Site) {
    let mut job = start(site, &["--jid", JID, "*", "state.apply", "app"]);
    host.wait_until("test -e /tmp/begun");
    job.kill().unwrap();
    job.wait().unwrap();
    host.sh("touch /tmp/go");
}

#[test]
fn a_template_that_calls_its_host_needs_no_controller_for_its_imports() {
    let host = Host::busybox();
    let site = Site::new(&[&host]);
    site.pillar("has_tls: True");
    let conf = "
{%- set other = 'un' ~ 'used' %}{% set name = other %}
{%- set said = salt['cmd.run']('echo hi') %}
{%- if said is not string %}{% include name %}{% endif %}
{%- if said %}{% set name = 'none' %}{% endif %}
{%- include name ignore missing %}
{%- if 'fqdn' not in grains or not grains.get('fqdn') %}{% include other %}{% endif %}
{%- if not grains.get('fqdn') %}{% include other %}{% endif %}
{%- for line in said.splitlines() %}{{ line }}{% endfor %}
{%- if pillar.has_tls %} {% include 'tls' %}{% else %}{% include other %}{% endif %}";
    let known = conf.replace("{%- include name ignore missing %}", "");
    write_all(
        &site,
        &[
            ("app.sls", APP),
            ("conf", &known),
            ("tls", "tls"),
            ("unused", ""),
        ],
    );
    lose_the_controller(&host, &site);
    host.wait_until("test -e /tmp/out");
    assert_eq!(host.read("/tmp/out"), "hi tls");
    runner(&site, &["jobs.collect", JID]).ok();

    site.write("salt/conf", conf);
    run(&site, &["*", "state.apply", "app"]).ok();
    assert_host_has_nothing_unused(&host);
}

#[test]
fn a_collection_serves_a_name_that_the_host_computes_later() {
    let host = Host::busybox();
    let site = Site::new(&[&host]);
    site.pillar("folder: parts/");
    let conf = "{% include pillar.folder ~ salt['cmd.run']('echo late') %}";
    write_all(
        &site,
        &[
            ("app.sls", APP),
            ("conf", conf),
            ("parts/late", "late"),
            ("parts/unused", ""),
        ],
    );
    lose_the_controller(&host, &site);
    runner(&site, &["jobs.collect", JID]).ok();
    assert_eq!(host.read("/tmp/out"), "late");
    assert_host_has_nothing_unused(&host);
}

#[test]
fn a_template_that_fails_gets_nothing_that_follows() {
    let host = Host::busybox();
    let site = Site::new(&[&host]);
    let conf = "{{ salt['cmd.run']('true') }}
{% if grains.id != 'db1' %}{{ raise('only for db1') }}{% endif %}{% include pillar.name %}";
    site.pillar("name: unused");
    write_all(&site, &[("conf", conf), ("unused", "")]);
    run(&site, &["*", "cp.get_template", "salt://conf", "/tmp/out"]).is("failed", "only for db1");

    // Before the host has its pillar, no branch is taken.
    let conf = "{% if not pillar.get('name') %}{% include 'un' ~ 'used' %}{% endif %}";
    site.write("salt/conf", conf);
    run(&site, &["*", "cp.get_template", "salt://conf", "/tmp/out"]).ok();
    assert_host_has_nothing_unused(&host);
}

#[test]
fn slots_command_lines_and_lists_name_files() {
    let host = Host::busybox();
    let site = Site::new(&[&host]);
    site.pillar("address: salt://parts/a");
    let sls = r#"
/tmp/a: {file.managed: [source: '__slot__:salt:pillar.get(address)']}
/tmp/b: {file.managed: [source: '__slot__:salt:cmd.run("echo salt://parts/") ~ b']}
/tmp/c:
  file.managed:
    - source: salt://conf
    - template: jinja
    - mode: 644
    - context: {part: '__slot__:salt:cmd.run("echo c")'}
line: {cmd.run: [name: "{% raw %}echo {% include 'parts/d' %} >/tmp/d{% endraw %}", template: jinja]}
"#;
    let conf = "{% if mode == '0644' %}{% include 'parts/' ~ part %}{% endif %}";
    write_all(&site, &[("app.sls", sls), ("conf", conf)]);
    for name in ["a", "b", "c", "d", "e", "f", "unused"] {
        site.write(&format!("salt/parts/{name}"), name);
    }
    run(&site, &["*", "state.apply", "app"]).ok();
    assert_eq!(host.sh("cd /tmp && cat a b c d"), "abcd\n");
    let both = "salt://parts/e,salt://parts/f";
    run(&site, &["*", "cp.cache_files", both]).ok();
    assert_host_has_nothing_unused(&host);
}

#[test]
fn a_template_that_python_names_gets_its_computed_imports() {
    let host = Host::debian();
    let site = Site::new(&[&host]);
    let sls = "#!py
def run():
    start = {'source': 'salt://app/os/' + __grains__['kernel']}
    return {
        '/tmp/out': {'file.managed': [{'source': 'salt://app/my conf'}, {'template': 'jinja'}]},
        '/tmp/tree': {'file.recurse': [{'source': 'salt://app/tree/'}]},
    }
";
    write_all(
        &site,
        &[
            ("app/init.sls", sls),
            ("app/my conf", "{% include 'app/os/' ~ grains.kernel %}"),
            ("app/os/Linux", "linux"),
            ("app/os/unused", ""),
            ("app/tree/leaf", "leaf"),
        ],
    );
    run(&site, &["*", "state.apply", "app"]).ok();
    assert_eq!(host.sh("cat /tmp/out /tmp/tree/leaf"), "linuxleaf");
    assert_host_has_nothing_unused(&host);
}
