//! One job serves an x86-64 host and an aarch64 one, whose programs run under qemu-user.

use std::process::Command;

use rsalt_testkit::{Host, Kind, Ran, Site, repository};
use serde_json::json;

use crate::outcome::run_all;

/// Since Linux 6.7 each user namespace has a `binfmt_misc` of its own, so this stays in the host.
const EMULATE: &str = "
mkdir /run/binfmt && mount -t binfmt_misc none /run/binfmt
cat /usr/lib/binfmt.d/qemu-aarch64.conf >/run/binfmt/register
for folder in proc sys dev; do mount --rbind /$folder /arm64/$folder; done
usermod --shell /bin/sh root";

const SLS: &str = "
/srv/cpu:
  file.managed:
    - source: salt://cpu.jinja
    - template: jinja
    - mode: '0640'
uname -m >/srv/said:
  cmd.run:
    - onchanges: [/srv/cpu]
";

#[test]
fn each_cpu_gets_its_own_thin_in_one_job() {
    let intel = Host::busybox();
    let arm = Host::builder(Kind::Debian)
        .name("arm1")
        .layer("arm64")
        .sshd_config("ChrootDirectory /arm64")
        .setup(EMULATE)
        .start();
    let site = Site::new(&[&intel, &arm]);
    site.write("salt/cpu.sls", SLS)
        .write("salt/cpu.jinja", "{{ grains.cpuarch }} {{ pillar.word }}\n")
        .pillar("word: {{ grains.cpuarch | upper }}");

    let before = run_all(&site, &["*", "test.ping"]);
    before[intel.name()].ok();
    before["arm1"].is("not-connected/thin", "salt-call-aarch64");

    let thins = site.path(concat!("cache/thins/", env!("CARGO_PKG_VERSION")));
    let mut build = Command::new(repository().join("scripts/build-thin"));
    Ran::of(build.env("PROFILE", "dev").arg("aarch64").arg(thins)).ok();

    for ended in run_all(&site, &["*", "state.apply", "cpu"]).values() {
        ended.ok();
    }
    assert_eq!(
        intel.sh("cat /srv/cpu /srv/said"),
        "x86_64 X86_64\nx86_64\n"
    );
    assert_eq!(
        arm.sh("cd /arm64/srv && cat cpu said && stat -c %a cpu"),
        "aarch64 AARCH64\naarch64\n640\n"
    );
    for ended in run_all(&site, &["*", "state.apply", "cpu"]).values() {
        let mut states = ended.ok().as_object().unwrap().values();
        assert!(
            states.all(|state| state["changes"] == json!({})),
            "{ended:?}"
        );
    }
}
