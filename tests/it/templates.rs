//! What public formulas ask of a host while they render.

use rsalt_testkit::{Host, Site};
use serde_json::json;

#[test]
fn formulas_find_the_settings_and_functions_that_they_probe() {
    let host = Host::debian();
    let site = Site::new(&[&host]);
    site.write(
        "salt/probe.sls",
        r#"
{% set first = salt['dnsutil.serial']('example.org', update=true) %}
{% set second = salt['dnsutil.serial']('example.org', update=true) %}
probe:
  test.nop:
    - caller: {{ [opts['__cli'], opts | traverse('__master_opts__:__cli'), opts['test']] }}
    - providers: {{ [salt['test.provider']('pkg'), salt['test.provider']('none')] }}
    - serials: {{ [first[8:], second | int - first | int, salt['dnsutil.serial']('example.org') == second] }}
    - tools: {{ ['git.clone' in salt, salt['postgres.user_create'] | default(none) is callable] }}
    - year: {{ salt['status.time']('%Y') == salt['cmd.run']('date +%Y') }}
"#,
    );
    let shown = site
        .rsalt(&[
            "web1",
            "state.show_low_sls",
            "probe",
            "--out",
            "json",
            "--static",
        ])
        .ok()
        .json();
    let chunk = &shown["web1"][0];
    assert_eq!(chunk["caller"], json!(["salt-call", "salt-ssh", false]));
    assert_eq!(chunk["providers"], json!(["aptpkg", ""]));
    assert_eq!(chunk["serials"], json!(["01", 1, true]));
    assert_eq!(chunk["tools"], json!([true, false]));
    assert_eq!(chunk["year"], true);
}

#[test]
fn each_render_of_a_template_sees_the_host_and_the_tree_as_they_are_then() {
    let host = Host::debian();
    let site = Site::new(&[&host]);
    site.write(
        "salt/map.jinja",
        "{% set seen = [] %}{% set word = 'old' %}",
    );
    site.write(
        "salt/conf.j2",
        "{% from 'map.jinja' import seen, word %}{% do seen.append(name) %}\
         {{ word }} {{ seen | length }} {{ grains.get('role') }} {{ '/tmp/flag' | is_empty }}\n",
    );
    site.write(
        "salt/twice.sls",
        r#"
{% for turn in ['first', 'second'] %}
/tmp/{{ turn }}:
  file.managed: [source: salt://conf.j2, template: jinja]
/tmp/{{ turn }}-local:
  file.managed: [source: /tmp/local.j2, template: jinja]
between-{{ turn }}:
  grains.present: [name: role, value: web]
  cmd.run:
    - name: echo x > /tmp/flag; echo new > /tmp/local.j2; touch -d @9 /tmp/local.j2
{% endfor %}
"#,
    );
    host.sh("touch /tmp/flag; echo old > /tmp/local.j2; touch -d @9 /tmp/local.j2");
    let apply = || site.rsalt(&["web1", "state.apply", "twice"]).ok();
    apply();
    assert_eq!(
        host.sh("cd /tmp; cat first first-local second second-local"),
        "old 1 None True\nold\nold 1 web False\nnew\n"
    );

    let map = site.path("salt/map.jinja");
    let time = map.metadata().unwrap().modified().unwrap();
    std::fs::write(&map, "{% set seen = [] %}{% set word = 'new' %}").unwrap();
    let file = std::fs::File::open(&map).unwrap();
    file.set_modified(time).unwrap();
    apply();
    assert_eq!(host.read("/tmp/first"), "new 1 web False\n");
}
