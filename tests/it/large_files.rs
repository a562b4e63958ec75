//! Of a large file only the changes are sent, and the host keeps no second copy.

use std::fs::File;
use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::Duration;

use parking_lot::Mutex;
use rsalt_testkit::{Host, Ran, Site, program};
use rsalt_tree::Digest;
use serde_json::json;

use crate::faults::RUNTIMES;
use crate::outcome::{finish, run, start};

const SIZE: usize = 4 << 20;
/// What a login and a job cost with no content, and with a few chunks.
const NOTHING: usize = 40 << 10;
const LITTLE: usize = 200 << 10;
const CACHE: &str = "/var/lib/rsalt/files-2";
const MANAGED: &str = "/tmp/big: {file.managed: [source: salt://dir/big]}\n";
const APPLY: [&str; 3] = ["*", "state.apply", "app"];

fn noise(seed: u8, len: usize) -> Vec<u8> {
    let page = |at: usize| Digest::of(&[&[seed][..], &at.to_le_bytes()].concat()).0;
    Vec::from_iter((0..len / 32).map(page)).concat()
}

/// Counts the bytes between a controller and a host, and can hold them up.
#[derive(Default)]
struct Relay {
    count: AtomicUsize,
    /// At this count it sends a sender, and waits until that is dropped.
    pause: Mutex<Option<(usize, mpsc::Sender<mpsc::Sender<()>>)>>,
}

impl Relay {
    fn carry(&self, mut from: &TcpStream, mut to: &TcpStream) {
        let mut buffer = [0; 16 << 10];
        while let Ok(len @ 1..) = from.read(&mut buffer) {
            let count = self.count.fetch_add(len, Ordering::SeqCst);
            // The lock holds up the other direction too.
            let mut pause = self.pause.lock();
            if let Some((_, paused)) = pause.take_if(|(at, _)| count >= *at) {
                let (resume, resumed) = mpsc::channel();
                paused.send(resume).unwrap();
                resumed.recv().unwrap_err();
            }
            drop(pause);
            if to.write_all(&buffer[..len]).is_err() {
                break;
            }
        }
        to.shutdown(Shutdown::Both).ok();
    }

    fn serve(&self, client: &TcpStream, port: u16) -> io::Result<()> {
        let server = TcpStream::connect(("127.0.0.1", port))?;
        client.set_nodelay(true)?;
        server.set_nodelay(true)?;
        thread::scope(|scope| {
            scope.spawn(|| self.carry(client, &server));
            self.carry(&server, client);
        });
        Ok(())
    }
}

struct Scene {
    host: Host,
    site: Site,
    relay: Arc<Relay>,
    content: Vec<u8>,
}

impl Scene {
    /// `salt://dir/big` is in the tree, and not yet on the host.
    fn new(sls: &str) -> Self {
        let (host, relay) = (Host::debian(), Arc::<Relay>::default());
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let (port, real_port) = (listener.local_addr().unwrap().port(), host.port());
        let shared = Arc::clone(&relay);
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let relay = Arc::clone(&shared);
                thread::spawn(move || relay.serve(&client, real_port));
            }
        });
        let mut site = Site::new(&[&host]);
        run(&site, &["*", "test.ping"]).ok();
        let trusted = format!("[127.0.0.1]:{port} {}\n", host.public_key());
        site.add("web1", &host, json!({"port": port}))
            .append(".ssh/known_hosts", &trusted);
        let content = noise(0, SIZE);
        site.write("salt/app.sls", sls)
            .write("salt/dir/big", &content);
        Self {
            host,
            site,
            relay,
            content,
        }
    }

    fn edit(&mut self, at: usize, removed: usize, added: &[u8]) {
        (self.content).splice(at..at + removed, added.iter().copied());
        self.site.write("salt/dir/big", &self.content);
    }

    /// Both ways together.
    fn bytes_of<T>(&self, work: impl FnOnce() -> T) -> usize {
        self.relay.count.store(0, Ordering::SeqCst);
        work();
        self.relay.count.load(Ordering::SeqCst)
    }

    #[track_caller]
    fn costs_at_most(&self, most: usize, args: &[&str], says: &str) {
        let mut ended = None;
        let bytes = self.bytes_of(|| ended = Some(run(&self.site, args)));
        ended.unwrap().is("ok", says);
        assert!(bytes <= most, "{bytes} bytes were sent");
    }

    fn has_source_at(&self, path: &str) -> bool {
        std::fs::read(self.host.path(path)).unwrap() == self.content
    }

    fn cached(&self) -> String {
        let find = format!("find {CACHE} -type f -size +20k -o -name 'part-*'");
        self.host.sh(&find)
    }

    #[track_caller]
    fn has_only_the_source_at(&self, path: &str) {
        assert!(self.has_source_at(path), "{path} differs from its source");
        assert_eq!(self.cached(), "");
    }

    /// Changes a megabyte, and does `meanwhile` while that is on its way.
    fn amid_a_change<T>(&mut self, begin: impl Fn(&Site) -> T, meanwhile: impl Fn(&Host)) -> T {
        let seed = self.content[1 << 20] | 1;
        let next = noise(seed, 1 << 20)
            .into_iter()
            .zip(&self.content[1 << 20..]);
        let next = Vec::from_iter(next.map(|(new, old)| new ^ old));
        self.edit(1 << 20, 1 << 20, &next);
        let (paused, pause) = mpsc::channel();
        self.relay.count.store(0, Ordering::SeqCst);
        *self.relay.pause.lock() = Some((600 << 10, paused));
        let job = begin(&self.site);
        let _resume = pause.recv_timeout(Duration::from_secs(60)).unwrap();
        meanwhile(&self.host);
        job
    }
}

fn overwrite_keeping_time(path: &Path, at: u64, bytes: &[u8]) {
    let file = File::options().write(true).open(path).unwrap();
    let time = file.metadata().unwrap().modified().unwrap();
    file.write_all_at(bytes, at).unwrap();
    file.set_modified(time).unwrap();
}

#[test]
fn only_changes_are_sent_and_no_copy_is_kept() {
    let mut scene = Scene::new(MANAGED);
    let dry = [&APPLY[..], &["test=True"]].concat();
    scene.costs_at_most(NOTHING, &dry, "newfile");
    scene.costs_at_most(SIZE + LITTLE, &APPLY, "New file");
    scene.has_only_the_source_at("/tmp/big");
    scene.costs_at_most(NOTHING, &APPLY, "in the correct state");
    for (at, removed, added) in [(0, 0, 1024), (SIZE / 2, 1024, 0), (SIZE - 1024, 1024, 1024)] {
        scene.edit(at, removed, &noise(1, added));
        scene.costs_at_most(NOTHING, &dry, "Replace binary file");
        assert_eq!(scene.cached(), "");
        scene.costs_at_most(LITTLE, &APPLY, "Replace binary file");
        scene.has_only_the_source_at("/tmp/big");
    }

    overwrite_keeping_time(&scene.host.path("/tmp/big"), 99_999, b"drift");
    scene.costs_at_most(LITTLE, &APPLY, "updated");
    scene.has_only_the_source_at("/tmp/big");
    overwrite_keeping_time(&scene.site.path("salt/dir/big"), 999_999, b"edit");
    scene.content[999_999..][..4].copy_from_slice(b"edit");
    scene.costs_at_most(LITTLE, &APPLY, "updated");
    scene.has_only_the_source_at("/tmp/big");

    scene.edit(0, SIZE, &noise(2, SIZE));
    scene.costs_at_most(SIZE + LITTLE, &APPLY, "updated");
    scene.has_only_the_source_at("/tmp/big");
}

#[test]
fn a_folder_is_planned_applied_and_undone() {
    let sls = "/tmp/dir: {file.recurse: [source: salt://dir, template: jinja, exclude_pat: spare]}";
    let mut scene = Scene::new(sls);
    (scene.site.write("salt/dir/small", "{{ 1 + 1 }}")).write("salt/dir/spare", noise(1, SIZE));
    scene.costs_at_most(SIZE + LITTLE, &APPLY, "Recursively updated");
    assert_eq!(scene.host.read("/tmp/dir/small"), "2");
    scene.costs_at_most(NOTHING, &APPLY, "in the correct state");

    let old = scene.content.clone();
    scene.edit(SIZE / 3, 0, &noise(2, 1024));
    let plan = [&APPLY[..], &["--plan", "--jid=p"]].concat();
    assert!(scene.bytes_of(|| scene.site.rsalt(&plan).ok()) < 2 * NOTHING);
    let apply = ["--apply-plan", "p", "--jid=a"];
    assert!(scene.bytes_of(|| scene.site.rsalt(&apply).ok()) < LITTLE);
    scene.has_only_the_source_at("/tmp/dir/big");

    scene.site.rsalt(&["--undo", "a"]).ok();
    scene.content = old;
    scene.has_only_the_source_at("/tmp/dir/big");
}

#[test]
fn a_file_that_is_not_left_in_place_is_not_sent_again() {
    let mut scene = Scene::new(&format!("{MANAGED}rm /tmp/big: cmd.run"));
    scene.costs_at_most(SIZE + LITTLE, &APPLY, "New file");
    scene.costs_at_most(NOTHING, &APPLY, "New file");

    // Nor one that no state will write, or that another destination has.
    scene.edit(0, SIZE, &noise(1, SIZE));
    scene.host.write("/tmp/big", &scene.content);
    scene.host.write("/tmp/seeded", "own");
    let seeded = "/tmp/seeded: {file.managed: [source: salt://dir/big, replace: False]}";
    scene.site.write("salt/app.sls", seeded);
    scene.costs_at_most(NOTHING, &APPLY, "No changes made");
    let second = "/tmp/second: {file.managed: [source: salt://dir/big]}";
    scene.site.write("salt/app.sls", [MANAGED, second].concat());
    scene.costs_at_most(NOTHING, &APPLY, "New file");
    scene.has_only_the_source_at("/tmp/second");
}

#[test]
fn an_earlier_state_may_change_or_remove_what_was_right() {
    let scene = Scene::new(MANAGED);
    let spoil = "touch -r /tmp/big /tmp/time; printf xx 1<>/tmp/big; touch -r /tmp/time /tmp/big";
    for (command, most) in [(spoil, LITTLE), ("rm /tmp/big", SIZE + LITTLE)] {
        scene.host.write("/tmp/big", &scene.content);
        if command == spoil {
            // Only then is its digest remembered.
            (scene.host).wait_until("[ $(($(date +%s) - $(stat -c %Z /tmp/big))) -gt 2 ]");
        }
        let sls = format!("'{command}': cmd.run\n{MANAGED}");
        scene.site.write("salt/app.sls", sls);
        scene.costs_at_most(most, &APPLY, "File /tmp/big updated");
        scene.has_only_the_source_at("/tmp/big");
    }
}

#[test]
fn a_fault_amid_the_transfer_leaves_the_file_whole() {
    let mut scene = Scene::new(MANAGED);
    scene.host.write("/tmp/big", &scene.content);
    let apply = |site: &Site| start(site, &APPLY);
    let faults: [fn(&Host); 3] = [
        Host::cut_connections,
        |host| drop(host.sh("printf spoilt 1<>/tmp/big")),
        |host| drop(host.sh("rm /tmp/big")),
    ];
    for fault in faults {
        finish(scene.amid_a_change(apply, fault)).is("ok", "updated");
        scene.has_only_the_source_at("/tmp/big");
    }

    let digest = |host: &Host| host.sh("sha256sum /tmp/big; ls -A /tmp");
    let before = digest(&scene.host);
    let kill = |host: &Host| drop(host.run(&format!("kill -9 {RUNTIMES}")));
    assert_ne!(finish(scene.amid_a_change(apply, kill)).outcome(), "ok");
    assert_eq!(digest(&scene.host), before);
    (scene.host).sh(&format!("mount -t tmpfs -o size=2m,mode=700 none {CACHE}"));
    run(&scene.site, &APPLY).is("failed", "No space left");
    assert_eq!((digest(&scene.host), scene.cached()), (before, "".into()));
    scene.host.sh(&format!("umount {CACHE}"));
    scene.costs_at_most((1 << 20) + LITTLE, &APPLY, "updated");
    scene.has_only_the_source_at("/tmp/big");
}

#[test]
fn copies_send_only_changes_too() {
    let mut scene = Scene::new("");
    let get = ["*", "cp.get_file", "salt://dir/big", "/tmp/big"];
    scene.costs_at_most(SIZE + LITTLE, &get, "/tmp/big");
    scene.costs_at_most(NOTHING, &get, "/tmp/big");
    scene.edit(SIZE / 2, 1024, b"");
    scene.costs_at_most(LITTLE, &get, "/tmp/big");
    scene.has_only_the_source_at("/tmp/big");

    let copy = |site: &Site| {
        let mut command = site.command_for(program("rsalt-cp"));
        command.args(["*", "salt/dir/big", "/tmp/big"]);
        thread::spawn(move || Ran::of(&mut command))
    };
    scene.edit(SIZE / 4, 0, b"inserted");
    assert!(scene.bytes_of(|| copy(&scene.site).join().unwrap().ok()) < LITTLE);
    scene.has_only_the_source_at("/tmp/big");
    let shorten = |host: &Host| drop(host.sh("truncate -s 3M /tmp/big"));
    scene.amid_a_change(copy, shorten).join().unwrap().ok();
    scene.has_only_the_source_at("/tmp/big");
}
