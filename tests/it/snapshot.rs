//! All hosts of a job get the tree and the pillar as they were when it began.

use std::fs;
use std::process::Stdio;

use rsalt_testkit::{Host, Kind, Site};

const SLS: &str = "
wait:
  cmd.run:
    - name: touch /tmp/waiting; until [ -e /tmp/go ]; do sleep 0.02; done
/tmp/got/small:
  file.managed: [source: 'salt://small', makedirs: True]
/tmp/got/large:
  file.managed: [source: 'salt://large']
/tmp/got/values:
  file.managed:
    - contents: VERSION {{ pillar.common }} {{ pillar.own }} {{ pillar.stacked }} {{ pillar.filed }}
";

fn write_version(site: &Site, version: &str) {
    site.write("salt/app.sls", SLS.replace("VERSION", version));
    site.write("salt/small", version);
    site.write("salt/large", version.repeat(400_000));
    site.write("pillar/common.sls", format!("common: {version}"));
    for id in ["web1", "web2"] {
        site.write(&format!("pillar/{id}.sls"), format!("own: {version}"));
        site.write(&format!("stack/{id}.yml"), format!("stacked: {version}"));
        site.write(&format!("filed/hosts/{id}/filed"), version);
    }
}

#[test]
fn an_edit_during_a_rollout_reaches_none_of_its_hosts() {
    let hosts = ["web1", "web2"].map(|name| Host::builder(Kind::BusyBox).name(name).start());
    let site = Site::new(&[&hosts[0], &hosts[1]]);
    let (stack, filed) = (site.path("stack/stack.cfg"), site.path("filed"));
    let externals =
        format!("ext_pillar:\n  - stack: {stack:?}\n  - file_tree: {{root_dir: {filed:?}}}\n");
    site.append("master", &externals);
    site.write("stack/stack.cfg", "{{ minion_id }}.yml");
    site.write(
        "pillar/top.sls",
        "base: {'*': [common], web1: [web1], web2: [web2]}",
    );
    write_version(&site, "one");
    let got = |host: &Host| host.sh("cd /tmp/got; cat values small; tail -c 3 large; wc -c <large");

    let mut rollout = site.command();
    rollout.args(["-b", "1", "*", "state.apply", "app"]);
    let rollout = rollout.stdout(Stdio::piped()).spawn().unwrap();
    hosts[0].wait_until("test -e /tmp/waiting");
    write_version(&site, "two");
    fs::remove_file(site.path("salt/small")).unwrap();
    for host in &hosts {
        host.sh("touch /tmp/go");
    }
    let ended = rollout.wait_with_output().unwrap();
    assert!(
        ended.status.success(),
        "{}",
        String::from_utf8_lossy(&ended.stdout)
    );
    for host in &hosts {
        assert_eq!(got(host), "one one one one one\noneone1200000\n");
    }

    write_version(&site, "six");
    site.rsalt(&["web2", "state.apply", "app"]).ok();
    assert_eq!(got(&hosts[1]), "six six six six six\nsixsix1200000\n");
}
