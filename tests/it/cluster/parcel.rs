//! What travels to workers: all that a lone controller would read, and none of its keys.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::{Command, Stdio};

use rsalt_testkit::{Gpg, Postgres, Ran, Site, client_key};
use serde_json::json;

use super::fixtures::{Cluster, until};
use crate::command_line::run;

const SECRET: &str = "Zq8-XK4w-Vm2-QY7p";
const BLOBS: &str = "SELECT count(*) FROM cluster_blobs";
const BYTES: &str = "SELECT sum(length(sealed)) FROM cluster_blobs";

const APP: &str = "
/srv/out:
  file.recurse:
    - source: salt://ledger
    - file_mode: keep
    - keep_symlinks: True
    - include_empty: True
/srv/out/told:
  file.managed:
    - source: salt://from-git.j2
    - template: jinja
";

fn commit(site: &Site, folder: &str) {
    let script = "git init -qb master && git add -A && git -c user.name=t -c user.email=t@example.org commit -qm t";
    Ran::of(
        Command::new("sh")
            .args(["-c", script])
            .current_dir(site.path(folder)),
    )
    .ok();
}

fn fill(site: &Site, encrypted: &str) -> Vec<u8> {
    let noise = (0..5u32 << 17).map(|it| it.wrapping_mul(2_654_435_761).rotate_left(it % 31));
    let large = Vec::from_iter(noise.flat_map(u32::to_le_bytes));
    site.write("salt/top.sls", "base: {}\n")
        .write("salt/app.sls", APP)
        .write("salt/ledger/large", &large)
        .write("salt/ledger/empty", "")
        .write("salt/ledger/tool", "#!/bin/sh\n")
        .write("salt/unused", "only in the store")
        .write("salt/_modules/own.py", "def word():\n    return 'module'\n")
        .write(
            "states.git/from-git.j2",
            "{{ pillar.values() | sort | join(' ') }} {{ salt['own.word']() }}\n",
        )
        .write(
            "pillar/top.sls",
            "base:\n  '*': [plain, locked, linked.one]\n",
        )
        .write(
            "pillar/plain.sls",
            "a: {{ salt['cp.get_file_str']('salt://beside') }}\n",
        )
        .write("pillar/beside", "beside")
        .write(
            "pillar/locked.sls",
            format!("#!yaml|gpg\ndb_password: {encrypted}\n"),
        )
        .write("elsewhere/one.sls", "b: linked\n")
        .write("pillar.git/top.sls", "base:\n  '*': [g]\n")
        .write("pillar.git/g.sls", "c: git\n")
        .write("by-host/hosts/h1/d", "file-tree")
        .write("stack/stack.cfg", "*.yml\n")
        .write("stack/e.yml", "e: stack\n")
        .write(
            "extmods/pillar/own.py",
            "def ext_pillar(id, pillar, *_):\n    return {'f': 'python'}\n",
        )
        .write("before.sh", "echo pre-flight >/tmp/flown\n");
    fs::create_dir(site.path("salt/ledger/hollow")).unwrap();
    fs::set_permissions(site.path("salt/ledger/tool"), Permissions::from_mode(0o751)).unwrap();
    symlink("tool", site.path("salt/ledger/link")).unwrap();
    symlink("../elsewhere", site.path("pillar/linked")).unwrap();
    commit(site, "states.git");
    commit(site, "pillar.git");
    let top = site.folder().display();
    site.append(
        "master",
        &format!(
            "fileserver_backend: [roots, gitfs]\ngitfs_remotes: ['file://{top}/states.git']\n\
         extension_modules: {top}/extmods\n\
         master_tops: {{ext_nodes: \"sh -c 'echo classes: [app]'\"}}\n\
         ext_pillar:\n- git: ['master file://{top}/pillar.git']\n\
         - file_tree: {{root_dir: {top}/by-host}}\n- stack: stack/stack.cfg\n- own: []\n"
        ),
    );
    large
}

#[test]
fn a_worker_needs_none_of_the_submitters_folders() {
    let mut cluster = Cluster::on(Postgres::shared())
        .with_a_short_lease()
        .by_default();
    let gate = "touch /tmp/asked; until [ -e /tmp/go ]; do sleep 0.05; done";
    let entry = json!({"ssh_pre_hook": gate, "ssh_pre_flight": "before.sh", "priv": "~/door"});
    cluster.site.add("h1", &cluster.host, entry);
    let (site, own, host) = (&cluster.site, &cluster.of_workers, &cluster.host);
    site.with_bundle();
    fs::copy(client_key(), own.path("door")).unwrap();
    own.pillar("a: the worker's own\n");
    let gpg = Gpg::of(own);
    let large = fill(site, &gpg.scalar(SECRET));
    let _worker = cluster.worker("w");

    run(site, "--cluster h2 -r true").ok();
    assert!(cluster.sql(BYTES).parse::<u32>().unwrap() < 10_000);

    let mut command = site.command();
    command
        .args(["--cluster", "--pre-flight", "h1", "state.apply"])
        .stdin(Stdio::null());
    let ran = std::thread::scope(|scope| {
        let job = scope.spawn(|| Ran::of(&mut command));
        let is_submitted = || job.is_finished() || cluster.sql("SELECT count(*) FROM jobs") == "2";
        until(is_submitted, String::new);
        let folders = "salt pillar elsewhere pillar.git states.git by-host stack extmods cache";
        for folder in folders.split(' ') {
            fs::rename(site.path(folder), site.path(&format!("{folder}.away"))).unwrap();
        }
        host.sh("touch /tmp/go");
        let ran = job.join().unwrap();
        for folder in folders.split(' ') {
            fs::rename(site.path(&format!("{folder}.away")), site.path(folder)).unwrap();
        }
        ran.ok()
    });
    let told = format!("beside file-tree git linked python stack {SECRET} module\n");
    assert_eq!(host.read("/srv/out/told"), told, "{ran}");
    assert_eq!(host.read("/tmp/flown"), "pre-flight\n");
    assert!(fs::read(host.path("/srv/out/large")).unwrap() == large);
    let kinds = host.sh("cd /srv/out; stat -c '%a %s' tool empty; readlink link; ls -d hollow");
    assert_eq!(kinds.trim(), "751 10\n644 0\ntool\nhollow");
    let cached = fs::read_dir(own.path("cache/parcels-1")).unwrap();
    assert!(
        cached
            .map(|it| fs::read(it.unwrap().path()).unwrap())
            .all(|it| it != b"only in the store")
    );

    let dump = cluster.database.dump();
    for text in [
        SECRET,
        "only in the store",
        "locked.sls",
        "unused",
        "before.sh",
    ] {
        assert!(
            !dump.contains(text) && !dump.contains(&hex::encode(text)),
            "{text}"
        );
    }

    // An edit sends the file and the lists that name it, and nothing large.
    let before = cluster.sql(BYTES).parse::<u32>().unwrap();
    site.write("salt/ledger/empty", "now filled");
    run(site, "--cluster h1 state.apply").ok();
    assert_eq!(host.read("/srv/out/empty"), "now filled");
    assert!(cluster.sql(BYTES).parse::<u32>().unwrap() - before < 50_000);
}

#[test]
fn what_must_not_travel_or_was_altered_is_refused() {
    let mut cluster = Cluster::on(Postgres::shared())
        .with_a_short_lease()
        .by_default();
    cluster
        .site
        .add("odd", &cluster.host, json!({"zone": "EU West"}));
    // As from a worker that was killed a moment ago.
    let left = tempfile::TempDir::with_prefix_in("rsalt-pillar-", "/dev/shm").unwrap();
    fs::write(left.path().join("db.sls"), SECRET).unwrap();
    let (_worker, site, host) = (cluster.worker("w"), &cluster.site, &cluster.host);
    assert!(!left.path().exists());
    for (line, why) in [
        ("odd test.ping", "`zone` of host `odd` must be a name"),
        (
            "h1 cp.push /etc/hosts",
            "its files would land on the workers",
        ),
        ("h1 state.request", "Use --plan"),
        ("--key-deploy h1 test.ping", "each worker has its own key"),
    ] {
        let ran = run(site, &format!("--cluster {line}"));
        assert!(ran.code != 0 && ran.stderr.contains(why), "{ran}");
    }
    assert_eq!(cluster.sql(BLOBS), "0");
    let mut copy = site.command_for(rsalt_testkit::program("rsalt-cp"));
    copy.args(["--no-cluster", "--no-host-keys", "h1"]);
    let copied = copy.arg(site.path("master")).arg("/tmp/copied").output();
    assert!(host.path("/tmp/copied").exists(), "{copied:?}");
    // Rosters carry keys for other tools.
    run(site, "--preview-target odd").ok();

    site.write("salt/large", "x".repeat(1 << 20));
    site.write("salt/small", "small")
        .append("master", "snapshot_max_size: 1\n");
    symlink("../cluster.key", site.path("salt/key")).unwrap();
    let fetch = |name: &str| {
        run(
            site,
            &format!("--cluster h1 cp.get_file salt://{name} /tmp/{name}"),
        )
    };
    fetch("small").ok();
    for (name, why) in [
        ("key", "one of the submitter's keys"),
        ("large", "snapshot_max_size"),
    ] {
        let ran = fetch(name);
        assert!(ran.to_string().contains(why), "{ran}");
        assert_ne!(host.run(&format!("[ -e /tmp/{name} ]")).code, 0);
    }

    // The host has the top file, and the worker can no longer hold it.
    site.write("salt/top.sls", "base: {'*': [app]}")
        .write("salt/app.sls", "a: test.nop");
    run(site, "--cluster h1 state.apply").ok();
    let own = &cluster.of_workers;
    fs::remove_dir_all(own.path("cache")).unwrap();
    own.write("cache/parcels-1", "");
    let ran = run(site, "--cluster h1 state.apply").exits(20);
    assert!(ran.stdout.contains("the worker cannot keep it in"), "{ran}");
    fs::remove_file(own.path("cache/parcels-1")).unwrap();

    own.write(".ssh/known_hosts", "");
    let ran = run(site, "--cluster h1 test.ping").exits(20);
    assert!(ran.stdout.contains("The worker w tried this"), "{ran}");
    run(site, "--cluster -i h1 test.ping").ok();

    site.pillar("word: true\n");
    let echo = "--cluster h1 state.single cmd.run 'echo run >>/tmp/runs'";
    run(site, echo).ok();
    cluster.sql("UPDATE cluster_blobs SET sealed = (SELECT sealed FROM cluster_blobs LIMIT 1)");
    let ran = run(site, echo);
    assert!(
        ran.code != 0 && ran.to_string().contains("it was altered in the database"),
        "{ran}"
    );
    assert_eq!(host.read("/tmp/runs"), "run\n");
    let name = &ran.stdout.split_once("blob ").unwrap().1[..64];
    assert_eq!(
        cluster.sql(&format!("{BLOBS} WHERE digest = '\\x{name}'")),
        "0"
    );
}

#[test]
fn a_worker_keeps_no_pillar_from_one_job_to_the_next() {
    let cluster = Cluster::on(Postgres::shared());
    let _worker = cluster.worker("w");
    for word in ["one", "two"] {
        crate::shared_pillar::set_word(&cluster.site, word);
        let line = "--cluster 'h[12]' pillar.get word --out=json --static";
        let answers = run(&cluster.site, line).ok().json();
        assert_eq!(answers, json!({"h1": word, "h2": word}));
    }
}
