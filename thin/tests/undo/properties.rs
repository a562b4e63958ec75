//! Random trees on random hosts, applied and undone, and at times killed on the way.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::{Child, Command};

use rand::SeedableRng;
use rand::rngs::StdRng;

use crate::generate::Generator;
use crate::{Site, salt_call};

const NOBODY: u32 = 65534;

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |text| text.parse().unwrap())
}

fn journal_bytes(site: &Site) -> u64 {
    let sizes = site
        .journals()
        .into_iter()
        .filter_map(|it| it.metadata().ok());
    sizes.map(|it| it.len()).sum()
}

/// Kills the child a little after the journals have grown by `bytes`. Tells whether it came to that.
fn kill_after(site: &Site, mut child: Child, start: u64, generator: &mut Generator) -> bool {
    let (bytes, micros) = (
        generator.below(2500) as u64,
        generator.pick(&[0, 100, 400, 1500]),
    );
    while child.try_wait().unwrap().is_none() {
        if journal_bytes(site) > start + bytes {
            std::thread::sleep(std::time::Duration::from_micros(micros));
            child.kill().unwrap();
            break;
        }
        std::thread::sleep(std::time::Duration::from_micros(50));
    }
    child.wait_with_output().unwrap().status.code().is_none()
}

#[track_caller]
fn assert_same(site: &Site, wanted: &BTreeMap<PathBuf, String>, story: &str) {
    let found = site.snapshot();
    let paths = wanted.keys().chain(found.keys());
    let wrong = paths.filter(|path| wanted.get(*path) != found.get(*path));
    let wrong = BTreeMap::from_iter(wrong.map(|path| (path, (wanted.get(path), found.get(path)))));
    assert!(wrong.is_empty(), "{story}\nwanted and found: {wrong:#?}");
}

/// `RSALT_UNDOS=1000` is the long form, and `RSALT_UNDO_SEED` is the first seed.
#[test]
fn an_undo_leaves_the_host_exactly_as_it_was() {
    let is_root = rustix::process::geteuid().is_root();
    // Another user may not reach the build.
    let shared = tempfile::tempdir().unwrap();
    let install = Command::new("install")
        .arg(salt_call())
        .arg(shared.path())
        .status();
    assert!(install.unwrap().success());
    assert!(
        Command::new("chmod")
            .arg("755")
            .arg(shared.path())
            .status()
            .unwrap()
            .success()
    );

    let (first, count) = (setting("RSALT_UNDO_SEED", 0), setting("RSALT_UNDOS", 30));
    let (mut changed, mut killed_jobs, mut killed_undos) = (0, 0, 0);
    for seed in first..first + count {
        let user = (is_root && seed % 2 == 1).then_some(NOBODY);
        let mut generator = Generator {
            random: StdRng::seed_from_u64(seed),
            is_root: is_root && user.is_none(),
        };
        let (host, tree) = (generator.host(), generator.tree());
        let site = Site::of(shared.path().join("salt-call"), user, &host);
        for path in site.snapshot().keys().step_by(3) {
            // Links take none, nor do some file systems.
            let _ =
                rustix::fs::lsetxattr(path, "user.note", b"kept", rustix::fs::XattrFlags::empty());
        }
        let original = site.snapshot();
        let mut story = format!("seed {seed}\n{host}\n{tree}");
        site.declare(&tree);

        let (kills_job, kills_undo) = (generator.below(3) == 0, generator.below(4) == 0);
        let job = site.start(&["state.apply", "case"]);
        let was_killed = match kills_job {
            true => kill_after(&site, job, 0, &mut generator),
            false => job.wait_with_output().unwrap().status.code().is_none(),
        };
        assert!(kills_job || !was_killed, "{story}");
        killed_jobs += u64::from(was_killed);
        let applied = site.snapshot();
        changed += u64::from(applied != original);
        let Some(jid) = site.last_jid() else {
            assert_same(&site, &original, &story);
            continue;
        };

        let dry = site.undo(&jid, &["test=True"]);
        assert_eq!(dry.code, 0, "{story}\n{:#}", dry.value);
        // Any job sweeps the temporary files of a killed one.
        let applied = if was_killed { site.snapshot() } else { applied };
        assert_same(&site, &applied, &story);
        if kills_undo {
            let start = journal_bytes(&site);
            let undo = site.start(&["state.undo", &jid]);
            killed_undos += u64::from(kill_after(&site, undo, start, &mut generator));
        }
        let undone = site.undo(&jid, &[]);
        story += &format!(
            "killed: {was_killed}, and its undo: {kills_undo}\n{:#}",
            undone.value
        );
        assert_eq!(undone.code, 0, "{story}");
        assert_same(&site, &original, &story);

        let undo = site.last_jid().unwrap();
        if undo != jid && !was_killed && !kills_undo {
            let redone = site.undo(&undo, &[]);
            assert_eq!(redone.code, 0, "{story}\nredone: {:#}", redone.value);
            assert_same(
                &site,
                &applied,
                &format!("{story}\nredone: {:#}", redone.value),
            );
            let again = site.undo(&jid, &[]);
            assert_eq!(again.code, 0, "{story}\nagain: {:#}", again.value);
            assert_same(
                &site,
                &original,
                &format!("{story}\nagain: {:#}", again.value),
            );
        }
    }
    println!(
        "{count} seeds: {changed} changed, {killed_jobs} jobs and {killed_undos} undos killed"
    );
    assert!(changed * 2 >= count, "most trees must change something");
}
