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
