//! Each state that writes meets a kill, and a full disk, at the system calls that change the disk:
//! what it writes is wholly old or wholly new, and the next run finishes the work.
//!
//! `RSALT_FAULT_SEED` picks other calls, and `RSALT_FAULT_POINTS` says how many for each state.

use std::collections::{BTreeMap, BTreeSet};

use rand::SeedableRng;
use rand::rngs::StdRng;
use rand::seq::SliceRandom;
use rsalt_testkit::{Host, Kind, Site};

const CALLS: &str = "openat,write,pwrite64,copy_file_range,sendfile,splice,fallocate,ftruncate,fsync,syncfs,\
    mkdir,mkdirat,rename,renameat,renameat2,link,linkat,symlink,symlinkat,unlink,unlinkat,rmdir,\
    chmod,fchmod,fchmodat,lchown,fchown,fchownat,utimensat";
const PREPARE: &str = "
    mkdir -p /srv/a /srv/b /opt/app/bin /opt/tree && cd /opt
    mount -t tmpfs disk /srv/a && mount -t tmpfs disk /srv/b
    ln -s $(find /tmp/.salt -name salt-call) salt-call && cp /etc/hosts hosts
    seq 9 > app/bin/run && seq 50000 > app/data && ln -s bin/run app/start && ln app/data app/twin
    tar -czf app.tgz app && zip -qr app.zip app && cp -r app/bin app/data tree
    ssh-keygen -qt ed25519 -N '' -f key";
const RESET: &str = "
    find /srv/a /srv/b -mindepth 1 -delete
    rm -rf /var/spool/cron/crontabs/* /home/fred/.ssh /var/lib/rsalt/archives.v1
    cat /opt/hosts > /etc/hosts && cd /srv/a
    printf '[s]\\nk=1\\n#off\\n# BEGIN\\n# END\\n' > file
    echo '127.0.0.8 old.test' >> /etc/hosts && echo '/dev/a /m ext4 defaults 0 0' > /etc/fstab
    rm -f /etc/apt/sources.list.d/* && echo 'deb file:/old a b' > /etc/apt/sources.list.d/old.list
    echo \"ssh-ed25519 $(cut -d' ' -f2 /opt/key.pub)\" | tee keys | sed 's/^/old.test /' > known
    printf '# Lines below here are managed by Salt, do not edit\\nOLD=1\\n1 1 * * * old\\n' | crontab -
    mkdir -p app/bin && echo old | tee app/bin/run app/stray /srv/b/file >/dev/null";
/// A line for each path, and one for the content of each file. What only a kill leaves is hidden.
const SURVEY: &str = r#"
    find /srv /home/fred /etc/hosts /etc/fstab /etc/apt/sources.list.d -name '.rsalt-*' -prune -o -printf '%p\t%y %m %u:%g %l\n'
    find /srv /home/fred /etc/hosts /etc/fstab /etc/apt/sources.list.d -name '.rsalt-*' -prune -o -type f -exec cksum {} + | awk '{print $3 "/\t" $1}'
    printf 'crontab\t%s\n' $(crontab -l 2>/dev/null | cksum | tr ' ' -)"#;

type Survey = BTreeMap<String, String>;

/// How much changes in one step.
#[derive(Clone, Copy)]
enum Unit {
    /// Each path is old or new.
    Path,
    /// So is this tree, as a whole.
    Tree(&'static str),
    /// So is this tree, whose replacement first waits in the place of its backup.
    TreeAndBackup(&'static str, &'static str),
}

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |text| text.parse().expect(name))
}

fn survey(host: &Host) -> Survey {
    let listing = host.sh(SURVEY);
    let pairs = listing.lines().map(|line| line.split_once('\t').unwrap());
    pairs
        .map(|(path, facts)| (path.to_owned(), facts.to_owned()))
        .collect()
}

/// Whether the run succeeded, and what it printed.
fn apply(host: &Host, strace_options: Option<&str>) -> (bool, String) {
    let tracer = strace_options.map(|options| format!("strace -fqq -o /opt/trace {options}"));
    let ran = host.run(&format!(
        "cd / && {} /opt/salt-call --local --retcode-passthrough --file-root /opt state.apply case",
        tracer.unwrap_or_default()
    ));
    (ran.code == 0, ran.to_string())
}

/// Each call that changes the disk, with its number among the calls of that name in its thread.
fn points(trace: &str) -> Vec<(String, usize)> {
    let (mut counts, mut points) = (BTreeMap::new(), BTreeSet::new());
    for (thread, call) in trace.lines().filter_map(|line| line.split_once(' ')) {
        let Some((name, arguments)) = call.trim_start().split_once('(') else {
            continue;
        };
        let count = counts.entry((thread, name)).or_insert(0);
        *count += 1;
        let changes = match name {
            "openat" => ["O_CREAT", "O_TMPFILE", "O_TRUNC"]
                .iter()
                .any(|flag| arguments.contains(flag)),
            "write" => !arguments.starts_with("1,") && !arguments.starts_with("2,"),
            _ => CALLS.split(',').any(|known| known == name),
        };
        points.extend(changes.then(|| (name.to_owned(), *count)));
    }
    points.into_iter().collect()
}

fn assert_whole([old, now, new]: [&Survey; 3], unit: Unit, context: &str) {
    let part = |survey: &Survey, tree: &str| -> Survey {
        let within = survey
            .iter()
            .filter(|(path, _)| format!("{path}/").starts_with(&format!("{tree}/")));
        within
            .map(|(path, facts)| (path.clone(), facts.clone()))
            .collect()
    };
    let mut settled = Survey::new();
    if let Unit::Tree(tree) | Unit::TreeAndBackup(tree, _) = unit {
        let now = part(now, tree);
        assert!(
            now == part(old, tree) || now == part(new, tree),
            "{tree} is neither old nor new: {now:#?}\n{context}"
        );
        settled = part(old, tree);
    }
    if let Unit::TreeAndBackup(tree, backup) = unit
        && now.get(backup) == new.get(tree)
    {
        settled.extend(part(now, backup));
    }
    for path in old
        .keys()
        .chain(now.keys())
        .filter(|path| !settled.contains_key(*path))
    {
        assert!(
            [old, new]
                .iter()
                .any(|whole| whole.get(path) == now.get(path)),
            "{path} is neither old nor new: {:?}\n{context}",
            now.get(path)
        );
    }
}

fn interrupt(states: &[(&str, Unit)]) {
    let host = Host::builder(Kind::Debian).layer("file-tools").start();
    Site::new(&[&host]).rsalt(&["*", "test.ping"]).ok();
    host.sh(PREPARE);
    let key = host.sh("cut -d' ' -f2 /opt/key.pub");
    let mut random = StdRng::seed_from_u64(setting("RSALT_FAULT_SEED", 1));
    for &(state, unit) in states {
        host.write("/opt/case.sls", state.replace("KEY", key.trim()));
        host.sh(RESET);
        let old = survey(&host);
        let (succeeded, said) = apply(&host, Some(&format!("-e trace={CALLS}")));
        let new = survey(&host);
        assert!(succeeded && new != old, "{state}\n{said}");
        assert_eq!(host.sh("find /srv -name '.rsalt-*'"), "", "{state}");

        let mut faults = Vec::new();
        for (call, number) in points(&host.read("/opt/trace")) {
            let inject = |fault| format!("-e trace={call} -e inject={call}:{fault}:when={number}");
            faults.extend(["signal=KILL", "error=ENOSPC"].map(inject));
        }
        assert!(!faults.is_empty(), "{state}");
        faults.shuffle(&mut random);
        faults.truncate(setting("RSALT_FAULT_POINTS", 6) as usize);
        for fault in faults {
            host.sh(RESET);
            let (succeeded, said) = apply(&host, Some(&fault));
            let (now, context) = (survey(&host), format!("{state}\n{fault}\n{said}"));
            assert_whole([&old, &now, &new], unit, &context);
            if succeeded {
                assert_eq!(now, new, "a success that was not earned: {context}");
            }

            let (succeeded, said) = apply(&host, None);
            assert!(succeeded, "the next run failed: {context}\n{said}");
            assert_eq!(host.sh("find /srv -name '*.moving'"), "", "{context}");
            assert_eq!(
                survey(&host),
                new,
                "the next run did not finish: {context}\n{said}"
            );
        }
    }
}

#[test]
fn whole_files_and_directories() {
    let app = Unit::Tree("/srv/a/app");
    interrupt(&[
        (
            "/srv/a/file: {file.managed: [source: /opt/app/data, user: fred, mode: 600, backup: minion]}",
            Unit::Path,
        ),
        (
            "/srv/a/x/y/new: {file.managed: [contents: a, makedirs: true, user: fred, mode: 640]}",
            Unit::Path,
        ),
        (
            "/srv/a/file: {file.serialize: [dataset: {a: 1}, serializer: json]}",
            Unit::Path,
        ),
        ("/srv/a/x/new: {file.touch: [makedirs: true]}", Unit::Path),
        (
            "/srv/a/app: {file.recurse: [source: 'salt://tree', clean: true]}",
            Unit::Path,
        ),
        (
            "/srv/a/file: {file.directory: [force: true, user: fred, mode: 750]}",
            Unit::Tree("/srv/a/file"),
        ),
        (
            "/srv/a/app: {file.symlink: [target: /opt/app, force: true]}",
            app,
        ),
        (
            "/srv/a/app: {file.symlink: [target: /opt/app, backupname: app.old]}",
            Unit::TreeAndBackup("/srv/a/app", "/srv/a/app.old"),
        ),
        (
            "/srv/a/file: {file.directory: [backupname: /srv/a/file.old, user: fred]}",
            Unit::TreeAndBackup("/srv/a/file", "/srv/a/file.old"),
        ),
        (
            "/srv/a/file: {file.copy: [source: /opt/app/data, force: true]}",
            Unit::Path,
        ),
        (
            "/srv/a/app: {file.copy: [source: /opt/app, force: true]}",
            app,
        ),
        (
            "/srv/a/new: {file.copy: [source: /opt/app, user: fred, mode: 750]}",
            Unit::Tree("/srv/a/new"),
        ),
    ]);
}

#[test]
fn moves() {
    let source = Unit::Tree("/srv/a/app");
    interrupt(&[
        ("/srv/b/app: {file.rename: [source: /srv/a/app]}", source),
        (
            "/srv/b/app: {file.rename: [source: /srv/a/app]}",
            Unit::Tree("/srv/b/app"),
        ),
        (
            "/srv/b/file: {file.rename: [source: /srv/a/app, force: true]}",
            source,
        ),
        (
            "/srv/b/file: {file.rename: [source: /srv/a/file, force: true]}",
            Unit::Path,
        ),
        (
            "/srv/a/file: {file.rename: [source: /srv/a/app, force: true]}",
            Unit::Tree("/srv/a/file"),
        ),
        (
            "/srv/a/app: {file.rename: [source: /srv/a/file, force: true]}",
            source,
        ),
    ]);
}

#[test]
fn archives() {
    let (app, fresh) = (Unit::Tree("/srv/a/app"), Unit::Tree("/srv/b/new"));
    interrupt(&[
        (
            "/srv/b/new: {archive.extracted: [source: /opt/app.tgz, if_missing: /srv/b/new, user: fred]}",
            fresh,
        ),
        (
            "/srv/b/new: {archive.extracted: [source: /opt/app.tgz, options: --touch]}",
            fresh,
        ),
        (
            "/srv/a: {archive.extracted: [source: /opt/app.zip, if_missing: /srv/a/app/data]}",
            Unit::Path,
        ),
        (
            "/srv/a: {archive.extracted: [source: /opt/app.tgz, options: --touch]}",
            Unit::Path,
        ),
        (
            "/srv/a: {archive.extracted: [source: /opt/app.tgz, clean: true]}",
            app,
        ),
        (
            "/srv/a/app: {archive.extracted: [source: /opt/app.tgz, clean_parent: true]}",
            app,
        ),
    ]);
}

#[test]
fn edits() {
    let states = [
        "/srv/a/file: {file.replace: [pattern: k=1, repl: k=2]}",
        "/srv/a/file: {file.line: [content: m=1, mode: ensure, after: k=1]}",
        "/srv/a/file: {file.blockreplace: [marker_start: '# BEGIN', marker_end: '# END', content: b]}",
        "/srv/a/file: {file.append: [text: [y, z]]}",
        "/srv/a/file: {file.prepend: [text: a]}",
        "/srv/a/file: {file.comment: [regex: ^k=1]}",
        "/srv/a/file: {file.uncomment: [regex: 'off']}",
        "/srv/a/file: {file.keyvalue: [key: k, value: 2]}",
        "/srv/a/file: {ini.options_present: [sections: {s: {k: 2}}]}",
        "/srv/a/file: {ini.options_absent: [sections: {s: [k]}]}",
        "/bin/true: {cron.present: [minute: 5]}",
        "MAILTO: {cron.env_present: [value: root]}",
        "KEY: {ssh_auth.present: [user: fred, enc: ssh-ed25519]}",
        "db.test: {ssh_known_hosts.present: [user: fred, enc: ssh-ed25519, key: KEY, hash_known_hosts: false]}",
        "db.test: {host.present: [ip: 127.0.0.9]}",
    ];
    interrupt(&states.map(|state| (state, Unit::Path)));
}

#[test]
fn removals_and_system_tables() {
    let states = [
        "/srv/a/app: file.absent",
        "/srv/a/app: {file.tidied: [matches: [run, stray], age: 0]}",
        "/srv/a/file: {ini.sections_present: [sections: [t]]}",
        "/srv/a/file: {ini.sections_absent: [sections: [s]]}",
        "old: cron.absent",
        "OLD: cron.env_absent",
        "KEY: {ssh_auth.absent: [user: root, enc: ssh-ed25519, config: /srv/a/keys]}",
        "old.test: {ssh_known_hosts.absent: [config: /srv/a/known]}",
        "old.test: {host.absent: [ip: 127.0.0.8]}",
        "/dev/b: {mount.fstab_present: [fs_file: /n, fs_vfstype: ext4, mount: false]}",
        "/dev/a: {mount.fstab_absent: [fs_file: /m]}",
        "deb file:/new a b: {pkgrepo.managed: [file: /etc/apt/sources.list.d/new.list, refresh: false]}",
        "deb file:/old a b: pkgrepo.absent",
    ];
    interrupt(&states.map(|state| (state, Unit::Path)));
}
