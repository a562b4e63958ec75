//! A result of any size arrives with its retcode, and is stored.

use rsalt_testkit::{Host, Site};
use serde_json::Value;

/// The one host's result, read straight from the store, since an unoptimised outputter is slow.
fn stored(site: &Site) -> Value {
    let store = rusqlite::Connection::open(site.path("cache/jobs.sqlite")).unwrap();
    let sql = "SELECT data FROM events JOIN hosts ON result = number WHERE outcome = 'ok'";
    let data: String = store.query_row(sql, [], |row| row.get(0)).unwrap();
    serde_json::from_str::<Value>(&data).unwrap()["HostDone"]["value"].take()
}

#[test]
fn only_the_largest_values_of_a_result_are_cut() {
    let host = Host::debian();
    let site = Site::new(&[&host]);
    site.write(
        "salt/loud.sls",
        r"
{% for number in range(5) %}
loud{{ number }}:
  cmd.run:
    - name: echo first; head -c 14000000 /dev/zero | tr '\0' x; echo; echo last
{% endfor %}
quiet:
  cmd.run:
    - name: seq 1000
",
    );
    let ran = site.rsalt(&["--jid=1", "--out=quiet", "*", "state.apply", "loud"]);
    assert_eq!(ran.code, 0, "{}", ran.stderr);
    assert!(ran.stderr.contains("The result was cut"), "{}", ran.stderr);
    let report = stored(&site);
    let states = report.as_object().unwrap();
    assert_eq!(states.len(), 6);
    for state in states.values() {
        assert_eq!(state["result"], true);
        let lines = Vec::from_iter(state["changes"]["stdout"].as_str().unwrap().lines());
        if state["__id__"] == "quiet" {
            assert_eq!(lines.len(), 1000);
        } else {
            assert_eq!((lines[0], lines[4]), ("first", "last"));
            let cut = 14_000_000 - lines[1].len() - lines[3].len();
            assert_eq!(
                lines[2],
                format!("[{cut} bytes cut: the result was too large]")
            );
        }
    }
}

#[test]
fn a_result_that_is_far_longer_as_json_is_stored() {
    let host = Host::debian();
    let site = Site::new(&[&host]);
    let zeros = "head -c 12000000 /dev/zero";
    let ran = site.rsalt(&["--jid=1", "--out=quiet", "*", "cmd.run", zeros]);
    assert_eq!(ran.ok().stderr, "");
    assert_eq!(stored(&site).as_str().unwrap().len(), 12_000_000);
}
