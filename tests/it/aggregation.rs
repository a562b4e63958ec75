//! `aggregate`: package states share a transaction, and each still answers for itself.

use rsalt_testkit::{Host, Kind, Site};
use serde_json::json;

use crate::faults::RUNTIMES;
use crate::outcome::{Ended, run};
use crate::packages::{SPIES, apply, apt_host};

fn aggregating(setup: &str) -> (Host, Site) {
    let (host, site) = apt_host(&format!("{SPIES}\n{setup}"));
    site.append("master", "\nstate_aggregate: [pkg]\n");
    (host, site)
}

/// The packages of each change that apt-get was asked for, since the last look.
fn transactions(host: &Host) -> String {
    let calls = host.sh("sed -n 's/^apt-get.* -- //p' /run/calls; : > /run/calls");
    Vec::from_iter(calls.lines()).join(", ")
}

/// Each state that failed or changed, in order, with the keys of its changes.
fn summary(ended: &Ended) -> String {
    let mut states = Vec::from_iter(ended.0["return"].as_object().unwrap().values());
    states.sort_by_key(|it| it["__run_num__"].as_i64());
    let lines = states.into_iter().filter_map(|state| {
        let changes = state["changes"].as_object().unwrap().keys();
        let mut words = Vec::from_iter(changes.map(String::as_str));
        words.sort_unstable();
        words.extend((state["result"] == false).then_some("FAILED"));
        let id = state["__id__"].as_str().unwrap();
        (!words.is_empty()).then(|| format!("{id}: {}", words.join(" ")))
    });
    Vec::from_iter(lines).join(", ")
}

#[test]
fn states_share_a_transaction_and_an_undo_takes_it_back() {
    let (host, site) = aggregating("");
    let sls = "alpha: pkg.installed
/srv/between: file.directory
both: {pkg.installed: [pkgs: [needy, bravo: 1.0-1]]}
tar: pkg.installed
again: {pkg.installed: [name: alpha]}
charlie: pkg.installed
heard: {test.succeed_with_changes: [onchanges: [charlie]]}
unheard: {test.succeed_with_changes: [onchanges: [tar, again]]}
echo >> /run/reloads: {cmd.wait: [watch: [both]]}";
    site.write("salt/case.sls", sls);
    let before = host.sh("dpkg -l | grep ^ii");
    run(&site, &["web1", "state.apply", "case", "test=True"]).ok();
    assert_eq!(transactions(&host), "");

    let ended = run(&site, &["--jid=1", "web1", "state.apply", "case"]);
    ended.is(
        "ok",
        "The following packages were installed/updated: charlie",
    );
    assert_eq!(transactions(&host), "alpha needy bravo=1.0-1 charlie");
    assert_eq!(
        summary(&ended),
        "alpha: alpha extra libneed, /srv/between: /srv/between, both: bravo needy, charlie: charlie, \
         heard: testing, echo >> /run/reloads: pid retcode stderr stdout"
    );
    assert_eq!(summary(&apply(&site, sls)), "");

    run(&site, &["web1", "state.undo", "1"]).ok();
    assert_eq!(host.sh("dpkg -l | grep ^ii"), before);
    assert_eq!(host.read("/run/reloads"), "\n\n");
}

#[test]
fn no_package_comes_ahead_of_what_may_keep_it_back() {
    let (host, site) = aggregating("");
    let sls = "fails: test.fail_without_changes
calm: test.nop
alpha: pkg.installed
bravo: {pkg.installed: [require: [fails]]}
charlie: {pkg.installed: [onchanges: [calm]]}
delta: {pkg.installed: [onfail: [calm]]}
echo: {pkg.installed: [require: [calm]]}
foxtrot: {pkg.installed: [unless: 'true']}
golf: pkg.installed
first: {cmd.run: [name: 'test ! -e /etc/hotel.conf']}
hotel: {pkg.installed: [require: [first]]}
/etc/apt/apt.conf.d/99empty: file.touch
india: pkg.installed
juliet: {pkg.installed: [install_recommends: false]}
kilo: {pkg.installed: [aggregate: false]}
lima: pkg.installed
stop: {test.fail_without_changes: [failhard: true]}
mike: pkg.installed";
    apply(&site, sls).is("failed", "One or more requisite failed");
    assert_eq!(
        transactions(&host),
        "alpha echo, golf, hotel, india, juliet, kilo, lima"
    );
}

#[test]
fn one_bad_package_fails_alone_and_says_why() {
    let (host, site) = aggregating("");
    let states = |names: &str| names.replace(' ', ": pkg.installed\n") + ": pkg.installed";
    let ended = apply(&site, &states("alpha bravo nope charlie delta"));
    ended.is("failed", "Unable to locate package nope");
    assert_eq!(
        summary(&ended),
        "alpha: alpha, bravo: bravo, nope: FAILED, charlie: charlie, delta: delta"
    );
    assert_eq!(
        transactions(&host),
        "alpha bravo nope charlie delta, alpha bravo, nope, charlie delta"
    );

    let ended = apply(&site, &states("echo broken foxtrot"));
    ended.is("failed", "the disk is on fire");
    assert_eq!(
        summary(&ended),
        "echo: echo, broken: FAILED, foxtrot: foxtrot"
    );
    apply(&site, &states("golf hotel")).is("failed", "the disk is on fire");
}

#[test]
fn a_package_that_was_left_unpacked_is_still_its_states_change() {
    let (_host, site) = aggregating(
        "
        mkdir -p /tmp/p/DEBIAN /tmp/p/usr/share/bravo; touch /tmp/p/usr/share/bravo/version
        printf 'Package: rival\\nVersion: 1\\nArchitecture: all\\n' > /tmp/p/DEBIAN/control
        dpkg-deb -b /tmp/p /tmp/p.deb; dpkg -i /tmp/p.deb",
    );
    let ended = apply(
        &site,
        "alpha: pkg.installed\nbravo: pkg.installed\ncharlie: pkg.installed",
    );
    ended.is("failed", "trying to overwrite");
    let found = summary(&ended);
    assert!(
        found.ends_with("bravo: FAILED, charlie: charlie"),
        "{found}"
    );
}

#[test]
fn a_package_makes_way_only_in_its_rivals_turn() {
    let (host, site) = aggregating(
        "
        mkdir -p /tmp/p/DEBIAN
        printf 'Package: rival\\nVersion: 1\\nArchitecture: all\\nConflicts: bravo\\n' > /tmp/p/DEBIAN/control
        dpkg-deb -b /tmp/p /tmp/p.deb; dpkg -i /tmp/p.deb",
    );
    let sls = "alpha: pkg.installed
backup: {cmd.run: [name: dpkg -s rival]}
bravo: pkg.installed";
    assert_eq!(
        summary(&apply(&site, sls)),
        "alpha: alpha, backup: pid retcode stderr stdout, bravo: bravo rival"
    );
    assert_eq!(transactions(&host), "alpha bravo, alpha, bravo");
}

#[test]
fn upgrades_and_removals_are_shared_too() {
    let (host, site) = apt_host(&format!(
        "apt-get -y install alpha=1.0-1 charlie delta\n{SPIES}"
    ));
    let sls = "new: {pkg.latest: [names: [alpha, bravo], aggregate: true]}
gone: {pkg.removed: [names: [alpha, bravo], aggregate: true]}
backup: {cmd.run: [name: test -e /usr/share/charlie]}
charlie: {pkg.removed: [aggregate: true]}
clean: {pkg.purged: [names: [charlie, delta], aggregate: true]}";
    let ended = apply(&site, sls);
    assert_eq!(
        ended.ok()["pkg_|-clean_|-delta_|-purged"]["changes"],
        json!({"removed": {}, "installed": {"delta": {"old": "2.0-1", "new": ""}}})
    );
    assert!(summary(&ended).starts_with("new: alpha, new: bravo, gone: alpha, gone: bravo, "));
    assert_eq!(
        transactions(&host),
        "alpha bravo, alpha bravo, charlie, charlie delta"
    );
}

#[test]
fn a_retry_owes_the_reactions_of_a_transaction_that_was_killed() {
    let (host, site) = aggregating("");
    let kill = format!("kill -9 {RUNTIMES}; rm /etc/apt/apt.conf.d/99kill");
    host.write("/run/kill", kill);
    host.write(
        "/etc/apt/apt.conf.d/99kill",
        "DPkg::Post-Invoke {\"sh /run/kill\";};",
    );
    let sls = "alpha: pkg.installed\nbravo: pkg.installed
heard: {test.succeed_with_changes: [onchanges: [bravo]]}";
    site.write("salt/case.sls", sls);
    run(&site, &["--jid=1", "web1", "state.apply", "case"]).is("no-return/killed", "killed");
    host.wait_until("test ! -e /etc/apt/apt.conf.d/99kill");
    assert_eq!(
        summary(&run(&site, &["--retry-failed=1"])),
        "heard: testing"
    );
}

#[test]
fn other_package_managers_share_too() {
    for layers in [
        &["rpm-repo", "dnf"][..],
        &["rpm-repo", "zypper"],
        &["pacman"],
    ] {
        let builder = (layers.iter()).fold(Host::builder(Kind::Debian), |host, it| host.layer(it));
        let host = builder.start();
        let sls = "alpha: {pkg.installed: [aggregate: true]}
early: {module.run: [pkg.version: [bravo]]}
rest: {pkg.installed: [names: [bravo, nope], aggregate: true]}";
        let ended = apply(&Site::new(&[&host]), sls);
        assert_eq!(
            summary(&ended),
            "alpha: alpha, early: pkg.version, rest: bravo, rest: FAILED"
        );
        ended.is("failed", r#""pkg.version":"2.0-1""#);
    }
}
