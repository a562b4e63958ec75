//! All hosts of a job get the tree and the pillar as they were when it began.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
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

#[test]
fn an_odd_name_is_served_or_refused_and_never_cleaned_away() {
    let host = Host::builder(Kind::BusyBox).name("web1").start();
    let site = Site::new(&[&host]);
    site.write(
        "salt/app.sls",
        "/tmp/app: {file.recurse: [source: 'salt://files', clean: True]}",
    );
    site.write("salt/files/why?#.txt", "because");
    site.rsalt(&["web1", "state.apply", "app"]).ok();
    site.rsalt(&["web1", "cp.get_file", "salt://files/why?#.txt", "/tmp/"])
        .ok();
    assert_eq!(
        host.sh("cat '/tmp/app/why?#.txt' '/tmp/why?#.txt'"),
        "becausebecause"
    );

    let latin1 = OsStr::from_bytes(b"caf\xe9");
    fs::write(site.path("salt/files").join(latin1), "new").unwrap();
    fs::write(host.path("/tmp/app").join(latin1), "old").unwrap();
    let calls: [&[&str]; 2] = [
        &["state.apply", "app"],
        &["cp.get_dir", "salt://files", "/tmp/copy"],
    ];
    for call in calls {
        let ran = site.rsalt(&[&["web1"], call].concat()).exits(20);
        assert!(
            ran.stdout.contains("is not UTF-8; rename it"),
            "{}",
            ran.stdout
        );
    }
    assert_eq!(host.sh("cat /tmp/app/caf*"), "old");
}

#[test]
fn all_hosts_get_one_version_of_the_pre_flight_script() {
    let hosts = ["web1", "web2"].map(|name| Host::builder(Kind::BusyBox).name(name).start());
    let mut site = Site::new(&[]);
    let keys = serde_json::json!({"ssh_pre_flight": site.path("ready.sh")});
    for host in &hosts {
        site.add(host.name(), host, keys.clone());
    }
    let script = "echo one >/tmp/ready; until [ -e /tmp/go ]; do sleep 0.02; done";
    site.write("ready.sh", script);
    let mut rollout = site.command();
    rollout.args(["--pre-flight", "-b", "1", "*", "test.ping"]);
    let mut rollout = rollout.stdout(Stdio::null()).spawn().unwrap();
    hosts[0].wait_until("test -s /tmp/ready");
    site.write("ready.sh", script.replace("one", "two"));
    for host in &hosts {
        host.sh("touch /tmp/go");
    }
    assert!(rollout.wait().unwrap().success());
    assert_eq!(hosts[1].read("/tmp/ready"), "one\n");
}
