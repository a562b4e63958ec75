//! A host's copies of `salt://` files are sound, and take bounded room.

use rsalt_testkit::{Host, Site};

use crate::outcome::run;

const CACHE: &str = "/var/lib/rsalt/files-2";
const MANAGE: [&str; 5] = [
    "*",
    "state.single",
    "file.managed",
    "/tmp/big",
    "source=salt://big",
];

fn large_files(host: &Host) -> usize {
    host.sh(&format!("find {CACHE} -type f -size +200k"))
        .lines()
        .count()
}

#[test]
fn a_damaged_copy_never_replaces_a_good_file() {
    let host = Host::debian();
    let site = Site::new(&[&host]);
    let content = "a".repeat(300_000);
    site.write("salt/big", &content);
    run(&site, &MANAGE).ok();
    host.sh(&format!("file=$(find {CACHE} -type f -size +200k); touch -r $file /tmp/time; printf junk 1<>$file; touch -r /tmp/time $file"));
    run(&site, &MANAGE).is("ok", "in the correct state");
    assert!(host.read("/tmp/big") == content);
}

#[test]
fn old_versions_parts_and_long_unused_files_go() {
    let host = Host::debian();
    let site = Site::new(&[&host]);
    for letter in ["a", "a", "b", "c"] {
        site.write("salt/big", letter.repeat(300_000));
        run(&site, &MANAGE).ok();
        assert_eq!(large_files(&host), 1);
    }
    host.sh(&format!(
        "cd {CACHE} && echo x | tee part-killed stale recent && touch -d '8 days ago' stale
         truncate -s 700M older newer && touch -d '1 day ago' older"
    ));
    site.write("salt/big", "d".repeat(300_000));
    run(&site, &MANAGE).ok();
    assert_eq!(
        host.sh(&format!("ls {CACHE} | grep -v '[0-9]'")),
        "newer\nrecent\n"
    );
}

#[test]
fn a_full_disk_evicts_other_jobs_files_or_stops_the_run_before_it_starts() {
    let host = Host::debian();
    let site = Site::new(&[&host]);
    host.sh(&format!("mkdir -p {CACHE} && chmod -R 700 /var/lib/rsalt && mount -t tmpfs -o size=1m,mode=700 none {CACHE}"));
    for name in ["a", "b", "c"] {
        site.write(&format!("salt/{name}"), name.repeat(700_000));
        run(
            &site,
            &["*", "cp.get_file", &format!("salt://{name}"), "/tmp/copy"],
        )
        .ok();
        assert_eq!(host.sh("head -c 1 /tmp/copy"), name);
    }
    site.write("salt/huge", "h".repeat(2_000_000));
    site.write(
        "salt/two.sls",
        "touch /tmp/ran: cmd.run\n/tmp/huge: {file.managed: [source: salt://huge]}",
    );
    run(&site, &["*", "state.apply", "two"]).is("failed", "No space left");
    host.sh("test ! -e /tmp/ran");
}

#[test]
fn an_edit_that_keeps_a_files_size_and_time_is_put_right() {
    let host = Host::debian();
    let site = Site::new(&[&host]);
    site.write("salt/big", "good\n");
    run(&site, &MANAGE).ok();
    run(&site, &MANAGE).is("ok", "in the correct state");
    host.sh("touch -r /tmp/big /tmp/time; echo evil 1<>/tmp/big; touch -r /tmp/time /tmp/big");
    run(&site, &MANAGE).ok();
    assert_eq!(host.read("/tmp/big"), "good\n");
}
